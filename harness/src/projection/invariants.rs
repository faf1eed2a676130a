//! What must hold after every record, whatever the scenario.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::rows::{TABLES, identity, list, place, thread_of, version};
use crate::protocol::Rule;

/// A rule, and how it is broken.
pub struct Violation {
    pub rule: Rule,
    pub detail: String,
}

/// Checks the step from one projection to the next. `polled` is a polling reader's copy. Unless
/// `is_one_record`, a row may have changed twice in between.
pub fn check(
    before: &Value,
    after: &Value,
    polled: &[Value],
    is_one_record: bool,
) -> Result<(), Violation> {
    let session_of = |sessions: &'_ [Value], session: &Value| {
        sessions.iter().position(|other| other["thread"] == session["thread"])
    };
    let earlier = list(before, "sessions");
    let sessions = list(after, "sessions");
    if let Some(lost) = earlier.iter().find(|session| session_of(sessions, session).is_none()) {
        let detail = format!("the session of {} is gone", lost["thread"]);
        return Err(Violation { rule: Rule::MSG_6, detail });
    }
    let mut threads = HashSet::new();
    for session in sessions {
        let old = session_of(earlier, session).map_or(&Value::Null, |index| &earlier[index]);
        check_history(old, session, is_one_record)?;
        check_thread_tree(session, &mut threads)?;
        check_rows_against_turns(session)?;
        let copy = session_of(polled, session).map_or(&Value::Null, |index| &polled[index]);
        for table in TABLES {
            let rows = list(session, table);
            ensure(rows.is_sorted_by_key(place), Rule::MSG_2, || {
                format!("`{table}` is not in display order")
            })?;
            ensure(rows == list(copy, table), Rule::CUR_2, || {
                format!("a polling reader's `{table}` differ")
            })?;
        }
    }
    Ok(())
}

/// Rows stay, ends stay, and the new versions are exactly the next numbers.
fn check_history(before: &Value, after: &Value, is_one_record: bool) -> Result<(), Violation> {
    let mut new_versions = Vec::new();
    for table in TABLES {
        let rows: HashMap<_, _> =
            list(after, table).iter().map(|row| (identity(row), row)).collect();
        ensure(rows.len() == list(after, table).len(), Rule::MSG_1, || {
            format!("two `{table}` share an id")
        })?;
        for old in list(before, table) {
            let new = rows.get(&identity(old)).ok_or_else(|| Violation {
                rule: Rule::MSG_6,
                detail: format!("this row is gone: {old}"),
            })?;
            let revived = table == "turns" && has_ended(old) && !has_ended(new);
            ensure(!revived, Rule::TURN_5, || {
                format!("turn {} had ended, and runs again", old["id"])
            })?;
            ensure(old["parent"] == new["parent"], Rule::KID_1, || {
                format!("{} changed parents", old["id"])
            })?;
        }
        new_versions
            .extend(rows.values().map(|row| version(row)).filter(|new| *new > version(before)));
    }
    new_versions.sort_unstable();
    let from = version(before);
    let to = version(after);
    let is_next =
        new_versions.is_sorted_by(|a, b| a < b) && *new_versions.last().unwrap_or(&from) == to;
    ensure(
        is_next && (!is_one_record || new_versions.len() as u64 == to - from),
        Rule::CUR_1,
        || {
            format!(
                "the session went from version {from} to {to}, and its changed rows have {new_versions:?}"
            )
        },
    )
}

/// Threads form one tree, and each row is its own thread's.
fn check_thread_tree<'a>(
    session: &'a Value,
    elsewhere: &mut HashSet<&'a str>,
) -> Result<(), Violation> {
    let mut threads = HashSet::new();
    for thread in list(session, "threads") {
        let id = thread_of(thread);
        let rooted = thread["parent"]
            .as_str()
            .map_or(session["thread"] == id, |parent| threads.contains(parent));
        ensure(rooted && elsewhere.insert(id), Rule::KID_1, || {
            format!("thread {id} has no single place in the tree")
        })?;
        threads.insert(id);

        let mut turns = list(session, "turns")
            .iter()
            .filter(|turn| thread_of(turn) == id && turn["rolledBack"] != true);
        let phase = turns.next_back().and_then(|turn| turn["phase"].as_str()).unwrap_or("idle");
        ensure(thread["phase"] == phase, Rule::TURN_1, || {
            format!("thread {id} is {}, its turn {phase}", thread["phase"])
        })?;
    }
    for row in list(session, "messages") {
        let owner = if row["thread"] == session["thread"] { &Value::Null } else { &row["thread"] };
        let owned = threads.contains(thread_of(row)) && row["ownerThreadId"] == *owner;
        ensure(owned, Rule::KID_2, || format!("message {} has the wrong owner", row["id"]))?;
    }
    Ok(())
}

/// Each row's turn exists, and no spinner outlasts it.
fn check_rows_against_turns(session: &Value) -> Result<(), Violation> {
    let turns: HashMap<_, _> =
        list(session, "turns").iter().map(|turn| (identity(turn), turn)).collect();
    for row in list(session, "messages").iter().chain(list(session, "approvals")) {
        let Some(turn) = row["turn"].as_str() else { continue };
        let turn = turns.get(&(thread_of(row), turn));
        let turn = turn.ok_or_else(|| Violation {
            rule: Rule::TURN_6,
            detail: format!("{} is in a turn that has no row", row["id"]),
        })?;
        let spins = has_ended(turn) && row["status"] == "inProgress";
        ensure(!spins, Rule::TURN_7, || {
            format!("{} is in progress, and its turn has ended", row["id"])
        })?;
        let offered = row["redrivable"] == true && row["state"] != "interrupted";
        ensure(!offered, Rule::APR_6, || {
            format!("{} is offered for a re-drive, and is not interrupted", row["id"])
        })?;
    }
    Ok(())
}

fn has_ended(turn: &Value) -> bool {
    matches!(turn["phase"].as_str(), Some("completed" | "failed" | "canceled"))
}

fn ensure(holds: bool, rule: Rule, how: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation { rule, detail: how() }) }
}
