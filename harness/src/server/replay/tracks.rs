//! The cursors of one connection, and what they take over from earlier connections.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use serde_json::Value;

use super::cursor::{ClientRequest, TrackCursor};
use super::plan::{Action, ReplayPlan, Step, Track};
use super::progress::{Progress, SavedTrack, StoredThread};
use super::{ReplayOptions, defaults};
use crate::protocol::payload::input_text;
use crate::protocol::{Method, Role};

/// The most threads that are opened beyond those of the recording.
const MAX_SIDE_THREADS: usize = 1000;

/// The part of the recording that a control lets be played.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Bounds {
    /// The line of the latest break. A client that comes back goes on after it.
    pub break_line: u64,
    pub limit: u64,
    /// A server has died, so no thread is loaded for another connection's sake.
    pub has_died: bool,
}

/// How far a track has been played.
#[derive(Clone, Default)]
pub struct TrackProgress {
    /// The line of its next step.
    pub line: u64,
    /// That step waits for a request in this role.
    pub awaits: Option<Role>,
    /// It waits for the answer to a request with this method.
    pub asks: Option<String>,
}

/// One step of one cursor's track.
#[derive(Clone, Copy)]
pub(super) struct StepIndex {
    pub cursor: usize,
    pub step: usize,
}

pub(super) struct Tracks {
    pub plan: Arc<ReplayPlan>,
    pub options: ReplayOptions,
    /// One for each track of the plan, and then one for each side thread.
    pub cursors: Vec<TrackCursor>,
    /// None if it plays the whole recording, faults and all.
    pub bounds: Option<Bounds>,
    /// Where other connections had got to, when this one last looked.
    earlier: Progress,
    /// It went on from where a fault had ended an earlier connection.
    has_recovered: bool,
    /// Another process has the thread that the latest request resumes.
    pub is_locked_out: bool,
}

impl Tracks {
    pub fn new(plan: Arc<ReplayPlan>, options: ReplayOptions) -> Self {
        Self {
            cursors: plan.tracks.iter().cloned().map(TrackCursor::new).collect(),
            plan,
            options,
            bounds: None,
            earlier: Progress::default(),
            has_recovered: false,
            is_locked_out: false,
        }
    }

    /// The cursors of the plan's own tracks.
    pub fn recorded(&self) -> &[TrackCursor] {
        &self.cursors[..self.plan.tracks.len()]
    }

    pub fn cursor_of(&self, thread: &Value) -> Option<usize> {
        self.cursors.iter().position(|cursor| cursor.has_thread(thread))
    }

    /// The last line that may be played.
    pub fn limit(&self) -> u64 {
        self.bounds.map_or(u64::MAX, |bounds| bounds.limit)
    }

    /// Whether a cursor's next step is ready, and within the bounds.
    pub fn can_play(&self, index: usize) -> bool {
        let cursor = &self[index];
        // An app may start its threads long before their first prompts.
        let is_allowed = |step: &Step| cursor.is_fresh || self.is_in_bounds(cursor, step);
        cursor.is_ready() && cursor.next_step().is_some_and(is_allowed)
    }

    /// The lines of the default track are of another recording.
    fn is_in_bounds(&self, cursor: &TrackCursor, step: &Step) -> bool {
        step.line <= self.limit() || !self.plan.has_track(&cursor.track)
    }

    /// The step that `request` stands for. One beyond the limit is for something that the user has yet
    /// to do, unless it has the very same words.
    pub fn find(&self, index: usize, request: &ClientRequest) -> Option<StepIndex> {
        let cursor = &self[index];
        let at = cursor.find(request)?;
        let step = &cursor.track.steps[at];
        let is_same_input = request.method.role() == Role::Input
            && input_text(&step.expected()?.params["input"])
                == input_text(&request.params["input"]);
        if is_same_input || self.is_in_bounds(cursor, step) {
            Some(StepIndex { cursor: index, step: at })
        } else {
            None
        }
    }

