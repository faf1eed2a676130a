//! Requests that cannot always be sent at once: those that need their thread loaded, and queued input.

use serde_json::value::RawValue;

use crate::{
    CallError, ClientMessageId, Commands, Event, Frame, Reducer, Request, RequestId, ThreadId,
    TurnId, wire::view,
};

/// Says when to send each request of one client. Like the reducer, it does no I/O.
///
/// It resumes a thread that [needs it](Reducer::needs_resume) before the thread's next turn or undo.
/// Where codex has no queue, it holds queued input until the thread is idle.
///
/// [`push`](Self::push) each request, and pass the reducer's events through [`sift`](Self::sift).
/// After either, send and apply [`next_frame`](Self::next_frame) until there is none. Do so
/// after a connection has closed too, and before the next opens: that fails what waited for it.
#[derive(Debug, Default)]
pub struct Outbox {
    /// Oldest first.
    entries: Vec<Entry>,
}

type Answer = Result<String, CallError>;

#[derive(Debug)]
struct Entry {
    request: Request,
    thread: Option<ThreadId>,
    kind: Kind,
    stage: Stage,
    /// One resume is enough: a request that still finds no thread fails.
    has_resumed: bool,
    /// Why that resume failed, which says more than "thread not found".
    resume_error: Option<CallError>,
}

#[derive(Debug, PartialEq)]
enum Kind {
    /// It needs no loaded thread.
    Free,
    Resume {
        is_own: bool,
    },
    /// `turn/start`, or an undo.
    Loaded,
    /// A compaction or a review, whose turn begins some time after the response.
    Task {
        turn_before: Option<TurnId>,
    },
    Queued {
        client_id: ClientMessageId,
        text: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Waiting,
    /// Codex has just said that it does not have the thread.
    NotFound,
    /// Codex would not queue it, so it waits here for the thread to be idle.
    Held,
    Sent,
    /// Codex has taken it, and its turn has not begun.
    Accepted,
}

impl Outbox {
    /// Takes a request of [`Commands`]. It gets one [`Event::Settled`], however often it is sent.
    pub fn push(&mut self, request: Request) {
        self.entries.push(Entry::of(request));
    }

    /// A frame to send now. Apply it before asking for another.
    pub fn next_frame(&mut self, commands: &mut Commands, state: &Reducer) -> Option<String> {
        self.entries.retain(|entry| !entry.has_begun(state));
        (0..self.entries.len()).find_map(|index| self.advance(index, commands, state))
    }

    /// The events of a record as the caller is to see them: without the responses to the outbox's
    /// own resumes, or a refusal that it copes with.
    pub fn sift(&mut self, events: &[Event]) -> Vec<Event> {
        let sifted = events.iter().filter_map(|event| match event {
            Event::Settled { id, outcome } => {
                Some(Event::Settled { id: id.clone(), outcome: self.settle(id, outcome)? })
            }
            other => Some(other.clone()),
        });
        sifted.collect()
    }

    /// Whether a request was pushed, and has not settled.
    pub fn holds(&self, id: &RequestId) -> bool {
        self.position(id).is_some()
    }

    /// The texts that are queued for a thread, here or in codex, and have no row yet. Oldest first.
    pub fn queued(&self, thread: &str) -> impl Iterator<Item = &str> {
        let own = self.entries.iter().filter(move |entry| entry.thread.as_deref() == Some(thread));
        own.filter_map(|entry| match &entry.kind {
            Kind::Queued { text, .. } => Some(text.as_str()),
            _ => None,
        })
    }

    /// The frame that the entry at `index` calls for now, if any.
    fn advance(
        &mut self,
        index: usize,
        commands: &mut Commands,
        state: &Reducer,
    ) -> Option<String> {
        let entry = &self.entries[index];
        if matches!(entry.stage, Stage::Sent | Stage::Accepted) {
            return None;
        }
        let (Some(thread), true) = (entry.thread.clone(), entry.needs_thread()) else {
            return Some(self.entries[index].send(state));
        };
        if entry.stage == Stage::Held {
            return self.release(index, &thread, state);
        }

        if entry.stage == Stage::NotFound || state.needs_resume(&thread) {
            if self.entries.iter().any(|other| other.resumes(&thread)) {
                self.entries[index].has_resumed = true;
                return None;
            }
            if !entry.has_resumed {
                self.entries[index].has_resumed = true;
                let mut resume = Entry::of(commands.resume(&thread));
                resume.kind = Kind::Resume { is_own: true };
                let frame = resume.send(state);
                self.entries.push(resume);
                return Some(frame);
            }
        }

        // Queued input keeps its order, so it goes the way of the input before it.
        if matches!(entry.kind, Kind::Queued { .. }) {
            if self.before(index).any(|other| other.stage == Stage::Held) {
                self.entries[index].stage = Stage::Held;
                return None;
            }
            if self.before(index).any(|other| other.stage != Stage::Accepted) {
                return None;
            }
        }
        Some(self.entries[index].send(state))
    }

