//! Routes each frame between a client's connections and codex. It does no I/O, and never waits.
//!
//! ```text
//! client ─► paths, settings ─► transforms ─► follower ─► codex
//! client ◄─ hold ◄──────────── transforms ◄─ follower ◄─ codex
//! ```

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use codex_projection::{Body, Side};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::follower::Follower;
use super::frame::{Frame, Kind, OpenRequests};
use super::hold::Hold;
use super::paths::Paths;
use super::settings::Settings;
use super::tasks::Task;
use super::threads::Threads;
use super::transforms::Transforms;
use crate::codex::survey::{INVALID_REQUEST, is_experimental};
use crate::platform::process::Exit;
use crate::protocol::{Method, Names, Role};
use crate::server::Ending;
use crate::server::live::Environment;

/// The ids of the proxy's own requests start with this.
const OWN_ID: &str = "codex-conform-";

pub struct Traffic {
    pub environment: Arc<Environment>,
    pub follower: Follower,
    pub transforms: Transforms,
    pub hold: Hold,
    pub settings: Settings,
    pub paths: Paths,
    pub threads: Threads,
    /// A user breaks the connections. With none, the follower's own place says when.
    pub has_user: bool,
    pub links: BTreeMap<u32, Link>,
    pub requests: Requests,
}

#[derive(Default)]
pub struct Requests {
    open: OpenRequests,
    own_count: usize,
    /// The response to the proxy's latest request.
    pub own_response: Option<Value>,
    /// The latest that codex has refused of its own accord, unless it has accepted one like it since.
    pub refused: Option<Refusal>,
    /// A file of the user's for want of which codex has refused a request.
    pub missed_file: Option<String>,
}

#[derive(Clone)]
pub struct Refusal {
    pub method: Method,
    pub message: String,
}

/// One connection of the client, and codex's end of it.
pub struct Link {
    /// None once the client has left.
    to_codex: Option<UnboundedSender<Vec<u8>>>,
    to_client: UnboundedSender<Output>,
    /// Those of its codex, as one text.
    arguments: String,
    /// How many outputs the client has yet to be given.
    pub unwritten: usize,
    /// Answers of the client that wait until codex has taken another client's.
    early_answers: Vec<Frame>,
    is_initialized: bool,
    has_capability: bool,
    opted_out: HashSet<String>,
}

pub enum Output {
    Frame(Box<Frame>),
    End(Ending),
}

impl Link {
    pub fn new(
        to_codex: UnboundedSender<Vec<u8>>,
        to_client: UnboundedSender<Output>,
        arguments: String,
    ) -> Self {
        Self {
            to_codex: Some(to_codex),
            to_client,
            arguments,
            unwritten: 0,
            early_answers: Vec::new(),
            is_initialized: false,
            has_capability: false,
            opted_out: HashSet::new(),
        }
    }

    /// The client is first given all that has passed.
    pub fn end(self, ending: Ending) {
        let _ = self.to_client.send(Output::End(ending));
    }

    fn send_to_codex(&self, frame: &[u8]) {
        if let Some(to_codex) = &self.to_codex {
            let _ = to_codex.send(frame.into());
        }
    }

    fn send_early_answers(&mut self) {
        for answer in std::mem::take(&mut self.early_answers) {
            self.send_to_codex(answer.bytes());
        }
    }

    /// The case needs every notification, so those that the client declines are dropped on the way to it.
    fn take_initialize(&mut self, params: &mut Value, needs_capability: bool) {
        if self.is_initialized || !params.is_object() {
            return;
        }
        if let Some(methods) = params.pointer_mut("/capabilities/optOutNotificationMethods")
            && let Ok(opted_out) = serde_json::from_value(methods.clone())
        {
            self.opted_out = opted_out;
            *methods = json!([]);
        }
        self.has_capability = is_experimental(params);
        let capabilities = &mut params["capabilities"];
        if needs_capability && (capabilities.is_object() || capabilities.is_null()) {
            capabilities["experimentalApi"] = true.into();
        }
    }
}

impl Traffic {
    pub fn open(&mut self, conn: u32, link: Link) {
        self.links.insert(conn, link);
        self.transforms.open(conn);
    }

