//! A recording as a timeline, for a terminal or as a page.

mod describe;
pub mod html;
mod plot;
mod text;
mod timeline;

use std::path::Path;

use anyhow::Result;
use codex_projection::Recording;
pub use timeline::{Filter, Timeline};

use crate::platform::files;
use crate::protocol::clients::{clients, ensure_client, view_of};
use crate::protocol::reader::Numbered;
use crate::protocol::schema::{Schema, Validator};
use crate::tools::lint::{Linter, Severity};

/// Prints what was loaded from `source`, or writes it to `page`.
pub fn show(
    source: &Path,
    (recording, lines): Numbered,
    client: Option<&str>,
    filter: &Filter,
    page: Option<&Path>,
) -> Result<()> {
    ensure_client(&clients(&recording.records), client)?;
    let mut timeline = Timeline::new(&recording, &lines, client);
    if page.is_some() {
        mark_errors(&mut timeline, &recording, client)?;
    }
    timeline.keep(filter)?;
    let Some(path) = page else { return Ok(text::print(&timeline)?) };
    let title = source.file_name().unwrap_or_default().to_string_lossy();
    files::write_output(
        files::PRIVATE,
        path,
        html::page(&title, &html::view(&timeline, &recording, ""), "").as_bytes(),
    )
}

/// Marks each frame of the client's view that `lint` has an error for.
fn mark_errors(timeline: &mut Timeline, recording: &Recording, client: Option<&str>) -> Result<()> {
    let (schema, is_seen) =
        (Schema::nearest(timeline.codex.as_deref()), view_of(&recording.records, client));
    let mut linter = Linter::new(Validator::new(schema), schema.stamp.codex == timeline.codex);
    // Its messages name lines, which are counted as in a file with no blank ones.
    for (line, record) in (2..).zip(&recording.records) {
        linter.take(line, record)?;
    }
    for error in linter.finish().into_iter().filter(|finding| finding.severity == Severity::Error) {
        let (at, rule) = (error.line as usize - 2, error.rule.map(|rule| format!(" ({rule})")));
        if is_seen[at] {
            timeline.mark(
                at,
                format!(
                    "The {} is at fault{}: {}",
                    error.side,
                    rule.unwrap_or_default(),
                    error.message
                ),
            );
        }
    }
    Ok(())
}
