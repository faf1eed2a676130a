//! What `check` and `fuzz` share: the driver's flags, and the first case.

use std::{
    ffi::OsString,
    num::{NonZeroU32, NonZeroUsize},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, ensure};
use semver::Version;

use super::jobs;
use crate::{
    check::{Examiner, Outcome, Program, Verdict},
    corpus::{self, Corpus},
    scenario,
    schema::Schema,
    terminal::{self, quoted},
};

#[derive(clap::Args)]
pub struct Trial {
    /// The version of codex to stand in for [default: the pinned one, or the newest if the client
    /// refuses that]
    #[arg(long, value_name = "VERSION")]
    pub codex_version: Option<String>,
    /// How long the client may be silent before that is a hang
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    timeout: NonZeroU32,
    /// How many drivers run at once [default: three times the number of cores, up to 16]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Where failures are kept
    #[arg(long, value_name = "DIR", default_value = "conform-failures")]
    pub out: PathBuf,
    /// The driver's command line
    #[arg(last = true, value_name = "DRIVER")]
    driver: Vec<OsString>,
}

impl Trial {
    pub fn program(&self) -> Result<Program> {
        ensure!(!self.driver.is_empty(), "name the driver after --, as in `-- python driver.py`");
        Ok(Program {
            words: self.driver.clone(),
            timeout: Duration::from_secs(self.timeout.get().into()),
        })
    }

    pub fn jobs(&self) -> usize {
        jobs(self.jobs, 3)
    }

    /// The command that runs one case again.
    pub fn command(&self, flags: &str, codex: &Version, selector: &str) -> String {
        let driver: Vec<_> =
            self.driver.iter().map(|word| quoted(&word.to_string_lossy())).collect();
        let timeout = if self.timeout.get() == 10 {
            String::new()
        } else {
            format!(" --timeout {}", self.timeout)
        };
        format!(
            "codex-conform check {} --codex-version {codex}{flags}{timeout} -- {}",
            quoted(selector),
            driver.join(" ")
        )
    }

    /// Runs `plain-turn`, without which no other case says anything. It also settles the version.
    pub async fn probe(&self) -> Result<(Version, Outcome)> {
        let (program, scenario) = (self.program()?, scenario::built_in("plain-turn")?);
        let on = async |codex: Version| {
            let (schema, recording) = (
                Schema::vendored(&codex.to_string())?,
                Corpus::Embedded.recording(&codex, &scenario)?,
            );
            let mut outcome =
                Examiner::new(&program, &schema).examine(&scenario, &recording, 1).await?;
            outcome.repeat = self.command("", &codex, &scenario.name);
            anyhow::Ok((codex, outcome))
        };
        let first = on(corpus::version(self.codex_version.as_deref())?).await?;
        let has_spoken =
            first.1.session.as_ref().is_some_and(|session| !session.records.is_empty());
        let newest = Corpus::Embedded.versions().pop().filter(|newest| *newest != first.0);
        let may_be_refusal =
            first.1.verdict.is_failure() && (has_spoken || first.1.verdict != Verdict::Hang);
        if let Some(newest) = newest.filter(|_| may_be_refusal && self.codex_version.is_none()) {
            let second = on(newest).await?;
            if second.1.verdict == Verdict::Pass {
                terminal::note(format!(
                    "note: the client fails on codex {}, so this run uses {}",
                    first.0, second.0
                ));
                return Ok(second);
            }
        }
        Ok(first)
    }
}
