//! Sub-agents: their spawns, and what their parents hear of them.

use serde_json::json;

use super::{Alive, Codex, State, turn::TOKENS};
use crate::fuzzing::session::plan_step::THREADS;
use crate::fuzzing::session::{Word, session_state::uuid};

const ACTIVITY: &str = "subAgentActivity";

impl Codex {
    pub(super) fn spawn(&mut self, parent: usize, child: usize, word: Word) -> Alive {
        let is_v2 = self.has(Word::AgentsV2);
        let prompt = format!("Play the lane {}.", THREADS[child]);
        // Unless told otherwise, agents-v2 gives a child a copy of its parent's history.
        let args = json!({ "task_name": THREADS[child], "message": prompt, "fork_turns": "none" });
        let call = json!({ "call": { "tool": "spawn_agent", "args": args } });
        self.script
            .act(parent, json!([if is_v2 { call } else { json!({ "spawn": THREADS[child] }) }]));
        let item = if is_v2 {
            self.activity(child, "started")
        } else {
            self.new_item(
                "collabAgentToolCall",
                json!({ "senderThreadId": uuid(parent), "prompt": prompt }),
            )
        };
        if !is_v2 {
            self.start(parent, item)?;
        }
        let own = &mut self.session.threads[child];
        own.exists = true;
        own.parent = Some(parent);
        self.runtimes[child].is_followed = true;
        self.set_status(child, json!({ "type": "idle" }))?;
        self.runtimes[parent].undeclared = Some((child, item));
        if word == Word::Spawn {
            self.declare(parent)?;
        }
        if !is_v2 {
            let input = self.new_input(prompt);
            self.session.items[input].json["clientId"].take();
            self.runtimes[child].waiting.push(input);
        }
        let turn = uuid(self.number());
        self.begin_turn(child, turn)?;
        self.sample(child)
    }

    /// The parent's spawn completes, if it has not. That comes before anything else that it does.
    pub(super) fn declare(&mut self, parent: usize) -> Alive {
        let Some((child, item)) = self.runtimes[parent].undeclared.take() else { return Some(()) };
        let states = json!({ uuid(child): { "status": "pendingInit", "message": null } });
        let members = if self.has(Word::AgentsV2) {
            json!({})
        } else {
            json!({ "status": "completed", "receiverThreadIds": [uuid(child)], "agentsStates": states })
        };
        if self.has(Word::AgentsV2) && self.quirks.starts_child_activity {
            self.start(parent, item)?;
        }
        self.complete(parent, item, members)?;
        self.session.threads[child].is_known = true;
        self.count_tokens(parent, TOKENS)?;
        self.sample(parent)
    }

    /// A child sends its parent a message, and so names it as a spawn would.
    pub(super) fn report(&mut self, child: usize) -> Alive {
        let item = self.activity(self.session.threads[child].parent?, "interacted");
        self.complete(child, item, json!({}))
    }

    pub(super) fn notify_parent(&mut self, child: usize, status: &str) -> Alive {
        let Some(parent) = self.session.threads[child].parent else { return Some(()) };
        if status == "interrupted" {
            return Some(());
        }
        let is_idle = self.runtimes[parent].state == State::Idle;
        self.runtimes[parent].has_child_news |= !is_idle;
        self.runtimes[parent].has_old_child_news |= is_idle && self.has(Word::AgentsV2);
        if self.has(Word::AgentsV2) && self.quirks.reports_child_end && status == "completed" {
            let item = self.activity(child, "completed");
            self.watch(parent);
            self.start(parent, item)?;
            self.complete(parent, item, json!({}))?;
        }
        Some(())
    }

    fn activity(&mut self, thread: usize, kind: &str) -> usize {
        let line =
            std::iter::successors(Some(thread), |thread| self.session.threads[*thread].parent);
        let names = line
            .filter(|thread| self.session.root(*thread) != *thread)
            .map(|thread| THREADS[thread]);
        let path = names.fold(String::new(), |path, name| format!("/{name}{path}"));
        self.new_item(ACTIVITY, json!({ "kind": kind, "agentThreadId": uuid(thread), "agentPath": format!("/root{path}") }))
    }
}
