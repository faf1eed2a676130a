//! The expected-failures file: a line for each case, with its name, how it fails, and the reason.
//!
//! ```text
//! failed-turn [fail outcome TURN-2 status]: a failed turn is reported as completed
//! MSG-9: we show commentary as the reply on purpose
//! ```
//!
//! A line that names a rule is a waiver. It excuses each failure, and each finding, under that rule.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::{CaseResult, Outcome};
use crate::oracle::Verdict;
use crate::platform::files;
use crate::platform::terminal::{escape_controls, shorten};
use crate::protocol::{RULES, Rule};

const MAX_BYTES: usize = 1 << 20;

const HEADING: &str = "# The cases that may fail: the name, how it fails, and the reason.";

/// What a case can be listed for.
const VERDICTS: [Verdict; 4] =
    [Verdict::Fail, Verdict::Hang, Verdict::Crash, Verdict::Inconclusive];

/// How a case fails: its verdict, its cause, its rule and its symptoms, as far as it has them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signature(Vec<String>);

/// What the file says of one case.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    /// The ways in which it may fail. With none, the line does not say.
    signatures: Vec<Signature>,
    pub reason: String,
}

#[derive(Clone)]
enum Line {
    Entry(Entry),
    /// A comment, or a blank line.
    Other(String),
}

#[derive(Clone)]
pub struct ExpectedFailures {
    lines: Vec<Line>,
    line_end: String,
}

impl Signature {
    pub fn of(outcome: &Outcome) -> Self {
        let mut words = vec![outcome.verdict.to_string()];
        if outcome.verdict.is_failure() {
            let mut symptoms = outcome.symptoms.clone();
            symptoms.retain(|symptom| !symptom.is_empty());
            symptoms.dedup();
            words.extend(outcome.cause.map(|cause| cause.to_string()));
            words.push(outcome.rule_id().into());
            // A symptom can be the name of a method, which the client chose.
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "+/_-".contains(c);
            words.push(symptoms.join("+").chars().filter(|c| is_plain(*c)).take(200).collect());
            words.retain(|word| !word.is_empty());
        }
        Self(words)
    }

    /// None unless it starts with a verdict.
    fn parse(text: &str) -> Option<Self> {
        let words = Vec::from_iter(text.split_whitespace().map(String::from));
        let first = words.first()?;
        VERDICTS.iter().find(|verdict| verdict.to_string() == *first)?;
        Some(Self(words))
    }

    /// A user may leave words off the end, to allow more.
    fn covers(&self, actual: &Self) -> bool {
        actual.0.starts_with(&self.0)
    }
}

impl Entry {
    /// Whether this is the failure that it is about.
    pub fn excuses(&self, actual: &Signature) -> bool {
        // It is given only to the cases that it excuses.
        if self.waived_rule().is_some() {
            return true;
        }
        if !self.signatures.is_empty() {
            return self.signatures.iter().any(|signature| signature.covers(actual));
        }
        // Format 1 has no signatures, but the reasons that it writes start with the verdict.
        let verdict = self.reason.split_once(", ").and_then(|(word, _)| Signature::parse(word));
        verdict.is_none_or(|verdict| verdict.0.len() > 1 || verdict.covers(actual))
    }

    /// Whether it says in full how its case fails, and that is so.
    pub fn has_signature(&self, actual: &Signature) -> bool {
        self.signatures.contains(actual)
    }

    pub fn waived_rule(&self) -> Option<Rule> {
        Rule::named(&self.name)
    }

    /// What it says of how its case fails.
    pub fn how(&self) -> String {
        match &self.signatures[..] {
            [] => self.reason.split(',').next().unwrap_or_default().into(),
            all => Vec::from_iter(all.iter().map(Signature::to_string)).join(" | "),
        }
    }

