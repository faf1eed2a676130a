//! Supplies the requests that a log lacks, from what codex said. An excerpt has no start, a gap can
//! hide any frame, and some tools log only the server's side. The recording's file stays as it is.

use std::collections::{HashMap, HashSet};

use codex_projection::surface::PINNED_VERSION;
use codex_projection::{Body, Frame, Record, Recording, Side};
use serde_json::{Value, json};

use super::ANY_PROMPT;
use super::log_summary::{LogSummary, turn_of};
use crate::codex::version::PerVersion;
use crate::protocol::payload::{input_text, thread_of};
use crate::protocol::{Exchanges, Method, PairedFrame, Role, exchanges};
use crate::recording::ellipsis;

/// The recording of one client, with each request that its user's actions must have caused, and for each
/// record the index of the one that it comes of. Fails with the reason why that cannot be known.
pub fn supply(mut recording: Recording) -> Result<(Recording, Vec<usize>), String> {
    for record in &mut recording.records {
        if let Some((from, _)) = record.frame()
            && record.json().is_some_and(|frame| is_elided(&frame))
        {
            record.body = Body::Gap { from, length: 0 };
        }
    }
    let Recording { header, records } = &recording;
    let mut senders = records.iter().filter_map(Record::frame);
    if !senders.any(|(from, _)| from == Side::Server) {
        return Err("its log has only the client's side, so there is nothing to play".into());
    }
    let mut supplier = Supplier {
        codex: header.codex.as_deref().unwrap_or(PINNED_VERSION),
        summary: LogSummary::of(&recording),
        records: Vec::new(),
        roots: HashMap::new(),
        approvals: HashMap::new(),
        has_heard_client: false,
        gap: 0,
        supplied: 0,
    };
    let mut open = Exchanges::default();
    let mut sources = Vec::new();
    for (at, record) in records.iter().enumerate() {
        match open.take(at, record) {
            Some(paired) => supplier.take(&paired, record)?,
            None => {
                if matches!(record.body, Body::Gap { .. }) {
                    supplier.gap = at;
                }
                supplier.records.push(record.clone());
            }
        }
        sources.resize(supplier.records.len(), at);
    }
    // It lacks nothing now, so it is no longer read as a log.
    let mut header = header.clone();
    header.origin = "supply".into();
    Ok((Recording { header, records: supplier.records }, sources))
}

/// Whether a frame is JSON, but has a mark such as `"..."` where it would say what it is about.
fn is_elided(frame: &Value) -> bool {
    let Some(payload) = frame.get("params").or(frame.get("result")) else { return false };
    let is_about_something = match Method::of_frame(frame) {
        Method::TurnStart | Method::TurnSteer => !input_text(&payload["input"]).is_empty(),
        Method::ItemStarted | Method::ItemCompleted => payload["item"]["type"].is_string(),
        Method::TurnStarted | Method::TurnCompleted => payload["turn"]["id"].is_string(),
        _ => thread_of(frame).is_some() || payload["turn"]["id"].is_string(),
    };
    !is_about_something && ellipsis::shortens(payload)
}

struct Supplier<'a> {
    codex: &'a str,
    summary: LogSummary,
    records: Vec<Record<'static>>,
    /// For each root that has been started or resumed.
    roots: HashMap<String, RootState>,
    /// The id and the index of each approval that the log has no answer to, by its item.
    approvals: HashMap<String, (Value, usize)>,
    has_heard_client: bool,
    /// The index of the latest gap.
    gap: usize,
    supplied: usize,
}

/// How far a root has got.
#[derive(Default)]
struct RootState {
    /// The connection that it was last opened on.
    conn: u32,
    turns: HashSet<String>,
    running: Option<String>,
    /// The index of the latest start or end of a turn.
    since: usize,
    /// The ids of the running turn's inputs.
    inputs: HashSet<String>,
    /// Whether the client has asked for the next turn.
    has_asked: bool,
    /// The id of that request, if the log has no response to it.
    unanswered: Option<Value>,
    has_interrupted: bool,
    /// How many inputs the client has sent whose echo is yet to come.
    unechoed: usize,
}

