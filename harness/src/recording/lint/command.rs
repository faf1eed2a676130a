//! Lints a file, and prints what it finds.

use std::{path::Path, sync::OnceLock};

use anyhow::Result;
use codex_projection::recording::Entry;
use serde_json::json;

use super::{Linter, Remark, Severity};
use crate::codex::schema::{Schema, Validator};
use crate::codex::version::nearest;
use crate::platform::terminal;
use crate::protocol::reader;

pub fn print(file: &Path, asked: Option<&str>, as_json: bool) -> Result<bool> {
    let schema = OnceLock::new();
    let mut linter = None;
    let mut codex = None;
    let mut used = String::new();
    reader::stream(file, |entry| match entry {
        Entry::Header(header) => {
            codex.clone_from(&header.codex);
            used = asked.map_or_else(|| nearest(codex.as_deref()).to_string(), Into::into);
            let loaded = Schema::load(&used)?;
            used = loaded.stamp.codex.clone().unwrap_or(used.clone());
            let is_exact = asked.is_some() || codex.as_ref() == Some(&used);
            let validator = Validator::new(schema.get_or_init(|| loaded));
            linter = Some(Linter::new(validator, is_exact).following(&header));
            Ok(())
        }
        Entry::Record { line, record } => {
            linter.iter_mut().try_for_each(|linter| linter.take(line, &record))
        }
    })?;
    let findings = linter.map(|mut linter| linter.finish()).unwrap_or_default();
    let [errors, warnings, notes] = [Severity::Error, Severity::Warning, Severity::Note]
        .map(|severity| findings.iter().filter(|finding| finding.severity == severity).count());

    if asked.is_none() && codex.as_ref() != Some(&used) {
        let own = codex.as_ref().map_or("the recording names no version".into(), |codex| {
            format!("no schema is vendored for codex {codex} (`corpus add` gets it)")
        });
        terminal::note(format!(
            "note: {own}, so the nearest, {used}, is used; what may differ by version is only a warning"
        ));
    }
    if as_json {
        let report = json!({ "codex": codex, "schema": used, "errors": errors, "warnings": warnings, "notes": notes, "findings": findings });
        terminal::say(format!("{report:#}"))?;
    } else {
        let lines: String = findings.iter().map(|finding| describe(file, finding)).collect();
        let notes = if notes > 0 { format!(", notes: {notes}") } else { String::new() };
        terminal::say(format!(
            "{lines}errors: {errors}, warnings: {warnings}{notes}; against the schema of codex {used}"
        ))?;
    }
    Ok(errors > 0)
}

fn describe(file: &Path, finding: &Remark) -> String {
    let Remark { line, severity, side, rule, pointer, message, count } = finding;
    let severity = format!("{severity:?}").to_lowercase();
    let rule = rule.map(|rule| format!(", {}", rule.id)).unwrap_or_default();
    let pointer = if pointer.is_empty() { String::new() } else { format!(", at {pointer}") };
    let repeats = if *count > 1 { format!(" ({count} times)") } else { String::new() };
    terminal::one_line(&format!(
        "{}:{line}: {severity} ({side}{rule}{pointer}): {message}{repeats}",
        file.display()
    )) + "\n"
}
