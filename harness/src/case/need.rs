//! What a scenario needs of codex, and what is known of each version.
//!
//! A version's *facts* say which needs it meets. A live run finds them out from the binary, and
//! they are saved beside its recordings.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::{PoisonError, RwLock};

use anyhow::{Context, Result};
use codex_projection::corpus::FACTS;
use semver::Version;
use serde::Deserialize;

use super::behaviour::Behaviour;
use crate::codex::schema::Schema;
use crate::codex::store;
use crate::codex::version::PerVersion;
use crate::platform::files;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Need {
    Method(String),
    /// A definition of the schema and a member, variant or word in it, as `drift` names them.
    Field(String),
    Behaviour(String),
    Not(Box<Need>),
}

/// By the name of a method, a field or a behaviour.
pub type Facts = BTreeMap<String, bool>;

static LEARNED: RwLock<BTreeMap<Version, Facts>> = RwLock::new(BTreeMap::new());

static STORED: PerVersion<Facts> =
    PerVersion::new(FACTS, |_, bytes| Ok(serde_json::from_slice(bytes)?));

impl Need {
    /// Where nothing is known of `codex`, the closest built-in version answers for it.
    pub fn is_met(&self, codex: &Version) -> bool {
        if let Self::Not(need) = self {
            return !need.is_met(codex);
        }
        let learned = LEARNED.read().unwrap_or_else(PoisonError::into_inner);
        let learned = learned.get(codex).and_then(|facts| facts.get(self.name()).copied());
        let codex = codex.to_string();
        learned
            .or_else(|| STORED.nearest(&codex).get(self.name()).copied())
            .unwrap_or_else(|| self.is_in(Schema::nearest(Some(&codex))))
    }

    /// Whether `schema` has this method or field.
    pub fn is_in(&self, schema: &Schema) -> bool {
        match self {
            Self::Method(name) => schema.methods().iter().any(|method| method.name == *name),
            Self::Field(name) => name
                .split_once('.')
                .is_some_and(|(definition, path)| schema.shape(definition).has(path)),
            Self::Behaviour(_) | Self::Not(_) => false,
        }
    }

    /// What it is about, without any `not`.
    pub fn subject(&self) -> &Self {
        if let Self::Not(need) = self { need.subject() } else { self }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Method(name) | Self::Field(name) | Self::Behaviour(name) => name,
            Self::Not(need) => need.name(),
        }
    }

    /// A method or a field may be one that only a later codex has, so only its form is checked.
    pub(super) fn validate(&self) -> Result<(), String> {
        match self.subject() {
            Self::Field(name) if !name.contains('.') => Err(format!(
                "write the field `{name}` with its definition, as in `Thread.projectId`"
            )),
            Self::Behaviour(name) if Behaviour::named(name).is_none() => Err(format!(
                "unknown behaviour `{name}`; these can be probed:{}",
                Behaviour::catalogue()
            )),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Method(name) => write!(f, "the method {name}"),
            Self::Field(name) => write!(f, "the field {name}"),
            Self::Behaviour(name) => write!(f, "the behaviour {name}"),
            Self::Not(need) => write!(f, "a codex without {need}"),
        }
    }
}

/// From now on these hold for `codex`.
pub fn learn(codex: &Version, facts: Facts) {
    let mut learned = LEARNED.write().unwrap_or_else(PoisonError::into_inner);
    learned.entry(codex.clone()).or_default().extend(facts);
}

/// Learns the facts that were saved with the recordings in a corpus folder.
pub fn learn_from(folder: &Path) -> Result<()> {
    for name in store::names_in(folder) {
        if let Ok(codex) = name.parse() {
            learn(&codex, saved(&folder.join(name).join(FACTS))?);
        }
    }
    Ok(())
}

/// Adds `facts` to those in a corpus folder.
pub fn save(folder: &Path, codex: &Version, facts: &Facts) -> Result<()> {
    if facts.is_empty() {
        return Ok(());
    }
    let path = folder.join(codex.to_string()).join(FACTS);
    // An old file that cannot be read is just one to replace.
    let mut all = saved(&path).unwrap_or_default();
    all.extend(facts.clone());
    files::write(&path, format!("{:#}\n", serde_json::json!(all)).as_bytes())
}

fn saved(path: &Path) -> Result<Facts> {
    if !path.exists() {
        return Ok(Facts::new());
    }
    serde_json::from_reader(files::open(path)?)
        .with_context(|| format!("cannot read {}", path.display()))
}
