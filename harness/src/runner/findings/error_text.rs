//! Finds the errors among what a client prints or shows, and tells whether two are the same one.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::event::Event;

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(error|exception)\b|\b(failed|fatal|panicked)\b").expect("it is a pattern")
});

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w/-]+").expect("it is a pattern"));

/// A shorter value may be in an error by chance.
const SHORTEST_VALUE: usize = 4;

/// No error quotes a longer value whole.
const LONGEST_VALUE: usize = 1000;

/// The strings that the server has sent, each with the name of its member and the latest record that has it.
pub struct SentValues<'a>(BTreeMap<&'a str, (&'a str, usize)>);

/// Whether a line tells of an error, and is no part of a stack trace.
pub fn is_error(line: &str) -> bool {
    let line = line.trim_start();
    let starts = ["at ", "File \"", "raise ", "codex-conform", "Exception in ", "Task exception "];
    // Java has the error itself on that line, and Python only a colon.
    let is_java = line.starts_with("Exception in thread \"");
    let is_trace = !is_java && starts.iter().any(|start| line.starts_with(start));
    !is_trace && !line.contains("throw ") && ERROR.is_match(line)
}

impl<'a> SentValues<'a> {
    pub fn of(events: &'a [Event]) -> Self {
        let mut values = Self(BTreeMap::new());
        for event in events.iter().rev().filter(|event| event.is_servers()) {
            values.take("", &event.frame, event.record);
        }
        values
    }

    /// The error, with `<member>` for each value that it quotes from a frame, and no number, id or method.
    /// So `unknown item webSearch` and `unknown item imageView` have one template.
    pub fn template(&self, error: &str) -> String {
        let mut text = error.to_owned();
        for (value, member, _) in self.quoted_in(error) {
            text = text.replace(value, &format!("<{member}>"));
        }
        let varies = |word: &str| word.contains(|c: char| c.is_ascii_digit() || c == '/');
        let text = WORD.replace_all(&text, |found: &regex::Captures<'_>| {
            if varies(&found[0]) { String::new() } else { found[0].to_owned() }
        });
        text.chars().filter(|c| c.is_alphabetic() || "<>".contains(*c)).take(200).collect()
    }

    /// The longest value that the error quotes.
    pub fn chief_value(&self, error: &str) -> Option<&'a str> {
        self.quoted_in(error).first().map(|(value, ..)| *value)
    }

    /// Whether it passes on what codex said, such as the error of a turn.
    pub fn repeats_codex(&self, error: &str) -> bool {
        self.quoted_in(error).iter().any(|(value, ..)| value.contains(' '))
    }

    /// The longest first.
    fn quoted_in(&self, error: &str) -> Vec<(&'a str, &'a str, usize)> {
        let words = Vec::from_iter(WORD.find_iter(error).map(|word| word.as_str()));
        // These are in errors as English, more often than as values.
        let is_english = |value: &str| is_error(value) || value == "unknown";
        let is_quoted = |value: &str| match value.contains(' ') {
            true => error.contains(value),
            false => words.contains(&value) && !is_english(value),
        };
        let quoted = self.0.iter().filter(|(value, _)| is_quoted(value));
        let mut quoted = Vec::from_iter(quoted.map(|(value, (member, at))| (*value, *member, *at)));
        quoted.sort_by_key(|(value, _, at)| Reverse((value.len(), *at)));
        quoted
    }

    fn take(&mut self, member: &'a str, value: &'a Value, record: usize) {
        match value {
            Value::String(text) if (SHORTEST_VALUE..LONGEST_VALUE).contains(&text.len()) => {
                self.0.entry(text).or_insert((member, record));
            }
            Value::Array(all) => all.iter().for_each(|one| self.take(member, one, record)),
            Value::Object(all) => all.iter().for_each(|(name, one)| self.take(name, one, record)),
            _ => {}
        }
    }
}
