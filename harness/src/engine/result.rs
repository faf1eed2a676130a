//! What a run comes to, whichever command made it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use codex_projection::fuzzing::Origin;
use semver::Version;
use serde::Serialize;

use super::Interrupted;
use crate::platform::{files, terminal};
use crate::scenario::{Label, Scenario};
use crate::subject::{Blame, Ruling, Verdict};

#[derive(Default)]
pub struct Report {
    /// `run`, `check`, `fuzz` or `add`.
    pub command: &'static str,
    pub codex: String,
    pub cases: Vec<CaseResult>,
    pub took: Duration,
    /// Why not every case was run.
    pub stopped: Option<String>,
    /// The exit code, if an error or a signal ended the run.
    pub halt: Option<u8>,
    /// A last line, on what the cases do not show.
    pub note: Option<String>,
}

/// How one case came out. Its JSON is an element of the report's `cases`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CaseResult {
    pub name: String,
    #[serde(flatten)]
    pub ruling: Ruling,
    pub title: String,
    pub label: String,
    pub codex: String,
    /// Whether real codex has been seen to do this.
    pub seen: bool,
    /// What a client that fails has got wrong.
    pub why: String,
    /// The reason that the expected-failures file gives.
    pub expected: Option<String>,
    /// Where the session of a failure is kept.
    pub recording: Option<PathBuf>,
    /// The command that runs this case again.
    pub repeat: String,
    pub seconds: f64,
}

impl Report {
    /// The report that `work` fills in. It keeps what it has if that ends early.
    pub(super) fn of(command: &'static str, work: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        let (mut report, began) = (Self { command, ..Self::default() }, Instant::now());
        if let Err(error) = work(&mut report) {
            report.halt = Some(error.downcast_ref().map_or(2, |Interrupted(code)| *code));
            report.stopped = Some(format!("{error:#}"));
        }
        Self { took: began.elapsed(), ..report }
    }

    pub fn is_clean(&self) -> bool {
        self.stopped.is_none() && !self.cases.iter().any(CaseResult::is_surprise)
    }

    /// Cases in which the client raised the same error have one cause, and so one rule.
    pub(super) fn group_errors(&mut self) {
        let gist = |case: &CaseResult| {
            case.ruling.error.chars().filter(|c| c.is_alphabetic()).take(200).collect::<String>()
        };
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for case in self.cases.iter_mut().filter(|case| !gist(case).is_empty()) {
            groups.entry(gist(case)).or_default().push(case);
        }
        for group in groups.values_mut().filter(|group| group.len() > 1) {
            let rules: Vec<_> =
                group.iter().map(|case| case.ruling.rule).filter(|rule| !rule.is_empty()).collect();
            let rule = rules
                .iter()
                .copied()
                .max_by_key(|rule| rules.iter().filter(|other| other == &rule).count());
            let names: Vec<_> = group.iter().map(|case| case.name.clone()).collect();
            for case in group {
                case.ruling.rule = rule.unwrap_or_default();
                case.ruling.detail +=
                    &format!("\nthe same error ends {} cases: {}", names.len(), names.join(", "));
            }
        }
    }

    /// Writes the session of each failure into `folder`.
    pub(super) fn keep_sessions(mut self, folder: &Path) -> Self {
        for case in &mut self.cases {
            let path = folder.join(format!("{}.jsonl", case.name));
            match case
                .ruling
                .session
                .as_ref()
                .map(|session| files::write_output(files::PRIVATE, &path, &session.to_bytes()))
            {
                Some(Err(error)) => terminal::note(format!("warning: {error:#}")),
                written => case.recording = written.map(|_| path),
            }
        }
        self
    }
}

impl CaseResult {
    pub(super) fn new(scenario: &Scenario, codex: &Version, mut ruling: Ruling) -> Self {
        let case = scenario.case();
        let rules = case.map_or_else(|| scenario.rules(codex), |case| case.rule.0.clone());
        if let (Some(own), "", None) = (rules.first(), ruling.rule, ruling.cause) {
            ruling.rule = own.id;
        }
        let told = scenario
            .app()
            .filter(|_| ruling.scene.is_some())
            .filter(|app| {
                app.rule.is_empty() || app.rule.0.iter().any(|rule| rule.id == ruling.rule)
            })
            .and_then(|app| app.why.as_deref());
        let why = match ruling.cause {
            Some(Blame::Outcome)
                if ruling.scene.is_some()
                    && case.is_none_or(|case| {
                        case.rule.0.iter().all(|rule| rule.id != ruling.rule)
                    }) =>
            {
                "The app shows its user something other than what happened."
            }
            _ if rules.iter().any(|rule| rule.id == ruling.rule)
                && ruling.cause != Some(Blame::Request) =>
            {
                case.map_or(scenario.title(), |case| &case.why)
            }
            Some(Blame::Start) if ruling.scene.is_some() => {
                "The app did not carry out what its user did."
            }
            Some(Blame::Start) => "The client did not do what the task asks.",
            Some(Blame::Request) => "The client sent something that it must not.",
            Some(Blame::Answer) => "The client answers the server's request wrongly.",
            Some(Blame::Driver) => "The driver does not report what its client saw.",
            Some(Blame::Outcome) => "The client reports something other than codex said.",
            Some(_) => "The client fails with an error of its own.",
            None => scenario.title(),
        };
        Self {
            name: scenario.name.clone(),
            ruling,
            title: scenario.title().into(),
            label: scenario.label().to_string(),
            codex: codex.to_string(),
            seen: case.and_then(|case| case.seen).unwrap_or(
                scenario.label() == Label::Live
                    || scenario.generated().is_ok_and(|one| one.plan.origin() == Origin::Staged),
            ),
            why: told.unwrap_or(why).into(),
            ..Self::default()
        }
    }

    /// A case that is yet to run.
    pub(super) fn waiting(scenario: &Scenario, codex: &Version) -> Self {
        Self::skipped(scenario, codex, "the run stopped first")
    }

    pub(super) fn skipped(scenario: &Scenario, codex: &Version, why: &str) -> Self {
        Self::new(scenario, codex, Ruling::new(Verdict::Skipped, why))
    }

    /// It failed and nobody said that it would, or it passed and somebody said that it would not.
    pub fn is_surprise(&self) -> bool {
        let verdict = self.ruling.verdict;
        verdict != Verdict::Skipped && verdict.is_failure() != self.expected.is_some()
    }
}
