//! Which cases a `check` has. What the user asks for and cannot have is an error, and is not dropped.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::{CaseResult, case_list};
use crate::case;
use crate::case::Scenario;
use crate::codex::version;

#[derive(clap::Args)]
pub struct Selection {
    /// A case's name, a topic, a YAML file or a folder of them [default: all built in]
    #[arg(value_name = "NAME|PATH")]
    cases: Vec<String>,
    /// Only the cases whose name holds this text, or that cite this rule
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Leave out the cases that --filter would choose for this text
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Only the cases that real codex has been seen to produce, or only the others
    #[arg(long, value_enum)]
    only: Option<Origin>,
    /// Only the Ith of N equal parts, from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Origin {
    Seen,
    Hypothetical,
}

#[derive(Clone, Copy)]
struct Shard {
    /// From 1.
    index: usize,
    parts: usize,
}

/// What is judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    OneTurn,
    App,
    Reducer,
}

/// What the cases are wanted for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose<'a> {
    Run,
    /// Scenarios that are no app cases stay, since the list says why they are none.
    List,
    /// For a test runner, the one of this name.
    Test(&'a str),
}

pub struct Chosen {
    pub cases: Vec<Arc<Scenario>>,
    /// The names of the user's cases before any filter, and of all that are built in.
    pub known: Vec<String>,
    /// A line for each file in a folder that is no case of this kind, and for each named case that a filter leaves out.
    pub notes: Vec<String>,
}

impl Selection {
    pub fn choose(&self, kind: Kind, purpose: Purpose<'_>) -> Result<Chosen> {
        let (mut cases, mut notes) = self.of_kind(kind)?;
        let built_in = case::embedded()?;
        for text in &self.skip {
            let is_meant = |scenario: &Scenario| matches(scenario, kind, text);
            ensure!(cases.iter().chain(&built_in).any(is_meant), "--skip {text} matches no case");
        }
        let built_in = built_in.iter().filter(|one| kind != Kind::OneTurn || one.check().is_some());
        let known = cases.iter().chain(built_in).map(|scenario| scenario.name.clone()).collect();

        if kind == Kind::App && purpose == Purpose::Run {
            cases = case_list::app_cases(cases, |scenario| self.is_users_choice(scenario));
        }
        notes.extend(self.apply_filters(&mut cases, kind)?);
        if let Purpose::Test(name) = purpose {
            cases.retain(|scenario| scenario.name == name);
        }
        ensure!(!cases.is_empty(), "no case is left by these filters; `check --list` shows them");
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        if let (Some(shard), Purpose::Run | Purpose::List) = (self.shard, purpose) {
            cases = shard.part_of(cases)?;
        }
        Ok(Chosen { cases: cases.into_iter().map(Arc::new).collect(), known, notes })
    }

    /// Whether the user wrote it, or asked for it by name.
    pub fn is_users_choice(&self, scenario: &Scenario) -> bool {
        !scenario.is_embedded || self.is_named(scenario)
    }

    /// By its name or its path, and not by a topic or a folder.
    fn is_named(&self, scenario: &Scenario) -> bool {
        self.cases.iter().any(|named| Path::new(named) == Path::new(scenario.selector()))
    }

    /// With the notes for [`Chosen`].
    fn of_kind(&self, kind: Kind) -> Result<(Vec<Scenario>, Vec<String>)> {
        let mut cases = Vec::new();
        let mut notes = Vec::new();
        for scenario in case::select(&self.cases)? {
            let is_named = self.is_named(&scenario);
            let why_not = match (kind, scenario.app().and_then(|app| app.skip.as_ref())) {
                (Kind::OneTurn, _) if scenario.check().is_none() => {
                    "it has no `check` section, so it is no case of one turn; `--app` may run it"
                        .into()
                }
                (Kind::App, Some(why)) if !scenario.is_embedded && !is_named => why.clone(),
                _ => {
                    cases.push(scenario);
                    continue;
                }
            };
            if is_named {
                bail!("{}: {why_not}", scenario.selector());
            } else if !scenario.is_embedded {
                notes.push(format!("left out {}: {why_not}", scenario.path));
            }
        }
        ensure!(
            !cases.is_empty(),
            "none of these scenarios is a case of this kind; `check --list` shows the cases"
        );
        Ok((cases, notes))
    }

    /// Returns a note for each named case that they leave out.
    fn apply_filters(&self, cases: &mut Vec<Scenario>, kind: Kind) -> Result<Vec<String>> {
        for text in &self.filter {
            ensure!(
                cases.iter().any(|scenario| matches(scenario, kind, text)),
                "--filter {text} matches no case; `check --list` shows them"
            );
        }
        let pinned = version::nearest(None);
        let is_kept = |scenario: &Scenario| {
            let is_meant = |text: &String| matches(scenario, kind, text);
            let has_origin =
                |only| CaseResult::waiting(scenario, &pinned).seen == (only == Origin::Seen);
            (self.filter.is_empty() || self.filter.iter().any(is_meant))
                && !self.skip.iter().any(is_meant)
                && self.only.is_none_or(has_origin)
        };
        let left_out = cases.extract_if(.., |scenario| !is_kept(scenario));
        let named = left_out.filter(|scenario| self.is_named(scenario));
        Ok(named
            .map(|one| format!("left out {}, by --filter, --skip or --only", one.selector()))
            .collect())
    }
}

impl Shard {
    fn part_of(self, cases: Vec<Scenario>) -> Result<Vec<Scenario>> {
        let Self { index, parts } = self;
        let count = cases.len();
        ensure!(index <= count, "--shard {index}/{parts} is empty, since the cases number {count}");
        Ok(cases.into_iter().skip(index - 1).step_by(parts).collect())
    }
}

/// Whether its name holds `text`, or it cites that rule.
fn matches(scenario: &Scenario, kind: Kind, text: &str) -> bool {
    let rules = match (kind, scenario.check()) {
        (Kind::OneTurn, Some(check)) => check.rule.0.clone(),
        _ => scenario.rules(&version::nearest(None)),
    };
    scenario.name.contains(text) || rules.iter().any(|rule| rule.id == text)
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    let numbers =
        text.split_once('/').and_then(|(index, parts)| index.parse().ok().zip(parts.parse().ok()));
    match numbers {
        Some((index, parts)) if (1..=parts).contains(&index) => Ok(Shard { index, parts }),
        _ => Err("write I/N, with I from 1 to N"),
    }
}
