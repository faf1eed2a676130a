//! Finds what codex refused through the client's own doing (REQ-1 to REQ-3).
//!
//! To ask whether a method or a value exists, or whether a thread is still there, is no mistake. Nor
//! is it to lose a race with the end of a turn.

use std::collections::HashSet;

use codex_projection::{Body, Frame, Record, Recording, Side};
use serde_json::Value;

use crate::codex::survey::{INVALID_REQUEST, RefusalReason, RequestRules, is_experimental};
use crate::oracle::{Cause, Violation};
use crate::platform::terminal::shorten;
use crate::protocol::payload::each_string;
use crate::protocol::{Method, Role, Rule, exchanges};

const INVALID_PARAMS: i64 = -32602;

/// A request of the client, and what came of it.
struct Request {
    record: usize,
    connection: u32,
    frame: Value,
    response: Response,
}

enum Response {
    None,
    Result,
    Error { record: usize, code: i64, message: String },
}

impl Request {
    fn method(&self) -> Method {
        Method::of_frame(&self.frame)
    }

    fn is_accepted(&self) -> bool {
        matches!(self.response, Response::Result)
    }
}

pub fn refused_request(session: &Recording) -> Option<Violation> {
    let requests = requests(session);
    (0..requests.len()).find_map(|index| judge_refusal(session, &requests, index))
}

/// Codex ended at once, each time that it was started.
pub fn refused_command_line(session: &Recording) -> Option<Violation> {
    if session.records.iter().any(is_servers_frame) {
        return None;
    }
    let mut printed = session.records.iter().filter_map(|record| match &record.body {
        Body::Stderr(line) => Some(String::from_utf8_lossy(line)),
        _ => None,
    });
    let error = printed.find(|line| line.to_lowercase().starts_with("error: "))?;
    let message = format!("codex refuses the client's command line: {error}");
    Some(Violation::fail(Cause::Request, message).under(Rule::REQ_2))
}

fn requests(session: &Recording) -> Vec<Request> {
    let mut requests: Vec<Request> = Vec::new();
    for paired in exchanges(&session.records) {
        if paired.is_request_of(Side::Client) {
            requests.push(Request {
                record: paired.at,
                connection: paired.record.conn,
                frame: paired.record.json().unwrap_or_default(),
                response: Response::None,
            });
        } else if paired.from == Side::Server
            && let Frame::Response { outcome, .. } = paired.frame
            && let Some(open) = paired.request
            && let Ok(index) = requests.binary_search_by_key(&open.at, |request| request.record)
        {
            requests[index].response = match outcome {
                Ok(_) => Response::Result,
                Err(error) => {
                    Response::Error { record: paired.at, code: error.code, message: error.message }
                }
            };
        }
    }
    requests
}

fn judge_refusal(session: &Recording, requests: &[Request], index: usize) -> Option<Violation> {
    let request = &requests[index];
    let Response::Error { record, code: INVALID_REQUEST | INVALID_PARAMS, message } =
        &request.response
    else {
        return None;
    };
    let method = request.frame["method"].as_str()?;
    let violation = |rule, pointer: &str| {
        let message = format!("codex refuses the client's {method}: {}", shorten(message, 200));
        Some(Violation::in_request(rule, request.record, pointer, message).with_symptom(method))
    };

    let initialize = requests[..index].iter().find(|one| {
        one.connection == request.connection
            && one.method() == Method::Initialize
            && one.is_accepted()
    });
    let has_opted_in = initialize.is_none_or(|one| is_experimental(&one.frame["params"]));
    let codex = session.header.codex.as_deref().unwrap_or_default();
    let refusal = RequestRules::refusals(codex, &request.frame, has_opted_in).into_iter().next();
    let is_out_of_order = initialize.is_some() == (request.method() == Method::Initialize);
    let is_accepted_later =
        requests[index + 1..].iter().any(|one| one.frame["method"] == method && one.is_accepted());

    match refusal {
        Some(one) if one.reason == RefusalReason::Shape => violation(Rule::REQ_2, &one.pointer),
        _ if is_out_of_order => violation(Rule::REQ_1, "/method"),
        Some(one) if one.pointer == "/method" || is_accepted_later => None,
        Some(one) => violation(Rule::REQ_2, &one.pointer),
        None => {
            let members = id_members(request.method(), message, is_accepted_later);
            let member =
                made_up_id(&request.frame["params"], &members, &session.records[..*record])?;
            violation(Rule::REQ_3, &format!("/params/{member}"))
        }
    }
}

/// The members of a refused request that must hold something that codex gave.
fn id_members(method: Method, refusal: &str, is_accepted_later: bool) -> Vec<&'static str> {
    let mut members = Vec::new();
    if matches!(method.role(), Role::Input | Role::Drive) && !is_accepted_later {
        members.push("threadId");
    }
    if method.drives() {
        members.extend(["expectedTurnId", "turnId"]);
    }
    if refusal.contains("cursor") {
        members.push("cursor");
    }
    members
}

/// The first of `members` whose value the server has not sent in any of the `earlier` records.
fn made_up_id<'a>(params: &Value, members: &[&'a str], earlier: &[Record<'_>]) -> Option<&'a str> {
    if members.iter().all(|member| !params[member].is_string()) {
        return None;
    }
    let mut given = HashSet::new();
    for record in earlier.iter().filter(|record| is_servers_frame(record)) {
        each_string(&mut record.json().unwrap_or_default(), &mut |text| {
            given.insert(std::mem::take(text));
        });
    }
    let is_made_up = |member: &&str| params[member].as_str().is_some_and(|id| !given.contains(id));
    members.iter().copied().find(is_made_up)
}

fn is_servers_frame(record: &Record<'_>) -> bool {
    matches!(record.frame(), Some((Side::Server, _)))
}
