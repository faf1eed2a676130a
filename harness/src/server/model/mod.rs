//! The scripted model: a Responses API server on loopback.

mod plain;
mod response;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use self::response::Responder;
use crate::case::OneOrMany;
pub use crate::case::model_script::{ModelAction, ModelScript};
use crate::protocol::MAIN;

/// A child's first request holds its spawn message, which is this and then its lane.
const LANE_MARKER: &str = "Play the lane ";

/// A running model. It stops when this is dropped.
pub struct Model {
    address: SocketAddr,
    state: watch::Sender<ModelState>,
    _server: JoinSet<io::Result<()>>,
}

/// What the model and the steps both see.
#[derive(Default)]
pub struct ModelState {
    /// The thread id of each lane that has one.
    pub threads: BTreeMap<String, String>,
    /// What codex asked that the script has no answer to.
    pub problem: Option<String>,
    unplayed: BTreeMap<String, VecDeque<Vec<ModelAction>>>,
    played: BTreeMap<String, usize>,
    gates: BTreeMap<String, Gate>,
    /// What a thread plays if it is no lane.
    default_responses: Option<VecDeque<Vec<ModelAction>>>,
    /// How many plain answers it has given, if it gives those for what the script lacks.
    plain_answers: Option<usize>,
    /// The threads whose next request is not the script's to answer.
    unscripted: BTreeSet<String>,
}

/// One response of the script.
struct ScriptedResponse {
    lane: String,
    /// Within its lane, from 1.
    number: usize,
    actions: Vec<ModelAction>,
}

#[derive(Default)]
struct Gate {
    reached: usize,
    released: usize,
}

impl ModelState {
    /// Whether a response is waiting at `gate`.
    pub fn is_held_at(&self, gate: &str) -> bool {
        self.gates.get(gate).is_some_and(|gate| gate.reached > gate.released)
    }

    /// The lanes with responses that codex never asked for, and how many.
    pub fn unplayed(&self) -> impl Iterator<Item = (&str, usize)> {
        let lanes = self.unplayed.iter().map(|(lane, responses)| (lane.as_str(), responses.len()));
        lanes.filter(|(_, left)| *left > 0)
    }

    fn next(
        &mut self,
        thread: &str,
        body: &str,
        compaction: bool,
    ) -> Result<ScriptedResponse, String> {
        let scripted = match !compaction && self.unscripted.remove(thread) {
            true => Err("the client sent input of its own".into()),
            false => self.next_of_script(thread, body, compaction),
        };
        match (scripted, &mut self.plain_answers) {
            (Err(_), Some(count)) => {
                *count += 1;
                let actions = vec![ModelAction::Say(plain::answer(body))];
                Ok(ScriptedResponse { lane: "plain".into(), number: *count, actions })
            }
            (scripted, _) => scripted,
        }
    }

    fn next_of_script(
        &mut self,
        thread: &str,
        body: &str,
        compaction: bool,
    ) -> Result<ScriptedResponse, String> {
        let lane = self.lane_of(thread, body).ok_or("a thread that is no lane called the model")?;
        let number = self.played.get(&lane).map_or(1, |played| played + 1);
        let responses = self.unplayed.entry(lane.clone()).or_default();
        let actions = responses.front().cloned();
        let actions = actions
            .ok_or(format!("codex asked for response {number} of lane `{lane}`, which has none"))?;
        let is_wrong_kind = |action: &ModelAction| match action {
            ModelAction::Summary(_) => !compaction,
            ModelAction::Say(_) | ModelAction::Trickle(_) | ModelAction::Exec(_) => compaction,
            _ => false,
        };
        if actions.iter().any(is_wrong_kind) {
            let asked = if compaction { "a `summary`" } else { "a reply, not a `summary`" };
            return Err(format!("for response {number} of lane `{lane}`, codex asked for {asked}"));
        }
        responses.pop_front();
        self.played.insert(lane.clone(), number);
        Ok(ScriptedResponse { lane, number, actions })
    }

    fn lane_of(&mut self, thread: &str, body: &str) -> Option<String> {
        if let Some((lane, _)) = self.threads.iter().find(|(_, id)| *id == thread) {
            return Some(lane.clone());
        }
        // The last marker, since a child can inherit its parent's history.
        let lane = match body.rsplit_once(LANE_MARKER) {
            Some((_, rest)) => rest.split('.').next()?.to_owned(),
            None => {
                let lane = format!("thread{}", self.threads.len() + 1);
                self.unplayed.insert(lane.clone(), self.default_responses.clone()?);
                let released = self.gates.get(MAIN).map_or(0, |gate| gate.released);
                self.gates.insert(lane.clone(), Gate { reached: 0, released });
                lane
            }
        };
        self.threads.insert(lane.clone(), thread.to_owned());
        Some(lane)
    }
}

