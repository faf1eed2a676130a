//! Which thread plays which track. Until their first prompts, fresh threads are all alike.

use std::sync::Arc;

use serde_json::Value;

use super::Player;
use crate::protocol::Role;
use crate::protocol::payload::input_text;
use crate::server::replay::cursor::TrackCursor;
use crate::server::replay::defaults;
use crate::server::replay::plan::Track;

/// The most threads that are opened beyond those of the recording.
const MAX_SIDE_THREADS: usize = 1000;

impl Player {
    /// Gives a thread's first input to the deck that it is meant for, and returns that deck.
    pub(super) fn assign_first_input(&mut self, own: usize, input: &Value) -> usize {
        let Some(other) = self.better_cursor(own, input) else { return own };
        let [own, better] = self.cursors.get_disjoint_mut([own, other]).expect("they differ");
        std::mem::swap(&mut own.is_ephemeral, &mut better.is_ephemeral);
        std::mem::swap(&mut own.is_fresh, &mut better.is_fresh);
        std::mem::swap(&mut own.is_open, &mut better.is_open);
        let ids = [own.root().to_owned(), better.root().to_owned()];
        own.echo.rename(&own.track.threads[0], &ids[1]);
        better.echo.rename(&better.track.threads[0], &ids[0]);
        other
    }

    /// Whether a deck may play its turn for this input. The stock turn is only ever for a side job:
    /// any other prompt would get a success that nothing recorded.
    pub(super) fn may_play(&self, index: usize, input: &Value) -> bool {
        let (cursor, recorded) = (&self.cursors[index], &self.cursors[..self.plan.tracks.len()]);
        let prompt = input_text(&input["input"]);
        let is_recorded = self.plan.accepted.iter().any(|frame| {
            frame["params"]["input"].is_array() && input_text(&frame["params"]["input"]) == prompt
        });
        let is_passing = cursor.is_ephemeral && !recorded.iter().any(|cursor| cursor.is_ephemeral);
        let is_side_job =
            wants_data(input) || (!is_recorded && (is_passing || self.options.keeps_prompt));
        self.options.is_lenient
            || !cursor.is_side
            || !Arc::ptr_eq(&cursor.track, &self.side_track())
            || (is_side_job && self.plan.has_turn())
    }

    fn better_cursor(&mut self, own: usize, input: &Value) -> Option<usize> {
        let prompt = input_text(&input["input"]);
        let is_fresh = |cursor: &TrackCursor| cursor.is_open && !cursor.has_input;
        let cursor = Some(&self.cursors[own]).filter(|cursor| is_fresh(cursor))?;
        // The input that a recorded deck waits for first.
        let first = |cursor: &TrackCursor| {
            TrackCursor::new(cursor.track.clone()).next_input().map(|(_, params)| params.clone())
        };
        let awaited = |cursor: &TrackCursor| {
            if is_fresh(cursor) {
                cursor.next_input().map(|(_, params)| params.clone())
            } else {
                first(cursor)
            }
        };
        let expects = |cursor: &TrackCursor| {
            awaited(cursor).is_some_and(|first| {
                input_text(&first["input"]) == prompt && wants_data(&first) >= wants_data(input)
            })
        };
        let find = |fits: &dyn Fn(&TrackCursor) -> bool| {
            self.cursors.iter().position(|cursor| !cursor.is_side && fits(cursor))
        };
        let track = if !cursor.is_side && expects(cursor) {
            return None;
        } else if let Some(other) = find(&|other| is_fresh(other) && expects(other)) {
            return Some(other);
        } else if cursor.is_side {
            // The recorded prompt, or a thread that is to be kept, is the client's real one. If another
            // has taken the track with other words, the track is played again.
            let outranks = |other: &TrackCursor| {
                expects(other) || (other.is_ephemeral && !cursor.is_ephemeral)
            };
            let other = find(&|other| {
                outranks(other)
                    && !other.is_outranked
                    && (is_fresh(other) || other.echo.is_reworded())
            })?;
            if is_fresh(&self.cursors[other]) {
                return Some(other);
            }
            self.cursors[other].is_outranked = true;
            self.cursors[other].track.clone()
        } else {
            let is_side_job =
                self.options.keeps_prompt || wants_data(input) && !wants_data(&awaited(cursor)?);
            (cursor.is_ephemeral && is_side_job && self.plan.has_turn())
                .then(|| self.side_track())?
        };
        let added = self.add_side_cursor(track)?;
        self.cursors[added].position = self.cursors[added].next_input()?.0;
        // The deck that the thread leaves is as good as new.
        self.cursors[own].position = 0;
        Some(added)
    }

    pub(in crate::server::replay) fn side_track(&self) -> Arc<Track> {
        defaults::plan(&self.plan.version).tracks[0].clone()
    }

    /// A deck that plays `track` under ids of its own.
    pub(in crate::server::replay) fn add_side_cursor(
        &mut self,
        track: Arc<Track>,
    ) -> Option<usize> {
        let number =
            Some(self.cursors.len() - self.plan.tracks.len()).filter(|n| *n < MAX_SIDE_THREADS)?;
        let mut cursor = TrackCursor { is_side: true, ..TrackCursor::new(track.clone()) };
        for (serial, id) in (1..).zip(track.threads.iter().chain(&track.turns)) {
            let (number, conn) = (0x51de_0000 + number, self.options.conn);
            cursor.echo.rename(id, &format!("{number:08x}-{conn:04x}-7000-8000-{serial:012}"));
        }
        self.cursors.push(cursor);
        Some(self.cursors.len() - 1)
    }
}

fn wants_data(input: &Value) -> bool {
    input["outputSchema"].is_object()
}

impl TrackCursor {
    /// The cue and the params of the next input.
    pub(super) fn next_input(&self) -> Option<(usize, &Value)> {
        let next =
            self.calls_from(self.position).find(|(_, call)| call.method.role() == Role::Input);
        next.map(|(at, call)| (at, &call.params))
    }
}
