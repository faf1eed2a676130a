//! The library, through its public interface. What the reducer makes of a session is tested by
//! the scenarios; these are the parts that a scenario cannot reach.

mod bounds;
mod commands;
mod events;
mod masking;
mod outbox;
mod recording;
mod wire;

use codex_projection::{Body, Event, Record, Reducer, Session, Side, ThreadId};
use serde_json::{Value, json};

/// A reducer on one connection, with the thread `T` started.
struct Wire(Reducer);

impl Wire {
    fn new() -> Self {
        let mut wire = Self(Reducer::new());
        wire.client(json!({ "id": "start", "method": "thread/start" }));
        wire.server(json!({ "id": "start", "result": { "thread": { "id": "T" } } }));
        wire
    }

    fn apply(&mut self, body: Body) -> Vec<Event> {
        self.0.apply(&Record { t: 0, proc: 1, conn: 1, body }).to_vec()
    }

    fn client(&mut self, frame: impl ToString) -> Vec<Event> {
        self.apply(Body::frame(Side::Client, frame.to_string()))
    }

    fn server(&mut self, frame: impl ToString) -> Vec<Event> {
        self.apply(Body::frame(Side::Server, frame.to_string()))
    }

    fn notify(&mut self, method: &str, mut params: Value) -> Vec<Event> {
        params["threadId"] = "T".into();
        self.server(json!({ "method": method, "params": params }))
    }

    fn start_turn(&mut self, id: &str) -> Vec<Event> {
        self.notify("turn/started", json!({ "turn": { "id": id } }))
    }

    fn end_turn(&mut self, id: &str) -> Vec<Event> {
        self.notify("turn/completed", json!({ "turn": { "id": id, "status": "completed" } }))
    }

    fn complete(&mut self, item: Value) -> Vec<Event> {
        self.notify("item/completed", json!({ "turnId": "u", "item": item }))
    }

    fn session(&self) -> Session {
        self.0.projection().sessions.remove(0)
    }
}

fn thread() -> ThreadId {
    "T".into()
}

fn parse(frame: &str) -> Value {
    serde_json::from_str(frame).unwrap()
}