    fn parse(line: &str, known: &[&str]) -> Result<Self> {
        let ends_name = |c: char| c == ':' || c.is_whitespace();
        // The name of a user's file can hold a space.
        let starts_line = |name: &&str| {
            line.strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(ends_name))
        };
        let names = known.iter().copied().chain(RULES.iter().map(|rule| rule.id));
        let name = names.filter(starts_line).max_by_key(|name| name.len());
        let name = name.with_context(|| {
            let name = shorten(line.split(ends_name).next().unwrap_or_default(), 80);
            format!(
                "there is no case `{name}`, nor such a rule; `check --list` and `rules` show them"
            )
        })?;

        let mut rest = line[name.len()..].trim_start();
        let mut signatures = Vec::new();
        if let Some((how, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once("]:")) {
            let parsed = how.split('|').map(Signature::parse).collect::<Option<_>>();
            signatures = parsed.with_context(|| {
                format!("[{how}] must start with fail, hang, crash or inconclusive")
            })?;
            rest = after;
        }
        let is_waiver = Rule::named(name).is_some();
        ensure!(
            !is_waiver || signatures.is_empty(),
            "a rule is waived whole, as in `{name}: the reason`"
        );
        let reason = rest.trim_start_matches([':', '#', ' ', '\t']);
        ensure!(!reason.is_empty(), "give a reason, as in `{name}: the reason`");
        Ok(Self { name: name.into(), signatures, reason: reason.into() })
    }

    /// `failed` has one case, on each version that it fails on.
    fn of(failed: &[&CaseResult]) -> Option<Self> {
        let case = failed.first()?;
        let mut signatures = Vec::new();
        for signature in failed.iter().map(|one| &one.signature) {
            if !signatures.contains(signature) {
                signatures.push(signature.clone());
            }
        }
        let first_line = case.outcome.detail.lines().next().unwrap_or("no reason is known");
        let reason = escape_controls(&shorten(first_line, 160)).into();
        Some(Self { name: case.name.clone(), signatures, reason })
    }
}

impl ExpectedFailures {
    /// `known` has the names that there are.
    pub fn read(path: &Path, known: &[&str]) -> Result<Self> {
        Self::read_with(path, |line| Entry::parse(line, known))
    }

    /// The same where the user may have further cases, whose names are not known.
    pub fn read_any(path: &Path, known: &[&str]) -> Result<Self> {
        Self::read_with(path, |line| {
            let own = line.split([':', '[']).next().unwrap_or_default().trim();
            Entry::parse(line, known).or_else(|error| Entry::parse(line, &[own]).map_err(|_| error))
        })
    }

    fn read_with(path: &Path, parse: impl Fn(&str) -> Result<Entry>) -> Result<Self> {
        static LINE_END: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\r\n?|\n").expect("the pattern is valid"));
        let text = files::read_text(path, MAX_BYTES)?;
        let line_end = LINE_END.find(&text).map_or("\n", |found| found.as_str());
        let mut file = Self { lines: Vec::new(), line_end: line_end.into() };
        let lines = LINE_END.split(text.strip_suffix(line_end).unwrap_or(&text));
        for (number, line) in (1..).zip(lines) {
            let place = || format!("{}:{number}", path.display());
            if line.trim().is_empty() || line.trim().starts_with('#') {
                file.lines.push(Line::Other(line.into()));
                continue;
            }
            let entry = parse(line.trim()).with_context(place)?;
            ensure!(
                file.entry(&entry.name).is_none(),
                "{}: `{}` is listed twice",
                place(),
                entry.name
            );
            file.lines.push(Line::Entry(entry));
        }
        Ok(file)
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries().find(|entry| entry.name == name)
    }

    pub fn waived_rules(&self) -> Vec<Rule> {
        self.entries().filter_map(Entry::waived_rule).collect()
    }

    fn waiver_for(&self, case: &CaseResult) -> Option<&Entry> {
        if !case.outcome.verdict.is_failure() {
            return None;
        }
        [case.outcome.rule, case.finding_rule]
            .into_iter()
            .flatten()
            .find_map(|rule| self.entry(rule.id))
    }

