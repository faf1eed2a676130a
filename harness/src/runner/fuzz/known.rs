//! The failures that a user has listed as expected. They are no findings, and later inputs steer round them.
//!
//! A line of that file says too little to tell its bug from the next. So its case is run, once an input has failed.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;

use super::Part;
use crate::case::{self, Scenario};
use crate::platform::{files, terminal};
use crate::runner::expected::{Entry, ExpectedFailures, Signature};
use crate::runner::{CaseResult, Expired, Job};

/// In one input of so many, all that leads to a known cause may be there.
pub const REVISIT: u32 = 8;

/// The cases are known to fail, so they need not wait long.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct Known {
    file: ExpectedFailures,
    /// Those that are listed, and are built in or have been saved by `fuzz`.
    cases: Vec<Arc<Scenario>>,
    /// What they fail with, by [`crate::runner::Outcome::fault`].
    faults: OnceLock<HashSet<String>>,
}

/// For each known fault that has come up, the features that all its inputs have had.
pub struct Steering<T>(Vec<(String, BTreeSet<T>)>);

impl Known {
    /// `out` is where `fuzz` saves its findings.
    pub fn read(path: &Path, out: &Path) -> Result<Self> {
        let mut cases = case::embedded()?;
        let names = Vec::from_iter(cases.iter().map(|case| &*case.name));
        let file = ExpectedFailures::read_any(path, &names)?;
        cases.retain(|case| file.entry(&case.name).is_some());
        for entry in file.entries().filter(|entry| entry.waived_rule().is_none()) {
            if cases.iter().any(|case| case.name == entry.name) {
                continue;
            }
            let saved = out.join(format!("{}.yaml", entry.name));
            if files::is_occupied(&saved) {
                cases.extend(case::select(&[saved.to_string_lossy().into()])?);
            } else {
                terminal::note(format!(
                    "warning: there is no case `{}` in {} or built in, so only the words in its brackets can excuse a finding",
                    entry.name,
                    out.display()
                ));
            }
        }
        Ok(Self { file, cases: cases.into_iter().map(Arc::new).collect(), faults: OnceLock::new() })
    }

    pub fn lists(&self, name: &str) -> bool {
        self.file.entry(name).is_some()
    }

    /// Runs the listed cases, unless that has been done.
    pub fn learn(&self, part: &Part<'_>) -> Result<()> {
        if self.faults.get().is_some() {
            return Ok(());
        }
        let Part { args, runner, target, .. } = part;
        let can_run = |case: &&Arc<Scenario>| {
            case.applies_to(&target.version) && (args.is_for_app() || case.check().is_some())
        };
        let jobs = self.cases.iter().filter(can_run).map(|case| {
            let job = args.driver_args.job(runner, case.clone(), target, 1);
            Ok(((), Job { short_timeout: Some(SHORT_TIMEOUT), ..job }))
        });
        let mut faults = HashSet::new();
        let ended = runner.each(jobs, |(), result| {
            if result.outcome.verdict.is_failure()
                && self.file.excuses(&result.name, &result.outcome)
            {
                faults.insert(result.outcome.fault());
            }
        });
        self.faults.get_or_init(|| faults);
        Expired::allow(ended).map(drop)
    }

    /// For a failure that has not been shrunk.
    pub fn explains(&self, result: &CaseResult) -> bool {
        self.file.excuses(&result.name, &result.outcome)
            || self.faults.get().is_some_and(|faults| faults.contains(&result.outcome.fault()))
    }

    /// For one that has. Only now can it be held to a line whose case is not at hand.
    pub fn explains_shrunk(&self, result: &CaseResult) -> bool {
        let signature = Signature::of(&result.outcome);
        let is_elsewhere = |entry: &&Entry| self.cases.iter().all(|case| case.name != entry.name);
        self.explains(result)
            || self.file.entries().filter(is_elsewhere).any(|entry| entry.has_signature(&signature))
    }
}

impl<T: Ord + Copy> Steering<T> {
    /// Takes an input that has failed with a known fault.
    pub fn add(&mut self, fault: String, features: BTreeSet<T>) {
        let is_alike = |(own, shared): &&mut (String, BTreeSet<T>)| {
            *own == fault && !shared.is_disjoint(&features)
        };
        match self.0.iter_mut().find(is_alike) {
            Some((_, shared)) => *shared = &*shared & &features,
            None => self.0.push((fault, features)),
        }
    }

    /// What the next input is to do without. A wrong guess fails again, and is then ruled out.
    pub fn avoided(&self, random: &mut Rng) -> Vec<T> {
        let mut avoided = Vec::new();
        for (_, shared) in &self.0 {
            if random.u32(..REVISIT) > 0 {
                avoided.extend(random.choice(shared));
            }
        }
        avoided
    }
}

impl<T> Default for Steering<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

#[test]
fn steering_narrows_down_to_what_each_failure_has() {
    let mut steering = Steering::default();
    steering.add("stuck".into(), [1, 2, 3].into());
    steering.add("stuck".into(), [2, 4].into());
    // The same fault can have a second cause.
    steering.add("stuck".into(), [5].into());
    let mut random = Rng::with_seed(1);
    let draws = Vec::from_iter((0..100).map(|_| steering.avoided(&mut random)));
    assert_eq!(BTreeSet::from_iter(draws.concat()), [2, 5].into());
    assert!(draws.iter().any(|avoided| !avoided.contains(&2)));
}
