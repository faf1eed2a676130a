//! Imports logs into a file, and says what it left out.

use std::path::{Path, PathBuf};

use anyhow::Result;
use codex_projection::Record;

use super::text::LogText;
use super::{Import, Omission, Place, import_logs};
use crate::platform::{files, terminal};

/// How many places are named for each reason.
const SHOWN: usize = 5;

pub fn save(logs: &[PathBuf], output: &Path, force: bool) -> Result<()> {
    files::refuse_to_overwrite(output, force)?;
    let read = logs.iter().map(|log| Ok((&**log, LogText::read(files::open(log)?, log)?)));
    let texts = read.collect::<Result<Vec<_>>>()?;
    files::refuse_input(output)?;
    let Import { recording, omitted, faulty, gaps, guesses } = import_logs(&texts)?;
    // A log is private until it has been redacted.
    files::make_private_parent(output)?;
    files::write_as(files::PRIVATE, output, &recording.to_bytes())?;

    let warn = |places: &[Place], what: &str| {
        for Place { source, line } in places.iter().take(SHOWN) {
            terminal::note(format!("warning: {}: line {line} {what}", logs[*source].display()));
        }
        if let Some(more) = places.len().checked_sub(SHOWN).filter(|more| *more > 0) {
            terminal::note(format!(
                "warning: and {more} more like that, up to line {}",
                places[places.len() - 1].line
            ));
        }
    };
    let mut omitted = Vec::from_iter(omitted);
    omitted.sort_by_key(|(_, why)| *why);
    for alike in omitted.chunk_by(|(_, one), (_, next)| one == next) {
        warn(
            &Vec::from_iter(alike.iter().map(|(place, _)| *place)),
            &format!("was skipped: {}", alike[0].1.reason()),
        );
    }
    warn(&faulty, "is no frame, and is kept as a malformed one");
    warn(&gaps, "was shortened, and is a gap in the recording");
    guesses.iter().for_each(|guess| terminal::note(format!("note: {guess}")));

    let frames = recording.records.iter().filter_map(Record::frame).count();
    let codex = recording.header.codex.as_deref().unwrap_or("of unknown version");
    let alike = match omitted.iter().filter(|(_, why)| *why != Omission::Note).count() {
        0 => String::new(),
        count => format!(", of which look like frames: {count}"),
    };
    let gaps = match gaps.len() {
        0 => String::new(),
        count => format!("; lines shortened: {count}"),
    };
    terminal::note(format!(
        "imported {frames} frames of codex {codex}{gaps}; lines skipped: {}{alike}",
        omitted.len()
    ));
    Ok(())
}
