//! A text that must stand in a view, or must not.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::form::Form;
use crate::oracle::Violation;
use crate::oracle::model::Message;
use crate::oracle::view::MessageView;
use crate::platform::terminal::shorten;
use crate::protocol::Rule;

/// A shorter text may be anywhere by chance, so it is never forbidden.
const DISTINCTIVE_CHARS: usize = 4;

/// A shorter text, such as "Done.", may be in an app's own words too. It counts as doubled only in
/// rows that have no such words.
const UNMISTAKABLE_CHARS: usize = 12;

/// A screen may cut a text after this much. It is counted in UTF-16, as JavaScript does.
const REQUIRED_LENGTH: usize = 10_000;

/// A row with this much of a text's start, and little after what it shares with it, has cut it.
const SHORTEST_CUT: usize = 400;

#[derive(Clone)]
pub struct ExpectedText {
    /// As it was said, but trimmed.
    pub text: String,
    /// All of it, if it is reduced.
    reduced: Option<String>,
    /// What a view must have of it, reduced and in order.
    pieces: Vec<String>,
    /// What is broken if it is not where it should be.
    pub rule: Rule,
    pub role: Role,
    /// How often it may stand.
    pub most: usize,
    pub presence: Presence,
    /// It need keep its place only among the user's rows, as steered input does.
    pub is_movable: bool,
    /// It is only the start of a message.
    pub is_partial: bool,
}

/// A text of a view.
pub struct ShownText<'a> {
    pub role: Option<&'a str>,
    pub text: &'a str,
    pub reduced: Cow<'a, str>,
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

    pub fn fits(self, row: &ShownText<'_>) -> bool {
        self == Self::Any || row.role == Some(self.name())
    }
}

impl<'a> ShownText<'a> {
    pub fn new(text: Option<&'a str>, form: Form) -> Self {
        let text = text.unwrap_or_default();
        Self { role: None, text, reduced: form.reduce(text) }
    }

    pub fn of_row(row: &'a MessageView, form: Form) -> Self {
        Self { role: row.role.as_deref(), ..Self::new(row.text.as_deref(), form) }
    }
}

impl ExpectedText {
    pub fn new(said: &str, form: Form, rule: Rule) -> Self {
        let text = said.trim();
        Self {
            text: text.into(),
            reduced: if form == Form::Exact { None } else { Some(form.reduce(text).into()) },
            pieces: form.pieces(required_start(said).trim()),
            rule,
            role: Role::Any,
            most: 1,
            presence: Presence::Required,
            is_movable: false,
            is_partial: false,
        }
    }

