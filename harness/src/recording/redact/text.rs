//! Masks the secrets in text that is no recording: what a driver printed, a command line, an error.
//!
//! Paths and names stay, since a reader needs them to find a file or to repeat a command.

use std::path::Path;

use codex_projection::recording::mask::MASK;
use codex_projection::{Body, Record};

use super::detect::Detector;
use crate::platform::secrets;

/// Learns the secrets that `records` give away, so that each is masked wherever else it stands.
pub fn learn_from_records(records: &mut [Record<'_>]) {
    // It fails only for billions of bytes of secrets, and `redact` then says so.
    if let Ok(detector) = Detector::learn(records, &[]) {
        detector.learned_secrets().for_each(secrets::learn);
    }
}

/// The same for a text.
pub fn learn_from(text: &str) {
    let body = Body::Stderr(text.as_bytes().into());
    learn_from_records(&mut [Record { t: 0, proc: 0, conn: 0, body }]);
}

/// `text` without the secrets that it gives away itself, or that were inherited or learned.
pub fn masked(text: &str) -> String {
    let mut masked = text.to_owned();
    for span in Detector::default().find_secrets(text).into_iter().rev() {
        masked.replace_range(span.range, MASK);
    }
    masked
}

/// The words of a command line, masked. A flag can give away the word after it.
pub fn masked_words(words: &[String]) -> Vec<String> {
    learn_from_arguments(words);
    let line = words.join(" ");
    learn_from(&line);
    let spans = Detector::default().find_secrets(&line);
    let mut start = 0;
    let mut masked = Vec::new();
    for word in words {
        let end = start + word.len();
        let mut word = word.clone();
        for span in spans.iter().rev() {
            let inside = span.range.start.max(start)..span.range.end.min(end);
            if !inside.is_empty() {
                word.replace_range(inside.start - start..inside.end - start, MASK);
            }
        }
        masked.push(word);
        start = end + 1;
    }
    masked
}

/// Learns what follows a secret's name in `--name VALUE`, `--name=VALUE` and `NAME=VALUE`.
fn learn_from_arguments(words: &[String]) {
    for (index, word) in words.iter().enumerate() {
        let (name, value) = match (word.split_once('='), words.get(index + 1)) {
            (Some(pair), _) => pair,
            (None, Some(next)) if word.starts_with('-') && !next.starts_with('-') => {
                (&**word, &**next)
            }
            _ => continue,
        };
        // A path only says where the secret is.
        if secrets::is_secret_name(name) && !Path::new(value).exists() {
            secrets::learn(value);
        }
    }
}
