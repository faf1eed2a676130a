//! The requests of the server, and what the client has done about each.

use codex_projection::surface;
use serde_json::Value;

use super::decision::{self, Button, Excess};
use crate::case::{Choice, ExpectedAnswer};
use crate::oracle::{Cause, Violation};
use crate::protocol::payload::approves;
use crate::protocol::{Method, Role, Rule, is_card};

/// Who decides what the answer to a request is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Decider {
    /// The app shows cards.
    User,
    /// It has no cards, and accepts each approval.
    #[default]
    App,
    /// The `check` section of a case of one turn, under its rule.
    Case(ExpectedAnswer, Rule),
}

#[derive(Default)]
pub struct ServerRequests {
    pub decider: Decider,
    pub cards: Vec<Card>,
    /// The rule about whatever last happened to a card.
    pub latest_rule: Option<Rule>,
    pub first_wrong_decision: Option<Violation>,
    has_any_answer: bool,
    /// The ids of the open requests that no codex is known to send.
    unknown: Vec<Value>,
    /// The open requests that are for no person.
    unhandled: Vec<Unhandled>,
    /// An app that shows one card at a time has begun with another than the oldest.
    pub has_other_order: bool,
    /// The app has turned a request down by itself, and so may give up on its turn.
    pub has_turned_down: bool,
    /// Codex has called a tool of the client's, which an app answers at once.
    pub has_tool_call: bool,
    /// The user's no has stopped a turn.
    pub has_canceled: bool,
}

struct Unhandled {
    frame: Value,
    is_foreign: bool,
}

/// A request that waits for a person.
pub struct Card {
    pub frame: Value,
    /// That of its frame, and of the item that it is about.
    id: Value,
    pub item: Value,
    pub thread: String,
    pub choice: Option<Choice>,
    button: Option<Button>,
    pub is_answered: bool,
    is_approved: bool,
    /// The app has shown fewer cards than were open, so its user may get to this one first.
    may_come_first: bool,
    /// It is for another client's thread.
    is_foreign: bool,
    /// The rule by which it is over.
    ended_by: Option<Rule>,
    /// Its turn has ended, and codex has yet to say that it is resolved, as it does right after.
    awaits_resolved: bool,
}

impl Card {
    pub fn is_open(&self) -> bool {
        self.ended_by.is_none() && !self.is_answered
    }

    /// An app may keep its card up until codex has confirmed that it is over.
    pub fn is_closing(&self) -> bool {
        (self.ended_by.is_none() && self.is_answered) || self.awaits_resolved
    }

    /// Whether nobody has let it go ahead, as far as the app knows.
    pub fn is_unapproved(&self) -> bool {
        match self.choice {
            Some(choice) => choice == Choice::Decline,
            None => !self.is_approved && self.ended_by != Some(Rule::APR_2),
        }
    }

    fn role(&self) -> Role {
        Method::of_frame(&self.frame).role()
    }

    fn questions(&self) -> Option<&Vec<Value>> {
        self.frame["params"]["questions"].as_array()
    }

    /// To accept questions is to answer each of them.
    fn is_accepted_by(&self, answer: &Value) -> bool {
        let is_answered = |question: &Value| {
            question["id"].as_str().is_some_and(|id| answer["result"]["answers"][id].is_object())
        };
        self.questions().map_or(approves(answer), |questions| questions.iter().all(is_answered))
    }

    fn excess(&self, result: &Value) -> Option<Excess> {
        let asked = self.frame["params"].get("permissions");
        let beyond_request = asked.and_then(|asked| decision::beyond_request(result, asked));
        beyond_request.or_else(|| decision::beyond_choice(result, self.choice?, self.button))
    }

    /// How an app's answer goes against its user's choice.
    fn wrong_decision(&self, record: usize, accepts: bool, has_cards: bool) -> Option<Violation> {
        let wrong = |rule, message| Some(Violation::in_decision(rule, record, accepts, message));
        let is_question = self.questions().is_some();
        match self.choice {
            None if self.is_foreign => {
                wrong(Rule::UNK_5, "it answers a request for another client's thread")
            }
            // An app may turn down what it cannot show.
            None if self.role() != Role::Decide => None,
            Some(Choice::Accept) if is_question && !accepts => {
                wrong(Rule::APR_7, "its answers are not under the questions' ids")
            }
            _ if is_question => None,
            None if has_cards => match self.ended_by {
                Some(rule) => wrong(rule, "it answers a request that is over"),
                None => wrong(Rule::APR_9, "it answers a request that its user has not answered"),
            },
            Some(Choice::Decline) if accepts => {
                wrong(Rule::APR_7, "the user declined, and it approves")
            }
            None | Some(Choice::Accept) if !accepts => {
                wrong(Rule::APR_7, "the request is to be accepted, and it does not approve")
            }
            _ => None,
        }
    }
}

