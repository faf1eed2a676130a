//! Keeps codex's frames back from a client while the case looks at its view.
//!
//! To the client, that is a slow codex. So frames keep their order, and no response waits.

use std::collections::{BTreeMap, VecDeque};

use super::frame::{Frame, Kind};
use super::goal::{Goal, Tally, is_resting_status, landmark};
use crate::protocol::{Method, Role};

#[derive(Default)]
pub struct Hold {
    /// With none, every frame passes.
    goal: Option<Goal>,
    /// The client has read history, which may tell of frames that are still to come. Those must not wait.
    has_read_history: bool,
    passed: Tally,
    /// By connection.
    queues: BTreeMap<u32, VecDeque<Frame>>,
    /// Frames have passed the goal, since a response was behind them.
    pub has_overshot: bool,
}

/// The thread of each lane.
type Lanes = BTreeMap<String, String>;

impl Hold {
    pub fn set_goal(&mut self, goal: Option<Goal>) {
        self.goal = goal;
        self.has_overshot = false;
        self.has_read_history = false;
    }

    pub fn has_met_goal(&self, lanes: &Lanes) -> bool {
        self.goal.as_ref().is_none_or(|goal| {
            let thread = goal.status_of.as_ref().and_then(|lane| lanes.get(lane));
            let awaits_status = thread.is_some_and(|thread| self.passed.is_running(thread));
            !awaits_status && goal.has_its_landmarks(&self.passed, lanes)
        })
    }

    /// Whether the client is being looked at in mid-stream, so that codex had better not go on.
    pub fn is_pausing(&self, lanes: &Lanes) -> bool {
        self.goal.as_ref().is_some_and(|goal| goal.goes_on) && self.has_met_goal(lanes)
    }

    /// Returns the frames that are to go to the client now.
    pub fn push(&mut self, frame: Frame, lanes: &Lanes) -> Vec<Frame> {
        if frame.may_overtake() || self.is_read_with_no_news(&frame) {
            return vec![frame];
        }
        let conn = frame.conn();
        let is_response = frame.kind == Kind::Response;
        self.has_read_history |=
            is_response && matches!(frame.method().role(), Role::Read | Role::Resume);
        self.queues.entry(conn).or_default().push_back(frame);
        self.drain(conn, is_response, lanes)
    }

    /// The same, after the goal or the lanes have changed.
    pub fn release(&mut self, lanes: &Lanes) -> Vec<Frame> {
        let conns = Vec::from_iter(self.queues.keys().copied());
        conns.into_iter().flat_map(|conn| self.drain(conn, false, lanes)).collect()
    }

    /// What the connection was not sent is lost with it.
    pub fn close(&mut self, conn: u32) {
        self.queues.remove(&conn);
    }

    /// Goals count from the latest break.
    pub fn take_break(&mut self) {
        self.passed = Tally::default();
        self.queues.clear();
    }

    fn drain(&mut self, conn: u32, takes_all: bool, lanes: &Lanes) -> Vec<Frame> {
        let mut queue = self.queues.remove(&conn).unwrap_or_default();
        let mut passing = Vec::new();
        while let Some(frame) = queue.pop_front() {
            // If a landmark comes first, the status is not coming.
            if landmark(&frame).is_some() {
                self.note_status(&frame, lanes);
            }
            if self.must_hold(&frame, &queue, lanes) {
                if !takes_all && !self.has_read_history {
                    queue.push_front(frame);
                    break;
                }
                self.has_overshot = true;
            }
            if is_resting_status(&frame) {
                self.note_status(&frame, lanes);
            }
            self.passed.take(&frame);
            passing.push(frame);
        }
        self.queues.insert(conn, queue);
        passing
    }

    /// Whether it is a read that has no turn, and the status that the client knows.
    fn is_read_with_no_news(&self, frame: &Frame) -> bool {
        let result = &frame.json["result"];
        let has_turns = result["thread"]["turns"].get(0).or(result["data"].get(0)).is_some();
        let status = result["thread"]["status"]["type"].as_str();
        let is_running = self.passed.is_running(frame.thread());
        frame.kind == Kind::Response
            && frame.method().role() == Role::Read
            && !has_turns
            && status.is_none_or(|status| (status == "active") == is_running)
    }

    fn note_status(&mut self, frame: &Frame, lanes: &Lanes) {
        if let Some(goal) = &mut self.goal
            && let Some(lane) = &goal.status_of
            && lanes.get(lane) == frame.subject.thread.as_ref()
            && goal.has_its_landmarks(&self.passed, lanes)
        {
            goal.status_of = None;
        }
    }

    /// A connection may go as far as any other has.
    fn must_hold(&self, frame: &Frame, later: &VecDeque<Frame>, lanes: &Lanes) -> bool {
        let changes_view = if frame.method() == Method::StatusChanged {
            let next = later.iter().find(|frame| landmark(frame).is_some());
            let is_behind = next.is_some_and(|next| self.passed.has_seen(next));
            // Under load, that of a turn's end can come after the end.
            let is_late = is_resting_status(frame) && !self.passed.is_running(frame.thread());
            !is_behind && !is_late
        } else {
            landmark(frame).is_some() && !self.passed.has_seen(frame)
        };
        changes_view
            && self.goal.as_ref().is_some_and(|goal| !goal.is_last)
            && self.has_met_goal(lanes)
    }
}
