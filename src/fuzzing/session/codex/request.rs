//! Requests that wait for a person: asked, answered, asked again and withdrawn.

use serde_json::{Value, json};

use super::{Alive, Codex, State, turn::TOKENS};
use crate::ApprovalState;
use crate::fuzzing::session::plan_step::THREADS;
use crate::fuzzing::session::session_state::{Approval, COMMAND};
use crate::fuzzing::session::{Word, script::OURS};

const QUESTION: &str = "item/tool/requestUserInput";
const PERMISSIONS: &str = "item/permissions/requestApproval";

impl Codex {
    pub(super) fn ask(&mut self, thread: usize, word: Word) -> Alive {
        let file = format!("file{}", self.number());
        let (method, item) = match word {
            Word::AskFile => {
                ("item/fileChange/requestApproval", Some(self.new_item("fileChange", json!({}))))
            }
            Word::AskPermissions | Word::AskFolder => (PERMISSIONS, None),
            Word::AskQuestion => (QUESTION, None),
            _ => (
                "item/commandExecution/requestApproval",
                Some(self.new_command(&format!("touch {file}"))),
            ),
        };
        let id = item.map_or(json!(format!("call_{file}")), |item| {
            self.session.items[item].json["id"].clone()
        });
        let mut request = self.thread_frame(thread, method, json!({ "itemId": id }));
        let params = &mut request["params"];
        if word == Word::AskFolder {
            params["permissions"] = self.templates.folder_permissions.clone()?;
        }
        let action = model_action(word, &file, params);
        if action["exec"].is_string() {
            for key in ["command", "commandActions"] {
                params[key] = self.session.items[item?].json[key].clone();
            }
        }
        if word == Word::NewDecisions {
            params["availableDecisions"] =
                json!([{ "futureDecision": {} }, "accept", "decline", "cancel"]);
        }
        self.script.act(thread, json!([action]));

        item.map_or(Some(()), |item| self.start(thread, item))?;
        let flag =
            if word == Word::AskQuestion { "waitingOnUserInput" } else { "waitingOnApproval" };
        self.set_status(thread, json!({ "type": "active", "activeFlags": [flag] }))?;
        request["id"] = self.request_id();
        let approval = Approval {
            thread,
            request,
            item,
            is_open: true,
            was_unwatched: false,
            state: None,
            decision: None,
            heard_at: 0,
        };
        self.runtimes[thread].state = State::Asking(self.session.approvals.len());
        self.session.approvals.push(approval);
        self.request(thread)
    }

    pub(super) fn request_id(&mut self) -> Value {
        self.next_request += 1;
        let id = self.next_request - 1;
        if self.has(Word::TextIds) { json!(format!("request-{id}")) } else { json!(id) }
    }

    /// Sends the request that the thread waits on, if any, for the first time or again.
    pub(super) fn request(&mut self, thread: usize) -> Alive {
        let State::Asking(index) = self.runtimes[thread].state else { return Some(()) };
        let is_heard = self.send_awaited(thread, &self.session.approvals[index].request.clone())?;
        let approval = &mut self.session.approvals[index];
        if is_heard && approval.state.replace(ApprovalState::Pending).is_none() {
            approval.heard_at = self.records.len();
        }
        Some(())
    }

