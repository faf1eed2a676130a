//! Makes a recording fit to share: secrets and personal details become stable pseudonyms.

mod all_text;
mod by_member;
mod by_name;
mod by_shape;
pub mod command;
mod detect;
mod pseudonym;
mod scramble;
mod stream;
pub mod text;
mod unreadable;

use std::collections::BTreeMap;

use anyhow::Result;
use codex_projection::recording::rewrite::{Kind, Token};
use codex_projection::{Body, Header, Record, Recording};
use regex::Regex;

use self::by_member::Context;
use self::detect::{Detector, Span};
use self::pseudonym::{Pseudonyms, is_harmless};
use self::stream::{Stream, streams};
use crate::protocol::base64_member;
pub use pseudonym::Category;

const MOST_PASSES: usize = 8;

/// For each kind, the index of the record of each replacement; the header counts as one more record at
/// the end. It never holds what was replaced.
pub type Changes = BTreeMap<Category, Vec<usize>>;

/// Redacts in place. `patterns` are the user's own; one with a group replaces only that group.
pub fn redact(recording: &mut Recording, patterns: &[Regex]) -> Result<Changes> {
    let mut changes = Changes::new();
    for at in unreadable::remove(&mut recording.records) {
        changes.entry(Category::Unreadable).or_default().push(at);
    }
    let mut pseudonyms = Pseudonyms::besides(&recording.records);
    // A pseudonym can complete a pattern, and `--check` has to pass on the result.
    for _ in 0..MOST_PASSES {
        let detector = Detector::learn(&mut recording.records, patterns)?;
        let mut pass = Redactor { detector, pseudonyms: &mut pseudonyms, changes: Vec::new() };
        pass.run(&mut recording.records);
        let Header { origin, codex, scenario_hash, .. } = &mut recording.header;
        for text in [origin].into_iter().chain(codex).chain(scenario_hash) {
            *text = pass.text(recording.records.len(), text).unwrap_or(std::mem::take(text));
        }
        if pass.changes.is_empty() {
            break;
        }
        pass.changes.into_iter().for_each(|(kind, at)| changes.entry(kind).or_default().push(at));
    }
    changes.values_mut().for_each(|records| records.sort_unstable());
    Ok(changes)
}

struct Redactor<'a> {
    detector: Detector<'a>,
    pseudonyms: &'a mut Pseudonyms,
    changes: Vec<(Category, usize)>,
}

impl Redactor<'_> {
    fn run(&mut self, records: &mut [Record<'_>]) {
        let mut is_piece = vec![false; records.len()];
        for stream in streams(records) {
            self.stream(records, &stream);
            stream.iter().for_each(|(at, _)| is_piece[*at] = true);
        }
        let mut context = Context::default();
        for (at, record) in records.iter_mut().enumerate() {
            context.enter(record);
            // Out of its context, a piece can look like a secret that the whole text does not hold.
            record.rewrite(|token| {
                if is_piece[at] && token.path == ["params", "delta"] {
                    None
                } else {
                    self.token(at, token, &mut context)
                }
            });
            if let Body::Open { client: text } | Body::Unknown(text) = &mut record.body {
                let new = self.text(at, text);
                *text = new.unwrap_or(std::mem::take(text));
            }
        }
    }

    /// A pseudonym goes into the piece where its secret began, so that the pieces still add up.
    fn stream(&mut self, records: &mut [Record<'_>], stream: &Stream) {
        let whole: String = stream.iter().map(|(_, piece)| &**piece).collect();
        let spans = self.detector.find(&whole);
        let mut rest = &spans[..];
        let mut start = 0;
        for (at, piece) in stream {
            let range = start..start + piece.len();
            start = range.end;
            rest = &rest[rest.partition_point(|span| span.range.end <= range.start)..];
            let touching = &rest[..rest.partition_point(|span| span.range.start < range.end)];
            if touching.is_empty() {
                continue;
            }
            stream::put(&mut records[*at], self.splice(*at, &whole, range, touching));
        }
    }

    fn token(&mut self, at: usize, token: Token<'_>, context: &mut Context) -> Option<String> {
        let text = token.text;
        let spans = context.spans_of(&token);
        match Vec::from_iter(spans.into_iter().map(|one| one.span)) {
            spans if !spans.is_empty() => Some(self.splice(at, text, 0..text.len(), &spans)),
            _ if token.kind == Kind::Number || by_member::is_structure(&token) => None,
            _ if base64_member::is_value(&token) && !is_harmless(text) => self.encoded(at, &token),
            _ => self.text(at, text),
        }
    }

    /// The new value of a member in base64.
    fn encoded(&mut self, at: usize, token: &Token<'_>) -> Option<String> {
        let bytes = base64_member::bytes_of(token);
        match bytes.as_deref().and_then(unreadable::as_text) {
            Some(text) => self.text(at, text).map(|new| base64_member::text_of(new.as_bytes())),
            None => Some(self.replace(at, Category::Unreadable, "")),
        }
    }

    fn text(&mut self, at: usize, text: &str) -> Option<String> {
        let spans = self.detector.find(text);
        if spans.is_empty() {
            return None;
        }
        Some(self.splice(at, text, 0..text.len(), &spans))
    }

    /// The part `range` of `text`, with pseudonyms for the spans that begin in it.
    fn splice(
        &mut self,
        at: usize,
        text: &str,
        range: std::ops::Range<usize>,
        spans: &[Span],
    ) -> String {
        let mut new = String::new();
        let mut copied = range.start;
        for span in spans {
            if span.range.start >= range.start {
                new += &text[copied..span.range.start];
                new += &self.replace(at, span.kind, &text[span.range.clone()]);
            }
            copied = span.range.end.min(range.end);
        }
        new + &text[copied..range.end]
    }

    fn replace(&mut self, at: usize, kind: Category, text: &str) -> String {
        self.changes.push((kind, at));
        self.pseudonyms.of(kind, text)
    }
}
