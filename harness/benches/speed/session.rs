//! Sessions of any size, in the shapes that codex sends.

use codex_projection::{Body, Header, Record, Recording, Side, corpus, surface::PINNED_VERSION};
use serde_json::{Value, json};

/// The thread of the recording `plain-turn`, whose handshake each session starts with.
pub const ROOT: &str = "00000000-0000-7000-8000-000000000001";

fn id(kind: u8, number: usize) -> String {
    format!("00000000-0000-7000-8{kind:03}-{number:012}")
}

/// About 190 bytes.
pub fn delta(thread: &str, turn: usize, item: usize) -> Value {
    let params = json!({ "threadId": thread, "turnId": id(1, turn), "itemId": format!("msg_{item:08}"), "delta": "word " });
    json!({ "method": "item/agentMessage/delta", "params": params })
}

/// The requests up to the first turn.
pub fn calls() -> [Value; 3] {
    let (client, input) =
        (json!({ "name": "bench", "version": "0" }), json!([{ "type": "text", "text": "Go." }]));
    [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": client } }),
        json!({ "id": 2, "method": "thread/start", "params": {} }),
        json!({ "id": 3, "method": "turn/start", "params": { "threadId": ROOT, "input": input } }),
    ]
}

pub struct Session {
    records: Vec<Record<'static>>,
    /// The real results of `initialize` and `thread/start`.
    results: Vec<Value>,
    conn: u32,
    turn: usize,
    items: usize,
}

impl Session {
    /// In [`Self::with_turns`].
    pub const FRAMES_PER_TURN: usize = 9;

    /// One turn, of messages of 200 deltas.
    pub fn streaming(deltas: usize) -> Self {
        Self::new().in_turn(|session| (0..deltas / 200).for_each(|_| session.message(ROOT, 200)))
    }

    pub fn with_one_message(deltas: usize) -> Self {
        Self::new().in_turn(|session| session.message(ROOT, deltas))
    }

    pub fn with_turns(turns: usize) -> Self {
        (0..turns)
            .fold(Self::new(), |session, _| session.in_turn(|session| session.message(ROOT, 2)))
    }

    /// As a user's would be: no two turns have the same words, and each third has a command.
    pub fn of_a_user(turns: usize) -> Self {
        (0..turns).fold(Self::new(), |session, number| {
            session.in_turn_of(&format!("Question {number}, please."), |session| {
                if number % 3 == 0 {
                    let command = json!({ "type": "commandExecution", "id": format!("call_{number}"), "status": "completed",
                        "command": format!("cat notes-{number}.txt"), "aggregatedOutput": "Some notes.", "exitCode": 0 });
                    session.item(ROOT, "completed", command);
                }
                let answer = json!({ "type": "agentMessage", "id": format!("msg_{number}"), "text": format!("Answer {number}, in full.") });
                session.item(ROOT, "completed", answer);
            })
        })
    }

    /// They all run at once.
    pub fn with_children(count: usize) -> Self {
        Self::new().in_turn(|session| {
            let children: Vec<_> = (0..count).map(|number| id(2, number)).collect();
            for child in &children {
                let spawn = json!({ "type": "collabAgentToolCall", "id": format!("spawn_{child}"), "tool": "spawnAgent",
                    "status": "completed", "senderThreadId": ROOT, "receiverThreadIds": [child], "agentsStates": {} });
                session.item(ROOT, "completed", spawn);
                session.turn_event(child, "started", "inProgress");
            }
            for child in &children {
                session.message(child, 2);
                session.turn_event(child, "completed", "completed");
            }
        })
    }

    /// They are all pending at once.
    pub fn with_approvals(count: usize) -> Self {
        Self::new().in_turn(|session| {
            (0..count).for_each(|number| session.ask(number));
            (0..count).for_each(|number| session.accept(number));
        })
    }

    /// Each follows a lost connection, and has the latest turn in its snapshot.
    pub fn with_resumes(count: usize) -> Self {
        (0..count).fold(Self::new(), |session, number| {
            session.in_turn(|session| {
                session.message(ROOT, 2);
                session.ask(number);
                let said = json!({ "type": "agentMessage", "id": format!("item-{number}"), "text": "word word " });
                session.resume("inProgress", vec![said]);
                session.ask(number);
                session.accept(number);
            })
        })
    }

    /// The client asks for its account again and again, as one that polls does.
    pub fn with_reads(count: usize) -> Self {
        let mut session = Self::with_turns(1);
        for number in 0..count {
            let request = json!({ "id": number + 10, "method": "account/read", "params": {} });
            session.call(request, json!({ "account": null, "requiresOpenaiAuth": false }));
        }
        session
    }

    /// One turn of messages and reasoning, and then a snapshot that has them under other ids, with
    /// adjacent reasoning merged. The client had missed every other message.
    pub fn with_snapshot(count: usize) -> Self {
        let text = |number| format!("This is text {number}.");
        let mut session = Self::new().in_turn(|session| {
            for number in (0..count).filter(|number| *number < count / 2 || number % 2 == 0) {
                let item = match number < count / 2 {
                    true => json!({ "type": "reasoning", "id": id(4, number), "summary": [text(number)], "content": [] }),
                    false => json!({ "type": "agentMessage", "id": id(4, number), "text": text(number) }),
                };
                session.item(ROOT, "completed", item);
            }
        });
        let summary = Vec::from_iter((0..count / 2).map(text));
        let merged =
            json!({ "type": "reasoning", "id": "item-1", "summary": summary, "content": [] });
        let messages = (count / 2..count).map(|number| {
            json!({ "type": "agentMessage", "id": format!("item-{}", number + 2), "text": text(number) })
        });
        session.resume("completed", [merged].into_iter().chain(messages).collect());
        session
    }

