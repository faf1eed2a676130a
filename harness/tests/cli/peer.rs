//! A client that a test drives frame by frame.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Command, Output, Stdio},
};

use serde_json::{Value, json};

pub struct Peer {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// All that the server has sent so far.
    pub heard: Vec<Value>,
}

impl Peer {
    pub fn spawn(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines, heard: Vec::new() }
    }

    pub fn send(&mut self, frame: Value) {
        let line = format!("{frame}\n");
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }

    pub fn until(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = self.lines.next().unwrap_or_else(|| panic!("EOF after {:#?}", self.heard));
            let frame: Value = serde_json::from_str(&line.unwrap()).unwrap();
            self.heard.push(frame.clone());
            if is_it(&frame) {
                return frame;
            }
        }
    }

    pub fn wait(&mut self, method: &str) -> Value {
        self.until(|frame| frame["method"] == method)
    }

    /// The response. The id is a string, as that of no recorded request is.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = format!("{method} {}", self.heard.len());
        self.send(json!({ "id": id, "method": method, "params": params }));
        self.until(|frame| frame["id"] == id)
    }

    pub fn greet(self) -> Self {
        self.greet_with(json!({}))
    }

    pub fn greet_with(mut self, capabilities: Value) -> Self {
        let client = json!({ "name": "test", "version": "1" });
        self.call("initialize", json!({ "clientInfo": client, "capabilities": capabilities }));
        self
    }

    pub fn start_thread(&mut self) -> Value {
        self.call("thread/start", json!({}))["result"]["thread"]["id"].take()
    }

    pub fn say(&mut self, thread: &Value, text: &str) -> Value {
        let input = json!([{ "type": "text", "text": text }]);
        self.call("turn/start", json!({ "threadId": thread, "input": input }))
    }

    pub fn decide(&mut self, decision: &str) {
        let request = self.wait("item/commandExecution/requestApproval");
        self.send(json!({ "id": request["id"], "result": { "decision": decision } }));
    }

    /// The last message before the next end of a turn.
    pub fn reply(&mut self) -> Value {
        self.wait("turn/completed");
        self.last_item("agentMessage")["text"].clone()
    }

    pub fn last_item(&self, kind: &str) -> &Value {
        let mut items = self.heard.iter().map(|frame| &frame["params"]["item"]);
        items.rfind(|item| item["type"] == kind).unwrap()
    }

    pub fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Closes the server's stdin, and waits for its exit.
    pub fn leave(mut self) -> Output {
        drop(self.child.stdin.take());
        self.outlast()
    }

    /// Waits for the server to exit by itself.
    pub fn outlast(mut self) -> Output {
        let _held_open = self.child.stdin.take();
        self.lines.for_each(drop);
        self.child.wait_with_output().unwrap()
    }
}
