//! What has been said on one thread, turn by turn.

use serde_json::Value;

use super::model::Tick;
use crate::protocol::payload::input_text;

/// A thread.
#[derive(Default)]
pub struct Thread {
    pub parent: Option<String>,
    pub is_ephemeral: bool,
    pub turns: Vec<Turn>,
    pub tokens: Option<u64>,
    /// The rule against taking the latest frame that looks like an end for one.
    pub lure: Option<&'static str>,
    /// The connection has dropped since its latest turn began or ended.
    pub is_stale: bool,
    pub has_history: bool,
    pub has_compacted: bool,
}

/// A turn.
#[derive(Default)]
pub struct Turn {
    pub id: String,
    pub began: Tick,
    pub end: Option<(Tick, TurnEnd)>,
    pub words: Vec<Message>,
    pub is_compaction: bool,
    /// The parts of its reasoning, summarised or raw.
    pub thoughts: Vec<String>,
    pub has_fatal_error: bool,
    /// The client did not hear all of it.
    pub has_gap: bool,
    /// What history says of its end, if that is something else.
    pub second_opinion: Option<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum TurnEnd {
    /// With this status.
    Heard(String),
    Read(String),
    Died,
}

/// A message.
#[derive(Clone, Default)]
pub struct Message {
    pub item: String,
    pub speaker: Speaker,
    pub at: Tick,
    pub text: String,
    pub is_whole: bool,
    /// Input whose echo has begun and not completed. History may not have it.
    pub is_unsaved: bool,
    /// It may be shown, and need not be.
    pub is_optional: bool,
    /// What was streamed, and then replaced or started again.
    pub void: Vec<String>,
    pub was_streamed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Speaker {
    User,
    #[default]
    Agent,
    Commentary,
    Plan,
}

impl Thread {
    pub fn is_running(&self) -> bool {
        self.turns.iter().any(|round| round.end.is_none())
    }

    pub fn words(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.turns.iter().flat_map(|round| &round.words)
    }

    pub fn round(&mut self, id: &str, now: Tick) -> &mut Turn {
        let at = self.turns.iter().rposition(|round| round.id == id).unwrap_or_else(|| {
            self.turns.push(Turn { id: id.into(), began: now, ..Turn::default() });
            self.turns.len() - 1
        });
        &mut self.turns[at]
    }
}

impl Turn {
    pub fn stream(&mut self, params: &Value, now: Tick) {
        let id = text(&params["itemId"]);
        if self.words.iter().all(|words| words.item != id) {
            self.words.push(Message {
                item: id.clone(),
                at: now,
                is_optional: true,
                ..Message::default()
            });
        }
        if let Some(words) =
            self.words.iter_mut().rfind(|words| words.item == id && !words.is_whole)
        {
            words.text += params["delta"].as_str().unwrap_or_default();
            words.was_streamed = true;
        }
    }

    pub fn item(&mut self, item: &Value, is_whole: bool, now: Tick) {
        let parts = ["summary", "content"].into_iter().filter_map(|key| item[key].as_array());
        self.thoughts.extend(parts.flatten().filter_map(Value::as_str).map(Into::into));
        let Some(mut new) = Message::of(item, now) else { return };
        new.is_unsaved = !is_whole && new.speaker == Speaker::User;
        new.is_whole = is_whole || new.is_unsaved;
        // A message that is left open for another may never complete.
        self.words.iter_mut().for_each(|words| words.is_optional |= !words.is_whole);
        let is_same = |old: &&mut Message| {
            old.item == new.item
                || (old.item.is_empty() && (old.speaker, &old.text) == (new.speaker, &new.text))
        };
        match self.words.iter_mut().rfind(is_same) {
            Some(old) => {
                let replaced = (!old.is_whole && !self.has_gap).then(|| old.text.clone());
                new.void = old.void.drain(..).chain(replaced).collect();
                *old = Message { at: old.at, was_streamed: old.was_streamed && is_whole, ..new };
            }
            None => self.words.push(new),
        }
    }

    /// History may renumber, reword and omit. So it goes by text, and adds only to a turn that was partly missed.
    pub fn merge<'a>(&mut self, items: impl Iterator<Item = &'a Value>, now: Tick) {
        let mut next = 0;
        for mut read in
            items.filter_map(|item| Message::of(item, now)).filter(|read| !read.text.is_empty())
        {
            let is_it = |own: &Message| {
                (own.speaker == Speaker::User) == (read.speaker == Speaker::User)
                    && if own.is_whole { own.text == read.text } else { own.item == read.item }
            };
            let found = self.words[next..].iter().position(is_it).map(|at| next + at);
            if found.is_none() {
                (read.item, read.is_optional) = (String::new(), !self.has_gap);
                self.words.insert(next, Message { is_whole: true, ..read });
            } else if let Some(own) =
                found.map(|at| &mut self.words[at]).filter(|own| !own.is_whole)
            {
                *own = Message { is_whole: true, at: own.at, ..read };
            }
            next = found.unwrap_or(next) + 1;
        }
    }
}

impl Message {
    fn of(item: &Value, at: Tick) -> Option<Self> {
        let (speaker, said) = match item["type"].as_str()? {
            "userMessage" => (Speaker::User, input_text(&item["content"])),
            "agentMessage" if item["phase"] == "commentary" => {
                (Speaker::Commentary, text(&item["text"]))
            }
            "agentMessage" => (Speaker::Agent, text(&item["text"])),
            "plan" => (Speaker::Plan, text(&item["text"])),
            _ => return None,
        };
        Some(Self { item: text(&item["id"]), speaker, at, text: said, ..Self::default() })
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