    fn resume(&mut self, status: &str, items: Vec<Value>) {
        self.push(Body::Close);
        self.connect();
        let mut result = self.results[1].clone();
        result["thread"]["turns"] =
            json!([{ "id": id(1, self.turn), "status": status, "items": items }]);
        self.call(
            json!({ "id": 2, "method": "thread/resume", "params": { "threadId": ROOT } }),
            result,
        );
    }

    /// Each frame of the client's, and how many of the server's follow it. None if it reconnects.
    pub fn script(&self) -> Option<Vec<(Value, usize)>> {
        let mut script: Vec<(Value, usize)> = Vec::new();
        for record in &self.records {
            match record.frame() {
                Some((Side::Client, _)) => script.push((record.json()?, 0)),
                Some(_) => script.last_mut()?.1 += 1,
                None => {}
            }
        }
        (self.conn == 1).then_some(script)
    }

    pub fn recording(&self) -> Vec<u8> {
        let mut header = Header::new("record");
        header.codex = Some(PINNED_VERSION.into());
        Recording { header, records: self.records.clone() }.to_bytes()
    }

    /// Bare frames, as another tool would log them.
    pub fn log(&self) -> Vec<u8> {
        self.lines(|_| true)
    }

    pub fn server_side(&self) -> Vec<u8> {
        self.lines(|from| from == Side::Server)
    }

    fn lines(&self, is_wanted: fn(Side) -> bool) -> Vec<u8> {
        let frames =
            self.records.iter().filter_map(Record::frame).filter(|(from, _)| is_wanted(*from));
        frames.flat_map(|(_, bytes)| [bytes, b"\n"]).collect::<Vec<_>>().concat()
    }

    fn new() -> Self {
        let real = corpus::file(PINNED_VERSION, "plain-turn.jsonl").expect("it is built in");
        let (real, _) = Recording::parse(real).expect("it is a recording");
        let results =
            real.records.iter().filter_map(|record| record.json()?.get("result").cloned());
        let mut session =
            Self { records: Vec::new(), results: results.collect(), conn: 0, turn: 0, items: 0 };
        session.connect();
        session.call(calls()[1].clone(), session.results[1].clone());
        session
    }

    fn connect(&mut self) {
        self.conn += 1;
        self.push(Body::Open { client: "main".into() });
        self.call(calls()[0].clone(), self.results[0].clone());
        self.say(Side::Client, json!({ "method": "initialized" }));
    }

    fn in_turn(self, during: impl FnOnce(&mut Self)) -> Self {
        self.in_turn_of("Go.", during)
    }

    fn in_turn_of(mut self, prompt: &str, during: impl FnOnce(&mut Self)) -> Self {
        self.turn += 1;
        let turn = json!({ "id": id(1, self.turn), "items": [], "status": "inProgress" });
        let [.., mut request] = calls();
        request["params"]["input"][0]["text"] = prompt.into();
        self.call(request.clone(), json!({ "turn": turn }));
        self.turn_event(ROOT, "started", "inProgress");
        let content = &request["params"]["input"];
        self.item(
            ROOT,
            "completed",
            json!({ "type": "userMessage", "id": id(3, self.turn), "content": content }),
        );
        during(&mut self);
        self.turn_event(ROOT, "completed", "completed");
        self
    }

    fn turn_event(&mut self, thread: &str, event: &str, status: &str) {
        let turn = json!({ "id": id(1, self.turn), "items": [], "status": status });
        self.notify(&format!("turn/{event}"), json!({ "threadId": thread, "turn": turn }));
    }

    fn message(&mut self, thread: &str, deltas: usize) {
        self.items += 1;
        let name = format!("msg_{:08}", self.items);
        let item = |text| json!({ "type": "agentMessage", "id": name, "text": text });
        self.item(thread, "started", item(String::new()));
        let frame = delta(thread, self.turn, self.items).to_string();
        (0..deltas).for_each(|_| self.push(Body::frame(Side::Server, frame.clone())));
        self.item(thread, "completed", item("word ".repeat(deltas)));
    }

    fn item(&mut self, thread: &str, event: &str, item: Value) {
        let params = json!({ "item": item, "threadId": thread, "turnId": id(1, self.turn), format!("{event}AtMs"): 1 });
        self.notify(&format!("item/{event}"), params);
    }

    fn ask(&mut self, number: usize) {
        let params = json!({ "threadId": ROOT, "turnId": id(1, self.turn), "itemId": format!("call_{number}"), "startedAtMs": 1 });
        let method = "item/commandExecution/requestApproval";
        self.say(Side::Server, json!({ "method": method, "id": number, "params": params }));
    }

    fn accept(&mut self, number: usize) {
        self.say(Side::Client, json!({ "id": number, "result": { "decision": "accept" } }));
        self.notify("serverRequest/resolved", json!({ "threadId": ROOT, "requestId": number }));
    }

    fn call(&mut self, request: Value, result: Value) {
        let response = json!({ "id": request["id"], "result": result });
        self.say(Side::Client, request);
        self.say(Side::Server, response);
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.say(Side::Server, json!({ "method": method, "params": params }));
    }

    fn say(&mut self, from: Side, frame: Value) {
        self.push(Body::frame(from, frame.to_string()));
    }

    fn push(&mut self, body: Body<'static>) {
        let t = self.records.len() as u64 * 1000;
        self.records.push(Record { t, proc: 1, conn: self.conn, body });
    }
}
