//! Keeps credentials out of recordings.

mod finder;
mod in_text;
mod names;

use std::collections::VecDeque;

pub use finder::{Credential, CredentialFinder};
pub use names::is_secret as is_secret_name;
use serde_json::Value;

use super::{
    Body, Record,
    rewrite::{Kind, Token},
};

/// What stands in a credential's place.
pub const MASK: &str = "[masked]";

/// Shorter values are masked where they stand but not sought elsewhere: they could be plain words.
const SHORTEST_SOUGHT: usize = 8;
const MOST_SOUGHT: usize = 128;

/// Whether a token is the value of a member that holds a credential, whatever its frame is.
fn holds_credential(token: &Token<'_>) -> bool {
    // These are too common as words to mask anywhere else.
    let is_proof = token.path == ["result", "token"]
        || matches!(token.path, [.., proof, key] if proof == "proof" && key == "signature");
    token.kind == Kind::String && (names::CREDENTIALS.contains(&token.key()) || is_proof)
}

/// Masks credentials in the records of one session, in either direction.
///
/// It remembers the latest ones, because an error message or stderr can repeat a credential.
#[derive(Default)]
pub struct Masker {
    finder: CredentialFinder,
    /// The latest first.
    seen: VecDeque<String>,
    /// Those of the latest record, the short ones too.
    in_latest: Vec<String>,
}

impl Masker {
    /// Replaces the credentials in `record` with [`MASK`], and leaves every other byte.
    pub fn mask(&mut self, record: &mut Record<'_>) {
        self.in_latest.clear();
        let (Body::Frame { bytes, .. } | Body::Stderr(bytes)) = &record.body else { return };
        let repeats = |secret: &String| memchr::memmem::find(bytes, secret.as_bytes()).is_some();
        if self.finder.enter(record) || self.seen.iter().any(repeats) {
            record.rewrite(|token| self.replace(token));
        }
    }

    /// The credentials that were masked in the latest record, for a caller who has other text to mask.
    pub fn latest_credentials(&self) -> impl Iterator<Item = &str> {
        self.in_latest.iter().map(String::as_str)
    }

    fn replace(&mut self, token: Token<'_>) -> Option<String> {
        let mut masked: Option<String> = None;
        for Credential { range, is_distinct } in self.finder.find(&token).into_iter().rev() {
            if is_distinct {
                self.remember(&token.text[range.clone()]);
            }
            masked.get_or_insert_with(|| token.text.into()).replace_range(range, MASK);
        }
        // A password can be a word that the protocol has too.
        let is_word = token.text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'/');
        let is_structure =
            token.kind == Kind::Key || ["method", "type", "status"].contains(&token.key());
        if token.kind == Kind::Number || (is_word && is_structure) {
            return masked;
        }
        for secret in &self.seen {
            let text = masked.as_deref().unwrap_or(token.text);
            if text.contains(secret) {
                masked = Some(text.replace(secret, MASK));
            }
        }
        masked
    }

    /// It can come back as JSON writes it, and without the scheme of a header.
    fn remember(&mut self, secret: &str) {
        self.in_latest.push(secret.into());
        let json = Value::from(secret).to_string();
        let bare = ["Bearer ", "Basic "].iter().find_map(|scheme| secret.strip_prefix(scheme));
        for form in [bare.unwrap_or(secret), &json[1..json.len() - 1]] {
            let is_new = !self.seen.iter().any(|seen| seen == form) && !form.contains(MASK);
            if form.len() >= SHORTEST_SOUGHT && is_new {
                self.seen.push_front(form.into());
                self.seen.truncate(MOST_SOUGHT);
            }
        }
    }
}
