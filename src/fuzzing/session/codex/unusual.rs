//! Traffic that a client may never have met. None of it changes what the user should see.

use serde_json::json;

use super::{Alive, Codex};
use crate::Body;
use crate::fuzzing::session::{Word, session_state::uuid};

/// More than a pipe holds.
const STDERR_BYTES: usize = 1 << 20;
const STDERR_LINE: &str = "ERROR codex_core: nothing is wrong. ";

impl Codex {
    pub(super) fn send_unusual(&mut self, thread: usize, word: Word) -> Alive {
        let params =
            json!({ "threadId": uuid(thread), "turnId": self.turn(thread).id, "level": 1 });
        match word {
            Word::NewNotification => {
                self.send_unawaited(
                    thread,
                    &json!({ "method": "future/notification", "params": params }),
                )?;
            }
            Word::NewRequest => {
                let id = self.request_id();
                let request =
                    json!({ "method": "item/future/requestApproval", "id": id, "params": params });
                self.send_unawaited(thread, &request)?;
                self.client_sends(
                    json!({ "id": id, "error": { "code": -32601, "message": "method not found" } }),
                );
            }
            Word::NewItem => {
                let item = self.new_item("futureItem", json!({}));
                self.start(thread, item)?;
                self.complete(thread, item, json!({}))?;
            }
            Word::SparseLimits => {
                let frame = json!({ "method": "account/rateLimits/updated", "params": { "rateLimits": {} } });
                self.send_unawaited(thread, &frame)?;
            }
            Word::GoIdle => {
                self.set_status(thread, json!({ "type": "idle" }))?;
                self.look();
                self.set_status(thread, json!({ "type": "active", "activeFlags": [] }))?;
            }
            Word::StrayTurn => self.stray_turn(thread)?,
            Word::StrayAsk => self.stray_request(thread)?,
            Word::Junk => drop(self.emit("warning: this line is no frame".into())?),
            _ => {
                let line = STDERR_LINE.repeat(256);
                for _ in 0..STDERR_BYTES / line.len() {
                    self.record(Body::Stderr(line.clone().into_bytes().into()));
                }
            }
        }
        Some(())
    }

    /// The child of another client asks for approval, and that client answers.
    fn stray_request(&mut self, thread: usize) -> Alive {
        let child = uuid(self.number());
        let turn = uuid(self.number());
        let id = self.request_id();
        let of_turn = json!({ "params": { "threadId": child, "turn": { "id": turn } } });
        let request = json!({ "id": id, "params": { "threadId": child, "turnId": turn } });
        let resolved = json!({ "params": { "threadId": child, "requestId": id } });
        self.send_unawaited(thread, &self.frame("turn/started", of_turn.clone()))?;
        self.send_unawaited(thread, &self.frame("item/commandExecution/requestApproval", request))?;
        self.look();
        self.send_unawaited(thread, &self.frame("serverRequest/resolved", resolved))?;
        let mut end = self.frame("turn/completed", of_turn);
        end["params"]["turn"]["items"] = json!([]);
        self.send_unawaited(thread, &end).map(drop)
    }

    /// A turn begins on a thread that is nothing to this client.
    fn stray_turn(&mut self, thread: usize) -> Alive {
        let other_thread = uuid(self.number());
        let turn = uuid(self.number());
        let item = json!({ "id": "msg_stray", "text": "A stranger speaks here." });
        let frames = [
            ("turn/started", json!({ "threadId": other_thread, "turn": { "id": turn } })),
            (
                "item/completed agentMessage",
                json!({ "threadId": other_thread, "turnId": turn, "item": item }),
            ),
        ];
        for (key, params) in frames {
            self.send_unawaited(thread, &self.frame(key, json!({ "params": params })))?;
        }
        Some(())
    }
}
