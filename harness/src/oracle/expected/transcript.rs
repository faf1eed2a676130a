//! Holds a transcript to what was said. Apps group and decorate messages as they like, so it goes by
//! substrings: each text as often as it was said, in order, under its role.

use std::collections::{HashSet, VecDeque};

use super::chat::Chat;
use super::form::Form;
use super::occurrences::Occurrences;
use super::run_together::Said;
use super::text::{ExpectedText, Presence, Role, ShownText, times};
use crate::case::Action;
use crate::oracle::model::{Message, SentRequest, Speaker, Turn, UserAction};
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

/// The transcript of a view.
struct Rows<'a> {
    all: &'a [ShownText<'a>],
    occurrences: Occurrences<'a>,
}

impl<'a> Rows<'a> {
    /// Of those in which it counts.
    fn that_may_have(&self, text: &ExpectedText) -> impl Iterator<Item = &'a ShownText<'a>> {
        let holders = self.occurrences.holders(text).iter().map(|index| &self.all[*index]);
        holders.filter(|row| text.role.fits(row))
    }
}

/// What the user typed.
struct Input<'a> {
    at: Tick,
    text: &'a str,
    /// How many attempts at sending it have come to nothing.
    failures: usize,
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
        let in_texts = Occurrences::of(banned.iter(), self.forms());
        let is_said = |ban: &ExpectedText| {
            let mut holders = in_texts.holders(ban).iter().map(|index| &self.texts[*index]);
            holders.any(|one| one.role.overlaps(ban.role) && ban.is_in(one.reduced()))
        };
        let counts = |ban: &&ExpectedText| {
            ban.is_distinctive() && !is_said(ban) && !self.is_in_a_notice(ban)
        };
        banned.iter().filter(counts).cloned().collect()
    }

    fn forms(&self) -> impl Iterator<Item = (usize, &str)> {
        let texts = self.texts.iter().enumerate();
        texts.flat_map(|(index, one)| one.forms().map(move |form| (index, form)))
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
        let all = &Vec::from_iter(rows.iter().map(|row| ShownText::of_row(row, self.form)));
        let reduced = all.iter().map(|row| &*row.reduced).enumerate();
        let rows = &Rows {
            all,
            occurrences: Occurrences::of(self.texts.iter().chain(&self.banned), reduced),
        };
        let in_texts = Occurrences::of(self.texts.iter(), self.forms());
        // Equal texts are counted together.
        let mut counted = HashSet::new();
        let mut distinct =
            self.texts.iter().filter(|one| counted.insert((&one.text, one.role.name())));
        self.banned_text(rows)
            .or_else(|| {
                distinct.find_map(|one| self.wrong_count(one, &in_texts, rows, is_streaming))
            })
            .or_else(|| self.wrong_order(all, is_streaming))
            .or_else(|| self.run_together(rows))
    }

    fn banned_text(&self, rows: &Rows<'_>) -> Option<Violation> {
        let is_own_users = |ban: &ExpectedText| self.texts.iter().any(|one| one.text == ban.text);
        let is_shown = |ban: &&ExpectedText| {
            rows.that_may_have(ban).any(|row| match ban.is_in(&row.reduced) && is_own_users(ban) {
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
        in_texts: &Occurrences<'_>,
        rows: &Rows<'_>,
        is_streaming: bool,
    ) -> Option<Violation> {
        // It may be a part of other texts too.
        let mut fewest = 0;
        let mut most = 0;
        let holders = in_texts.holders(one).iter().map(|index| &self.texts[*index]);
        for other in holders.filter(|other| other.role.overlaps(one.role)) {
            if is_required(other, is_streaming) && other.role == one.role {
                fewest += one.fewest_in(other);
            }
            most += one.count_in(other.reduced()) * other.most;
        }
        let count: usize = rows.that_may_have(one).map(|row| one.count_in(&row.reduced)).sum();
        let sure_count = || {
            rows.that_may_have(one).map(|row| one.sure_count_in(row, &self.texts)).sum::<usize>()
        };
        let is_doubled = count > most
            && one.role != Role::Any
            && !self.is_in_a_notice(one)
            && sure_count() > most;
        if count >= fewest && !is_doubled {
            return None;
        }
        if count == 0
            && let Some(altered) = rows
                .all
                .iter()
                .filter(|row| one.role.fits(row))
                .find_map(|row| one.altered_in(row, self.form))
        {
            return Some(altered);
        }
        let wanted = times(if is_doubled { most } else { fewest });
        let hint = role_hint(one, rows.all).unwrap_or_default();
        let message =
            format!("{} must stand {wanted}, and stands {}{hint}", one.quoted(), times(count));
        Some(Violation::in_view(self.rule_for_count(one, is_doubled), message).about(&one.text))
    }

    fn run_together(&self, rows: &Rows<'_>) -> Option<Violation> {
        let mut candidates = vec![Vec::new(); rows.all.len()];
        // Of equal texts, only the first can get a place.
        let mut taken = HashSet::new();
        for one in self
            .texts
            .iter()
            .filter(|one| taken.insert((&one.text, one.role.name(), one.is_partial)))
        {
            rows.occurrences.holders(one).iter().for_each(|row| candidates[*row].push(one));
        }
        let by_agent = Said::new(&self.texts, &self.deltas, self.form);
        let by_user = Said::new(&self.texts, &[], self.form);
        rows.all.iter().zip(candidates).find_map(|(row, candidates)| match row {
            _ if Role::User.fits(row) => by_user.run_together(row, candidates),
            _ if Role::Agent.fits(row) => by_agent.run_together(row, candidates),
            _ => None,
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
    let unaccepted = Vec::from_iter(chat.model.inputs().filter(|sent| !sent.is_accepted()));
    let mut unechoed = VecDeque::new();
    for UserAction { at, action } in chat.actions() {
        let Some(text) = action.text() else { continue };
        let mut failures = 0;
        if unaccepted.iter().any(|sent| sent.carries(text)) {
            failures = chat.attempts(*at, text).filter(|sent| !sent.is_accepted()).count();
        }
        let is_movable = matches!(action, Action::Steer { .. } | Action::Queue { .. });
        let is_queued = matches!(action, Action::Queue { .. });
        unechoed.push_back(Input { at: *at, text, failures, is_movable, is_queued });
    }
    for message in chat.thread.undone.iter().flat_map(|turn| &turn.messages) {
        take_echoed(&mut unechoed, message);
    }
    let mut texts = Vec::new();
    for turn in &chat.thread.turns {
        for message in &turn.messages {
            texts.push(match take_echoed(&mut unechoed, message) {
                Some(input) => input.echoed(chat, message),
                None => not_typed(chat, turn, message),
            });
        }
    }
    texts.extend(unechoed.iter().map(|input| input.unechoed(chat)));
    texts
}

/// The latest of `inputs` that `message` is the echo of.
fn take_echoed<'a>(inputs: &mut VecDeque<Input<'a>>, message: &Message) -> Option<Input<'a>> {
    if !message.is_users() {
        return None;
    }
    let mut earlier = inputs.range(..inputs.partition_point(|input| input.at < message.at));
    let index = earlier.rposition(|input| message.text.contains(input.text.trim()))?;
    inputs.remove(index)
}

impl<'a> Input<'a> {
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
        let mut text = chat.text(self.text, Rule::MSG_7).under(Role::User);
        text.most = self.failures + 1;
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
