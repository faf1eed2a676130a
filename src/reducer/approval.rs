//! Approval rows (APR-1 to APR-6, APR-11).

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, value::RawValue};

use super::{
    cursor::{Key, Row},
    link::Loss,
    session::Tree,
};
use crate::{
    ApprovalId, ApprovalRow, ApprovalState, Phase, RequestId, RpcError, ThreadRow, TurnRow,
    Version,
    question::Question,
    wire::{tolerant::Read, view},
};

/// One thread's index of its approvals.
#[derive(Default)]
pub(super) struct Requests {
    /// The latest row under each of the running process's ids.
    by_rpc_id: HashMap<RequestId, Key<ApprovalRow>>,
    /// Rows that codex may still be waiting on, as far as this client can tell.
    live: BTreeSet<Key<ApprovalRow>>,
    /// Those with no turn that were open on this connection. Its loss cuts off even the closed ones.
    turnless: Vec<Key<ApprovalRow>>,
    redrivable: BTreeSet<Key<ApprovalRow>>,
    pub by_id: HashMap<ApprovalId, Key<ApprovalRow>>,
}

pub(super) struct Request {
    question: Question,
    /// Its connection was lost while codex may have been waiting on it.
    cut_off: bool,
    /// The caller has been told of it since codex last asked.
    pub announced: bool,
}

/// A request that waits on the user or on a tool.
pub(super) struct Ask<'a> {
    pub question: Question,
    pub id: &'a RequestId,
    pub turn: Option<&'a str>,
    pub item: Option<&'a str>,
    pub subject: &'a [String],
    pub params: &'a Value,
}

impl Row for ApprovalRow {
    type State = Request;

    fn version_mut(&mut self) -> &mut Version {
        &mut self.version
    }
}

impl Tree {
    pub fn asked(&mut self, thread: Key<ThreadRow>, ask: &Ask<'_>) {
        let earlier = self.requests(thread).by_rpc_id.get(ask.id).copied();
        if let Some(key) = earlier.filter(|key| self.is_same_request(*key, ask)) {
            let cut_off = self.approvals.state(key).cut_off;
            if cut_off && self.requests(thread).live.contains(&key) {
                self.approvals.state_mut(key).announced = false;
                // APR-5. Any answer of ours never arrived, or codex would not ask again.
                self.approvals.state_mut(key).cut_off = false;
                let row = self.approvals.touch(key);
                (row.state, row.decision) = (ApprovalState::Pending, None);
            }
            // A closed request with no turn to tell it by, under the same id on a new connection,
            // is a new process's.
            if ask.turn.is_some() || !cut_off || self.requests(thread).live.contains(&key) {
                return;
            }
        } else if let Some(key) = earlier {
            // The id is in use again, so the process that asked under it before is gone.
            self.interrupt(thread, key);
        }
        self.add_approval(thread, ask);
    }

    /// This client's reply. The row stays pending until codex confirms it (APR-2).
    pub fn answered(
        &mut self,
        thread: Key<ThreadRow>,
        id: &RequestId,
        reply: &Result<&RawValue, RpcError>,
    ) {
        let key = self.requests(thread).by_rpc_id.get(id).copied();
        let Some(key) = key.filter(|key| self.approvals[*key].is_answerable()) else { return };
        let confirmed_later = self.approvals.state(key).question.is_confirmed();
        let row = self.approvals.touch(key);
        row.decision = Some(reply.as_ref().map_or("error".into(), |result| decision(result)));
        if !confirmed_later {
            row.state = ApprovalState::Resolved;
        }
    }

    /// `serverRequest/resolved`. After the turn's end it changes nothing (APR-3).
    pub fn resolved(&mut self, thread: Key<ThreadRow>, id: &RequestId) {
        let requests = self.requests(thread);
        if let Some(&key) = requests.by_rpc_id.get(id)
            && requests.live.remove(&key)
        {
            self.approvals.update(key, |row| row.state = ApprovalState::Resolved);
        }
    }

    /// The turn ended, or its outcome was corrected.
    pub fn close_approvals(&mut self, turn: Key<TurnRow>) {
        let thread = self.turns.state(turn).thread;
        let canceled = self.turns[turn].phase == Phase::Canceled;
        let is_latest = self.threads.state(thread).turns.keys().last() == Some(&turn);
        for key in self.turns.state(turn).approvals.clone() {
            self.interrupt(thread, key);
            // APR-6. Where no exit was seen, a canceled turn is how a dead server shows.
            let died = self.approvals.state(key).cut_off && canceled && is_latest;
            self.offer_redrive(thread, key, died);
        }
    }

    pub fn lose_approvals(&mut self, thread: Key<ThreadRow>, loss: Loss) {
        for key in std::mem::take(&mut self.requests(thread).turnless) {
            self.approvals.state_mut(key).cut_off = true;
        }
        for key in self.requests(thread).live.clone() {
            self.approvals.state_mut(key).cut_off = true;
            if self.approvals[key].turn.is_none() {
                self.requests(thread).turnless.push(key);
            }
            if self.approvals[key].state == ApprovalState::Pending {
                self.approvals.touch(key).state = ApprovalState::Interrupted;
            }
            if loss == Loss::Server {
                self.offer_redrive(thread, key, true);
            }
        }
        if loss == Loss::Server {
            let requests = self.requests(thread);
            requests.by_rpc_id.clear();
            requests.live.clear();
        }
    }

