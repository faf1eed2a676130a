//! An executable that runs this program with some words, and then its own arguments.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::process::SPAWNING;
use super::{files, os};

#[derive(Serialize, Deserialize)]
pub struct Launcher {
    pub(super) program: String,
    pub(super) variables: Vec<(String, String)>,
    pub(super) words: Vec<String>,
}

impl Launcher {
    pub fn new(variables: &[(&str, &Path)], words: &[OsString]) -> Result<Self> {
        let variable = |(name, path): &(&str, &Path)| Ok(((*name).into(), text(path.as_ref())?));
        Ok(Self {
            program: text(os::own_program().context("cannot find this program")?.as_ref())?,
            variables: variables.iter().map(variable).collect::<Result<_>>()?,
            words: words.iter().map(|word| text(word)).collect::<Result<_>>()?,
        })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let bytes = os::launcher_file(self)?;
        let _alone = SPAWNING.write();
        files::write_as(0o755, path, &bytes)
    }

    /// A text that has the words of the launcher at `path`. None if that is any other file.
    pub fn describe(path: &Path) -> Option<String> {
        os::launcher_text(path)
    }
}

fn text(word: &OsStr) -> Result<String> {
    Ok(word.to_str().with_context(|| format!("{} is not UTF-8", word.display()))?.into())
}
