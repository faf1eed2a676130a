//! What stands in the place of a secret or a personal detail.

use std::{collections::HashMap, fmt, sync::LazyLock};

use codex_projection::{Body, Record};
use regex::{Regex, bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Category {
    Secret,
    Email,
    User,
    Host,
    Installation,
    Account,
    /// It is an enum, so it takes the value that codex has for this.
    Plan,
    Own,
    /// Bytes that are no text. They are removed, and get no pseudonym.
    Unreadable,
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Secret => "key or token",
            Self::Email => "e-mail address",
            Self::User => "home folder or user name",
            Self::Host => "host name",
            Self::Installation => "installation id",
            Self::Account => "account detail",
            Self::Plan => "account plan",
            Self::Own => "your own pattern",
            Self::Unreadable => "unreadable bytes",
        })
    }
}

/// Numbers values in the order they are met. A hash would let a guess be confirmed.
pub(super) struct Pseudonyms {
    numbers: HashMap<Category, HashMap<String, usize>>,
    /// Numbers start above this.
    highest_taken: usize,
}

impl Pseudonyms {
    /// Pseudonyms that differ from any that `records` already hold.
    pub fn besides(records: &[Record<'_>]) -> Self {
        static NUMBERED: LazyLock<bytes::Regex> = LazyLock::new(|| {
            let forms = r"(?:user|person|(?:host|account|secret|redacted)-)([0-9]{1,4})(?-u:\b)";
            bytes::Regex::new(forms).expect("the pattern is valid")
        });
        let texts = records.iter().filter_map(|record| match &record.body {
            Body::Frame { bytes, .. } | Body::Stderr(bytes) if NUMBERED.is_match(bytes) => {
                Some(bytes)
            }
            _ => None,
        });
        let found = texts.flat_map(|text| NUMBERED.captures_iter(text));
        let numbers = found.filter_map(|found| str::from_utf8(&found[1]).ok()?.parse().ok());
        Self { numbers: HashMap::new(), highest_taken: numbers.max().unwrap_or(0) }
    }

    pub fn of(&mut self, kind: Category, value: &str) -> String {
        let known = self.numbers.entry(kind).or_default();
        let next = self.highest_taken + known.len() + 1;
        let number = *known.entry(value.into()).or_insert(next);
        match kind {
            Category::Secret => format!("[secret-{number}]"),
            Category::Email => format!("person{number}@example.invalid"),
            Category::User => format!("user{number}"),
            Category::Host => format!("host-{number}"),
            Category::Installation => format!("00000000-0000-4000-8000-{number:012}"),
            Category::Account => format!("account-{number}"),
            Category::Plan => "unknown".into(),
            Category::Own => format!("[redacted-{number}]"),
            Category::Unreadable => String::new(),
        }
    }
}

/// Whether `text` is a pseudonym, or a name that tells nothing. So redacting twice changes nothing.
pub(super) fn is_harmless(text: &str) -> bool {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r"\[(masked|(secret|redacted)-\d+)\]|person\d+@example\.invalid|user\d*|(host|account)(-\d+)?|00000000-0000-4000-8000-\d{12}|unknown|localhost|Shared|Public|git@[\w.]+|0|";
        Regex::new(&format!("^(?:{forms})$")).expect("the pattern is valid")
    });
    HARMLESS.is_match(text)
}
