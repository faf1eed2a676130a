//! The members in which the protocol carries a file or a program's output, in base64.

use base64::{Engine, prelude::BASE64_STANDARD};
use codex_projection::recording::rewrite::{Kind, Token};

/// Whether the token is the value of such a member.
pub fn is_value(token: &Token<'_>) -> bool {
    token.kind == Kind::String && token.key().ends_with("Base64")
}

/// What the token stands for, if it is such a value and is well-formed.
pub fn bytes_of(token: &Token<'_>) -> Option<Vec<u8>> {
    if !is_value(token) {
        return None;
    }
    BASE64_STANDARD.decode(token.text).ok()
}

pub fn text_of(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}
