//! A report, as text, JSON, JUnit XML and HTML.

mod html;
mod junit;
mod scene;
mod text;

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use crate::engine::Report;
use crate::platform::{files, terminal};

#[derive(clap::Args)]
pub struct Formats {
    /// Write a JSON report
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a page with the cases as a table, and the timeline of each failure
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Formats {
    /// Writes the files that were asked for, prints the text, and returns the exit code.
    pub fn publish(&self, report: &Report) -> Result<u8> {
        let Report { codex, stopped, cases, .. } = report;
        let json = || json!({ "codex": codex, "ok": report.is_clean(), "stopped": stopped, "note": report.note, "cases": cases });
        self.json
            .iter()
            .try_for_each(|path| files::write(path, format!("{:#}\n", json()).as_bytes()))?;
        self.junit.iter().try_for_each(|path| files::write(path, junit::of(report)?.as_bytes()))?;
        self.html.iter().try_for_each(|path| files::write(path, html::of(report).as_bytes()))?;
        if let (Some(2), Some(why)) = (report.halt, stopped) {
            bail!("{why}");
        }
        terminal::say(text::of(report))?;
        Ok(report.halt.unwrap_or((!report.is_clean()).into()))
    }
}
