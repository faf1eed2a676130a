//! Holds a transcript to what was said. Apps group and decorate messages as they like, so it goes by
//! substrings: each text as often as it was said, in order, under its role.

use super::chat::Chat;
use super::form::Form;
use super::run_together::Said;
use super::text::{ExpectedText, Presence, Role, ShownText, times};
use crate::case::Action;
use crate::oracle::model::{Message, SentRequest, Speaker, Turn};
use crate::oracle::view::MessageView;
use crate::oracle::{Tick, Violation};
use crate::platform::terminal::shorten;
use crate::protocol::{Method, Rule, Topic};

#[derive(Default)]
pub struct ExpectedTranscript {
    texts: Vec<ExpectedText>,
    banned: Vec<ExpectedText>,
    /// Codex's errors and warnings, reduced. An app may show them as the agent's rows, and as often as it likes.
    notices: Vec<String>,
    deltas: Vec<String>,
    has_history: bool,
    form: Form,
}

/// A text of the transcript, for a report.
pub struct ExpectedRow<'a> {
    pub role: &'static str,
    pub text: &'a str,
    pub is_optional: bool,
}

/// What the user typed.
struct Input<'a> {
    at: Tick,
    text: &'a str,
    /// It was typed during a turn.
    is_movable: bool,
    is_queued: bool,
}

impl ExpectedTranscript {
    pub(super) fn of(chat: &Chat<'_>) -> Self {
        let mut texts = said_in(chat);
        texts.retain(|one| !one.is_blank());
        let notices = chat.model.notices.iter().map(|notice| chat.form.reduce(notice).into());
        let mut transcript = Self {
            texts,
            banned: Vec::new(),
            notices: notices.collect(),
            deltas: chat.thread.replaced_deltas().into(),
            has_history: chat.thread.has_history,
            form: chat.form,
        };
        transcript.banned = transcript.bans(chat);
        transcript
    }

    fn bans(&self, chat: &Chat<'_>) -> Vec<ExpectedText> {
        let mut banned = Vec::from_iter(chat.undone_texts());
        banned.extend(chat.foreign_texts());
        banned.extend(chat.retracted_texts());
        // Only input that was echoed, since an error row may quote input that was refused.
        for one in &self.texts {
            if one.role == Role::User && one.presence == Presence::Required {
                banned.push(chat.text(&one.text, Rule::MSG_8).under(Role::Agent));
            }
        }
        let is_said = |ban: &ExpectedText| {
            self.texts.iter().any(|one| one.role.overlaps(ban.role) && ban.is_in(one.reduced()))
        };
        banned.retain(|ban| ban.is_distinctive() && !is_said(ban) && !self.is_in_a_notice(ban));
        banned
    }

    fn is_in_a_notice(&self, text: &ExpectedText) -> bool {
        text.role == Role::Agent && self.notices.iter().any(|notice| text.is_in(notice))
    }

    pub fn has(&self, text: &str) -> bool {
        self.texts.iter().any(|one| one.text.contains(text))
    }

