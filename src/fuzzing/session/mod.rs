//! Sessions that no scenario wrote: a plan gives both the frames and the expected result.
//!
//! `codex` plays the plan as a server would, and `truth` keeps what happened and what the client
//! was told. Neither calls the reducer.

mod codex;
mod truth;

use arbitrary::Arbitrary;

use self::codex::Codex;
use super::{Check, invariants, sessions::reduce};
use crate::{Header, Recording};

/// What happens in a session. An operation that is impossible at its point does nothing.
#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct Plan {
    /// Behave as 0.142.5: renumber and omit items in snapshots, and promise turns that never start.
    old_codex: bool,
    ops: Vec<Op>,
}

/// The first number of most operations picks a thread.
#[derive(Arbitrary, Clone, Copy, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Op {
    /// Starts a turn of the root, or steers its running one.
    Submit {
        client_id: bool,
        same_text: bool,
        response_last: bool,
    },
    EchoSteer,
    /// Streams one more word, in a new message if none is open.
    Stream(u8),
    /// Completes the open message, or else says the same thing as ever, at once.
    Finish(u8),
    /// A retry, which abandons the open message.
    Retry(u8),
    Ask(u8),
    /// Answers an approval, as this client or as another.
    Answer {
        approval: u8,
        ours: bool,
    },
    /// Starts a compaction, which `Finish` completes.
    Compact(u8),
    Spawn {
        parent: u8,
        v2: bool,
        declared_late: bool,
    },
    Interrupt {
        thread: u8,
        refused: bool,
    },
    Fatal(u8),
    End(u8),
    Read(u8),
    Disconnect,
    /// Kills the server. An imported log would not show that.
    Kill {
        recorded: bool,
    },
    Reconnect,
}

impl Plan {
    fn play(&self) -> Codex {
        let mut codex = Codex::new(self.old_codex);
        self.ops.iter().for_each(|op| codex.play(*op));
        codex
    }
}

impl Check for Plan {
    fn check(&self) {
        let Codex { records, truth, .. } = self.play();
        let projection = reduce(&Recording { header: Header::new("fuzz"), records });
        invariants::check(&projection);
        assert_eq!(projection.degraded, []);
        assert_eq!(projection.sessions.len(), 1);
        truth.assert_shown_by(&projection.sessions[0]);
    }

    fn recording(&self) -> Option<Recording> {
        Some(Recording { header: Header::new("fuzz"), records: self.play().records })
    }
}
