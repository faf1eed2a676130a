//! The secrets that this process has inherited, and that a driver or a server may repeat.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use codex_projection::recording::mask::is_secret_name;
use serde_json::Value;

/// A shorter value is a number or a flag, and would be found all over any text.
const SHORTEST: usize = 4;

/// A shorter value counts only as a word of its own.
const SHORTEST_INSIDE_A_WORD: usize = 8;

/// What a variable such as `USE_AUTH` holds.
const SWITCHES: [&str; 6] = ["true", "false", "none", "null", "enabled", "disabled"];

/// Where `text` has the value of an inherited variable with a secret's name, in order.
pub fn find_inherited(text: &str) -> Vec<Range<usize>> {
    let is_secret =
        |range: &Range<usize>| range.len() >= SHORTEST_INSIDE_A_WORD || is_whole_word(text, range);
    inherited_values().find_iter(text).map(|found| found.range()).filter(is_secret).collect()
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
    forms.retain(|form| form.len() >= SHORTEST);
    forms.retain(|form| !SWITCHES.iter().any(|word| word.eq_ignore_ascii_case(form)));
    forms
}

/// As it is, as JSON writes it, without the scheme of a header, and line by line.
fn forms_of(value: &str) -> Vec<String> {
    let json = Value::from(value).to_string();
    let mut forms = vec![value, &json[1..json.len() - 1]];
    forms.extend(["Bearer ", "Basic "].iter().filter_map(|scheme| value.strip_prefix(scheme)));
    forms.extend(value.lines().map(str::trim));
    forms.into_iter().map(String::from).collect()
}

fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    let before = text[..range.start].chars().next_back();
    let after = text[range.end..].chars().next();
    !before.into_iter().chain(after).any(char::is_alphanumeric)
}
