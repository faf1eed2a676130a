//! One chat's part of a session.

use std::sync::LazyLock;

use super::form::Form;
use super::text::{ExpectedText, Role};
use crate::case::Action;
use crate::oracle::model::{Card, SentRequest, SessionModel, Thread, Tick, Tool, Turn, UserAction};
use crate::protocol::{Method, Rule};

static NO_THREAD: LazyLock<Thread> = LazyLock::new(Thread::default);

pub struct Chat<'a> {
    pub model: &'a SessionModel,
    pub name: &'a str,
    /// Empty until the client has sent the chat's first words.
    pub thread_id: &'a str,
    pub thread: &'a Thread,
    /// The ids of its thread and of the descendants.
    pub family: Vec<String>,
    pub form: Form,
}

/// What has become of an action that should start a turn, and has not.
#[derive(PartialEq, Eq)]
pub enum Unstarted {
    Waiting,
    Refused,
    Lost,
}

impl<'a> Chat<'a> {
    pub fn of(model: &'a SessionModel, name: &'a str) -> Self {
        let thread_id = model.thread_of(name).unwrap_or_default();
        let thread = model.threads.get(thread_id).unwrap_or(&NO_THREAD);
        Self { model, name, thread_id, thread, family: model.family(thread_id), form: Form::Exact }
    }

    pub fn text(&self, said: &str, rule: Rule) -> ExpectedText {
        ExpectedText::new(said, self.form, rule)
    }

