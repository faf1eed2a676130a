//! Follows a scenario's tasks through the frames between the client and codex, and opens the model's
//! gates where the steps do. It sees codex's own frames, before any transform or hold.

use codex_projection::Side;

use super::frame::{Frame, Kind};
use super::goal::Tally;
use super::tasks::{ClientTask, Prompt, Task, capability_for};
use crate::case::{Reply, Step};
use crate::protocol::{Method, Names, Role, is_card};
use crate::server::model::Model;

pub struct Follower {
    tasks: Vec<Task>,
    /// The index of the task that is under way.
    position: usize,
    /// The user has gone on to this task, so a resume before it is not waited for.
    user_position: usize,
    /// The session has taken another path than the scenario's, so no frame is waited for.
    pub is_off_script: bool,
    /// The frames since the latest break that no task has taken.
    frames: Vec<Frame>,
    tally: Tally,
}

impl Follower {
    pub fn new(tasks: Vec<Task>) -> Self {
        Self {
            tasks,
            position: 0,
            user_position: 0,
            is_off_script: false,
            frames: Vec::new(),
            tally: Tally::default(),
        }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    /// None once all are done.
    pub fn task(&self) -> Option<&Task> {
        self.tasks.get(self.position)
    }

    /// The prompt that an input carries. One that is still to come is the likelier.
    pub fn prompt_of(&self, input: &Frame) -> Option<&Prompt> {
        let (past, coming) = self.tasks.split_at(self.position);
        let coming = coming.iter().filter_map(Task::prompt);
        // Of those that take any text, only the one that is due counts.
        let due = self.task().and_then(Task::prompt);
        let others = coming.chain(past.iter().rev().filter_map(Task::prompt));
        let mut prompts = due.into_iter().chain(others.filter(|prompt| !prompt.text.is_empty()));
        prompts.find(|prompt| input.carries(&prompt.text))
    }

    /// The lane of the thread that a frame is about, if that is the result of the user's fork or review.
    pub fn lane_after(&self, frame: &Frame) -> Option<&str> {
        match self.task()? {
            Task::Client(ClientTask::Call { method, lane }) if completes_call(frame, *method) => {
                Some(lane)
            }
            _ => None,
        }
    }

    pub fn is_running(&self, thread: &str) -> bool {
        self.tally.is_running(thread)
    }

    /// Whether the scenario has codex refuse a request of this role by now.
    pub fn expects_refusal(&self, role: Role) -> bool {
        self.tasks.iter().take(self.position + 1).any(|task| match task {
            Task::Client(ClientTask::Resume { reply, .. }) => *reply == Reply::Error,
            Task::Client(ClientTask::Input(prompt)) => {
                role == Role::Input && prompt.reply == Reply::Error
            }
            _ => false,
        })
    }

    /// Whether a frame answers a request that the scenario has another client answer first.
    pub fn is_early_answer(&self, frame: &Frame, names: &Names) -> bool {
        if self.is_off_script || frame.kind != Kind::Response || !is_card(&frame.subject.method) {
            return false;
        }
        for task in &self.tasks[self.position..] {
            match task {
                Task::Client(_) => return false,
                Task::OtherClient { step: Step::Answer(answer), .. } => {
                    return names.0.get(&answer.thread) == frame.subject.thread.as_ref();
                }
                _ => {}
            }
        }
        false
    }

    pub fn take_frame(&mut self, frame: &Frame) {
        let is_repeat = self.tally.has_seen(frame);
        self.tally.take(frame);
        if !frame.is_aside && !is_repeat && self.task().is_some() {
            self.frames.push(frame.clone());
        }
    }

    /// `task` is the one that the break stands for, if any does.
    pub fn take_break(&mut self, task: Option<usize>) {
        self.frames.clear();
        self.tally = Tally::default();
        if let Some(task) = task {
            self.finish(task);
        }
    }

    pub fn finish(&mut self, task: usize) {
        self.position = self.position.max(task + 1);
    }

    pub fn take_users_position(&mut self, task: usize) {
        self.user_position = task;
    }

    /// Goes on up to a task that has to wait, or that somebody else must carry out. No gate opens in a pause.
    pub fn advance(&mut self, model: &Model, names: &Names, is_paused: bool) {
        while let Some(task) = self.tasks.get(self.position) {
            let has_user_gone_on = self.position < self.user_position;
            let frames = &mut self.frames;
            let is_done = match task {
                Task::Release(gate) if !is_paused => {
                    model.release(gate);
                    true
                }
                Task::Reach(gate) => self.is_off_script || model.watch().borrow().is_held_at(gate),
                Task::Frame(pattern) => {
                    take_first(frames, |frame| frame.matches(pattern, names)) || self.is_off_script
                }
                Task::Client(
                    ClientTask::Resume { .. } | ClientTask::Connect | ClientTask::Reload,
                ) if has_user_gone_on => true,
                Task::Client(ClientTask::Input(prompt)) if prompt.steers && !self.is_off_script => {
                    // A client may put it in the queue first, and then move it into the turn.
                    frames.retain(|frame| frame.method() != Method::QueueAdd);
                    take_input(prompt, frames)
                }
                // A turn that cannot be steered goes on without it.
                Task::Client(ClientTask::Input(prompt))
                    if frames.iter().any(|frame| is_refused_steer(frame, prompt, &self.tally)) =>
                {
                    true
                }
                Task::Client(task) => {
                    is_carried_out(task, frames, &self.tally, names)
                        || (self.is_off_script && has_user_gone_on)
                }
                _ => false,
            };
            if !is_done {
                return;
            }
            self.position += 1;
        }
    }
}

fn is_carried_out(
    task: &ClientTask,
    frames: &mut Vec<Frame>,
    tally: &Tally,
    names: &Names,
) -> bool {
    let responds_to =
        |frame: &Frame, method| frame.is(Side::Server, Kind::Response) && frame.method() == method;
    let is_on = |frame: &Frame, lane: &str| names.0.get(lane) == frame.subject.thread.as_ref();
    match task {
        ClientTask::Input(prompt) => take_input(prompt, frames),
        // To cancel an approval stops its turn too.
        ClientTask::Interrupt { lane } => {
            let is_stop = |frame: &Frame| {
                frame.is(Side::Client, Kind::Request) && frame.method() == Method::TurnInterrupt
            };
            let has_ended = |frame: &Frame| {
                frame.method() == Method::TurnCompleted
                    && is_on(frame, lane)
                    && !tally.is_running(frame.thread())
            };
            take_first(frames, is_stop) || frames.iter().any(has_ended)
        }
        ClientTask::Compact => take_first(frames, |frame| responds_to(frame, Method::Compact)),
        ClientTask::Call { method, .. } => {
            take_first(frames, |frame| completes_call(frame, *method))
        }
        ClientTask::Reload => false,
        ClientTask::Answer => take_first(frames, |frame| frame.is(Side::Client, Kind::Response)),
        ClientTask::Resume { lane, .. } => frames
            .iter()
            .any(|frame| responds_to(frame, Method::ThreadResume) && is_on(frame, lane)),
        ClientTask::Connect => frames.iter().any(|frame| responds_to(frame, Method::Initialize)),
    }
}

/// A client may send any method that does the same.
fn completes_call(frame: &Frame, method: Method) -> bool {
    frame.is_result() && capability_for(frame.method()) == capability_for(method)
}

fn take_input(prompt: &Prompt, frames: &mut Vec<Frame>) -> bool {
    let is_response = |frame: &Frame| frame.kind == Kind::Response && frame.carries(&prompt.text);
    let is_accepted = |frame: &Frame| is_response(frame) && frame.is_result();
    match prompt.reply {
        Reply::Later => {
            take_first(frames, |frame| frame.kind == Kind::Request && frame.carries(&prompt.text))
        }
        Reply::Result => take_first(frames, is_accepted),
        // The client may have found a way that codex accepts. That then stands for sending it again.
        Reply::Error => frames.iter().any(is_response),
    }
}

fn is_refused_steer(frame: &Frame, prompt: &Prompt, tally: &Tally) -> bool {
    let is_refusal = frame.kind == Kind::Response && !frame.is_result();
    is_refusal
        && frame.method() == Method::TurnSteer
        && frame.carries(&prompt.text)
        && tally.is_running(frame.thread())
}

fn take_first(frames: &mut Vec<Frame>, is_it: impl Fn(&Frame) -> bool) -> bool {
    frames.iter().position(is_it).map(|index| frames.remove(index)).is_some()
}
