//! Sends single requests to a server, valid or broken in one place, to see what it makes of them.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use codex_projection::surface::Direction;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};

use crate::codex::schema::{NO_SUCH_ID, Sampler, Schema};
use crate::platform::process::Child;
use crate::protocol::Method;
use crate::protocol::connection::Connection;

const TIMEOUT: Duration = Duration::from_secs(20);

/// A valid request that has a value at `pointer`.
pub struct Sample {
    /// Into the request.
    pub pointer: String,
    /// The whole frame.
    pub request: Value,
}

impl Sample {
    pub(super) fn method(&self) -> &str {
        self.request["method"].as_str().unwrap_or_default()
    }

    pub(super) fn value(&self) -> Option<&Value> {
        self.request.pointer(&self.pointer)
    }
}

/// A thread and one of its turns.
pub struct Ids {
    /// The thread's id.
    pub thread: Value,
    /// The turn's id.
    pub turn: Value,
}

impl Ids {
    /// The id of its turn is well-formed, and names none.
    pub(super) fn with_no_turn(thread: Value) -> Self {
        Self { thread, turn: json!(NO_SUCH_ID) }
    }
}

/// A connection to a server that this has started.
pub struct Probe {
    connection: Connection,
    _child: Child,
    sent: u64,
    /// What has come since the latest request was sent.
    pub received: Vec<Value>,
}

impl Probe {
    /// With `capability`, it shakes hands, and that says whether it asks for the experimental parts.
    pub async fn start(mut server: Command, capability: Option<bool>) -> Result<Self> {
        server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        super::environment::fence(&mut server);
        let mut child = Child::spawn(server, true)?;
        let reader = child.process.stdout().take().context("no stdout")?;
        let writer = child.process.stdin().take().context("no stdin")?;
        let mut probe = Self {
            connection: Connection::lines(reader, writer),
            _child: child,
            sent: 0,
            received: Vec::new(),
        };
        if let Some(experimental) = capability {
            let client = json!({ "name": "codex-conform", "version": "0" });
            let capabilities = json!({ "experimentalApi": experimental });
            let params = json!({ "clientInfo": client, "capabilities": capabilities });
            probe.result(Method::Initialize, params).await?;
        }
        Ok(probe)
    }

    /// Sends `request` under an id of its own, and returns the response.
    pub async fn ask(&mut self, request: &Value) -> Result<Value> {
        let mut request = request.clone();
        self.sent += 1;
        request["id"] = json!(self.sent);
        self.received.clear();
        self.connection.outgoing.send(request.to_string()).await?;
        let is_it = |frame: &Value| frame["id"] == request["id"] && frame.get("method").is_none();
        self.until(TIMEOUT, is_it).await.with_context(|| format!("no response came to {request}"))
    }

    pub(super) async fn result(&mut self, method: Method, params: Value) -> Result<Value> {
        let mut response = self.ask(&json!({ "method": method.name(), "params": params })).await?;
        ensure!(response.get("error").is_none(), "{method} was refused: {response}");
        Ok(response["result"].take())
    }

    /// The next frame that `is_it`. None once the server has been silent for `timeout`.
    pub async fn until(
        &mut self,
        timeout: Duration,
        is_it: impl Fn(&Value) -> bool,
    ) -> Option<Value> {
        loop {
            let line =
                tokio::time::timeout(timeout, self.connection.incoming.next()).await.ok()??;
            self.received.push(serde_json::from_slice(&line).ok()?);
            if let Some(frame) = self.received.last().filter(|frame| is_it(frame)) {
                return Some(frame.clone());
            }
        }
    }

    /// Starts a thread, and with `has_turn` runs a turn on it. It returns the ids of both.
    pub async fn thread(&mut self, params: Value, has_turn: bool) -> Result<Ids> {
        let thread = self.result(Method::ThreadStart, params).await?["thread"]["id"].take();
        if !has_turn {
            return Ok(Ids::with_no_turn(thread));
        }
        let input =
            json!({ "threadId": thread, "input": [{ "type": "text", "text": "Say hello." }] });
        let turn = self.result(Method::TurnStart, input).await?["turn"]["id"].take();
        self.end_of_turn(&thread).await?;
        Ok(Ids { thread, turn })
    }

