//! Finds what is not to be shared: by its shape, by the member that holds it, or because it was
//! found elsewhere in the recording.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use codex_projection::{Record, corpus, recording::rewrite::Kind, surface::PINNED_VERSION};
use regex::Regex;

use super::member::Context;
use super::pseudonym::{Category, is_harmless};
use super::shape::shapes_in;

/// Too common as words to be sought outside the place where they were found.
const ORDINARY: &[&str] = &[
    "admin", "app", "code", "codex", "dev", "home", "main", "node", "root", "runner", "server",
    "test", "ubuntu", "work",
];

pub(super) struct Span {
    pub range: Range<usize>,
    pub kind: Category,
}

pub(super) struct Detector<'a> {
    own: &'a [Regex],
    /// Values that one place gave away, to be found in every other.
    learned: AhoCorasick,
    learned_kinds: Vec<Category>,
}

impl<'a> Detector<'a> {
    /// Reads `records`, and changes none.
    pub fn learn(records: &mut [Record<'_>], own: &'a [Regex]) -> Result<Self> {
        let mut detector =
            Self { own, learned: AhoCorasick::new([""; 0])?, learned_kinds: Vec::new() };
        let (mut values, mut context) = (BTreeMap::new(), Context::default());
        for record in records {
            context.enter(record);
            record.rewrite(|token| {
                let whole =
                    context.kind_of(&token).map(|kind| Span { range: 0..token.text.len(), kind });
                let spans = if token.kind == Kind::String || token.kind == Kind::Prose {
                    detector.find(token.text)
                } else {
                    Vec::new()
                };
                for Span { range, kind } in whole.into_iter().chain(spans) {
                    let value = &token.text[range];
                    let is_telling = match kind {
                        Category::User | Category::Host => {
                            value.len() >= 3 && !ORDINARY.contains(&value)
                        }
                        Category::Secret => value.len() >= 6,
                        Category::Installation | Category::Account => value.len() >= 8,
                        Category::Email | Category::Plan | Category::Own => false,
                    };
                    if is_telling && value.len() <= 4096 {
                        values.entry(value.to_owned()).or_insert(kind);
                        // A machine goes by its short name too.
                        let short = value
                            .split_once('.')
                            .filter(|(short, _)| kind == Category::Host && is_distinctive(short));
                        values.extend(short.map(|(short, _)| (short.to_owned(), kind)));
                    }
                }
                None
            });
        }
        values.retain(|value, _| !is_word_of_protocol(value));
        detector.learned =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values.keys())?;
        detector.learned_kinds = values.into_values().collect();
        Ok(detector)
    }

    /// In order, and with no overlap.
    pub fn find(&self, text: &str) -> Vec<Span> {
        let mut spans = Vec::new();
        for (kind, regex) in
            shapes_in(text).chain(self.own.iter().map(|regex| (Category::Own, regex)))
        {
            let found = regex
                .captures_iter(text)
                .filter_map(|groups| groups.iter().flatten().nth(1).or(groups.get(0)));
            spans.extend(found.map(|found| Span { range: found.range(), kind }));
        }
        for found in self.learned.find_iter(text) {
            let kind = self.learned_kinds[found.pattern()];
            let neighbours =
                [text[..found.start()].chars().next_back(), text[found.end()..].chars().next()];
            if (kind == Category::Secret && found.len() >= 16)
                || !neighbours.into_iter().flatten().any(char::is_alphanumeric)
            {
                spans.push(Span { range: found.range(), kind });
            }
        }
        spans.retain(|span| !is_harmless(&text[span.range.clone()]));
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
fn is_word_of_protocol(value: &str) -> bool {
    static WORDS: LazyLock<HashSet<&[u8]>> = LazyLock::new(|| {
        let schema = corpus::file(PINNED_VERSION, "schema.json").unwrap_or_default();
        schema.split(|byte| *byte == b'"').collect()
    });
    WORDS.contains(value.as_bytes())
}
