//! What `check` and `fuzz` share: the driver's flags, and the first case.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, ensure};
use semver::Version;

use super::failures::{DEFAULT_FOLDER, FailureFolder};
use super::{CaseResult, Job, Report, Runner};
use crate::case;
use crate::case::Scenario;
use crate::codex::version;
use crate::platform::terminal::quoted;
use crate::platform::{files, terminal};
use crate::recording::redact::text::masked_words;
use crate::server::{BackendChoice, RealCodex};
use crate::subject::{Program, Subject, Verdict};

#[derive(clap::Args)]
pub struct DriverArgs {
    /// The version of codex to stand in for [default: the pinned one, or the newest if the client
    /// passes plain-turn only on that]
    #[arg(long, value_name = "VERSION")]
    pub codex_version: Option<String>,
    /// How long the client may be silent before that is a hang
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    timeout: NonZeroU32,
    /// How many drivers run at once [default: two busy ones a core, and up to 16 with those that wait]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Where failures are kept
    #[arg(long, value_name = "DIR", default_value = DEFAULT_FOLDER)]
    pub out: PathBuf,
    /// The driver's command line
    #[arg(last = true, value_name = "DRIVER")]
    driver: Vec<OsString>,
    /// That, for a shell and with no secret.
    #[arg(skip)]
    driver_line: OnceLock<String>,
}

impl DriverArgs {
    pub(super) fn runner(&self, subject: impl FnOnce(Program) -> Subject) -> Result<Runner> {
        ensure!(!self.driver.is_empty(), "name the driver after --, as in `-- python driver.py`");
        self.driver.iter().for_each(files::note_input);
        let program = Program { words: self.driver.clone(), timeout: self.timeout() };
        Runner::new(subject(program), self.jobs, 8)
    }

    pub(super) fn runner_without_driver(&self, subject: Subject) -> Result<Runner> {
        Runner::new(subject, self.jobs, 2)
    }

    /// `kind` is what tells this run from another of the same driver.
    pub(super) fn failure_folder(&self, kind: &str) -> FailureFolder {
        FailureFolder::new(&self.out, &format!("{kind} -- {}", self.driver_line()))
    }

    fn driver_line(&self) -> &str {
        self.driver_line.get_or_init(|| {
            let words =
                Vec::from_iter(self.driver.iter().map(|word| word.to_string_lossy().into()));
            Vec::from_iter(masked_words(&words).iter().map(|word| quoted(word))).join(" ")
        })
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.get().into())
    }

    /// A job on a replay. `flags` go into the command that repeats it.
    pub(super) fn job<'a>(
        &self,
        runner: &Runner,
        scenario: Arc<Scenario>,
        codex: &Version,
        times: u32,
        flags: &str,
        live: Option<&'a RealCodex>,
    ) -> Job<'a> {
        let codex = scenario.own_version().filter(|_| live.is_none()).unwrap_or(codex.clone());
        let name = quoted(scenario.selector());
        let driver = self.driver_line();
        let timeout = match self.timeout.get() {
            10 => String::new(),
            seconds => format!(" --timeout {seconds}"),
        };
        let path = live.map(|real_codex| quoted(&real_codex.codex.path.to_string_lossy()));
        let on = path
            .map_or(format!("--codex-version {codex}"), |path| format!("--live --codex {path}"));
        let kind = if matches!(runner.subject, Subject::App(_)) { " --app" } else { "" };
        let repeat = format!("codex-conform check{kind} {name} {on}{flags}{timeout} -- {driver}");
        let times = if scenario.case().is_some_and(|case| case.racy) { times } else { 1 };
        Job {
            scenario,
            codex,
            backend: live.map_or(BackendChoice::Recorded(None), BackendChoice::Live),
            times,
            repeat,
            haste: None,
        }
    }

    /// Runs the first case on a replay, and so settles the version.
    pub(super) fn settle(
        &self,
        runner: &Runner,
        report: &mut Report,
        first: impl Fn(&Version) -> Result<Scenario>,
    ) -> Result<(Version, CaseResult)> {
        let on = |codex: Version| {
            let job = self.job(runner, first(&codex)?.into(), &codex, 1, "", None);
            runner.one(&job).map(|result| (codex, result))
        };
        let (codex, result) = on(version::version(self.codex_version.as_deref())?)?;
        let (verdict, session) = (result.outcome.verdict, &result.outcome.session);
        let has_spoken = session.as_ref().is_some_and(|session| !session.records.is_empty());
        let may_be_refusal = verdict.is_failure() && (has_spoken || verdict != Verdict::Hang);
        let newest = version::having("plain-turn.jsonl").pop().filter(|newest| *newest != codex);
        let second = newest
            .filter(|_| may_be_refusal && self.codex_version.is_none())
            .map(on)
            .transpose()?;
        let second = second.filter(|(_, second)| second.outcome.verdict == Verdict::Pass);
        let second = second.inspect(|(newest, _)| {
            let note = format!(
                "note: the client fails on codex {codex}, so this run uses {newest}; --codex-version {codex} shows why"
            );
            terminal::note(&note);
            report.add_note(note);
        });
        Ok(second.unwrap_or((codex, result)))
    }
}

/// The first case of a run.
pub(super) fn plain_turn(_: &Version) -> Result<Scenario> {
    case::built_in("plain-turn")
}

impl CaseResult {
    /// Whether it shows that the client cannot get through a turn.
    pub(super) fn is_fatal(&self) -> bool {
        // An app that only shows something late, or besides, gets through a turn all the same.
        let is_blemish = self.outcome.scene.is_some()
            && self.outcome.verdict == Verdict::Fail
            && ["TURN-6", "MSG-7", "TOK-1", "UNK-2"].contains(&self.outcome.rule);
        self.outcome.verdict.is_failure() && !is_blemish
    }
}

impl Report {
    /// Takes the result of `plain-turn`, and says whether to go on. If that fails, no other case would say anything.
    pub(super) fn begin_with(&mut self, first: &CaseResult) -> bool {
        self.codex.clone_from(&first.codex);
        if first.is_fatal() {
            self.cases.retain(|case| case.name != first.name);
            self.cases.insert(0, first.clone());
            self.stopped =
                Some("the driver cannot do plain-turn, so no other case would say anything".into());
        }
        self.stopped.is_none()
    }
}
