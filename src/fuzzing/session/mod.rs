//! Sessions that no scenario wrote: a plan gives both the frames and the expected result.
//!
//! `codex` plays the plan as a server would, and `truth` keeps what happened and what the client
//! was told. Neither calls the reducer.

mod codex;
mod truth;

use arbitrary::Arbitrary;

use self::codex::Codex;
use super::{Check, invariants, mark, marks, sessions::reduce};
use crate::{Header, Record, Recording};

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

    /// Its frames alone.
    pub(super) fn session(&self) -> Recording {
        Recording { header: Header::new("fuzz"), records: self.play().records }
    }
}

impl Check for Plan {
    /// Plans owe nothing to the corpus. These start a turn on each kind of codex.
    fn seeds() -> Vec<Vec<u8>> {
        [0, 1].map(|old_codex| vec![old_codex, 1, 0, 0, 0, 0, 1, 0, 0]).into()
    }

    fn check(&self) {
        self.recording().iter().for_each(Self::recheck);
    }

    /// The last record is a mark, with what the client should show.
    fn recording(&self) -> Option<Recording> {
        let Codex { mut records, truth, .. } = self.play();
        records.push(mark(truth.expected()));
        Some(Recording { header: Header::new("fuzz"), records })
    }

    fn recheck(recording: &Recording) {
        let (_, expected) = marks(recording).next().expect("a mark holds the expected result");
        let projection = reduce(recording);
        invariants::check(&projection);
        assert_eq!(projection.degraded, []);
        assert_eq!(projection.sessions.len(), 1);
        let shown = truth::shown_by(&projection.sessions[0]);
        assert!(shown == *expected, "the reducer shows\n{shown}\nand the truth is\n{expected}");
    }

    /// The expected result is that of the whole plan.
    fn can_spare(_: &Record<'_>) -> bool {
        false
    }
}
