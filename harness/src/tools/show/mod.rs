//! A recording as a timeline, for a terminal or as a page.

mod describe;
pub mod html;
mod text;
mod timeline;

use std::path::Path;

use anyhow::Result;
pub use timeline::{Filter, Timeline};

use crate::platform::files;
use crate::protocol::clients::{clients, ensure_client};
use crate::protocol::reader::Numbered;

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
    timeline.keep(filter)?;
    let Some(path) = page else { return Ok(text::print(&timeline)?) };
    let title = source.file_name().unwrap_or_default().to_string_lossy();
    files::write_output(
        files::PRIVATE,
        path,
        html::page(&title, &html::view(&timeline, &recording)).as_bytes(),
    )
}
