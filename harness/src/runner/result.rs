//! What a run comes to, whichever command made it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use codex_projection::fuzzing::Origin;
use semver::Version;
use serde::{Serialize, Serializer};

use super::expected::{Entry, Signature};
use super::{BackendKind, Interrupted, Outcome};
use crate::case::{Label, Scenario};
use crate::oracle::{Cause, Verdict};
use crate::protocol::Rule;

#[derive(Default)]
pub struct Report {
    /// `run`, `check`, `fuzz` or `add`.
    pub command: &'static str,
    /// The versions of codex that it ran on, oldest first.
    pub versions: Vec<Version>,
    /// What its cases ran on, but for those that say otherwise. None if it judged a reducer on recordings.
    pub backend: Option<BackendKind>,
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
    pub outcome: Outcome,
    /// For a failure, the id of its finding.
    pub finding: Option<String>,
    pub title: String,
    pub label: String,
    pub codex: String,
    /// Whether real codex has been seen to do this.
    pub seen: bool,
    /// What a client that fails has got wrong.
    pub why: String,
    /// What the expected-failures file says of it. The JSON has the reason.
    #[serde(serialize_with = "reason_of")]
    pub expected: Option<Entry>,
    /// How it failed. Unlike its rule in a report, this owes nothing to the other cases of the run.
    #[serde(skip)]
    pub signature: Signature,
    /// The rule of the case that its finding is shown on.
    #[serde(skip)]
    pub finding_rule: Option<Rule>,
    /// Whether the run fails if it is inconclusive, and no entry says so.
    #[serde(skip)]
    pub is_required: bool,
    /// False if the run stopped before it came to this case.
    #[serde(skip)]
    pub has_run: bool,
    /// Where the session of a failure is kept.
    pub recording: Option<PathBuf>,
    /// The command that runs this case again.
    pub repeat: String,
    pub seconds: f64,
}

/// What a verdict means for the run, given the expected failures.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It passed, or it was not judged and did not have to be.
    Harmless,
    /// It is listed, and came out as its entry says.
    Expected,
    /// It is not listed, and failed, or was not judged and had to be.
    Unexpected,
    /// It is listed, and passed or was skipped.
    Stale,
    /// It is listed, and failed in another way.
    Changed,
}

impl Report {
    /// The report that `work` fills in. It keeps what it has if that ends early, and has no secret.
    pub(super) fn of(command: &'static str, work: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        let began = Instant::now();
        let mut report = Self { command, ..Self::default() };
        let worked = work(&mut report);
        report.end_with(worked);
        for case in &mut report.cases {
            case.outcome.backend.get_or_insert(report.backend.unwrap_or(BackendKind::Replay));
        }
        if report.cases.iter().all(|case| case.finding.is_none()) {
            report.keep_failures_apart();
        }
        if let Err(error) = report.redact() {
            report = Self { command, ..Self::default() };
            report.end_with(Err(error));
        }
        Self { took: began.elapsed(), ..report }
    }

    /// Its versions, in words.
    pub fn codex(&self) -> String {
        Vec::from_iter(self.versions.iter().map(Version::to_string)).join(" and ")
    }

    /// Whether its cases need their versions, to be told apart.
    pub fn names_versions(&self) -> bool {
        self.command == "run" || self.versions.len() > 1
    }

    /// Takes in what one version has come to.
    pub(super) fn append(&mut self, part: Self) {
        self.cases.extend(part.cases);
        part.note.into_iter().for_each(|note| self.add_note(note));
        part.stopped.into_iter().for_each(|why| self.add_stop(why));
    }

    /// Fails the run, which may go on with other versions.
    pub(super) fn add_stop(&mut self, why: String) {
        self.stopped = Some(self.stopped.take().map_or(why.clone(), |old| format!("{old}\n{why}")));
    }

    /// Stops the run if `result` is an error.
    pub(super) fn end_with(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.halt = Some(error.downcast_ref().map_or(2, |Interrupted(code)| *code));
            self.stopped = Some(format!("{error:#}"));
        }
    }

    pub(super) fn add_note(&mut self, line: String) {
        self.note = Some(self.note.take().map_or(line.clone(), |note| format!("{note}\n{line}")));
    }

    /// Stops a run that would be green with no case judged.
    pub(super) fn require_a_verdict(&mut self) {
        let is_judged = |case: &CaseResult| case.outcome.verdict.is_judged();
        if self.stopped.is_none() && !self.cases.iter().any(is_judged) {
            let example =
                self.cases.first().map(|case| format!("; {}: {}", case.name, case.outcome.detail));
            let example = example.unwrap_or_default();
            self.stopped =
                Some(format!("no case came to a verdict, so nothing was checked{example}"));
        }
    }

    pub fn is_clean(&self) -> bool {
        self.stopped.is_none() && !self.cases.iter().any(CaseResult::is_surprise)
    }
}

