//! Plays a plan as codex would, following what the corpus shows of it.

use serde_json::{Value, json};

use super::{
    Op,
    truth::{Approval, Item, Thread, Truth, Turn, thread_id, turn_id},
};
use crate::{ApprovalState, Body, Phase, Record, Side, recording::DEFAULT_CLIENT};

const MAX_THREADS: usize = 5;
const COMMAND: &str = "commandExecution";
const COMPACTION: &str = "contextCompaction";
const MESSAGE: &str = "agentMessage";

#[derive(Default)]
pub(super) struct Codex {
    pub records: Vec<Record<'static>>,
    pub truth: Truth,
    old: bool,
    proc: u32,
    conn: u32,
    connected: bool,
    next_call: u64,
    next_request: u64,
    /// For each thread, its message or compaction that is under way.
    streaming: [Option<usize>; MAX_THREADS],
    /// Input that the root has accepted and not echoed.
    steered: Vec<usize>,
}

impl Codex {
    pub fn new(old: bool) -> Self {
        let mut codex = Self { old, proc: 1, ..Self::default() };
        codex.connect();
        let id = codex.call("thread/start", json!({}));
        codex.truth.threads.push(Thread::default());
        codex.send(
            Side::Server,
            json!({ "id": id, "result": { "thread": { "id": thread_id(0) } } }),
        );
        codex
    }

    pub fn play(&mut self, op: Op) {
        let threads = self.truth.threads.len();
        let running =
            |pick: u8| Some(usize::from(pick) % threads).filter(|thread| self.is_running(*thread));
        let quiet = |pick: u8| running(pick).filter(|thread| self.streaming[*thread].is_none());
        match op {
            Op::Submit { client_id, same_text, response_last } if self.connected => {
                self.submit(client_id, same_text, response_last);
            }
            Op::EchoSteer if quiet(0).is_some() && !self.steered.is_empty() => {
                let item = self.steered.remove(0);
                self.complete(0, item);
            }
            Op::Stream(pick) => running(pick).into_iter().for_each(|thread| self.stream(thread)),
            Op::Finish(pick) => running(pick).into_iter().for_each(|thread| {
                let item = self.streaming[thread].take();
                let item = item.unwrap_or_else(|| self.new_item(thread, MESSAGE, "Same.".into()));
                self.complete(thread, item);
            }),
            Op::Retry(pick) => running(pick).into_iter().for_each(|thread| {
                self.streaming[thread].take_if(|item| self.truth.items[*item].kind == MESSAGE);
                self.notify(thread, "error", json!({ "willRetry": true }));
            }),
            Op::Ask(pick) => quiet(pick).into_iter().for_each(|thread| self.ask(thread)),
            Op::Answer { approval, ours } => self.answer(approval, ours),
            Op::Compact(pick) => quiet(pick).into_iter().for_each(|thread| {
                self.streaming[thread] = Some(self.start(thread, COMPACTION));
            }),
            Op::Spawn { parent, v2, declared_late } if self.connected && threads < MAX_THREADS => {
                quiet(parent).into_iter().for_each(|parent| self.spawn(parent, v2, declared_late));
            }
            Op::Interrupt { thread, refused } if self.connected => {
                running(thread).into_iter().for_each(|thread| self.interrupt(thread, refused));
            }
            Op::Fatal(pick) => running(pick).into_iter().for_each(|thread| {
                self.notify(thread, "error", json!({ "willRetry": false }));
                let heard = self.connected;
                let turn = self.turn(thread);
                (turn.fatal, turn.heard_fatal) = (true, turn.heard_fatal || heard);
            }),
            Op::End(pick) => running(pick).into_iter().for_each(|thread| {
                let status = if self.turn(thread).fatal { "failed" } else { "completed" };
                self.end(thread, status);
            }),
            Op::Read(pick) if self.connected => {
                self.snapshot(usize::from(pick) % threads, "thread/read")
            }
            Op::Disconnect => self.disconnect(),
            Op::Kill { recorded } => self.kill(recorded),
            Op::Reconnect if !self.connected => self.reconnect(),
            _ => {}
        }
    }

