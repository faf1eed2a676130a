use codex_projection::{
    Body, CallError, Commands, Event, Outbox, Reducer, Request, RequestId, Status,
};
use serde_json::{Value, json};

use crate::{Wire, parse, thread};

/// A client with an outbox, on a server that the test plays.
struct Client {
    wire: Wire,
    commands: Commands,
    outbox: Outbox,
    /// The frames that were sent and that the test has not looked at.
    unread: Vec<Value>,
    settled: Vec<(RequestId, Result<String, CallError>)>,
}

impl Client {
    fn new() -> Self {
        Self {
            wire: Wire::new(),
            commands: Commands::new("c"),
            outbox: Outbox::default(),
            unread: Vec::new(),
            settled: Vec::new(),
        }
    }

    fn push(&mut self, build: impl FnOnce(&mut Commands) -> Request) -> RequestId {
        let request = build(&mut self.commands);
        let id = request.id.clone();
        self.outbox.push(request);
        self.take(Vec::new());
        id
    }

    fn submit(&mut self, text: &str) -> RequestId {
        self.push(|commands| commands.submit(&thread(), text).0)
    }

    fn queue(&mut self, text: &str) -> RequestId {
        self.push(|commands| commands.queue(&thread(), text).0)
    }

    fn on_wire(&mut self, happen: impl FnOnce(&mut Wire) -> Vec<Event>) {
        let events = happen(&mut self.wire);
        self.take(events);
    }

    fn take(&mut self, events: Vec<Event>) {
        for event in self.outbox.sift(&events) {
            if let Event::Settled { id, outcome } = event {
                self.settled.push((id, outcome));
            }
        }
        if let Some(frame) = self.outbox.next_frame(&mut self.commands, &self.wire.0) {
            self.unread.push(parse(&frame));
            self.on_wire(|wire| wire.client(frame));
        }
    }

    /// The one frame that was sent since the last look.
    #[track_caller]
    fn sent(&mut self, method: &str) -> Value {
        let methods = Vec::from_iter(self.unread.iter().map(|frame| &frame["method"]));
        assert_eq!(methods, [method]);
        self.unread.remove(0)
    }

    #[track_caller]
    fn accept(&mut self, method: &str, result: Value) -> Value {
        let request = self.sent(method);
        self.on_wire(|wire| wire.server(json!({ "id": request["id"], "result": result })));
        request
    }

    #[track_caller]
    fn refuse(&mut self, method: &str, message: &str) {
        let id = self.sent(method)["id"].take();
        let error = json!({ "code": -32600, "message": message });
        self.on_wire(|wire| wire.server(json!({ "id": id, "error": error })));
    }

    #[track_caller]
    fn accept_resume(&mut self) {
        self.accept("thread/resume", json!({ "thread": { "id": "T" } }));
    }

    fn reconnect(&mut self) {
        self.on_wire(|wire| wire.apply(Body::Open { client: "main".into() }));
    }

    fn queued(&self) -> Vec<&str> {
        self.outbox.queued("T").collect()
    }
}

#[test]
fn a_thread_that_was_closed_or_left_or_never_opened_is_resumed_before_its_next_turn() {
    let losses: [fn(&mut Client); 5] = [
        |client| client.on_wire(|wire| wire.notify("thread/closed", json!({}))),
        |client| {
            client.on_wire(|wire| wire.notify("thread/archived", json!({})));
            client.on_wire(|wire| wire.notify("thread/unarchived", json!({})));
        },
        |client| {
            client.push(|own| own.unchecked("thread/unsubscribe", json!({ "threadId": "T" })));
            client.accept("thread/unsubscribe", json!({}));
        },
        Client::reconnect,
        |client| client.wire = Wire(Reducer::new()),
    ];
    for lose in losses {
        let mut client = Client::new();
        lose(&mut client);
        client.settled.clear();
        let id = client.submit("One.");
        client.accept_resume();
        client.accept("turn/start", json!({}));
        assert_eq!(client.settled, [(id, Ok("{}".into()))]);
        client.submit("Two.");
        client.sent("turn/start");
    }
}

#[test]
fn input_waits_for_the_callers_own_resume() {
    let mut client = Client::new();
    client.reconnect();
    client.push(|commands| commands.resume(&thread()));
    client.submit("One.");
    client.accept_resume();
    client.sent("turn/start");
}

