//! Turns another tool's log into a recording. It knows no logger, only the shape of a frame.
//!
//! `scan` finds the frames in a `text`, `sift` drops what only looks like one, `order` and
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
use std::{io::Read, path::Path};

use anyhow::{Result, bail};
use codex_projection::{Frame, Recording, Side};

use self::broken_frame::Damage;
use self::context::Site;
use self::text::LogText;
use self::time::Time;
use crate::platform::files;
use crate::protocol::Method;

/// A log, as a recording.
#[non_exhaustive]
pub struct Imported {
    /// The recording. Its credentials are masked.
    pub recording: Recording,
    /// The number of each line that was left out, and why.
    pub skipped: Vec<(u64, String)>,
}

/// Reads the log at `path`, or standard input for `-`. It fails if no line is a frame, or if too
/// many cannot be read.
pub fn import(path: &Path) -> Result<Imported> {
    read(files::open(path)?, path)
}

pub(crate) fn read(input: impl Read, path: &Path) -> Result<Imported> {
    let Harvest { recording, omitted, .. } = gather(&[(path, LogText::read(input, path)?)])?;
    let skipped = omitted.into_iter().map(|((_, line), why)| (line, why.reason().into())).collect();
    Ok(Imported { recording, skipped })
}

/// What was found in a log.
struct Logged {
    site: Site,
    nature: Nature,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Nature {
    Frame,
    /// A frame in a wrapper that says it is traffic.
    Declared,
    /// It is where frames are, and is none.
    Faulty,
    /// What is left of a frame that the log does not have whole. Nothing is, of lines that were left out.
    Gap(Damage),
    Stderr,
}

impl Logged {
    fn is_frame(&self) -> bool {
        matches!(self.nature, Nature::Frame | Nature::Declared)
    }

    fn is_gap(&self) -> bool {
        matches!(self.nature, Nature::Gap(_))
    }

    fn frame(&self) -> Option<Frame<'_>> {
        self.is_frame().then(|| Frame::parse(&self.bytes).ok())?
    }

    fn method(&self) -> Method {
        Method::of(self.frame().as_ref().and_then(Frame::method).unwrap_or_default())
    }

    /// The way in which it was logged.
    fn carrier(&self) -> (usize, &str) {
        (self.site.source, &self.site.label)
    }
}

/// Why something was left out, the gravest first.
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
struct Finds {
    entries: Vec<Logged>,
    /// By log and line.
    omitted: BTreeMap<(usize, u64), Omission>,
    /// What else the file looks like.
    foreign: Option<&'static str>,
}

impl Finds {
    fn keep(&mut self, site: &Site, nature: Nature, bytes: Vec<u8>) {
        let stamp = site.stamp.or_else(|| Time::emitted(&bytes));
        self.entries.push(Logged { site: Site { stamp, ..site.clone() }, nature, bytes });
    }

    fn omit(&mut self, site: &Site, why: Omission) {
        let gravest = self.omitted.entry((site.source, site.line)).or_insert(why);
        *gravest = why.min(*gravest);
    }

    fn of(logs: &[(&Path, LogText)], reads_stderr: bool) -> Self {
        let mut finds = Self::default();
        for (source, (_, text)) in logs.iter().enumerate() {
            scan::scan(text, source, reads_stderr, &mut finds);
        }
        filter::sift(&mut finds);
        finds
    }
}

/// What came of some logs.
struct Harvest {
    recording: Recording,
    omitted: BTreeMap<(usize, u64), Omission>,
    /// The lines that are kept though they are no frames.
    faulty: Vec<(usize, u64)>,
    /// The lines that have become gaps, and are not among the omitted.
    gaps: Vec<(usize, u64)>,
    /// What had to be guessed.
    guesses: Vec<&'static str>,
}

fn gather(logs: &[(&Path, LogText)]) -> Result<Harvest> {
    let mut finds = Finds::of(logs, false);
    // A client can print its own log of the frames to stderr.
    if !finds.entries.iter().any(Logged::is_frame) && !finds.entries.is_empty() {
        finds = Finds::of(logs, true);
    }
    let Finds { mut entries, mut omitted, foreign } = finds;
    // Nothing is lost of a line that has its frame twice, or is kept as a malformed one or a marked gap.
    for Logged { site, nature, .. } in &entries {
        let place = (site.source, site.line);
        let is_kept = matches!(nature, Nature::Faulty | Nature::Gap(Damage::Marked));
        if omitted.get(&place).is_some_and(|why| *why >= Omission::Repeat || is_kept) {
            omitted.remove(&place);
        }
    }
    let spans: BTreeSet<_> = entries
        .iter()
        .map(|Logged { site, .. }| (site.source, *site.lines.start(), *site.lines.end()))
        .collect();
    for (source, (_, text)) in logs.iter().enumerate() {
        let (mut spans, mut covered) =
            (spans.range((source, 0, 0)..(source + 1, 0, 0)).peekable(), 0);
        for line in text.wordy_lines() {
            while let Some((.., end)) = spans.next_if(|(_, start, _)| *start <= line) {
                covered = covered.max(*end);
            }
            if line > covered {
                omitted.entry((source, line)).or_insert(Omission::Note);
            }
        }
    }
    refuse(logs, entries.iter().filter(|entry| entry.is_frame()).count(), &omitted, foreign)?;

    let gaps = entries.iter().filter(|entry| entry.is_gap());
    let mut gaps: Vec<_> = gaps.map(|Logged { site, .. }| (site.source, site.line)).collect();
    gaps.retain(|place| !omitted.contains_key(place));
    gaps.dedup();
    let faulty = entries.iter().filter(|entry| entry.nature == Nature::Faulty);
    let faulty = faulty.map(|Logged { site, .. }| (site.source, site.line)).collect();
    let mut guesses = Vec::new();
    if order::oldest_first(&mut entries) {
        guesses.push("the log has its newest frame first, and was turned round");
    }
    let sent = match order::second_side(&entries) {
        Some((start, side)) => {
            guesses.push("the two directions are logged apart, so their order is worked out from ids and times");
            let second = entries.split_off(start);
            if side == Side::Server {
                order::weave(entries, second)
            } else {
                order::weave(second, entries)
            }
        }
        None => {
            let sides = direction::sides(&entries);
            entries.into_iter().zip(sides).collect()
        }
    };
    Ok(Harvest { recording: assemble::assemble(sent), omitted, faulty, gaps, guesses })
}

/// Fails unless the frames can stand for the session.
fn refuse(
    logs: &[(&Path, LogText)],
    frames: usize,
    omitted: &BTreeMap<(usize, u64), Omission>,
    foreign: Option<&str>,
) -> Result<()> {
    let gravest = omitted.iter().min_by_key(|(_, why)| **why);
    let name = logs[gravest.map_or(0, |((source, _), _)| *source)].0.display();
    let first = gravest
        .map(|((_, line), why)| format!("; line {line}: {}", why.reason()))
        .unwrap_or_default();
    let unreadable = omitted.values().filter(|why| **why == Omission::Unreadable).count();
    match foreign {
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
