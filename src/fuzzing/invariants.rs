//! What must hold of the reducer's result, whatever it was given.

use std::collections::HashSet;

use serde_json::Value;

use crate::{ApprovalRow, MessageRow, Projection, Session, Status};

pub(super) fn check(projection: &Projection) {
    let mut threads = HashSet::new();
    for session in &projection.sessions {
        for thread in &session.threads {
            assert!(
                thread.parent.as_ref().is_none_or(|parent| threads.contains(parent)),
                "KID-1: {thread:?}"
            );
            assert!(threads.insert(&thread.id), "KID-1: {thread:?} is there twice");
            assert!(thread.closed || !thread.archived, "KID-9: {thread:?}");
        }
        session.messages.iter().for_each(check_tools_subject);
        session.approvals.iter().for_each(|row| check_requests_subject(session, row));
        assert!(session.messages.is_sorted_by_key(|row| (row.occurred_at_ms, row.order)), "MSG-2");
        let mut ids = HashSet::new();
        for row in &session.messages {
            assert!(ids.insert(&row.id), "MSG-1: {row:?} is there twice");
            assert_eq!(
                row.owner_thread_id.as_ref(),
                Some(&row.thread).filter(|id| **id != session.thread),
                "KID-2"
            );
            if let (Some(turn), Status::InProgress) = (&row.turn, row.status) {
                let turn = session
                    .turns
                    .iter()
                    .find(|other| other.id == *turn && other.thread == row.thread);
                assert!(turn.is_some_and(|turn| !turn.phase.is_terminal()), "TURN-7: {row:?}");
            }
        }
    }
}

fn check_tools_subject(row: &MessageRow) {
    let member = |name: &str| row.detail.get(name).unwrap_or(&Value::Null);
    let named = match row.kind.as_str() {
        "commandExecution" => vec![member("command")],
        "fileChange" => elements(member("changes")).map(|change| &change["path"]).collect(),
        "mcpToolCall" | "dynamicToolCall" => vec![member("tool")],
        "webSearch" => vec![member("query")],
        _ => Vec::new(),
    };
    assert!(has_each(&row.subject, named), "APR-11: {row:?}");
}

fn check_requests_subject(session: &Session, row: &ApprovalRow) {
    let named = match row.method.as_str() {
        "item/commandExecution/requestApproval" => vec![&row.detail["command"]],
        "item/tool/requestUserInput" => {
            elements(&row.detail["questions"]).map(|one| &one["question"]).collect()
        }
        "mcpServer/elicitation/request" => vec![&row.detail["message"]],
        _ => Vec::new(),
    };
    assert!(has_each(&row.subject, named), "APR-11: {row:?}");

    if row.subject.is_empty() && row.turn.is_some() && row.item.is_some() {
        let is_its = |item: &&MessageRow| {
            item.thread == row.thread && item.turn == row.turn && item.item == row.item
        };
        // Items that share an id have a row each.
        let is_named = session.messages.iter().filter(is_its).map(|item| !item.subject.is_empty());
        assert!(is_named.min() != Some(true), "APR-11: {row:?} lacks the subject of its item");
    }
}

fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn has_each(subject: &[String], named: Vec<&Value>) -> bool {
    let mut texts = named.into_iter().filter_map(Value::as_str);
    texts.all(|text| text.is_empty() || subject.iter().any(|own| own == text))
}
