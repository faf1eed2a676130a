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

use std::collections::{BTreeMap, BTreeSet};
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
        self.is_frame().then(|| Frame::parse(&self.bytes).ok())?
    }

    fn method(&self) -> Method {
        Method::of(self.frame().as_ref().and_then(Frame::method).unwrap_or_default())
    }

    /// The way in which it was logged.
    fn channel(&self) -> (usize, &str) {
        (self.context.source, &self.context.label)
    }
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
    /// By log and line.
    omitted: BTreeMap<(usize, u64), Omission>,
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
        let worst = self.omitted.entry((context.source, context.line)).or_insert(why);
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
}

/// What came of some logs.
struct Import {
    recording: Recording,
    omitted: BTreeMap<(usize, u64), Omission>,
    /// The lines that are kept though they are no frames.
    faulty: Vec<(usize, u64)>,
    /// The lines that have become gaps, and are not among the omitted.
    gaps: Vec<(usize, u64)>,
    /// What had to be guessed.
    guesses: Vec<&'static str>,
}

fn import_logs(logs: &[(&Path, LogText)]) -> Result<Import> {
    let mut found = Found::of(logs, false);
    // A client can print its own log of the frames to stderr.
    if !found.entries.iter().any(LogEntry::is_frame) && !found.entries.is_empty() {
        found = Found::of(logs, true);
    }
    let Found { mut entries, mut omitted, other_format } = found;
    // Nothing is lost of a line that has its frame twice, or is kept as a malformed one or a marked gap.
    for LogEntry { context, kind, .. } in &entries {
        let place = (context.source, context.line);
        let is_kept = matches!(kind, EntryKind::Faulty | EntryKind::Gap(Damage::Marked));
        if omitted.get(&place).is_some_and(|why| *why >= Omission::Repeat || is_kept) {
            omitted.remove(&place);
        }
    }
    let spans: BTreeSet<_> = entries
        .iter()
        .map(|LogEntry { context, .. }| {
            (context.source, *context.lines.start(), *context.lines.end())
        })
        .collect();
    for (source, (_, text)) in logs.iter().enumerate() {
        let (mut spans, mut covered) =
            (spans.range((source, 0, 0)..(source + 1, 0, 0)).peekable(), 0);
        for line in text.lines_with_words() {
            while let Some((.., end)) = spans.next_if(|(_, start, _)| *start <= line) {
                covered = covered.max(*end);
            }
            if line > covered {
                omitted.entry((source, line)).or_insert(Omission::Note);
            }
        }
    }
    ensure_usable(
        logs,
        entries.iter().filter(|entry| entry.is_frame()).count(),
        &omitted,
        other_format,
    )?;

    let gaps = entries.iter().filter(|entry| entry.is_gap());
    let mut gaps: Vec<_> =
        gaps.map(|LogEntry { context, .. }| (context.source, context.line)).collect();
    gaps.retain(|place| !omitted.contains_key(place));
    gaps.dedup();
    let faulty = entries.iter().filter(|entry| entry.kind == EntryKind::Faulty);
    let faulty = faulty.map(|LogEntry { context, .. }| (context.source, context.line)).collect();
    let mut guesses = Vec::new();
    if order::oldest_first(&mut entries) {
        guesses.push("the log has its newest frame first, and was turned round");
    }
    let sent = match order::second_side(&entries) {
        Some((start, side)) => {
            guesses.push("the two directions are logged apart, so their order is worked out from ids and times");
            let second = entries.split_off(start);
            if side == Side::Server {
                order::interleave(entries, second)
            } else {
                order::interleave(second, entries)
            }
        }
        None => {
            let sides = direction::sides(&entries);
            entries.into_iter().zip(sides).collect()
        }
    };
    Ok(Import { recording: assemble::assemble(sent), omitted, faulty, gaps, guesses })
}

/// Fails unless the frames can stand for the session.
fn ensure_usable(
    logs: &[(&Path, LogText)],
    frames: usize,
    omitted: &BTreeMap<(usize, u64), Omission>,
    other_format: Option<&str>,
) -> Result<()> {
    let worst = omitted.iter().min_by_key(|(_, why)| **why);
    let name = logs[worst.map_or(0, |((source, _), _)| *source)].0.display();
    let first = worst
        .map(|((_, line), why)| format!("; line {line}: {}", why.reason()))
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
