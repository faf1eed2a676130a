//! Whether another client acts on the very server that the client under test is on.

use std::collections::HashSet;

use codex_projection::recording::DEFAULT_CLIENT;
use codex_projection::{Body, Frame, Recording, Side};
use serde_json::Value;

use super::Script;
use crate::case::Scenario;
use crate::protocol::clients::view_of;
use crate::protocol::payload::thread_of;
use crate::protocol::{Method, Role, exchanges};

/// A client that has finished before this one comes could have had a server of its own.
pub(super) fn is_shared(scenario: &Scenario, script: &Script, recording: &Recording) -> bool {
    match scenario.generated() {
        Ok(plan) => in_steps(&plan.played.scenario["steps"]) || opens_a_running_turn(script),
        Err(_) => in_recording(recording, &script.client),
    }
}

fn in_recording(recording: &Recording, client: &str) -> bool {
    let records = &recording.records;
    let is_own = view_of(records, Some(client));
    let opens = (0..records.len())
        .filter(|at| is_own[*at] && matches!(records[*at].body, Body::Open { .. }));
    let opens = Vec::from_iter(opens);
    let Some(&first) = opens.first() else { return false };
    let procs: HashSet<_> = opens.iter().map(|at| records[*at].proc).collect();
    let mut running = HashSet::new();
    for paired in exchanges(records) {
        if is_own[paired.at] || !procs.contains(&paired.record.proc) || paired.method().streams() {
            continue;
        }
        let frame = paired.record.json().unwrap_or_default();
        let thread = thread_of(&frame).map(str::to_owned);
        let is_answer = matches!(paired.frame, Frame::Response { .. });
        let acts = is_answer || (thread.is_some() && paired.method().role() != Role::Read);
        match paired.method() {
            _ if paired.at > first && paired.from == Side::Client && acts => return true,
            Method::TurnStarted if paired.at < first => running.insert(thread),
            Method::TurnCompleted if paired.at < first => running.remove(&thread),
            _ => false,
        };
    }
    !running.is_empty()
}

/// A generated recording has only one client's frames, so this goes by the steps of its live scenario.
fn in_steps(steps: &Value) -> bool {
    let mut is_own = true;
    let mut has_begun = false;
    for step in steps.as_array().into_iter().flatten() {
        match step["client"].as_str() {
            Some(client) if has_begun && client != DEFAULT_CLIENT => return true,
            Some(client) => is_own = client == DEFAULT_CLIENT,
            None => has_begun |= is_own && (step["turn"].is_object() || !step["resume"].is_null()),
        }
    }
    false
}

fn opens_a_running_turn(script: &Script) -> bool {
    let mut histories = script.steps.iter().take(1).flat_map(|step| &step.histories);
    histories.any(|history| history.turns.last().is_some_and(|turn| turn["status"] == "inProgress"))
}
