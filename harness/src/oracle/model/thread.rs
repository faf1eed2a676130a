//! What has been said on one thread, turn by turn.

use serde_json::Value;

use super::Tick;
use super::tool::Tools;
use crate::protocol::payload::input_text;
use crate::protocol::{Method, Rule};

const ENTERED_REVIEW: &str = "enteredReviewMode";

#[derive(Default)]
pub struct Thread {
    pub parent: Option<String>,
    pub is_ephemeral: bool,
    pub turns: Vec<Turn>,
    /// Those that have been taken back.
    pub undone: Vec<Turn>,
    pub tokens: Option<u64>,
    /// When codex last said that it has closed or archived it.
    pub unloaded_at: Tick,
    /// The rule against taking the latest frame that looks like an end for one.
    pub false_end_rule: Option<Rule>,
    /// The connection has dropped since its latest turn began or ended.
    pub is_stale: bool,
    pub has_history: bool,
    pub has_compacted: bool,
    is_in_review: bool,
    /// Every delta of its messages.
    deltas: Vec<String>,
    /// How many of those had come when a message last completed.
    deltas_before_last_message: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Turn {
    pub id: String,
    pub began_at: Tick,
    pub end: Option<TurnEnd>,
    /// Zero until it has an end.
    pub ended_at: Tick,
    pub messages: Vec<Message>,
    pub tools: Tools,
    /// The latest `plan` of `turn/plan/updated`.
    pub plan: Vec<Value>,
    /// Why it has failed.
    pub error: Option<String>,
    pub has_error_in_history: bool,
    /// When it last had a frame about an item.
    pub active_at: Tick,
    pub is_compaction: bool,
    /// A review is two turns: its own, and its reviewer's.
    pub is_review: bool,
    /// A fork has taken it over from another thread.
    pub is_copy: bool,
    /// The parts of its reasoning, summarised or raw.
    pub reasoning: Vec<String>,
    pub has_fatal_error: bool,
    /// The client did not hear all of it.
    pub has_gap: bool,
    /// What history says of a turn that had ended before it was read.
    pub status_in_history: Option<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum TurnEnd {
    /// In `turn/completed`, with this status.
    Heard(String),
    /// In history, with this status.
    Read(String),
    Died,
}

#[derive(Clone, Default)]
pub struct Message {
    item: String,
    pub speaker: Speaker,
    pub at: Tick,
    pub text: String,
    pub is_whole: bool,
    /// Input whose echo has begun and not completed. History may not have it.
    pub is_unsaved: bool,
    /// It may be shown, and need not be.
    pub is_optional: bool,
    /// What was streamed, and then replaced or started again.
    pub retracted: Vec<String>,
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
        self.turns.iter().any(Turn::is_running)
    }

    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.turns.iter().flat_map(|turn| &turn.messages)
    }

    /// The deltas that a completed message has taken the place of. Later ones may follow the other
    /// messages, as a whole one would.
    pub fn replaced_deltas(&self) -> &[String] {
        &self.deltas[..self.deltas_before_last_message.unwrap_or(self.deltas.len())]
    }

    pub(super) fn take_notification(&mut self, method: Method, params: &Value, now: Tick) {
        match (method, turn_id(params)) {
            (_, Some(id)) if self.undone.iter().any(|turn| turn.id == id) => {}
            _ if method.unloads() => self.unloaded_at = now,
            (Method::PlanUpdated, Some(id)) => {
                if let Some(turn) = self.turns.iter_mut().rfind(|turn| turn.id == id) {
                    turn.plan = params["plan"].as_array().cloned().unwrap_or_default();
                }
            }
            (Method::TokenUsage, _) => {
                let total = params["tokenUsage"]["total"]["totalTokens"].as_u64();
                self.tokens = total.or(self.tokens);
            }
            (Method::StatusChanged, _) if params["status"]["type"] != "active" => {
                self.false_end_rule = Some(Rule::TURN_3);
            }
            (Method::TurnStarted, Some(id)) => {
                // A fork's first count comes with the result that first tells the app of the thread.
                if self.turns.last().is_some_and(|turn| turn.is_copy) {
                    self.tokens = None;
                }
                let is_reviewers = self.is_in_review;
                self.turn(id, now).is_review |= is_reviewers;
                self.false_end_rule = None;
                self.is_stale = false;
            }
            (Method::TurnCompleted, Some(id)) => {
                self.complete_turn(id, &params["turn"], now);
            }
            (Method::Error, Some(id)) => {
                self.false_end_rule = Some(Rule::TURN_3);
                let turn = self.turn(id, now);
                if params["willRetry"] == false {
                    turn.has_fatal_error = true;
                    turn.take_error(params);
                }
                turn.leave_open_messages_optional();
            }
            (Method::MessageDelta, Some(id)) => {
                self.deltas.push(text(&params["delta"]));
                self.turn(id, now).take_delta(params, now);
            }
            (Method::OutputDelta, Some(id)) => {
                if let Some(turn) = self.turns.iter_mut().rfind(|turn| turn.id == *id) {
                    turn.tools.take_output(params);
                }
            }
            (Method::ItemStarted | Method::ItemCompleted, Some(id)) => {
                self.take_item(id, &params["item"], method == Method::ItemCompleted, now);
            }
            _ => {}
        }
    }

