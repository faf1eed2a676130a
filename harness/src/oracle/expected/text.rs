//! A text that must stand in a view, or must not.

use std::cmp::Reverse;

use crate::oracle::model::Message;
use crate::oracle::view::MessageView;
use crate::platform::terminal::shorten;
use crate::protocol::Rule;

/// A shorter text may be anywhere by chance, so it is never forbidden.
const DISTINCTIVE_CHARS: usize = 4;

/// A shorter text, such as "Done.", may be in an app's own words too. It counts as doubled only in
/// rows that have no such words.
const UNMISTAKABLE_CHARS: usize = 12;

#[derive(Clone)]
pub struct ExpectedText {
    pub text: String,
    /// What is broken if it is not where it should be.
    pub rule: Rule,
    pub role: Role,
    /// How often it may stand.
    pub most: usize,
    pub presence: Presence,
    /// It need keep its place only among the user's rows, as steered input does.
    pub is_movable: bool,
}

/// The rows in which a text counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    User,
    Agent,
    Any,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Required,
    /// Required of an app that streams.
    Streamed,
    /// Required, in any place.
    Anywhere,
    Optional,
}

impl Role {
    pub fn of(message: &Message) -> Self {
        if message.is_users() { Self::User } else { Self::Agent }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Agent => "agent",
            Self::Any => "any",
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self == other || self == Self::Any || other == Self::Any
    }

    pub fn fits(self, row: &MessageView) -> bool {
        self == Self::Any || row.role.as_deref() == Some(self.name())
    }
}

impl ExpectedText {
    pub fn new(text: &str, rule: Rule) -> Self {
        Self {
            text: text.trim().into(),
            rule,
            role: Role::Any,
            most: 1,
            presence: Presence::Required,
            is_movable: false,
        }
    }

    pub fn under(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn is_distinctive(&self) -> bool {
        self.has_chars(DISTINCTIVE_CHARS)
    }

    /// How often it stands in `text`.
    pub fn count_in(&self, text: &str) -> usize {
        text.matches(&self.text).count()
    }

    /// How often it stands in `text`, and cannot be the app's own words. `known` is all that was said.
    pub fn sure_count_in(&self, text: &str, known: &[Self]) -> usize {
        let count = self.count_in(text);
        let is_sure =
            count == 0 || self.has_chars(UNMISTAKABLE_CHARS) || !has_other_words(text, known);
        if is_sure { count } else { 0 }
    }

    /// The texts of the rows in which it counts.
    pub fn rows<'a>(&self, rows: &'a [MessageView]) -> impl Iterator<Item = &'a String> {
        rows.iter().filter(|row| self.role.fits(row)).flat_map(|row| &row.text)
    }

    pub fn quoted(&self) -> String {
        format!("{:?}", shorten(&self.text, 80))
    }

    fn has_chars(&self, count: usize) -> bool {
        self.text.chars().nth(count - 1).is_some()
    }
}

fn has_other_words(text: &str, known: &[ExpectedText]) -> bool {
    let mut known = Vec::from_iter(known.iter().map(|one| &one.text));
    known.sort_by_key(|known| Reverse(known.len()));
    let rest = known.iter().fold(text.to_owned(), |rest, known| rest.replace(*known, ""));
    rest.contains(char::is_alphanumeric)
}

pub fn times(count: usize) -> String {
    match count {
        0 => "nowhere".into(),
        1 => "once".into(),
        count => format!("{count} times"),
    }
}
