//! Keeps credentials out of recordings.

use std::{collections::VecDeque, sync::LazyLock};

use regex::bytes::Regex;

use super::{
    Body, Record,
    rewrite::{Kind, Token},
};

/// What stands in a credential's place.
pub const MASK: &str = "[masked]";

/// Members that hold a credential wherever they occur: in login, token refresh, pairing and the
/// configuration.
const SECRET_KEYS: &[&str] = &[
    "apiKey",
    "accessToken",
    "refreshToken",
    "idToken",
    "authToken",
    "authBearerToken",
    "accessKeyId",
    "secretAccessKey",
    "sessionToken",
    "authUrl",
    "authorizationUrl",
    "userCode",
    "pairingCode",
    "manualPairingCode",
    "api_key",
    "access_token",
    "refresh_token",
    "id_token",
    "bearer_token",
    "experimental_bearer_token",
    "OPENAI_API_KEY",
    "Authorization",
    "authorization",
];

/// Shorter values are masked where they stand but not sought elsewhere: they could be plain words.
const SHORTEST_SOUGHT: usize = 8;
const MOST_SOUGHT: usize = 64;

/// Finds the frames that need a closer look. A key could also be spelled with `\u` escapes.
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    let keys = SECRET_KEYS.join("|");
    Regex::new(&format!(r#""(?:{keys}|token)"|\\u00[4-7]"#)).expect("the pattern is valid")
});

/// Whether a token is the value of a member that holds a credential.
pub fn holds_credential(token: &Token<'_>) -> bool {
    // `token` is too common a word to mask anywhere but in the reply to `attestation/generate`.
    token.kind == Kind::String
        && (SECRET_KEYS.contains(&token.key()) || token.path == ["result", "token"])
}

/// Masks credentials in the records of one session, in either direction.
///
/// It remembers the latest ones, because an error message or stderr can repeat a credential.
#[derive(Default)]
pub struct Masker {
    seen: VecDeque<String>,
}

impl Masker {
    /// Replaces the credentials in `record` with [`MASK`], and leaves every other byte.
    pub fn mask(&mut self, record: &mut Record<'_>) {
        let (Body::Frame { bytes, .. } | Body::Stderr(bytes)) = &record.body else { return };
        let repeats = |secret: &String| memchr::memmem::find(bytes, secret.as_bytes()).is_some();
        if SUSPECT.is_match(bytes) || self.seen.iter().any(repeats) {
            record.rewrite(|token| self.replace(token));
        }
    }

    fn replace(&mut self, token: Token<'_>) -> Option<String> {
        if holds_credential(&token) {
            self.remember(token.text);
            return Some(MASK.into());
        }
        let mut masked: Option<String> = None;
        for secret in self.seen.iter().filter(|_| token.kind != Kind::Number) {
            let text = masked.as_deref().unwrap_or(token.text);
            if text.contains(secret) {
                masked = Some(text.replace(secret, MASK));
            }
        }
        masked
    }

    fn remember(&mut self, secret: &str) {
        if secret.len() >= SHORTEST_SOUGHT && !self.seen.iter().any(|seen| seen == secret) {
            self.seen.push_front(secret.into());
            self.seen.truncate(MOST_SOUGHT);
        }
    }
}
