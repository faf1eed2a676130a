//! The frame of a failed session to look at first.

use codex_projection::{Body, Event, Recording, Reducer, Side};

use crate::protocol::{Exchanges, Method, Role};
use crate::subject::{Cause, Outcome, Verdict};

/// The index of its record, and why it is that one.
pub(super) fn of(outcome: &Outcome, session: &Recording) -> Option<(usize, &'static str)> {
    if let Some(at) = outcome.at {
        let is_sent = matches!(outcome.cause, Some(Cause::Request | Cause::Answer));
        return Some((
            at,
            if is_sent { "The client must not send this." } else { "The case fails after this." },
        ));
    }
    let (mut open, mut reducer) = (Exchanges::default(), Reducer::new());
    let (mut unknown, mut reply, mut childs_end, mut last) = (None, None, None, None);
    let mut has_left = false;
    for (at, record) in session.records.iter().enumerate() {
        // The server can go on after the client has closed its stdin.
        has_left =
            record.body == Body::Eof || (has_left && !matches!(record.body, Body::Open { .. }));
        if has_left {
            continue;
        }
        let (said, events) = (open.take(at, record), reducer.apply(record));
        // The harness's own request, and its answer, are no part of the case.
        if said.as_ref().is_some_and(|said| said.method() == Method::Probe) {
            continue;
        }
        unknown = unknown
            .or(events.iter().any(|event| matches!(event, Event::Degraded(_))).then_some(at));
        let ended = events.iter().find_map(|event| {
            if let Event::TurnEnded(turn) = event { Some(turn.thread.clone()) } else { None }
        });
        childs_end =
            childs_end.or(ended.filter(|thread| reducer.lineage(thread).count() > 1).map(|_| at));
        match said.filter(|said| said.from == Side::Server).map(|said| said.method()) {
            Some(verb) if matches!(verb.role(), Role::Chatter | Role::Noise) => {}
            Some(Method::ItemCompleted)
                if record.json()?["params"]["item"]["type"] == "agentMessage" =>
            {
                (reply, last) = (Some(at), Some(at))
            }
            Some(_) => last = Some(at),
            None if matches!(record.body, Body::Exit { code, .. } if code != Some(0)) => {
                last = Some(at)
            }
            None => {}
        }
    }
    let asks = open.0.iter().filter(|((_, from, _), ask)| {
        *from == Side::Server && Method::of(&ask.method) != Method::Probe
    });
    let unanswered = asks.map(|(_, ask)| ask.at).max();
    [
        (unanswered, outcome.verdict == Verdict::Hang, "The client never answered this."),
        (
            unknown,
            outcome.rule.starts_with("UNK") || outcome.cause == Some(Cause::Error),
            "This is unknown or malformed, and a client has to cope with it.",
        ),
        (
            reply,
            outcome.rule.starts_with("MSG"),
            "This is the last message that the client was sent.",
        ),
        (
            childs_end,
            outcome.rule.starts_with("KID") && outcome.verdict == Verdict::Fail,
            "A child's turn ends here, and not its parent's.",
        ),
        (last, true, "This is the last that the client was sent before it failed."),
    ]
    .into_iter()
    .find_map(|(at, is_apt, why)| Some((at.filter(|_| is_apt)?, why)))
}