    fn submit(&mut self, client_id: bool, same_text: bool, response_last: bool) {
        let steers = self.is_running(0);
        if !steers {
            self.truth.threads[0].turns.push(Turn::default());
        }
        let text =
            if same_text { "Again.".into() } else { format!("Input {}.", self.truth.items.len()) };
        let item = self.new_item(0, "userMessage", text.clone());
        (self.truth.items[item].client_id, self.truth.items[item].heard) =
            (client_id, text.clone());
        self.show(0, item);
        let client_id = client_id.then(|| format!("c{item}"));
        let input = json!({ "threadId": thread_id(0), "clientUserMessageId": client_id, "input": [{ "text": text }] });
        let id = self.call("turn/start", input);

        let turn = if steers && self.old {
            format!("phantom{item}")
        } else {
            turn_id(self.truth.items[item].turn)
        };
        let mut response = Some(json!({ "id": id, "result": { "turn": { "id": turn } } }));
        response
            .take_if(|_| !response_last)
            .into_iter()
            .for_each(|frame| self.send(Side::Server, frame));
        if steers {
            self.steered.push(item);
        } else {
            self.notify(0, "turn/started", json!({ "turn": { "id": turn } }));
            self.complete(0, item);
        }
        response.into_iter().for_each(|frame| self.send(Side::Server, frame));
    }

    fn stream(&mut self, thread: usize) {
        let item = self.streaming[thread].unwrap_or_else(|| self.start(thread, MESSAGE));
        self.streaming[thread] = Some(item);
        let streamed = &mut self.truth.items[item];
        if streamed.kind == MESSAGE {
            let word = format!("<{item}.{}>", streamed.text.len());
            streamed.text.push_str(&word);
            if self.connected {
                streamed.heard.push_str(&word);
                self.show(thread, item);
            }
            self.notify(
                thread,
                "item/agentMessage/delta",
                json!({ "itemId": format!("i{item}"), "delta": word }),
            );
        }
    }

    fn ask(&mut self, thread: usize) {
        let item = self.start(thread, COMMAND);
        let approval = Approval {
            thread,
            item,
            rpc_id: self.next_request,
            open: true,
            state: None,
            answered_by_us: false,
            heard_at: 0,
        };
        self.next_request += 1;
        self.truth.approvals.push(approval);
        self.request(self.truth.approvals.len() - 1);
    }

    fn request(&mut self, index: usize) {
        let approval = &mut self.truth.approvals[index];
        if self.connected && approval.state.replace(ApprovalState::Pending).is_none() {
            approval.heard_at = self.records.len();
        }
        let (thread, turn) =
            (thread_id(approval.thread), turn_id(self.truth.items[approval.item].turn));
        let params =
            json!({ "threadId": thread, "turnId": turn, "itemId": format!("i{}", approval.item) });
        let frame = json!({ "id": approval.rpc_id, "method": "item/commandExecution/requestApproval", "params": params });
        self.send(Side::Server, frame);
    }

    fn answer(&mut self, pick: u8, ours: bool) {
        let open = self.open_approvals(None);
        let Some(&index) = open.get(usize::from(pick) % open.len().max(1)) else { return };
        let approval = &mut self.truth.approvals[index];
        let (thread, item, id) = (approval.thread, approval.item, approval.rpc_id);
        if self.streaming[thread].is_some() {
            return;
        }
        approval.open = false;
        if self.connected {
            (approval.state, approval.answered_by_us) = (Some(ApprovalState::Resolved), ours);
        }
        if ours {
            self.send(Side::Client, json!({ "id": id, "result": { "decision": "accept" } }));
        }
        self.notify(thread, "serverRequest/resolved", json!({ "requestId": id }));
        self.complete(thread, item);
    }

    fn spawn(&mut self, parent: usize, v2: bool, declared_late: bool) {
        let child = self.truth.threads.len();
        self.truth.threads.push(Thread {
            parent: Some(parent),
            turns: vec![Turn::default()],
            shown: Vec::new(),
        });
        let start = |codex: &mut Self| {
            codex.notify(child, "turn/started", json!({ "turn": { "id": turn_id(0) } }));
            codex.stream(child);
        };
        if declared_late {
            start(self);
        }
        let item = self.new_item(
            parent,
            if v2 { "subAgentActivity" } else { "collabAgentToolCall" },
            String::new(),
        );
        let mut declaration = self.item(item, &format!("i{item}"));
        declaration["agentThreadId"] = thread_id(child).into();
        (declaration["tool"], declaration["receiverThreadIds"]) =
            ("spawnAgent".into(), json!([thread_id(child)]));
        self.notify(parent, "item/completed", json!({ "item": declaration }));
        self.learn(parent, item);
        if !declared_late {
            start(self);
        }
    }

