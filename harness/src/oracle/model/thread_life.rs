//! What happens to a chat's thread as a whole: it is loaded, locked, reloaded, forked, cut back or archived.

use serde_json::Value;

use super::thread::text;
use super::{SentRequest, SessionModel, Tick, UserAction};
use crate::case::Action;
use crate::protocol::Method;

/// The events.
impl SessionModel {
    /// Takes the result of the request of the record `request`.
    pub(super) fn take_thread_result(&mut self, request: usize, result: &Value) {
        if let Some(is_first_page) = self.lists.remove(&request) {
            if is_first_page {
                self.listed.clear();
            }
            self.listed.extend(
                result["data"].as_array().into_iter().flatten().map(|one| text(&one["id"])),
            );
        }
        let Some(sent) = self.sent.get_mut(&request) else { return };
        let Some(thread) = self.threads.get_mut(&sent.thread) else { return };
        if sent.method.undoes() {
            let first = match &sent.turn {
                Some(id) => thread.turns.iter().position(|turn| turn.id == *id),
                None => Some(thread.turns.len().saturating_sub(sent.turn_count)),
            };
            let first = first.unwrap_or(thread.turns.len());
            let prompted = thread.turns[first..].iter().filter(|turn| turn.has_input());
            sent.turn_count = prompted.count().max(usize::from(first < thread.turns.len()));
            thread.undo_from(first);
        } else if sent.method == Method::ThreadFork
            && let Some(id) = result["thread"]["id"].as_str()
        {
            let turns = thread.turns.clone();
            let history = result["thread"]["turns"].as_array().map_or(&[][..], Vec::as_slice);
            sent.fork = Some(id.into());
            self.threads.entry(id.into()).or_default().take_copies(turns, history, self.now);
        }
    }

    pub(super) fn take_reload(&mut self, chat: &str) {
        for id in self.family_of_chat(chat) {
            self.threads.entry(id).or_default().take_reload();
        }
    }

    /// The app has interrupted a turn, or cancelled an approval.
    pub(super) fn take_stop(&mut self) {
        self.has_reloaded_a_turn_away |= matches!(self.last_action(), Some(Action::Reload { .. }));
    }

    /// A server has exited. The case has not killed it, unless the app is away.
    pub fn take_exit(&mut self, proc: u32) {
        let Some(Action::Reload { .. }) = self.last_action() else { return };
        let has_running_turn = |sent: &SentRequest| {
            sent.proc == proc
                && sent.at > self.broken_at
                && self.family(&sent.thread).iter().any(|id| self.is_running(id))
        };
        if self.broken_at < self.actions.last().map_or(0, |reload| reload.at) {
            self.has_reloaded_a_turn_away |= self.sent.values().any(has_running_turn);
        }
    }
}

/// The questions.
impl SessionModel {
    /// Whether codex has refused to load the chat's thread, so that nothing can be sent to it.
    /// A reload asks for another try.
    pub fn is_resume_refused(&self, chat: &str) -> bool {
        let Some(thread) = self.thread_of(chat) else { return false };
        match self.resumes(thread).rfind(|sent| sent.has_response()) {
            Some(resume) if resume.is_refused() => {
                resume.at > self.reloaded_at(chat) && !self.is_locked_out_by_itself(resume)
            }
            Some(resume) if resume.at > self.broken_at => false,
            // An app may read the thread first, and stop at that.
            _ => self.unreadable.contains(thread),
        }
    }

    /// Whether codex has refused a request since another of the client's own servers has its thread.
    pub fn is_locked_out_by_itself(&self, request: &SentRequest) -> bool {
        // A process that the case has killed holds nothing.
        let is_own_hold = |one: &SentRequest| {
            (self.broken_at..request.at).contains(&one.at)
                && one.proc != request.proc
                && one.is_accepted()
                && (one.thread == request.thread || one.fork.as_ref() == Some(&request.thread))
        };
        request.is_locked_out() && self.sent.values().any(is_own_hold)
    }

    /// Zero if never, here and below.
    pub fn reloaded_at(&self, chat: &str) -> Tick {
        self.latest_at(|action| matches!(action, Action::Reload { chat: own } if own == chat))
    }

    pub fn undone_at(&self, chat: &str) -> Tick {
        self.latest_at(|action| matches!(action, Action::Undo { chat: own } if own == chat))
    }

    /// By its own user. Its screen may then show anything.
    pub fn is_archived(&self, chat: &str) -> bool {
        let latest = self.actions.iter().rfind(|one| one.action.chat() == Some(chat));
        latest.is_some_and(|one| matches!(one.action, Action::Archive { .. }))
    }

    /// The requests that carry out an archive, a fork, an undo or a review.
    pub fn requests_for<'a>(
        &'a self,
        one: &'a UserAction,
    ) -> impl DoubleEndedIterator<Item = &'a SentRequest> {
        self.sent.values().filter(move |sent| {
            let fits = match &one.action {
                Action::Archive { .. } => sent.method == Method::Archive,
                Action::Fork { .. } => sent.method == Method::ThreadFork,
                Action::Undo { .. } => sent.method.undoes(),
                Action::Review { .. } => sent.method == Method::Review,
                _ => false,
            };
            fits && sent.at > one.at
        })
    }

    /// How the app has rightly done something in a way that no case can follow.
    pub fn other_way(&self) -> Option<&'static str> {
        let latest = self.actions.last()?;
        let mut later = self.sent.values().filter(|sent| sent.at > latest.at);
        match latest.action {
            Action::Reload { .. } if self.has_reloaded_a_turn_away => {
                Some("the app ends the running turn to reload")
            }
            Action::Undo { .. }
                if later.any(|sent| {
                    matches!(sent.method, Method::ThreadFork | Method::ThreadStart)
                }) =>
            {
                Some("the app takes a turn back by moving the chat to a new thread")
            }
            Action::Review { .. } if later.any(|sent| sent.is_detached) => {
                Some("the app runs a review on a thread of its own")
            }
            _ => None,
        }
    }

    fn latest_at(&self, is_it: impl Fn(&Action) -> bool) -> Tick {
        self.actions.iter().rfind(|one| is_it(&one.action)).map_or(0, |one| one.at)
    }
}
