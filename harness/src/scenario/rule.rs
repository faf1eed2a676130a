//! The rules that an expectation can cite. `docs/rules.md` states each in full.

use std::fmt;

use serde::{Deserialize, Deserializer, de::Error};

/// A rule of correct behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    /// Its name, such as `APR-6`.
    pub id: &'static str,
    /// What it demands, in a line.
    pub summary: &'static str,
}

macro_rules! rules {
    ($($id:literal $summary:literal)*) => {
        /// Every rule.
        pub const RULES: &[Rule] = &[$(Rule { id: $id, summary: $summary }),*];
        const IDS: &[&str] = &[$($id),*];
    };
}

rules! {
    "TURN-1" "a turn is in exactly one phase, and a refused interrupt restores the one before"
    "TURN-2" "turn/completed ends the turn, once, whatever its status"
    "TURN-3" "a retry, an idle status, a final answer or an error is not the end of a turn"
    "TURN-4" "a dead server ends its turns; a lost connection does not"
    "TURN-5" "a snapshot may end a turn or correct a guess, but never overrules what was seen"
    "TURN-6" "only a turn's own frames or a snapshot give it a row"
    "TURN-7" "items still open at a turn's end are unfinished, and late frames still update them"
    "CMP-1" "a turn is compacting for as long as its compaction item is open"
    "CMP-2" "compaction ends no turn, and outlasts none"
    "CUR-1" "each change takes the session's next version"
    "CUR-2" "polling for changes gives what one full read gives"
    "CUR-3" "versions belong to one load, and ids do not"
    "MSG-1" "input has one row, from its submit through its echo to a reload"
    "MSG-2" "rows keep their order whatever the clock does"
    "MSG-3" "item/completed has the last word on an item's text"
    "MSG-4" "a snapshot doubles no row and deletes none"
    "MSG-5" "input that is refused or lost stays visible"
    "KID-1" "a child belongs to the thread that declared it"
    "KID-2" "a child's output stays its own"
    "KID-3" "a child's turn is not its parent's"
    "KID-4" "frames of an undeclared thread are held, and are foreign until it is declared"
    "KID-5" "only the parent's own item drives its summary of a child"
    "KID-6" "children and their approvals outlive the parent's turn"
    "APR-1" "each request that waits on the user is one row"
    "APR-2" "serverRequest/resolved closes an approval, and does not say how"
    "APR-3" "an approval whose turn ends first is interrupted"
    "APR-4" "a lost connection interrupts an approval, and decides nothing"
    "APR-5" "a request that is sent again is the same row, pending again"
    "APR-6" "a request dies with its server, and its id is never answered"
    "APR-7" "an answer is sent once, in its method's shape, under the id as it came"
    "UNK-1" "an unknown notification is counted, and changes nothing"
    "UNK-2" "an unknown or unhandled request gets one error reply"
    "UNK-3" "an unknown field, value or item type costs only itself"
    "UNK-4" "a malformed frame is counted, and changes nothing"
    "UNK-5" "another client's request is left unanswered"
    "UNK-6" "a method that codex does not export can still be called"
    "WIRE-1" "a frame ends at 0x0A and nowhere else"
    "WIRE-2" "each side has its own request ids"
    "WIRE-3" "what arrived before EOF counts"
    "WIRE-4" "stderr is drained, and is never state"
    "WIRE-5" "an error response settles its request"
}

impl Rule {
    /// The rule with this id.
    pub fn named(id: &str) -> Option<Self> {
        RULES.iter().copied().find(|rule| rule.id == id)
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        Self::named(&id).ok_or_else(|| Error::unknown_variant(&id, IDS))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.id, self.summary)
    }
}