    fn interrupt(&mut self, thread: usize, refused: bool) {
        let turn = turn_id(self.truth.threads[thread].turns.len() - 1);
        let id =
            self.call("turn/interrupt", json!({ "threadId": thread_id(thread), "turnId": turn }));
        if refused {
            return self.send(Side::Server, json!({ "id": id, "error": { "code": -32600 } }));
        }
        self.send(Side::Server, json!({ "id": id, "result": {} }));
        self.end(thread, "interrupted");
    }

    fn end(&mut self, thread: usize, status: &'static str) {
        let id = turn_id(self.truth.threads[thread].turns.len() - 1);
        self.notify(thread, "turn/completed", json!({ "turn": { "id": id, "status": status } }));
        if self.connected {
            let turn = self.turn(thread);
            (turn.heard_end, turn.believed) = (true, Some(phase(status)));
        }
        for index in self.open_approvals(Some(thread)) {
            let approval = &mut self.truth.approvals[index];
            (approval.open, approval.state) =
                (false, approval.state.and(Some(ApprovalState::Interrupted)));
            let id = approval.rpc_id;
            self.notify(thread, "serverRequest/resolved", json!({ "requestId": id }));
        }
        (self.turn(thread).status, self.streaming[thread]) = (Some(status), None);
        if thread == 0 {
            self.steered.clear();
        }
    }

    fn connect(&mut self) {
        (self.conn, self.connected, self.next_call) = (self.conn + 1, true, 0);
        self.record(Body::Open { client: DEFAULT_CLIENT.into() });
    }

    fn disconnect(&mut self) {
        if std::mem::take(&mut self.connected) {
            self.record(Body::Close);
        }
        for approval in
            self.truth.approvals.iter_mut().filter(|one| one.state == Some(ApprovalState::Pending))
        {
            approval.state = Some(ApprovalState::Interrupted);
        }
    }

    fn kill(&mut self, recorded: bool) {
        self.disconnect();
        // The client hears only of the death of the server that it was last connected to.
        let heard = recorded
            && self
                .records
                .iter()
                .any(|record| record.conn == self.conn && record.proc == self.proc);
        if heard {
            self.record(Body::Exit { code: None, signal: Some(9) });
        }
        for thread in 0..self.truth.threads.len() {
            if self.is_running(thread) {
                self.end(thread, "interrupted");
            }
            for turn in self.truth.threads[thread].turns.iter_mut().filter(|_| heard) {
                turn.believed.get_or_insert(if turn.heard_fatal {
                    Phase::Failed
                } else {
                    Phase::Canceled
                });
            }
        }
        (self.proc, self.next_request) = (self.proc + 1, 0);
    }

    fn reconnect(&mut self) {
        self.connect();
        for thread in 0..self.truth.threads.len() {
            self.snapshot(thread, "thread/resume");
            self.open_approvals(Some(thread)).into_iter().for_each(|index| self.request(index));
        }
    }

    fn snapshot(&mut self, thread: usize, method: &str) {
        let id = self.call(method, json!({ "threadId": thread_id(thread), "includeTurns": true }));
        let (mut turns, mut position) = (Vec::new(), 0);
        for index in 0..self.truth.threads[thread].turns.len() {
            let mut history = self.truth.threads[thread].turns[index].history.clone();
            history.retain(|item| !self.old || self.truth.items[*item].kind != COMMAND);
            let mut items = Vec::new();
            for (place, &item) in history.iter().enumerate() {
                position += 1;
                items.push(self.item(
                    item,
                    &if self.old { format!("item-{position}") } else { format!("i{item}") },
                ));
                let shown = &mut self.truth.threads[thread].shown;
                let position = |item: &usize| shown.iter().position(|one| one == item);
                // Steered input is shown from its submit, which can be before what history has ahead of it.
                let before = history[..place].iter().filter_map(position).max();
                if let Some(next) = history[place..]
                    .iter()
                    .find_map(position)
                    .filter(|next| shown[*next] != item && Some(*next) > before)
                {
                    shown.insert(next, item);
                }
                self.learn(thread, item);
            }
            let turn = &mut self.truth.threads[thread].turns[index];
            let status = turn
                .status
                .map(|status| if self.old && status == "failed" { "completed" } else { status });
            if let Some(status) = status.filter(|_| !turn.heard_end) {
                turn.believed = Some(if turn.heard_fatal { Phase::Failed } else { phase(status) });
            }
            turns.push(json!({ "id": turn_id(index), "status": status.unwrap_or("inProgress"), "items": items }));
        }
        let status = json!({ "type": if self.is_running(thread) { "active" } else { "idle" } });
        let thread = json!({ "id": thread_id(thread), "status": status, "turns": turns });
        self.send(Side::Server, json!({ "id": id, "result": { "thread": thread } }));
    }

