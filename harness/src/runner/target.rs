//! What a client is judged on: which versions of codex, and whether they are real or replayed.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use semver::Version;

use super::{BackendKind, Runner};
use crate::case::Scenario;
use crate::codex::{Codex, store, version};
use crate::platform::terminal::quoted;
use crate::server::{BackendChoice, RealCodex};

#[derive(clap::Args)]
pub struct TargetArgs {
    /// The releases of codex to run on, with commas between: any version, or `latest`. Each is
    /// installed once, in your data folder or $CODEX_CONFORM_STORE [default: the newest built-in one]
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    pub codex_version: Vec<String>,
    /// Run on this codex binary, and install none
    #[arg(long, value_name = "PATH", conflicts_with_all = ["codex_version", "replay"])]
    pub codex: Option<PathBuf>,
    /// Play recordings in place of real codex. It needs no codex and no network, and its pass is the
    /// weaker one. `corpus list` has the versions
    #[arg(long)]
    pub replay: bool,
}

/// One version of codex, real or replayed.
pub struct Target {
    pub version: Version,
    /// None for a replay.
    pub real: Option<RealCodex>,
    /// The user has named its binary, so its version does not say what it does.
    is_users_binary: bool,
}

impl TargetArgs {
    /// The targets for these cases. Real codex is installed if need be. `timeout` is for each wait for it.
    pub fn targets(&self, cases: &[&Scenario], timeout: Duration) -> Result<Vec<Target>> {
        let default = default_version(cases);
        if are_all_users_recordings(cases) {
            // Each is replayed as its own version. This one is for the first case, which needs a corpus.
            return Ok(vec![Target::replay(default)]);
        }
        if self.replay {
            return self.replays(&default);
        }
        self.real(&[default], timeout).map_err(|error| {
            anyhow!(
                "{error:#}\nPass --codex PATH to name a binary, or --replay to run with no codex."
            )
        })
    }

    /// Whether the targets for these cases are real codex.
    pub fn is_real(&self, cases: &[&Scenario]) -> bool {
        !self.replay && !are_all_users_recordings(cases)
    }

    /// A replay of each version that was asked for, or else of `default`.
    pub fn replays(&self, default: &Version) -> Result<Vec<Target>> {
        let mut versions = BTreeSet::new();
        for wanted in self.wanted(std::slice::from_ref(default)) {
            versions.insert(version::version(Some(&wanted))?);
        }
        Ok(versions.into_iter().map(Target::replay).collect())
    }

    /// Each real codex that was asked for, or else each of `defaults`.
    pub fn real(&self, defaults: &[Version], timeout: Duration) -> Result<Vec<Target>> {
        if let Some(path) = &self.codex {
            let target = Target::real(Codex::at(path)?, timeout);
            return Ok(vec![Target { is_users_binary: true, ..target }]);
        }
        // All of them first, so that a mistake costs no download.
        let mut versions = BTreeSet::new();
        for wanted in self.wanted(defaults) {
            versions.insert(Codex::resolve(&wanted)?);
        }
        let install = |version: &Version| Codex::stored(&version.to_string());
        versions.iter().map(|version| Ok(Target::real(install(version)?, timeout))).collect()
    }

    /// The version whose recordings `--list` goes by. It needs neither codex nor the network.
    pub fn listed_version(&self) -> Result<Version> {
        match self.codex_version.first() {
            Some(wanted) if self.replay => version::version(Some(wanted)),
            Some(wanted) if wanted.parse::<Version>().is_ok() => Ok(version::nearest(Some(wanted))),
            _ => Ok(version::newest()),
        }
    }

    /// Fails if `scenario` can only be replayed as one version, and the user asks for others.
    pub fn refuse_other_version(&self, scenario: &Scenario) -> Result<()> {
        let Some(own) = scenario.own_version() else { return Ok(()) };
        let can_be_performed = !self.replay && !is_users_recording(scenario);
        if can_be_performed || self.codex_version.contains(&own.to_string()) {
            return Ok(());
        }
        scenario.refuse_other_version(self.codex_version.first().map(String::as_str))
    }

    fn wanted(&self, defaults: &[Version]) -> Vec<String> {
        if self.codex_version.is_empty() {
            return defaults.iter().map(Version::to_string).collect();
        }
        self.codex_version.iter().map(|wanted| wanted.trim().into()).collect()
    }
}

impl Target {
    fn replay(version: Version) -> Self {
        Self { version, real: None, is_users_binary: false }
    }

    fn real(codex: Codex, timeout: Duration) -> Self {
        let version = codex.version.clone();
        Self { version, real: Some(RealCodex::new(codex, timeout)), is_users_binary: false }
    }

    /// Finds out from real codex what `cases` need to know of it. A built-in release has been asked already.
    pub(super) fn inquire(&mut self, runner: &Runner, cases: &[&Scenario]) -> Result<()> {
        let is_known = !self.is_users_binary && store::is_built_in(&self.version.to_string());
        match &mut self.real {
            Some(real) if !is_known => {
                runner.wait(real.inquire(cases.iter().flat_map(|case| case.questions()).collect()))
            }
            _ => Ok(()),
        }
    }

    pub fn backend(&self) -> BackendChoice<'_> {
        self.real.as_ref().map_or(BackendChoice::Recorded(None), BackendChoice::Live)
    }

    pub fn kind(&self) -> BackendKind {
        if self.real.is_some() { BackendKind::Codex } else { BackendKind::Replay }
    }

    /// The version with a corpus that stands for this one.
    pub fn recorded_version(&self) -> Version {
        version::nearest(Some(&self.version.to_string()))
    }

    /// The version that `scenario` is judged as.
    pub fn version_of(&self, scenario: &Scenario) -> Version {
        scenario.own_version().unwrap_or_else(|| self.version.clone())
    }

    /// Whether `scenario` runs on this one of `all`. One that has a version of its own runs only once.
    pub fn takes(&self, scenario: &Scenario, all: &[Self]) -> bool {
        let Some(own) = scenario.own_version() else { return true };
        let exact = all.iter().find(|target| target.version == own);
        let near = all.iter().find(|target| target.recorded_version() == own);
        exact.or(near).or(all.first()).is_some_and(|target| target.version == self.version)
    }

    /// The flags with which `scenario` runs on it again.
    pub fn flags(&self, scenario: &Scenario) -> String {
        let real = match &self.real {
            Some(real) if !is_users_recording(scenario) => real,
            _ => return format!("--replay --codex-version {}", self.version_of(scenario)),
        };
        let codex = match self.is_users_binary {
            true => format!("--codex {}", quoted(&real.codex.path.to_string_lossy())),
            false => format!("--codex-version {}", self.version),
        };
        if real.trusts_scenarios && !scenario.is_embedded { codex + " --live" } else { codex }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind().phrase(), self.version)
    }
}

/// The newest built-in version, unless every case is a session of some version.
fn default_version(cases: &[&Scenario]) -> Version {
    let own: Option<Vec<_>> = cases.iter().map(|case| case.own_version()).collect();
    match own.into_iter().flatten().max() {
        Some(own) => version::nearest(Some(&own.to_string())),
        None => version::newest(),
    }
}

fn are_all_users_recordings(cases: &[&Scenario]) -> bool {
    !cases.is_empty() && cases.iter().all(|case| is_users_recording(case))
}

fn is_users_recording(scenario: &Scenario) -> bool {
    scenario.file.recording.is_some()
}
