//! The secrets that this process has inherited or has come across, and that a driver or a server may repeat.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{LazyLock, PoisonError, RwLock};

use aho_corasick::{AhoCorasick, MatchKind};
use codex_projection::recording::mask;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::terminal::json_in_ascii;

/// A shorter value is a number or a flag, and would be found all over any text.
const SHORTEST: usize = 4;

/// A shorter value counts only as a word of its own.
const SHORTEST_INSIDE_A_WORD: usize = 8;

/// What a variable such as `USE_AUTH` holds.
const SWITCHES: [&str; 6] = ["true", "false", "none", "null", "enabled", "disabled"];

/// Each is sought in every text, so a session that is full of secrets must not add them all.
const MOST_LEARNED: usize = 1024;

static LEARNED: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// From now on, [`find`] finds `secret` too.
pub fn learn(secret: &str) {
    let mut learned = LEARNED.write().unwrap_or_else(PoisonError::into_inner);
    if learned.len() < MOST_LEARNED && !secret.contains(mask::MASK) {
        learned.extend(forms_of(secret));
    }
}

/// Where `text` has an inherited or a learned secret, in order and with no overlap.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = find_inherited(text);
    for secret in LEARNED.read().unwrap_or_else(PoisonError::into_inner).iter() {
        let ranges = text.match_indices(secret).map(|(start, _)| start..start + secret.len());
        found.extend(ranges.filter(|range| is_no_coincidence(text, range)));
    }
    found.sort_by_key(|range| range.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    found
}

/// Where `text` has the value of an inherited variable with a secret's name, in order.
pub fn find_inherited(text: &str) -> Vec<Range<usize>> {
    let ranges = inherited_values().find_iter(text).map(|found| found.range());
    ranges.filter(|range| is_no_coincidence(text, range)).collect()
}

/// Finds those values in any bytes, and also where they are only a part of a word.
pub fn inherited_values() -> &'static AhoCorasick {
    static VALUES: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest);
        builder.build(inherited()).expect("an environment is far below the matcher's limits")
    });
    &VALUES
}

/// Each value in each form in which a program may print it.
fn inherited() -> BTreeSet<String> {
    let mut forms = BTreeSet::new();
    for (name, value) in std::env::vars_os() {
        if is_secret_name(&name.to_string_lossy()) {
            forms.extend(forms_of(value.to_string_lossy().trim()));
        }
    }
    forms
}

/// Whether a variable or a flag of this name holds a secret: `DEPLOY_TOKEN`, `--token`, `SECRET_KEY_BASE`.
pub fn is_secret_name(name: &str) -> bool {
    const SECRETS: [&str; 6] = ["secret", "token", "password", "passwd", "passphrase", "apikey"];
    /// With one of these at its end, a name says something about a secret, and does not hold it.
    const FACTS: &str = "budget count dir enabled endpoint env expiry file header id length limit mode \
        name path timeout ttl type uri url user var";
    let lower = name.to_lowercase().replace("api_key", "apikey");
    let words = Vec::from_iter(lower.split(['_', '-']));
    let is_fact = FACTS.split(' ').any(|fact| words.last() == Some(&fact));
    mask::is_secret_name(name) || (!is_fact && words.iter().any(|word| SECRETS.contains(word)))
}

/// As it is, as a string of JSON or of Python, as a part of a URL, without the scheme of a header, and line by line.
fn forms_of(value: &str) -> Vec<String> {
    const IN_URLS: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let quoted = Value::from(value).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let python = value.replace('\\', r"\\");
    let in_url = utf8_percent_encode(value, IN_URLS).to_string();
    let escaped = [
        json_in_ascii(json),
        python.replace('\'', r"\'"),
        python,
        in_url.replace("%20", "+"),
        in_url.replace("%2F", "/"),
        in_url,
    ];
    let mut forms = vec![value, json];
    forms.extend(escaped.iter().map(String::as_str));
    forms.extend(["Bearer ", "Basic "].iter().filter_map(|scheme| value.strip_prefix(scheme)));
    forms.extend(value.lines().map(str::trim));
    forms.retain(|form| form.len() >= SHORTEST);
    forms.retain(|form| !SWITCHES.iter().any(|word| word.eq_ignore_ascii_case(form)));
    forms.into_iter().map(String::from).collect()
}

/// Whether a value is unlikely to be at `range` by chance.
fn is_no_coincidence(text: &str, range: &Range<usize>) -> bool {
    let before = text[..range.start].chars().next_back();
    let after = text[range.end..].chars().next();
    let is_whole_word = !before.into_iter().chain(after).any(char::is_alphanumeric);
    is_whole_word || range.len() >= SHORTEST_INSIDE_A_WORD
}
