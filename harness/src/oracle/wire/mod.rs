//! Judges what a client sent. It goes by the session alone, so a replay and real codex are judged alike.

mod actions;
mod loops;
mod lost_thread;
mod refusals;
mod requests;
mod servers;
mod thread_actions;

use anyhow::Result;
use codex_projection::{Recording, Side};

use self::actions::against_actions;
pub use self::actions::{against_latest_actions, never_sent};
pub use self::loops::driving_loop;
pub use self::servers::{leaked_server, live_servers};
use super::{Cause, SessionModel, Violation};
use crate::codex::schema::{Schema, Validator};
use crate::recording::lint::{Linter, Severity};

/// The line of a recording's first record. Its header is line 1.
const FIRST_LINE: u64 = 2;

/// The first thing that the client sent wrongly. With `is_final`, it has had its time to put things right.
pub fn first_violation(
    session: &Recording,
    model: &SessionModel,
    is_final: bool,
) -> Result<Option<Violation>> {
    let requests = requests::requests(session);
    let malformed = [
        refusals::refused_request(session, &requests, model),
        lost_thread::lost_thread(&requests, model),
        loops::refusal_loop(session, &requests),
        malformed_answer(session)?,
    ];
    let malformed = malformed.into_iter().flatten().min_by_key(Violation::record);
    let against_actions = against_actions(model, is_final);
    let Some(mut first) = malformed else {
        return Ok(against_actions.or_else(|| refusals::refused_command_line(session)));
    };
    first.symptoms.extend(against_actions.into_iter().flat_map(|other| other.symptoms));
    Ok(Some(first))
}

fn malformed_answer(session: &Recording) -> Result<Option<Violation>> {
    let schema = Schema::nearest(session.header.codex.as_deref());
    let mut linter = Linter::for_answers(Validator::new(schema));
    for (line, record) in (FIRST_LINE..).zip(&session.records) {
        linter.take(line, record)?;
    }
    for remark in linter.finish() {
        if remark.severity == Severity::Error
            && remark.side == Side::Client
            && let Some(rule) = remark.rule
        {
            let record = usize::try_from(remark.line - FIRST_LINE)?;
            let violation = Violation::fail(Cause::Answer, remark.message).with_symptom("shape");
            return Ok(Some(violation.under(rule).at(record, &remark.pointer)));
        }
    }
    Ok(None)
}
