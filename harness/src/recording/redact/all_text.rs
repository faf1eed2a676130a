//! Replaces all the free text of a recording. A text stays only if it is known to be structure.

use std::collections::{HashMap, HashSet};

use codex_projection::recording::rewrite::{Kind, Token};
use codex_projection::{Body, Frame, Record, Recording, recording::DEFAULT_CLIENT};
use uuid::Uuid;

use super::by_member::{is_free, is_structure};
use super::detect::is_word_of_protocol;
use super::scramble::Scrambler;
use super::stream::streams;
use super::{stream, unreadable};
use crate::codex::schema::Schema;
use crate::protocol::Method;
use crate::protocol::payload::{PayloadIds, each_string};

/// How codex starts the message of a request that it cannot read, which `lint` goes by.
const UNREADABLE: &str = "Invalid request";

/// How the names of ids end. Those of plugins, models and questions are words that somebody chose.
const IDS: [&str; 7] =
    ["threadid", "turnid", "itemid", "callid", "requestid", "messageid", "conversationid"];

/// The members whose unknown values stay, since a value from a newer codex can be the very bug.
const TAGS: [&str; 6] = ["type", "status", "kind", "phase", "decision", "action"];

pub(super) fn all_text(recording: &mut Recording) {
    let Recording { header, records } = recording;
    // Once they are scrambled, nothing tells them from text.
    unreadable::remove(records);
    let words = Schema::nearest(header.codex.as_deref()).enum_values();
    let mut replacer = TextReplacer { scrambler: Scrambler::new(), ids: ids(records), words };
    let pieces = replacer.pieces(records);
    for (at, record) in records.iter_mut().enumerate() {
        let version =
            record.frame().and_then(|(_, bytes)| Frame::parse(bytes).ok()?.codex_version());
        let is_frame = record.frame().is_some() && record.json().is_some();
        match &mut record.body {
            Body::Frame { .. } if is_frame => {
                record.rewrite(|token| match (token.key(), &version) {
                    ("userAgent", Some(version)) if token.kind == Kind::String => {
                        Some(format!("client/{version}"))
                    }
                    _ if pieces.contains_key(&at) && token.path == ["params", "delta"] => None,
                    _ => replacer.token(&token),
                })
            }
            Body::Frame { bytes, .. } | Body::Stderr(bytes) => {
                *bytes = replacer.scrambler.of(&String::from_utf8_lossy(bytes)).into_bytes().into();
            }
            Body::Open { client } if client != DEFAULT_CLIENT && !client.starts_with("client-") => {
                *client = replacer.scrambler.of(client)
            }
            Body::Unknown(line) => *line = unreadable::REMOVED_RECORD.into(),
            // The rest of a mark is a scenario's names for ids, and its numbers.
            Body::Mark(mark) => drop(mark.as_object_mut().map(|mark| mark.remove("files"))),
            _ => {}
        }
    }
    pieces.into_iter().for_each(|(at, piece)| stream::put(&mut records[at], piece));
    if !header.origin.bytes().all(|byte| byte.is_ascii_lowercase()) {
        header.origin = "redact".into();
    }
}

