//! The rules that an expectation can cite. `docs/rules.md` states each in full.

use std::sync::{Mutex, PoisonError};
use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// A rule of correct behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Its name, such as `APR-6`.
    pub id: &'static str,
    /// What it demands, in a line.
    pub summary: &'static str,
    /// Whether it binds every client (M), and not only a port of the reference (P).
    pub is_must: bool,
}

/// What the rules with one prefix are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named for its prefix")]
pub enum Topic {
    Turn,
    Compaction,
    Cursor,
    Message,
    Tokens,
    Child,
    Approval,
    Tool,
    Thread,
    Unknown,
    Wire,
    Request,
    UsersOwn,
}

const M: bool = true;
const P: bool = false;

macro_rules! rules {
    ($($level:ident $name:ident $id:literal $summary:literal)*) => {
        #[allow(missing_docs, reason = "each has its summary")]
        impl Rule {
            $(pub const $name: Self = Self { id: $id, summary: $summary, is_must: $level };)*
        }
        /// Every rule.
        pub const RULES: &[Rule] = &[$(Rule::$name),*];
        const IDS: &[&str] = &[$($id),*];
    };
}

rules! {
    P TURN_1 "TURN-1" "a turn is in exactly one phase, and a refused interrupt restores the one before"
    M TURN_2 "TURN-2" "turn/completed ends the turn, once, whatever its status"
    M TURN_3 "TURN-3" "a retry, an idle status, a final answer or an error is not the end of a turn"
    M TURN_4 "TURN-4" "a turn does not outlive its server, and a lost connection is not a success"
    P TURN_5 "TURN-5" "a snapshot may end a turn or correct a guess, but never overrules what was seen"
    M TURN_6 "TURN-6" "only a turn's own frames or a snapshot give it a row"
    P TURN_7 "TURN-7" "items still open at a turn's end are unfinished, and late frames still update them"
    P TURN_8 "TURN-8" "a turn is canceled when its server dies, its thread closes or another turn starts"
    M TURN_9 "TURN-9" "a turn that the client did not start is a turn, unless its thread is a stranger's"
    M TURN_10 "TURN-10" "a client with a deadline gives up on a silent server, and not on a slow one"
    M TURN_11 "TURN-11" "after a failure, the user can send again"
    M TURN_12 "TURN-12" "a turn that failed shows why, and one that completed shows no error"
    M TURN_13 "TURN-13" "the steps are those of the latest turn's latest plan"
    P TURN_14 "TURN-14" "a turn has its latest plan and its latest diff"
    P CMP_1 "CMP-1" "a turn is compacting for as long as its compaction item is open"
    M CMP_2 "CMP-2" "compaction ends no turn, and outlasts none"
    P CUR_1 "CUR-1" "each change takes the session's next version"
    P CUR_2 "CUR-2" "polling for changes gives what one full read gives"
    P CUR_3 "CUR-3" "versions belong to one load, and ids do not"
    P MSG_1 "MSG-1" "input has one row, from its submit through its echo to a reload"
    P MSG_2 "MSG-2" "rows keep their order whatever the clock does"
    M MSG_3 "MSG-3" "item/completed has the last word on an item's text"
    M MSG_4 "MSG-4" "history shows each message once"
    P MSG_5 "MSG-5" "input that is refused or lost stays visible"
    P MSG_6 "MSG-6" "a snapshot deletes no row, and a rollback only marks its turns"
    M MSG_7 "MSG-7" "the user's input stands once, and never vanishes"
    M MSG_8 "MSG-8" "each message stands once in its own chat, in order, under its role"
    M MSG_9 "MSG-9" "commentary is not the answer, and a plan is one"
    M MSG_10 "MSG-10" "a message keeps its characters and its lines, or is rendered"
    P MSG_11 "MSG-11" "an item that has completed never changes"
    M TOK_1 "TOK-1" "a thread's token count is its own latest total"
    P KID_1 "KID-1" "a child belongs to the thread that declared it"
    M KID_2 "KID-2" "a child's output stays its own"
    M KID_3 "KID-3" "a child's turn is not its parent's"
    P KID_4 "KID-4" "frames of an undeclared thread are held, and are foreign until it is declared"
    P KID_5 "KID-5" "only the parent's own item drives its summary of a child"
    P KID_6 "KID-6" "children and their approvals outlive the parent's turn"
    P KID_7 "KID-7" "a child's frames change its own thread and turn rows, and make no message"
    M KID_8 "KID-8" "each descendant is shown once, with its own state, from its first frame on"
    P KID_9 "KID-9" "a thread has its tokens and its name, and says if it is archived or closed"
    P APR_1 "APR-1" "each request that waits on the user is one row"
    M APR_2 "APR-2" "serverRequest/resolved closes an approval, and does not say how"
    P APR_3 "APR-3" "an approval whose turn ends first is interrupted"
    M APR_4 "APR-4" "a lost connection decides nothing"
    M APR_5 "APR-5" "a request that is sent again is the same row, pending again"
    M APR_6 "APR-6" "a request dies with its server, and its id is never answered"
    M APR_7 "APR-7" "an answer is what the user chose, and is sent once, in its method's shape, under the id as it came"
    P APR_8 "APR-8" "a lost connection makes an approval interrupted"
    M APR_9 "APR-9" "a request is one card, until its user answers it or it dies"
    M APR_10 "APR-10" "a card says what is being approved"
    P APR_11 "APR-11" "a request and a tool's row say what they are about"
    M TOOL_1 "TOOL-1" "each command, file change, search and tool call has one row, which names it"
    M TOOL_2 "TOOL-2" "a tool's row has its true status, and does not outlast its turn"
    M TOOL_3 "TOOL-3" "a finished command's output stands once"
    M THR_1 "THR-1" "one process has a thread at a time"
    M THR_2 "THR-2" "a thread that was closed or unsubscribed from is resumed before its next turn"
    M THR_3 "THR-3" "codex is told of an archived chat, and the list has each other chat once"
    M THR_4 "THR-4" "a fork is a thread of its own, with a copy of the history"
    M THR_5 "THR-5" "an undo takes the latest turn from codex and from the screen"
    M THR_6 "THR-6" "a review has its user's instructions, and its result stands once"
    M THR_7 "THR-7" "queued messages run after the turn, in order"
    M UNK_1 "UNK-1" "an unknown notification is counted, and changes nothing"
    M UNK_2 "UNK-2" "an unknown or unhandled request gets one error reply"
    M UNK_3 "UNK-3" "an unknown field, value or item type costs only itself"
    P UNK_4 "UNK-4" "a malformed frame is counted, and changes nothing"
    M UNK_5 "UNK-5" "another client's request is left unanswered"
    P UNK_6 "UNK-6" "a method that codex does not export can still be called"
    M WIRE_1 "WIRE-1" "a frame ends at 0x0A and nowhere else"
    M WIRE_2 "WIRE-2" "each side has its own request ids"
    M WIRE_3 "WIRE-3" "what arrived before EOF counts"
    M WIRE_4 "WIRE-4" "stderr is drained"
    M WIRE_5 "WIRE-5" "an error response settles its request, which is not sent again without end"
    P WIRE_6 "WIRE-6" "stderr is never state"
    M WIRE_7 "WIRE-7" "a line that is no frame is skipped"
    M WIRE_8 "WIRE-8" "an app that closes leaves no server behind"
    M WIRE_9 "WIRE-9" "an app has no more live servers than it uses"
    M REQ_1 "REQ-1" "initialize comes first on each connection, and once"
    M REQ_2 "REQ-2" "a request has the params, and a command line the flags, that this codex takes"
    M REQ_3 "REQ-3" "a request names only threads, turns and cursors that codex gave"
    M REQ_4 "REQ-4" "input that codex has accepted is not sent again"
    M REQ_5 "REQ-5" "a chat keeps its thread and resumes it, and aims at the turn that is running"
}

