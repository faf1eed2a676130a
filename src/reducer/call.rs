//! What the client starts: its requests, and what their responses mean.

use std::time::Duration;

use serde_json::value::RawValue;

use super::{Reducer, children::Home, cursor::Key, item::Item, phase::Trigger, snapshot::Extent};
use crate::{
    CallError, Event, Frame, MessageRow, Reason, RequestId, RpcError, TurnRow, wire::view,
};

/// How often an overloaded request is sent again, and the first wait, which then doubles (WIRE-5).
const MAX_RETRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);

/// A request that has no final response yet.
pub(super) struct Call {
    frame: String,
    /// What sending it did to the rows.
    effect: Option<(Home, Effect)>,
    retries: u32,
    /// It was refused as overloaded, and has not been sent again yet.
    backing_off: bool,
}

#[derive(Clone, Copy)]
enum Effect {
    Input(Key<MessageRow>),
    Interrupt(Key<TurnRow>),
}

/// The requests whose sending or response changes rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Input,
    Interrupt,
    Start,
    Resume,
    Read,
    Review,
    Rollback,
    Revert,
    Unsubscribe,
    ListThreads,
    ListTurns,
    ListItems,
}

impl Purpose {
    pub fn of_method(method: &str) -> Option<Self> {
        Some(match method {
            "turn/start" | "turn/steer" => Self::Input,
            "turn/interrupt" => Self::Interrupt,
            "thread/start" => Self::Start,
            "thread/resume" | "thread/fork" => Self::Resume,
            "thread/read" => Self::Read,
            "review/start" => Self::Review,
            "thread/rollback" => Self::Rollback,
            "thread/unsubscribe" => Self::Unsubscribe,
            "thread/list" => Self::ListThreads,
            "thread/turns/list" => Self::ListTurns,
            // These two are newer than the pinned schema.
            "thread/revert" => Self::Revert,
            "thread/items/list" => Self::ListItems,
            _ => return None,
        })
    }
}

impl Reducer {
    pub(super) fn called(&mut self, id: RequestId, method: &str, params: &RawValue, bytes: &[u8]) {
        let call = view::Call::of(params);
        if let Some(thread) = call.thread.as_deref() {
            self.release_held(thread);
        }
        let effect = match (Purpose::of_method(method), call.thread.as_deref()) {
            (Some(Purpose::Input), Some(thread)) => {
                let home = self.claim(thread);
                let item = Item::submitted(call.input, call.client_id.as_deref());
                let row = self.change(home, None, |tree, thread| tree.submit(thread, item));
                Some((home, Effect::Input(row)))
            }
            (Some(Purpose::Interrupt), Some(thread)) => self.home(thread).and_then(|home| {
                let turn = self.trees[home.tree].find_turn(home.thread, call.turn.as_deref()?)?;
                self.change(home, None, |tree, _| tree.advance(turn, Trigger::InterruptSent));
                Some((home, Effect::Interrupt(turn)))
            }),
            _ => None,
        };
        let retries = self.calls.get(&id).map_or(0, |earlier| earlier.retries);
        let frame = String::from_utf8_lossy(bytes).into_owned();
        self.calls.insert(id, Call { frame, effect, retries, backing_off: false });
    }

    pub(super) fn responded(&mut self, id: RequestId, outcome: Result<&RawValue, RpcError>) {
        if self.calls.get(&id).is_some_and(|call| call.backing_off) {
            return;
        }
        let Some(mut call) = self.calls.remove(&id) else {
            // A log with no client side still has the snapshots.
            if let (Ok(result), false) = (outcome, self.heard_client) {
                self.merge_thread(Purpose::Start, "", &view::Call::default(), result);
            }
            return;
        };
        if let Some((home, effect)) = call.effect {
            self.change(home, None, |tree, _| match (effect, &outcome) {
                (Effect::Input(row), Ok(result)) => {
                    let accepted = view::Accepted::of(result);
                    let turn = accepted.turn.and_then(|turn| turn.id).or(accepted.turn_id);
                    tree.input_accepted(row, &turn.unwrap_or_default());
                }
                (Effect::Input(row), Err(error)) => tree.input_refused(row, error),
                (Effect::Interrupt(_), Ok(_)) => {}
                (Effect::Interrupt(turn), Err(_)) => tree.advance(turn, Trigger::InterruptRefused),
            });
        }
        let outcome = match outcome {
            Ok(result) => {
                self.succeeded(&call.frame, result);
                Ok(result.get().to_owned())
            }
            Err(error) if error.code == RpcError::OVERLOADED && call.retries < MAX_RETRIES => {
                let after = FIRST_BACKOFF * 2u32.pow(call.retries);
                self.events.push(Event::Send { frame: call.frame.clone(), after });
                (call.retries, call.backing_off) = (call.retries + 1, true);
                self.calls.insert(id, call);
                return;
            }
            Err(error) => {
                self.refused(&call.frame, &error);
                Err(CallError::Refused(error))
            }
        };
        self.events.push(Event::Settled { id, outcome });
    }

    /// No caller waits for ever (TURN-4).
    pub(super) fn lose_calls(&mut self) {
        let lost = std::mem::take(&mut self.calls).into_keys();
        self.events.extend(lost.map(|id| Event::Settled { id, outcome: Err(CallError::Lost) }));
    }

