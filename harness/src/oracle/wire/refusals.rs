//! Finds what codex refused through the client's own doing (REQ-1 to REQ-3).
//!
//! To ask whether a method or a value exists, or whether a thread is still there, is no mistake. Nor
//! is it to lose a race with the end of a turn.

use std::collections::HashSet;

use codex_projection::{Body, Record, Recording, Side};
use serde_json::{Value, json};

use super::requests::{Request, Response};
use crate::case::Action;
use crate::codex::survey::{
    INVALID_PARAMS, INVALID_REQUEST, RefusalReason, RequestRules, is_experimental,
};
use crate::codex::value_rules::is_too_long;
use crate::oracle::{Cause, SessionModel, Violation};
use crate::platform::terminal::shorten;
use crate::protocol::payload::each_string;
use crate::protocol::{Method, Role, Rule};

pub fn refused_request(
    session: &Recording,
    requests: &[Request],
    model: &SessionModel,
) -> Option<Violation> {
    (0..requests.len()).find_map(|index| judge_refusal(session, requests, index, model))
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

fn judge_refusal(
    session: &Recording,
    requests: &[Request],
    index: usize,
    model: &SessionModel,
) -> Option<Violation> {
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

    let earlier = &session.records[..*record];
    let mut typed = model.actions.iter().filter_map(|one| one.action.text());

    match refusal {
        _ if !is_out_of_order && is_probe(request, earlier, model) => None,
        Some(one) if one.reason == RefusalReason::Shape => violation(Rule::REQ_2, &one.pointer),
        _ if is_out_of_order => violation(Rule::REQ_1, "/method"),
        Some(one) if one.pointer == "/method" || is_accepted_later => None,
        Some(one) if one.reason == RefusalReason::TooLong && typed.any(is_too_long) => None,
        Some(one) => violation(Rule::REQ_2, &one.pointer),
        None => {
            let mut members = id_members(request.method(), message, is_accepted_later);
            let named = &request.frame["params"]["threadId"];
            // The id of a thread that the user opens comes from outside the session.
            let opens_it =
                |action: &Action| matches!(action, Action::Open { thread, .. } if named == thread);
            let is_opened = model.actions.iter().any(|one| opens_it(&one.action));
            members.retain(|member| *member != "threadId" || !is_opened);
            let member = made_up_id(&request.frame["params"], &members, earlier)?;
            violation(Rule::REQ_3, &format!("/params/{member}"))
        }
    }
}

/// Whether it only asks if codex has the method: it names no thread that exists, and is for nothing
/// that the user did.
fn is_probe(request: &Request, earlier: &[Record<'_>], model: &SessionModel) -> bool {
    let params = &request.frame["params"];
    // No client can do without these, so it has no cause to ask.
    let is_essential = matches!(request.method(), Method::Initialize | Method::ThreadStart);
    let names_nothing =
        *params == json!({}) || made_up_id(params, &["threadId"], earlier).is_some();
    names_nothing && !is_essential && !is_for_the_user(request, model)
}

fn is_for_the_user(request: &Request, model: &SessionModel) -> bool {
    let Some(sent) = model.sent.get(&request.record) else { return false };
    let mut earlier = model.actions.iter().filter(|one| one.at < sent.at);
    earlier.any(|one| match &one.action {
        Action::Send { text, .. } | Action::Steer { text, .. } | Action::Queue { text, .. } => {
            sent.carries(text)
        }
        Action::Interrupt { .. } => sent.method == Method::TurnInterrupt,
        Action::Compact { .. } => sent.method == Method::Compact,
        Action::Open { thread, .. } => sent.thread == *thread,
        _ => model.requests_for(one).any(|own| own.at == sent.at),
    })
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
