//! The plain turn that a run begins with. If a client cannot finish that, no other case would say anything.

use std::sync::Arc;

use anyhow::Result;
use codex_projection::{Frame, Recording};

use super::{BackendKind, CaseResult, Report};
use crate::case::{self, Scenario};
use crate::oracle::{Cause, Verdict};
use crate::protocol::{Method, Role, exchanges};

pub const NAME: &str = "plain-turn";

pub fn scenario() -> Result<Arc<Scenario>> {
    Ok(case::built_in(NAME)?.into())
}

/// How far a session's turn has come.
#[derive(PartialEq)]
enum Turn {
    /// The client has asked for none, or codex has refused it.
    Missing,
    UnderWay,
    Ended,
}

impl CaseResult {
    /// Whether it shows that the client cannot get a turn through to its end.
    pub(super) fn is_fatal(&self) -> bool {
        let outcome = &self.outcome;
        if outcome.verdict != Verdict::Fail {
            return outcome.verdict.is_failure();
        }
        // Whatever codex did, the client gave up, or its driver cannot say what became of it.
        if matches!(outcome.cause, Some(Cause::Error | Cause::Driver)) {
            return true;
        }
        match outcome.session.as_ref().map_or(Turn::Missing, turn_of) {
            Turn::Missing => true,
            // An app's case ends at its first wrong view. So we cut the turn short, and the app did not.
            Turn::UnderWay => outcome.bug_report.is_none(),
            Turn::Ended => false,
        }
    }
}

impl Report {
    /// Takes the result of the first case on one version, and says whether to go on with that version.
    pub(super) fn begin_with(&mut self, first: &CaseResult) -> bool {
        if !first.is_fatal() {
            return true;
        }
        self.cases.retain(|case| case.name != first.name || case.codex != first.codex);
        self.cases.insert(0, first.clone());
        self.add_stop(format!(
            "the driver cannot do {NAME} on codex {}, so no other case would say anything",
            first.codex
        ));
        false
    }

    /// Names the flags that may help a client that is sound, and has failed `first`.
    pub(super) fn advise_on(&mut self, first: &CaseResult, is_default_version: bool) {
        let outcome = &first.outcome;
        if is_default_version {
            self.add_note(
                "If the client is for another release of codex, name it with --codex-version."
                    .into(),
            );
        }
        let has_spoken = outcome.session.as_ref().is_some_and(|one| !one.records.is_empty());
        let has_given_up = matches!(outcome.cause, Some(Cause::Start | Cause::Error));
        if has_spoken && has_given_up && outcome.backend == Some(BackendKind::Replay) {
            self.add_note(
                "A replay writes no file and runs no command. A client that depends on that needs real codex.".into(),
            );
        }
    }
}

fn turn_of(session: &Recording) -> Turn {
    let mut turn = Turn::Missing;
    let mut unrefused_inputs = 0;
    for one in exchanges(&session.records) {
        let is_input = one.method().role() == Role::Input;
        match (&one.frame, one.method()) {
            (_, Method::TurnCompleted) => return Turn::Ended,
            (_, Method::TurnStarted) => turn = Turn::UnderWay,
            (Frame::Request { .. }, _) if is_input => unrefused_inputs += 1,
            (Frame::Response { outcome: Err(_), .. }, _) if is_input => unrefused_inputs -= 1,
            _ => {}
        }
    }
    if unrefused_inputs > 0 { Turn::UnderWay } else { turn }
}