    pub fn under(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Whether a view need show nothing of it.
    pub fn is_blank(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn is_distinctive(&self) -> bool {
        self.has_chars(DISTINCTIVE_CHARS)
    }

    /// Whether a view may have only its start.
    pub fn is_long(&self) -> bool {
        required_start(&self.text).len() < self.text.len()
    }

    pub fn reduced(&self) -> &str {
        self.reduced.as_deref().unwrap_or(&self.text)
    }

    /// Bytes that any text has which has this one. None if it is blank.
    pub fn key(&self) -> Option<&[u8]> {
        const BYTES: usize = 200;
        let longest = self.pieces.iter().max_by_key(|piece| piece.len())?.as_bytes();
        Some(&longest[..longest.len().min(BYTES)])
    }

    /// The texts in which another can be a part of it.
    pub fn forms(&self) -> impl Iterator<Item = &str> {
        [self.reduced()].into_iter().chain(self.pieces.iter().map(String::as_str))
    }

    /// Its next place in a reduced text, from the offset `from` on.
    pub fn find_in(&self, reduced: &str, from: usize) -> Option<Range<usize>> {
        let (first, rest) = self.pieces.split_first()?;
        let start = from + reduced[from..].find(first)?;
        let mut end = start + first.len();
        for piece in rest {
            end += reduced[end..].find(piece)? + piece.len();
        }
        Some(start..end)
    }

    pub fn places_in(&self, reduced: &str) -> impl Iterator<Item = Range<usize>> {
        std::iter::successors(self.find_in(reduced, 0), |last| self.find_in(reduced, last.end))
    }

    pub fn is_in(&self, reduced: &str) -> bool {
        self.find_in(reduced, 0).is_some()
    }

    pub fn count_in(&self, reduced: &str) -> usize {
        self.places_in(reduced).count()
    }

    /// How often a view must have it, as a part of `other`.
    pub fn fewest_in(&self, other: &Self) -> usize {
        match &other.pieces[..] {
            [piece] => self.count_in(piece),
            pieces => self.count_in(&pieces.join("\n")),
        }
    }

    /// How often it stands in a row, and cannot be the app's own words. `known` is all that was said.
    pub fn sure_count_in(&self, row: &ShownText<'_>, known: &[Self]) -> usize {
        let count = self.count_in(&row.reduced);
        let is_sure = count == 0
            || self.has_chars(UNMISTAKABLE_CHARS)
            || !has_other_words(&row.reduced, known);
        if is_sure { count } else { 0 }
    }

    /// For a text that a row lacks: the violation, if the row has it cut short or with other characters.
    pub fn altered_in(&self, row: &ShownText<'_>, form: Form) -> Option<Violation> {
        let how = self.cut_in(row).or_else(|| self.respelt_in(row, form).map(String::from))?;
        let message = format!("{} is there, but {how}", self.quoted());
        Some(Violation::in_view(Rule::MSG_10, message).about(&self.text))
    }

    fn cut_in(&self, row: &ShownText<'_>) -> Option<String> {
        let own = self.reduced();
        let (start, _) = own.char_indices().nth(SHORTEST_CUT)?;
        let shown = &row.reduced[row.reduced.find(&own[..start])?..];
        let kept = own.chars().zip(shown.chars()).take_while(|(own, shown)| own == shown).count();
        if shown.chars().nth(kept + SHORTEST_CUT).is_some() {
            return None;
        }
        Some(format!("cut after {kept} characters; a screen must show the first {REQUIRED_LENGTH}"))
    }

    fn respelt_in(&self, row: &ShownText<'_>, form: Form) -> Option<&'static str> {
        let drawn = Self::new(&self.text, Form::Rendered, self.rule);
        let is_drawn = form == Form::Exact && drawn.is_in(&Form::Rendered.reduce(row.text));
        let pieces = drawn.pieces.iter().map(|piece| letters(piece)).collect();
        let words = Self { pieces, ..drawn };
        if !words.has_chars(UNMISTAKABLE_CHARS) {
            None
        } else if is_drawn {
            Some(
                "with other white space or marks; if the screen renders Markdown, add `rendered` to the hello",
            )
        } else if words.is_in(&letters(row.text)) {
            Some("with characters escaped or lost")
        } else {
            None
        }
    }

    pub fn quoted(&self) -> String {
        format!("{:?}", shorten(&self.text, 80))
    }

    fn has_chars(&self, count: usize) -> bool {
        self.pieces.iter().flat_map(|piece| piece.chars()).nth(count - 1).is_some()
    }
}

fn required_start(text: &str) -> &str {
    let mut length = 0;
    let end = text.find(|character: char| {
        length += character.len_utf16();
        length > REQUIRED_LENGTH
    });
    &text[..end.unwrap_or(text.len())]
}

/// With no escape of HTML.
fn letters(text: &str) -> String {
    static OTHER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"&(?:#?\w+;)+|[^\p{L}\p{N}]").expect("the pattern is valid"));
    OTHER.replace_all(text, "").into()
}

fn has_other_words(reduced: &str, known: &[ExpectedText]) -> bool {
    let mut known = Vec::from_iter(known.iter().map(ExpectedText::reduced));
    known.sort_by_key(|known| Reverse(known.len()));
    let rest = known.iter().fold(reduced.to_owned(), |rest, known| rest.replace(known, ""));
    rest.contains(char::is_alphanumeric)
}

pub fn times(count: usize) -> String {
    match count {
        0 => "nowhere".into(),
        1 => "once".into(),
        count => format!("{count} times"),
    }
}