    /// Whether its line, or a waiver of its own rule, is about this outcome of a case.
    pub fn excuses(&self, name: &str, outcome: &Outcome) -> bool {
        let is_waived = outcome.verdict.is_failure()
            && outcome.rule.is_some_and(|rule| self.entry(rule.id).is_some());
        let is_listable = !matches!(outcome.verdict, Verdict::Pass | Verdict::Skipped);
        is_waived
            || (is_listable
                && self.entry(name).is_some_and(|entry| entry.excuses(&Signature::of(outcome))))
    }

    /// Adds the entries of `other` for the cases that have none here.
    pub fn add_missing(&mut self, other: &Self) {
        for entry in other.entries() {
            if self.entry(&entry.name).is_none() {
                self.lines.push(Line::Entry(entry.clone()));
            }
        }
    }

    /// Gives each case its entry. A case that fails on some version needs no excuse on the others.
    pub fn excuse(&self, cases: &mut [CaseResult]) {
        let failed = cases.iter().filter(|case| case.is_listable());
        let failed = BTreeSet::from_iter(failed.map(|case| case.name.clone()));
        for case in cases {
            if case.is_listable() || !failed.contains(&case.name) {
                let own = self.entry(&case.name);
                let own_excuse = own.filter(|entry| entry.excuses(&case.signature));
                case.expected = own_excuse.or(self.waiver_for(case)).or(own).cloned();
            }
        }
    }

    /// Makes it say what has just happened to `cases`, in which the versions of a case stand together.
    pub fn update(&mut self, cases: &[CaseResult]) {
        cases.chunk_by(|a, b| a.name == b.name).for_each(|runs| self.update_case(runs));
    }

    /// `runs` has one case, on each version. A reason that may yet be of use stays as a comment.
    fn update_case(&mut self, runs: &[CaseResult]) {
        let name = &runs[0].name;
        let is_for_case = |line: &Line| matches!(line, Line::Entry(entry) if entry.name == *name);
        let at = self.lines.iter().position(is_for_case).unwrap_or(self.lines.len());
        let old = self.entry(name).cloned();
        let replaced = at..at + usize::from(old.is_some());
        let is_skipped = runs.iter().all(|run| run.outcome.verdict == Verdict::Skipped);
        let failed = Vec::from_iter(
            runs.iter().filter(|run| run.is_listable() && self.waiver_for(run).is_none()),
        );
        let lines = match (Entry::of(&failed), old) {
            (None, Some(old)) if is_skipped => vec![Line::Other(format!("# Skipped: {old}"))],
            (None, _) => vec![],
            (Some(new), None) => vec![Line::Entry(new)],
            (Some(new), Some(old)) if !new.signatures.iter().all(|how| old.excuses(how)) => {
                vec![Line::Other(format!("# Was: {old}")), Line::Entry(new)]
            }
            (Some(new), Some(old)) if old.signatures.is_empty() => {
                vec![Line::Entry(Entry { signatures: new.signatures, ..old })]
            }
            (Some(_), Some(old)) => vec![Line::Entry(old)],
        };
        self.lines.splice(replaced, lines);
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let lines = self.lines.iter().map(|line| match line {
            Line::Entry(entry) => entry.to_string() + &self.line_end,
            Line::Other(text) => text.clone() + &self.line_end,
        });
        files::write(path, String::from_iter(lines).as_bytes())
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.lines.iter().filter_map(|line| match line {
            Line::Entry(entry) => Some(entry),
            Line::Other(_) => None,
        })
    }
}

impl Default for ExpectedFailures {
    fn default() -> Self {
        Self { lines: vec![Line::Other(HEADING.into())], line_end: "\n".into() }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.signatures.is_empty() {
            true => write!(f, "{}: {}", self.name, self.reason),
            false => write!(f, "{} [{}]: {}", self.name, self.how(), self.reason),
        }
    }
}
