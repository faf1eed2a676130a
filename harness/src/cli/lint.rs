use std::{path::PathBuf, process::ExitCode, sync::OnceLock};

use anyhow::Result;
use codex_projection::recording::Entry;
use serde_json::json;

use crate::{
    corpus,
    lint::{Finding, Linter, Severity},
    reader,
    schema::{Schema, Validator},
    terminal,
};

/// Check a recording against codex's schema and the rules, and say which side was at fault
#[derive(clap::Args)]
#[command(after_help = "Example:\n  codex-conform lint session.jsonl")]
pub struct Args {
    /// The recording, or - for standard input
    file: PathBuf,
    /// A vendored version, a schema folder or a codex binary [default: the nearest vendored version]
    #[arg(long, value_name = "SCHEMA")]
    schema: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let schema = OnceLock::new();
    let (mut linter, mut codex, mut used) = (None, None, String::new());
    reader::stream(&args.file, |entry| match entry {
        Entry::Header(header) => {
            codex = header.codex;
            used = args
                .schema
                .clone()
                .unwrap_or_else(|| corpus::nearest(codex.as_deref()).to_string());
            let loaded = Schema::load(&used)?;
            used = loaded.stamp.codex.clone().unwrap_or(used.clone());
            let is_exact = args.schema.is_some() || codex.as_ref() == Some(&used);
            linter = Some(Linter::new(Validator::new(schema.get_or_init(|| loaded)), is_exact));
            Ok(())
        }
        Entry::Record { line, record } => {
            linter.iter_mut().try_for_each(|linter| linter.take(line, &record))
        }
    })?;
    let findings = linter.map(|mut linter| linter.finish()).unwrap_or_default();
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let warnings = findings.len() - errors;

    if args.schema.is_none() && codex.as_ref() != Some(&used) {
        let own = codex.as_ref().map_or("the recording names no version".into(), |codex| {
            format!("no schema is vendored for codex {codex}")
        });
        terminal::note(format!(
            "note: {own}, so the nearest, {used}, is used; what may differ by version is only a warning"
        ));
    }
    if args.json {
        let report = json!({ "codex": codex, "schema": used, "errors": errors, "warnings": warnings, "findings": findings });
        terminal::say(format!("{report:#}"))?;
    } else {
        let lines: String = findings.iter().map(|finding| describe(args, finding)).collect();
        terminal::say(format!(
            "{lines}errors: {errors}, warnings: {warnings}; against the schema of codex {used}"
        ))?;
    }
    Ok(u8::from(errors > 0).into())
}

fn describe(args: &Args, finding: &Finding) -> String {
    let Finding { line, severity, side, rule, pointer, message, count } = finding;
    let severity = if *severity == Severity::Error { "error" } else { "warning" };
    let rule = rule.map(|rule| format!(", {rule}")).unwrap_or_default();
    let pointer = if pointer.is_empty() { String::new() } else { format!(", at {pointer}") };
    let repeats = if *count > 1 { format!(" ({count} times)") } else { String::new() };
    terminal::one_line(&format!(
        "{}:{line}: {severity} ({side}{rule}{pointer}): {message}{repeats}",
        args.file.display()
    )) + "\n"
}