    pub(super) fn answer(&mut self, thread: usize, word: Word) -> Alive {
        let State::Asking(index) = self.runtimes[thread].state else { return Some(()) };
        let is_yes = word != Word::Decline;
        let approval = &mut self.session.approvals[index];
        let request = &approval.request;
        let item = approval.item;
        let decision = if is_yes { "accept" } else { "decline" };
        let params = &request["params"];
        let if_yes = |value: Value| if is_yes { value } else { json!({}) };
        let result = match request["method"].as_str() {
            Some(PERMISSIONS) => json!({ "permissions": if_yes(params["permissions"].clone()) }),
            Some(QUESTION) => {
                let question = &params["questions"][0];
                let id = params["questions"][0]["id"].as_str()?;
                json!({ "answers": if_yes(json!({ id: { "answers": [question["options"][0]["label"]] } })) })
            }
            _ => json!({ "decision": decision }),
        };
        let is_grant = is_yes && request["method"] == PERMISSIONS;
        // A live run has its folder elsewhere, so its client makes the answer.
        let step = if params["permissions"]["fileSystem"].is_object() {
            json!({ "answer": { "thread": THREADS[thread], "with": decision } })
        } else {
            json!({ "answer": { "thread": THREADS[thread], "result": result } })
        };
        if word == Word::OtherAccept {
            self.as_watcher(thread, |codex, client| codex.script.step(client, step));
        } else {
            let answer = json!({ "id": request["id"], "result": result });
            approval.decision =
                Some(if request["method"] == QUESTION { "answered" } else { decision });
            self.client_sends(answer);
            self.script.step(OURS, step);
        }
        self.runtimes[thread].has_grant |= is_grant;
        self.resolve(index)?;
        self.set_status(thread, json!({ "type": "active", "activeFlags": [] }))?;
        let status = if is_yes { "completed" } else { "declined" };
        let is_forgotten = !self.quirks.declines_after_a_drop
            && !is_yes
            && self.session.approvals[index].was_unwatched;
        if let Some(item) =
            item.filter(|item| !is_forgotten || self.session.items[*item].kind != COMMAND)
        {
            self.complete(thread, item, json!({ "status": status }))?;
        }
        self.count_tokens(thread, TOKENS)?;
        self.sample(thread)
    }

    /// What a stop does to an open request before the turn ends.
    pub(super) fn abandon(&mut self, index: usize) -> Alive {
        let Approval { thread, item, .. } = self.session.approvals[index];
        match item {
            _ if !self.quirks.declines_on_stop => Some(()),
            Some(item) if self.session.items[item].kind == COMMAND => {
                self.complete(thread, item, json!({ "status": "declined" }))
            }
            Some(_) => Some(()),
            None => {
                self.runtimes[thread].state = State::Sampling;
                self.resolve(index)
            }
        }
    }

    /// Its turn has ended.
    pub(super) fn withdraw(&mut self, index: usize, is_heard: bool) -> Alive {
        let state = &mut self.session.approvals[index].state;
        *state = state.map(|state| if is_heard { ApprovalState::Interrupted } else { state });
        self.resolve(index)
    }

    fn resolve(&mut self, index: usize) -> Alive {
        let Approval { thread, request, .. } = &self.session.approvals[index];
        let frame = self.thread_frame(
            *thread,
            "serverRequest/resolved",
            json!({ "requestId": request["id"] }),
        );
        let is_heard = self.send_awaited(*thread, &frame)?;
        let approval = &mut self.session.approvals[index];
        approval.is_open = false;
        if is_heard && approval.state == Some(ApprovalState::Pending) {
            approval.state = Some(ApprovalState::Resolved);
        }
        Some(())
    }
}

/// What the model must do for real codex to send a request with these params.
fn model_action(word: Word, file: &str, params: &Value) -> Value {
    match word {
        Word::AskFile => json!({ "patch": file }),
        Word::AskPermissions => {
            let args = json!({ "permissions": { "network": params["permissions"]["network"] } });
            json!({ "call": { "tool": "request_permissions", "args": args } })
        }
        Word::AskFolder => {
            let args = json!({ "permissions": { "file_system": { "write": ["out"] } } });
            json!({ "call": { "tool": "request_permissions", "args": args } })
        }
        Word::AskQuestion => {
            let asked = &params["questions"][0];
            let members = ["id", "header", "question", "options"];
            let question = Value::from_iter(members.map(|key| (key, asked[key].clone())));
            json!({ "call": { "tool": "request_user_input", "args": { "questions": [question] } } })
        }
        _ => json!({ "exec": format!("touch {file}") }),
    }
}