impl Model {
    /// Starts to serve `script`.
    pub async fn start(script: &ModelScript) -> io::Result<Self> {
        let lanes = script.iter().map(|(lane, responses)| {
            (lane.clone(), responses.iter().map(|actions| actions.0.clone()).collect())
        });
        let state =
            watch::Sender::new(ModelState { unplayed: lanes.collect(), ..ModelState::default() });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let routes = Router::new()
            .route("/v1/responses", post(respond))
            .route("/v1/images/generations", post(generate_image))
            .route("/backend-api/wham/accounts/check", get(move || account(address)));
        let app = routes.layer(DefaultBodyLimit::disable()).with_state(state.clone());
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, app).into_future());
        Ok(Self { address, state, _server: server })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Says which thread plays a lane. Children are recognised without this.
    pub fn assign_lane(&self, lane: &str, thread: &str) {
        self.state.send_modify(|state| drop(state.threads.insert(lane.into(), thread.into())));
    }

    /// Has each thread that is no lane play these responses, from the first.
    pub(crate) fn set_default_responses(&self, responses: &[OneOrMany<ModelAction>]) {
        let responses = responses.iter().map(|actions| actions.0.clone()).collect();
        self.state.send_modify(|state| state.default_responses = Some(responses));
    }

    /// The thread of each lane that has one.
    pub(crate) fn threads(&self) -> BTreeMap<String, String> {
        self.state.borrow().threads.clone()
    }

    /// From now on it has a plain answer for whatever the script lacks.
    pub(crate) fn allow_unscripted(&self) {
        self.state.send_modify(|state| state.plain_answers = Some(0));
    }

    /// Gives the thread's next request a plain answer, and leaves its lane where it is.
    pub(crate) fn answer_plainly(&self, thread: &str) {
        self.state.send_modify(|state| _ = state.unscripted.insert(thread.into()));
    }

    /// Lets every response past `gate`.
    pub(crate) fn keep_open(&self, gate: &str) {
        self.state.send_modify(|state| {
            state.gates.entry(gate.into()).or_default().released = usize::MAX / 2
        });
    }

    /// Lets one response past `gate`, now or when it gets there.
    pub fn release(&self, gate: &str) {
        self.state.send_modify(|state| state.gates.entry(gate.into()).or_default().released += 1);
    }

    /// Its state, and news of its changes.
    pub fn watch(&self) -> watch::Receiver<ModelState> {
        self.state.subscribe()
    }
}

async fn respond(
    State(state): State<watch::Sender<ModelState>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let text =
        |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let metadata: Value = serde_json::from_str(text("x-codex-turn-metadata")).unwrap_or_default();
    let body = String::from_utf8_lossy(&body);
    let mut next = None;
    state.send_modify(|state| {
        match state.next(text("thread-id"), &body, metadata["request_kind"] == "compaction") {
            Ok(response) => next = Some(response),
            Err(problem) => drop(state.problem.get_or_insert(problem)),
        }
    });
    let Some(ScriptedResponse { lane, number, actions }) = next else {
        return StatusCode::BAD_REQUEST.into_response();
    };

    let mut head = HeaderMap::new();
    for action in &actions {
        match action {
            ModelAction::Headers(given) => {
                let given =
                    given.iter().map(|(name, value)| name.parse().ok().zip(value.parse().ok()));
                head.extend(given.flatten().collect::<Vec<(HeaderName, HeaderValue)>>());
            }
            ModelAction::Refuse { status, body } => {
                let status = StatusCode::from_u16(*status).unwrap_or(StatusCode::BAD_REQUEST);
                return (status, head, body.to_string()).into_response();
            }
            _ => {}
        }
    }

    let (events, mut stream) = mpsc::unbounded_channel();
    let request = serde_json::from_str(&body).unwrap_or_default();
    tokio::spawn(async move {
        let id_stem = format!("{lane}_{number}");
        let draft = response::Draft::default();
        let responder = Responder { lane, id_stem, request, state, events: events.clone(), draft };
        tokio::select! {
            () = responder.play(actions) => {}
            () = events.closed() => {}
        }
    });
    let stream = futures_util::stream::poll_fn(move |context| {
        stream.poll_recv(context).map(|event| event.map(Ok::<String, Infallible>))
    });
    (head, [(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(stream)).into_response()
}

/// Every image is one red dot.
async fn generate_image() -> String {
    const DOT: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR4nGP4z8DwHwAFAAH/iZk9HQAAAABJRU5ErkJggg==";
    json!({ "created": 1, "data": [{ "b64_json": DOT }] }).to_string()
}

/// The one account that a scenario can log in to. Newer releases ask where it is served.
async fn account(address: SocketAddr) -> String {
    let origin = format!("https://{address}");
    let account = json!({ "id": "account-1", "workspace_backend_origin": origin, "account_routing_override": "NO_CONSTRAINT" });
    json!({ "accounts": [account] }).to_string()
}
