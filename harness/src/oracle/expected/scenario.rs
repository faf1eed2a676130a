//! Sets what a scenario expects of the projection beside what the oracle expects of the view.
//!
//! The two are written apart, so that each checks the other. Where they disagree, one of them is wrong,
//! and the app is not. Only expectations under an M rule count.

use serde_json::Value;

use super::ExpectedView;
use crate::case::{Expect, TurnStatus};
use crate::oracle::SessionModel;
use crate::platform::terminal::shorten;

/// An `expect` step, as it bears on one chat.
struct Expectation<'a> {
    expect: &'a Expect,
    chat: &'a str,
    model: &'a SessionModel,
}

impl ExpectedView<'_> {
    /// Says how `expect` disagrees, if it does. A member in dispute may then be anything.
    pub fn reconcile(
        &mut self,
        expect: &Expect,
        chat: &str,
        model: &SessionModel,
    ) -> Option<String> {
        let rule = expect.rule.0.iter().find(|rule| rule.is_must)?;
        let expectation = Expectation { expect, chat, model };
        let disputes = [
            self.dispute_turn(&expectation),
            self.dispute_messages(&expectation),
            self.dispute_cards(&expectation),
        ];
        let wanted = disputes.into_iter().flatten().next()?;
        Some(format!(
            "under {} the scenario expects {wanted}, which is not what happened in this session",
            rule.id
        ))
    }

    fn dispute_turn(&mut self, expectation: &Expectation<'_>) -> Option<String> {
        let mut turns = expectation.expect.turns.iter().flatten();
        let phase =
            turns.rfind(|row| expectation.is_chats(row) && row["rolledBack"] != true)?["phase"]
                .as_str()?;
        let outcome = match phase {
            "completed" => Some(TurnStatus::Completed),
            "failed" => Some(TurnStatus::Failed),
            "canceled" => Some(TurnStatus::Interrupted),
            _ => None,
        };
        let is_busy_disputed = self.busy.is_some_and(|busy| busy.is_busy != outcome.is_none());
        let is_outcome_disputed = outcome.is_some()
            && self.outcome.as_ref().is_some_and(|own| !own.allowed.contains(&outcome));
        if !is_busy_disputed && !is_outcome_disputed {
            return None;
        }
        self.busy = None;
        self.outcome = None;
        Some(format!("a turn that is {}", shorten(phase, 40)))
    }

    fn dispute_messages(&self, expectation: &Expectation<'_>) -> Option<String> {
        let is_undone = |text: &str| {
            let turns = expectation.model.threads.values().flat_map(|thread| &thread.undone);
            turns.flat_map(|turn| &turn.messages).any(|message| message.text.contains(text))
        };
        let missing = expectation
            .message_texts()
            .find(|text| !self.transcript.has(text) && !is_undone(text))?;
        Some(format!("the message {:?}", shorten(missing, 80)))
    }

    fn dispute_cards(&mut self, expectation: &Expectation<'_>) -> Option<String> {
        let count = expectation.open_cards()?;
        self.cards.take_if(|cards| !cards.count.contains(&count))?;
        Some(format!("the number of open approvals to be {count}"))
    }
}

impl Expectation<'_> {
    /// A row is the chat's own if it says so, or if it can be nobody else's.
    fn is_chats(&self, row: &Value) -> bool {
        match row["thread"].as_str().or(self.expect.thread.as_deref()) {
            Some(thread) => thread == self.chat,
            None => self.model.threads.len() == 1,
        }
    }

    /// Those of the chat's completed messages.
    fn message_texts(&self) -> impl Iterator<Item = &str> {
        let only_kind = match self.expect.kind.as_ref().map(|kinds| &kinds.0[..]) {
            Some([kind]) => Some(kind.as_str()),
            _ => None,
        };
        let is_message = move |row: &&Value| {
            matches!(row["kind"].as_str().or(only_kind), Some("userMessage" | "agentMessage"))
        };
        let rows = self.expect.messages.iter().flatten().filter(is_message);
        let rows = rows.filter(|row| row["status"] == "completed" && self.is_chats(row));
        rows.filter_map(|row| row["text"].as_str().or(row["text"]["contains"].as_str()))
            .map(str::trim)
    }

    /// None if it does not say, or if the app has rightly turned down a question that it cannot show.
    fn open_cards(&self) -> Option<usize> {
        let rows = self.expect.approvals.as_ref()?;
        let mut cards = self.model.requests.cards.iter();
        if self.model.threads.len() != 1
            || self.model.requests.has_tool_call
            || rows.iter().any(|row| !row["state"].is_string())
            || cards.any(|card| card.is_answered && card.choice.is_none())
        {
            return None;
        }
        let is_open = |row: &&Value| row["state"] == "pending" && row["decision"].is_null();
        Some(rows.iter().filter(is_open).count())
    }
}