/// The ids that a machine made up. They stay wherever they occur, as a key too.
fn ids(records: &mut [Record<'_>]) -> HashSet<String> {
    let mut ids = HashSet::new();
    for record in records.iter_mut().filter(|record| record.frame().is_some()) {
        record.rewrite(|token| {
            let is_ours = match token.path {
                [key] => key == "id",
                [.., outer, key] if key == "id" => {
                    ["turn", "turns", "item", "items"].contains(&&**outer)
                        || Uuid::try_parse(token.text).is_ok()
                }
                _ => {
                    let key = token.key().to_lowercase();
                    IDS.iter().any(|end| key.trim_end_matches('s').ends_with(end))
                }
            };
            if is_ours
                && token.kind == Kind::String
                && is_structure(&token)
                && !token.text.contains(' ')
            {
                ids.insert(token.text.to_owned());
            }
            None
        });
    }
    ids
}

struct TextReplacer {
    scrambler: Scrambler,
    ids: HashSet<String>,
    /// The members that the schema has, each with the values that it lists for it.
    words: HashMap<String, HashSet<String>>,
}

impl TextReplacer {
    fn token(&mut self, token: &Token<'_>) -> Option<String> {
        let text = token.text;
        let key = token.key();
        let stays = match token.kind {
            Kind::Number if is_free(token) => return Some("0".into()),
            Kind::Number => true,
            _ if self.ids.contains(text) => true,
            // The keys of `answers` are the ids of questions.
            Kind::Key if key == "answers" => text == "answers",
            Kind::Key => {
                self.words.contains_key(text)
                    || is_word_of_protocol(text)
                    || (token.path.is_empty() && is_structure(token))
            }
            _ if self.words.get(key).is_some_and(|words| words.contains(text)) => true,
            _ if key == "cliVersion" => text.parse::<semver::Version>().is_ok(),
            _ if token.path == ["method"] => true,
            _ => {
                let is_known = token.path.iter().all(|key| self.words.contains_key(&**key));
                TAGS.contains(&key) && is_known && !is_free(token) && is_structure(token)
            }
        };
        if stays {
            return None;
        }
        let kept = if token.path == ["error", "message"] && text.starts_with(UNREADABLE) {
            UNREADABLE
        } else {
            ""
        };
        Some(format!("{kept}{}", self.scrambler.of(&text[kept.len()..])))
    }

    /// The new text of each delta, by its record: its part of what becomes of the whole.
    fn pieces(&mut self, records: &[Record<'_>]) -> HashMap<usize, String> {
        let mut pieces = HashMap::new();
        for stream in
            streams(records).into_iter().filter(|stream| records[stream[0].0].frame().is_some())
        {
            // Deltas are missed between two connections, so each has its own run.
            for run in
                stream.chunk_by(|(one, _), (next, _)| records[*one].conn == records[*next].conn)
            {
                let text: String = run.iter().map(|(_, piece)| &**piece).collect();
                let (whole, mut start) =
                    source_of(&text, run[0].0, run[run.len() - 1].0, records).unwrap_or((text, 0));
                let whole = self.scrambler.of(&whole);
                for (at, piece) in run {
                    pieces.insert(*at, whole[start..start + piece.len()].into());
                    start += piece.len();
                }
            }
        }
        pieces
    }
}

/// How many records after a run of deltas are searched for the text that it is from.
const REACH: usize = 2000;

/// A run whose start was missed is from the middle of a later text. Gives that, and the run's place in it.
fn source_of(
    run: &str,
    first: usize,
    last: usize,
    records: &[Record<'_>],
) -> Option<(String, usize)> {
    let Ok(Frame::Notification { params, .. }) = Frame::parse(records[first].frame()?.1) else {
        return None;
    };
    let item = format!("\"{}\"", PayloadIds::of(params).item()?);
    let holds = |record: &Record<'_>, sign: &str| {
        record
            .frame()
            .is_some_and(|(_, bytes)| memchr::memmem::find(bytes, sign.as_bytes()).is_some())
    };
    let earlier = records[..first].iter().rev().take(REACH);
    if earlier
        .filter(|record| record.conn == records[first].conn)
        .any(|record| holds(record, Method::ItemStarted.name()) && holds(record, &item))
    {
        return None;
    }
    // Its own item first. A snapshot may have that under another id.
    let later =
        |sign| records[last + 1..].iter().take(REACH).filter(move |record| holds(record, sign));
    later(&*item).chain(later("\"items\":[{")).find_map(|record| {
        let mut frame = record.json().filter(|frame| frame["params"]["delta"].is_null())?;
        let mut found = None;
        each_string(&mut frame, &mut |text| {
            // The latest, since what was missed is before it.
            if (text.contains(' ') || text.len() < 20)
                && let Some(start) = text.rfind(run)
            {
                found = Some((text.clone(), start));
            }
        });
        found
    })
}
