//! Frames of threads that nobody has declared yet (KID-4).

use std::collections::VecDeque;

use super::link::Loss;
use crate::ThreadId;

/// The most frames that are held. Beyond it, the oldest are given up as foreign.
pub const MAX_HELD_FRAMES: usize = 4096;

/// The most bytes of frames that are held.
pub const MAX_HELD_BYTES: usize = 16 << 20;

pub(super) struct HeldFrame {
    pub thread: ThreadId,
    /// None for the client's answer to a held request.
    pub method: Option<String>,
    pub bytes: Vec<u8>,
    pub now_ms: Option<i64>,
    /// What was lost after this frame and before the thread's next.
    pub then: Option<Loss>,
}

#[derive(Default)]
pub(super) struct Held {
    frames: VecDeque<HeldFrame>,
    bytes: usize,
}

impl Held {
    pub fn push(&mut self, frame: HeldFrame) {
        self.bytes += frame.bytes.len();
        self.frames.push_back(frame);
    }

    pub fn is_over_bound(&self) -> bool {
        self.frames.len() > MAX_HELD_FRAMES || self.bytes > MAX_HELD_BYTES
    }

    pub fn pop_oldest(&mut self) -> Option<HeldFrame> {
        self.frames.pop_front().inspect(|frame| self.bytes -= frame.bytes.len())
    }

    pub fn take(&mut self, thread: &ThreadId) -> VecDeque<HeldFrame> {
        let (taken, kept) = self.frames.drain(..).partition(|frame| frame.thread == *thread);
        self.frames = kept;
        self.bytes = self.frames.iter().map(|frame| frame.bytes.len()).sum();
        taken
    }

    /// Notes a loss after each thread's latest frame, so that a held request does not come back
    /// as pending on a connection that never carried it.
    pub fn lose(&mut self, loss: Loss) {
        let mut marked = std::collections::HashSet::new();
        for frame in self.frames.iter_mut().rev() {
            if marked.insert(frame.thread.clone()) && frame.then != Some(Loss::Server) {
                frame.then = Some(loss);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &HeldFrame> {
        self.frames.iter()
    }
}
