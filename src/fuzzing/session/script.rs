//! The live scenario that makes real codex do what a plan says, in the syntax of a scenario file.
//!
//! The model waits at a gate before each thing that it does, and the steps wait for every frame that
//! the generator has sent. So codex is in step with the plan, or a wait runs out.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::plan_step::THREADS;

/// The client whose part is generated.
pub(super) const OURS: &str = crate::recording::DEFAULT_CLIENT;

/// A response that reports more tokens than this sets off a compaction.
pub(super) const TOKEN_LIMIT: u64 = 50_000;
pub(super) const REVIEWER: &str = "Play the lane reviewer.";
pub(super) const MOST_RETRIES: u8 = 5;

/// Turns run under the policy `untrusted`, so that codex asks. This makes two commands need no approval.
const ALLOW: &str = r#"mkdir "$CODEX_HOME/rules" &&
    echo 'prefix_rule(pattern=[["true", "false"]], decision="allow")' > "$CODEX_HOME/rules/plan.rules""#;

#[derive(Default)]
pub(super) struct Script {
    lanes: BTreeMap<&'static str, Vec<Vec<Value>>>,
    steps: Vec<Value>,
    client: Option<String>,
    /// For each thread that our client does not hear, another client that does.
    pub watchers: BTreeMap<usize, String>,
    /// How many gates and other clients there have been.
    serial: usize,
    pub needs_socket: bool,
}

impl Script {
    /// A step of this client.
    pub fn step(&mut self, client: &str, step: Value) {
        if self.client.as_deref().unwrap_or(OURS) != client {
            self.steps.push(json!({ "client": client }));
            self.client = Some(client.into());
        }
        self.steps.push(step);
    }

    /// A step that is nobody's.
    pub fn push(&mut self, step: Value) {
        self.steps.push(step);
    }

    pub fn new_client(&mut self) -> String {
        self.serial += 1;
        self.needs_socket = true;
        format!("other{}", self.serial)
    }

    /// Codex calls the model, which waits.
    pub fn call(&mut self, thread: usize) {
        self.lanes.entry(THREADS[thread]).or_default().push(Vec::new());
        self.hold(thread);
    }

    /// The model goes on with these actions.
    pub fn act(&mut self, thread: usize, actions: Value) {
        let response = self.response(thread);
        let gate = response.last().map(|action| action["gate"].clone());
        response.extend(actions.as_array().into_iter().flatten().cloned());
        self.steps.push(json!({ "release": gate }));
    }

    /// What the model says to a review. Its instructions must end in [`REVIEWER`].
    pub fn answer_review(&mut self, text: &str) {
        self.lanes.insert("reviewer", vec![vec![json!({ "done": text })]]);
    }

    /// The model's response stays open.
    pub fn hold(&mut self, thread: usize) {
        self.serial += 1;
        let gate = format!("g{}", self.serial);
        self.response(thread).push(json!({ "gate": gate }));
        self.steps.push(json!({ "reach": gate }));
    }

    pub fn scenario(&self, agents_v2: bool) -> Value {
        let mut config = json!({
            "model_auto_compact_token_limit": TOKEN_LIMIT,
            "model_providers.mock.stream_max_retries": MOST_RETRIES,
            "features.request_permissions_tool": true,
            "features.default_mode_request_user_input": true,
        });
        if agents_v2 {
            config["features.multi_agent_v2"] = true.into()
        } else {
            config["agents.max_depth"] = THREADS.len().into()
        }
        let transport = if self.needs_socket { "ws" } else { "stdio" };
        let allow =
            json!({ "method": "command/exec", "params": { "command": ["sh", "-c", ALLOW] } });
        let steps =
            Vec::from_iter([json!({ "request": allow })].into_iter().chain(self.steps.clone()));
        json!({ "transport": transport, "config": config, "model": self.lanes, "steps": steps })
    }

    fn response(&mut self, thread: usize) -> &mut Vec<Value> {
        let responses = self.lanes.get_mut(THREADS[thread]);
        responses.and_then(|all| all.last_mut()).expect("codex has called the model")
    }
}
