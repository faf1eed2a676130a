//! What the one row of a one-turn driver must hold. It may be the answer alone, or all replies joined.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use codex_projection::{Body, Frame, Recording, Side};

use super::run_together::{is_made_of, longest_first};
use crate::case::{self, Capability, CheckSection, TurnStatus};
use crate::oracle::model::{Message, Speaker};
use crate::oracle::{Cause, SessionModel, Violation};
use crate::platform::terminal::shorten;
use crate::protocol::payload::each_string;
use crate::protocol::{Method, Role, Rule, Topic, exchanges};

/// Stands for a whole message, where one has been taken out of a text.
const MESSAGE_MARK: char = '\0';

/// The short replies of all built-in cases. A driver that reports them all has seen none.
static BUILT_IN_REPLIES: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let scenarios = case::embedded().unwrap_or_default();
    let replies = scenarios.iter().filter_map(|one| one.check()).flat_map(|check| &check.reply.0);
    replies.filter(|reply| reply.len() < 200).map(|reply| reply.expand()).collect()
});

pub struct ExpectedJoinedText<'a> {
    pub check: &'a CheckSection,
    pub model: &'a SessionModel,
    pub session: &'a Recording,
}

impl ExpectedJoinedText<'_> {
    pub fn violation(&self, status: TurnStatus, text: &str) -> Option<Violation> {
        let is_completed = status == TurnStatus::Completed;
        let garbled = if is_completed { self.garbled_part(text) } else { None };
        let rule = match garbled {
            Some(_) => self.rule_about_messages(),
            None => self.check.chief_rule(),
        };
        if let Some(message) = self.check.wrong_text(status, text).or(garbled) {
            return Some(Violation::in_view(rule, message));
        }
        self.made_up(status, text).map(|message| Violation::fail(Cause::Driver, message))
    }

    fn rule_about_messages(&self) -> Rule {
        let mut rules = self.check.rule.0.iter().copied();
        rules.find(|rule| rule.topic() == Topic::Message).unwrap_or(Rule::MSG_3)
    }

    /// How the text doubles a message, or runs one into a piece of another. Text of the client's own
    /// is its business, and so is a cut-off message on a line of its own.
    fn garbled_part(&self, text: &str) -> Option<String> {
        let threads = || self.model.threads.values();
        let is_reply = |message: &&Message| {
            message.is_whole && matches!(message.speaker, Speaker::Agent | Speaker::Commentary)
        };
        let messages = threads().flat_map(|thread| thread.messages()).filter(is_reply);
        let messages = longest_first(messages.map(|message| &message.text));
        let deltas = longest_first(threads().flat_map(|thread| thread.replaced_deltas()));

        let mut rest = text.to_owned();
        for message in &messages {
            rest = rest.replacen(message, &MESSAGE_MARK.to_string(), 1);
        }
        for line in rest.split('\n') {
            let has_message = line.contains(MESSAGE_MARK);
            let is_stray = |part: &&str| {
                messages.contains(&part.trim()) || (has_message && is_made_of(part, &deltas))
            };
            if let Some(stray) = line.split(MESSAGE_MARK).find(is_stray) {
                return Some(format!(
                    "{:?} is there twice, or is joined to another message, in {:?}",
                    shorten(stray, 80),
                    shorten(text, 200)
                ));
            }
        }
        None
    }

    /// Why the client cannot have known this result, though it is a right one.
    fn made_up(&self, status: TurnStatus, text: &str) -> Option<String> {
        let strings = server_strings(self.session);
        let was_sent = |text: &str| strings.iter().any(|string| string.contains(text));
        let replies = &self.check.reply.0;
        let is_early = if status == TurnStatus::Completed && !replies.is_empty() {
            !replies.iter().all(|reply| was_sent(&reply.expand()))
        } else {
            !has_end(self.session) && self.check.needs != Some(Capability::Deadline)
        };
        if is_early {
            return Some(format!(
                "the driver reported {status}, and its client had not been sent that"
            ));
        }
        if text.is_empty() || was_sent(text) {
            return None;
        }
        // One of them may be chance, as a client's own "Done." would be.
        let held = BUILT_IN_REPLIES.iter().filter(|reply| text.contains(*reply));
        let second = held.filter(|reply| !was_sent(reply)).nth(1)?;
        Some(format!("the text holds {second:?}, which the client was never sent"))
    }
}

/// Every string that the server sent, and all its deltas as one.
fn server_strings(session: &Recording) -> Vec<String> {
    let mut strings = Vec::new();
    let mut streamed = String::new();
    for paired in exchanges(&session.records).filter(|paired| paired.from == Side::Server) {
        let mut frame = paired.record.json().unwrap_or_default();
        if paired.method() == Method::MessageDelta {
            streamed += frame["params"]["delta"].as_str().unwrap_or_default();
        }
        each_string(&mut frame, &mut |text| strings.push(std::mem::take(text)));
    }
    strings.push(streamed);
    strings
}

/// Whether there is cause to report that the turn is over: its end, a fatal error, a refusal, a death or a stop.
fn has_end(session: &Recording) -> bool {
    let mut bodies = session.records.iter().map(|record| &record.body);
    if bodies.any(|body| matches!(body, Body::Exit { code, .. } if *code != Some(0))) {
        return true;
    }
    exchanges(&session.records).any(|paired| match (paired.method(), &paired.frame) {
        (Method::TurnCompleted | Method::TurnInterrupt, _) => true,
        (Method::Error, _) => {
            paired.record.json().is_some_and(|frame| frame["params"]["willRetry"] == false)
        }
        (method, Frame::Response { outcome: Err(_), .. }) => {
            matches!(method.role(), Role::Input | Role::Start)
        }
        _ => false,
    })
}
