//! Says what the other clients of a recording did, for the steps of a bug report.

use std::collections::HashMap;

use codex_projection::{Frame, Recording, Side};

use super::Script;
use crate::platform::terminal::shorten;
use crate::protocol::payload::{approves, input_text};
use crate::protocol::{Mark, Method, PairedFrame, Role, exchanges};

/// By the index of its record. `is_own` says which records the app's client saw.
pub(super) fn actions(recording: &Recording, is_own: &[bool]) -> HashMap<usize, String> {
    let frames = exchanges(&recording.records);
    let others = frames.filter(|paired| paired.from == Side::Client && !is_own[paired.at]);
    others.filter_map(|paired| Some((paired.at, describe(&paired)?))).collect()
}

/// Gives each step those that the script's recording has within its lines.
pub(super) fn fill(script: &mut Script, first_line: u64) {
    for (line, record) in (2..).zip(&script.recording.records) {
        let Some(action) = Mark::of(record).and_then(|mark| mark.other_client) else { continue };
        match script.steps.iter_mut().find(|step| line <= step.until) {
            Some(step) if line > first_line => step.others.push(action),
            _ => script.prelude.push(action),
        }
    }
}

fn describe(paired: &PairedFrame<'_>) -> Option<String> {
    let frame = paired.record.json()?;
    let method = paired.method();
    let action = match (&paired.frame, method) {
        (Frame::Response { .. }, _) if approves(&frame) => "accepts a request".into(),
        (Frame::Response { .. }, _) if frame["result"]["answers"].is_object() => {
            "answers a question".into()
        }
        (Frame::Response { .. }, _) => "turns a request down".into(),
        _ if method.role() == Role::Input => {
            format!("sends {:?}", shorten(&input_text(&frame["params"]["input"]), 80))
        }
        (_, Method::TurnInterrupt) => "presses stop".into(),
        (_, Method::Compact) => "asks for compaction".into(),
        (_, Method::ThreadResume) => "opens the thread".into(),
        _ if frame["params"]["threadId"].is_string() && method.role() != Role::Read => {
            format!("sends {}", shorten(paired.method_name(), 80))
        }
        _ => return None,
    };
    Some(format!("Another client {action}"))
}
