//! Keeps somebody else's client to a scenario's script, by changing what it asks of real codex.

use std::collections::HashSet;

use codex_projection::Frame;
use semver::Version;
use serde_json::{Map, Value, json};

use crate::case::{ModelAction, OneOrMany, Scenario, Step};
use crate::codex::survey::{RequestRules, is_experimental};
use crate::protocol::payload::{input_text, tree};
use crate::protocol::side_job::{Signs, wants_data};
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
        let needs_capability = |step: &Step| match step {
            Step::Turn(input) => input.params.contains_key("collaborationMode"),
            _ => false,
        };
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
    pub fn apply(&mut self, bytes: Vec<u8>, state: &mut ConnectionState, model: &Model) -> Vec<u8> {
        let mut frame: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let method = Method::of_frame(&frame);
        let is_initialize = method == Method::Initialize;
        if !(is_initialize || method.drives()) || !frame["params"].is_object() {
            return bytes;
        }
        if !RequestRules::refusals(&self.version, &frame, state.has_capability).is_empty() {
            return bytes;
        }
        let params = &mut frame["params"];
        if is_initialize {
            self.override_initialize(params, state);
        } else {
            if method == Method::TurnStart {
                self.assign_lane(params, state, model);
            }
            self.override_params(method, params);
        }
        frame.to_string().into()
    }

    fn override_initialize(&self, params: &mut Value, state: &mut ConnectionState) {
        // The steps need every notification, so the client's wishes are met on the way down.
        let unwanted =
            params.pointer_mut("/capabilities/optOutNotificationMethods").map(Value::take);
        state.opted_out = serde_json::from_value(json!(unwanted)).unwrap_or_default();
        state.has_capability = is_experimental(params);
        if self.is_experimental {
            params["capabilities"]["experimentalApi"] = true.into();
        }
    }

    /// Has the thread of a `turn/start` play the lane that is due, unless it is for a side job.
    fn assign_lane(&mut self, params: &Value, state: &ConnectionState, model: &Model) {
        let thread = params["threadId"].as_str().unwrap_or_default();
        let text = input_text(&params["input"]);
        let signs = Signs {
            wants_data: wants_data(params),
            is_ephemeral: state.ephemeral.contains(thread),
            is_reworded: self.prompt.as_ref().is_some_and(|prompt| *prompt != text),
        };
        if !signs.is_side_job()
            && let Some(lane) = self.lane.take()
        {
            model.assign_lane(&lane, thread);
        }
    }

    fn override_params(&self, method: Method, params: &mut Value) {
        let Some(params) = params.as_object_mut() else { return };
        params.retain(|key, _| !OVERRIDDEN.contains(&key.as_str()));
        if matches!(method.role(), Role::Start | Role::Resume) {
            params.extend(self.thread.clone());
        } else if method == Method::TurnStart {
            params.extend(self.turn.clone());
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
                if thread["ephemeral"] == true
                    && let Some(id) = thread["id"].as_str()
                {
                    self.ephemeral.insert(id.into());
                }
            }
            _ => {}
        }
        true
    }
}
