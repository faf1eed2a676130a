//! Supplies the requests that a log lacks, from what codex said. An excerpt has no start, a gap can
//! hide any frame, and some tools log only the server's side. The recording's file stays as it is.

use std::collections::{HashMap, HashSet};

use codex_projection::surface::PINNED_VERSION;
use codex_projection::{Body, Frame, Record, Recording, Side};
use serde_json::{Value, json};

use super::log_summary::{Hindsight, turn_of};
use crate::codex::version::PerVersion;
use crate::protocol::payload::{input_text, thread_of};
use crate::protocol::{Exchanges, Method, PairedFrame, Role, exchanges};
use crate::recording::ellipsis;

/// What the user says if the log does not have that.
const STOCK_PROMPT: &str = "Go on.";

/// The recording of one client, with each request that its user's actions must have caused, and for each
/// record the index of the one that it comes of. Fails with the reason why that cannot be known.
pub fn supply(mut recording: Recording) -> Result<(Recording, Vec<usize>), String> {
    for record in &mut recording.records {
        if let Some((from, _)) = record.frame()
            && record.json().is_some_and(|frame| is_hollow(&frame))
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
        hindsight: Hindsight::of(&recording),
        records: Vec::new(),
        courses: HashMap::new(),
        approvals: HashMap::new(),
        has_heard_client: false,
        gap: 0,
        supplied: 0,
    };
    let mut open = Exchanges::default();
    let mut sources = Vec::new();
    for (at, record) in records.iter().enumerate() {
        match open.take(at, record) {
            Some(said) => supplier.take(&said, record)?,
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
fn is_hollow(frame: &Value) -> bool {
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
    hindsight: Hindsight,
    records: Vec<Record<'static>>,
    /// For each root that has been started or resumed.
    courses: HashMap<String, Course>,
    /// The id and the index of each approval that the log has no answer to, by its item.
    approvals: HashMap<String, (Value, usize)>,
    has_heard_client: bool,
    /// The index of the latest gap.
    gap: usize,
    supplied: usize,
}

/// How far a root has got.
#[derive(Default)]
struct Course {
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
    fn take(&mut self, said: &PairedFrame<'_>, record: &Record<'static>) -> Result<(), String> {
        let frame = record.json().unwrap_or_default();
        let root = thread_of(&frame).filter(|thread| self.hindsight.roots.contains(*thread));
        match (said.from, &said.frame, root) {
            (Side::Client, Frame::Request { .. }, _) => {
                self.requested(said, &frame, root);
                return Ok(());
            }
            (Side::Client, ..) => {}
            (_, Frame::Response { .. }, Some(root)) => self.responded(said, &frame, root),
            (_, Frame::Response { .. }, None) => {}
            (.., root) => {
                self.follow_approval(said, &frame);
                if let Some(root) = root {
                    self.follow_turn(said, &frame, root)?;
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

    fn requested(&mut self, said: &PairedFrame<'_>, frame: &Value, root: Option<&str>) {
        self.has_heard_client = true;
        let verb = said.method();
        let is_answered = self.hindsight.answered.contains(&said.at);
        let is_opening = matches!(verb.role(), Role::Start | Role::Resume);
        // Its thread gets another when it is first needed.
        if is_opening && !is_answered {
            return;
        }
        let root = root.filter(|_| verb.drives() && !is_opening);
        let aim = frame["params"]["turnId"].as_str().or(frame["params"]["expectedTurnId"].as_str());
        if let Some(root) = root {
            self.open(said.record, root, aim);
        }
        self.records.push(said.record.clone().into_owned());
        let Some(course) = root.and_then(|root| self.courses.get_mut(root)) else { return };
        course.unechoed += usize::from(verb.role() == Role::Input);
        course.has_interrupted |= verb == Method::TurnInterrupt;
        let is_for_a_turn = verb.starts_turn() && course.running.is_none();
        course.has_asked |= is_for_a_turn;
        if is_answered {
            return;
        }
        let result = match verb {
            Method::TurnStart if is_for_a_turn => {
                course.unanswered = Some(frame["id"].clone());
                return;
            }
            Method::TurnStart => json!({ "turn": running(course.running.as_deref(), &[]) }),
            Method::TurnSteer => json!({ "turnId": aim }),
            _ => json!({}),
        };
        // At the end of a log, or of a connection, it may well have had none.
        if self.hindsight.has_gap_after(said.at) {
            self.add(said.record, Side::Server, json!({ "id": frame["id"], "result": result }));
        }
    }

    /// Takes a result that describes a root.
    fn responded(&mut self, said: &PairedFrame<'_>, frame: &Value, root: &str) {
        let result = &frame["result"];
        let turns = result["thread"]["turns"].as_array().map_or(&[][..], Vec::as_slice);
        if said.request.is_none() {
            let conn = self.courses.get(root).map(|course| course.conn);
            // A read has no settings beside its thread.
            if result.get("model").is_none() || conn == Some(said.record.conn) {
                return;
            }
            let is_new = conn.is_none() && turns.is_empty();
            let (verb, params) = opening(root, is_new);
            self.add(said.record, Side::Client, request(&frame["id"], verb, params));
        } else if !said.method().drives() {
            return;
        }
        let course = self.courses.entry(root.into()).or_default();
        course.conn = said.record.conn;
        course.since = said.at;
        course.turns.extend(turns.iter().filter_map(|turn| Some(turn["id"].as_str()?.into())));
        if let Some(last) = turns.last() {
            let is_running = last["status"] == "inProgress";
            course.running = if is_running { last["id"].as_str().map(Into::into) } else { None };
        }
    }

    /// Starts or resumes a root, unless that has happened. With `turn`, the log joins it in that turn.
    fn open(&mut self, at: &Record<'_>, root: &str, turn: Option<&str>) {
        if self.courses.contains_key(root) {
            return;
        }
        let mut turns = self.hindsight.earlier_turns(root);
        let mut result = stock_result(self.codex).clone();
        let thread = &mut result["thread"];
        match self.hindsight.threads.get(root) {
            Some(own) => thread.clone_from(own),
            None => {
                thread["id"] = root.into();
                thread["sessionId"] = root.into();
            }
        }
        thread["status"] = json!({ "type": "idle" });
        if let Some(turn) = turn {
            turns.push(running(Some(turn), self.hindsight.saved_prompt(turn).as_slice()));
            thread["status"] = json!({ "type": "active", "activeFlags": [] });
        }
        let (verb, params) = opening(root, turns.is_empty());
        let ids = turns.iter().filter_map(|turn| Some(turn["id"].as_str()?.into())).collect();
        thread["turns"] = turns.into();
        self.exchange(at, verb, params, result);
        let course = Course {
            conn: at.conn,
            turns: ids,
            running: turn.map(Into::into),
            ..Course::default()
        };
        self.courses.insert(root.into(), course);
    }

    fn follow_turn(
        &mut self,
        said: &PairedFrame<'_>,
        frame: &Value,
        root: &str,
    ) -> Result<(), String> {
        let Some(turn) = turn_of(said, frame) else { return Ok(()) };
        let verb = said.method();
        let input = Some(&frame["params"]["item"]).filter(|item| item["type"] == "userMessage");
        let has_start = verb == Method::TurnStarted || input.is_some();
        self.open(said.record, root, if has_start { None } else { Some(turn) });
        if !self.courses[root].turns.contains(turn) {
            self.start_turn(said, root, turn)?;
        }
        let may_lack = self.may_lack(self.courses[root].since);
        let Some(course) = self.courses.get_mut(root) else { return Ok(()) };
        if course.running.as_deref() != Some(turn) {
            return Ok(());
        }
        if let Some(input) = input
            && course.inputs.insert(input["id"].to_string())
        {
            let is_steer =
                self.hindsight.prompts.get(turn).is_some_and(|own| own["id"] != input["id"]);
            if course.unechoed == 0 && is_steer && may_lack {
                let mut params = submission(root, Some(input));
                params["expectedTurnId"] = turn.into();
                self.exchange(said.record, Method::TurnSteer, params, json!({ "turnId": turn }));
            } else {
                course.unechoed = course.unechoed.saturating_sub(1);
            }
        } else if verb == Method::TurnCompleted {
            course.running = None;
            course.since = said.at;
            course.unechoed = 0;
            let has_interrupted = std::mem::take(&mut course.has_interrupted);
            if frame["params"]["turn"]["status"] == "interrupted" && !has_interrupted && may_lack {
                self.interrupt(said.record, root, turn);
            }
        }
        Ok(())
    }

    /// Takes the first frame of a turn.
    fn start_turn(&mut self, said: &PairedFrame<'_>, root: &str, turn: &str) -> Result<(), String> {
        let since = self.courses[root].since;
        let may_lack = self.may_lack(since);
        let Some(course) = self.courses.get_mut(root) else { return Ok(()) };
        if let Some(earlier) = &course.running {
            if self.gap > since {
                return Err(format!("the end of turn {earlier} is in a gap of its log"));
            }
            // A review has a turn inside its turn.
            if course.conn == said.record.conn {
                course.turns.insert(turn.into());
                return Ok(());
            }
        }
        course.turns.insert(turn.into());
        course.running = Some(turn.into());
        course.since = said.at;
        course.inputs.clear();
        let has_asked = std::mem::take(&mut course.has_asked);
        let started = json!({ "turn": running(Some(turn), &[]) });
        if let Some(id) = course.unanswered.take() {
            self.add(said.record, Side::Server, json!({ "id": id, "result": started }));
        } else if !has_asked && may_lack {
            let prompt = self.hindsight.prompts.get(turn).cloned();
            let prompt = prompt.or_else(|| self.hindsight.saved_prompt(turn));
            if prompt.is_none() && self.hindsight.compactions.contains(turn) {
                self.exchange(said.record, Method::Compact, json!({ "threadId": root }), json!({}));
            } else {
                let params = submission(root, prompt.as_ref());
                self.exchange(said.record, Method::TurnStart, params, started.clone());
            }
        }
        if said.method() != Method::TurnStarted {
            let params = json!({ "threadId": root, "turn": started["turn"] });
            let notification = json!({ "method": Method::TurnStarted.name(), "params": params });
            self.add(said.record, Side::Server, notification);
        }
        Ok(())
    }

    /// It goes before the frames that codex sends as it stops a turn.
    fn interrupt(&mut self, at: &Record<'_>, root: &str, turn: &str) {
        let is_effect = |record: &Record<'_>| {
            let verb = Method::of_frame(&record.json().unwrap_or_default());
            verb.role() == Role::Chatter || verb == Method::Resolved
        };
        let count = self.records.iter().rev().take_while(|record| is_effect(record)).count();
        let effects = self.records.split_off(self.records.len() - count);
        let params = json!({ "threadId": root, "turnId": turn });
        self.exchange(effects.first().unwrap_or(at), Method::TurnInterrupt, params, json!({}));
        self.records.extend(effects);
    }

    /// How an item ends says what the answer to its approval was. That goes just before codex goes on.
    fn follow_approval(&mut self, said: &PairedFrame<'_>, frame: &Value) {
        let params = &frame["params"];
        if said.method().role() == Role::Decide && !self.hindsight.answered.contains(&said.at) {
            // A new server counts its ids from the start again.
            self.approvals.retain(|_, (id, _)| *id != frame["id"]);
            self.approvals.insert(params["itemId"].to_string(), (frame["id"].clone(), said.at));
        }
        let item = match said.method() {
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
        if let Some(status) = self.hindsight.statuses.get(&item)
            && self.may_lack(at)
        {
            let decision = if status == "declined" { "decline" } else { "accept" };
            let answer = json!({ "id": id, "result": { "decision": decision } });
            self.add(said.record, Side::Client, answer);
        }
    }

    fn exchange(&mut self, at: &Record<'_>, verb: Method, params: Value, result: Value) {
        self.supplied += 1;
        let id = json!(format!("supplied-{}", self.supplied));
        self.add(at, Side::Client, request(&id, verb, params));
        self.add(at, Side::Server, json!({ "id": id, "result": result }));
    }

    fn add(&mut self, at: &Record<'_>, from: Side, frame: Value) {
        self.records.push(at.beside(Body::frame(from, frame.to_string())));
    }
}

fn request(id: &Value, verb: Method, params: Value) -> Value {
    json!({ "id": id, "method": verb.name(), "params": params })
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
        return json!({ "threadId": root, "input": [{ "type": "text", "text": STOCK_PROMPT }] });
    };
    json!({ "threadId": root, "input": echo["content"], "clientUserMessageId": echo["clientId"] })
}

fn running(turn: Option<&str>, items: &[Value]) -> Value {
    json!({ "id": turn, "items": items, "itemsView": "full", "status": "inProgress", "error": null })
}

/// What real codex gives for a new thread.
fn stock_result(codex: &str) -> &'static Value {
    static RESULTS: PerVersion<Value> = PerVersion::new("plain-turn.jsonl", |_, bytes| {
        let records = Recording::parse(bytes)?.0.records;
        let response = exchanges(&records)
            .find(|said| said.method() == Method::ThreadStart && said.is_response_of(Side::Server));
        Ok(response.and_then(|said| said.record.json()).unwrap_or_default()["result"].take())
    });
    RESULTS.nearest(codex)
}
