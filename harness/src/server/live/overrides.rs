//! Keeps somebody else's client to a scenario's script, by changing what it asks of real codex.

use std::collections::HashSet;

use codex_projection::Frame;
use semver::Version;
use serde_json::{Map, Value, json};

use crate::case::{ModelAction, OneOrMany, Scenario, Step};
use crate::codex::survey::{RequestRules, is_experimental};
use crate::protocol::payload::{input_text, tree};
use crate::protocol::{Method, Role};
use crate::server::model::Model;

/// The params by which a client could take codex away from the script, or out of its scratch folder.
const OVERRIDDEN: [&str; 11] = [
    "approvalPolicy",
    "approvalsReviewer",
    "collaborationMode",
    "config",
    "cwd",
    "model",
    "modelProvider",
    "permissions",
    "runtimeWorkspaceRoots",
    "sandbox",
    "sandboxPolicy",
];

const SIDE_REPLY: &str = r#"{"title":"A replayed session"}"#;

/// What the scenario wants of the client's next requests.
#[derive(Default)]
pub(super) struct Overrides {
    version: String,
    /// The params that it sets on a thread, and on a turn.
    pub thread: Map<String, Value>,
    pub turn: Map<String, Value>,
    /// The prompt, if an ephemeral thread with any other is for a side job.
    pub prompt: Option<String>,
    /// The lane that the thread of the next prompt plays.
    pub lane: Option<String>,
    /// Its params are experimental, whether or not the client's own are.
    is_experimental: bool,
}

/// What is known of one connection.
#[derive(Default)]
pub(super) struct ConnectionState {
    has_capability: bool,
    opted_out: HashSet<String>,
    ephemeral: HashSet<String>,
}

impl Overrides {
    pub fn of(source: &Scenario, codex: &Version) -> Self {
        let needs_capability = |step: &Step| matches!(step, Step::Turn(input) if input.params.contains_key("collaborationMode"));
        let is_experimental = source.steps(codex).iter().any(|step| needs_capability(&step.value));
        Self {
            version: codex.to_string(),
            thread: source.file.thread.clone(),
            is_experimental,
            ..Self::default()
        }
    }

    /// Has the model answer side jobs, such as a title.
    pub fn script_side_jobs(model: &Model) {
        model.set_default_responses(&[OneOrMany(vec![ModelAction::Say(SIDE_REPLY.into())])]);
    }

    /// A frame of the client as codex is to get it. What codex would refuse stays as it is, so that it does.
    pub fn apply(
        &mut self,
        bytes: Vec<u8>,
        connection_state: &mut ConnectionState,
        model: &Model,
    ) -> Vec<u8> {
        let mut frame: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let method = Method::of_frame(&frame);
        let is_valid = || {
            RequestRules::objections(&self.version, &frame, connection_state.has_capability)
                .is_empty()
        };
        if !((method.drives() || method == Method::Initialize)
            && frame["params"].is_object()
            && is_valid())
        {
            return bytes;
        }
        self.override_params(method, &mut frame["params"], connection_state, model);
        frame.to_string().into()
    }

    fn override_params(
        &mut self,
        method: Method,
        params: &mut Value,
        connection_state: &mut ConnectionState,
        model: &Model,
    ) {
        if method == Method::Initialize {
            // The steps need every notification, so the client's wishes are met on the way down.
            let unwanted =
                params.pointer_mut("/capabilities/optOutNotificationMethods").map(Value::take);
            connection_state.opted_out =
                serde_json::from_value(json!(unwanted)).unwrap_or_default();
            connection_state.has_capability = is_experimental(params);
            if self.is_experimental {
                params["capabilities"]["experimentalApi"] = true.into();
            }
            return;
        }
        let thread = params["threadId"].as_str().unwrap_or_default();
        let is_reworded =
            self.prompt.as_ref().is_some_and(|prompt| *prompt != input_text(&params["input"]));
        let is_side_job = connection_state.ephemeral.contains(thread)
            && (params["outputSchema"].is_object() || is_reworded);
        if let Some(lane) = self.lane.take_if(|_| method == Method::TurnStart && !is_side_job) {
            model.assign_lane(&lane, thread);
        }
        let Some(params) = params.as_object_mut() else { return };
        params.retain(|key, _| !OVERRIDDEN.contains(&&**key));
        match method.role() {
            Role::Start | Role::Resume => params.extend(self.thread.clone()),
            _ if method == Method::TurnStart => params.extend(self.turn.clone()),
            _ => {}
        }
    }
}

impl ConnectionState {
    /// Takes a frame of codex, and says whether the client wants it.
    pub fn observe(&mut self, bytes: &[u8]) -> bool {
        match Frame::parse(bytes) {
            Ok(Frame::Notification { method, .. }) => return !self.opted_out.contains(&*method),
            Ok(Frame::Response { outcome: Ok(result), .. }) => {
                let thread = &tree(result)["thread"];
                self.ephemeral.extend(
                    thread["id"].as_str().filter(|_| thread["ephemeral"] == true).map(Into::into),
                );
            }
            _ => {}
        }
        true
    }
}
