//! What two versions did differently in the same scenarios.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::trace::{Occurrence, Trace};
use crate::codex::recordings::Recordings;

/// A difference in so many scenarios is reported once, and not under each of them.
const WIDESPREAD: usize = 12;

/// How many lines a scenario gets in the text.
const MAX_LINES: usize = 6;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// How many scenarios both have a recording of.
    compared: usize,
    widespread: Vec<Widespread>,
    pub scenarios: BTreeMap<String, Vec<Difference>>,
    only_old: Vec<String>,
    only_new: Vec<String>,
}

/// How often each version did something.
#[derive(Serialize)]
pub struct Difference {
    method: String,
    what: String,
    old: usize,
    new: usize,
}

#[derive(Serialize)]
struct Widespread {
    #[serde(flatten)]
    difference: OneSided,
    scenarios: Vec<String>,
}

/// Something that one version did, and the other never did.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct OneSided {
    method: String,
    what: String,
    /// `old` or `new`: the one that did it.
    only: &'static str,
}

impl Difference {
    fn one_sided(&self) -> Option<OneSided> {
        let only = match self {
            Self { old: 0, .. } => "new",
            Self { new: 0, .. } => "old",
            _ => return None,
        };
        Some(OneSided { method: self.method.clone(), what: self.what.clone(), only })
    }
}

impl Comparison {
    /// With `used`, it keeps what is about those methods, in the scenarios that take no others to drive.
    pub fn of(old: &Recordings, new: &Recordings, used: Option<&BTreeSet<String>>) -> Result<Self> {
        let is_used = |method: &String| used.is_none_or(|used| used.contains(method));
        let mut found = Self::default();
        for name in BTreeSet::from_iter(old.names.iter().chain(&new.names)) {
            let trace = |recordings: &Recordings| {
                if !recordings.names.contains(name) {
                    return Ok(None);
                }
                recordings.read(name).map(|recording| Some(Trace::of(&recording)))
            };
            match (trace(old)?, trace(new)?) {
                (Some(trace), _) | (None, Some(trace)) if !trace.driven_by.iter().all(is_used) => {}
                (Some(old), Some(new)) => {
                    let mut differences = differences(&old, &new);
                    differences.retain(|difference| is_used(&difference.method));
                    found.scenarios.insert(name.clone(), differences);
                }
                (Some(_), None) => found.only_old.push(name.clone()),
                (None, _) => found.only_new.push(name.clone()),
            }
        }
        found.compared = found.scenarios.len();
        found.gather_widespread();
        Ok(found)
    }

    fn gather_widespread(&mut self) {
        let mut widespread: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for (name, differences) in &self.scenarios {
            for difference in differences.iter().filter_map(Difference::one_sided) {
                widespread.entry(difference).or_default().push(name.clone());
            }
        }
        widespread.retain(|_, scenarios| scenarios.len() >= WIDESPREAD);
        self.scenarios.retain(|_, differences| {
            differences
                .retain(|one| one.one_sided().is_none_or(|one| !widespread.contains_key(&one)));
            !differences.is_empty()
        });
        for (difference, scenarios) in widespread {
            self.widespread.push(Widespread { difference, scenarios });
        }
    }

    /// Empty, or a section with a blank line after it.
    pub fn text(&self, old: &str, new: &str) -> String {
        let mut lines = Vec::new();
        for Widespread { difference: OneSided { what, only, .. }, scenarios } in &self.widespread {
            let codex = if *only == "old" { old } else { new };
            let count = scenarios.len();
            lines.push(format!(
                "  in {count} scenarios, such as {}\n    only {codex}: {what}",
                scenarios[0]
            ));
        }
        for (name, differences) in &self.scenarios {
            lines.push(format!("  {name}"));
            lines.extend(differences.iter().take(MAX_LINES).map(|one| match one {
                Difference { what, old: 0, .. } => format!("    only {new}: {what}"),
                Difference { what, new: 0, .. } => format!("    only {old}: {what}"),
                _ => format!("    {}× on {old}, {}× on {new}: {}", one.old, one.new, one.what),
            }));
            let more = differences.len().saturating_sub(MAX_LINES);
            if more > 0 {
                lines.push(format!("    and {more} more, which --json has"));
            }
        }
        for (codex, names) in [(old, &self.only_old), (new, &self.only_new)] {
            if !names.is_empty() {
                lines.push(format!("  recorded only on {codex}: {}", names.join(", ")));
            }
        }
        if lines.is_empty() {
            return String::new();
        }
        let compared = self.compared;
        format!(
            "Behaviour, in {compared} scenarios (`show NAME --codex-version VERSION` has each session):\n{}\n\n",
            lines.join("\n")
        )
    }
}

fn differences(old: &Trace, new: &Trace) -> Vec<Difference> {
    let all = BTreeSet::from_iter(old.occurrences.keys().chain(new.occurrences.keys()));
    let difference = |occurrence: &Occurrence| {
        let [old, new] =
            [old, new].map(|trace| trace.occurrences.get(occurrence).copied().unwrap_or(0));
        let Occurrence { method, what } = occurrence.clone();
        if old == new { None } else { Some(Difference { method, what, old, new }) }
    };
    let is_sure =
        |one: &&Occurrence| !old.unreliable.contains(one) && !new.unreliable.contains(one);
    all.into_iter().filter(is_sure).filter_map(difference).collect()
}