    pub fn take_clients(&mut self, conn: u32, bytes: Vec<u8>) {
        if !self.links.contains_key(&conn) || self.due_break().is_some() {
            return;
        }
        let mut frame = Frame::new(conn, Body::frame(Side::Client, bytes));
        if frame.kind == Kind::Request {
            if let Some(refusal) = self.refusal_of(&frame) {
                return self.deliver(vec![refusal]);
            }
            self.adapt_request(&mut frame);
        }
        frame.is_aside = self.threads.is_aside(frame.thread());
        let passed = self.transforms.pass_to_codex(frame, &self.names());
        if let Some(mut frame) = passed.to_codex {
            self.requests.open.pair(&mut frame);
            self.follower.take_frame(&frame);
            self.send_or_delay(frame);
        }
        self.pass_on(passed.to_client);
    }

    pub fn take_codexs(&mut self, conn: u32, bytes: Vec<u8>) {
        if self.due_break().is_some() {
            return;
        }
        let Some(link) = self.links.get_mut(&conn) else { return };
        let mut frame = Frame::new(conn, Body::frame(Side::Server, bytes));
        if frame.json["id"].as_str().is_some_and(|id| id.starts_with(OWN_ID)) {
            self.requests.own_response = Some(frame.json);
            return;
        }
        self.requests.open.pair(&mut frame);
        link.is_initialized |= frame.method() == Method::Initialize && frame.is_result();
        if frame.method() == Method::Resolved {
            link.send_early_answers();
        }
        frame.is_aside =
            self.threads.is_aside(frame.thread()) && frame.method() != Method::ThreadStart;
        self.threads.take_codexs(&frame, self.follower.is_running(frame.thread()));
        if let Some(lane) = self.follower.lane_after(&frame)
            && !self.environment.model.threads().contains_key(lane)
        {
            self.environment.model.assign_lane(lane, frame.thread());
        }
        self.note_refusal(&frame);
        self.follower.take_frame(&frame);
        self.paths.restore(&mut frame);
        let frames = self.transforms.pass_to_client(frame, &self.names());
        self.pass_on(frames);
    }

    /// Sends a request of the proxy's own as if the client had, and says if it has a connection for that.
    pub fn send_own(&mut self, conn: Option<u32>, method: &str, params: Value) -> bool {
        let is_usable = |(own, link): &(&u32, &Link)| {
            conn.is_none_or(|conn| conn == **own) && link.is_initialized && link.to_codex.is_some()
        };
        let Some((_, link)) = self.links.iter().rfind(is_usable) else { return false };
        self.requests.own_count += 1;
        self.requests.own_response = None;
        let id = format!("{OWN_ID}{}", self.requests.own_count);
        link.send_to_codex(
            json!({ "id": id, "method": method, "params": params }).to_string().as_bytes(),
        );
        true
    }

    /// Codex's stdin closes.
    pub fn take_clients_end(&mut self, conn: u32) {
        if let Some(link) = self.links.get_mut(&conn) {
            link.to_codex = None;
        }
    }

    pub fn remove(&mut self, conn: u32) -> Option<Link> {
        self.hold.close(conn);
        self.transforms.close(conn);
        self.requests.open.forget(conn);
        self.links.remove(&conn)
    }

    /// No frame passes on the links that it returns.
    pub fn begin_break(&mut self) -> Vec<Link> {
        let conns = Vec::from_iter(self.links.keys().copied());
        conns.into_iter().filter_map(|conn| self.remove(conn)).collect()
    }

    /// `task` is the one that the break stands for.
    pub fn end_break(&mut self, task: Option<usize>, is_death: bool) {
        self.hold.take_break();
        self.follower.take_break(task);
        self.requests.refused = None;
        if is_death {
            self.transforms.take_death();
        }
    }

    /// For a client with no user: how its connections are now to end.
    pub fn due_break(&self) -> Option<Option<Exit>> {
        let exit = self.transforms.due_exit();
        match self.follower.task() {
            _ if self.has_user => None,
            Some(Task::Break(own)) => Some(exit.or(*own)),
            // Codex first gets as far as it had in the scenario, unless that takes the client.
            None if exit.is_some() => Some(exit),
            Some(Task::Client(_)) if exit.is_some() && self.unanswered().is_none() => Some(exit),
            _ => None,
        }
    }

    /// A request that the session cannot go on without, and that codex has yet to respond to.
    pub fn unanswered(&self) -> Option<Method> {
        let mut methods = self.requests.open.of_client().map(Method::of);
        // Codex may rightly leave a stop unanswered.
        methods.find(|method| {
            (method.drives() && *method != Method::TurnInterrupt) || *method == Method::Initialize
        })
    }

    /// Whether the client has taken all that has been passed to it.
    pub fn is_written(&self) -> bool {
        self.links.values().all(|link| link.unwritten == 0)
    }

