//! Turns another tool's log into a recording. It knows no logger, only the shape of a frame.
//!
//! `scan` finds the frames in a `text`, `filter` drops what only looks like one, `order` and
//! `direction` find when and by whom each was sent, and `assemble` makes records of them.

mod assemble;
mod broken_frame;
mod codex_version;
pub(crate) mod command;
mod context;
mod dialect;
mod direction;
mod envelope;
mod filter;
mod method;
mod order;
mod pieces;
mod scan;
mod text;
mod time;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use codex_projection::{Frame, Recording, Side};

use self::broken_frame::Damage;
use self::context::Context;
use self::text::LogText;
use self::time::Time;

use crate::protocol::Method;

/// The recording that a log in memory comes to, for the fuzz target.
#[cfg(feature = "fuzzing")]
pub fn from_bytes(log: &[u8]) -> Result<Recording> {
    let name = Path::new("log");
    Ok(import_logs(&[(name, LogText::read(log, name)?)])?.recording)
}

/// What was found in a log.
struct LogEntry {
    context: Context,
    kind: EntryKind,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum EntryKind {
    Frame,
    /// A frame in a wrapper that says it is traffic.
    Declared,
    /// It is where frames are, and is none.
    Faulty,
    /// What is left of a frame that the log does not have whole. Nothing is, of lines that were left out.
    Gap(Damage),
    Stderr,
}

impl LogEntry {
    fn is_frame(&self) -> bool {
        matches!(self.kind, EntryKind::Frame | EntryKind::Declared)
    }

    fn is_gap(&self) -> bool {
        matches!(self.kind, EntryKind::Gap(_))
    }

    fn frame(&self) -> Option<Frame<'_>> {
        if self.is_frame() { Frame::parse(&self.bytes).ok() } else { None }
    }

    fn method(&self) -> Method {
        Method::of(self.frame().as_ref().and_then(Frame::method).unwrap_or_default())
    }

    /// The way in which it was logged.
    fn channel(&self) -> (usize, &str) {
        (self.context.source, &self.context.label)
    }
}

/// A line of one of the logs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    source: usize,
    line: u64,
}

/// Why something was left out, the worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Omission {
    Unreadable,
    Mention,
    Repeat,
    OtherProtocol,
    Note,
}

impl Omission {
    fn reason(self) -> &'static str {
        match self {
            Self::Unreadable => "it looks like a frame, and is cut short, abridged or not JSON",
            Self::Mention => "it looks like a frame, and lacks its params, its id or its request",
            Self::Repeat => "it repeats a frame that the log has in another form",
            Self::OtherProtocol => "it is a frame of MCP, ACP or LSP",
            Self::Note => "it holds no frame",
        }
    }
}

#[derive(Default)]
struct Found {
    entries: Vec<LogEntry>,
    omitted: BTreeMap<Place, Omission>,
    /// What else the file looks like.
    other_format: Option<&'static str>,
}

impl Found {
    fn keep(&mut self, context: &Context, kind: EntryKind, bytes: Vec<u8>) {
        let timestamp = context.timestamp.or_else(|| Time::emitted(&bytes));
        self.entries.push(LogEntry {
            context: Context { timestamp, ..context.clone() },
            kind,
            bytes,
        });
    }

    fn omit(&mut self, context: &Context, why: Omission) {
        let worst = self.omitted.entry(context.place()).or_insert(why);
        *worst = why.min(*worst);
    }

    fn of(logs: &[(&Path, LogText)], reads_stderr: bool) -> Self {
        let mut found = Self::default();
        for (source, (_, text)) in logs.iter().enumerate() {
            scan::scan(text, source, reads_stderr, &mut found);
        }
        filter::drop_non_frames(&mut found);
        found
    }

    /// Nothing is lost of a line that has its frame twice, or is kept as a malformed one or a marked gap.
    fn clear_omissions_of_kept_lines(&mut self) {
        for entry in &self.entries {
            let place = entry.context.place();
            let is_kept = matches!(entry.kind, EntryKind::Faulty | EntryKind::Gap(Damage::Marked));
            if self.omitted.get(&place).is_some_and(|why| *why >= Omission::Repeat || is_kept) {
                self.omitted.remove(&place);
            }
        }
    }

