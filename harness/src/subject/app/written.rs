//! Turns what a scenario expects of the projection into what the view must show. Only expectations
//! under an M rule count, and only where the contract leaves an app no choice.

use serde_json::Value;

use super::demand::ExpectedView;
use super::model::SessionModel;
use super::transcript::{ExpectedText, Presence};
use crate::case::{Expect, TurnStatus};

impl ExpectedView {
    pub fn heed(&mut self, expect: &Expect, chat: &str, model: &SessionModel) {
        let Some(rule) = expect.rule.0.iter().find(|rule| rule.is_must).map(|rule| rule.id) else {
            return;
        };
        let is_alone = model.threads.len() == 1;
        // A row is the chat's own if it says so, or if it can be nobody else's.
        let is_own = |row: &&Value| match row["thread"].as_str().or(expect.thread.as_deref()) {
            Some(thread) => thread == chat,
            None => is_alone,
        };

        let phase =
            expect.turns.iter().flatten().rfind(is_own).and_then(|turn| turn["phase"].as_str());
        let outcome = match phase {
            Some("completed") => Some(TurnStatus::Completed),
            Some("failed") => Some(TurnStatus::Failed),
            Some("canceled") => Some(TurnStatus::Interrupted),
            _ => None,
        };
        if let Some((busy, _)) =
            self.busy.filter(|(busy, _)| phase.is_some() && *busy != outcome.is_none())
        {
            self.busy = Some((!busy, rule));
        }
        if outcome.is_some() && !self.outcomes.0.is_empty() && !self.outcomes.0.contains(&outcome) {
            self.outcomes = (vec![outcome], rule);
        }

        let kind =
            expect.kind.as_ref().and_then(|kinds| kinds.0.first().filter(|_| kinds.0.len() == 1));
        for row in expect
            .messages
            .iter()
            .flatten()
            .filter(is_own)
            .filter(|row| row["status"] == "completed")
        {
            let is_users = match row["kind"].as_str().or(kind.map(String::as_str)) {
                Some("userMessage") => true,
                Some("agentMessage") => false,
                _ => continue,
            };
            let text =
                row["text"].as_str().or(row["text"]["contains"].as_str()).unwrap_or_default();
            let said = &mut self.transcript.said;
            if said.iter().all(|one| !one.text.contains(text.trim())) {
                said.push(ExpectedText {
                    is_users: Some(is_users),
                    most: 1,
                    presence: Presence::Loose,
                    ..ExpectedText::new(text, rule)
                });
            }
        }

        // An app may turn down a question that it cannot show.
        let has_waited =
            model.requests.all.iter().all(|card| card.choice.is_some() || !card.is_answered);
        let rows = expect.approvals.as_ref().filter(|rows| {
            is_alone && has_waited && rows.iter().all(|row| row["state"].is_string())
        });
        let open = rows.map(|rows| {
            rows.iter().filter(|row| row["state"] == "pending" && row["decision"].is_null()).count()
        });
        if let Some(open) = open.filter(|open| !(self.cards.0..=self.cards.1).contains(open)) {
            self.cards = (open, open, rule);
        }
    }
}
