//! Other texts for the prompt and the reply of a real session.

use codex_projection::{Recording, Side};

use crate::protocol::payload::input_text;
use crate::protocol::{Role, exchanges};

const CODE: &str = "\n\n```rust\nfn total(items: &Vec<u32>) -> u32\n```\n\n- Is `a < b && b > 0`?";

/// `text` is replaced wherever it stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Respelling {
    pub text: String,
    pub with: String,
}

/// With characters of several bytes.
pub fn wide_reply(reply: &str) -> Option<Respelling> {
    let word = last_word(reply)?;
    Some(Respelling { text: format!("{word}."), with: format!("{word}é日🦀.") })
}

pub fn code_in_reply(reply: &str) -> Option<Respelling> {
    let word = last_word(reply)?;
    Some(Respelling { text: format!("{word}."), with: format!("{word}.{CODE}") })
}

/// The new prompt does not hold the old one, so that real codex's echo of it is not respelt again.
pub fn code_in_prompt(recording: &Recording) -> Option<Respelling> {
    let mut requests = exchanges(&recording.records).filter(|one| one.is_request_of(Side::Client));
    let first = requests.find(|request| request.method().role() == Role::Input)?;
    let text = input_text(&first.record.json()?["params"]["input"]);
    let with = format!("{}:{CODE}", text.strip_suffix(['.', '?'])?);
    Some(Respelling { text, with })
}

/// It comes in one delta, and its full stop keeps it out of ids and names.
fn last_word(reply: &str) -> Option<&str> {
    reply.split_whitespace().next_back()?.strip_suffix('.')
}