    pub(super) async fn end_of_turn(&mut self, thread: &Value) -> Result<()> {
        let is_end = |frame: &Value| {
            Method::of_frame(frame) == Method::TurnCompleted
                && frame["params"]["threadId"] == *thread
        };
        if !self.received.iter().any(is_end) {
            self.until(TIMEOUT, is_end).await.context("a turn did not end")?;
        }
        Ok(())
    }
}

/// For each method of `schema`, valid requests: the least, and one that reaches each place.
pub fn requests(schema: &Schema, path: &Path) -> Vec<Vec<Sample>> {
    let sampler = Sampler { schema, path: &path.to_string_lossy(), fills_lists: true };
    let methods =
        schema.methods().into_iter().filter(|method| method.direction == Direction::ClientRequest);
    let of_method = methods.map(|method| {
        let places = method.params.map_or(vec![Default::default()], |name| sampler.places(&name));
        let framed = places.into_iter().map(|(at, params)| {
            let request = json!({ "id": 0, "method": method.name, "params": params });
            Sample { pointer: format!("/params{at}"), request }
        });
        framed.collect()
    });
    of_method.collect()
}

/// `request` with each kind of value at `pointer`, with nothing there, and with a member too many.
pub fn variations(request: &Value, pointer: &str) -> Vec<Value> {
    let values = json!([null, true, false, 1, -1, 1u64 << 32, 1.0, "x", "", "/x", "file:///x", NO_SUCH_ID, [], ["x"], {}, { "x": "x" }]);
    let mut values: Vec<_> = values.as_array().into_iter().flatten().cloned().map(Some).collect();
    if let Some(Value::Object(mut members)) = request.pointer(pointer).cloned() {
        members.insert("futureMember".into(), json!(1));
        values.push(Some(members.into()));
    }
    values.into_iter().chain([None]).filter_map(|value| with(request, pointer, value)).collect()
}

/// `request` with `value` at `pointer`, or with no member there.
pub fn with(request: &Value, pointer: &str, value: Option<Value>) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    let mut request = request.clone();
    match value {
        Some(value) => *request.pointer_mut(pointer)? = value,
        None => drop(request.pointer_mut(parent)?.as_object_mut()?.remove(key)),
    }
    Some(request)
}

/// `request`, with values that make sense in place of placeholders: this thread and turn, and a
/// file and a folder in `workspace`, which it makes afresh.
pub fn made_sensible(
    request: &Value,
    Ids { thread, turn }: &Ids,
    workspace: &Path,
) -> Result<Value> {
    let file = workspace.join("file");
    let folder = workspace.join("folder");
    std::fs::write(&file, "Hello.\n")?;
    std::fs::create_dir_all(&folder)?;
    let mut request = request.clone();
    let method = request["method"].as_str().unwrap_or_default().to_lowercase();
    let edit =
        json!({ "keyPath": "hide_agent_reasoning", "value": true, "mergeStrategy": "upsert" });
    for (key, value) in request["params"].as_object_mut().into_iter().flatten() {
        *value = match &**key {
            "threadId" => thread.clone(),
            "turnId" | "expectedTurnId" | "beforeTurnId" => turn.clone(),
            "path" | "sourcePath" if !method.contains("directory") => json!(file),
            "path" | "cwd" => json!(folder),
            "roots" | "extraRoots" if value[0].is_string() => json!([folder]),
            "command" if value.is_array() => json!(["true"]),
            "command" => json!("true"),
            "dataBase64" | "deltaBase64" => json!("eA=="),
            "edits" => json!([edit]),
            "keyPath" | "value" => edit[key].clone(),
            "items" => {
                json!([{ "type": "message", "role": "user", "content": [{ "type": "input_text", "text": "x" }] }])
            }
            _ => continue,
        };
    }
    Ok(request)
}
