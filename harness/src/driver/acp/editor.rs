//! An editor without its screen: what its buttons do, and what its user sees.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::PathBuf;

use agent_client_protocol_schema::v1::{CLIENT_METHOD_NAMES, Error, PROTOCOL_LEVEL_METHOD_NAMES};
use serde_json::{Value, json};

use super::calls::{Call, Link, List, Task};
use super::cards::{Card, Kind};
use super::session::{Session, Sessions, error_text};
use super::{Offers, Version, v1, v2};
use crate::case::{Action, Capability, Choice};
use crate::driver::Done;
use crate::oracle::{ChildView, MessageView, View};

pub struct Editor {
    pub(super) folder: PathBuf,
    pub(super) offers: Offers,
    pub(super) link: Link,
    pub(super) chats: BTreeMap<String, Chat>,
    pub(super) sessions: Sessions,
    /// With the ids of their requests, oldest first.
    pub(super) cards: Vec<(Value, Card)>,
    /// Those that the agent has yet to answer, by their ids.
    pub(super) calls: HashMap<u64, Call>,
    pub(super) next_id: u64,
    pub(super) list: List,
    pub(super) outgoing: Vec<Value>,
    /// Why the editor cannot be sure that it has done right by the agent.
    pub doubt: Option<String>,
    /// A card went with its turn, and the agent had not taken it back.
    pub has_dropped_a_card: bool,
}

#[derive(Default)]
pub struct Chat {
    pub session: Option<String>,
    pub tasks: VecDeque<Task>,
    /// Its tasks wait for the call that makes or loads its session.
    pub is_loading: bool,
    /// What it shows while it has no session.
    pub draft: Session,
}

impl Editor {
    pub fn new(folder: PathBuf, offers: Offers) -> Self {
        Self {
            folder,
            offers,
            link: Link::Initializing,
            chats: BTreeMap::new(),
            sessions: Sessions::default(),
            cards: Vec::new(),
            calls: HashMap::new(),
            next_id: 0,
            list: List::Unwanted,
            outgoing: Vec::new(),
            doubt: None,
            has_dropped_a_card: false,
        }
    }

    /// Any but `list` and `reconnect`.
    pub fn act(&mut self, action: &Action) -> Done {
        let tasks = match action {
            Action::Answer { chat, with } => return self.answer(chat, *with),
            _ if self.loss().is_some() => return Done::error(self.loss().unwrap_or_default()),
            Action::Reload { chat } | Action::Compact { chat } | Action::Review { chat, .. }
                if self.version() == Version::V1 && self.view(chat).busy =>
            {
                return Done::error("in ACP v1, a session can only be canceled during its turn");
            }
            Action::Send { text, .. } | Action::Steer { text, .. } => {
                vec![Task::Prompt(text.clone())]
            }
            Action::Compact { .. } => vec![Task::Prompt("/compact".into())],
            Action::Review { text, .. } => vec![Task::Prompt(format!("/review {text}"))],
            Action::Interrupt { .. } => vec![Task::Cancel],
            Action::Open { thread, .. } => vec![Task::Find(thread.clone()), Task::Load],
            Action::Reload { .. } => vec![Task::Load],
            Action::Archive { .. } => vec![Task::Archive],
            // A fork need not come with its history.
            Action::Fork { chat, .. } => vec![Task::Fork(chat.clone()), Task::Load],
            _ => return Done::error("ACP has no way to do that"),
        };
        let name = action.new_chat().or(action.chat()).unwrap_or_default();
        self.chats.entry(name.into()).or_default().tasks.extend(tasks);
        self.advance();
        Done::default()
    }

    pub fn view(&self, name: &str) -> View {
        let new = Chat::default();
        let chat = self.chats.get(name).unwrap_or(&new);
        let session =
            chat.session.as_ref().and_then(|id| self.sessions.get(id)).unwrap_or(&chat.draft);
        let mut messages = session.messages();
        let mut is_waiting = self.calls.values().any(|call| call.is_prompt_of(name));
        for task in &chat.tasks {
            if let Task::Prompt(text) = task {
                messages.push(MessageView { role: Some("user".into()), text: Some(text.clone()) });
                is_waiting = true;
            }
        }
        let asks =
            Vec::from_iter(self.cards_of(name).map(|index| self.cards[index].1.text.clone()));
        let child = |id: &String| {
            let child = self.sessions.get(id);
            ChildView {
                busy: child.is_some_and(|child| child.is_running),
                text: child.and_then(Session::replies),
            }
        };
        View {
            busy: session.is_running || is_waiting,
            outcome: session.outcome,
            omits_outcome: session.is_from_history,
            messages: Some(messages),
            cards: Some(asks.len()),
            asks: Some(asks),
            children: Some(self.family(name).iter().skip(1).map(child).collect()),
            tools: Some(session.tools.rows()),
            error: session.error(),
            steps: Some(session.steps.clone()),
            ..View::default()
        }
    }

