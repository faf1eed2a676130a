//! Turns another tool's log into a recording.
//!
//! `line` finds the frame in a line, whatever wraps it, and `direction` finds who sent it.

mod direction;
mod line;

use std::{collections::HashMap, io::BufRead, path::Path};

use anyhow::{Result, bail, ensure};
use codex_projection::{
    Body, Frame, Header, Record, Recording, Side,
    recording::{MAX_LINE_BYTES, mask::Masker},
    wire::{Line, LineSplitter},
};

use self::line::{Entry, Reading, Stamp};
use crate::{files, judge::free_client_name, payload::tree};

/// A log, as a recording.
#[non_exhaustive]
pub struct Imported {
    /// The recording. Its credentials are masked.
    pub recording: Recording,
    /// The number of each line that was left out, and why.
    pub skipped: Vec<(u64, String)>,
}

/// Reads the log at `path`, or standard input for `-`. It fails if no line is a frame.
pub fn import(path: &Path) -> Result<Imported> {
    read(files::open(path)?, path)
}

pub(crate) fn read(input: impl BufRead, path: &Path) -> Result<Imported> {
    let (mut log, mut splitter) = (Log::default(), LineSplitter::new(MAX_LINE_BYTES));
    files::each_chunk(input, path, |chunk| {
        splitter.feed(chunk, |line| log.take(line));
        let (line, limit) = (log.lines + 1, MAX_LINE_BYTES >> 20);
        ensure!(
            !splitter.overflowing(),
            "{}: line {line} is longer than the limit of {limit} MiB",
            path.display()
        );
        Ok(())
    })?;
    splitter.finish(|line| log.take(line));
    log.end();

    let Log { entries, mut skipped, foreign, .. } = log;
    if foreign == Some(line::RECORDING) || !entries.iter().any(|entry| entry.is_frame) {
        let first =
            skipped.first().map_or(String::new(), |(line, why)| format!("; line {line}: {why}"));
        match foreign {
            Some(what) => bail!("{}: this is {what}", path.display()),
            None => {
                bail!("{}: no line holds a frame of `codex app-server`{first}", path.display())
            }
        }
    }
    let sides = direction::sides(&entries);
    let mut kept = Vec::new();
    for (entry, side) in entries.into_iter().zip(sides) {
        match side.or(entry.is_stderr.then_some(Side::Server)) {
            Some(side) => kept.push((entry, side)),
            None => skipped.push((entry.line, "it is the tool's own note".into())),
        }
    }
    skipped.sort();
    Ok(Imported { recording: assemble(kept), skipped })
}

#[derive(Default)]
struct Log {
    lines: u64,
    entries: Vec<Entry>,
    /// These count only in a log that has no others, since stderr can quote a frame.
    prefixed: Vec<Entry>,
    skipped: Vec<(u64, String)>,
    /// What else the file looks like.
    foreign: Option<&'static str>,
    /// The first line and the text so far of an object that is spread over lines, as `jq` prints it.
    spread: Option<(u64, Vec<u8>)>,
    /// The latest line was broken JSON. If it is the last, the log was cut.
    may_be_cut: bool,
}

impl Log {
    fn take(&mut self, line: Line<'_>) {
        self.lines += 1;
        let Line::Whole(line) = line else {
            return self.skipped.push((self.lines, "it is too long".into()));
        };
        let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line).trim_ascii_end();
        let is_inside = line.first().is_none_or(u8::is_ascii_whitespace) || line == b"}";
        if let Some((first, mut text)) = self.spread.take() {
            text.extend_from_slice(if is_inside { line.trim_ascii() } else { b"" });
            if is_inside && line != b"}" && text.len() < MAX_LINE_BYTES {
                return self.spread = Some((first, text));
            }
            self.read(first, &text);
            if is_inside {
                return;
            }
        }
        match line.trim_ascii() {
            b"" => {}
            b"{" => self.spread = Some((self.lines, b"{".into())),
            text => self.read(self.lines, text),
        }
    }

    fn read(&mut self, number: u64, text: &[u8]) {
        self.may_be_cut = false;
        match line::read(number, text) {
            Reading::Entry(entry) => self.entries.push(entry),
            Reading::Broken(entry) => {
                self.entries.push(entry);
                self.may_be_cut = true;
            }
            Reading::Prefixed(entry) => self.prefixed.push(entry),
            Reading::Noise(why) => self.skipped.push((number, why.into())),
            Reading::Foreign(what) => {
                self.foreign.get_or_insert(what);
                self.skipped.push((number, "it is no frame".into()));
            }
        }
    }

    fn end(&mut self) {
        if let Some((first, text)) = self.spread.take() {
            self.read(first, &text);
        }
        let cut = self.entries.pop_if(|_| self.may_be_cut);
        self.skipped.extend(cut.map(|entry| (entry.line, "the last line is cut short".into())));
        if self.entries.iter().any(|entry| entry.is_frame) {
            self.skipped
                .extend(self.prefixed.iter().map(|entry| (entry.line, line::NOT_JSON.into())));
        } else {
            self.entries.append(&mut self.prefixed);
            self.entries.sort_by_key(|entry| entry.line);
        }
    }
}

