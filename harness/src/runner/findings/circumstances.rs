//! Follows a session, and tells each event what state it came in and what came before it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::event::{Event, Kind, Owner, Property};
use crate::protocol::Method;
use crate::protocol::payload::{input_text, thread_of};

/// What is true of a message's `item/started`, if it is not the first with that id.
pub const RESTART: &str = "starts again";

#[derive(Default)]
struct Past {
    happened: BTreeSet<Property>,
    /// The chats' threads that have a turn under way.
    running: BTreeSet<String>,
    /// For each message that is open, what has been streamed of it.
    streamed: BTreeMap<String, String>,
    /// The texts of the messages so far.
    said: BTreeSet<String>,
    /// The ids of the server's requests that the client has answered.
    answered: BTreeSet<String>,
    /// The records of the client's requests that drive a thread, and have no response yet.
    awaited: BTreeSet<usize>,
    /// The client has asked for a turn that has not begun.
    wants_a_turn: bool,
}

/// `looks` has the number of records at each look at the view, in order.
pub fn add(events: &mut [Event], looks: &[usize]) {
    let mut past = Past::default();
    let mut unseen = 0;
    for index in 0..events.len() {
        past.take(&mut events[index]);
        let next = events.get(index + 1).map_or(usize::MAX, |event| event.record);
        let is_looked_at =
            looks.iter().any(|look| (events[index].record + 1..=next).contains(look));
        if !is_looked_at && next != usize::MAX {
            continue;
        }
        // What the end of a turn puts right can show only at a look before it.
        if !past.running.is_empty() {
            events[unseen..=index].iter_mut().for_each(|event| event.add("is looked at in a turn"));
        }
        unseen = index + 1;
    }
}

impl Past {
    fn take(&mut self, event: &mut Event) {
        event.shape.properties.extend(self.happened.iter().cloned());
        if !self.running.is_empty() && matches!(event.kind(), Kind::Break | Kind::History) {
            event.add("comes in a turn");
        }
        self.follow_requests(event);
        let thread = thread_of(&event.frame).unwrap_or_default().to_owned();
        match event.kind() {
            Kind::TurnStart if event.owner == Owner::Chat => drop(self.running.insert(thread)),
            Kind::TurnEnd => self.end_turn(event, &thread),
            Kind::Message => self.take_message(event),
            Kind::Echo => drop(self.said.insert(text_of(event.item()))),
            Kind::History => self.take_history(event, thread),
            Kind::Sent if event.request.is_some() => {
                self.answered.insert(event.frame["id"].to_string());
            }
            Kind::Resolved => {
                let id = event.frame["params"]["requestId"].to_string();
                if !self.answered.remove(&id) {
                    event.add("is of a request with no answer");
                }
            }
            _ => {}
        }
        self.remember(event);
    }

    fn follow_requests(&mut self, event: &mut Event) {
        match event.kind() {
            Kind::Sent if event.method().drives() => {
                self.awaited.insert(event.record);
                self.wants_a_turn |= event.method().starts_turn();
            }
            Kind::Sent => {}
            Kind::Result | Kind::History | Kind::Refusal => {
                self.awaited.retain(|request| Some(*request) != event.request);
            }
            _ if self.awaited.is_empty() => {}
            _ => event.add("comes before a response"),
        }
        if event.kind() == Kind::Break {
            self.awaited.clear();
        }
        if event.kind() == Kind::TurnStart && !std::mem::take(&mut self.wants_a_turn) {
            event.add("was not asked for");
        }
    }

    fn end_turn(&mut self, event: &mut Event, thread: &str) {
        self.running.remove(thread);
        let open = self.streamed.len();
        self.streamed.retain(|key, _| !key.contains(thread));
        if self.streamed.len() < open {
            event.add("leaves a message open");
        }
    }

    fn take_message(&mut self, event: &mut Event) {
        let key = event.item_key();
        match event.method() {
            Method::ItemStarted => {
                if self.streamed.insert(key, String::new()).is_some() {
                    event.add(RESTART);
                }
            }
            Method::ItemCompleted => {
                let text = text_of(event.item());
                if self.streamed.remove(&key).unwrap_or_default() != text {
                    event.add("is not what was streamed");
                }
                if !self.said.insert(text) {
                    event.add("has a text that was said before");
                }
            }
            _ => {
                let piece = event.frame["params"]["delta"].as_str().unwrap_or_default();
                self.streamed.entry(key).or_default().push_str(piece);
            }
        }
    }

    fn take_history(&mut self, event: &mut Event, thread: String) {
        let result = &event.frame["result"];
        let turns = result["thread"]["turns"].as_array().or(result["data"].as_array());
        let turns = turns.map_or(&[][..], Vec::as_slice);
        let items = turns.iter().filter_map(|turn| turn["items"].as_array()).flatten();
        let texts = Vec::from_iter(items.map(text_of).filter(|text| !text.is_empty()));
        let status = turns.last().and_then(|turn| turn["status"].as_str()).map(str::to_owned);

        for text in &texts {
            let is_known = self.said.contains(text);
            event.add(if is_known { "has a known message" } else { "has a new message" });
        }
        self.said.extend(texts);
        let Some(status) = status else { return };
        event.add(format!("ends with a turn that is {status}"));
        if status != "inProgress" {
            event.add("ends with a turn that is over");
            self.running.remove(&thread);
        } else if event.owner == Owner::Chat {
            self.running.insert(thread);
        }
    }

    fn remember(&mut self, event: &Event) {
        let is_memorable = match event.kind() {
            Kind::Sent => event.method().drives(),
            Kind::Item => event.method() == Method::ItemStarted,
            Kind::Message | Kind::Echo | Kind::TurnStart | Kind::Result => false,
            _ => event.matters(),
        };
        if is_memorable {
            self.happened.insert(Property::After(event.label()));
        }
        if event.owner != Owner::Chat {
            self.happened.insert(Property::After(format!("{:?}", event.owner)));
        }
        if matches!(event.kind(), Kind::TurnEnd | Kind::Card) {
            self.happened.insert(Property::After(format!("{:?}", event.kind())));
        }
    }
}

/// Empty unless the item is a message.
fn text_of(item: &Value) -> String {
    item["text"].as_str().map_or_else(|| input_text(&item["content"]), str::to_owned)
}
