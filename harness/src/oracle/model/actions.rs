//! What the user has done, which thread each chat is on, and whether the client has carried it out.

use super::{SentRequest, SessionModel, Tick, Turn, TurnEnd};
use crate::case::{Action, Contract};
use crate::protocol::Method;
use crate::protocol::side_job::Signs;

/// A chat's first words are in one of the next so many inputs, if they are sent at all.
const FIRST_INPUTS: usize = 32;

pub struct UserAction {
    pub at: Tick,
    pub action: Action,
}

impl SessionModel {
    /// Takes actions that the driver gets together. Only a one-turn driver gets more than one.
    pub fn take_actions(&mut self, actions: &[Action]) {
        self.now += 1;
        for action in actions {
            match action {
                Action::Reconnect => self.is_away = false,
                Action::Answer { chat, with } => {
                    let family = self.family_of_chat(chat);
                    self.requests.choose(&family, *with);
                }
                Action::Reload { chat } => self.take_reload(chat),
                _ => {}
            }
            for chat in [action.chat(), action.new_chat()].into_iter().flatten() {
                if self.chats.iter().all(|(known, _)| known != chat) {
                    self.chats.push((chat.into(), self.actions.len()));
                }
            }
            self.actions.push(UserAction { at: self.now, action: action.clone() });
        }
    }

    pub fn last_action(&self) -> Option<&Action> {
        self.actions.last().map(|one| &one.action)
    }

    /// Those that the driver got last.
    pub fn latest_actions(&self) -> &[UserAction] {
        self.actions.chunk_by(|one, next| one.at == next.at).next_back().unwrap_or_default()
    }

    /// In the order of their first use.
    pub fn chats(&self) -> Vec<&str> {
        self.chats.iter().map(|(name, _)| &**name).collect()
    }

    pub fn actions_before(&self, at: Tick) -> &[UserAction] {
        &self.actions[..self.actions.partition_point(|one| one.at < at)]
    }

    pub fn chat_threads(&self) -> Vec<&str> {
        self.chats().into_iter().filter_map(|chat| self.thread_of(chat)).collect()
    }

    /// The chat's thread and its descendants.
    pub fn family_of_chat(&self, chat: &str) -> Vec<String> {
        self.thread_of(chat).map(|thread| self.family(thread)).unwrap_or_default()
    }

    pub fn running_turn(&self, chat: &str) -> Option<&Turn> {
        self.threads.get(self.thread_of(chat)?)?.turns.last().filter(|turn| turn.is_running())
    }

    pub fn first_action(&self, chat: &str) -> Option<&UserAction> {
        self.chats.iter().find(|(name, _)| name == chat).map(|(_, index)| &self.actions[*index])
    }

    /// The thread that was opened or forked, or that got the chat's first words. A client may send those
    /// elsewhere too, for a title.
    pub fn thread_of(&self, chat: &str) -> Option<&str> {
        let first = self.first_action(chat)?;
        match &first.action {
            Action::Open { thread, .. } => Some(thread),
            Action::Send { text, .. } => {
                let later = self.inputs().filter(|sent| sent.at > first.at).take(FIRST_INPUTS);
                let inputs = later.filter(|sent| sent.carries(text));
                inputs.min_by_key(|sent| self.signs(sent, text)).map(|sent| &*sent.thread)
            }
            Action::Fork { .. } => self.requests_for(first).find_map(|sent| sent.fork.as_deref()),
            Action::Review { .. } => self.requests_for(first).next().map(|sent| &*sent.thread),
            _ => None,
        }
    }

    /// Whether the client puts the first prompt in words of its own, on a thread that is not kept.
    /// That looks like a side job, until it turns out that no other turn comes.
    pub fn has_only_side_jobs(&self) -> bool {
        let Some(typed) = self.actions.iter().find_map(|one| one.action.text()) else {
            return false;
        };
        self.inputs().next().is_some()
            && self.inputs().all(|sent| self.signs(sent, typed).is_side_job())
    }

    fn signs(&self, input: &SentRequest, typed: &str) -> Signs {
        Signs {
            wants_data: input.wants_data,
            is_ephemeral: self.is_ephemeral(&input.thread),
            is_reworded: input.text != typed,
        }
    }

    /// The first of the latest actions that has not gone to codex. With `needs_response`, one
    /// that codex has not responded to counts too.
    pub fn pending_action(&self, needs_response: bool) -> Option<&Action> {
        let has_unsent_answer = self.requests.has_unsent_answer();
        let is_pending = |one: &&UserAction| {
            let is_due = !matches!(one.action, Action::Queue { .. });
            has_unsent_answer || (is_due && !self.is_carried_out(one, needs_response))
        };
        let is_overdue = |one: &&UserAction| {
            self.has_outlasted_its_turn(one) && !self.is_carried_out(one, needs_response)
        };
        let latest = self.latest_actions().iter().find(is_pending);
        latest.or_else(|| self.actions.iter().find(is_overdue)).map(|one| &one.action)
    }

    /// An app may put an action off until its turn ends. It need not go on with it unless that turn completes.
    fn has_outlasted_its_turn(&self, one: &UserAction) -> bool {
        let (Action::Steer { chat, .. } | Action::Compact { chat } | Action::Queue { chat, .. }) =
            &one.action
        else {
            return false;
        };
        let thread = self.thread_of(chat).and_then(|id| self.threads.get(id));
        let mut turns = thread.into_iter().flat_map(|thread| &thread.turns);
        let turn = match one.action {
            // It waits behind those that were queued before it.
            Action::Queue { .. } => turns.next_back().filter(|turn| turn.ended_at > one.at),
            _ => turns.find(|turn| turn.ended_at > one.at),
        };
        let end = turn.and_then(|turn| turn.end.as_ref());
        self.broken_at < one.at
            && matches!(end, Some(TurnEnd::Heard(status)) if status == "completed")
    }

    /// Whether the client has sent codex what the user typed in a chat, since then.
    pub fn has_sent(&self, chat: &str, text: &str, since: Tick) -> bool {
        let thread = self.thread_of(chat);
        self.inputs()
            .any(|sent| sent.at > since && sent.carries(text) && Some(&*sent.thread) == thread)
    }

    fn is_carried_out(&self, one: &UserAction, needs_response: bool) -> bool {
        let later = self.sent.values().rev().take_while(|sent| sent.at > one.at);
        let mut later = later.filter(|sent| !needs_response || sent.has_response());
        let thread = one.action.chat().and_then(|chat| self.thread_of(chat));
        match &one.action {
            Action::Send { text, .. } | Action::Steer { text, .. } | Action::Queue { text, .. } => {
                later.any(|sent| sent.carries(text) && Some(&*sent.thread) == thread)
            }
            Action::Interrupt { .. } => {
                let has_stopped = self.canceled_at > one.at
                    || thread.is_some_and(|thread| !self.is_running(thread));
                has_stopped || later.any(|sent| sent.method == Method::TurnInterrupt)
            }
            Action::Compact { .. } => later.any(|sent| sent.method == Method::Compact),
            // An app may put that off until its user sends something.
            Action::Open { .. } | Action::Reconnect => {
                self.contract == Contract::App || self.has_asked_for_history
            }
            Action::Archive { .. }
            | Action::Fork { .. }
            | Action::Undo { .. }
            | Action::Review { .. } => self
                .requests_for(one)
                .any(|sent| sent.is_accepted() && Some(&*sent.thread) == thread),
            Action::Answer { .. } | Action::Reload { .. } | Action::List => true,
        }
    }
}
