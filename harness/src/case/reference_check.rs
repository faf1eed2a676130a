//! Tries a new case with the reference app, before any other is judged by it.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::platform::{files, os};

/// Why the reference app does not pass the scenario at `path`. It runs the command that a user would.
pub(super) fn why_unfair(path: &Path) -> Result<Option<String>> {
    let scratch = files::scratch_folder()?;
    let report = scratch.path().join("report.json");
    let program = os::own_program()?;
    let mut check = Command::new(&program);
    check.args(["check", "--app"]).arg(path).arg("--json").arg(&report);
    check.arg("--out").arg(scratch.path().join("failures"));
    check.arg("--").arg(&program).args(["driver", "--app"]);
    // On a socket it has every ability.
    let run = check.env("CONFORM_SOCKET", "1").stdin(Stdio::null()).output()?;
    match run.status.code() {
        Some(0) => return Ok(None),
        Some(1) => {}
        _ => bail!("{}", String::from_utf8_lossy(&run.stderr).trim()),
    }
    let report: Value = serde_json::from_slice(&std::fs::read(&report)?)?;
    let case = &report["cases"][0];
    if path.file_stem().is_none_or(|name| case["name"] != *name.to_string_lossy()) {
        bail!("{}", report["stopped"].as_str().unwrap_or_default());
    }
    let detail = case["detail"].as_str().context("the report has no detail")?;
    let detail = detail.lines().next().unwrap_or_default();
    Ok(Some(format!("even the reference app does not get through this session ({detail})")))
}
