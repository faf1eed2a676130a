//! Finds a client that keeps sending what codex keeps refusing (WIRE-5).

use std::collections::HashMap;
use std::time::Duration;

use codex_projection::Recording;

use super::requests::{Request, Response, requests};
use crate::oracle::Violation;
use crate::platform::terminal::shorten;
use crate::protocol::{Method, Rule};

/// More refused resumes of one thread than this are a loop.
const MOST_RESUMES: usize = 10;

/// So are more refusals of any other request, within this time. Fewer may be a poll, or retries that end.
const MOST_REFUSALS: usize = 20;
const SPAN: Duration = Duration::from_secs(5);

pub fn refusal_loop(session: &Recording, requests: &[Request]) -> Option<Violation> {
    let mut refused: HashMap<_, Vec<&Request>> = HashMap::new();
    for request in requests.iter().filter(|one| matches!(one.response, Response::Error { .. })) {
        let name = request.frame["method"].as_str().unwrap_or_default();
        let alike = refused.entry((name, request.frame["params"].to_string())).or_default();
        alike.push(request);
        let is_resume = request.method() == Method::ThreadResume;
        if (is_resume && alike.len() > MOST_RESUMES) || is_loop(session, alike) {
            let message = format!(
                "codex has refused this {} {} times, and the client keeps sending it",
                shorten(name, 80),
                alike.len()
            );
            return Some(Violation::in_request(Rule::WIRE_5, request.record, "", message));
        }
    }
    None
}

/// The same, of the requests that drive a thread. Such a loop keeps its case from ever coming to rest.
pub fn driving_loop(session: &Recording) -> Option<Violation> {
    let mut driving = requests(session);
    driving.retain(|request| request.method().drives());
    refusal_loop(session, &driving)
}

/// A client may ask again at each event of a turn, so only those count with no event between.
fn is_loop(session: &Recording, alike: &[&Request]) -> bool {
    let Some(start) = alike.len().checked_sub(MOST_REFUSALS + 1) else { return false };
    let records = &session.records[alike[start].record..=alike[alike.len() - 1].record];
    let took = records[records.len() - 1].t.saturating_sub(records[0].t);
    let is_event = |record: &codex_projection::Record<'_>| {
        record.json().is_some_and(|frame| frame["method"].is_string() && frame["id"].is_null())
    };
    Duration::from_micros(took) <= SPAN && !records.iter().any(is_event)
}
