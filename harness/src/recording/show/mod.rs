//! A recording as a timeline, for a terminal or as a page.

mod builder;
mod colour;
mod failed_turns;
pub mod html;
mod outcome;
mod server_requests;
mod summary;
mod text;
mod timeline;

use std::path::Path;

use anyhow::{Result, ensure};
use codex_projection::Recording;
pub use timeline::{Faults, Filter, Timeline};

use super::lint::{Linter, Severity};
use crate::codex::mask_inherited;
use crate::codex::schema::{Schema, Validator};
use crate::platform::files;
use crate::protocol::clients::{clients, ensure_client, view_of};
use crate::protocol::reader::Numbered;

/// Prints what was loaded from `source`, or writes it to `page`.
pub fn show(
    source: &Path,
    (mut recording, lines): Numbered,
    client: Option<&str>,
    filter: &Filter,
    page: Option<&Path>,
) -> Result<()> {
    recording.records.iter_mut().for_each(mask_inherited::record);
    ensure_client(&clients(&recording.records), client)?;
    let faults = page.map(|_| errors(&recording, client)).transpose()?.unwrap_or_default();
    let mut timeline = Timeline::new(&recording, &lines, client, &faults);
    timeline.keep(filter)?;
    let Some(path) = page else { return Ok(text::print(&timeline)?) };
    files::refuse_input(path)?;
    ensure!(
        files::start_of_replaced(path)?.is_none_or(|start| html::is_page(&start)),
        "{} exists, and is no page of codex-conform; choose another name",
        path.display()
    );
    files::make_private_parent(path)?;
    let title = source.file_name().unwrap_or_default().to_string_lossy();
    files::write_as(
        files::PRIVATE,
        path,
        html::page(&title, &html::view(&timeline, &recording, ""), "").as_bytes(),
    )
}

/// What `lint` has against the frames of the client's view.
fn errors(recording: &Recording, client: Option<&str>) -> Result<Faults> {
    let codex = &recording.header.codex;
    let is_seen = view_of(&recording.records, client);
    let schema = Schema::nearest(codex.as_deref());
    let mut linter = Linter::new(Validator::new(schema), schema.stamp.codex == *codex)
        .following(&recording.header);
    // Its messages name lines, which are counted as in a file with no blank ones.
    for (line, record) in (2..).zip(&recording.records) {
        linter.take(line, record)?;
    }
    let mut faults = Faults::new();
    for error in linter.finish().into_iter().filter(|finding| finding.severity == Severity::Error) {
        let at = error.line as usize - 2;
        let rule = error.rule.map(|rule| format!(" ({})", rule.id));
        let what = format!(
            "The {} is at fault{}: {}",
            error.side,
            rule.unwrap_or_default(),
            error.message
        );
        faults.entry(at).or_default().push(what);
    }
    faults.retain(|at, _| is_seen[*at]);
    Ok(faults)
}
