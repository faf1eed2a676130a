//! What is wrong, and in which direction, without what is peculiar to one case.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::Regex;

use crate::oracle::{Cause, MemberComparison, Verdict, Violation};
use crate::protocol::Rule;
use crate::runner::CaseResult;

static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("it is a pattern"));

/// What shows of a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Symptom {
    verdict: Verdict,
    cause: Option<Cause>,
    /// How the first wrong member of the view is wrong.
    defect: Option<(&'static str, Defect)>,
    rule: Option<Rule>,
}

/// How a member of a view is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    StillBusy,
    IdleTooSoon,
    Outcome,
    MissingText,
    DoubledText,
    /// A text is altered or out of order, or should not be there at all.
    MisplacedText,
    TooFewCards,
    TooManyCards,
    /// The children are too few or too many.
    Children,
    ChildsText,
    ChildIdleTooSoon,
    ChildStillBusy,
    /// How the count that is shown compares with the true one.
    Tokens(Ordering),
    /// A tool's row is missing, doubled or wrong.
    Tool,
    /// A tool's row is running, and must not be.
    ToolStillRunning,
    Ask,
    Error,
    Steps,
    Other,
}

impl Symptom {
    /// None unless it is a failure.
    pub fn of(result: &CaseResult) -> Option<Self> {
        let outcome = &result.outcome;
        if !outcome.verdict.is_failure() {
            return None;
        }
        let mut defect = None;
        if let (Some(Cause::Outcome), Some(report)) = (outcome.cause, &outcome.bug_report) {
            defect = report.view.iter().find_map(|one| Some((one.member, Defect::of(one)?)));
        }
        Some(Self { verdict: outcome.verdict, cause: outcome.cause, defect, rule: outcome.rule })
    }

    /// One bug breaks several rules, as the session around it differs, and shows in several members.
    pub fn resembles(self, other: Self) -> bool {
        let member = |symptom: Self| symptom.defect.map(|(member, _)| member);
        let is_same_member = self.defect.is_some() && member(self) == member(other);
        self.verdict == other.verdict
            && self.cause == other.cause
            && (self.rule == other.rule || is_same_member)
    }
}

impl Defect {
    /// None if the member is right.
    pub fn of(member: &MemberComparison) -> Option<Self> {
        let violation = member.violation.as_ref()?;
        let number = |rows: &[String]| numbers_in(rows.first()?).first().copied();
        let count = number(&member.actual).cmp(&number(&member.expected));
        Some(match member.member {
            "busy" if member.actual == ["true"] => Self::StillBusy,
            "busy" => Self::IdleTooSoon,
            "outcome" | "status" => Self::Outcome,
            "messages" | "reply" | "text" => Self::of_text(violation),
            "cards" if count.is_lt() => Self::TooFewCards,
            "cards" => Self::TooManyCards,
            "children" => Self::of_children(violation),
            "tokens" => Self::Tokens(count),
            "tools"
                if violation.rule == Some(Rule::TOOL_2)
                    && gist(&violation.message).contains("is running") =>
            {
                Self::ToolStillRunning
            }
            "tools" => Self::Tool,
            "asks" => Self::Ask,
            "error" => Self::Error,
            "steps" => Self::Steps,
            _ => Self::Other,
        })
    }

    /// Whether the client has left something undone, as one does that has met with an error.
    pub fn is_omission(self) -> bool {
        use Defect::*;
        matches!(self, StillBusy | IdleTooSoon | Outcome | MissingText | TooFewCards | Children)
    }

    /// A message about a count says first how often the text must stand, and then how often it does.
    fn of_text(violation: &Violation) -> Self {
        match numbers_in(&violation.message)[..] {
            _ if violation.rule == Some(Rule::MSG_10) => Self::MisplacedText,
            [wanted, shown, ..] if shown > wanted => Self::DoubledText,
            [_, _, ..] => Self::MissingText,
            _ => Self::MisplacedText,
        }
    }

    fn of_children(violation: &Violation) -> Self {
        match violation.message.rsplit(' ').next() {
            Some("busy") => Self::ChildIdleTooSoon,
            Some("idle") => Self::ChildStillBusy,
            _ if QUOTED.is_match(&violation.message) => Self::ChildsText,
            _ => Self::Children,
        }
    }
}

/// The text that a violation is about, or at least its start.
pub fn text_of(violation: &Violation) -> Option<String> {
    let text = violation.text.clone().or_else(|| {
        let quoted = QUOTED.find(&violation.message)?.as_str();
        serde_json::from_str(&quoted.replace("…\"", "\"")).ok()
    });
    text.filter(|text| !text.is_empty())
}

/// The first line of a message, without its quotations, numbers, ids and methods.
pub fn gist(message: &str) -> String {
    let line = QUOTED.replace_all(message.lines().next().unwrap_or_default(), "");
    let is_word = |word: &&str| !word.contains(|c: char| c.is_ascii_digit() || c == '/');
    Vec::from_iter(line.split_whitespace().filter(is_word).take(30)).join(" ")
}

/// Those outside quotations, in figures or in words.
fn numbers_in(message: &str) -> Vec<u64> {
    let number = |word: &str| match word {
        "nowhere" => Some(0),
        "once" => Some(1),
        "twice" => Some(2),
        _ => word.parse().ok(),
    };
    let line = QUOTED.replace_all(message, "");
    line.split(|c: char| !c.is_alphanumeric()).filter_map(number).collect()
}
