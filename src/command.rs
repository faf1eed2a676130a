//! Commands. Each returns at once with a frame to send, and changes no row: the reducer learns of
//! a command when its frame is applied, like any other record.

use serde_json::{Value, json};

use crate::{
    ApprovalRow, ClientMessageId, Decision, Reducer, RequestId, ThreadId,
    question::Question,
    surface::{self, Direction},
};

/// Builds the frames of one client. All that it keeps is the next id.
#[derive(Clone, Debug)]
pub struct Commands {
    prefix: String,
    sent: u64,
}

/// A request, ready to send.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a command does nothing until its frame is sent and applied"]
#[non_exhaustive]
pub struct Request {
    /// The id that [`Event::Settled`](crate::Event::Settled) will name.
    pub id: RequestId,
    /// The frame, without a line end.
    pub frame: String,
}

/// A handle on submitted input, for [`Reducer::outcome`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Submission {
    /// The thread that it was sent to.
    pub thread: ThreadId,
    /// Its `clientUserMessageId`.
    pub client_id: ClientMessageId,
    /// The request that carries it.
    pub request: RequestId,
}

/// Why a command has no frame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// Neither the pinned schema nor the supplement has the method.
    #[error("`{0}` is not a known request; `Commands::unchecked` sends it anyway")]
    UnknownMethod(String),
    /// There is no turn to steer or interrupt.
    #[error("thread {0} has no running turn")]
    NoLiveTurn(ThreadId),
    /// There is no turn to take back.
    #[error("thread {0} has no turn to undo")]
    NoTurn(ThreadId),
    /// The approval is answered, resolved or interrupted (APR-6, APR-7).
    #[error("the approval is not waiting for an answer")]
    NotAnswerable,
    /// The approval did not die with its server, or the input of its turn is not known.
    #[error("the approval cannot be re-driven")]
    NotRedrivable,
}

impl Commands {
    /// `prefix` starts each `clientUserMessageId`. Make it unique to this run of the client.
    pub fn new(prefix: &str) -> Self {
        Self { prefix: prefix.to_owned(), sent: 0 }
    }

    /// The first request on a connection. When it has settled, send [`Commands::INITIALIZED`].
    pub fn initialize(&mut self, name: &str, version: &str) -> Request {
        let client = json!({ "name": name, "version": version });
        let capabilities = json!({ "experimentalApi": true });
        self.unchecked("initialize", json!({ "clientInfo": client, "capabilities": capabilities }))
    }

    /// The notification that ends the handshake.
    pub const INITIALIZED: &str = r#"{"method":"initialized"}"#;

    /// Starts a turn with `text`. If one is running, codex steers that one instead.
    pub fn submit(&mut self, thread: &ThreadId, text: &str) -> (Request, Submission) {
        self.submit_with(thread, json!({ "input": text_input(text) }))
    }

    /// As [`Commands::submit`], with any params of `turn/start`.
    pub fn submit_with(&mut self, thread: &ThreadId, params: Value) -> (Request, Submission) {
        self.input("turn/start", thread, params)
    }

    /// Adds `text` to the running turn. Codex refuses it if that turn has ended meanwhile.
    pub fn steer(
        &mut self,
        state: &Reducer,
        thread: &ThreadId,
        text: &str,
    ) -> Result<(Request, Submission), CommandError> {
        let turn =
            state.live_turn(thread).ok_or_else(|| CommandError::NoLiveTurn(thread.clone()))?;
        let params = json!({ "expectedTurnId": turn.id, "input": text_input(text) });
        Ok(self.input("turn/steer", thread, params))
    }

    /// Interrupts the running turn. Its children go on (KID-6).
    pub fn interrupt(
        &mut self,
        state: &Reducer,
        thread: &ThreadId,
    ) -> Result<Request, CommandError> {
        let turn =
            state.live_turn(thread).ok_or_else(|| CommandError::NoLiveTurn(thread.clone()))?;
        Ok(self.unchecked("turn/interrupt", json!({ "threadId": thread, "turnId": turn.id })))
    }

    /// Compacts the context, in a turn of its own. The response is not that turn's end (CMP-2).
    pub fn compact(&mut self, thread: &ThreadId) -> Request {
        self.unchecked("thread/compact/start", json!({ "threadId": thread }))
    }

    /// Subscribes to a thread and fetches its history. Codex sends its open requests again (APR-5).
    pub fn resume(&mut self, thread: &ThreadId) -> Request {
        self.unchecked("thread/resume", json!({ "threadId": thread }))
    }

    /// Asks for a page of the threads that are not archived, newest first. `cursor` is the
    /// `nextCursor` of the page before.
    pub fn list(&mut self, cursor: Option<&str>) -> Request {
        let params = cursor.map_or(json!({}), |cursor| json!({ "cursor": cursor }));
        self.unchecked("thread/list", params)
    }

