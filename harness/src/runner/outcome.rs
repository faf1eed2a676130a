//! A verdict, and its grounds.

use codex_projection::Recording;
use serde::{Serialize, Serializer};

use super::findings::{Evidence, Focus};
use crate::case::Failure;
use crate::driver::Screenshot;
use crate::oracle::{Cause, MemberComparison, Verdict};
use crate::protocol::Rule;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Outcome {
    pub verdict: Verdict,
    /// What the client was judged on. None for a case that did not get so far, until the run says.
    pub backend: Option<BackendKind>,
    /// In a run on real codex, why this case is not on it.
    #[serde(rename = "whyReplayed", skip_serializing_if = "Option::is_none")]
    pub why_replayed: Option<String>,
    /// What kind of thing a driver's failure comes down to.
    pub cause: Option<Cause>,
    /// The rule that is broken. A case that has not failed gets its own, for the report.
    #[serde(serialize_with = "id_or_empty")]
    pub rule: Option<Rule>,
    /// What happened, or why the case was not judged.
    pub detail: String,
    /// Words for what is wrong, such as the members of a view. They stay the same from run to run.
    #[serde(skip)]
    pub symptoms: Vec<String>,
    /// For an app's failure.
    #[serde(rename = "scene", skip_serializing_if = "Option::is_none")]
    pub bug_report: Option<BugReport>,
    /// For a failure, what went wrong first.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub heading: String,
    /// Whether the heading is about something before the violation, so that its rule is beside the point.
    #[serde(skip)]
    pub has_earlier_cause: bool,
    /// The record of its session that caused a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus: Option<Focus>,
    #[serde(skip)]
    pub evidence: Evidence,
    /// The end of what the program printed, after a failure.
    pub stdout: String,
    pub stderr: String,
    /// The session of a failure.
    #[serde(skip)]
    pub session: Option<Recording>,
    /// The index of the record of that session at which it failed, if that is certain.
    #[serde(skip)]
    pub at: Option<usize>,
    /// It is a failure on a kept driver, and only another case has shown its fault on a new process.
    #[serde(skip)]
    pub is_unconfirmed: bool,
    /// The app was waited for so long that a failure was likely.
    #[serde(skip)]
    pub was_slow: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    Codex,
    Replay,
}

impl BackendKind {
    /// The words before a version.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Codex => "real codex",
            Self::Replay => "a replay of codex",
        }
    }
}

/// A failure as its user would tell it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct BugReport {
    pub steps: Vec<String>,
    /// The chat that was looked at last, and its view then.
    pub chat: String,
    pub view: Vec<MemberComparison>,
    pub frames: Vec<String>,
    /// The last messages between an agent and its editor.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub acp: Vec<String>,
    #[serde(skip)]
    pub screenshot: Option<Screenshot>,
    /// There was one, and it showed a secret.
    #[serde(skip)]
    pub withholds_screenshot: bool,
}

impl Outcome {
    pub fn new(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { verdict, detail: detail.into(), ..Self::default() }
    }

    /// For a reducer.
    pub(super) fn of_failures(failures: &[Failure]) -> Self {
        let Some(first) = failures.first() else { return Self::default() };
        let detail = Vec::from_iter(failures.iter().map(Failure::to_string)).join("\n");
        Self {
            at: first.at,
            rule: first.rules.first().copied(),
            ..Self::new(Verdict::Fail, detail)
        }
    }

    /// Only a failure keeps it.
    pub(super) fn with_session(mut self, session: Recording) -> Self {
        if self.verdict.is_failure() {
            self.focus = Focus::in_recording(&session, self.at);
            self.session = Some(session);
        }
        self
    }

    /// What went wrong first, in a line.
    pub fn heading(&self) -> &str {
        match self.heading.as_str() {
            "" => self.detail.lines().next().unwrap_or_default(),
            heading => heading,
        }
    }

    /// Empty if it has no rule.
    pub fn rule_id(&self) -> &'static str {
        self.rule.map_or("", |rule| rule.id)
    }
}

fn id_or_empty<S: Serializer>(rule: &Option<Rule>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(rule.map_or("", |rule| rule.id))
}
