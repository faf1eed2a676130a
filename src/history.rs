//! What each version of codex keeps of a thread's turns, when a client reads or resumes it.
//!
//! The generator of sessions and the harness's replay both make up history with this. Each brings its
//! own account of what happened, and this never calls the reducer. It is no part of the stable interface.

use serde::Deserialize;
use serde_json::Value;

/// The kinds of item that get an id such as `item-1`, where codex renumbers.
const NUMBERED: [&str; 4] = ["userMessage", "agentMessage", "reasoning", "contextCompaction"];

/// How a version differs. Each is the fact of that name in its corpus.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Quirks {
    renumbers_history: bool,
    renumbers_running_turn: bool,
    shows_waiting_command: bool,
    keeps_declined_command: bool,
    misreports_failure: bool,
}

/// A turn as it happened.
pub struct Turn<'a> {
    /// Codex's status for it, once it has ended.
    pub status: Option<&'a str>,
    /// It ended because its server died.
    pub was_killed: bool,
    /// The server that is asked has run it, and no earlier one.
    pub is_of_this_server: bool,
    /// In the order of their starts.
    pub items: Vec<Item>,
}

/// An item as codex last sent it.
pub struct Item {
    /// The item itself.
    pub json: Value,
    /// Whether codex has completed it.
    pub is_complete: bool,
}

/// A client's request for history.
#[derive(Clone, Copy)]
pub struct Read {
    /// Only a resume has the last turn from memory. All else is read back from the disk.
    pub is_resume: bool,
    /// The thread is running a turn.
    pub is_running: bool,
}

/// A turn as history has it.
pub struct ReadTurn<'a> {
    /// None if it reads as in progress.
    pub status: Option<&'a str>,
    /// The items that are left, under the ids that they have here.
    pub items: Vec<Value>,
    /// For each of those, its index in [`Turn::items`].
    pub sources: Vec<usize>,
}

impl Quirks {
    /// `has` says whether the version has the behaviour of a name.
    pub fn from_facts(has: impl Fn(&str) -> bool) -> Self {
        Self {
            renumbers_history: has("renumbers-history"),
            renumbers_running_turn: has("renumbers-running-turn"),
            shows_waiting_command: has("shows-waiting-command"),
            keeps_declined_command: has("keeps-declined-command"),
            misreports_failure: has("misreports-failure"),
        }
    }

    /// What codex makes of each of a thread's turns, which come oldest first.
    pub fn read_back<'a>(self, turns: &[Turn<'a>], read: Read) -> Vec<ReadTurn<'a>> {
        let mut history = Vec::new();
        let mut number = 0;
        for (index, turn) in turns.iter().enumerate() {
            let is_live = read.is_resume && index + 1 == turns.len() && self.is_in_memory(turn);
            if is_live {
                number = self.numbered_in_memory(&turns[..index]);
            }
            let renumbers = self.renumbers_history || (is_live && self.renumbers_running_turn);
            let mut sources: Vec<_> = (0..turn.items.len()).collect();
            sources.retain(|at| self.keeps(&turn.items[*at], is_live));
            let mut items = Vec::new();
            for item in sources.iter().map(|at| &turn.items[*at]) {
                let mut json = item.json.clone();
                if renumbers && item.is_numbered() {
                    number += 1;
                    json["id"] = format!("item-{number}").into();
                }
                items.push(json);
            }
            history.push(ReadTurn { status: self.status(turn, read), items, sources });
        }
        history
    }

    fn status<'a>(self, turn: &Turn<'a>, read: Read) -> Option<&'a str> {
        match turn.status {
            // The disk has no end for it, and codex supplies one only on an idle thread.
            _ if turn.was_killed && read.is_running => None,
            Some("failed") if self.misreports_failure => Some("completed"),
            status => status,
        }
    }

    /// Codex has a running turn in memory. One that renumbers counts anew there, and keeps a stopped turn too.
    fn is_in_memory(self, turn: &Turn<'_>) -> bool {
        match turn.status {
            None => true,
            Some("interrupted") => self.renumbers_running_turn && turn.is_of_this_server,
            Some(_) => false,
        }
    }

    /// How many numbers the last of these turns have taken, if they are still in memory.
    fn numbered_in_memory(self, earlier: &[Turn<'_>]) -> usize {
        let in_memory = earlier.iter().rev().take_while(|turn| self.is_in_memory(turn));
        let items = in_memory.flat_map(|turn| &turn.items);
        items.filter(|item| item.is_numbered() && item.is_complete).count()
    }

    fn keeps(self, item: &Item, is_live: bool) -> bool {
        let Item { json, is_complete } = item;
        match item.kind() {
            _ if self.renumbers_history && json["text"] == "" => false,
            "fileChange" => *is_complete || is_live,
            "commandExecution" if is_live && !is_complete => self.shows_waiting_command,
            "commandExecution" if json["status"] == "declined" => {
                *is_complete && self.keeps_declined_command
            }
            "commandExecution" | "collabAgentToolCall" | "imageView" if self.renumbers_history => {
                *is_complete && is_live
            }
            _ => *is_complete,
        }
    }
}

impl Item {
    fn kind(&self) -> &str {
        self.json["type"].as_str().unwrap_or_default()
    }

    fn is_numbered(&self) -> bool {
        NUMBERED.contains(&self.kind())
    }
}
