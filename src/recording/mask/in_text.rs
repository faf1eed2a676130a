//! Credentials inside a text whose kind is known: an address, or a program's argument.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Credential, names};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

fn spans<'a>(regex: &'a Regex, text: &'a str) -> impl Iterator<Item = Range<usize>> {
    regex.captures_iter(text).filter_map(|found| Some(found.iter().flatten().nth(1)?.range()))
}

/// In order. Of those that overlap, only the first.
pub(super) fn without_overlap(mut found: Vec<Credential>) -> Vec<Credential> {
    found.sort_by_key(|one| one.range.start);
    found.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    found
}

/// All of an address but its host, so that it is still one for a client to open.
pub(super) fn beside_host(address: &str) -> Vec<Credential> {
    static REST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w+.-]+://[^/?#]*[/?#]?((?s:.*))"));
    let range = spans(&REST, address).next().unwrap_or(0..address.len());
    let mut found = Vec::from_iter(users(address));
    if !range.is_empty() {
        found.push(Credential { range, is_distinct: true });
    }
    without_overlap(found)
}

/// The password of each address, or the user's name if that is a token.
fn users(text: &str) -> impl Iterator<Item = Credential> {
    static USER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"://(?:[^/?#:@\s"]*:([^/?#\s"]+)|([^/?#:@\s"]{16,}))@"#));
    spans(&USER, text)
        .map(|range| Credential { is_distinct: looks_random(&text[range.clone()]), range })
}

/// Those, and the parameters with the name of a secret. With `is_service`, any parameter.
pub(super) fn addresses(text: &str, is_service: bool) -> Vec<Credential> {
    static PARAMETER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"[?&#]([^?&#=\s]+)=([^&#\s"')\\]+)"#));
    let Some(start) = text.find("://") else { return Vec::new() };
    let parameters = PARAMETER.captures_iter(&text[start..]).filter_map(|parameter| {
        let name = &parameter[1];
        let value = parameter.get(2)?;
        let is_named = names::is_secret(name) || ["key", "code"].contains(&name);
        if !is_named && !is_service {
            return None;
        }
        let range = start + value.start()..start + value.end();
        Some(Credential { range, is_distinct: is_named || looks_random(value.as_str()) })
    });
    without_overlap(users(text).chain(parameters).collect())
}

/// What follows the name of a secret in an argument, which can be a whole line of shell.
pub(super) fn argument(text: &str) -> Vec<Credential> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"([A-Za-z0-9_.-]+)(=|: *| +)"));
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(?:"([^"]+)"|'([^']+)'|([^\s"'-][^\s"']*))"#));
    static HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^([^"'\n]+)"#));
    static USER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:^| )(?:-u|--user)[ =]["']?[^\s:"']*:([^\s"']+)"#));
    let named = NAME.captures_iter(text).filter_map(|found| {
        let name = &found[1];
        let sign = &found[2];
        let end = found.get(0)?.end();
        let is_setting = name.starts_with('-') || !sign.starts_with(' ');
        if !is_setting || !names::is_secret(name) {
            return None;
        }
        let value =
            spans(if sign.starts_with(':') { &HEADER } else { &WORD }, &text[end..]).next()?;
        Some(end + value.start..end + value.end)
    });
    let values =
        named.chain(spans(&USER, text)).filter(|range| !text[range.clone()].starts_with('$'));
    values.map(|range| Credential { range, is_distinct: true }).collect()
}

/// Whether it is unlike any word, path, version or id that the rest of a session could need.
pub(super) fn looks_random(text: &str) -> bool {
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric());
    !text.starts_with('/')
        && runs.filter(|run| run.len() > 12).any(|run| run.contains(|c: char| c.is_ascii_digit()))
}