    /// Notes the lines of one log that have words on them, and that no entry covers.
    fn omit_unused_lines(&mut self, source: usize, text: &LogText) {
        let own = self.entries.iter().filter(|entry| entry.context.source == source);
        let mut spans: Vec<_> = own.map(|entry| &entry.context.lines).collect();
        spans.sort_by_key(|span| span.start());
        let mut spans = spans.into_iter().peekable();
        let mut covered = 0;
        for line in text.lines_with_words() {
            while let Some(span) = spans.next_if(|span| *span.start() <= line) {
                covered = covered.max(*span.end());
            }
            if line > covered {
                self.omitted.entry(Place { source, line }).or_insert(Omission::Note);
            }
        }
    }
}

/// What came of some logs.
struct Import {
    recording: Recording,
    omitted: BTreeMap<Place, Omission>,
    /// The lines that are kept though they are no frames.
    faulty: Vec<Place>,
    /// The lines that have become gaps, and are not among the omitted.
    gaps: Vec<Place>,
    /// What had to be guessed.
    guesses: Vec<&'static str>,
}

fn import_logs(logs: &[(&Path, LogText)]) -> Result<Import> {
    let mut found = Found::of(logs, false);
    // A client can print its own log of the frames to stderr.
    if !found.entries.iter().any(LogEntry::is_frame) && !found.entries.is_empty() {
        found = Found::of(logs, true);
    }
    found.clear_omissions_of_kept_lines();
    for (source, (_, text)) in logs.iter().enumerate() {
        found.omit_unused_lines(source, text);
    }
    let Found { entries, omitted, other_format } = found;
    ensure_usable(
        logs,
        entries.iter().filter(|entry| entry.is_frame()).count(),
        &omitted,
        other_format,
    )?;

    let gaps = entries.iter().filter(|entry| entry.is_gap());
    let mut gaps: Vec<_> = gaps.map(|entry| entry.context.place()).collect();
    gaps.retain(|place| !omitted.contains_key(place));
    gaps.dedup();
    let faulty = entries.iter().filter(|entry| entry.kind == EntryKind::Faulty);
    let faulty = faulty.map(|entry| entry.context.place()).collect();
    let mut guesses = Vec::new();
    let recording = assemble::assemble(as_sent(entries, &mut guesses));
    Ok(Import { recording, omitted, faulty, gaps, guesses })
}

/// The entries in the order in which they were sent, each with its sender.
fn as_sent(mut entries: Vec<LogEntry>, guesses: &mut Vec<&'static str>) -> Vec<(LogEntry, Side)> {
    if order::oldest_first(&mut entries) {
        guesses.push("the log has its newest frame first, and was turned round");
    }
    let Some((start, side)) = order::second_side(&entries) else {
        let sides = direction::sides(&entries);
        return entries.into_iter().zip(sides).collect();
    };
    guesses.push(
        "the two directions are logged apart, so their order is worked out from ids and times",
    );
    let second = entries.split_off(start);
    if side == Side::Server {
        order::interleave(entries, second)
    } else {
        order::interleave(second, entries)
    }
}

/// Fails unless the frames can stand for the session.
fn ensure_usable(
    logs: &[(&Path, LogText)],
    frames: usize,
    omitted: &BTreeMap<Place, Omission>,
    other_format: Option<&str>,
) -> Result<()> {
    let worst = omitted.iter().min_by_key(|(_, why)| **why);
    let name = logs[worst.map_or(0, |(place, _)| place.source)].0.display();
    let first = worst
        .map(|(place, why)| format!("; line {}: {}", place.line, why.reason()))
        .unwrap_or_default();
    let unreadable = omitted.values().filter(|why| **why == Omission::Unreadable).count();
    match other_format {
        Some(what) if frames == 0 || what == envelope::RECORDING => bail!("{name}: this is {what}"),
        _ if frames == 0 => bail!("{name}: no line holds a frame of `codex app-server`{first}"),
        // An excerpt can be cut at both ends.
        _ if unreadable > 2 && unreadable * 9 > frames => bail!(
            "{name}: {unreadable} lines cannot be read, beside {frames} frames, so this would be another session{first}. \
             Log each frame whole, as JSON, or use `codex-conform record`"
        ),
        _ => Ok(()),
    }
}