impl Supplier<'_> {
    fn take(&mut self, paired: &PairedFrame<'_>, record: &Record<'static>) -> Result<(), String> {
        let frame = record.json().unwrap_or_default();
        let root = thread_of(&frame).filter(|thread| self.summary.roots.contains(*thread));
        match (paired.from, &paired.frame, root) {
            (Side::Client, Frame::Request { .. }, _) => {
                self.requested(paired, &frame, root);
                return Ok(());
            }
            (Side::Client, ..) => {}
            (_, Frame::Response { .. }, Some(root)) => self.responded(paired, &frame, root),
            (_, Frame::Response { .. }, None) => {}
            (.., root) => {
                self.follow_approval(paired, &frame);
                if let Some(root) = root {
                    self.follow_turn(paired, &frame, root)?;
                }
            }
        }
        self.records.push(record.clone());
        Ok(())
    }

    /// Whether a frame of the client's can be missing since this index.
    fn may_lack(&self, since: usize) -> bool {
        !self.has_heard_client || self.gap > since
    }

    fn requested(&mut self, paired: &PairedFrame<'_>, frame: &Value, root: Option<&str>) {
        self.has_heard_client = true;
        let method = paired.method();
        let is_answered = self.summary.answered.contains(&paired.at);
        let is_opening = matches!(method.role(), Role::Start | Role::Resume);
        // Its thread gets another when it is first needed.
        if is_opening && !is_answered {
            return;
        }
        let root = if method.drives() && !is_opening { root } else { None };
        let turn =
            frame["params"]["turnId"].as_str().or(frame["params"]["expectedTurnId"].as_str());
        if let Some(root) = root {
            self.open(paired.record, root, turn);
        }
        self.records.push(paired.record.clone().into_owned());
        let Some(state) = root.and_then(|root| self.roots.get_mut(root)) else { return };
        state.unechoed += usize::from(method.role() == Role::Input);
        state.has_interrupted |= method == Method::TurnInterrupt;
        let is_for_a_turn = method.starts_turn() && state.running.is_none();
        state.has_asked |= is_for_a_turn;
        if is_answered {
            return;
        }
        let result = match method {
            Method::TurnStart if is_for_a_turn => {
                state.unanswered = Some(frame["id"].clone());
                return;
            }
            Method::TurnStart => json!({ "turn": running(state.running.as_deref(), &[]) }),
            Method::TurnSteer => json!({ "turnId": turn }),
            _ => json!({}),
        };
        // At the end of a log, or of a connection, it may well have had none.
        if self.summary.has_gap_after(paired.at) {
            self.add(paired.record, Side::Server, json!({ "id": frame["id"], "result": result }));
        }
    }

    /// Takes a result that describes a root.
    fn responded(&mut self, paired: &PairedFrame<'_>, frame: &Value, root: &str) {
        let result = &frame["result"];
        let turns = result["thread"]["turns"].as_array().map_or(&[][..], Vec::as_slice);
        if paired.request.is_none() {
            let conn = self.roots.get(root).map(|state| state.conn);
            // A read has no settings beside its thread.
            if result.get("model").is_none() || conn == Some(paired.record.conn) {
                return;
            }
            let is_new = conn.is_none() && turns.is_empty();
            let (method, params) = opening(root, is_new);
            self.add(paired.record, Side::Client, request(&frame["id"], method, params));
        } else if !paired.method().drives() {
            return;
        }
        let state = self.roots.entry(root.into()).or_default();
        state.conn = paired.record.conn;
        state.since = paired.at;
        state.turns.extend(turns.iter().filter_map(|turn| Some(turn["id"].as_str()?.into())));
        if let Some(last) = turns.last() {
            let is_running = last["status"] == "inProgress";
            state.running = if is_running { last["id"].as_str().map(Into::into) } else { None };
        }
    }

    /// Starts or resumes a root, unless that has happened. With `turn`, the log joins it in that turn.
    fn open(&mut self, at: &Record<'_>, root: &str, turn: Option<&str>) {
        if self.roots.contains_key(root) {
            return;
        }
        let mut turns = self.summary.earlier_turns(root);
        let mut result = new_thread_result(self.codex).clone();
        let thread = &mut result["thread"];
        match self.summary.threads.get(root) {
            Some(own) => thread.clone_from(own),
            None => {
                thread["id"] = root.into();
                thread["sessionId"] = root.into();
            }
        }
        thread["status"] = json!({ "type": "idle" });
        if let Some(turn) = turn {
            turns.push(running(Some(turn), self.summary.saved_prompt(turn).as_slice()));
            thread["status"] = json!({ "type": "active", "activeFlags": [] });
        }
        let (method, params) = opening(root, turns.is_empty());
        let ids = turns.iter().filter_map(|turn| Some(turn["id"].as_str()?.into())).collect();
        thread["turns"] = turns.into();
        self.exchange(at, method, params, result);
        let state = RootState {
            conn: at.conn,
            turns: ids,
            running: turn.map(Into::into),
            ..RootState::default()
        };
        self.roots.insert(root.into(), state);
    }

    fn follow_turn(
        &mut self,
        paired: &PairedFrame<'_>,
        frame: &Value,
        root: &str,
    ) -> Result<(), String> {
        let Some(turn) = turn_of(paired, frame) else { return Ok(()) };
        let method = paired.method();
        let input = Some(&frame["params"]["item"]).filter(|item| item["type"] == "userMessage");
        let has_start = method == Method::TurnStarted || input.is_some();
        self.open(paired.record, root, if has_start { None } else { Some(turn) });
        if !self.roots[root].turns.contains(turn) {
            self.start_turn(paired, root, turn)?;
        }
        let may_lack = self.may_lack(self.roots[root].since);
        let Some(state) = self.roots.get_mut(root) else { return Ok(()) };
        if state.running.as_deref() != Some(turn) {
            return Ok(());
        }
        if let Some(input) = input
            && state.inputs.insert(input["id"].to_string())
        {
            let is_steer =
                self.summary.prompts.get(turn).is_some_and(|own| own["id"] != input["id"]);
            if state.unechoed == 0 && is_steer && may_lack {
                let mut params = submission(root, Some(input));
                params["expectedTurnId"] = turn.into();
                self.exchange(paired.record, Method::TurnSteer, params, json!({ "turnId": turn }));
            } else {
                state.unechoed = state.unechoed.saturating_sub(1);
            }
        } else if method == Method::TurnCompleted {
            state.running = None;
            state.since = paired.at;
            state.unechoed = 0;
            let has_interrupted = std::mem::take(&mut state.has_interrupted);
            if frame["params"]["turn"]["status"] == "interrupted" && !has_interrupted && may_lack {
                self.interrupt(paired.record, root, turn);
            }
        }
        Ok(())
    }

    /// Takes the first frame of a turn.
    fn start_turn(
        &mut self,
        paired: &PairedFrame<'_>,
        root: &str,
        turn: &str,
    ) -> Result<(), String> {
        let since = self.roots[root].since;
        let may_lack = self.may_lack(since);
        let Some(state) = self.roots.get_mut(root) else { return Ok(()) };
        if let Some(earlier) = &state.running {
            if self.gap > since {
                return Err(format!("the end of turn {earlier} is in a gap of its log"));
            }
            // A review has a turn inside its turn.
            if state.conn == paired.record.conn {
                state.turns.insert(turn.into());
                return Ok(());
            }
        }
        state.turns.insert(turn.into());
        state.running = Some(turn.into());
        state.since = paired.at;
        state.inputs.clear();
        let has_asked = std::mem::take(&mut state.has_asked);
        let started = json!({ "turn": running(Some(turn), &[]) });
        if let Some(id) = state.unanswered.take() {
            self.add(paired.record, Side::Server, json!({ "id": id, "result": started }));
        } else if !has_asked && may_lack {
            let prompt = self.summary.prompts.get(turn).cloned();
            let prompt = prompt.or_else(|| self.summary.saved_prompt(turn));
            if prompt.is_none() && self.summary.compactions.contains(turn) {
                self.exchange(
                    paired.record,
                    Method::Compact,
                    json!({ "threadId": root }),
                    json!({}),
                );
            } else {
                let params = submission(root, prompt.as_ref());
                self.exchange(paired.record, Method::TurnStart, params, started.clone());
            }
        }
        if paired.method() != Method::TurnStarted {
            let params = json!({ "threadId": root, "turn": started["turn"] });
            let notification = json!({ "method": Method::TurnStarted.name(), "params": params });
            self.add(paired.record, Side::Server, notification);
        }
        Ok(())
    }

    /// It goes before the frames that codex sends as it stops a turn.
    fn interrupt(&mut self, at: &Record<'_>, root: &str, turn: &str) {
        let is_effect = |record: &Record<'_>| {
            let method = Method::of_frame(&record.json().unwrap_or_default());
            method.role() == Role::Chatter || method == Method::Resolved
        };
        let count = self.records.iter().rev().take_while(|record| is_effect(record)).count();
        let effects = self.records.split_off(self.records.len() - count);
        let params = json!({ "threadId": root, "turnId": turn });
        self.exchange(effects.first().unwrap_or(at), Method::TurnInterrupt, params, json!({}));
        self.records.extend(effects);
    }

    /// How an item ends says what the answer to its approval was. That goes just before codex goes on.
    fn follow_approval(&mut self, paired: &PairedFrame<'_>, frame: &Value) {
        let params = &frame["params"];
        if paired.method().role() == Role::Decide && !self.summary.answered.contains(&paired.at) {
            // A new server counts its ids from the start again.
            self.approvals.retain(|_, (id, _)| *id != frame["id"]);
            self.approvals.insert(params["itemId"].to_string(), (frame["id"].clone(), paired.at));
        }
        let item = match paired.method() {
            Method::ItemCompleted => Some(params["item"]["id"].to_string()),
            Method::Resolved => {
                let own = self.approvals.iter().find(|(_, (id, _))| *id == params["requestId"]);
                own.map(|(item, _)| item.clone())
            }
            _ => None,
        };
        let Some((item, (id, at))) = item.and_then(|item| self.approvals.remove_entry(&item))
        else {
            return;
        };
        if let Some(status) = self.summary.statuses.get(&item)
            && self.may_lack(at)
        {
            let decision = if status == "declined" { "decline" } else { "accept" };
            let answer = json!({ "id": id, "result": { "decision": decision } });
            self.add(paired.record, Side::Client, answer);
        }
    }

    fn exchange(&mut self, at: &Record<'_>, method: Method, params: Value, result: Value) {
        self.supplied += 1;
        let id = json!(format!("supplied-{}", self.supplied));
        self.add(at, Side::Client, request(&id, method, params));
        self.add(at, Side::Server, json!({ "id": id, "result": result }));
    }

    fn add(&mut self, at: &Record<'_>, from: Side, frame: Value) {
        self.records.push(at.beside(Body::frame(from, frame.to_string())));
    }
}

