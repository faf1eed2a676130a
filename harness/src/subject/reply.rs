//! Holds a driver's result to what its client was really sent.

use std::{collections::HashMap, sync::LazyLock};

use codex_projection::{Body, Frame, Recording, Side};

use crate::case;
use crate::case::{Capability, CheckSection, DriverResult, TurnStatus};
use crate::platform::terminal::shorten;
use crate::protocol::payload::each_string;
use crate::protocol::{Method, Role, exchanges};

/// What a client was sent.
#[derive(Default)]
pub(super) struct Heard {
    /// The texts of completed messages, and the deltas of any.
    messages: Vec<String>,
    pieces: Vec<String>,
    /// Every string.
    texts: Vec<String>,
    /// There is cause to report that the turn is over: its end, a fatal error, a refusal, a death or an interrupt.
    has_end: bool,
    /// The message of the error that failed a turn.
    pub failure: Option<String>,
}

impl Heard {
    pub fn of(session: &Recording) -> Self {
        let is_death =
            |body: &Body<'_>| matches!(body, Body::Exit { code, .. } if *code != Some(0));
        let mut heard = Self {
            has_end: session.records.iter().any(|record| is_death(&record.body)),
            ..Self::default()
        };
        // The thread of each piece, and for each thread how many pieces had come by its last message.
        let (mut speakers, mut before_last) = (Vec::new(), HashMap::new());
        for said in exchanges(&session.records) {
            let (verb, mut frame) = (said.method(), said.record.json().unwrap_or_default());
            let (params, is_refusal) =
                (&frame["params"], matches!(said.frame, Frame::Response { outcome: Err(_), .. }));
            heard.has_end |= matches!(verb, Method::TurnCompleted | Method::TurnInterrupt)
                || params["willRetry"] == false
                || (is_refusal && matches!(verb.role(), Role::Input | Role::Start));
            let text =
                |pointer| frame.pointer(pointer).and_then(|text| text.as_str()).map(str::to_owned);
            match verb {
                Method::MessageDelta => {
                    heard.pieces.push(text("/params/delta").unwrap_or_default());
                    speakers.push(text("/params/threadId"));
                }
                Method::ItemCompleted if params["item"]["type"] == "agentMessage" => {
                    before_last.insert(text("/params/threadId"), heard.pieces.len());
                    heard.messages.extend(text("/params/item/text"))
                }
                Method::Error | Method::TurnCompleted => {
                    heard.failure = heard
                        .failure
                        .or(text("/params/error/message"))
                        .or(text("/params/turn/error/message"))
                }
                _ => {}
            }
            if said.from == Side::Server {
                each_string(&mut frame, &mut |text| heard.texts.push(std::mem::take(text)));
            }
        }
        heard.texts.push(heard.pieces.concat());
        // A message that nothing takes the place of may follow the others, as a whole one would.
        let is_kept = |(at, thread)| before_last.get(thread).is_none_or(|last| at < *last);
        let mut kept = speakers.iter().enumerate().map(is_kept);
        heard.pieces.retain(|_| kept.next() == Some(true));
        heard
    }

    fn has(&self, text: &str) -> bool {
        self.texts.iter().any(|own| own.contains(text))
    }

    /// Why the client cannot have known `result`, though it is a right one.
    pub fn guess(&self, case: &CheckSection, result: &DriverResult) -> Option<String> {
        static REPLIES: LazyLock<Vec<String>> = LazyLock::new(|| {
            let scenarios = case::embedded().unwrap_or_default();
            let replies =
                scenarios.iter().filter_map(|one| one.case()).flat_map(|case| &case.reply.0);
            let short = replies.filter(|reply| reply.len() < 200).map(|reply| reply.expand());
            short.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        });
        let (text, is_completed) =
            (result.text.as_deref().unwrap_or_default(), result.status == TurnStatus::Completed);
        let is_early = match &case.reply.0[..] {
            replies @ [_, ..] if is_completed => {
                !replies.iter().all(|reply| self.has(&reply.expand()))
            }
            _ => !self.has_end && case.needs != Some(Capability::Deadline),
        };
        // One of them may be chance, as a client's own "Done." would be.
        let is_own = text.is_empty() || self.has(text);
        let mut foreign = (!is_own)
            .then(|| REPLIES.iter())
            .into_iter()
            .flatten()
            .filter(|reply| text.contains(*reply) && !self.has(reply));
        match foreign.nth(1) {
            _ if is_early => Some(format!(
                "the driver reported {}, and its client had not been sent that",
                result.status
            )),
            reply => reply
                .map(|reply| format!("the text holds {reply:?}, which the client was never sent")),
        }
    }

    /// How the text of a completed turn doubles a message, or runs one into a piece of another. Text
    /// of the client's own is its business, and so is a cut-off message on a line of its own.
    pub fn garbling(&self, result: &DriverResult) -> Option<String> {
        let text = result.text.as_deref().filter(|_| result.status == TurnStatus::Completed)?;
        let mut messages: Vec<_> =
            self.messages.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).collect();
        messages.sort_by_key(|message| std::cmp::Reverse(message.len()));
        let rest =
            messages.iter().fold(text.to_owned(), |rest, message| rest.replacen(message, "\0", 1));

        let mut pieces: Vec<_> = self
            .pieces
            .iter()
            .map(|piece| piece.trim())
            .filter(|piece| !piece.is_empty())
            .collect();
        pieces.sort_by_key(|piece| std::cmp::Reverse(piece.len()));
        let is_streamed = |part: &&str| {
            let left = pieces.iter().fold(part.to_string(), |left, piece| left.replace(piece, ""));
            part.contains(char::is_alphanumeric) && left.trim().is_empty()
        };
        let parts = rest
            .split('\n')
            .flat_map(|line| line.split('\0').map(move |part| (part, line.contains('\0'))));
        let mut strays = parts.filter(|(part, is_joined)| {
            messages.contains(&part.trim()) || (*is_joined && is_streamed(part))
        });
        let (stray, shown) = (shorten(strays.next()?.0, 80), shorten(text, 200));
        Some(format!("{stray:?} is there twice, or is joined to another message, in {shown:?}"))
    }
}
