//! The steps that no app can be held to, because correct apps differ after them.

use super::limits::{Obstacle, unless};
use super::{Codex, Link, State};
use crate::ApprovalState;
use crate::fuzzing::session::plan_step::CHATS;
use crate::fuzzing::session::session_state::Approval;
use crate::fuzzing::session::{PlanStep, Word};

impl Codex {
    /// Why an app that is right might show something else after this step.
    pub fn unfairness(&self, step: PlanStep) -> Obstacle {
        self.unfairness_of_move(step)
            .or_else(|| self.unfairness_of_failure(step))
            .or_else(|| self.unfairness_of_deadline(step))
    }

    /// About a server that has died, or that refuses what an app may need.
    fn unfairness_of_failure(&self, PlanStep { word, thread, .. }: PlanStep) -> Obstacle {
        let is_first_move = self.link == Link::Unopened && !word.is_setting();
        if word == Word::SkipReconnect {
            let mut chats = self.session.known().filter(|(thread, _)| *thread < CHATS);
            unless(
                chats.nth(1).is_none(),
                "with no reconnect, an app need get back to only one chat",
            )
        } else if self.last.is_some_and(|last| last.word == Word::SkipReconnect) {
            unless(
                self.session.known().all(|(known, _)| known == thread || known >= CHATS),
                "with no reconnect, an app need get back only to the chat that its user writes in",
            )
        } else if word == Word::Undo && self.has(Word::OlderResults) {
            Some("an app may choose its method for an undo by a member that older results lack")
        } else if word == Word::ReconnectUnanswered {
            let mut last_turns = self.session.known().filter_map(|(_, one)| one.turns.last());
            unless(
                last_turns.all(|turn| turn.heard_end),
                "an app on a socket may need the resume to learn that its turn has ended",
            )
        } else if is_first_move && self.has(Word::RefuseOptional) {
            unless(
                word.is_plain_prompt(),
                "an app may give up on such a server, at its first prompt",
            )
        } else {
            None
        }
    }

    /// A deadline may be for each turn, so only one thread may be at work, and never silent for that long.
    fn unfairness_of_deadline(&self, step: PlanStep) -> Obstacle {
        use Word::*;
        let PlanStep { word, thread, .. } = step;
        if !self.has_deadline && !word.brings_deadline() {
            return None;
        }
        let has_other_thread = self.session.threads[1..].iter().any(|one| one.exists);
        if has_other_thread || thread > 0 || word.base() == Spawn {
            return Some("with a deadline, an app may give up on one thread while another speaks");
        }
        if matches!(word, Reload | List) {
            return Some("a reload or a list takes time, in which an app's deadline runs");
        }
        if self.may_have_put_off || self.may_put_off(step) {
            return Some("an app that puts an action off is waited for beyond its deadline");
        }
        let last = self.last.map(|last| last.word);
        let is_progress = |word: Word| matches!(word.base(), Say | Run | Stream | Finish);
        match word {
            Quiet => unless(last.is_some_and(is_progress), PAUSE_TOO_LONG),
            _ if last == Some(Quiet) => unless(is_progress(word) || word == End, PAUSE_TOO_LONG),
            GoSilent => unless(
                self.runtimes[0].state == State::Sampling && self.runtimes[0].is_in_use,
                "a deadline need only hold while the model is due to answer the app's own prompt",
            ),
            _ => None,
        }
    }

    /// Whether an app may hold this action back until the turn has ended.
    pub(super) fn may_put_off(&self, PlanStep { word, thread, .. }: PlanStep) -> bool {
        let is_in_turn = self.runtimes[thread].state != State::Idle;
        is_in_turn
            && (word.base() == Word::Steer || matches!(word, Word::SteerLate | Word::Compact))
    }

    fn unfairness_of_move(&self, PlanStep { word, thread, after, .. }: PlanStep) -> Obstacle {
        use Word::*;
        let runtime = &self.runtimes[thread];
        let root = self.session.root(thread);
        let cards = |root: usize| {
            let is_it = move |one: &&Approval| one.is_open && self.session.root(one.thread) == root;
            self.session.approvals.iter().filter(is_it)
        };
        let has_shared_id = self
            .session
            .approvals
            .iter()
            .any(|one| one.is_open && self.shared_id.is_some_and(|id| one.request["id"] == id));
        let has_lost_card = || {
            let turn = self.session.threads[thread].turns.last().map_or("", |turn| &turn.id);
            let mut lost = self
                .session
                .approvals
                .iter()
                .filter(|one| one.state == Some(ApprovalState::Interrupted));
            lost.any(|one| one.request["params"]["turnId"] == turn)
        };
        let was_on_child = self.last.is_some_and(|last| last.thread >= CHATS);
        match word.base() {
            Read | NoClientIds => Some("`read` and `no-client-ids` are for reducers, not apps"),
            Stop | StopRefused if thread >= CHATS => Some("no action of a user stops a child"),
            Drop | Ask | NewRequest | StrayAsk if has_shared_id => {
                Some("an app's own call has that request's id")
            }
            Drop if (0..CHATS).any(|chat| cards(chat).count() > 1) => Some(CARD_ORDER),
            Drop if after.is_some() && was_on_child => Some(CHILD_UNHEARD),
            _ if !word.has_thread() => None,
            Reload if self.session.threads.iter().any(|one| one.parent == Some(thread)) => {
                Some("history may not name the children, or their cards")
            }
            _ if thread >= CHATS && !runtime.is_followed => Some(CHILD_UNHEARD),
            Ask if !runtime.is_followed && (cards(root).next().is_some() || has_lost_card()) => {
                Some(CARD_ORDER)
            }
            Accept if cards(root).next().is_some_and(|oldest| oldest.thread != thread) => {
                Some("a user answers the oldest card")
            }
            StrayAsk if self.runtimes.iter().any(|one| one.state != State::Idle) => {
                Some("while a turn runs, an app may take an unknown thread for its child")
            }
            OtherSend if runtime.is_followed && !runtime.is_in_use => {
                Some("an app need not resume a chat that is at rest")
            }
            _ => None,
        }
    }
}

const CARD_ORDER: &str = "two cards that come back after a drop may come in either order";
const CHILD_UNHEARD: &str = "an app need not learn what a child did while it was away";
const PAUSE_TOO_LONG: &str =
    "a pause may outlast an app's deadline, unless the model speaks before and after it";