#[test]
fn input_that_finds_no_thread_is_sent_once_more_in_the_same_row() {
    let mut client = Client::new();
    let id = client.submit("One.");
    client.refuse("turn/start", "thread not found: T");
    assert!(client.settled.is_empty() && client.outbox.holds(&id));
    client.accept_resume();
    let statuses = Vec::from_iter(client.wire.session().messages.iter().map(|row| row.status));
    assert_eq!(statuses, [Status::InProgress]);

    client.refuse("turn/start", "thread not found: T");
    assert!(client.unread.is_empty());
    assert!(matches!(&client.settled[..], [(own, Err(CallError::Refused(_)))] if *own == id));
}

#[test]
fn input_whose_resume_is_refused_fails_in_its_row_and_the_next_tries_again() {
    let mut client = Client::new();
    client.reconnect();
    let id = client.submit("One.");
    client.refuse("thread/resume", "thread T already has an active writer");
    client.refuse("turn/start", "thread not found: T");
    assert_eq!(client.wire.session().messages[0].status, Status::Failed);
    let [(own, Err(error))] = &client.settled[..] else { panic!("{:?}", client.settled) };
    assert!(*own == id && error.to_string().contains("active writer"), "{error}");

    client.submit("One.");
    client.accept_resume();
    client.sent("turn/start");
}

#[test]
fn with_no_connection_input_fails_at_once_and_keeps_its_row() {
    let mut client = Client::new();
    client.on_wire(|wire| wire.apply(Body::Exit { code: None, signal: None }));
    let id = client.submit("One.");
    assert_eq!(client.settled, [(id, Err(CallError::Lost))]);
    assert_eq!(client.wire.session().messages[0].status, Status::Undelivered);
}

#[test]
fn what_codex_has_queued_is_listed_until_its_echo_and_has_an_outcome() {
    let mut client = Client::new();
    client.on_wire(|wire| wire.start_turn("first"));
    let (request, submission) = client.commands.queue(&thread(), "Two.");
    client.push(|_| request);
    client.queue("Three.");
    client.accept("thread/queue/add", json!({}));
    client.accept("thread/queue/add", json!({}));
    client.on_wire(|wire| wire.end_turn("first"));
    assert_eq!(client.queued(), ["Two.", "Three."]);

    let echo = json!({ "type": "userMessage", "id": "i", "clientId": submission.client_id });
    client.on_wire(|wire| wire.complete(echo));
    client.on_wire(|wire| wire.end_turn("u"));
    assert_eq!(client.queued(), ["Three."]);
    assert!(client.unread.is_empty());
    assert_eq!(&*client.wire.0.outcome(&submission).unwrap().turn.unwrap().id, "u");
}

#[test]
fn where_codex_has_no_queue_each_message_waits_for_the_turn_before_it() {
    let mut client = Client::new();
    client.on_wire(|wire| wire.start_turn("first"));
    let ids = [client.queue("Two."), client.queue("Three.")];
    client.refuse("thread/queue/add", "Invalid request: unknown variant");
    assert_eq!(client.queued(), ["Two.", "Three."]);

    for (ended, text) in [("first", "Two."), ("Two.", "Three.")] {
        assert!(client.unread.is_empty());
        client.on_wire(|wire| wire.end_turn(ended));
        let request = client.accept("turn/start", json!({ "turn": { "id": text } }));
        assert_eq!(request["params"]["input"][0]["text"], text);
        assert!(client.unread.is_empty());
        client.on_wire(|wire| wire.start_turn(text));
    }
    assert!(client.settled.iter().map(|(id, _)| id).eq(&ids));
    assert!(client.settled.iter().all(|(_, outcome)| outcome.is_ok()));
}

#[test]
fn held_input_waits_for_a_compaction_that_has_not_begun_and_then_for_a_resume() {
    let mut client = Client::new();
    client.push(|commands| commands.compact(&thread()));
    client.accept("thread/compact/start", json!({}));
    client.queue("Two.");
    client.refuse("thread/queue/add", "Invalid request: unknown variant");
    client.on_wire(|wire| wire.start_turn("compaction"));
    client.on_wire(|wire| wire.apply(Body::Exit { code: None, signal: None }));
    client.reconnect();
    assert!(client.unread.is_empty());

    client.push(|commands| commands.resume(&thread()));
    client.accept_resume();
    client.sent("turn/start");
}