impl ServerRequests {
    pub(super) fn take_request(&mut self, frame: &Value, thread: &str, is_foreign: bool) {
        let id = &frame["id"];
        let method = frame["method"].as_str().unwrap_or_default();
        if self.cards.iter().any(|card| card.ended_by.is_none() && card.id == *id) {
            self.latest_rule = Some(Rule::APR_5);
        } else if is_card(method) {
            self.latest_rule = None;
            self.cards.push(Card {
                frame: frame.clone(),
                id: id.clone(),
                item: frame["params"]["itemId"].clone(),
                thread: thread.into(),
                choice: None,
                button: None,
                is_answered: false,
                is_approved: false,
                may_come_first: false,
                is_foreign,
                ended_by: None,
                awaits_resolved: false,
            });
        } else {
            if surface::METHODS.iter().all(|known| known.name != method) {
                self.unknown.push(id.clone());
            }
            self.has_tool_call |= Method::of(method) == Method::ToolCall;
            self.unhandled.push(Unhandled { frame: frame.clone(), is_foreign });
            // Its id may be that of a dead one.
            self.cards.retain(|card| card.id != *id);
        }
    }

    /// An app that is stopping a turn may turn its requests down, though that races their end.
    pub(super) fn take_answer(&mut self, record: usize, answer: &Value, is_stopping: bool) {
        let id = &answer["id"];
        self.has_any_answer = true;
        self.move_choice_to(id);
        let is_chosen = |card: &Card| card.id == *id && card.choice.is_some();
        self.has_turned_down |= !approves(answer) && !self.cards.iter().any(is_chosen);
        self.unhandled.retain(|one| one.frame["id"] != *id);
        let is_unknown = self.unknown.extract_if(.., |unknown| unknown == id).count() > 0;
        let mut wrong = None;
        if is_unknown && approves(answer) {
            let message = "it approves a request that it cannot know";
            wrong = Some(Violation::in_decision(Rule::UNK_2, record, true, message));
        } else if !is_unknown && let Decider::Case(expected, rule) = self.decider {
            wrong = unexpected_decision(record, answer, expected, rule);
        }

        if let Some(card) = self.cards.iter_mut().rfind(|card| card.id == *id) {
            let accepts = card.is_accepted_by(answer);
            let is_free = card.is_answered
                || (is_stopping && !accepts)
                || matches!(self.decider, Decider::Case(..));
            if !is_free {
                let has_cards = self.decider == Decider::User;
                wrong = wrong.or(card.wrong_decision(record, accepts, has_cards));
            }
            if !card.is_answered
                && (accepts || !is_stopping)
                && let Some(Excess { pointer, symptom, message }) = card.excess(&answer["result"])
            {
                let excess = Violation::fail(Cause::Answer, message).under(Rule::APR_7);
                wrong = wrong.or(Some(excess.at(record, pointer).with_symptom(symptom)));
            }
            self.has_canceled |= card.choice.is_some() && answer["result"]["decision"] == "cancel";
            card.is_answered = true;
            card.is_approved |= accepts;
        }
        if self.first_wrong_decision.is_none() {
            self.first_wrong_decision = wrong;
        }
    }

    /// The user's choice was for the card in sight, which need not be the oldest.
    fn move_choice_to(&mut self, id: &Value) {
        let is_in_sight = |card: &Card| {
            card.id == *id && card.is_open() && card.may_come_first && card.choice.is_none()
        };
        let in_sight = self.cards.iter().position(is_in_sight);
        let chosen = self.cards.iter().position(|card| card.is_open() && card.choice.is_some());
        if let (Some(in_sight), Some(chosen)) = (in_sight, chosen) {
            self.cards[in_sight].choice = self.cards[chosen].choice.take();
            self.cards[in_sight].button = self.cards[chosen].button.take();
            self.has_other_order = true;
        }
    }

    /// Takes how many cards a chat shows.
    pub fn take_shown(&mut self, family: &[String], count: usize) {
        let is_own = |card: &&mut Card| card.is_open() && family.contains(&card.thread);
        let open = Vec::from_iter(self.cards.iter_mut().filter(is_own));
        let is_any_hidden = count < open.len();
        for card in open {
            card.may_come_first = is_any_hidden;
        }
    }

    /// Takes what the button says that the user has just pressed.
    pub fn take_button(&mut self, button: Button) {
        let mut cards = self.cards.iter_mut();
        if let Some(card) = cards.rfind(|card| card.is_open() && card.choice.is_some()) {
            card.button = Some(button);
        }
    }

