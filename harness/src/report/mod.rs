//! A report, as text, JSON, JUnit XML, HTML and Markdown.

mod culprit;
mod html;
mod junit;
mod markdown;
mod runner;
mod scene;
mod text;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::engine::Report;
use crate::platform::{files, terminal};
use crate::protocol::reader;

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
    /// Write the table as Markdown. On GitHub, "$GITHUB_STEP_SUMMARY" puts it in the job's summary
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

/// Prints the result of one case for a test runner's helper, and returns the exit code.
pub fn publish_for_runner(report: &Report) -> Result<u8> {
    terminal::say(runner::of(report).to_string())?;
    Ok(report.halt.unwrap_or(0))
}

impl Formats {
    /// Runs `work`, writes the files that were asked for, prints the text, and returns the exit code.
    pub fn publish(&self, work: impl FnOnce() -> Result<Report>) -> Result<u8> {
        let paths = [&self.json, &self.junit, &self.html, &self.markdown].into_iter().flatten();
        let paths = paths.filter(|path| path.is_file() || !path.exists());
        let paths = paths.map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        for (at, path) in paths.iter().enumerate() {
            reader::refuse_recording(path)?;
            let is_taken = |other: &PathBuf| other == path || files::is_same(path, other);
            ensure!(!paths[..at].iter().any(is_taken), "two reports go to {}", path.display());
        }
        let report = &work()?;
        let Report { codex, stopped, cases, .. } = report;
        let json = || json!({ "codex": codex, "ok": report.is_clean(), "stopped": stopped, "note": report.note, "cases": cases });
        let save = |path: &Option<PathBuf>, mode, text: &dyn Fn() -> Result<String>| {
            path.iter().try_for_each(|path| files::write_output(mode, path, text()?.as_bytes()))
        };
        // One that cannot be written costs neither the others nor the text.
        let written = [
            save(&self.json, files::ORDINARY, &|| Ok(format!("{:#}\n", json()))),
            save(&self.junit, files::ORDINARY, &|| junit::of(report)),
            save(&self.markdown, files::ORDINARY, &|| Ok(markdown::of(report))),
            // It holds recordings.
            save(&self.html, files::PRIVATE, &|| Ok(html::of(report))),
        ];
        if let (Some(2), Some(why)) = (report.halt, stopped) {
            bail!("{why}");
        }
        terminal::say(text::of(report))?;
        written.into_iter().collect::<Result<()>>()?;
        Ok(report.halt.unwrap_or((!report.is_clean()).into()))
    }
}
