//! What `reply` must hold once a turn has given an answer, and what it must not.

use super::chat::Chat;
use super::form::Form;
use super::run_together::Said;
use super::text::{ExpectedText, ShownText, times};
use crate::oracle::Violation;
use crate::oracle::model::{Message, Speaker, Turn, TurnEnd};
use crate::protocol::Rule;

pub struct ExpectedReply {
    answer: ExpectedText,
    /// A reply may have any of these too, on lines of their own.
    allowed: Vec<ExpectedText>,
    banned: Vec<ExpectedText>,
    deltas: Vec<String>,
    form: Form,
}

impl ExpectedReply {
    pub(super) fn of(chat: &Chat<'_>) -> Option<Self> {
        let (turn, earlier) = chat.thread.turns.split_last()?;
        let Some(TurnEnd::Heard(status) | TurnEnd::Read(status)) = &turn.end else { return None };
        let is_unknown = turn.is_copy || chat.is_after_undo(turn) || chat.may_lack_history();
        if status != "completed" || chat.unstarted().is_some() || is_unknown {
            return None;
        }
        let answer = last_of(turn, Speaker::Agent).or(last_of(turn, Speaker::Plan))?;
        let has_commentary = turn.messages.iter().any(|one| one.speaker == Speaker::Commentary);
        let rule = if answer.speaker == Speaker::Plan || has_commentary {
            Rule::MSG_9
        } else {
            Rule::MSG_3
        };
        let mut answer = chat.text(&answer.text, rule);

        let mut allowed = Vec::new();
        for message in &turn.messages {
            if matches!(message.speaker, Speaker::Agent | Speaker::Plan) {
                let mut text = chat.text(&message.text, rule);
                text.is_partial = !message.is_whole;
                allowed.push(text);
            }
        }
        answer.most = allowed.iter().map(|one| answer.count_in(one.reduced())).sum();
        let mut banned = other_texts(chat, turn, earlier);
        banned.retain(|ban| {
            ban.is_distinctive() && allowed.iter().all(|one| !ban.is_in(one.reduced()))
        });
        let deltas = chat.thread.replaced_deltas().into();
        Some(Self { answer, allowed, banned, deltas, form: chat.form })
    }

    pub fn answer(&self) -> &str {
        &self.answer.text
    }

    pub fn violation(&self, reply: Option<&str>) -> Option<Violation> {
        let reply = ShownText::new(reply, self.form);
        if let Some(ban) = self.banned.iter().find(|ban| ban.is_in(&reply.reduced)) {
            let message =
                format!("the reply has {}, which is no part of this turn's answer", ban.quoted());
            return Some(Violation::in_view(ban.rule, message).about(&ban.text));
        }
        let answer = &self.answer;
        let count = answer.count_in(&reply.reduced);
        let is_doubled = answer.sure_count_in(&reply, std::slice::from_ref(answer)) > answer.most;
        if (count > 0 || answer.is_blank()) && !is_doubled {
            let said = Said::new(&self.allowed, &self.deltas, self.form);
            return said.run_together(&reply, self.allowed.iter().collect());
        }
        if count == 0
            && let Some(altered) = answer.altered_in(&reply, self.form)
        {
            return Some(altered);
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
    texts.extend(commentary.map(|one| chat.text(&one.text, Rule::MSG_9)));
    texts.extend(turn.reasoning.iter().map(|part| chat.text(part, Rule::MSG_9)));
    let old = earlier.iter().flat_map(|turn| &turn.messages);
    let old_replies = old.filter(|one| !one.is_users() && one.is_whole);
    texts.extend(old_replies.map(|one| chat.text(&one.text, Rule::MSG_8)));
    texts.extend(chat.foreign_texts());
    texts.extend(chat.undone_texts());
    texts.extend(chat.retracted_texts());
    texts
}