fn request(id: &Value, method: Method, params: Value) -> Value {
    json!({ "id": id, "method": method.name(), "params": params })
}

/// The request that gives a client this root.
fn opening(root: &str, is_new: bool) -> (Method, Value) {
    match is_new {
        true => (Method::ThreadStart, json!({})),
        false => (Method::ThreadResume, json!({ "threadId": root })),
    }
}

/// The params that codex echoes as this item.
fn submission(root: &str, echo: Option<&Value>) -> Value {
    let Some(echo) = echo else {
        return json!({ "threadId": root, "input": [{ "type": "text", "text": ANY_PROMPT }] });
    };
    json!({ "threadId": root, "input": echo["content"], "clientUserMessageId": echo["clientId"] })
}

fn running(turn: Option<&str>, items: &[Value]) -> Value {
    json!({ "id": turn, "items": items, "itemsView": "full", "status": "inProgress", "error": null })
}

/// What real codex gives for a new thread.
fn new_thread_result(codex: &str) -> &'static Value {
    static RESULTS: PerVersion<Value> = PerVersion::new("plain-turn.jsonl", |_, bytes| {
        let records = Recording::parse(bytes)?.0.records;
        let response = exchanges(&records).find(|paired| {
            paired.method() == Method::ThreadStart && paired.is_response_of(Side::Server)
        });
        Ok(response.and_then(|paired| paired.record.json()).unwrap_or_default()["result"].take())
    });
    RESULTS.nearest(codex)
}