/// One run of the tool, or the whole log if it names none.
struct Run {
    client: String,
    conn: u32,
    last_line: u64,
    /// The sides that have had their half of the handshake on this connection.
    greeted: [bool; 2],
}

fn assemble(entries: Vec<(Entry, Side)>) -> Recording {
    let mut header = Header::new("import");
    let first = entries.iter().find_map(|(entry, _)| entry.stamp);
    let has_fraction = |(entry, _): &(Entry, Side)| matches!(entry.stamp, Some(Stamp::Relative(time)) if time.fract() != 0.0);
    let micros_in_unit = if entries.iter().any(has_fraction) { 1e6 } else { 1e3 };
    if let Some(Stamp::Absolute(micros)) = first {
        header.started_at_ms = Some(micros / 1000);
    }
    let since_first = |stamp| match (first?, stamp?) {
        (Stamp::Absolute(first), Stamp::Absolute(own)) => {
            u64::try_from(own - first / 1000 * 1000).ok()
        }
        (Stamp::Relative(first), Stamp::Relative(own)) => {
            Some(((own - first) * micros_in_unit).round() as u64)
        }
        _ => None,
    };
    let last_lines: HashMap<_, _> =
        entries.iter().map(|(entry, _)| (entry.run.clone(), entry.line)).collect();

    let (mut runs, mut records) = (HashMap::<String, Run>::new(), Vec::new());
    let (mut masker, mut t, mut conns, mut fallback) = (Masker::default(), 0, 0, None);
    for (entry, from) in entries {
        t = since_first(entry.stamp).unwrap_or(0).max(t);
        let mut push = |conn, body| {
            let mut record = Record { t, proc: 1, conn, body };
            masker.mask(&mut record);
            records.push(record);
        };
        if entry.is_stderr {
            push(0, Body::Stderr(entry.bytes.into()));
            continue;
        }
        let frame = Frame::parse(&entry.bytes).ok();
        let version =
            frame.as_ref().filter(|_| from == Side::Server).and_then(Frame::codex_version);
        let greets = version.is_some()
            || (from == Side::Client
                && frame.as_ref().and_then(Frame::method) == Some("initialize"));
        header.codex = header.codex.or(version);
        if let (None, Some(Frame::Notification { method, params })) = (&fallback, &frame)
            && method == "thread/started"
        {
            fallback = tree(params)["thread"]["cliVersion"].as_str().map(str::to_owned);
        }

        if !runs.contains_key(&entry.run) {
            // Runs that overlap are clients of their own. One that follows another is the same client.
            runs.extract_if(|_, run| run.last_line < entry.line)
                .map(|(_, run)| run.conn)
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .for_each(|conn| push(conn, Body::Close));
            let client = free_client_name(|name| runs.values().any(|run| run.client == name));
            runs.insert(
                entry.run.clone(),
                Run { client, conn: 0, last_line: last_lines[&entry.run], greeted: [false; 2] },
            );
        }
        let Some(run) = runs.get_mut(&entry.run) else { continue };
        // Nothing in a log says whether the server lived, so only the drop is recorded (TURN-4).
        let is_again = greets && (from == Side::Client || run.greeted[1] || !run.greeted[0]);
        if is_again && run.conn > 0 {
            push(run.conn, Body::Close);
        }
        if is_again || run.conn == 0 {
            conns += 1;
            (run.conn, run.greeted) = (conns, [false; 2]);
            push(conns, Body::Open { client: run.client.clone() });
        }
        run.greeted[usize::from(from == Side::Server)] |= greets;
        push(run.conn, Body::frame(from, entry.bytes));
    }
    header.codex = header.codex.or(fallback);
    Recording { header, records }
}
