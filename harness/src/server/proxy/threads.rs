//! Tells the model which of a client's threads plays which lane, and names threads and turns as a scenario does.

use std::collections::{BTreeMap, HashMap, HashSet};

use codex_projection::Side;

use super::frame::{Frame, Kind};
use super::tasks::Prompt;
use crate::protocol::side_job::{ChatInput, Signs, wants_data};
use crate::protocol::{MAIN, Method, Names};
use crate::server::model::Model;

pub struct Threads {
    chat_input: ChatInput,
    first_started: Option<String>,
    ephemeral: HashSet<String>,
    /// Those that have had input which was not for a chat.
    side_jobs: HashSet<String>,
    turns: HashMap<String, Vec<String>>,
}

impl Threads {
    pub fn new(chat_input: ChatInput) -> Self {
        Self {
            chat_input,
            first_started: None,
            ephemeral: HashSet::new(),
            side_jobs: HashSet::new(),
            turns: HashMap::new(),
        }
    }

    /// Takes a request with input, and says whether that is the user's `prompt` in its chat.
    pub fn take_input(&mut self, input: &Frame, prompt: Option<&Prompt>, model: &Model) -> bool {
        let thread = input.thread();
        let lanes = model.threads();
        if lanes.values().any(|own| own == thread) {
            return prompt.is_some();
        }
        if let Some(prompt) = prompt
            && !lanes.contains_key(&prompt.lane)
            && self.chat_input.admits(self.signs(input, prompt))
        {
            model.assign_lane(&prompt.lane, thread);
            self.side_jobs.remove(thread);
            self.ephemeral.remove(thread);
            return true;
        }
        self.side_jobs.insert(thread.into());
        false
    }

    pub fn take_codexs(&mut self, frame: &Frame, is_running: bool) {
        let thread = frame.thread().to_owned();
        let result = &frame.json["result"];
        let turn = match frame.method() {
            Method::ThreadStart if result["thread"]["ephemeral"] == true => {
                self.ephemeral.insert(thread);
                return;
            }
            Method::ThreadStart if frame.is_result() => {
                self.first_started.get_or_insert(thread);
                return;
            }
            // During a turn, some releases respond with an id that never starts.
            Method::TurnStart if frame.is(Side::Server, Kind::Response) && !is_running => {
                &result["turn"]["id"]
            }
            Method::TurnStarted => &frame.json["params"]["turn"]["id"],
            _ => return,
        };
        let turns = self.turns.entry(thread).or_default();
        if let Some(turn) = turn.as_str().filter(|turn| turns.iter().all(|own| own != turn)) {
            turns.push(turn.into());
        }
    }

    pub fn is_aside(&self, thread: &str) -> bool {
        self.side_jobs.contains(thread) || self.ephemeral.contains(thread)
    }

    pub fn names(&self, lanes: &BTreeMap<String, String>) -> Names {
        let mut lanes = lanes.clone();
        if let Some(first) = &self.first_started {
            lanes.entry(MAIN.into()).or_insert(first.clone());
        }
        Names::of_turns(&lanes, &self.turns)
    }

    fn signs(&self, input: &Frame, prompt: &Prompt) -> Signs {
        Signs {
            wants_data: wants_data(&input.json["params"])
                && !prompt.params.contains_key("outputSchema"),
            is_ephemeral: self.ephemeral.contains(input.thread()),
            is_reworded: input.subject.input != prompt.text,
        }
    }
}
