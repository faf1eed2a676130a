//! The expected-failures file: a line for each case, with its name and the reason.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, ensure};

use super::CaseResult;
use crate::platform::files;
use crate::platform::terminal::{inert, shorten};
use crate::subject::Verdict;

/// The reason for each name.
pub type Reasons = BTreeMap<String, String>;

/// `known` has the names that there are.
pub fn read(path: &Path, known: &[&str]) -> Result<Reasons> {
    let mut reasons = BTreeMap::new();
    for (number, line) in (1..).zip(files::read_text(path, 1 << 20)?.lines()) {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let place = format!("{}:{number}", path.display());
        let (name, reason) = line.split_once([':', ' ', '\t']).unwrap_or((line, ""));
        let reason = reason.trim_start_matches([':', '#', ' ', '\t']);
        ensure!(
            known.contains(&name),
            "{place}: there is no case `{name}`; `check --list` shows them"
        );
        ensure!(!reason.is_empty(), "{place}: give a reason, as in `{name}: the reason`");
        ensure!(
            reasons.insert(name.into(), reason.into()).is_none(),
            "{place}: `{name}` is listed twice"
        );
    }
    Ok(reasons)
}

/// Brings `reasons` up to date with the cases that have run, and writes them.
pub fn write(path: &Path, reasons: &mut Reasons, cases: &[CaseResult]) -> Result<()> {
    for CaseResult { name, ruling, .. } in cases {
        let first = inert(ruling.detail.lines().next().unwrap_or_default());
        match ruling.verdict {
            Verdict::Pass => drop(reasons.remove(name)),
            Verdict::Skipped => {}
            verdict => drop(
                reasons
                    .entry(name.clone())
                    .or_insert(format!("{verdict}, {}", shorten(&first, 160))),
            ),
        }
    }
    let lines: String =
        reasons.iter().map(|(name, reason)| format!("{name}: {reason}\n")).collect();
    files::write(path, format!("# The cases that may fail, each with the reason. One that passes fails the run.\n{lines}").as_bytes())
}