    /// A new turn has begun, so the user has re-driven or has moved on.
    pub fn withdraw_redrives(&mut self, thread: Key<ThreadRow>) {
        for key in std::mem::take(&mut self.requests(thread).redrivable) {
            self.approvals.update(key, |row| row.redrivable = false);
        }
    }

    /// Gives each request that names no subject that of its item, whichever of the two came first (APR-11).
    pub fn name_approvals(&mut self, turn: Key<TurnRow>) {
        for key in std::mem::take(&mut self.turns.state_mut(turn).unnamed) {
            let items = &self.turns.state(turn).items;
            let row = self.approvals[key].item.as_ref().and_then(|item| items.get(item));
            let subject = row.map(|row| self.messages[*row].subject.clone()).unwrap_or_default();
            if subject.is_empty() {
                self.turns.state_mut(turn).unnamed.push(key);
            } else {
                self.approvals.touch(key).subject = subject;
            }
        }
    }

    fn add_approval(&mut self, thread: Key<ThreadRow>, ask: &Ask<'_>) {
        let thread_id = self.threads[thread].id.clone();
        let method = ask.question.method();
        let (turn, item) = (ask.turn.unwrap_or("-"), ask.item.unwrap_or("-"));
        let id = self.fresh_id(&format!("{thread_id}/{turn}/{item}/{method}/{}", ask.id));
        let row = ApprovalRow {
            id: id.as_str().into(),
            thread: thread_id,
            turn: ask.turn.map(Into::into),
            item: ask.item.map(Into::into),
            method: method.to_owned(),
            request_id: ask.id.clone(),
            state: ApprovalState::Pending,
            decision: None,
            redrivable: false,
            subject: ask.subject.to_vec(),
            detail: ask.params.clone(),
            order: self.approvals.next_order(),
            version: Version(0),
        };
        let request = Request { question: ask.question, cut_off: false, announced: false };
        let key = self.approvals.insert(row, request);
        let requests = self.requests(thread);
        requests.by_id.insert(id.as_str().into(), key);
        requests.by_rpc_id.insert(ask.id.clone(), key);
        requests.live.insert(key);
        requests.turnless.extend(ask.turn.is_none().then_some(key));

        if let Some(turn) = ask.turn {
            let turn = self.confirm_turn(thread, turn);
            self.turns.state_mut(turn).approvals.push(key);
            if ask.subject.is_empty() && ask.item.is_some() {
                self.turns.state_mut(turn).unnamed.push(key);
                self.name_approvals(turn);
            }
            // An end that was only inferred yields to codex, which is plainly waiting.
            if self.turns.state(turn).progress.seen_live {
                self.interrupt(thread, key);
            }
        }
    }

    /// APR-1: method, thread, turn, item and RPC id together.
    fn is_same_request(&self, key: Key<ApprovalRow>, ask: &Ask<'_>) -> bool {
        let row = &self.approvals[key];
        (row.method.as_str(), row.turn.as_deref(), row.item.as_deref())
            == (ask.question.method(), ask.turn, ask.item)
    }

    /// Closes a request for good, unless it was already resolved.
    fn interrupt(&mut self, thread: Key<ThreadRow>, key: Key<ApprovalRow>) {
        self.requests(thread).live.remove(&key);
        if self.approvals[key].state == ApprovalState::Pending {
            self.approvals.touch(key).state = ApprovalState::Interrupted;
        }
    }

    fn offer_redrive(&mut self, thread: Key<ThreadRow>, key: Key<ApprovalRow>, offer: bool) {
        let offer = offer && self.approvals[key].state == ApprovalState::Interrupted;
        self.approvals.update(key, |row| row.redrivable = offer);
        if offer {
            self.requests(thread).redrivable.insert(key);
        }
    }

    fn requests(&mut self, thread: Key<ThreadRow>) -> &mut Requests {
        &mut self.threads.state_mut(thread).requests
    }
}

/// One word for a reply: the decision or action that it names, else whether it grants anything.
fn decision(result: &RawValue) -> String {
    let answer = view::Answer::read(result).unwrap_or_default();
    let parse = |raw: &RawValue| serde_json::from_str::<Value>(raw.get()).ok();
    let word = match (
        answer.decision.or(answer.action).and_then(parse),
        answer.permissions.and_then(parse),
    ) {
        (Some(Value::String(word)), _) => Some(word),
        (Some(Value::Object(variant)), _) => variant.keys().next().cloned(),
        (_, Some(Value::Object(granted))) => {
            Some(if granted.values().all(Value::is_null) { "decline" } else { "accept" }.into())
        }
        _ => None,
    };
    word.unwrap_or_else(|| "answered".into())
}
