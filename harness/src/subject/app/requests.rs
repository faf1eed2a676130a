//! The requests of the server that wait for a person, and what the app has done about each.

use codex_projection::surface::{self, Direction};
use serde_json::Value;

use crate::case::Choice;
use crate::protocol::payload::approves;
use crate::protocol::{Method, Role};
use crate::subject::conduct::Mistake;

#[derive(Default)]
pub struct Requests {
    /// The app shows cards, and so leaves approvals to its user.
    pub has_cards: bool,
    pub all: Vec<Card>,
    /// The rule about whatever last happened to one.
    pub rule: Option<&'static str>,
    pub mistake: Option<Mistake>,
    /// The ids of the open requests that no codex is known to send.
    unknown: Vec<Value>,
    /// The open requests that are for no person.
    unhandled: Vec<Value>,
}

pub struct Card {
    frame: Value,
    pub thread: String,
    pub choice: Option<Choice>,
    pub is_answered: bool,
    /// The rule by which it is over.
    end: Option<&'static str>,
}

impl Card {
    pub fn is_open(&self) -> bool {
        self.end.is_none() && !self.is_answered
    }

    /// An app may keep its card up until codex has confirmed the answer.
    pub fn is_closing(&self) -> bool {
        self.end.is_none() && self.is_answered
    }
}

impl Requests {
    pub fn asked(&mut self, frame: &Value, thread: &str) {
        if self.all.iter().any(|card| card.end.is_none() && card.frame["id"] == frame["id"]) {
            self.rule = Some("APR-5");
        } else if surface::is_wired(
            Direction::ServerRequest,
            frame["method"].as_str().unwrap_or_default(),
        ) {
            self.rule = None;
            self.all.push(Card {
                frame: frame.clone(),
                thread: thread.into(),
                choice: None,
                is_answered: false,
                end: None,
            });
        } else {
            let is_known = surface::METHODS.iter().any(|known| frame["method"] == known.name);
            self.unknown.extend((!is_known).then(|| frame["id"].clone()));
            self.unhandled.push(frame.clone());
            // Its id may be that of a dead one.
            self.all.retain(|card| card.frame["id"] != frame["id"]);
        }
    }

    pub fn oldest(&mut self, family: &[String]) -> Option<&mut Card> {
        self.all.iter_mut().find(|card| card.is_open() && family.contains(&card.thread))
    }

    pub fn choose(&mut self, family: &[String], with: Choice) {
        self.oldest(family).into_iter().for_each(|card| card.choice = Some(with));
        self.rule = None;
    }

    /// An app that is stopping a turn may turn its requests down, though that races their end.
    pub fn answered(&mut self, at: usize, answer: &Value, is_stopping: bool) {
        self.unhandled.retain(|frame| frame["id"] != answer["id"]);
        if self.unknown.extract_if(.., |id| *id == answer["id"]).count() > 0 && approves(answer) {
            self.mistake.get_or_insert(Mistake::of_decision(
                at,
                "UNK-2",
                "it approves a request that it cannot know",
                true,
            ));
        }
        let Some(card) = self.all.iter_mut().rfind(|card| card.frame["id"] == answer["id"]) else {
            return;
        };
        let is_approval = Method::of_frame(&card.frame).role() == Role::Decide;
        let questions = card.frame["params"]["questions"].as_array();
        let is_given = |question: &Value| {
            question["id"].as_str().is_some_and(|id| answer["result"]["answers"][id].is_object())
        };
        let is_yes = questions.map_or(approves(answer), |questions| questions.iter().all(is_given));
        let wrong = match (card.end, card.choice) {
            _ if card.is_answered || (is_stopping && !is_yes) => None,
            (_, None) if !is_approval => None,
            (_, Some(Choice::Accept)) if questions.is_some() => {
                (!is_yes).then_some(("APR-7", "its answers are not under the questions' ids"))
            }
            _ if questions.is_some() => None,
            (Some(rule), None) if self.has_cards => {
                Some((rule, "it answers a request that is over"))
            }
            (None, None) if self.has_cards => {
                Some(("APR-9", "it answers a request that its user has not answered"))
            }
            (_, Some(Choice::Decline)) => {
                is_yes.then_some(("APR-7", "the user declined, and it approves"))
            }
            _ => (!is_yes)
                .then_some(("APR-7", "the request is to be accepted, and it does not approve")),
        };
        card.is_answered = true;
        self.mistake = self
            .mistake
            .take()
            .or(wrong.map(|(rule, what)| Mistake::of_decision(at, rule, what, is_yes)));
    }

    /// The rule and the method of an open request that is not waiting for the user.
    pub fn overdue(&self) -> Option<(&'static str, &str)> {
        let is_due = |card: &&Card| {
            let is_approval = Method::of_frame(&card.frame).role() == Role::Decide;
            card.is_open() && (card.choice.is_some() || (!self.has_cards && is_approval))
        };
        let card = self.all.iter().find(is_due).map(|card| ("APR-7", &card.frame));
        let (rule, frame) = card.or(self.unhandled.first().map(|frame| ("UNK-2", frame)))?;
        Some((rule, frame["method"].as_str()?))
    }

    pub fn resolved(&mut self, id: &Value) {
        self.unhandled.retain(|frame| frame["id"] != *id);
        self.end("APR-2", |card| card.frame["id"] == *id);
    }

    pub fn end_turn(&mut self, thread: &str) {
        self.end("APR-9", |card| card.thread == thread);
    }

    pub fn broke(&mut self, is_death: bool) {
        self.unhandled.clear();
        self.end("APR-6", |_| is_death);
        self.rule = self.rule.filter(|_| is_death).or(Some("APR-5"));
    }

    fn end(&mut self, rule: &'static str, is_it: impl Fn(&Card) -> bool) {
        for card in self.all.iter_mut().filter(|card| card.end.is_none() && is_it(card)) {
            (card.end, self.rule) = (Some(rule), Some(rule).filter(|_| !card.is_answered));
        }
    }
}
