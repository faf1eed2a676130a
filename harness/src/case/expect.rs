//! What a scenario says must hold at one point of its recording.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::OneOrMany;
use crate::protocol::Rule;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    pub rule: OneOrMany<Rule>,

    /// Whose view. By default, that of the client that the steps are driving.
    pub client: Option<String>,
    /// Look only at this thread's rows.
    pub thread: Option<String>,
    /// Look only at messages of these kinds.
    pub kind: Option<OneOrMany<String>>,
    /// Look only at what is degraded for these reasons.
    pub reason: Option<OneOrMany<String>>,
    /// Look only at what is degraded under these methods.
    pub method: Option<OneOrMany<String>>,
    /// Look at the copy kept by a reader that polls after every record.
    #[serde(default)]
    pub polled: bool,

    pub sessions: Option<Vec<Value>>,
    pub threads: Option<Vec<Value>>,
    pub turns: Option<Vec<Value>>,
    pub messages: Option<Vec<Value>>,
    pub approvals: Option<Vec<Value>>,
    pub degraded: Option<Vec<Value>>,
    /// The frames that the reducer has asked to have sent, so far.
    pub sends: Option<Vec<Value>>,
    /// The frames that it would send if told to accept every approval that it has shown.
    pub if_accepted: Option<Vec<Value>>,
    /// The messages have the ids that they have for this other client.
    pub same_ids_as: Option<String>,
    /// What files in the workspace hold; null for one that must not exist.
    #[serde(default)]
    pub files: BTreeMap<String, Option<String>>,
}

impl Expect {
    /// Each list that is described, under its key.
    pub fn lists(&self) -> impl Iterator<Item = (&'static str, &Vec<Value>)> {
        let lists = [
            ("sessions", &self.sessions),
            ("threads", &self.threads),
            ("turns", &self.turns),
            ("messages", &self.messages),
            ("approvals", &self.approvals),
            ("degraded", &self.degraded),
            ("sends", &self.sends),
            ("if_accepted", &self.if_accepted),
        ];
        lists.into_iter().filter_map(|(key, list)| Some((key, list.as_ref()?)))
    }

    pub fn is_empty(&self) -> bool {
        self.lists().next().is_none() && self.same_ids_as.is_none() && self.files.is_empty()
    }
}
