//! What `check` and `fuzz` share: the driver's flags, and the jobs that they make.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::failures::{DEFAULT_FOLDER, FailureFolder};
use super::target::{Target, TargetArgs};
use super::{Job, Runner, Subject};
use crate::case::{Contract, Scenario};
use crate::driver::{AcpVersion, Program};
use crate::platform::files;
use crate::platform::terminal::quoted;
use crate::recording::redact::text::masked_words;

#[derive(clap::Args)]
pub struct DriverArgs {
    #[command(flatten)]
    pub target: TargetArgs,
    /// DRIVER is an agent of the Agent Client Protocol that is built on codex. It is judged as a whole app
    #[arg(long)]
    acp: bool,
    /// The highest version of ACP to offer the agent [default: 2]
    #[arg(long, value_name = "N", requires = "acp")]
    acp_version: Option<AcpVersion>,
    /// How long the client may be silent before that is a hang
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    timeout: NonZeroU32,
    /// How many drivers run at once [default: two or three busy ones a core, and up to 16 with those that wait]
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
    /// The highest version to offer, if the program is an agent.
    pub(super) fn acp(&self) -> Option<AcpVersion> {
        if self.acp { Some(self.acp_version.unwrap_or_default()) } else { None }
    }

    /// What says, on a command line, that the program is a whole app.
    pub(super) fn app_flags(&self) -> String {
        match (self.acp, self.acp_version) {
            (_, Some(version)) => format!("--acp --acp-version {}", version.number()),
            (true, None) => "--acp".into(),
            (false, None) => "--app".into(),
        }
    }

    /// To be called before codex is installed for nothing.
    pub(super) fn require_driver(&self) -> Result<()> {
        ensure!(!self.driver.is_empty(), "name the driver after --, as in `-- python driver.py`");
        Ok(())
    }

    pub(super) fn runner(&self, subject: impl FnOnce(Program) -> Subject) -> Result<Runner> {
        self.driver.iter().for_each(files::note_input);
        let program = Program { words: self.driver.clone(), timeout: self.timeout() };
        Runner::new(subject(program), self.jobs, 8)
    }

    pub(super) fn runner_without_driver(&self, subject: Subject) -> Result<Runner> {
        Runner::new(subject, self.jobs, 2)
    }

    /// `kind` is what tells this run from another of the same driver.
    pub(super) fn failure_folder(&self, kind: &str) -> FailureFolder {
        let protocol = self.acp().map(|version| format!(" {version}")).unwrap_or_default();
        FailureFolder::new(&self.out, &format!("{kind}{protocol} -- {}", self.driver_line()))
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
        target: &'a Target,
        times: u32,
    ) -> Job<'a> {
        let codex = target.version_of(&scenario);
        let repeat = self.repeat_command(&runner.subject, &scenario, target);
        let times = if scenario.check().is_some_and(|check| check.racy) { times } else { 1 };
        Job { times, ..Job::new(scenario, codex, target.backend(), repeat) }
    }

    fn repeat_command(&self, subject: &Subject, scenario: &Scenario, target: &Target) -> String {
        let is_app = matches!(subject, Subject::Client(client) if client.contract == Contract::App);
        let mut words = vec!["codex-conform check".to_owned()];
        if is_app {
            words.push(self.app_flags());
        }
        words.push(quoted(scenario.selector()));
        words.push(match subject {
            Subject::Reducer { .. } => format!("--codex-version {}", target.version_of(scenario)),
            _ => target.flags(scenario),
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
}
