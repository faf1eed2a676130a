//! What one version of codex was seen to accept, refuse and answer, beyond what its schema says.
//!
//! `server/live/survey.rs` makes `corpora/<version>/survey.json` by asking real codex.

use std::collections::{BTreeMap, BTreeSet};

use codex_projection::{Body, Record, Side};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::param_site::sites_at;
use super::schema::{Flaw, Schema, Validator};
use super::version::PerVersion;
use super::{param_site, value_rules, version};
use crate::protocol::Exchanges;

pub const FILE: &str = "survey.json";

/// The code of nearly every refusal.
pub const INVALID_REQUEST: i64 = -32600;
pub const INVALID_PARAMS: i64 = -32602;

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    /// The flags that go before `app-server`, and those after it. True if one takes a value.
    pub flags: [BTreeMap<String, bool>; 2],
    /// Every request that codex serves, exported or not.
    pub methods: BTreeMap<String, Quirks>,
}

/// How codex treats one method. The sets hold [spots](param_site).
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Quirks {
    /// What the schema forbids, and codex takes.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub accepts: BTreeSet<String>,
    /// What the schema allows, and codex cannot read.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub refuses: BTreeSet<String>,
    /// What needs the `experimentalApi` capability, and codex's words for it. `/method` is all of it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub experimental: BTreeMap<String, String>,
    /// A valid request's params, and all that codex sent for it. None for a method that calls out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<(Value, Vec<Value>)>,
    /// If the least request is refused and a fuller one is not: the members of the least, and its error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub too_little: Option<(Vec<String>, Value)>,
    /// Its error in each [`ThreadState`] in which it is refused, or only with a certain member set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub errors: BTreeMap<String, Value>,
}

/// What a request's thread or cursor is, if not one that codex can work with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadState {
    Malformed,
    Unknown,
    /// It was saved by another process, and has not been resumed.
    Unloaded,
    /// It has had no turn.
    Fresh,
    Ephemeral,
    BadCursor,
}

/// Why codex would refuse a request, whatever has gone before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: RefusalReason,
    /// Into the frame.
    pub pointer: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalReason {
    NoSuchMethod,
    /// A member is missing, or of the wrong type or form.
    Shape,
    /// A word that this version does not know.
    Word,
    /// It lacks the capability for the method, or for the part that the pointer names.
    Experimental,
    /// Codex can read it, and has a rule of its own against a value.
    Value,
    /// Its input has more text than codex takes.
    TooLong,
}

impl Refusal {
    pub fn code(&self) -> i64 {
        if self.reason == RefusalReason::TooLong { INVALID_PARAMS } else { INVALID_REQUEST }
    }

    /// Whether codex cannot even read the request, and so says that before anything else.
    pub fn is_unreadable(&self) -> bool {
        use RefusalReason::*;
        matches!(self.reason, NoSuchMethod | Shape | Word)
    }
}

/// A version's schema and survey, which together say what it refuses.
pub struct RequestRules {
    codex: String,
    pub schema: &'static Schema,
    validator: Validator<'static>,
    pub survey: Survey,
}

