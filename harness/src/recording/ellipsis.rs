//! The marks that a person or a logger leaves in place of what they cut out of a log.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

const DOTS: &str = r"\.{3,}|\. \. \.|[…⋯⋮]";
const WORDS: &str = r"truncated|omitted|elided|abridged|abbreviated|shortened|trimmed|clipped|snip|snipped|redacted|skipped|removed|cut|etc|more|[0-9]+ (?:bytes|chars|characters|lines|frames|items)";

/// Dots, or a few words in brackets or in a comment, such as `[truncated]` or `<40 more lines>`.
static MARK: LazyLock<String> = LazyLock::new(|| {
    let filler = r"[a-z0-9 ,.:+_-]{0,30}";
    format!(r"(?:{DOTS}|(?i-u:(?:[\[(<]|/\*){filler}\b(?:{WORDS})\b{filler}(?:[\])>]|\*/)))")
});

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

pub fn is_in(text: &[u8]) -> bool {
    static ANYWHERE: LazyLock<Regex> = LazyLock::new(|| compiled(&MARK));
    ANYWHERE.is_match(text)
}

/// Each line that stands for lines which were left out.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    static LINE: LazyLock<Regex> =
        LazyLock::new(|| compiled(&format!(r"(?m)^[ \t,#/*>(\[{{<-]*{}[^{{\n]{{0,80}}$", *MARK)));
    LINE.find_iter(text).map(|line| line.as_bytes())
}

/// Whether a value is a text with a mark in it, or holds a mark in place of a member or an element.
pub fn shortens(value: &Value) -> bool {
    match value {
        Value::String(text) => is_in(text.as_bytes()),
        _ => has_placeholder(value),
    }
}

/// Whether a text is a mark, with no more than brackets around it.
pub fn is_placeholder(text: &str) -> bool {
    static WHOLE: LazyLock<Regex> =
        LazyLock::new(|| compiled(&format!(r"^[ (\[{{<]*(?:{} ?)+[ )\]}}>]*$", *MARK)));
    WHOLE.is_match(text.as_bytes())
}

fn has_placeholder(value: &Value) -> bool {
    match value {
        Value::String(text) => is_placeholder(text),
        Value::Array(elements) => elements.iter().any(has_placeholder),
        Value::Object(members) => {
            members.iter().any(|(key, member)| is_placeholder(key) || has_placeholder(member))
        }
        _ => false,
    }
}
