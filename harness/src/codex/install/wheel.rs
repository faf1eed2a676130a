//! Codex as OpenAI's wheel, which only some releases have.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use semver::Version;

use super::{Draft, tool};
use crate::codex::version;
use crate::platform::os;

const PACKAGE: &str = "openai-codex-cli-bin";

/// The wheel is kept whole, since codex finds its helper programs by their places around it.
pub fn install(version: &Version, draft: &Draft<'_>) -> Result<()> {
    let mut pip = pip()?;
    pip.args(["install", "--quiet", "--no-input", "--no-deps", "--no-compile", "--no-user"]);
    pip.args(["--only-binary", ":all:", "--target"]).arg(draft.target);
    pip.arg(format!("{PACKAGE}=={version}"));
    // Pip unpacks it there first, and the usual folder can be too small.
    pip.env("TMPDIR", draft.scratch);
    let Err(error) = tool::download(pip, "pip", draft.scratch) else { return Ok(()) };
    let releases = releases().unwrap_or_default();
    match releases.last() {
        Some(newest) if !releases.contains(version) => {
            bail!("that release has no wheel; `--codex-version {newest}` is the newest with one")
        }
        _ => Err(error),
    }
}

pub fn resolve(tag: &str) -> Result<Version> {
    ensure!(tag == "latest", "the only tag of the wheel is `latest`");
    releases()?.pop().context("it lists no release")
}

/// `names` are those in a folder.
pub fn is_installation(names: &[String]) -> bool {
    let is_record =
        |name: &str| name.starts_with("openai_codex_cli_bin-") && name.ends_with(".dist-info");
    matches!(names, [package, record] if package == "codex_cli_bin" && is_record(record))
}

/// Those with a wheel for this system, oldest first.
fn releases() -> Result<Vec<Version>> {
    let printed = tool::output(pip()?.args(["index", "versions", PACKAGE]))?;
    let listed = printed.lines().find_map(|line| line.strip_prefix("Available versions: "));
    Ok(version::sorted(listed.unwrap_or_default().split(',').map(str::trim)))
}

/// A Python need not have pip, and on Windows `python3` may only open a shop. So each is tried.
fn pip() -> Result<Command> {
    const WAYS: [&[&str]; 5] = [
        &["python3", "-m", "pip"],
        &["python", "-m", "pip"],
        &["py", "-m", "pip"],
        &["pip3"],
        &["pip"],
    ];
    let command = |words: &[&str]| {
        let mut command = os::command(words[0]);
        command.args(&words[1..]).env("PIP_DISABLE_PIP_VERSION_CHECK", "1");
        command
    };
    let works = |words: &&[&str]| tool::output(command(words).arg("--version")).is_ok();
    WAYS.into_iter().find(works).map(command).context("no Python on PATH has it")
}
