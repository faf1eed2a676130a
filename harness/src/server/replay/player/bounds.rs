//! How a player behaves under a hold: it plays between two lines, and says how far it has got.

use super::Player;
use crate::protocol::Role;
use crate::protocol::payload::input_text;
use crate::server::replay::cursor::{ClientRequest, TrackCursor};
use crate::server::replay::plan::Action;

/// The part of the recording that may be played.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Bounds {
    /// The line of the latest break. A client that comes back goes on after it.
    pub floor: u64,
    pub limit: u64,
    /// A server has died, so no thread is loaded for another connection's sake.
    pub has_died: bool,
}

/// How far a track has been played.
#[derive(Clone, Default)]
pub struct TrackProgress {
    /// The line of its next cue.
    pub line: u64,
    /// That cue waits for a request in this role.
    pub awaits: Option<Role>,
    /// It waits for the answer to a request with this method.
    pub asks: Option<String>,
}

impl Bounds {
    /// An app may start its threads long before their first prompts.
    pub(super) fn admit(self, cursor: &TrackCursor) -> bool {
        cursor.is_fresh || cursor.step().is_some_and(|step| step.line <= self.limit)
    }
}

impl Player {
    pub fn bound(&mut self, bounds: Bounds) {
        if self.bounds.replace(bounds) != Some(bounds) {
            self.awake.extend(0..self.cursors.len());
        }
    }

    /// The last line that may be played.
    pub fn limit(&self) -> u64 {
        self.bounds.map_or(u64::MAX, |bounds| bounds.limit)
    }

    /// For each recorded root that this connection has opened.
    pub fn progress(&self) -> impl Iterator<Item = (String, TrackProgress)> {
        let cursors = self.cursors.iter().filter(|cursor| cursor.is_open && self.plan.has(cursor));
        cursors.map(|cursor| {
            let (step, steps) = (cursor.step(), &cursor.track.steps);
            let asks = step.and_then(|step| match &step.action {
                Action::AwaitAnswer { ask, .. } => Some(steps[*ask].question()?.0.to_owned()),
                _ => None,
            });
            let awaits = step.and_then(|step| Some(step.call()?.method.role()));
            let line = step.map_or(u64::MAX, |step| step.line);
            (cursor.track.threads[0].clone(), TrackProgress { line, awaits, asks })
        })
    }

    /// The call that `request` stands for. One beyond the limit is for something that the user has yet
    /// to do, unless it has the very same words.
    pub(super) fn find(&self, index: usize, request: &ClientRequest) -> Option<usize> {
        let cursor = &self.cursors[index];
        cursor.find(request).filter(|at| {
            let step = &cursor.track.steps[*at];
            let words = |params: &serde_json::Value| input_text(&params["input"]);
            let is_same = request.method.role() == Role::Input
                && step.call().is_some_and(|call| words(&call.params) == words(&request.params));
            is_same || !self.plan.has(cursor) || step.line <= self.limit()
        })
    }

    /// Whether a track has had its first prompt on another connection, so that it is no new thread.
    pub(super) fn is_taken(&self, index: usize) -> bool {
        let recalled = self.bounds.and_then(|_| self.recall(index));
        recalled.is_some_and(|(cursor, _)| {
            cursor
                .played()
                .iter()
                .any(|step| step.call().is_some_and(|call| call.method.role() != Role::Start))
        })
    }

    /// A thread keeps its id from one connection to the next, though it may have been cast under another's.
    pub(super) fn recall_ids(&mut self) {
        let known = self.bounds.iter().flat_map(|_| &self.before.tracks);
        for (cursor, (_, echo)) in self.cursors.iter_mut().zip(known) {
            if !cursor.is_open {
                cursor.echo.adopt_ids(echo);
            }
        }
    }

    /// Whether the server may have a thread loaded that this connection has not opened.
    pub(super) fn is_loaded_elsewhere(&self) -> bool {
        self.options.is_shared && !self.bounds.is_some_and(|bounds| bounds.has_died)
    }
}
