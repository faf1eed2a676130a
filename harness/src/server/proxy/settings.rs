//! The few values that a case must set in a client's requests: the model, and where the model uses
//! tools, how those are approved and confined.
//!
//! Only a value that codex takes is replaced, so what it would refuse is still refused.

use std::path::PathBuf;

use semver::Version;
use serde_json::{Map, Value, json};

use super::tasks::Task;
use crate::case::{Scenario, Step};
use crate::codex::survey::{RefusalReason, RequestRules};
use crate::protocol::{Method, Role};
use crate::server::live::{MODEL, PROVIDER};

const BUILT_IN_PROVIDERS: [&str; 5] = [PROVIDER, "openai", "ollama", "lmstudio", "amazon-bedrock"];

/// The three ways to say how far commands may reach.
struct SandboxWords {
    mode: &'static str,
    policy: &'static str,
    permissions: &'static str,
}

const SANDBOXES: [SandboxWords; 3] = [
    SandboxWords {
        mode: "danger-full-access",
        policy: "dangerFullAccess",
        permissions: ":danger-full-access",
    },
    SandboxWords { mode: "workspace-write", policy: "workspaceWrite", permissions: ":workspace" },
    SandboxWords { mode: "read-only", policy: "readOnly", permissions: ":read-only" },
];

pub struct Settings {
    version: String,
    /// What the scenario sets on each thread.
    thread: Map<String, Value>,
    /// What it has set on its latest turn.
    pub turn: Map<String, Value>,
    config: Map<String, Value>,
    uses_tools: bool,
    /// Some of that is experimental, whether or not the client has asked for such things.
    pub needs_capability: bool,
    /// The client may have written providers of its own there.
    config_file: PathBuf,
}

impl Settings {
    pub fn of(source: &Scenario, codex: &Version, tasks: &[Task], config_file: PathBuf) -> Self {
        let mut thread = source.file.thread.clone();
        for step in source.steps(codex) {
            if let Step::Start(target) = &step.value {
                thread.extend(target.params.clone());
            }
        }
        thread.extend(source.file.config.get("model").map(|model| ("model".into(), model.clone())));
        let version = codex.to_string();
        let is_experimental = |method: &str, params: &Map<String, Value>| {
            let request = json!({ "id": 1, "method": method, "params": params });
            let refusals = RequestRules::refusals(&version, &request, false);
            refusals.iter().any(|refusal| refusal.reason == RefusalReason::Experimental)
        };
        let needs_it = |task: &Task| match (task, task.prompt()) {
            (Task::Request(request), _) => is_experimental(&request.method, &request.params),
            (_, Some(prompt)) => is_experimental(Method::TurnStart.name(), &prompt.params),
            _ => false,
        };
        let needs_capability =
            is_experimental(Method::ThreadStart.name(), &thread) || tasks.iter().any(needs_it);
        Self {
            version,
            thread,
            turn: Map::new(),
            config: source.file.config.clone().into_iter().collect(),
            uses_tools: source.uses_tools(),
            needs_capability,
            config_file,
        }
    }

    /// Codex's error for a request that only our own opt-in would let through.
    pub fn refusal_without_capability(&self, request: &Value) -> Option<String> {
        let refusals = RequestRules::refusals(&self.version, request, false);
        let is_only_that = refusals.iter().all(|one| one.reason == RefusalReason::Experimental);
        if is_only_that { refusals.into_iter().next().map(|one| one.message) } else { None }
    }

    /// `arguments` are those of the client's codex, as one text. A side job gets nothing of a chat's turn.
    pub fn apply(&self, request: &mut Value, arguments: &str, is_side_job: bool) {
        let method = Method::of_frame(request);
        let opens_thread =
            matches!(method.role(), Role::Start | Role::Resume) || method == Method::ThreadFork;
        if !opens_thread && ![Method::TurnStart, Method::UpdateSettings].contains(&method) {
            return;
        }
        let is_refused = !RequestRules::refusals(&self.version, request, true).is_empty();
        let Some(params) = request.get_mut("params").and_then(Value::as_object_mut) else { return };
        self.set_model(params, arguments);
        if is_refused {
            return;
        }
        let turn = if opens_thread || is_side_job { &Map::new() } else { &self.turn };
        let mut wanted = match method {
            Method::TurnStart => turn.clone(),
            _ if opens_thread => self.thread.clone(),
            _ => Map::new(),
        };
        if self.uses_tools {
            self.set_policies(params, turn);
        }
        if is_set(params, "permissions") {
            wanted.retain(|key, _| !key.starts_with("sandbox"));
        }
        if let (Some(Value::Object(own)), Some(Value::Object(config))) =
            (params.get("config"), wanted.get_mut("config"))
        {
            *config = own.clone().into_iter().chain(config.clone()).collect();
        }
        params.extend(wanted);
    }

