//! The last records before a failure, a line each.

use codex_projection::{Body, Record, Side};
use serde_json::Value;

use crate::{
    scenario::Names,
    terminal::{one_line, shorten},
};

const LINES: usize = 14;

/// Frames that say nothing about why a step or an expectation failed.
const NOISE: [&str; 3] =
    ["account/rateLimits/updated", "thread/tokenUsage/updated", "thread/status/changed"];

pub fn excerpt(records: &[Record<'_>], names: &Names) -> Vec<String> {
    let mut lines: Vec<_> =
        records.iter().rev().filter_map(|record| line(record, names)).take(LINES).collect();
    lines.reverse();
    lines
}

fn line(record: &Record<'_>, names: &Names) -> Option<String> {
    let text = match &record.body {
        Body::Frame { from, bytes } => {
            let arrow = if *from == Side::Client { "->" } else { "<-" };
            let text = match record.json() {
                Some(frame) if NOISE.iter().any(|method| frame["method"] == *method) => {
                    return None;
                }
                Some(frame) => describe(frame, names),
                None => String::from_utf8_lossy(bytes).into(),
            };
            format!("{arrow} {text}")
        }
        Body::Stderr(bytes) => format!("   stderr: {}", String::from_utf8_lossy(bytes)),
        Body::Open { client } => format!("   {client} connects"),
        Body::Close => "   the connection closes".into(),
        Body::Exit { .. } => "   the server exits".into(),
        _ => return None,
    };
    Some(shorten(&one_line(&text), 220))
}

fn describe(mut frame: Value, names: &Names) -> String {
    names.label(&mut frame);
    let id = frame.get("id").map_or(String::new(), |id| format!("#{id} "));
    match frame["method"].as_str() {
        Some(method) => format!("{id}{method} {}", frame["params"]),
        None => format!("{id}{}", frame.get("result").or(frame.get("error")).unwrap_or(&frame)),
    }
}
