//! Redacts a file, or audits many.

use std::collections::BTreeSet;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use codex_projection::{Body, Record, Recording};
use regex::Regex;
use serde_json::{Map, Value};

use super::{Changes, all_text, redact};
use crate::platform::{files, terminal};
use crate::protocol::reader;

const CAVEAT: &str = "Not promised: prompts, replies, code, command output and project names stay, and so does a \
secret of an unknown shape or in an encoded text. Read the file before you share it; --pattern removes more, and \
--all-text removes all of those.";

const CAVEAT_OF_ALL: &str = "All free text is replaced. What stays: methods, ids, times, the protocol's own words \
and numbers, each text's length, white space, slashes and colons, and which texts start alike.";

/// With `is_for_all`, all free text goes too.
pub fn copy(
    inputs: &[PathBuf],
    output: &Path,
    force: bool,
    is_for_all: bool,
    patterns: &[Regex],
) -> Result<()> {
    let [input] = inputs else { bail!("-o takes one recording; only --check takes several") };
    files::refuse_to_overwrite(output, force)?;
    let (mut recording, lines) = reader::load(input)?;
    if is_for_all {
        all_text::all_text(&mut recording);
    }
    let changes = redact(&mut recording, patterns)?;
    files::write_output(files::PRIVATE, output, &recording.to_bytes())?;
    if is_for_all {
        return Ok(terminal::say(CAVEAT_OF_ALL)?);
    }
    let report = if changes.is_empty() {
        "found nothing to replace\n".into()
    } else {
        describe(input, &changes, &lines)
    };
    Ok(terminal::say(format!("{report}{CAVEAT}"))?)
}

pub fn audit(inputs: &[PathBuf], patterns: &[Regex]) -> Result<bool> {
    let mut checked = 0;
    let mut unfit = 0;
    for input in inputs {
        let paths = files::under(input, &["jsonl"])
            .with_context(|| format!("cannot read {}", input.display()))?;
        ensure!(!paths.is_empty(), "there is no .jsonl file to check in {}", input.display());
        for path in paths {
            let (mut recording, mut lines) = reader::load(&path)?;
            if path.is_file() {
                add_unread(&path, &mut recording, &mut lines)?;
            }
            let changes = redact(&mut recording, patterns)?;
            if !changes.is_empty() {
                terminal::say(describe(&path, &changes, &lines).trim_end())?;
            }
            checked += 1;
            unfit += u32::from(!changes.is_empty());
        }
    }
    terminal::say(format!("recordings checked: {checked}; with something to redact: {unfit}"))?;
    Ok(unfit > 0)
}

/// An audit is of the file, so it takes in each line that holds more than its record does, such as
/// a cut last line.
fn add_unread(path: &Path, recording: &mut Recording, lines: &mut Vec<u64>) -> Result<()> {
    let mut unread = Vec::new();
    for (number, line) in (1..).zip(files::open(path)?.split(b'\n')) {
        let line = line?;
        let mut read = Vec::new();
        lines.binary_search(&number).iter().for_each(|at| recording.records[*at].encode(&mut read));
        // The header's hash would pass for encoded bytes.
        if number == 1 {
            recording.header.encode(&mut read);
        }
        if line.trim_ascii() != read.trim_ascii() {
            let body = Body::Unknown(beyond(&read, &line));
            unread.push((number, Record { t: 0, proc: 0, conn: 0, body }));
        }
    }
    for (number, record) in unread {
        lines.push(number);
        recording.records.push(record);
    }
    Ok(())
}

/// `line`, without the members that `read` has too.
fn beyond(read: &[u8], line: &[u8]) -> String {
    let members = serde_json::from_slice::<Map<String, Value>>;
    let (Ok(read), Ok(mut all)) = (members(read), members(line)) else {
        return String::from_utf8_lossy(line).into();
    };
    all.retain(|name, value| read.get(name) != Some(value));
    Value::from(all).to_string()
}

/// A line a kind. It says where, and never what.
fn describe(path: &Path, changes: &Changes, lines: &[u64]) -> String {
    let line = |(kind, records): (_, &Vec<usize>)| {
        let places: BTreeSet<_> =
            records.iter().map(|at| lines.get(*at).copied().unwrap_or(1)).collect();
        let shown: Vec<_> = places.iter().take(8).map(u64::to_string).collect();
        let more = if places.len() > shown.len() { ", …" } else { "" };
        let count = records.len();
        let shown = shown.join(", ");
        format!("{}: {kind}: {count}, on line {shown}{more}\n", path.display())
    };
    changes.iter().map(line).collect()
}