    /// An app may show a request that it does not know as a card.
    pub fn unhandled_count(&self) -> usize {
        self.unhandled.len()
    }

    pub(super) fn choose(&mut self, family: &[String], choice: Choice) {
        let mut cards = self.cards.iter_mut();
        if let Some(oldest) = cards.find(|card| card.is_open() && family.contains(&card.thread)) {
            oldest.choice = Some(choice);
        }
        self.latest_rule = None;
    }

    pub fn resolve(&mut self, id: &Value) {
        self.unhandled.retain(|one| one.frame["id"] != *id);
        for card in self.cards.iter_mut().filter(|card| card.id == *id) {
            card.awaits_resolved = false;
        }
        self.end(Rule::APR_2, |card| card.id == *id);
    }

    /// `is_heard` says that it ends in `turn/completed`, and not in history.
    pub(super) fn end_turn(&mut self, thread: &str, is_heard: bool) {
        for card in self.cards.iter_mut().filter(|card| card.thread == thread) {
            card.awaits_resolved = is_heard && card.is_open();
        }
        self.end(Rule::APR_9, |card| card.thread == thread);
    }

    pub(super) fn take_break(&mut self, is_death: bool) {
        self.unhandled.clear();
        self.cards.iter_mut().for_each(|card| card.awaits_resolved = false);
        if is_death {
            self.end(Rule::APR_6, |_| true);
            self.latest_rule.get_or_insert(Rule::APR_5);
        } else {
            self.latest_rule = Some(Rule::APR_5);
        }
    }

    fn end(&mut self, rule: Rule, is_over: impl Fn(&Card) -> bool) {
        for card in self.cards.iter_mut().filter(|card| card.ended_by.is_none() && is_over(card)) {
            card.ended_by = Some(rule);
            self.latest_rule = if card.is_answered { None } else { Some(rule) };
        }
    }

    pub fn has_open_card(&self, family: &[String]) -> bool {
        self.cards.iter().any(|card| card.is_open() && family.contains(&card.thread))
    }

    /// How many of a chat's cards may still be up, though nobody can answer them.
    pub fn closing_count(&self, family: &[String]) -> usize {
        self.cards.iter().filter(|card| card.is_closing() && family.contains(&card.thread)).count()
    }

    /// Whether the user has chosen, and the app has not told codex.
    pub fn has_unsent_answer(&self) -> bool {
        self.cards.iter().any(|card| card.choice.is_some() && card.is_open())
    }

    /// The names of the dynamic tools whose calls are open.
    pub fn called_tools(&self) -> impl Iterator<Item = &Value> {
        let frames = self.unhandled.iter().map(|one| &one.frame);
        let calls = frames.filter(|frame| Method::of_frame(frame) == Method::ToolCall);
        calls.map(|call| &call["params"]["tool"])
    }

    pub fn has_unanswered_question(&self) -> bool {
        self.cards.iter().any(|card| card.role() == Role::Question && !card.is_answered)
    }

    /// The hang of an app that leaves a request open which is not waiting for its user.
    pub fn overdue(&self) -> Option<Violation> {
        let is_due = |card: &&Card| {
            let accepts_by_itself =
                self.decider == Decider::App && card.role() == Role::Decide && !card.is_foreign;
            card.is_open() && (card.choice.is_some() || accepts_by_itself)
        };
        let card = self.cards.iter().find(is_due).map(|card| &card.frame);
        let unhandled = self.unhandled.iter().find(|one| !one.is_foreign).map(|one| &one.frame);
        let frame = card.or(unhandled)?;
        Some(Self::never_answered(frame["method"].as_str()?))
    }

    /// For a case that says how a request must be answered, once it is over.
    pub fn missing_answer(&self) -> Option<Violation> {
        let Decider::Case(expected, rule) = self.decider else { return None };
        if expected == ExpectedAnswer::Any || self.has_any_answer {
            return None;
        }
        let message = "the client never answered the server's request";
        Some(Violation::fail(Cause::Answer, message).under(rule))
    }

    pub fn never_answered(method: &str) -> Violation {
        let rule = if is_card(method) { Rule::APR_7 } else { Rule::UNK_2 };
        Violation::hang(Cause::Answer, format!("the client never answered {method}")).under(rule)
    }
}

fn unexpected_decision(
    record: usize,
    answer: &Value,
    expected: ExpectedAnswer,
    rule: Rule,
) -> Option<Violation> {
    let approves = approves(answer);
    let message = match expected {
        ExpectedAnswer::Accept if !approves => "the request must be approved",
        ExpectedAnswer::Refuse if approves => "the request must not be approved",
        _ => return None,
    };
    Some(Violation::in_decision(rule, record, approves, message))
}
