//! Judges what a client sent. It goes by the session alone, so a replay and real codex are judged alike.

use std::collections::HashSet;

use anyhow::Result;
use codex_projection::{Body, Frame, Recording, Side};
use serde_json::Value;

use crate::codex::schema::{Schema, Validator};
use crate::codex::survey::{INVALID_REQUEST, RefusalReason, RequestRules, is_experimental};
use crate::platform::terminal::shorten;
use crate::protocol::payload::{each_string, input_text};
use crate::protocol::{Method, Role, exchanges};
use crate::recording::lint::{Linter, Remark, Severity};

/// Something that the client sent, and should not have.
#[derive(Clone)]
pub(super) struct Mistake {
    /// The index of its record.
    pub at: usize,
    pub rule: &'static str,
    /// A word that tells it from other mistakes under that rule.
    pub symptom: String,
    what: String,
    pointer: String,
}

/// A request of the client, and what came of it.
struct Attempt {
    at: usize,
    /// The index of its response.
    settled_at: usize,
    conn: u32,
    frame: Value,
    /// None until its response has come.
    error: Option<Option<(i64, String)>>,
}

impl Mistake {
    pub fn new(at: usize, rule: &'static str, what: &str, pointer: &str) -> Self {
        let symptom = pointer.rsplit('/').next().unwrap_or_default().into();
        Self { at, rule, symptom, what: what.into(), pointer: pointer.into() }
    }

    /// An answer to a request of the server that has the right shape, and the wrong decision.
    pub fn of_decision(at: usize, rule: &'static str, what: &str, is_approval: bool) -> Self {
        let symptom = if is_approval { "approves" } else { "refuses" };
        Self { symptom: symptom.into(), ..Self::new(at, rule, what, "") }
    }

    /// The first one. With `is_one_prompt`, the client's user says nothing twice.
    pub fn find(session: &Recording, is_one_prompt: bool) -> Result<Option<Self>> {
        let requests = requests(session);
        let mistakes = requests.iter().enumerate().filter_map(|(index, one)| {
            refused(session, &requests, index).or_else(|| {
                doubled(session, &requests[..if is_one_prompt { index } else { 0 }], one)
            })
        });
        Ok(mistakes.take(1).chain(wrong_answer(session)?).min_by_key(|mistake| mistake.at))
    }

    /// What is wrong, the path to it, and the frame.
    pub fn describe(&self, session: &Recording) -> String {
        let bytes = session
            .records
            .get(self.at)
            .and_then(|record| record.frame())
            .map_or(&[][..], |(_, bytes)| bytes);
        let at =
            if self.pointer.is_empty() { "in".into() } else { format!("at {} in", self.pointer) };
        format!("{}\n{at} {}", self.what, shorten(&String::from_utf8_lossy(bytes), 400))
    }
}

impl Attempt {
    fn method(&self) -> Method {
        Method::of_frame(&self.frame)
    }

    fn is_accepted(&self) -> bool {
        self.error == Some(None)
    }
}

fn requests(session: &Recording) -> Vec<Attempt> {
    let mut requests: Vec<Attempt> = Vec::new();
    for said in exchanges(&session.records) {
        if said.is_request_of(Side::Client) {
            let (at, conn, frame) =
                (said.at, said.record.conn, said.record.json().unwrap_or_default());
            requests.push(Attempt { at, settled_at: at, conn, frame, error: None });
        } else if let (Side::Server, Frame::Response { outcome, .. }, Some(open)) =
            (said.from, said.frame, said.request)
            && let Ok(index) = requests.binary_search_by_key(&open.at, |request| request.at)
        {
            requests[index].settled_at = said.at;
            requests[index].error = Some(outcome.err().map(|error| (error.code, error.message)));
        }
    }
    requests
}