    /// Starts a turn with held input, once nothing is ahead of it. After a lost connection or a
    /// close it waits for somebody else's resume, which shows whether a turn still runs.
    fn release(&mut self, index: usize, thread: &ThreadId, state: &Reducer) -> Option<String> {
        let mut own = self.entries.iter().filter(|other| other.thread.as_ref() == Some(thread));
        let is_under_way = own.any(|other| other.needs_thread() && other.is_under_way());
        let is_next = self.before(index).all(|other| other.stage != Stage::Held);
        if is_under_way || !is_next || !state.is_idle(thread) || state.needs_resume(thread) {
            return None;
        }
        let entry = &mut self.entries[index];
        let params = parts(&entry.request).map_or("{}", |(_, params)| params.get());
        // The two methods take the same params.
        entry.request.frame =
            format!(r#"{{"id":{},"method":"turn/start","params":{params}}}"#, entry.request.id);
        entry.kind = Kind::Loaded;
        Some(entry.send(state))
    }

    /// Takes the response to a request, and gives what the caller is to be told of it.
    fn settle(&mut self, id: &RequestId, outcome: &Answer) -> Option<Answer> {
        let Some(index) = self.position(id) else { return Some(outcome.clone()) };
        let entry = &mut self.entries[index];
        let is_not_found =
            matches!(outcome, Err(CallError::Refused(error)) if error.is_thread_not_found());
        match (outcome, &entry.kind) {
            _ if is_not_found && entry.needs_thread() && !entry.has_resumed => {
                entry.stage = Stage::NotFound;
                return None;
            }
            (Err(CallError::Refused(_)), Kind::Queued { .. }) if !is_not_found => {
                entry.stage = Stage::Held;
                return None;
            }
            (Ok(_), Kind::Task { .. } | Kind::Queued { .. }) => {
                entry.stage = Stage::Accepted;
                return Some(outcome.clone());
            }
            _ => {}
        }

        let entry = self.entries.remove(index);
        // What waited is sent all the same, so that input has a row that says it failed (MSG-5).
        // Only those requests know of the refusal: another process may soon let the thread go.
        if let (Kind::Resume { .. }, Err(error)) = (&entry.kind, outcome) {
            for other in self.entries.iter_mut().filter(|other| other.thread == entry.thread) {
                if matches!(other.stage, Stage::Waiting | Stage::NotFound) {
                    other.resume_error = Some(error.clone());
                }
            }
        }
        match (entry.kind, entry.resume_error) {
            (Kind::Resume { is_own: true }, _) => None,
            (_, Some(cause)) if is_not_found => Some(Err(cause)),
            _ => Some(outcome.clone()),
        }
    }

    fn position(&self, id: &RequestId) -> Option<usize> {
        let is_open = |entry: &Entry| entry.request.id == *id && entry.stage != Stage::Accepted;
        self.entries.iter().position(is_open)
    }

    /// The older entries that need the same thread as the one at `index`.
    fn before(&self, index: usize) -> impl Iterator<Item = &Entry> {
        let thread = &self.entries[index].thread;
        self.entries[..index]
            .iter()
            .filter(move |entry| entry.thread == *thread && entry.needs_thread())
    }
}

impl Entry {
    fn of(request: Request) -> Self {
        let (method, call) = match parts(&request) {
            Some((method, params)) => (method, view::Call::of(params)),
            None => Default::default(),
        };
        let kind = match &*method {
            "thread/resume" => Kind::Resume { is_own: false },
            "turn/start" | "thread/rollback" | "thread/revert" => Kind::Loaded,
            "thread/compact/start" | "review/start" => Kind::Task { turn_before: None },
            "thread/queue/add" => Kind::Queued {
                client_id: call.client_id.as_deref().unwrap_or_default().into(),
                text: crate::reducer::input_text(call.input),
            },
            _ => Kind::Free,
        };
        let thread = call.thread.as_deref().map(Into::into);
        Self {
            request,
            thread,
            kind,
            stage: Stage::Waiting,
            has_resumed: false,
            resume_error: None,
        }
    }

    fn send(&mut self, state: &Reducer) -> String {
        if let (Kind::Task { turn_before }, Some(thread)) = (&mut self.kind, &self.thread) {
            *turn_before = state.latest_turn(thread).map(|turn| turn.id.clone());
        }
        self.stage = Stage::Sent;
        self.request.frame.clone()
    }

    fn needs_thread(&self) -> bool {
        !matches!(self.kind, Kind::Free | Kind::Resume { .. })
    }

    fn resumes(&self, thread: &ThreadId) -> bool {
        matches!(self.kind, Kind::Resume { .. }) && self.thread.as_ref() == Some(thread)
    }

    /// Whether it may be about to start a turn. What waits in codex's queue can wait for ever.
    fn is_under_way(&self) -> bool {
        !matches!(self.kind, Kind::Queued { .. })
    }

    /// Whether codex took it, and the rows now say what came of it.
    fn has_begun(&self, state: &Reducer) -> bool {
        let (Stage::Accepted, Some(thread)) = (self.stage, &self.thread) else { return false };
        match &self.kind {
            Kind::Task { turn_before } => {
                let latest = state.latest_turn(thread).map(|turn| &turn.id);
                latest != turn_before.as_ref() || state.needs_resume(thread)
            }
            Kind::Queued { client_id, .. } => state.has_input(thread, client_id),
            _ => true,
        }
    }
}

/// A request's method and params.
fn parts(request: &Request) -> Option<(String, &RawValue)> {
    match Frame::parse(request.frame.as_bytes()) {
        Ok(Frame::Request { method, params, .. }) => Some((method.into_owned(), params)),
        _ => None,
    }
}