    pub(super) fn take_break(&mut self, is_death: bool, now: Tick) {
        self.is_stale = !is_death;
        if is_death {
            self.turns.iter_mut().for_each(|turn| turn.tools.take_death());
        }
        for turn in self.turns.iter_mut().filter(|turn| turn.is_running()) {
            turn.has_gap = true;
            if is_death {
                turn.finish(TurnEnd::Died, now);
            }
            for message in &mut turn.messages {
                message.is_optional |= !message.is_whole || (is_death && message.is_unsaved);
            }
        }
    }

    /// Returns whether it ends a turn.
    pub(super) fn take_history(&mut self, turns: &[Value], now: Tick) -> bool {
        self.has_history = true;
        self.is_stale = false;
        let mut ends_a_turn = false;
        for (index, read) in turns.iter().enumerate() {
            let id = text(&read["id"]);
            let status = text(&read["status"]);
            let is_new = self.turns.iter().all(|turn| turn.id != id);
            let turn = self.turn(&id, now);
            turn.has_gap |= is_new;
            turn.is_review |= turns[index.saturating_sub(1)..=index]
                .iter()
                .any(|one| has_item(one, ENTERED_REVIEW));
            let items = read["items"].as_array().map_or(&[][..], Vec::as_slice);
            turn.merge_history(items, now);
            turn.tools.take_history(items, turn.has_gap, now);
            turn.has_error_in_history = read["error"]["message"].is_string();
            turn.take_error(read);
            // A killed turn reads as running again while a later one runs.
            // So does a reviewer's, for ever.
            let is_past_review = index.checked_sub(1).is_some_and(|before| {
                has_item(&turns[before], ENTERED_REVIEW)
                    && has_item(&turns[before], "exitedReviewMode")
            });
            let is_under_way =
                status == "inProgress" && index + 1 == turns.len() && !is_past_review;
            if !turn.is_running() {
                turn.status_in_history = Some(status);
            } else if !is_under_way {
                turn.finish(TurnEnd::Read(status), now);
                ends_a_turn = true;
            }
        }
        // History may have a review under another id than it had live.
        if let Some(last) = turns.last().filter(|last| last["status"] != "inProgress") {
            for turn in self.turns.iter_mut().filter(|turn| turn.is_review && turn.is_running()) {
                turn.finish(TurnEnd::Read(text(&last["status"])), now);
                self.is_in_review = false;
            }
        }
        ends_a_turn
    }

    /// A screen that is built again has only what history has, and what comes from now on.
    pub(super) fn take_reload(&mut self) {
        self.tokens = None;
        for turn in self.turns.iter_mut().filter(|turn| turn.is_running()) {
            turn.has_gap = true;
            turn.leave_open_messages_optional();
            turn.tools.omit_all();
        }
    }

    /// Takes the turns from the index `first` on back.
    pub(super) fn undo_from(&mut self, first: usize) {
        self.undone.extend(self.turns.drain(first..));
        self.tokens = None;
        // An app may build its screen again from history.
        self.turns.iter_mut().for_each(|turn| turn.tools.omit_all());
    }

    /// Takes the turns of the thread that it is a fork of, and what history the result of the fork has.
    pub(super) fn take_copies(&mut self, source: Vec<Turn>, history: &[Value], now: Tick) {
        for mut turn in source {
            let read = history.iter().find(|read| read["id"] == *turn.id);
            let items = read.and_then(|read| read["items"].as_array());
            turn.tools.take_history(items.map_or(&[], Vec::as_slice), false, now);
            turn.tools.take_death();
            if turn.is_running() {
                turn.finish(TurnEnd::Read("interrupted".into()), now);
                turn.messages.iter_mut().for_each(|message| message.is_optional = true);
            }
            turn.is_copy = true;
            self.turns.push(turn);
        }
    }

    fn complete_turn(&mut self, id: &str, ended: &Value, now: Tick) {
        self.is_stale = false;
        self.is_in_review = false;
        if !self.turn(id, now).is_running() {
            return;
        }
        // That ends a reviewer's turn too, which has no end of its own.
        for turn in self.turns.iter_mut().filter(|turn| turn.is_running()) {
            turn.finish(TurnEnd::Heard(text(&ended["status"])), now);
            turn.take_error(ended);
        }
    }

    fn take_item(&mut self, turn_id: &str, item: &Value, is_completed: bool, now: Tick) {
        let is_compaction = item["type"] == "contextCompaction";
        self.has_compacted |= is_compaction;
        self.false_end_rule = Some(if is_compaction { Rule::CMP_2 } else { Rule::TURN_3 });
        if is_completed && item["type"] == "agentMessage" {
            self.deltas_before_last_message = Some(self.deltas.len());
        }
        self.is_in_review |= item["type"] == ENTERED_REVIEW;
        let turn = self.turn(turn_id, now);
        turn.active_at = now;
        turn.is_review |= item["type"] == ENTERED_REVIEW;
        turn.tools.take_item(item, is_completed, now);
        turn.is_compaction |= is_compaction && turn.messages.is_empty();
        turn.take_item(item, is_completed, now);
    }

