//! The recordings that go with a schema.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use codex_projection::Recording;

use super::store;
use crate::protocol::reader;

pub struct Recordings {
    /// Of their scenarios, in order.
    pub names: Vec<String>,
    source: String,
    folder: Option<PathBuf>,
}

impl Recordings {
    /// Those of a built-in or added version, or else those in a folder. None if there are none.
    pub fn of(source: &str) -> Option<Self> {
        let mut names = store::recorded(source);
        let mut folder = None;
        if names.is_empty() {
            names = store::recorded_in(Path::new(source));
            folder = Some(source.into());
        }
        if names.is_empty() {
            return None;
        }
        Some(Self { names, source: source.into(), folder })
    }

    pub fn read(&self, name: &str) -> Result<Recording> {
        let file = format!("{name}.jsonl");
        if let Some(folder) = &self.folder {
            return Ok(reader::load(&folder.join(file))?.0);
        }
        let place = || format!("cannot read {file} of codex {}", self.source);
        let bytes = store::file(&self.source, &file).with_context(place)?;
        Ok(Recording::parse(&bytes).with_context(place)?.0)
    }
}
