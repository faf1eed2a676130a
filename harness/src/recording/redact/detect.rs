//! Finds what is not to be shared: by its shape, by the member that holds it, or because it was
//! found elsewhere in the recording.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use codex_projection::{Record, corpus, recording::rewrite::Kind};
use regex::Regex;

use super::by_member::{Context, is_structure};
use super::by_shape;
use super::pseudonym::{Category, is_harmless};
use crate::platform::secrets;

/// Too common as words to be sought outside the place where they were found.
const ORDINARY: &[&str] = &[
    "admin", "app", "code", "codex", "dev", "home", "main", "node", "root", "runner", "server",
    "test", "ubuntu", "work", "example", "postgres", "changeme", "default", "testing",
];

pub(super) struct Span {
    pub range: Range<usize>,
    pub kind: Category,
}

pub(super) struct Detector<'a> {
    own: &'a [Regex],
    /// Values that one place gave away, to be found in every other.
    learned: AhoCorasick,
    learned_values: Vec<(String, Category)>,
}

impl Default for Detector<'_> {
    fn default() -> Self {
        let learned = AhoCorasick::new([""; 0]).expect("an empty set is within the limits");
        Self { own: &[], learned, learned_values: Vec::new() }
    }
}

impl<'a> Detector<'a> {
    /// Reads `records`, and changes none.
    pub fn learn(records: &mut [Record<'_>], own: &'a [Regex]) -> Result<Self> {
        let mut detector = Self { own, ..Self::default() };
        let mut values = BTreeMap::new();
        let mut context = Context::default();
        for record in records {
            context.enter(record);
            record.rewrite(|token| {
                let in_member = context.spans_of(&token).into_iter();
                let distinct = in_member.filter(|one| one.is_distinct);
                let mut spans: Vec<_> = distinct.map(|one| one.span).collect();
                if matches!(token.kind, Kind::String | Kind::Prose) && !is_structure(&token) {
                    spans.extend(detector.find(token.text));
                }
                for Span { range, kind } in spans {
                    remember(&mut values, &token.text[range], kind);
                }
                None
            });
        }
        values.retain(|value, _| !is_word_of_protocol(value));
        detector.learned =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values.keys())?;
        detector.learned_values = values.into_iter().collect();
        Ok(detector)
    }

    /// The secrets that one place gave away.
    pub fn learned_secrets(&self) -> impl Iterator<Item = &str> {
        let secrets = self.learned_values.iter().filter(|(_, kind)| *kind == Category::Secret);
        secrets.map(|(value, _)| value.as_str())
    }

    /// In order, and with no overlap.
    pub fn find(&self, text: &str) -> Vec<Span> {
        self.find_where(text, |_| true)
    }

    /// The same for secrets alone.
    pub fn find_secrets(&self, text: &str) -> Vec<Span> {
        self.find_where(text, |kind| kind == Category::Secret)
    }

    fn find_where(&self, text: &str, is_wanted: impl Fn(Category) -> bool) -> Vec<Span> {
        let own = self.own.iter().flat_map(|regex| by_shape::matches(regex, text));
        let found =
            by_shape::found_in(text).into_iter().chain(own.map(|range| (Category::Own, range)));
        let mut spans: Vec<_> = found.map(|(kind, range)| Span { range, kind }).collect();
        let known = secrets::find(text).into_iter();
        spans.extend(known.map(|range| Span { range, kind: Category::Secret }));
        for found in self.learned.find_iter(text) {
            let (_, kind) = self.learned_values[found.pattern()];
            let neighbours =
                [text[..found.start()].chars().next_back(), text[found.end()..].chars().next()];
            if (kind == Category::Secret && found.len() >= 16)
                || !neighbours.into_iter().flatten().any(char::is_alphanumeric)
            {
                spans.push(Span { range: found.range(), kind });
            }
        }
        spans.retain(|span| is_wanted(span.kind) && !is_harmless(&text[span.range.clone()]));
        spans.sort_by_key(|span| (span.range.start, usize::MAX - span.range.end, span.kind));
        spans.dedup_by(|later, earlier| {
            let overlaps = later.range.start < earlier.range.end;
            earlier.range.end =
                if overlaps { earlier.range.end.max(later.range.end) } else { earlier.range.end };
            overlaps
        });
        if spans.is_empty() { spans } else { around_pseudonyms(text, spans) }
    }
}

/// Adds `value` to those that are sought everywhere, unless it could stand anywhere by chance.
fn remember(values: &mut BTreeMap<String, Category>, value: &str, kind: Category) {
    let is_worth_seeking = match kind {
        Category::User | Category::Host => value.len() >= 3 && !ORDINARY.contains(&value),
        Category::Secret => value.len() >= 6 && !ORDINARY.contains(&value),
        Category::Installation | Category::Account => value.len() >= 8,
        Category::Email | Category::Plan | Category::Own | Category::Unreadable => false,
    };
    if !is_worth_seeking || value.len() > 4096 {
        return;
    }
    values.entry(value.to_owned()).or_insert(kind);
    // A machine goes by its short name too.
    if kind == Category::Host
        && let Some((short, _)) = value.split_once('.')
        && is_distinctive(short)
    {
        values.insert(short.to_owned(), kind);
    }
}

/// The parts of `spans` that are outside every pseudonym.
fn around_pseudonyms(text: &str, spans: Vec<Span>) -> Vec<Span> {
    let taken: Vec<_> = PSEUDONYM.find_iter(text).map(|found| found.range()).collect();
    let mut parts = Vec::new();
    for Span { mut range, kind } in spans {
        let from = taken.partition_point(|other| other.end <= range.start);
        for other in taken[from..].iter().take_while(|other| other.start < range.end) {
            parts.push(Span { range: range.start..other.start, kind });
            range.start = other.end;
        }
        parts.push(Span { range, kind });
    }
    parts.retain(|part| !part.range.is_empty());
    parts
}

/// What is inside a pseudonym is not replaced again, whatever pattern it fits.
static PSEUDONYM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[(masked|(secret|redacted)-\d+)\]|person\d+@example\.invalid")
        .expect("the pattern is valid")
});

fn is_distinctive(short: &str) -> bool {
    short.len() >= 8 || short.contains('-')
}

/// A user can be named `vscode`, and that is also a thread's `source`.
pub(super) fn is_word_of_protocol(value: &str) -> bool {
    static WORDS: LazyLock<HashSet<&[u8]>> = LazyLock::new(|| {
        let schemas = corpus::versions().filter_map(|version| corpus::file(version, "schema.json"));
        schemas.flat_map(|schema| schema.split(|byte| *byte == b'"')).collect()
    });
    WORDS.contains(value.as_bytes())
}