    /// Archives a thread. That interrupts its turn, and closes it.
    pub fn archive(&mut self, thread: &ThreadId) -> Request {
        self.unchecked("thread/archive", json!({ "threadId": thread }))
    }

    /// Copies a thread's history into a new thread, which is the root of a session of its own.
    pub fn fork(&mut self, thread: &ThreadId) -> Request {
        self.unchecked("thread/fork", json!({ "threadId": thread }))
    }

    /// Takes the latest turn out of codex's history, and leaves the files as they are. The thread's
    /// `historyMode` says which method does that.
    pub fn undo(&mut self, state: &Reducer, thread: &ThreadId) -> Result<Request, CommandError> {
        let turn = state.latest_turn(thread).ok_or_else(|| CommandError::NoTurn(thread.clone()))?;
        Ok(if state.is_paginated(thread) {
            self.unchecked("thread/revert", json!({ "threadId": thread, "beforeTurnId": turn.id }))
        } else {
            self.unchecked("thread/rollback", json!({ "threadId": thread, "numTurns": 1 }))
        })
    }

    /// Starts a review with these instructions, as a turn of the thread itself.
    pub fn review(&mut self, thread: &ThreadId, instructions: &str) -> Request {
        let target = json!({ "type": "custom", "instructions": instructions });
        let params = json!({ "threadId": thread, "target": target, "delivery": "inline" });
        self.unchecked("review/start", params)
    }

    /// Puts `text` in codex's queue, for a turn of its own. It has no row until that turn echoes it.
    /// A codex that has no queue refuses this, and an [`Outbox`](crate::Outbox) copes with that.
    pub fn queue(&mut self, thread: &ThreadId, text: &str) -> (Request, Submission) {
        self.input("thread/queue/add", thread, json!({ "input": text_input(text) }))
    }

    /// The reply to an approval. Apply it before answering again: that is what makes it once only.
    pub fn answer(
        state: &Reducer,
        approval: &ApprovalRow,
        decision: &Decision,
    ) -> Result<String, CommandError> {
        let row = state.approval(approval).filter(|row| row.is_answerable());
        let row = row.ok_or(CommandError::NotAnswerable)?;
        let question = Question::of_method(&row.method).ok_or(CommandError::NotAnswerable)?;
        Ok(format!(
            r#"{{"id":{},"result":{}}}"#,
            row.request_id,
            question.reply(&row.detail, decision)
        ))
    }

    /// Sends the input of a dead approval's turn again, as a new turn (APR-6). Resume first.
    pub fn redrive(
        &mut self,
        state: &Reducer,
        approval: &ApprovalRow,
    ) -> Result<(Request, Submission), CommandError> {
        let row = state.approval(approval).filter(|row| row.redrivable);
        let inputs = state.inputs_behind(row.ok_or(CommandError::NotRedrivable)?);
        let contents = inputs.iter().filter_map(|row| row.detail.get("content")?.as_array());
        let input: Vec<_> = contents.flatten().collect();
        if input.is_empty() {
            return Err(CommandError::NotRedrivable);
        }
        Ok(self.submit_with(&approval.thread, json!({ "input": input })))
    }

    /// Any request that the pinned schema or the supplement has (UNK-6).
    pub fn request(&mut self, method: &str, params: Value) -> Result<Request, CommandError> {
        match surface::method(Direction::ClientRequest, method) {
            Some(_) => Ok(self.unchecked(method, params)),
            None => Err(CommandError::UnknownMethod(method.to_owned())),
        }
    }

    /// Any request at all, such as one that only a newer codex has.
    pub fn unchecked(&mut self, method: &str, params: Value) -> Request {
        self.sent += 1;
        let frame = json!({ "id": self.sent, "method": method, "params": params }).to_string();
        Request { id: self.sent.into(), frame }
    }

    fn input(&mut self, method: &str, thread: &ThreadId, params: Value) -> (Request, Submission) {
        let mut params = match params {
            Value::Object(params) => params,
            _ => Default::default(),
        };
        let own_id = format!("{}-{}", self.prefix, self.sent + 1);
        let client_id =
            params.get("clientUserMessageId").and_then(Value::as_str).unwrap_or(&own_id);
        let client_id = ClientMessageId::from(client_id);
        params.insert("threadId".into(), json!(thread));
        params.insert("clientUserMessageId".into(), json!(client_id));
        let request = self.unchecked(method, params.into());
        let submission =
            Submission { thread: thread.clone(), client_id, request: request.id.clone() };
        (request, submission)
    }
}

fn text_input(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}
