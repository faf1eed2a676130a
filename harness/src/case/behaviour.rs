//! What some releases of codex do and others do not, and how to find out from a binary.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{Pattern, Scenario, from_yaml};

const FILE: &str = "behaviours.yaml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Behaviour {
    /// What a codex that has it does, in a sentence.
    does: String,
    /// A scenario that every release gets through, and that needs nothing.
    probe: Value,
    /// The frame that only a codex with the behaviour has sent by then.
    pub shows: Pattern,
    /// For how many seconds after the last step that frame may still come.
    #[serde(default)]
    pub within: u64,
}

impl Behaviour {
    pub fn all() -> &'static BTreeMap<String, Self> {
        static ALL: LazyLock<BTreeMap<String, Behaviour>> = LazyLock::new(|| {
            from_yaml(FILE, include_str!("../../data/behaviours.yaml")).expect("the file is sound")
        });
        &ALL
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().get(name)
    }

    /// A line for each.
    pub fn catalogue() -> String {
        Self::all().iter().map(|(name, one)| format!("\n  {name}: {}", one.does)).collect()
    }

    pub fn probe(&self) -> Result<Scenario> {
        Scenario::read(FILE, &format!("{:#}", self.probe), true)
    }
}