    /// Whether the server may have a thread loaded that this connection has not opened.
    pub fn may_be_loaded_elsewhere(&self) -> bool {
        self.options.is_shared && !self.bounds.is_some_and(|bounds| bounds.has_died)
    }

    pub fn default_track(&self) -> Arc<Track> {
        defaults::track(&self.plan.version)
    }

    /// Adds a cursor that plays `track` under ids of its own. None if there are too many.
    pub fn add_side_cursor(&mut self, track: Arc<Track>) -> Option<usize> {
        let number = self.cursors.len() - self.plan.tracks.len();
        if number >= MAX_SIDE_THREADS {
            return None;
        }
        let prefix = format!("{:08x}-{:04x}-7000-8000", 0x51de_0000 + number, self.options.conn);
        let mut cursor = TrackCursor { is_side: true, ..TrackCursor::new(track.clone()) };
        for (serial, id) in (1..).zip(track.threads.iter().chain(&track.turns)) {
            cursor.echo.rename(id, &format!("{prefix}-{serial:012}"));
        }
        self.cursors.push(cursor);
        Some(self.cursors.len() - 1)
    }

    pub fn set_earlier_progress(&mut self, earlier: Progress) {
        let recorded = &mut self.cursors[..self.plan.tracks.len()];
        for (index, stored) in &earlier.stored {
            if self.earlier.stored.get(index) != Some(stored)
                && let Some(cursor) = recorded.get_mut(*index)
            {
                cursor.stored = stored.clone();
            }
        }
        self.earlier = earlier;
        if self.bounds.is_none() {
            return;
        }
        // A thread keeps its id from one connection to the next, though it may play another's track.
        for (cursor, saved) in self.cursors.iter_mut().zip(&self.earlier.tracks) {
            if !cursor.is_open {
                cursor.echo.adopt_ids(&saved.echo);
            }
        }
    }

    /// A cursor as an earlier connection left it. None if that never began its track, or this one has.
    pub fn earlier_cursor(&self, index: usize) -> Option<TrackCursor> {
        let TrackCursor { track, is_open, .. } = &self[index];
        let saved = self.earlier.tracks.get(index)?;
        if *is_open || !(1..=track.steps.len()).contains(&saved.position) {
            return None;
        }
        let after_break = match self.bounds {
            Some(bounds) => track.steps.partition_point(|step| step.line <= bounds.break_line),
            None => 0,
        };
        let position = saved.position.max(after_break);
        Some(TrackCursor {
            position,
            echo: saved.echo.clone(),
            is_ephemeral: saved.is_ephemeral,
            stored: self[index].stored.clone(),
            ..TrackCursor::new(track.clone())
        })
    }

    /// What this connection has changed since it was last asked.
    pub fn take_stored_changes(&mut self) -> BTreeMap<usize, StoredThread> {
        let mut changes = BTreeMap::new();
        for (index, cursor) in self.cursors[..self.plan.tracks.len()].iter().enumerate() {
            let known = self.earlier.stored.get(&index);
            if cursor.stored != *known.unwrap_or(&StoredThread::default()) {
                changes.insert(index, cursor.stored.clone());
            }
        }
        self.earlier.stored.extend(changes.clone());
        changes
    }

    /// The recorded tracks whose threads this connection has loaded from a file, or written to one.
    pub fn written(&self) -> Vec<usize> {
        let is_written = |cursor: &TrackCursor| {
            let is_saved = !cursor.is_ephemeral && (!cursor.is_fresh || cursor.is_saved_early);
            is_saved && cursor.is_loaded() && !cursor.stored.is_deleted
        };
        (0..self.plan.tracks.len()).filter(|index| is_written(&self[*index])).collect()
    }

    /// Whether a track has had its first prompt on another connection, so that it is no new thread.
    pub fn is_taken(&self, index: usize) -> bool {
        if self.bounds.is_none() {
            return false;
        }
        let Some(earlier) = self.earlier_cursor(index) else { return false };
        let mut requests = earlier.played().iter().filter_map(Step::expected);
        requests.any(|request| request.method.role() != Role::Start)
    }