impl CaseResult {
    pub(super) fn new(scenario: &Scenario, codex: &Version, mut outcome: Outcome) -> Self {
        let rules =
            scenario.check().map_or_else(|| scenario.rules(codex), |check| check.rule.0.clone());
        if outcome.rule.is_none() && outcome.cause.is_none() {
            outcome.rule = rules.first().copied();
        }
        let is_real = scenario.label() == Label::Live
            || scenario.generated().is_ok_and(|one| one.plan.origin() == Origin::Staged);
        Self {
            name: scenario.name.clone(),
            signature: Signature::of(&outcome),
            why: what_is_wrong(scenario, &rules, &outcome).into(),
            has_run: true,
            outcome,
            title: scenario.title().into(),
            label: scenario.label().to_string(),
            codex: codex.to_string(),
            seen: scenario.check().and_then(|check| check.seen).unwrap_or(is_real),
            ..Self::default()
        }
    }

    /// A case that is yet to run.
    pub(super) fn waiting(scenario: &Scenario, codex: &Version) -> Self {
        Self { has_run: false, ..Self::inconclusive(scenario, codex, "the run stopped first") }
    }

    pub(super) fn inconclusive(scenario: &Scenario, codex: &Version, why: &str) -> Self {
        Self::new(scenario, codex, Outcome::new(Verdict::Inconclusive, why))
    }

    pub fn standing(&self) -> Standing {
        match (self.outcome.verdict, &self.expected) {
            _ if !self.has_run => Standing::Harmless,
            (Verdict::Pass | Verdict::Skipped, None) => Standing::Harmless,
            (Verdict::Pass | Verdict::Skipped, Some(_)) => Standing::Stale,
            (Verdict::Inconclusive, None) if !self.is_required => Standing::Harmless,
            (_, None) => Standing::Unexpected,
            (_, Some(entry)) if entry.excuses(&self.signature) => Standing::Expected,
            (_, Some(_)) => Standing::Changed,
        }
    }

    /// Whether it is one for the expected-failures file.
    pub(super) fn is_listable(&self) -> bool {
        !matches!(self.outcome.verdict, Verdict::Pass | Verdict::Skipped)
    }

    /// Whether it fails the run.
    pub fn is_surprise(&self) -> bool {
        !matches!(self.standing(), Standing::Harmless | Standing::Expected)
    }
}

/// A sentence on what a client that fails has got wrong. It is the case's own, if that fits the failure.
fn what_is_wrong<'a>(scenario: &'a Scenario, rules: &[Rule], outcome: &Outcome) -> &'a str {
    let is_app = outcome.bug_report.is_some();
    let is_among = |rules: &[Rule]| outcome.rule.is_some_and(|rule| rules.contains(&rule));
    if is_app
        && let Some(app) = scenario.app()
        && let Some(why) = &app.why
        && (app.rule.is_empty() || is_among(&app.rule.0))
    {
        return why;
    }
    let check = scenario.check();
    match outcome.cause {
        Some(Cause::Outcome) if is_app && !(check.is_some() && is_among(rules)) => {
            "The app shows its user something other than what happened."
        }
        Some(Cause::Request) => "The client sent something that it must not.",
        _ if is_among(rules) => check.map_or(scenario.title(), |check| &check.why),
        Some(Cause::Start) if is_app => "The app did not carry out what its user did.",
        Some(Cause::Start) => "The client did not do what the task asks.",
        Some(Cause::Answer) => "The client answers the server's request wrongly.",
        Some(Cause::Driver) => "The driver does not report what its client saw.",
        Some(Cause::Outcome) => "The client reports something other than codex said.",
        Some(Cause::Error | Cause::Silence) => "The client fails with an error of its own.",
        None => scenario.title(),
    }
}

fn reason_of<S: Serializer>(entry: &Option<Entry>, serializer: S) -> Result<S::Ok, S::Error> {
    entry.as_ref().map(|entry| &entry.reason).serialize(serializer)
}