    pub fn actions(&self) -> impl DoubleEndedIterator<Item = &'a UserAction> {
        self.model.actions.iter().filter(|one| one.action.chat() == Some(self.name))
    }

    pub fn last_action(&self) -> Option<&'a Action> {
        self.actions().next_back().map(|one| &one.action)
    }

    /// Whether the user has pressed stop during a turn.
    pub fn is_stopping(&self, turn: &Turn) -> bool {
        self.actions()
            .any(|one| matches!(one.action, Action::Interrupt { .. }) && one.at > turn.began_at)
    }

    /// Whether a turn is the latest only since a later one was taken back.
    pub fn is_after_undo(&self, turn: &Turn) -> bool {
        self.model.undone_at(self.name) > turn.began_at
    }

    /// Whether the app may have built its screen from history alone.
    pub fn is_from_history(&self) -> bool {
        let first = self.model.first_action(self.name).map(|one| &one.action);
        !matches!(first, Some(Action::Send { .. } | Action::Review { .. }))
            || self
                .actions()
                .any(|one| matches!(one.action, Action::Reload { .. } | Action::Undo { .. }))
    }

    /// Whether codex has refused the app a thread that it had to load to show it.
    pub fn may_lack_history(&self) -> bool {
        let mut resumes = self.model.resumes(self.thread_id);
        let was_refused = resumes.next_back().is_some_and(SentRequest::is_refused);
        was_refused && self.is_from_history()
    }

    /// The requests that are about an item.
    pub fn cards_of(&self, tool: &Tool) -> impl Iterator<Item = &'a Card> {
        let cards = self.model.requests.cards.iter();
        let item = &tool.item["id"];
        cards.filter(move |card| card.item == *item && self.family.contains(&card.thread))
    }

    /// The requests that carry what the user typed at `at`.
    pub fn attempts(
        &self,
        at: Tick,
        text: &'a str,
    ) -> impl DoubleEndedIterator<Item = &'a SentRequest> {
        let typed_again = self.actions().find(|one| one.at > at && one.action.text() == Some(text));
        let span = at..typed_again.map_or(Tick::MAX, |one| one.at);
        let thread = self.thread_id;
        let inputs = self.model.inputs().filter(move |sent| span.contains(&sent.at));
        inputs.filter(move |sent| sent.thread == thread && sent.carries(text))
    }

    /// Whether codex has refused the latest attempt at an action, or would refuse one.
    fn is_refused(&self, attempt: Option<&SentRequest>) -> bool {
        attempt.map_or(self.model.is_resume_refused(self.name), SentRequest::is_refused)
    }

    pub fn unstarted(&self) -> Option<Unstarted> {
        let starts_turn = |one: &&UserAction| {
            one.action.text().is_some()
                || matches!(one.action, Action::Compact { .. } | Action::Review { .. })
        };
        let undone_at = self.model.undone_at(self.name);
        let latest = self.actions().rfind(starts_turn).filter(|one| one.at > undone_at)?;
        let attempt = match latest.action.text() {
            Some(text) => self.attempts(latest.at, text).next_back(),
            None => self.model.sent.values().rfind(|sent| {
                sent.at > latest.at
                    && matches!(sent.method, Method::Compact | Method::Review)
                    && sent.thread == self.thread_id
            }),
        };
        let since = attempt.map_or(latest.at, |sent| sent.at);
        let turns = &self.thread.turns;
        let has_joined_a_turn = matches!(latest.action, Action::Steer { .. })
            && (attempt.is_none_or(|sent| sent.method == Method::TurnSteer)
                || turns.iter().any(|turn| turn.ended_at > since));
        // A prompt joins the running turn too, if the app has given up on that.
        let is_echoed = attempt.is_some_and(|sent| {
            self.thread
                .messages()
                .any(|one| one.is_users() && one.at > since && one.text == sent.text)
        });

        // The next turn may be that of a prompt which was queued earlier.
        let is_queued = matches!(latest.action, Action::Queue { .. });
        let is_its_turn = |turn: &Turn| turn.began_at > since && (!is_queued || !turn.has_input());
        if is_echoed || turns.iter().any(is_its_turn) {
            None
        } else if self.is_refused(attempt) {
            Some(Unstarted::Refused)
        } else if has_joined_a_turn {
            None
        } else if self.model.broken_at > since {
            Some(Unstarted::Lost)
        } else {
            Some(Unstarted::Waiting)
        }
    }

    /// What other threads have said.
    pub fn foreign_texts(&self) -> Vec<ExpectedText> {
        let chat_threads = self.model.chat_threads();
        let mut texts = Vec::new();
        for (id, thread) in self.model.threads.iter().filter(|(id, _)| *id != self.thread_id) {
            let rule = match self.model.lineage(id).last() {
                Some(root) if root == self.thread_id => Rule::KID_2,
                Some(root) if self.is_fork_with(root) => Rule::THR_4,
                Some(root) if chat_threads.contains(&root) => Rule::MSG_8,
                _ => Rule::TURN_9,
            };
            for message in thread.messages() {
                texts.push(self.text(&message.text, rule).under(Role::of(message)));
            }
        }
        texts
    }

    /// Whether either of its thread and `other` is a fork of the other.
    fn is_fork_with(&self, other: &str) -> bool {
        let pairs = self
            .model
            .sent
            .values()
            .filter_map(|sent| Some([&*sent.thread, sent.fork.as_deref()?]));
        pairs.into_iter().any(|pair| pair.contains(&other) && pair.contains(&self.thread_id))
    }

    /// What was said in the turns that its user has taken back.
    pub fn undone_texts(&self) -> impl Iterator<Item = ExpectedText> {
        let messages = self.thread.undone.iter().flat_map(|turn| &turn.messages);
        messages.map(|message| self.text(&message.text, Rule::THR_5).under(Role::of(message)))
    }

    /// What its thread has streamed, and then taken back.
    pub fn retracted_texts(&self) -> impl Iterator<Item = ExpectedText> {
        let texts = self.thread.messages().flat_map(|message| &message.retracted);
        texts.map(|text| self.text(text, Rule::MSG_3).under(Role::Agent))
    }

    /// A thread that nobody has declared yet may be a child.
    pub fn undeclared_threads(&self) -> impl Iterator<Item = &'a String> {
        let is_clients = |id: &str| self.model.sent.values().any(|sent| sent.thread == id);
        let orphans = self.model.threads.iter().filter(|(_, thread)| thread.parent.is_none());
        orphans.map(|(id, _)| id).filter(move |id| *id != self.thread_id && !is_clients(id))
    }
}
