//! What a scenario has the client do. `docs/scenarios.md` describes each step.

use std::collections::BTreeMap;

use semver::{Version, VersionReq};
use serde::Deserialize;
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::shorthand::{Abbreviated, short};
use super::{Expect, Need, OneOrMany, Pattern, admits};
use crate::protocol::MAIN;

pub(super) fn main() -> String {
    MAIN.into()
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    Start(#[serde(deserialize_with = "short")] Target),
    Turn(#[serde(deserialize_with = "short")] Input),
    Steer(#[serde(deserialize_with = "short")] Input),
    Interrupt(#[serde(deserialize_with = "short")] Target),
    Compact(#[serde(deserialize_with = "short")] Target),
    Resume(#[serde(deserialize_with = "short")] Target),
    Read(#[serde(deserialize_with = "short")] Target),
    Redrive(#[serde(deserialize_with = "short")] Target),
    Answer(#[serde(deserialize_with = "short")] Answer),
    Request(#[serde(deserialize_with = "short")] AnyRequest),
    /// A frame of the client, exactly as written.
    Send(Value),
    /// A frame of the server, in a synthetic scenario.
    Server(Value),
    Wait(#[serde(deserialize_with = "short")] Pattern),
    Reach(String),
    Release(String),
    Interleave(Vec<String>),
    Stop(Stop),
    Restart(Stop),
    Disconnect,
    Client(String),
    Expect(Box<Expect>),
    When(Branch),
}

/// Steps for some releases of codex only.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub codex: Option<VersionReq>,
    #[serde(default)]
    pub needs: OneOrMany<Need>,
    pub steps: Vec<Spanned<Step>>,
    #[serde(default, rename = "else")]
    pub otherwise: Vec<Spanned<Step>>,
}

impl Branch {
    pub fn taken(&self, codex: &Version) -> &[Spanned<Step>] {
        let is_met = self.codex.as_ref().is_none_or(|wanted| admits(wanted, codex))
            && self.needs.0.iter().all(|need| need.is_met(codex));
        if is_met { &self.steps } else { &self.otherwise }
    }
}

/// What a step waits for after it has sent a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    #[default]
    Result,
    Error,
    /// Nothing: the step ends when the request is sent.
    Later,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Kill,
    Eof,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    #[serde(default = "main")]
    pub thread: String,
    #[serde(default)]
    pub params: Map<String, Value>,
    #[serde(default)]
    pub reply: Reply,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub say: String,
    #[serde(default = "main")]
    pub thread: String,
    /// The approval policy.
    pub approvals: Option<String>,
    #[serde(default)]
    pub params: Map<String, Value>,
    #[serde(default)]
    pub reply: Reply,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    #[serde(default)]
    pub with: Word,
    /// The whole `result`, in place of a word.
    pub result: Option<Value>,
    #[serde(default = "main")]
    pub thread: String,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Word {
    #[default]
    Accept,
    Decline,
    Cancel,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnyRequest {
    pub method: String,
    #[serde(default)]
    pub params: Map<String, Value>,
    /// A name for the thread in the result.
    pub name: Option<String>,
    /// Names for other ids in the result, each with its JSON pointer.
    #[serde(default)]
    pub keep: BTreeMap<String, String>,
    /// Send it even if the pinned schema and the supplement lack the method.
    #[serde(default)]
    pub unchecked: bool,
    #[serde(default)]
    pub reply: Reply,
}

impl Input {
    /// Its `params`, with its approval policy among them.
    pub fn all_params(&self) -> Map<String, Value> {
        let policy =
            self.approvals.as_deref().map(|policy| ("approvalPolicy".into(), policy.into()));
        self.params.clone().into_iter().chain(policy).collect()
    }
}

impl Abbreviated for Target {
    const MAIN_FIELD: &'static str = "thread";
}

impl Abbreviated for Input {
    const MAIN_FIELD: &'static str = "say";
}

impl Abbreviated for Answer {
    const MAIN_FIELD: &'static str = "with";
}

impl Abbreviated for AnyRequest {
    const MAIN_FIELD: &'static str = "method";
}
