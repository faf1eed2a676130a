//! Makes a recording fit to share: secrets and personal details become stable pseudonyms.

pub mod command;
mod detect;
mod member;
mod pseudonym;
mod shape;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use codex_projection::recording::rewrite::{Kind, Token};
use codex_projection::{Body, Frame, Record, Recording};
use regex::Regex;

use self::detect::{Detector, Span};
use self::member::Context;
pub use self::pseudonym::Category;
use self::pseudonym::Pseudonyms;
use crate::protocol::{Verb, payload::tree};

const MOST_PASSES: usize = 8;

/// For each kind, the index of the record of each replacement. It never holds what was replaced.
pub type Changes = BTreeMap<Category, Vec<usize>>;

/// Redacts in place. `patterns` are the user's own; one with a group replaces only that group.
pub fn redact(recording: &mut Recording, patterns: &[Regex]) -> Result<Changes> {
    let (mut pseudonyms, mut changes) = (Pseudonyms::besides(&recording.records), Changes::new());
    // A pseudonym can complete a pattern, and `--check` has to pass on the result.
    for _ in 0..MOST_PASSES {
        let detector = Detector::learn(&mut recording.records, patterns)?;
        let mut pass = Redactor { detector, pseudonyms: &mut pseudonyms, changes: Vec::new() };
        pass.run(&mut recording.records);
        if pass.changes.is_empty() {
            break;
        }
        pass.changes.into_iter().for_each(|(kind, at)| changes.entry(kind).or_default().push(at));
    }
    changes.values_mut().for_each(|records| records.sort_unstable());
    Ok(changes)
}

/// Text that came in pieces: each piece, and the index of its record.
type Stream = Vec<(usize, String)>;

/// The deltas of each item to each client, and the lines of each process's stderr.
fn streams(records: &[Record<'_>]) -> Vec<Stream> {
    let (mut places, mut streams) = (HashMap::new(), Vec::new());
    let mut clients = HashMap::new();
    for (at, record) in records.iter().enumerate() {
        if let Body::Open { client } = &record.body {
            clients.insert(record.conn, &**client);
        }
        let (key, piece) =
            match (&record.body, record.frame().map(|(_, bytes)| Frame::parse(bytes))) {
                (Body::Stderr(line), _) => {
                    (record.proc.to_string(), String::from_utf8_lossy(line).into_owned() + "\n")
                }
                (_, Some(Ok(Frame::Notification { method, params })))
                    if Verb::of(&method).streams() =>
                {
                    let params = tree(params);
                    let Some(piece) = params["delta"].as_str() else { continue };
                    let ids = ["threadId", "turnId", "itemId", "summaryIndex", "contentIndex"]
                        .map(|key| params[key].to_string());
                    (
                        format!("{:?} {method} {}", clients.get(&record.conn), ids.concat()),
                        piece.into(),
                    )
                }
                _ => continue,
            };
        let place = *places.entry(key).or_insert(streams.len());
        streams.resize_with(streams.len().max(place + 1), Vec::new);
        streams[place].push((at, piece));
    }
    streams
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
            record.rewrite(|token| match is_piece[at] && token.path == ["params", "delta"] {
                true => None,
                false => self.token(at, token, &context),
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
        let (mut rest, mut start) = (&spans[..], 0);
        for (at, piece) in stream {
            let range = start..start + piece.len();
            start = range.end;
            rest = &rest[rest.partition_point(|span| span.range.end <= range.start)..];
            let touching = &rest[..rest.partition_point(|span| span.range.start < range.end)];
            if touching.is_empty() {
                continue;
            }
            let new = self.splice(*at, &whole, range, touching);
            match &mut records[*at].body {
                Body::Stderr(line) => *line = new.trim_end_matches('\n').as_bytes().to_vec().into(),
                _ => records[*at].rewrite(|token| {
                    (token.kind == Kind::String && token.path == ["params", "delta"])
                        .then(|| new.clone())
                }),
            }
        }
    }

    fn token(&mut self, at: usize, token: Token<'_>, context: &Context) -> Option<String> {
        match context.kind_of(&token) {
            Some(kind) => Some(self.replace(at, kind, token.text)),
            None if token.kind == Kind::Number || member::is_structure(&token) => None,
            None => self.text(at, token.text),
        }
    }

    fn text(&mut self, at: usize, text: &str) -> Option<String> {
        let spans = self.detector.find(text);
        (!spans.is_empty()).then(|| self.splice(at, text, 0..text.len(), &spans))
    }

    /// The part `range` of `text`, with pseudonyms for the spans that begin in it.
    fn splice(
        &mut self,
        at: usize,
        text: &str,
        range: std::ops::Range<usize>,
        spans: &[Span],
    ) -> String {
        let (mut new, mut copied) = (String::new(), range.start);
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
