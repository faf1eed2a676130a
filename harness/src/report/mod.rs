//! A report, as text, JSON, JUnit XML, HTML and Markdown.

mod bug_report;
mod finding;
mod grade;
mod html;
mod json;
mod junit;
mod markdown;
mod text;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::platform::{files, terminal};
use crate::recording::show::html::is_page;
use crate::runner::Report;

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

/// Prints the result of one case for a test runner's helper.
pub fn publish_for_runner(report: &Report) -> Result<()> {
    if let (Some(_), Some(why)) = (report.halt, &report.stopped) {
        bail!("{why}");
    }
    Ok(terminal::say(grade::of(report).to_string())?)
}

impl Formats {
    /// Runs `work`, writes the files that were asked for, prints the text, and returns the exit code.
    pub fn publish(&self, work: impl FnOnce() -> Result<Report>) -> Result<u8> {
        self.refuse_other_files()?;
        let report = &work()?;
        let save = |path: &Option<PathBuf>, mode, text: &dyn Fn() -> Result<String>| match path {
            Some(path) if is_step_summary(path) => append(path, &text()?),
            Some(path) => files::write_output(mode, path, text()?.as_bytes()),
            None => Ok(()),
        };
        // One that cannot be written costs neither the others nor the text.
        let written = [
            save(&self.json, files::ORDINARY, &|| Ok(json::of(report))),
            save(&self.junit, files::ORDINARY, &|| junit::of(report)),
            save(&self.markdown, files::ORDINARY, &|| Ok(markdown::of(report))),
            // It holds recordings.
            save(&self.html, files::PRIVATE, &|| Ok(html::of(report))),
        ];
        fail_if_halted(report)?;
        terminal::say(text::of(report))?;
        written.into_iter().collect::<Result<()>>()?;
        Ok(report.halt.unwrap_or((!report.is_clean()).into()))
    }

    /// Fails if a report would replace anything but a report of ours, or another report of this run.
    fn refuse_other_files(&self) -> Result<()> {
        let paths = [&self.json, &self.junit, &self.html, &self.markdown].into_iter().flatten();
        let mut taken = Vec::new();
        for path in paths.filter(|path| path.is_file() || !path.exists()) {
            let name = path.display();
            let absolute = std::path::absolute(path)?;
            let is_it = |other: &PathBuf| *other == absolute || files::is_same(path, other);
            ensure!(!taken.iter().any(is_it), "two reports go to {name}");
            taken.push(absolute);
            let old = files::start_of_replaced(path)?;
            ensure!(
                old.is_none_or(|start| is_report(&start)) || is_step_summary(path),
                "{name} exists, and is no report of codex-conform; choose another name"
            );
        }
        Ok(())
    }
}

/// An error, unlike a signal, leaves nothing to print but itself.
fn fail_if_halted(report: &Report) -> Result<()> {
    match (report.halt, &report.stopped) {
        (Some(2), Some(why)) => bail!("{why}"),
        _ => Ok(()),
    }
}

fn is_report(start: &str) -> bool {
    json::is_report(start)
        || junit::is_report(start)
        || markdown::is_report(start)
        || is_page(start)
}

/// GitHub gives each step one file, to which all of the step's commands add.
fn is_step_summary(path: &Path) -> bool {
    std::env::var_os("GITHUB_STEP_SUMMARY")
        .is_some_and(|named| files::is_same(path, named.as_ref()))
}

fn append(path: &Path, text: &str) -> Result<()> {
    let gap = if files::is_occupied(path) { "\n" } else { "" };
    let file = OpenOptions::new().append(true).open(path);
    let written = file.and_then(|mut file| write!(file, "{gap}{text}"));
    written.with_context(|| format!("cannot write {}", path.display()))
}
