//! Codex as the npm package `@openai/codex`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use semver::Version;

use super::{Draft, tool};
use crate::platform::{files, os};

const PACKAGE: &str = "@openai/codex";

pub fn install(version: &Version, draft: &Draft<'_>) -> Result<()> {
    let mut npm = npm()?;
    npm.args(["install", "--no-audit", "--no-fund", "--ignore-scripts"]);
    npm.arg("--prefix").arg(draft.target);
    // The binary is in an optional dependency, which a user's settings may leave out.
    npm.arg("--include=optional").arg(format!("{PACKAGE}@{version}"));
    tool::download(npm, "npm", draft.scratch)
}

pub fn resolve(tag: &str) -> Result<Version> {
    let printed = tool::output(npm()?.args(["view", &format!("{PACKAGE}@{tag}"), "version"]))?;
    printed.trim().parse().ok().context("it has no such tag")
}

/// `names` are those in `place`.
pub fn is_installation(place: &Path, names: &[String]) -> bool {
    const OURS: [&str; 3] = ["node_modules", "package-lock.json", "package.json"];
    place.join("node_modules").join(PACKAGE).is_dir()
        && names.iter().all(|name| OURS.contains(&&**name))
}

fn npm() -> Result<Command> {
    ensure!(!files::on_path("npm".as_ref()).is_empty(), "it is not on PATH");
    Ok(os::command("npm"))
}