    /// It begins now, unless it is known.
    fn turn(&mut self, id: &str, now: Tick) -> &mut Turn {
        let index = self.turns.iter().rposition(|turn| turn.id == id).unwrap_or_else(|| {
            self.turns.push(Turn { id: id.into(), began_at: now, ..Turn::default() });
            self.turns.len() - 1
        });
        &mut self.turns[index]
    }
}

impl Turn {
    pub fn is_running(&self) -> bool {
        self.end.is_none()
    }

    pub fn is_read_as_completed(&self) -> bool {
        self.end == Some(TurnEnd::Read("completed".into()))
            || self.status_in_history.as_deref() == Some("completed")
    }

    pub fn has_input(&self) -> bool {
        self.messages.iter().any(Message::is_users)
    }

    fn finish(&mut self, end: TurnEnd, now: Tick) {
        self.end = Some(end);
        self.ended_at = now;
    }

    /// `holder` is a turn, or the params of an error.
    fn take_error(&mut self, holder: &Value) {
        if let Some(message) = holder["error"]["message"].as_str() {
            self.error = Some(message.into());
        }
    }

    fn leave_open_messages_optional(&mut self) {
        for message in &mut self.messages {
            message.is_optional |= !message.is_whole;
        }
    }

    fn take_delta(&mut self, params: &Value, now: Tick) {
        self.active_at = now;
        let id = text(&params["itemId"]);
        if self.messages.iter().all(|message| message.item != id) {
            let item = id.clone();
            self.messages.push(Message { item, at: now, is_optional: true, ..Message::default() });
        }
        let is_open = |message: &&mut Message| message.item == id && !message.is_whole;
        if let Some(message) = self.messages.iter_mut().rfind(is_open) {
            message.text += params["delta"].as_str().unwrap_or_default();
            message.was_streamed = true;
        }
    }

    fn take_item(&mut self, item: &Value, is_completed: bool, now: Tick) {
        let parts = ["summary", "content"].into_iter().filter_map(|key| item[key].as_array());
        self.reasoning.extend(parts.flatten().filter_map(Value::as_str).map(Into::into));
        let Some(mut new) = Message::of(item, now) else { return };
        new.is_unsaved = !is_completed && new.speaker == Speaker::User;
        new.is_whole = is_completed || new.is_unsaved;
        // A message that is left open for another may never complete.
        self.leave_open_messages_optional();

        let is_same = |old: &&mut Message| {
            let is_from_history = old.item.is_empty();
            old.item == new.item
                || (is_from_history && old.speaker == new.speaker && old.text == new.text)
        };
        let Some(old) = self.messages.iter_mut().rfind(is_same) else {
            return self.messages.push(new);
        };
        new.retracted = std::mem::take(&mut old.retracted);
        if !old.is_whole && !self.has_gap {
            new.retracted.push(old.text.clone());
        }
        *old = Message { at: old.at, was_streamed: old.was_streamed && is_completed, ..new };
    }

    /// History may renumber, reword and omit. So it goes by text, and adds only to a turn that was partly missed.
    fn merge_history(&mut self, items: &[Value], now: Tick) {
        let messages = items.iter().filter_map(|item| Message::of(item, now));
        let mut next = 0;
        for read in messages.filter(|read| !read.text.is_empty()) {
            let read = Message { is_whole: true, ..read };
            let Some(offset) = self.messages[next..].iter().position(|own| own.is_read_as(&read))
            else {
                let added = Message { item: String::new(), is_optional: !self.has_gap, ..read };
                self.messages.insert(next, added);
                next += 1;
                continue;
            };
            let own = &mut self.messages[next + offset];
            if !own.is_whole {
                *own = Message { at: own.at, ..read };
            }
            next += offset + 1;
        }
    }
}

impl Message {
    fn of(item: &Value, at: Tick) -> Option<Self> {
        let speaker = match item["type"].as_str()? {
            "userMessage" => Speaker::User,
            "agentMessage" if item["phase"] == "commentary" => Speaker::Commentary,
            "agentMessage" => Speaker::Agent,
            "plan" => Speaker::Plan,
            _ => return None,
        };
        let content = match speaker {
            Speaker::User => input_text(&item["content"]),
            _ => text(&item["text"]),
        };
        Some(Self { item: text(&item["id"]), speaker, at, text: content, ..Self::default() })
    }

    pub fn is_users(&self) -> bool {
        self.speaker == Speaker::User
    }

    fn is_read_as(&self, read: &Self) -> bool {
        let is_same = if self.is_whole { self.text == read.text } else { self.item == read.item };
        is_same && self.is_users() == read.is_users()
    }
}

fn has_item(turn: &Value, kind: &str) -> bool {
    turn["items"].as_array().into_iter().flatten().any(|item| item["type"] == kind)
}

pub(super) fn turn_id(params: &Value) -> Option<&str> {
    params["turnId"].as_str().or(params["turn"]["id"].as_str())
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