    pub fn names(&self) -> Names {
        self.threads.names(&self.environment.model.threads())
    }

    /// Goes on after anything but a frame has changed.
    pub fn advance(&mut self) {
        let released = self.hold.release(&self.environment.model.threads());
        self.deliver(released);
        self.follower.advance(&self.environment.model, &self.names(), self.is_paused());
    }

    /// Whether nothing is to set codex going, since the client's view is being looked at.
    pub fn is_paused(&self) -> bool {
        self.hold.is_pausing(&self.environment.model.threads())
    }

    /// A client with no user answers at once. That must not race the answer that the case is about.
    fn send_or_delay(&mut self, frame: Frame) {
        let is_early = !self.has_user && self.follower.is_early_answer(&frame, &self.names());
        let Some(link) = self.links.get_mut(&frame.conn()) else { return };
        if is_early {
            link.early_answers.push(frame);
        } else {
            link.send_to_codex(frame.bytes());
        }
    }

    fn pass_on(&mut self, frames: Vec<Frame>) {
        let lanes = self.environment.model.threads();
        for frame in frames {
            let passing = self.hold.push(frame, &lanes);
            self.deliver(passing);
        }
        self.advance();
    }

    fn deliver(&mut self, frames: Vec<Frame>) {
        for frame in frames {
            let Some(link) = self.links.get_mut(&frame.conn()) else { continue };
            if frame.kind != Kind::Notification || !link.opted_out.contains(&frame.subject.method) {
                link.unwritten += 1;
                let _ = link.to_client.send(Output::Frame(frame.into()));
            }
        }
    }

    fn refusal_of(&self, request: &Frame) -> Option<Frame> {
        let link = &self.links[&request.conn()];
        if !self.settings.needs_capability || link.has_capability || !link.is_initialized {
            return None;
        }
        let message = self.settings.refusal_without_capability(&request.json)?;
        let error = json!({ "code": INVALID_REQUEST, "message": message });
        let refusal = json!({ "id": request.json["id"], "error": error }).to_string();
        Some(Frame::new(request.conn(), Body::frame(Side::Server, refusal)))
    }

    fn adapt_request(&mut self, request: &mut Frame) {
        let is_side_job = request.is_input() && !self.take_input(request);
        let Some(link) = self.links.get_mut(&request.conn()) else { return };
        let is_initialize = request.method() == Method::Initialize;
        let mut hidden_file = None;
        request.change(|record| {
            record.edit(|json| {
                let Some(params) = json.get_mut("params") else { return };
                hidden_file = self.paths.confine(params);
                if is_initialize {
                    link.take_initialize(params, self.settings.needs_capability);
                }
                self.settings.apply(json, &link.arguments, is_side_job);
            })
        });
        request.subject.hidden_file = hidden_file;
    }

    /// Says whether it is the user's prompt, in its chat.
    fn take_input(&mut self, input: &Frame) -> bool {
        let model = &self.environment.model;
        let prompt = self.follower.prompt_of(input);
        let is_users = self.threads.take_input(input, prompt, model);
        match prompt {
            Some(prompt) if is_users => self.settings.turn.clone_from(&prompt.params),
            _ => {
                if !self.follower.is_running(input.thread()) {
                    model.answer_plainly(input.thread());
                }
                return false;
            }
        }
        if input.method() == Method::QueueAdd
            && let Some(params) = self.settings.update_for_queue(input.thread())
        {
            self.send_own(Some(input.conn()), Method::UpdateSettings.name(), params);
        }
        true
    }

    fn note_refusal(&mut self, frame: &Frame) {
        if frame.kind != Kind::Response {
            return;
        }
        if frame.subject.hidden_file.is_some() && !frame.is_result() {
            self.requests.missed_file.clone_from(&frame.subject.hidden_file);
        }
        let method = frame.method();
        let role = method.role();
        let is_known = self.environment.model.threads().values().any(|own| own == frame.thread());
        // Input that a running turn cannot take may stay in the transcript.
        let begins_turn = role == Role::Input
            && method != Method::TurnSteer
            && !self.follower.is_running(frame.thread());
        let matters = role == Role::Start || (is_known && (role == Role::Resume || begins_turn));
        if !matters {
            return;
        }
        let refused = &mut self.requests.refused;
        if frame.is_result() {
            refused.take_if(|refusal| refusal.method.role() == role);
        } else if !self.follower.expects_refusal(role) && refused.is_none() {
            let message = frame.json["error"]["message"].as_str().unwrap_or_default().into();
            *refused = Some(Refusal { method, message });
        }
    }
}