    /// A refusal can be the first sign that codex has unloaded a thread (KID-9).
    fn refused(&mut self, request: &str, error: &RpcError) {
        if error.is_thread_not_found()
            && let Ok(Frame::Request { params, .. }) = Frame::parse(request.as_bytes())
            && let Some(home) = view::Call::of(params).thread.and_then(|id| self.home(&id))
        {
            self.change(home, None, |tree, thread| {
                tree.threads.update(thread, |row| row.closed = true)
            });
        }
    }

    fn succeeded(&mut self, request: &str, result: &RawValue) {
        let Ok(Frame::Request { method, params, .. }) = Frame::parse(request.as_bytes()) else {
            return;
        };
        let Some(purpose) = Purpose::of_method(&method) else { return };
        let call = view::Call::of(params);
        // The start of the log may have made it the client's own.
        if let (Purpose::ListTurns, Some(thread)) = (purpose, call.thread.as_deref())
            && !self.heard_client
        {
            self.claim(thread);
        }
        let home = call.thread.as_deref().and_then(|thread| self.home(thread));
        match (purpose, home) {
            (Purpose::Start | Purpose::Resume | Purpose::Read | Purpose::Rollback, _) => {
                self.merge_thread(purpose, &method, &call, result);
            }
            (Purpose::Review, _) => {
                if let Some(thread) = view::Accepted::of(result).review_thread {
                    self.claim(&thread);
                }
            }
            (Purpose::ListThreads, _) => {
                // Lists are newest first, and a parent is older than its child.
                for thread in view::ThreadPage::of(result).threads.unwrap_or_default().iter().rev()
                {
                    self.recognise(thread);
                }
            }
            (Purpose::Revert, Some(home)) => self.change(home, None, |tree, thread| {
                if let Some(turn) = call.before_turn.and_then(|id| tree.find_turn(thread, &id)) {
                    tree.roll_back(thread, tree.turn_position(turn));
                }
            }),
            (Purpose::Unsubscribe, Some(home)) => {
                self.trees[home.tree].threads.state_mut(home.thread).is_detached = true;
            }
            (Purpose::ListTurns, Some(home)) => {
                self.merge_page(home, &method, &call, view::TurnPage::of(result));
            }
            (Purpose::ListItems, Some(home)) => {
                let mut entries = view::ItemPage::of(result).entries.unwrap_or_default();
                if call.sort_direction.as_deref() == Some("desc") {
                    entries.reverse();
                }
                self.change(home, Some(&method), |tree, thread| {
                    tree.merge_entries(thread, &entries)
                });
            }
            _ => {}
        }
    }

    fn merge_thread(
        &mut self,
        purpose: Purpose,
        method: &str,
        call: &view::Call<'_>,
        result: &RawValue,
    ) {
        let view::WithThread { thread, first_page, .. } = view::WithThread::of(result);
        let thread = thread.unwrap_or_default();
        let Some(id) = thread.id.as_deref() else {
            if self.heard_client {
                self.degrade(Reason::Malformed, Some(method), None);
            }
            return;
        };
        for named in thread.parent.as_deref().into_iter().chain([id]) {
            self.release_held(named);
        }
        let is_ours = matches!(purpose, Purpose::Start | Purpose::Resume) || !self.heard_client;
        let Some(home) = self.recognise(&thread).or_else(|| is_ours.then(|| self.claim(id))) else {
            return;
        };
        let is_whole = match purpose {
            Purpose::Resume => call.exclude_turns != Some(true),
            _ => call.include_turns == Some(true),
        };
        self.change(home, Some(method), |tree, key| {
            tree.stamp(thread.created_at.map(|seconds| seconds.saturating_mul(1000)));
            tree.describe_thread(key, &thread);
            if matches!(purpose, Purpose::Start | Purpose::Resume) {
                tree.attach_thread(key);
            }
            let Some(turns) = &thread.turns else { return };
            tree.merge_turns(key, turns, Extent::Newer);
            if purpose == Purpose::Rollback {
                let kept = turns.last().and_then(|turn| tree.find_turn(key, turn.id.as_deref()?));
                tree.roll_back(key, kept.map_or(0, |turn| tree.turn_position(turn) + 1));
            }
            let status = thread.status.as_ref().and_then(|status| status.kind.as_deref());
            if is_whole && matches!(status, Some("idle" | "notLoaded" | "systemError")) {
                tree.settle_idle(key);
            }
        });
        if let Some(page) = first_page {
            let asked = call.first_page.map(view::Call::of);
            self.merge_page(home, method, &asked.unwrap_or_default(), page);
        }
    }

    fn merge_page(
        &mut self,
        home: Home,
        method: &str,
        call: &view::Call<'_>,
        page: view::TurnPage<'_>,
    ) {
        let mut turns = page.turns.unwrap_or_default();
        let newest_first = call.sort_direction.as_deref() != Some("asc");
        if newest_first {
            turns.reverse();
        }
        let extent =
            if newest_first && call.cursor.is_some() { Extent::Older } else { Extent::Newer };
        self.change(home, Some(method), |tree, thread| tree.merge_turns(thread, &turns, extent));
    }
}
