//! Turns another tool's log into a recording.
//!
//! `line` finds the frame in a line, whatever wraps it, and `direction` finds who sent it.

mod direction;
mod line;

use std::{collections::HashMap, io::Read, path::Path};

use anyhow::{Context, Result, bail};
use codex_projection::recording::{MAX_LINE_BYTES, mask::Masker};
use codex_projection::{Body, Frame, Header, Record, Recording, Side};

use self::line::{Logged, Reading, Time};
use crate::platform::{files, terminal};
use crate::protocol::{Verb, clients::free_client_name, lines, payload::tree};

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

/// Imports `log` into a file, and says how that went.
pub(crate) fn save(log: &Path, output: &Path, force: bool) -> Result<()> {
    files::refuse_to_overwrite(output, force)?;
    let Imported { recording, skipped } = import(log)?;
    files::write_output(files::PRIVATE, output, &recording.to_bytes())?;
    for (line, why) in skipped.iter().take(5) {
        terminal::note(format!("warning: {}: line {line} was skipped: {why}", log.display()));
    }
    let frames = recording.records.iter().filter_map(Record::frame).count();
    let (codex, skipped) =
        (recording.header.codex.as_deref().unwrap_or("of unknown version"), skipped.len());
    terminal::note(format!("imported {frames} frames of codex {codex}; lines skipped: {skipped}"));
    Ok(())
}

pub(crate) fn read(mut input: impl Read, path: &Path) -> Result<Imported> {
    let mut log = Scan::default();
    for line in lines::of(MAX_LINE_BYTES, |buffer| input.read(buffer)) {
        log.take(&line.with_context(|| format!("{}: line {}", path.display(), log.lines + 1))?);
    }
    log.end();

    let Scan { entries, mut skipped, foreign, .. } = log;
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
struct Scan {
    lines: u64,
    entries: Vec<Logged>,
    /// These count only in a log that has no others, since stderr can quote a frame.
    prefixed: Vec<Logged>,
    skipped: Vec<(u64, String)>,
    /// What else the file looks like.
    foreign: Option<&'static str>,
    /// The first line and the text so far of an object that is spread over lines, as `jq` prints it.
    spread: Option<(u64, Vec<u8>)>,
    /// The latest line was broken JSON. If it is the last, the log was cut.
    may_be_cut: bool,
}

impl Scan {
    fn take(&mut self, line: &[u8]) {
        self.lines += 1;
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
struct ToolRun {
    client: String,
    conn: u32,
    last_line: u64,
    /// The sides that have had their half of the handshake on this connection.
    greeted: [bool; 2],
}

fn assemble(entries: Vec<(Logged, Side)>) -> Recording {
    let mut header = Header::new("import");
    let first = entries.iter().find_map(|(entry, _)| entry.stamp);
    let has_fraction = |(entry, _): &(Logged, Side)| matches!(entry.stamp, Some(Time::Relative(time)) if time.fract() != 0.0);
    let micros_in_unit = if entries.iter().any(has_fraction) { 1e6 } else { 1e3 };
    if let Some(Time::Absolute(micros)) = first {
        header.started_at_ms = Some(micros / 1000);
    }
    let since_first = |stamp| match (first?, stamp?) {
        (Time::Absolute(first), Time::Absolute(own)) => {
            u64::try_from(own - first / 1000 * 1000).ok()
        }
        (Time::Relative(first), Time::Relative(own)) => {
            Some(((own - first) * micros_in_unit).round() as u64)
        }
        _ => None,
    };
    let last_lines: HashMap<_, _> =
        entries.iter().map(|(entry, _)| (entry.run.clone(), entry.line)).collect();

    let (mut runs, mut records) = (HashMap::<String, ToolRun>::new(), Vec::new());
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
                && frame.as_ref().and_then(Frame::method) == Some(Verb::Initialize.name()));
        header.codex = header.codex.or(version);
        if let (None, Some(Frame::Notification { method, params })) = (&fallback, &frame)
            && Verb::of(method) == Verb::ThreadStarted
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
                ToolRun { client, conn: 0, last_line: last_lines[&entry.run], greeted: [false; 2] },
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
