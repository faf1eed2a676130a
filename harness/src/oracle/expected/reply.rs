//! What `reply` must hold once a turn has given an answer, and what it must not.

use super::chat::Chat;
use super::text::{ExpectedText, times};
use crate::oracle::Violation;
use crate::oracle::model::{Message, Speaker, Turn, TurnEnd};
use crate::protocol::Rule;

pub struct ExpectedReply {
    answer: ExpectedText,
    banned: Vec<ExpectedText>,
}

impl ExpectedReply {
    pub(super) fn of(chat: &Chat<'_>) -> Option<Self> {
        let (turn, earlier) = chat.thread.turns.split_last()?;
        let Some(TurnEnd::Heard(status) | TurnEnd::Read(status)) = &turn.end else { return None };
        if status != "completed" || chat.unstarted().is_some() {
            return None;
        }
        let answer = last_of(turn, Speaker::Agent).or(last_of(turn, Speaker::Plan))?;
        let has_commentary = turn.messages.iter().any(|one| one.speaker == Speaker::Commentary);
        let rule = if answer.speaker == Speaker::Plan || has_commentary {
            Rule::MSG_9
        } else {
            Rule::MSG_3
        };
        let mut answer = ExpectedText::new(&answer.text, rule);

        // A reply may join these.
        let is_allowed = |one: &&Message| matches!(one.speaker, Speaker::Agent | Speaker::Plan);
        let allowed = || turn.messages.iter().filter(is_allowed);
        answer.most = allowed().map(|one| answer.count_in(&one.text)).sum();
        let mut banned = other_texts(chat, turn, earlier);
        banned.retain(|ban| {
            ban.is_distinctive() && allowed().all(|one| !one.text.contains(&ban.text))
        });
        Some(Self { answer, banned })
    }

    pub fn quoted(&self) -> String {
        self.answer.quoted()
    }

    pub fn violation(&self, reply: &str) -> Option<Violation> {
        if let Some(ban) = self.banned.iter().find(|ban| reply.contains(&ban.text)) {
            let message =
                format!("the reply has {}, which is no part of this turn's answer", ban.quoted());
            return Some(Violation::in_view(ban.rule, message).about(&ban.text));
        }
        let answer = &self.answer;
        let count = answer.count_in(reply);
        let is_doubled = answer.sure_count_in(reply, std::slice::from_ref(answer)) > answer.most;
        if count > 0 && !is_doubled {
            return None;
        }
        let message = format!(
            "{} must stand once in the reply, and stands {}",
            answer.quoted(),
            times(count)
        );
        Some(Violation::in_view(answer.rule, message).about(&answer.text))
    }
}

fn last_of(turn: &Turn, speaker: Speaker) -> Option<&Message> {
    let certain = turn.messages.iter().filter(|one| one.is_whole && !one.is_optional);
    certain.filter(|one| one.speaker == speaker).rfind(|one| !one.text.trim().is_empty())
}

/// All that was said and is no answer of this turn.
fn other_texts(chat: &Chat<'_>, turn: &Turn, earlier: &[Turn]) -> Vec<ExpectedText> {
    let mut texts = Vec::new();
    let commentary = turn.messages.iter().filter(|one| one.speaker == Speaker::Commentary);
    texts.extend(commentary.map(|one| ExpectedText::new(&one.text, Rule::MSG_9)));
    texts.extend(turn.reasoning.iter().map(|part| ExpectedText::new(part, Rule::MSG_9)));
    let old = earlier.iter().flat_map(|turn| &turn.messages);
    let old_replies = old.filter(|one| !one.is_users() && one.is_whole);
    texts.extend(old_replies.map(|one| ExpectedText::new(&one.text, Rule::MSG_8)));
    texts.extend(chat.foreign_texts());
    texts.extend(chat.retracted_texts());
    texts
}