    pub fn rows(&self, is_streaming: bool) -> impl Iterator<Item = ExpectedRow<'_>> {
        self.texts.iter().map(move |one| ExpectedRow {
            role: one.role.name(),
            text: &one.text,
            is_optional: !is_required(one, is_streaming),
        })
    }

    /// The first thing that is wrong.
    pub fn violation(&self, rows: &[MessageView], is_streaming: bool) -> Option<Violation> {
        let rows = &Vec::from_iter(rows.iter().map(|row| ShownText::of_row(row, self.form)));
        self.banned_text(rows)
            .or_else(|| self.texts.iter().find_map(|one| self.wrong_count(one, rows, is_streaming)))
            .or_else(|| self.wrong_order(rows, is_streaming))
            .or_else(|| self.run_together(rows))
    }

    fn banned_text(&self, rows: &[ShownText<'_>]) -> Option<Violation> {
        let is_own_users = |ban: &ExpectedText| self.texts.iter().any(|one| one.text == ban.text);
        let is_shown = |ban: &&ExpectedText| {
            ban.rows(rows).any(|row| match ban.is_in(&row.reduced) && is_own_users(ban) {
                // A short prompt may be a word of anything else that the app says.
                true => ban.sure_count_in(row, &self.texts) > 0,
                false => ban.is_in(&row.reduced),
            })
        };
        let ban = self.banned.iter().find(is_shown)?;
        let whose = match ban.rule {
            Rule::KID_2 => "a child said",
            Rule::MSG_3 => "codex has taken back",
            Rule::THR_5 => "the user has taken back",
            _ if is_own_users(ban) => "the user said, under the agent's role",
            _ => "belongs to another thread",
        };
        let message = format!("the transcript has {}, which {whose}", ban.quoted());
        Some(Violation::in_view(ban.rule, message).about(&ban.text))
    }

    fn wrong_count(
        &self,
        one: &ExpectedText,
        rows: &[ShownText<'_>],
        is_streaming: bool,
    ) -> Option<Violation> {
        // It may be a part of other texts too.
        let mut fewest = 0;
        let mut most = 0;
        for other in self.texts.iter().filter(|other| other.role.overlaps(one.role)) {
            if is_required(other, is_streaming) && other.role == one.role {
                fewest += one.fewest_in(other);
            }
            most += one.count_in(other.reduced()) * other.most;
        }
        let count: usize = one.rows(rows).map(|row| one.count_in(&row.reduced)).sum();
        let sure_count =
            || one.rows(rows).map(|row| one.sure_count_in(row, &self.texts)).sum::<usize>();
        let is_doubled = count > most
            && one.role != Role::Any
            && !self.is_in_a_notice(one)
            && sure_count() > most;
        if count >= fewest && !is_doubled {
            return None;
        }
        if count == 0
            && let Some(altered) = one.rows(rows).find_map(|row| one.altered_in(row, self.form))
        {
            return Some(altered);
        }
        let wanted = times(if is_doubled { most } else { fewest });
        let hint = role_hint(one, rows).unwrap_or_default();
        let message =
            format!("{} must stand {wanted}, and stands {}{hint}", one.quoted(), times(count));
        Some(Violation::in_view(self.rule_for_count(one, is_doubled), message).about(&one.text))
    }

    fn run_together(&self, rows: &[ShownText<'_>]) -> Option<Violation> {
        let said = Said { texts: &self.texts, deltas: &self.deltas, form: self.form };
        let mut rows = rows.iter().filter(|row| Role::User.fits(row) || Role::Agent.fits(row));
        rows.find_map(|row| match Role::User.fits(row) {
            true => Said { deltas: &[], ..said }.run_together(row),
            false => said.run_together(row),
        })
    }

    fn rule_for_count(&self, one: &ExpectedText, is_doubled: bool) -> Rule {
        let is_about_history = self.has_history
            && one.presence != Presence::Anywhere
            && (is_doubled || one.rule != Rule::MSG_3);
        if one.rule.topic() == Topic::Thread && (one.rule != Rule::THR_4 || !is_doubled) {
            one.rule
        } else if is_about_history {
            Rule::MSG_4
        } else if is_doubled && one.role == Role::Agent {
            Rule::MSG_3
        } else {
            one.rule
        }
    }

    fn wrong_order(&self, rows: &[ShownText<'_>], is_streaming: bool) -> Option<Violation> {
        let ordered = || {
            self.texts.iter().filter(|one| one.role != Role::Any && is_in_order(one, is_streaming))
        };
        let misplaced = first_misplaced(ordered().filter(|one| !one.is_movable), rows)
            .or_else(|| first_misplaced(ordered().filter(|one| one.role == Role::User), rows))?;
        let rule = if self.has_history { Rule::MSG_4 } else { Rule::MSG_8 };
        let message = format!("{} is out of order", misplaced.quoted());
        Some(Violation::in_view(rule, message).about(&misplaced.text))
    }
}

fn is_required(one: &ExpectedText, is_streaming: bool) -> bool {
    one.presence == Presence::Anywhere || is_in_order(one, is_streaming)
}

/// Whether it must stand, and in its place.
fn is_in_order(one: &ExpectedText, is_streaming: bool) -> bool {
    one.presence == Presence::Required || (is_streaming && one.presence == Presence::Streamed)
}

/// The messages of the chat's thread, and then the input that codex has not echoed.
fn said_in(chat: &Chat<'_>) -> Vec<ExpectedText> {
    let mut unechoed = Vec::new();
    for one in chat.actions() {
        let is_movable = matches!(one.action, Action::Steer { .. } | Action::Queue { .. });
        let is_queued = matches!(one.action, Action::Queue { .. });
        unechoed.extend(one.action.text().map(|text| Input {
            at: one.at,
            text,
            is_movable,
            is_queued,
        }));
    }
    for message in chat.thread.undone.iter().flat_map(|turn| &turn.messages) {
        if let Some(index) = unechoed.iter().rposition(|input| input.is_echoed_by(message)) {
            unechoed.remove(index);
        }
    }
    let mut texts = Vec::new();
    for turn in &chat.thread.turns {
        for message in &turn.messages {
            texts.push(match unechoed.iter().rposition(|input| input.is_echoed_by(message)) {
                Some(index) => unechoed.remove(index).echoed(chat, message),
                None => not_typed(chat, turn, message),
            });
        }
    }
    texts.extend(unechoed.iter().map(|input| input.unechoed(chat)));
    texts
}

impl<'a> Input<'a> {
    fn is_echoed_by(&self, message: &Message) -> bool {
        message.is_users() && self.at < message.at && message.text.contains(self.text.trim())
    }

    fn echoed(&self, chat: &Chat<'a>, echo: &Message) -> ExpectedText {
        if echo.is_unsaved && echo.is_optional {
            return self.expected(chat, Presence::Optional);
        }
        let mut text = self.expected(chat, Presence::Required);
        text.is_movable = self.is_movable;
        text
    }

    fn unechoed(&self, chat: &Chat<'a>) -> ExpectedText {
        // What was never sent may still be in the box that the user typed it in.
        // What codex will not queue, the app may hold in a place of its own.
        let attempt = chat.attempts(self.at, self.text).next_back();
        let is_held = |sent: &SentRequest| self.is_queued && sent.method == Method::QueueAdd;
        let is_refused = attempt.is_some_and(|sent| sent.is_refused() && !is_held(sent));
        self.expected(chat, if is_refused { Presence::Anywhere } else { Presence::Optional })
    }

    /// Each attempt that came to nothing may have a row too.
    fn expected(&self, chat: &Chat<'a>, presence: Presence) -> ExpectedText {
        let failed = chat.attempts(self.at, self.text).filter(|sent| !sent.is_accepted()).count();
        let mut text = chat.text(self.text, Rule::MSG_7).under(Role::User);
        text.most = failed + 1;
        text.presence = presence;
        text
    }
}

/// A message that the chat's user did not type.
fn not_typed(chat: &Chat<'_>, turn: &Turn, message: &Message) -> ExpectedText {
    let is_apps_own = || chat.model.inputs().any(|sent| sent.text == message.text);
    let has_answer = || turn.messages.iter().any(|one| one.speaker == Speaker::Agent);
    let presence = match message.speaker {
        _ if message.is_optional || chat.may_lack_history() => Presence::Optional,
        // Codex writes it itself, for its reviewer.
        Speaker::User if turn.is_review => Presence::Optional,
        // An app may send words of its own, and may show commentary apart.
        Speaker::User if is_apps_own() => Presence::Optional,
        Speaker::Commentary => Presence::Optional,
        Speaker::Plan if message.is_whole && !turn.is_running() && !has_answer() => {
            Presence::Anywhere
        }
        Speaker::Plan => Presence::Optional,
        _ if message.is_whole => Presence::Required,
        _ if turn.is_running() => Presence::Streamed,
        _ => Presence::Optional,
    };
    let differs_from_deltas =
        !message.was_streamed || message.retracted.iter().any(|old| *old != message.text);
    let rule = match message.speaker {
        _ if turn.is_copy => Rule::THR_4,
        Speaker::Agent if turn.is_review => Rule::THR_6,
        Speaker::Plan => Rule::MSG_9,
        Speaker::Agent if message.is_whole && differs_from_deltas && !chat.thread.has_history => {
            Rule::MSG_3
        }
        _ if chat.thread.has_compacted => Rule::CMP_2,
        _ => Rule::MSG_8,
    };
    let role = if message.speaker == Speaker::Plan { Role::Any } else { Role::of(message) };
    let mut text = chat.text(&message.text, rule).under(role);
    text.presence = presence;
    text.is_partial = !message.is_whole;
    // The instructions may stand as they were typed, and again as codex gives them to its reviewer.
    text.most += usize::from(turn.is_review && message.is_users());
    text
}

/// For a text that stands under a role which does not count.
fn role_hint(one: &ExpectedText, rows: &[ShownText<'_>]) -> Option<String> {
    let role = rows.iter().find(|row| !one.role.fits(row) && one.is_in(&row.reduced))?.role?;
    if role == Role::User.name() || role == Role::Agent.name() {
        return None;
    }
    Some(format!("; only the roles `user` and `agent` count, and not {:?}", shorten(role, 20)))
}

/// A place in a transcript.
#[derive(Clone, Copy, Default)]
struct Place {
    row: usize,
    byte: usize,
}

/// The first text that does not come after those before it.
fn first_misplaced<'a>(
    texts: impl Iterator<Item = &'a ExpectedText>,
    rows: &[ShownText<'_>],
) -> Option<&'a ExpectedText> {
    let mut place = Place::default();
    for one in texts {
        match end_of_next(one, rows, place) {
            Some(end) => place = end,
            None => return Some(one),
        }
    }
    None
}

fn end_of_next(one: &ExpectedText, rows: &[ShownText<'_>], from: Place) -> Option<Place> {
    for (row, shown) in rows.iter().enumerate().skip(from.row) {
        let start = if row == from.row { from.byte } else { 0 };
        if one.role.fits(shown)
            && let Some(found) = one.find_in(&shown.reduced, start)
        {
            return Some(Place { row, byte: found.end });
        }
    }
    None
}
