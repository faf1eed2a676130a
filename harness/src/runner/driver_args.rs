//! What `check` and `fuzz` share: the driver's flags, and the first case.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, ensure};
use semver::Version;

use super::failures::{DEFAULT_FOLDER, FailureFolder};
use super::{CaseResult, Job, Report, Runner, Subject};
use crate::case;
use crate::case::{Contract, Scenario};
use crate::codex::version;
use crate::driver::Program;
use crate::oracle::Verdict;
use crate::platform::terminal::quoted;
use crate::platform::{files, terminal};
use crate::protocol::Rule;
use crate::recording::redact::text::masked_words;
use crate::server::{BackendChoice, RealCodex};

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

/// The case that a run begins with, and the version that the others are to run on.
pub(super) struct FirstCase {
    pub codex: Version,
    pub result: CaseResult,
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

    /// A racy case is run so many `times`.
    pub(super) fn job<'a>(
        &self,
        runner: &Runner,
        scenario: Arc<Scenario>,
        codex: &Version,
        times: u32,
        real_codex: Option<&'a RealCodex>,
    ) -> Job<'a> {
        let (backend, codex) = match real_codex {
            Some(real) => (BackendChoice::Live(real), codex.clone()),
            None => {
                (BackendChoice::Recorded(None), scenario.own_version().unwrap_or(codex.clone()))
            }
        };
        let repeat = self.repeat_command(&runner.subject, &scenario, &codex, real_codex);
        let times = if scenario.check().is_some_and(|check| check.racy) { times } else { 1 };
        Job { scenario, codex, backend, times, repeat, short_timeout: None }
    }

    fn repeat_command(
        &self,
        subject: &Subject,
        scenario: &Scenario,
        codex: &Version,
        real_codex: Option<&RealCodex>,
    ) -> String {
        let is_app = matches!(subject, Subject::Client(client) if client.contract == Contract::App);
        let mut words = vec!["codex-conform check".to_owned()];
        if is_app {
            words.push("--app".into());
        }
        words.push(quoted(scenario.selector()));
        words.push(match real_codex {
            Some(real) => format!("--live --codex {}", quoted(&real.codex.path.to_string_lossy())),
            None => format!("--codex-version {codex}"),
        });
        match (subject, scenario.check().and_then(|check| check.needs)) {
            (Subject::Reducer { is_watched: true, .. }, _) => {
                words.push("--reducer --every-record".into())
            }
            (Subject::Reducer { .. }, _) => words.push("--reducer".into()),
            (_, Some(needs)) if !is_app => words.push(format!("--can {needs}")),
            _ => {}
        }
        if self.timeout.get() != 10 {
            words.push(format!("--timeout {}", self.timeout));
        }
        format!("{} -- {}", words.join(" "), self.driver_line())
    }

    /// Runs the first case on a replay, and so settles the version.
    pub(super) fn run_first_case(
        &self,
        runner: &Runner,
        report: &mut Report,
        scenario: impl Fn(&Version) -> Result<Scenario>,
    ) -> Result<FirstCase> {
        let run_on = |codex: Version| {
            let job = self.job(runner, scenario(&codex)?.into(), &codex, 1, None);
            anyhow::Ok(FirstCase { result: runner.one(&job)?, codex })
        };
        let first = run_on(version::version(self.codex_version.as_deref())?)?;
        let outcome = &first.result.outcome;
        let has_spoken =
            outcome.session.as_ref().is_some_and(|session| !session.records.is_empty());
        let may_refuse_version =
            outcome.verdict.is_failure() && (has_spoken || outcome.verdict != Verdict::Hang);
        if !may_refuse_version || self.codex_version.is_some() {
            return Ok(first);
        }
        let newest = version::having("plain-turn.jsonl").pop();
        let Some(newest) = newest.filter(|newest| *newest != first.codex) else { return Ok(first) };
        let second = run_on(newest)?;
        if second.result.outcome.verdict != Verdict::Pass {
            return Ok(first);
        }
        let [old, new] = [&first.codex, &second.codex];
        let note = format!(
            "note: the client fails on codex {old}, so this run uses {new}; --codex-version {old} shows why"
        );
        terminal::note(&note);
        report.add_note(note);
        Ok(second)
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
        const MINOR: [Rule; 4] = [Rule::TURN_6, Rule::MSG_7, Rule::TOK_1, Rule::UNK_2];
        let is_minor = self.outcome.bug_report.is_some()
            && self.outcome.verdict == Verdict::Fail
            && self.outcome.rule.is_some_and(|rule| MINOR.contains(&rule));
        self.outcome.verdict.is_failure() && !is_minor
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
