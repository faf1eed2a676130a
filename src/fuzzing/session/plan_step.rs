//! One step of a plan, and how it is written: `stream ant`, `spawn main ant`, `die after 2`.

use std::{fmt, str::FromStr};

use serde::Deserialize;

use super::{Origin, Word};

/// The chats, and then the children.
pub(super) const THREADS: [&str; 7] = ["main", "second", "third", "ant", "bee", "cat", "dog"];
pub(super) const CHATS: usize = 3;

/// A word, and what it is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct PlanStep {
    pub word: Word,
    pub(super) thread: usize,
    /// The thread that a spawn makes.
    pub(super) child: usize,
    /// For a break: how many of the server's frames the step before it gets out.
    pub(super) after: Option<usize>,
}

impl PlanStep {
    /// The word on the first chat.
    pub fn of(word: Word) -> Self {
        Self { word, thread: 0, child: 0, after: None }
    }

    pub fn origin(self) -> Origin {
        self.word.origin().max(self.after.map_or(Origin::Staged, |_| Origin::Chance))
    }

    /// A step that is a little more ordinary.
    pub fn plainer(self) -> Option<Self> {
        match self.after {
            Some(_) => Some(Self { after: None, ..self }),
            None => self.word.plain().map(|word| Self { word, ..self }),
        }
    }
}

impl FromStr for PlanStep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split_whitespace();
        let first = parts.next().unwrap_or_default();
        let word = Word::ALL.iter().find(|word| word.name() == first).ok_or_else(|| {
            let names = Vec::from_iter(Word::ALL.iter().map(|word| word.name()));
            format!("unknown word `{first}`; choose from: {}", names.join(", "))
        })?;
        let thread = |name: &str, from: usize| {
            let known = THREADS[from..].iter().position(|known| *known == name);
            let choices = THREADS[from..].join(", ");
            known.map(|at| from + at).ok_or(format!("`{name}` must be one of: {choices}"))
        };
        let plain = Self::of(*word);
        match (word.base(), &Vec::from_iter(parts)[..]) {
            (Word::Spawn, [parent, child]) => {
                Ok(Self { thread: thread(parent, 0)?, child: thread(child, CHATS)?, ..plain })
            }
            (Word::Spawn, _) => Err(format!("write `{first} PARENT CHILD`")),
            (Word::Die | Word::Drop, ["after", frames]) => match frames.parse() {
                Ok(frames) => Ok(Self { after: Some(frames), ..plain }),
                Err(_) => Err(format!("`{frames}` must be a number of frames")),
            },
            (_, []) => Ok(plain),
            (_, [name]) if word.has_thread() => Ok(Self { thread: thread(name, 0)?, ..plain }),
            _ => Err(format!("`{text}` has more than `{first}` takes")),
        }
    }
}

impl fmt::Display for PlanStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = self.word.name();
        let thread = THREADS[self.thread];
        match self.after {
            Some(frames) => write!(f, "{word} after {frames}"),
            None if self.word.base() == Word::Spawn => {
                write!(f, "{word} {thread} {}", THREADS[self.child])
            }
            None if self.thread > 0 => write!(f, "{word} {thread}"),
            None => f.write_str(word),
        }
    }
}

impl TryFrom<String> for PlanStep {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