    fn new_item(&mut self, thread: usize, kind: &'static str, text: String) -> usize {
        let turn = self.truth.threads[thread].turns.len() - 1;
        let item = Item {
            kind,
            turn,
            client_id: false,
            text,
            heard: String::new(),
            known_completed: false,
        };
        self.truth.items.push(item);
        self.truth.items.len() - 1
    }

    fn start(&mut self, thread: usize, kind: &'static str) -> usize {
        let item = self.new_item(thread, kind, String::new());
        self.notify(
            thread,
            "item/started",
            json!({ "item": self.item(item, &format!("i{item}")) }),
        );
        if self.connected {
            self.show(thread, item);
        }
        item
    }

    fn complete(&mut self, thread: usize, item: usize) {
        self.turn(thread).history.push(item);
        self.notify(
            thread,
            "item/completed",
            json!({ "item": self.item(item, &format!("i{item}")) }),
        );
        if self.connected {
            self.learn(thread, item);
        }
    }

    fn learn(&mut self, thread: usize, item: usize) {
        self.show(thread, item);
        let item = &mut self.truth.items[item];
        (item.known_completed, item.heard) = (true, item.text.clone());
    }

    fn show(&mut self, thread: usize, item: usize) {
        let shown = &mut self.truth.threads[thread].shown;
        if !shown.contains(&item) {
            shown.push(item);
        }
    }

    fn item(&self, index: usize, id: &str) -> Value {
        let Item { kind, text, client_id, .. } = &self.truth.items[index];
        match *kind {
            "userMessage" => {
                json!({ "type": kind, "id": id, "clientId": client_id.then(|| format!("c{index}")), "content": [{ "text": text }] })
            }
            _ => json!({ "type": kind, "id": id, "text": text }),
        }
    }

    fn open_approvals(&self, thread: Option<usize>) -> Vec<usize> {
        let is_open = |one: &Approval| one.open && thread.is_none_or(|thread| one.thread == thread);
        (0..self.truth.approvals.len())
            .filter(|index| is_open(&self.truth.approvals[*index]))
            .collect()
    }

    fn is_running(&self, thread: usize) -> bool {
        self.truth.threads[thread].turns.last().is_some_and(|turn| turn.status.is_none())
    }

    fn turn(&mut self, thread: usize) -> &mut Turn {
        self.truth.threads[thread].turns.last_mut().expect("only a thread with a turn is played")
    }

    fn call(&mut self, method: &str, params: Value) -> u64 {
        self.next_call += 1;
        self.send(
            Side::Client,
            json!({ "id": self.next_call, "method": method, "params": params }),
        );
        self.next_call
    }

    fn notify(&mut self, thread: usize, method: &str, mut params: Value) {
        params["threadId"] = thread_id(thread).into();
        params["turnId"] = turn_id(self.truth.threads[thread].turns.len() - 1).into();
        self.send(Side::Server, json!({ "method": method, "params": params }));
    }

    /// What is sent while the client is away is lost.
    fn send(&mut self, from: Side, frame: Value) {
        if self.connected {
            self.record(Body::frame(from, frame.to_string()));
        }
    }

    fn record(&mut self, body: Body<'static>) {
        self.records.push(Record { t: 0, proc: self.proc, conn: self.conn, body });
    }
}

fn phase(status: &str) -> Phase {
    match status {
        "completed" => Phase::Completed,
        "failed" => Phase::Failed,
        _ => Phase::Canceled,
    }
}