    /// The request that gives a turn from the queue what the case sets on it.
    pub fn update_for_queue(&self, thread: &str) -> Option<Value> {
        let mut params = self.turn.clone();
        params.remove("outputSchema");
        if params.is_empty() {
            return None;
        }
        params.insert("threadId".into(), thread.into());
        Some(params.into())
    }

    /// The model's name decides which tools codex offers it.
    fn set_model(&self, params: &mut Map<String, Value>, arguments: &str) {
        let defined = format!("{arguments} {}", params.get("config").unwrap_or(&Value::Null));
        let is_known = |name: &str| {
            let file = std::fs::read_to_string(&self.config_file).unwrap_or_default();
            let is_in =
                |text: &str| text.split("model_providers").skip(1).any(|one| one.contains(name));
            BUILT_IN_PROVIDERS.contains(&name) || is_in(&defined) || is_in(&file)
        };
        let model = self.thread.get("model").and_then(Value::as_str).unwrap_or(MODEL);
        replace_word(params, "model", |_| true, model);
        replace_word(params, "modelProvider", is_known, PROVIDER);
        let mode = params.get_mut("collaborationMode").and_then(|mode| mode.get_mut("settings"));
        if let Some(Value::Object(settings)) = mode {
            replace_word(settings, "model", |_| true, model);
        }
        let Some(Value::Object(config)) = params.get_mut("config") else { return };
        replace_word(config, "model", |_| true, model);
        replace_word(config, "model_provider", is_known, PROVIDER);
        self.spare_own_keys(config);
    }

    /// A table in a request takes the place of all that the command line has set in it. So such a table
    /// is spelt out as dotted keys, without those that the case sets.
    fn spare_own_keys(&self, config: &mut Map<String, Value>) {
        let provider = format!("model_providers.{PROVIDER}");
        let own = || self.config.keys().chain([&provider]);
        let is_within = |key: &str, table: &str| {
            key.strip_prefix(table).is_some_and(|rest| rest.starts_with('.'))
        };
        let mut entries = Vec::from_iter(std::mem::take(config));
        while let Some((key, value)) = entries.pop() {
            match value {
                _ if own().any(|own| *own == key || is_within(&key, own)) => {}
                Value::Object(table) if own().any(|own| is_within(own, &key)) => entries.extend(
                    table.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)),
                ),
                value => drop(config.insert(key, value)),
            }
        }
    }

    /// Replaces those that the client has set. The others are the case's already.
    fn set_policies(&self, params: &mut Map<String, Value>, turn: &Map<String, Value>) {
        let first_of = |key, config_key| {
            turn.get(key).or(self.thread.get(key)).or(self.config.get(config_key)).cloned()
        };
        let approvals = first_of("approvalPolicy", "approval_policy").unwrap_or("never".into());
        let reviewer = first_of("approvalsReviewer", "approvals_reviewer").unwrap_or("user".into());
        let mode = first_of("sandbox", "sandbox_mode").unwrap_or_default();
        let policy = turn.get("sandboxPolicy").map_or(&Value::Null, |policy| &policy["type"]);
        let by_policy = SANDBOXES.iter().find(|one| policy == one.policy);
        let sandbox = by_policy.or(SANDBOXES.iter().find(|one| mode == one.mode));
        let sandbox = sandbox.unwrap_or(&SANDBOXES[0]);

        let is_mode = |word: &str| SANDBOXES.iter().any(|one| one.mode == word);
        let is_built_in = |word: &str| SANDBOXES.iter().any(|one| one.permissions == word);
        replace_word(params, "sandbox", is_mode, sandbox.mode);
        replace_word(params, "permissions", is_built_in, sandbox.permissions);
        let others = [
            ("approvalPolicy", approvals.clone()),
            ("approvalsReviewer", reviewer),
            ("sandboxPolicy", json!({ "type": sandbox.policy })),
        ];
        for (key, value) in others {
            if is_set(params, key) {
                params.insert(key.into(), value);
            }
        }
        if let Some(Value::Object(config)) = params.get_mut("config") {
            replace_word(config, "sandbox_mode", is_mode, sandbox.mode);
            // The param takes precedence, and allows policies that the setting does not.
            if config.contains_key("approval_policy") {
                params.insert("approvalPolicy".into(), approvals);
            }
        }
    }
}

fn is_set(params: &Map<String, Value>, key: &str) -> bool {
    params.get(key).is_some_and(|value| !value.is_null())
}

fn replace_word(
    members: &mut Map<String, Value>,
    key: &str,
    is_valid: impl Fn(&str) -> bool,
    new: impl Into<Value>,
) {
    if let Some(old) = members.get_mut(key)
        && old.as_str().is_some_and(is_valid)
    {
        *old = new.into();
    }
}
