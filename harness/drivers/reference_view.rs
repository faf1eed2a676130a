//! What the reference app shows of one chat. It is all read off the projection.

use codex_projection::{
    ApprovalRow, MessageRow, Phase, Session, Status, ThreadId, ThreadRow, TurnRow,
};
use serde_json::{Value, json};

use super::{Chat, is_tool_call};

const TOOLS: [&str; 5] =
    ["commandExecution", "fileChange", "webSearch", "mcpToolCall", "dynamicToolCall"];

pub fn view(chat: &Chat, session: Option<&Session>, queued: &[String], has_died: bool) -> Value {
    let turns = session.map_or(0, |session| own_turns(session).count());
    let latest = session.and_then(|session| own_turns(session).rfind(|turn| !turn.rolled_back));
    let phase = latest.map_or(Phase::Idle, |turn| turn.phase);
    let failure = chat.failure.as_ref().filter(|failure| failure.at == turns);
    let awaits_turn = !has_died && chat.asked_at == Some(turns);
    let outcome = match phase {
        _ if failure.is_some() => Some("error"),
        Phase::Completed => Some("completed"),
        Phase::Failed => Some("failed"),
        Phase::Canceled => Some("interrupted"),
        _ => None,
    };
    let error = match failure {
        Some(failure) => Some(&failure.reason),
        None if phase == Phase::Completed => None,
        None => latest.and_then(|turn| turn.error.as_ref()),
    };
    let steps = latest.iter().flat_map(|turn| &turn.plan);
    let steps = steps.map(|step| json!({ "text": step.text, "done": step.status == "completed" }));

    let rows = session.map(own_rows).unwrap_or_default();
    let queued = queued.iter().map(|text| json!({ "role": "user", "text": text }));
    let tools = rows.iter().filter(|row| TOOLS.contains(&&*row.kind));
    let asks = Vec::from_iter(
        session
            .into_iter()
            .flat_map(|session| cards(&session.approvals))
            .map(|card| card.subject.join("\n")),
    );
    json!({
        "busy": awaits_turn || (failure.is_none() && is_running(phase)),
        "outcome": outcome,
        "error": error,
        "steps": Vec::from_iter(steps),
        "messages": Vec::from_iter(rows.iter().map(|row| message_view(row)).chain(queued)),
        "tools": Vec::from_iter(tools.map(|row| tool_view(row))),
        "cards": asks.len(),
        "asks": asks,
        "children": session.map(children).unwrap_or_default(),
        "tokens": session.and_then(|session| session.threads.first()?.tokens),
    })
}

/// The requests that the user could answer now, oldest first.
pub fn cards(approvals: &[ApprovalRow]) -> impl Iterator<Item = &ApprovalRow> {
    approvals.iter().filter(|row| row.is_answerable() && !is_tool_call(row))
}

pub fn own_turns(session: &Session) -> impl DoubleEndedIterator<Item = &TurnRow> {
    session.turns.iter().filter(|turn| turn.thread == session.thread)
}

/// The main agent's rows, less those of turns that were undone.
fn own_rows(session: &Session) -> Vec<&MessageRow> {
    let undone = own_turns(session).filter(|turn| turn.rolled_back);
    let undone = Vec::from_iter(undone.map(|turn| Some(&turn.id)));
    let own = session.messages.iter().filter(|row| row.thread == session.thread);
    own.filter(|row| !undone.contains(&row.turn.as_ref())).collect()
}

fn message_view(row: &MessageRow) -> Value {
    let role = match &*row.kind {
        "userMessage" => "user",
        "agentMessage" => "agent",
        other => other,
    };
    json!({ "role": role, "text": row.text })
}

fn tool_view(row: &MessageRow) -> Value {
    let status = match row.status {
        Status::InProgress => "running",
        Status::Completed => "done",
        Status::Failed => "failed",
        Status::Declined => "declined",
        _ => "stopped",
    };
    json!({ "status": status, "text": row.subject.join("\n"), "output": row.text })
}

fn children(session: &Session) -> Vec<Value> {
    let view = |child: &ThreadRow| json!({ "busy": is_running(child.phase), "text": latest_reply(session, &child.id) });
    session.threads.iter().filter(|row| row.parent.is_some()).map(view).collect()
}

fn latest_reply<'a>(session: &'a Session, thread: &ThreadId) -> Option<&'a str> {
    let reply = session.messages.iter().rfind(|row| {
        row.thread == *thread && row.kind == "agentMessage" && row.status == Status::Completed
    });
    reply.map(|row| row.text.as_str())
}

fn is_running(phase: Phase) -> bool {
    phase != Phase::Idle && !phase.is_terminal()
}