impl RequestRules {
    /// Those of `codex`, or of the built-in version that is nearest to it.
    pub fn nearest(codex: &str) -> &'static Self {
        static SURVEYED: PerVersion<RequestRules> = PerVersion::new(FILE, |codex, survey| {
            let schema = Schema::nearest(Some(codex));
            let survey = serde_json::from_slice(survey)?;
            Ok(RequestRules {
                codex: codex.into(),
                schema,
                validator: Validator::new(schema),
                survey,
            })
        });
        SURVEYED.nearest(codex)
    }

    /// Whether `codex` itself was surveyed.
    pub fn are_known(codex: &str) -> bool {
        Self::nearest(codex).codex == codex
    }

    /// What `codex` has against a request. If that version was not surveyed, it is only what every
    /// built-in one has against it, but for methods and words, which come and go.
    pub fn refusals(codex: &str, request: &Value, has_capability: bool) -> Vec<Refusal> {
        let mut found = Self::nearest(codex).own_objections(request, has_capability);
        if !Self::are_known(codex) {
            found.retain(|one| {
                !matches!(one.reason, RefusalReason::NoSuchMethod | RefusalReason::Word)
            });
            for other in version::having(FILE) {
                let others =
                    Self::nearest(&other.to_string()).own_objections(request, has_capability);
                found.retain(|one| others.iter().any(|other| other.pointer == one.pointer));
            }
        }
        found
    }

    fn own_objections(&self, request: &Value, has_capability: bool) -> Vec<Refusal> {
        let method = request["method"].as_str().unwrap_or_default();
        let objection =
            |reason, pointer: &str, message| Refusal { reason, pointer: pointer.into(), message };
        let Some(quirks) = self.survey.methods.get(method) else {
            let message = format!("Invalid request: unknown variant `{method}`");
            return vec![objection(RefusalReason::NoSuchMethod, "/method", message)];
        };
        let mut found = flaws(&self.validator, request);
        found.retain(|one| {
            sites_at(request, &one.pointer).iter().all(|spot| !quirks.accepts.contains(spot))
        });
        let mut pointers = param_site::pointers(request, "/params");
        for pointer in &pointers {
            if sites_at(request, pointer).iter().any(|spot| quirks.refuses.contains(spot)) {
                let message = format!("Invalid request: codex cannot read the value at {pointer}");
                found.push(objection(RefusalReason::Shape, pointer, message));
            }
        }
        if !has_capability {
            pointers.insert(0, "/method".into());
            for pointer in &pointers {
                let sites = sites_at(request, pointer);
                if let Some(message) = sites.iter().find_map(|spot| quirks.experimental.get(spot)) {
                    found.push(objection(RefusalReason::Experimental, pointer, message.clone()));
                }
            }
        }
        found.extend(value_rules::refusals(request));
        found
    }
}

impl Quirks {
    /// Codex's error for these params on a thread in this state, if it gives one.
    pub fn error(&self, state: ThreadState, params: &Value) -> Option<&Value> {
        let set = params.as_object().into_iter().flatten().filter(|(_, value)| **value == true);
        let mut keys = [format!("{state:?}")]
            .into_iter()
            .chain(set.map(|(key, _)| format!("{state:?} {key}")));
        let error = keys.find_map(|key| self.errors.get(&key))?;
        // The survey's request lacked a member, which says nothing of a thread that exists.
        let is_for_too_little = self.too_little.as_ref().is_some_and(|(_, own)| own == error);
        if is_for_too_little && matches!(state, ThreadState::Fresh | ThreadState::Unloaded) {
            return None;
        }
        Some(error)
    }
}

/// What the schema alone has against a request's params.
pub fn flaws(validator: &Validator<'_>, request: &Value) -> Vec<Refusal> {
    let record =
        Record { t: 0, proc: 0, conn: 0, body: Body::frame(Side::Client, request.to_string()) };
    let found = Exchanges::default()
        .take(0, &record)
        .and_then(|paired| validator.check_one(&paired, request).ok());
    let refusals = found.into_iter().flatten().filter_map(|invalid| {
        let pointer = invalid.pointer.filter(|pointer| pointer.starts_with("/params"))?;
        let is_word =
            invalid.flaw == Flaw::Other && request.pointer(&pointer).is_some_and(Value::is_string);
        let message = format!("Invalid request: {}, at {pointer}", invalid.message);
        Some(Refusal {
            reason: if is_word { RefusalReason::Word } else { RefusalReason::Shape },
            pointer,
            message,
        })
    });
    refusals.collect()
}

/// Whether the params of an `initialize` ask for the experimental methods and fields.
pub fn is_experimental(params: &Value) -> bool {
    params["capabilities"]["experimentalApi"] == true
}
