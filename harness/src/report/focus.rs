//! The frame of a failed session to look at first.

use codex_projection::{Body, Event, Record, Recording, Reducer, Side};

use crate::oracle::{Cause, Verdict};
use crate::protocol::{Exchanges, Method, Role, Rule, Topic};
use crate::runner::Outcome;

pub(super) struct Focus {
    /// Its index.
    pub record: usize,
    pub why: &'static str,
}

/// The indexes of the records that may be it.
#[derive(Default)]
struct Candidates {
    unanswered: Option<usize>,
    first_unknown: Option<usize>,
    last_message: Option<usize>,
    first_childs_end: Option<usize>,
    last: Option<usize>,
}

pub(super) fn of(outcome: &Outcome, session: &Recording) -> Option<Focus> {
    if let Some(record) = outcome.at {
        let why = match outcome.cause {
            Some(Cause::Request | Cause::Answer) => "The client must not send this.",
            _ => "The case fails after this.",
        };
        return Some(Focus { record, why });
    }
    let found = Candidates::of(session);
    let topic = outcome.rule.map(Rule::topic);
    let focus = |record, why| Some(Focus { record, why });
    if let (Some(record), Verdict::Hang) = (found.unanswered, outcome.verdict) {
        focus(record, "The client never answered this.")
    } else if let Some(record) = found.first_unknown
        && (topic == Some(Topic::Unknown) || outcome.cause == Some(Cause::Error))
    {
        focus(record, "This is unknown or malformed, and a client has to cope with it.")
    } else if let (Some(record), Some(Topic::Message)) = (found.last_message, topic) {
        focus(record, "This is the last message that the client was sent.")
    } else if let (Some(record), Some(Topic::Child)) = (found.first_childs_end, topic)
        && outcome.verdict == Verdict::Fail
    {
        focus(record, "A child's turn ends here, and not its parent's.")
    } else {
        focus(found.last?, "This is the last that the client was sent before it failed.")
    }
}

impl Candidates {
    fn of(session: &Recording) -> Self {
        let mut found = Self::default();
        let mut open = Exchanges::default();
        let mut reducer = Reducer::new();
        let mut has_left = false;
        for (at, record) in session.records.iter().enumerate() {
            // The server can go on after the client has closed its stdin.
            has_left =
                record.body == Body::Eof || (has_left && !matches!(record.body, Body::Open { .. }));
            if has_left {
                continue;
            }
            let paired = open.take(at, record);
            let events = reducer.apply(record).to_vec();
            // The harness's own request, and its answer, are no part of the case.
            if paired.as_ref().is_some_and(|paired| paired.method() == Method::Probe) {
                continue;
            }
            found.take_events(at, &events, &reducer);
            let from_server = paired.filter(|paired| paired.from == Side::Server);
            found.take_record(at, record, from_server.map(|paired| paired.method()));
        }
        let requests = open.0.iter().filter(|((_, from, _), _)| *from == Side::Server);
        let requests = requests.filter(|(_, request)| Method::of(&request.method) != Method::Probe);
        found.unanswered = requests.map(|(_, request)| request.at).max();
        found
    }

    fn take_events(&mut self, at: usize, events: &[Event], reducer: &Reducer) {
        for event in events {
            match event {
                Event::Degraded(_) => self.first_unknown.get_or_insert(at),
                Event::TurnEnded(turn) if reducer.lineage(&turn.thread).count() > 1 => {
                    self.first_childs_end.get_or_insert(at)
                }
                _ => continue,
            };
        }
    }

    /// `method` is that of a frame of the server.
    fn take_record(&mut self, at: usize, record: &Record<'_>, method: Option<Method>) {
        let matters = match method {
            Some(method) => !matches!(method.role(), Role::Chatter | Role::Noise),
            None => matches!(record.body, Body::Exit { code, .. } if code != Some(0)),
        };
        if matters {
            self.last = Some(at);
        }
        if method == Some(Method::ItemCompleted)
            && record.json().is_some_and(|frame| frame["params"]["item"]["type"] == "agentMessage")
        {
            self.last_message = Some(at);
        }
    }
}