    /// The client names a thread that it did not open here, so it has been here before.
    pub fn return_to(&mut self, index: usize, method: Method) {
        if let Some(mut cursor) = self.earlier_cursor(index) {
            // The client has left by itself, so the recording's own break has happened.
            if self.bounds.is_none() && matches!(cursor.next_action(), Some(Action::Fault(_))) {
                cursor.position += 1;
            }
            self[index] = cursor;
            self.has_recovered = self.earlier.is_after_fault;
        } else if method == Method::ThreadResume {
            let cursor = &mut self[index];
            let resume = cursor.unmet_from(0).find(|(_, one)| one.method.role() == Role::Resume);
            let input = cursor.next_input().map(|(at, _)| at);
            cursor.position = resume.map(|(at, _)| at).or(input).unwrap_or(0);
        }
    }

    /// Goes on with a track that a fault broke off, for a client that starts a thread where the
    /// recorded one resumed.
    pub fn recover_from_fault(&mut self) -> Option<StepIndex> {
        if !self.earlier.is_after_fault {
            return None;
        }
        for (index, (saved, cursor)) in
            self.earlier.tracks.iter().zip(&mut self.cursors).enumerate()
        {
            if saved.position == 0 || cursor.is_open {
                continue;
            }
            let Some((step, expected)) = cursor.unmet_from(saved.position).next() else { continue };
            if expected.method == Method::ThreadResume {
                cursor.position = step;
                self.has_recovered = true;
                return Some(StepIndex { cursor: index, step });
            }
        }
        None
    }

    /// None for a connection that has opened no track, such as one that only asked for the account.
    pub fn progress(&self, by_fault: bool) -> Option<Progress> {
        let cursors = self.recorded();
        if !cursors.iter().any(|cursor| cursor.is_open) {
            return None;
        }
        let is_still_recovering = self.has_recovered && !cursors.iter().any(|one| one.has_input);
        let goes_on = |cursor: &TrackCursor| cursor.is_open && cursor.next_input().is_some();
        let save = |cursor: &TrackCursor| SavedTrack {
            position: cursor.position,
            echo: cursor.echo.clone(),
            is_ephemeral: cursor.is_ephemeral,
        };
        Some(Progress {
            tracks: cursors.iter().map(save).collect(),
            is_after_fault: (by_fault || is_still_recovering) && cursors.iter().any(goes_on),
            stored: BTreeMap::new(),
        })
    }

    /// For each recorded root that this connection has opened.
    pub fn track_progress(&self) -> impl Iterator<Item = (String, TrackProgress)> {
        let open = self.cursors.iter().filter(|one| one.is_open && self.plan.has_track(&one.track));
        open.map(|cursor| (cursor.track.root().to_owned(), TrackProgress::of(cursor)))
    }
}

impl TrackProgress {
    fn of(cursor: &TrackCursor) -> Self {
        let Some(step) = cursor.next_step() else {
            return Self { line: u64::MAX, ..Self::default() };
        };
        let open_request = match step.action {
            Action::AwaitAnswer { request, .. } => cursor.track.steps[request].server_request(),
            _ => None,
        };
        // Only a resume brings it the request that is open.
        if open_request.is_some_and(|request| cursor.is_deaf_to(&request.bytes)) {
            return Self { line: step.line, awaits: Some(Role::Resume), asks: None };
        }
        Self {
            line: step.line,
            awaits: step.expected().map(|expected| expected.method.role()),
            asks: open_request.map(|request| request.method.clone()),
        }
    }
}

impl Index<usize> for Tracks {
    type Output = TrackCursor;

    fn index(&self, index: usize) -> &TrackCursor {
        &self.cursors[index]
    }
}

impl IndexMut<usize> for Tracks {
    fn index_mut(&mut self, index: usize) -> &mut TrackCursor {
        &mut self.cursors[index]
    }
}