/// A refusal that is the client's own doing. To ask whether a method or a value exists, or whether a
/// thread is still there, is no mistake. Nor is it to lose a race with the end of a turn.
fn refused(session: &Recording, requests: &[Attempt], index: usize) -> Option<Mistake> {
    let (earlier, [request, later @ ..]) = requests.split_at(index) else { return None };
    let (_, why) = request
        .error
        .as_ref()?
        .as_ref()
        .filter(|(code, _)| [INVALID_REQUEST, -32602].contains(code))?;
    let (verb, params) = (request.method(), &request.frame["params"]);
    let hello = earlier.iter().find(|one| {
        one.conn == request.conn && one.method() == Method::Initialize && one.is_accepted()
    });
    let has_capability = hello.is_none_or(|hello| is_experimental(&hello.frame["params"]));
    let objection = RequestRules::objections(
        session.header.codex.as_deref().unwrap_or_default(),
        &request.frame,
        has_capability,
    )
    .into_iter()
    .next();
    let has_coped =
        later.iter().any(|one| one.frame["method"] == request.frame["method"] && one.is_accepted());
    let is_made_up = |key: &&str| {
        params[key]
            .as_str()
            .is_some_and(|text| !given_before(session, request.settled_at).contains(text))
    };

    let (rule, pointer) = match objection {
        Some(one) if one.ground == RefusalReason::Shape => ("REQ-2", one.pointer),
        _ if hello.is_some() == (verb == Method::Initialize) => ("REQ-1", "/method".into()),
        Some(one) if one.pointer == "/method" || has_coped => return None,
        Some(one) => ("REQ-2", one.pointer),
        None => {
            let needs_thread = matches!(verb.role(), Role::Input | Role::Drive) && !has_coped;
            let keys = ["cursor", "turnId", "expectedTurnId"]
                .into_iter()
                .chain(needs_thread.then_some("threadId"));
            let key = keys
                .rev()
                .filter(|key| *key != "cursor" || why.contains("cursor"))
                .filter(|key| verb.drives() || *key == "cursor")
                .find(is_made_up)?;
            ("REQ-3", format!("/params/{key}"))
        }
    };
    let method = request.frame["method"].as_str()?;
    let what = format!("codex refuses the client's {method}: {}", shorten(why, 200));
    Some(Mistake { at: request.at, rule, symptom: method.into(), what, pointer })
}

/// Every string that the server had sent before the record `at`.
fn given_before(session: &Recording, at: usize) -> HashSet<String> {
    let mut given = HashSet::new();
    for record in session.records[..at]
        .iter()
        .filter(|record| matches!(record.frame(), Some((Side::Server, _))))
    {
        each_string(&mut record.json().unwrap_or_default(), &mut |text| {
            _ = given.insert(std::mem::take(text))
        });
    }
    given
}

/// Input that codex had accepted, sent to its thread again. After a failure or a death that is a retry.
fn doubled(session: &Recording, earlier: &[Attempt], request: &Attempt) -> Option<Mistake> {
    let said = |one: &Attempt| {
        let params = &one.frame["params"];
        (one.method().role() == Role::Input)
            .then(|| (params["threadId"].clone(), input_text(&params["input"])))
    };
    let own = said(request).filter(|(_, text)| !text.is_empty())?;
    let mistake = |what: &str| Mistake::new(request.at, "REQ-4", what, "/params/input");
    if let Some([one, other]) = request.frame["params"]["input"].as_array().map(Vec::as_slice)
        && one == other
    {
        return Some(mistake("the client put the same text twice in one input"));
    }
    let first =
        earlier.iter().rfind(|one| one.is_accepted() && said(one).as_ref() == Some(&own))?;
    let has_failed = session.records[first.at..request.at].iter().any(|record| {
        let frame = record.json().unwrap_or_default();
        let is_bad_end = Method::of_frame(&frame) == Method::TurnCompleted
            && frame["params"]["turn"]["status"] != "completed";
        is_bad_end
            || frame["params"]["willRetry"] == false
            || matches!(record.body, Body::Exit { .. } | Body::Close)
    });
    (!has_failed).then(|| mistake("the client sent this input again, though codex had accepted it"))
}

fn wrong_answer(session: &Recording) -> Result<Option<Mistake>> {
    let mut linter =
        Linter::for_answers(Validator::new(Schema::nearest(session.header.codex.as_deref())));
    for (line, record) in (2..).zip(&session.records) {
        linter.take(line, record)?;
    }
    let counts = |one: &Remark| one.severity == Severity::Error && one.side == Side::Client;
    let mistake = |Remark { line, rule, message, pointer, .. }| {
        Some(Mistake {
            at: line as usize - 2,
            rule: rule?.id,
            symptom: "shape".into(),
            what: message,
            pointer,
        })
    };
    Ok(linter.finish().into_iter().filter(counts).find_map(mistake))
}