    pub fn has_child_with_no_state(&self, name: &str) -> bool {
        let has_state = |id: &String| self.sessions.get(id).is_some_and(|child| child.has_state);
        !self.family(name).iter().skip(1).all(has_state)
    }

    /// Says whether it was a message that the editor could read.
    pub fn receive(&mut self, mut message: Value) -> bool {
        let Some(members) = message.as_object_mut() else { return false };
        let id = members.remove("id");
        let params = members.remove("params").unwrap_or_default();
        match (id, members.remove("method")) {
            (Some(id), Some(Value::String(method))) => self.take_request(id, &method, params),
            (None, Some(Value::String(method))) => self.take_notification(&method, params),
            (Some(id), None) => {
                let result = match members.remove("error") {
                    Some(error) if !error.is_null() => Err(error_text(&error)),
                    _ => Ok(members.remove("result").unwrap_or_default()),
                };
                self.take_response(&id, result)
            }
            _ => false,
        }
    }

    pub fn take_outgoing(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.outgoing)
    }

    /// Closes the cards that `is_over` chooses.
    pub(super) fn dismiss(&mut self, is_over: impl Fn(&Value, &Card) -> bool) {
        let over = Vec::from_iter(self.cards.extract_if(.., |(id, card)| is_over(id, card)));
        for (id, card) in over {
            self.respond(&id, card.dismissal());
        }
    }

    fn take_notification(&mut self, method: &str, params: Value) -> bool {
        if method == PROTOCOL_LEVEL_METHOD_NAMES.cancel_request {
            self.dismiss(|id, _| *id == params["requestId"]);
        }
        if method != CLIENT_METHOD_NAMES.session_update {
            return true;
        }
        let update = if self.version() == Version::V1 { v1::update } else { v2::update };
        update(params, &mut self.sessions, &self.offers).is_ok()
    }

    fn take_request(&mut self, id: Value, method: &str, params: Value) -> bool {
        let card = if method == CLIENT_METHOD_NAMES.session_request_permission {
            self.offers.add(Capability::Cards);
            let card = if self.version() == Version::V1 { v1::card } else { v2::card };
            card(params, &mut self.sessions).map_err(|_| Error::invalid_params())
        } else if method == CLIENT_METHOD_NAMES.elicitation_create {
            Card::of_form(params).ok_or_else(Error::invalid_params)
        } else {
            Err(Error::method_not_found())
        };
        match card {
            Ok(card) if self.offers.has_cards() => self.cards.push((id, card)),
            Ok(card) => {
                let answer = card.answer(Choice::Accept);
                self.respond(&id, answer.map_or_else(|| card.dismissal(), |(result, _)| result));
            }
            Err(error) => {
                self.outgoing.push(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
                return false;
            }
        }
        true
    }

    fn answer(&mut self, chat: &str, choice: Choice) -> Done {
        let Some(index) = self.cards_of(chat).next() else {
            return Done::error("there is no card");
        };
        let Some((result, button)) = self.cards[index].1.answer(choice) else {
            let word = if choice == Choice::Accept { "accept" } else { "decline" };
            let doubt = format!("the agent's request for permission has no option to {word}");
            return Done { doubt: Some(doubt), ..Done::default() };
        };
        let (id, card) = self.cards.remove(index);
        self.respond(&id, result);
        if let (Some(session), Kind::Permission { call: Some(call), .. }) =
            (card.session, card.kind)
            && choice == Choice::Decline
        {
            self.sessions.get_mut(&session).tools.decline(&call);
        }
        Done { button, ..Done::default() }
    }

    fn respond(&mut self, id: &Value, result: Value) {
        self.outgoing.push(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
    }

    /// Their indexes.
    fn cards_of(&self, chat: &str) -> impl Iterator<Item = usize> {
        let family = self.family(chat);
        let is_own = move |card: &Card| card.session.as_ref().is_none_or(|id| family.contains(id));
        (0..self.cards.len()).filter(move |index| is_own(&self.cards[*index].1))
    }

    fn family(&self, chat: &str) -> Vec<String> {
        let session = self.chats.get(chat).and_then(|chat| chat.session.as_ref());
        session.map(|id| self.sessions.family(id)).unwrap_or_default()
    }
}
