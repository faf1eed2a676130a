//! The GitHub workflow that `init` writes.

use std::env::consts::{ARCH, OS};
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::project::PackageManager;
use crate::codex::version;

/// Not every runner has a browser.
const BROWSER_STEP: &str =
    "      - run: npx --no -- playwright-core install --with-deps chromium\n";

pub struct Workflow<'a> {
    pub template: &'a str,
    /// Those of `check`, each after a space.
    pub flags: &'a str,
    /// The driver's command line.
    pub driver: &'a str,
    pub needs_browser: bool,
    /// The project's own, which may be deep in its repository.
    pub folder: &'a Path,
    pub repository: &'a Path,
}

impl Workflow<'_> {
    pub fn text(&self) -> Result<String> {
        let parts = self.folder.strip_prefix(self.repository)?.iter();
        let within = String::from_iter(parts.map(|part| format!("/{}", part.to_string_lossy())));
        let failures = format!("{within}/conform-failures");
        // The package that the user has vendored is for this system and this processor.
        let runner = runner(OS, ARCH);
        Ok(self
            .template
            .replace("{runner}", runner)
            .replace("{store}", store(OS))
            .replace("{flags}", self.flags)
            .replace("{install}", PackageManager::of(self.folder, self.repository).install)
            .replace("{browser}", if self.needs_browser { BROWSER_STEP } else { "" })
            .replace("{driver}", self.driver)
            .replace("{version}", env!("CARGO_PKG_VERSION"))
            .replace("{codex}", &version::newest().to_string())
            .replace("{failures}", &json!(failures[1..]).to_string())
            .replace("{folder}", &json!(format!(".{within}")).to_string()))
    }
}

fn runner(system: &str, processor: &str) -> &'static str {
    match (system, processor) {
        ("macos", "x86_64") => "macos-15-intel",
        ("macos", _) => "macos-latest",
        ("windows", "aarch64") => "windows-11-arm",
        ("windows", _) => "windows-latest",
        (_, "aarch64") => "ubuntu-24.04-arm",
        _ => "ubuntu-latest",
    }
}

/// Where codex is installed on such a runner.
fn store(system: &str) -> &'static str {
    match system {
        "macos" => "~/Library/Application Support/codex-conform",
        "windows" => "~/AppData/Roaming/codex-conform",
        _ => "~/.local/share/codex-conform",
    }
}

#[test]
fn the_runner_has_the_system_and_the_processor() {
    assert_eq!(runner("linux", "x86_64"), "ubuntu-latest");
    assert_eq!(runner("linux", "aarch64"), "ubuntu-24.04-arm");
    assert_eq!(runner("macos", "x86_64"), "macos-15-intel");
    assert_eq!(runner("macos", "aarch64"), "macos-latest");
    assert_eq!(runner("windows", "x86_64"), "windows-latest");
}