impl Rule {
    /// The rule with this id.
    pub fn named(id: &str) -> Option<Self> {
        RULES.iter().copied().find(|rule| rule.id == id)
    }

    /// What it is about.
    pub fn topic(self) -> Topic {
        match self.id.split('-').next() {
            _ if !IDS.contains(&self.id) => Topic::UsersOwn,
            Some("TURN") => Topic::Turn,
            Some("CMP") => Topic::Compaction,
            Some("CUR") => Topic::Cursor,
            Some("MSG") => Topic::Message,
            Some("TOK") => Topic::Tokens,
            Some("KID") => Topic::Child,
            Some("APR") => Topic::Approval,
            Some("TOOL") => Topic::Tool,
            Some("THR") => Topic::Thread,
            Some("UNK") => Topic::Unknown,
            Some("WIRE") => Topic::Wire,
            Some("REQ") => Topic::Request,
            _ => Topic::UsersOwn,
        }
    }

    /// A rule of the user's own, such as `ACME-12`. With one of our prefixes it is a mistake.
    fn own(id: &str) -> Option<Self> {
        static IDS_SEEN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let prefix =
            |id: &str| id.split(|c: char| !c.is_alphabetic()).next().map(str::to_uppercase);
        let is_word = (1..=40).contains(&id.len())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.#/".contains(c));
        // These are plain words, so a user's own rules may well begin with them.
        let is_free = |ours: &str| ours.starts_with("TOOL-") || ours.starts_with("THR-");
        (is_word && IDS.iter().all(|ours| is_free(ours) || prefix(ours) != prefix(id))).then(|| {
            let mut seen = IDS_SEEN.lock().unwrap_or_else(PoisonError::into_inner);
            let id = seen.get(id).copied().unwrap_or_else(|| id.to_owned().leak());
            seen.insert(id);
            Self { id, summary: "a rule of your own", is_must: true }
        })
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        Self::named(&id).or_else(|| Self::own(&id)).ok_or_else(|| Error::unknown_variant(&id, IDS))
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.id, self.summary)
    }
}
