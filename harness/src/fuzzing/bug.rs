//! The patches in `fuzz/bugs`, each of which breaks the reducer as some client was broken.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::Target;
use crate::protocol::Rule;

/// A patch, and what its header says of it.
pub struct Bug {
    /// The name of its file, less `.patch`.
    pub name: String,
    /// That file.
    pub path: PathBuf,
    /// The rule that the patched reducer breaks.
    pub rule: Rule,
    /// The target that must find it.
    pub target: &'static Target,
}

impl Bug {
    /// Those of the checkout at `root`, by target and then by name.
    pub fn all(root: &Path) -> Result<Vec<Self>> {
        let folder = root.join("fuzz/bugs");
        let files = fs::read_dir(&folder);
        let mut bugs = Vec::new();
        for file in files.with_context(|| format!("cannot read {}", folder.display()))? {
            let path = file?.path();
            if path.extension().is_some_and(|end| end == "patch") {
                bugs.push(Self::read(&path).with_context(|| format!("in {}", path.display()))?);
            }
        }
        bugs.sort_by_key(|bug| (bug.target.name, bug.name.clone()));
        Ok(bugs)
    }

    fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path)?;
        let field = |label: &str| {
            let value = text.lines().find_map(|line| line.strip_prefix(label));
            value.map(str::trim).with_context(|| format!("no line starts with `{label}`"))
        };
        Ok(Self {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into(),
            path: path.into(),
            rule: Rule::named(field("Rule:")?).context("there is no such rule")?,
            target: Target::named(field("Target:")?)?,
        })
    }
}
