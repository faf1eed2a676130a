//! How a scenario failed, and the last records before that.

use std::fmt;

use codex_projection::{Body, Record, Side};
use serde_json::Value;

use crate::platform::terminal::{one_line, shorten};
use crate::protocol::{Method, Names, Role, Rule};

const LINES: usize = 14;

/// One way in which a scenario failed.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What kind of failure it is.
    pub cause: FailureKind,
    /// The scenario's file and line, or the record.
    pub place: String,
    /// The rules that are broken.
    pub rules: Vec<Rule>,
    /// What was expected, and what happened.
    pub detail: String,
    /// The records that led there.
    pub frames: Vec<String>,
    /// The index of the last of those.
    pub(crate) at: Option<usize>,
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// An `expect` step does not hold.
    Expectation,
    /// Something that must hold after every record does not.
    Invariant,
    /// There is no sound recording to judge by.
    Recording,
}

impl Failure {
    pub(crate) fn of_recording(place: String, detail: String, frames: Vec<String>) -> Self {
        Self { cause: FailureKind::Recording, place, rules: Vec::new(), detail, frames, at: None }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![self.place.clone()];
        lines.extend(self.rules.iter().map(|rule| format!("  breaks {rule}")));
        lines.extend(self.detail.lines().map(|line| format!("  {line}")));
        if !self.frames.is_empty() {
            lines.push("  frames that led here:".into());
            lines.extend(self.frames.iter().map(|line| format!("    {line}")));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Failure {}

/// The last records, a line each.
pub fn excerpt(records: &[Record<'_>], names: &Names) -> Vec<String> {
    let has_several = has_two_connections_at_once(records);
    let numbered = |record: &Record<'_>| match line(record, names)? {
        text if has_several && record.conn != 0 => Some(format!("[{}] {text}", record.conn)),
        text => Some(text),
    };
    let mut lines: Vec<_> = records.iter().rev().filter_map(numbered).take(LINES).collect();
    lines.reverse();
    lines
}

fn has_two_connections_at_once(records: &[Record<'_>]) -> bool {
    let conns = records.iter().filter(|record| record.frame().is_some()).map(|record| record.conn);
    !conns.is_sorted()
}

fn line(record: &Record<'_>, names: &Names) -> Option<String> {
    let text = match &record.body {
        Body::Frame { from, bytes } => {
            let arrow = if *from == Side::Client { "->" } else { "<-" };
            let text = match record.json() {
                Some(frame) if Method::of_frame(&frame).role() == Role::Chatter => {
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
