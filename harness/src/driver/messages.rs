//! Reads the lines that an app's driver prints.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::{Captures, Regex};
use serde_json::Value;

use super::{Done, Hello, Inspection, Screenshot};
use crate::case::{Capability, Contract};
use crate::oracle::View;
use crate::platform::terminal::shorten;

const VERSION: u64 = 1;
const USUAL_LAG: Duration = Duration::from_millis(50);
const MAX_LAG_MS: f64 = 10_000.0;

/// The commands that need no word of their own. A driver that lists all its commands names them too.
const COMMANDS: [&str; 3] = ["send", "look", "answer"];

/// None unless the line is meant for us.
pub fn read_reply(line: &[u8]) -> Option<Value> {
    read_json(line).filter(|reply| reply.get("conform").is_some())
}

pub fn read_json(line: &[u8]) -> Option<Value> {
    let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line);
    let read = serde_json::from_slice(line);
    read.or_else(|_| serde_json::from_slice(&without_lone_surrogates(line))).ok()
}

pub fn read_hello(hello: &Value) -> Result<Hello, String> {
    let [version, can] = [&hello["version"], &hello["can"]];
    if *version != VERSION {
        let version = excerpt(version);
        return Err(format!("its hello has the version {version}, and this is version {VERSION}"));
    }
    if !can.is_array() && !can.is_null() {
        return Err(format!("`can` in its hello is {}, and must be a list of words", excerpt(can)));
    }
    let lag = read_lag(&hello["lagMs"])?;
    let is_off = |member: &str| match &hello[member] {
        Value::Null => Ok(false),
        Value::Bool(is_on) => Ok(!is_on),
        other => {
            Err(format!("`{member}` in its hello is {}, and must be true or false", excerpt(other)))
        }
    };
    let shows_probes = is_off("probe")?;
    let runs_alone = is_off("parallel")?;
    let stays_open = is_off("closes")?;
    let words = can.as_array().into_iter().flatten();
    let words = words.filter(|word| !word.as_str().is_some_and(|word| COMMANDS.contains(&word)));
    let mut can: BTreeSet<_> = words.map(read_capability).collect::<Result<_, _>>()?;
    if can.contains(&Capability::Socket) {
        can.insert(Capability::Shared);
    }
    Ok(Hello { can, lag, shows_probes, runs_alone, stays_open, ..Hello::default() })
}

/// For an action.
pub fn read_done(done: &Value) -> Result<Done, String> {
    let button = serde_json::from_value(done["as"].clone()).map_err(|_| {
        let given = excerpt(&done["as"]);
        format!(r#"`as` in its `done` is {given}, and must be "cancel" or "acceptForSession""#)
    })?;
    let threads = serde_json::from_value(done["threads"].clone()).map_err(|_| {
        format!(
            "`threads` in its `done` is {}, and must be a list of ids",
            excerpt(&done["threads"])
        )
    })?;
    Ok(Done { error: text_of(&done["error"]), doubt: text_of(&done["doubt"]), button, threads })
}

/// For `inspect`.
pub fn read_inspection(done: &Value) -> Result<Inspection, String> {
    if !done["error"].is_null() {
        return Err(format!("the driver cannot inspect: {}", excerpt(&done["error"])));
    }
    let text = done["text"].as_str().unwrap_or_default();
    let screenshot = text_of(&done["screenshot"]).map(|base64| Screenshot::new(&base64, text));
    let screenshot = screenshot.transpose().map_err(|why| format!("its `screenshot` {why}"))?;
    Ok(Inspection { doubt: text_of(&done["doubt"]), screenshot })
}

fn text_of(member: &Value) -> Option<String> {
    match member {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// A driver may report its store's whole state, in which these common words can mean anything.
pub fn drop_unclaimed(done: &mut Value, can: &BTreeSet<Capability>) {
    let Some(view) = done.get_mut("view").and_then(Value::as_object_mut) else { return };
    for member in [Capability::Tools, Capability::Asks, Capability::Error, Capability::Steps] {
        if !can.contains(&member) {
            view.remove(&member.to_string());
        }
    }
}

pub fn read_view(done: &Value) -> Result<View, String> {
    if !done["error"].is_null() {
        return Err(format!("the driver cannot look: {}", excerpt(&done["error"])));
    }
    let mut view = Cow::Borrowed(&done["view"]);
    // Some screens put a card in the place of their spinner.
    let omits_busy = view.get("busy") == Some(&Value::Null) && view["cards"].as_u64() > Some(0);
    if omits_busy {
        view.to_mut()["busy"] = true.into();
    }
    let view = view.as_ref();
    // Serde would take a list for an object, and an object for a word.
    let entries = ["messages", "children", "tools", "steps"]
        .into_iter()
        .filter_map(|key| view[key].as_array());
    if let Some(list) = entries.flatten().chain([view]).find(|entry| entry.is_array()) {
        return Err(format!("its view has a list in place of an object: {}", excerpt(list)));
    }
    let statuses =
        view["tools"].as_array().into_iter().flatten().map(|tool| ("status", &tool["status"]));
    if let Some((name, word)) =
        statuses.chain([("outcome", &view["outcome"])]).find(|(_, word)| word.is_object())
    {
        return Err(format!("its `{name}` is {}, and must be a word", excerpt(word)));
    }
    let read = serde_path_to_error::deserialize(view).map_err(|error| {
        let why = excerpt(error.inner());
        format!("its view cannot be read, at `{}`: {why}\n{}", error.path(), excerpt(view))
    })?;
    Ok(View { omits_outcome: view.get("outcome").is_none(), omits_busy, ..read })
}

fn read_lag(given: &Value) -> Result<Duration, String> {
    match given.as_f64() {
        Some(ms) if (0.0..=MAX_LAG_MS).contains(&ms) => Ok(Duration::from_secs_f64(ms / 1000.0)),
        _ if given.is_null() => Ok(USUAL_LAG),
        _ => {
            let given = excerpt(given);
            Err(format!("`lagMs` in its hello is {given}, and must be from 0 to {MAX_LAG_MS}"))
        }
    }
}

/// A misspelt word would leave its cases skipped for good.
fn read_capability(word: &Value) -> Result<Capability, String> {
    let quoted = excerpt(word);
    let Some(word) = word.as_str() else {
        return Err(format!("`can` in its hello has {quoted}, which is no word"));
    };
    Contract::App.capability(word).ok_or_else(|| {
        let lower = shorten(word, 40).to_lowercase();
        let known = Contract::App.capabilities().iter().map(Capability::to_string);
        let nearest =
            known.min_by_key(|known| strsim::levenshtein(known, &lower)).unwrap_or_default();
        format!(
            "`can` in its hello has the unknown word {quoted}; the nearest known one is `{nearest}`"
        )
    })
}

/// Puts U+FFFD for half of a surrogate pair. JavaScript writes one for a text that was cut inside
/// an emoji, and serde refuses it.
fn without_lone_surrogates(line: &[u8]) -> Cow<'_, [u8]> {
    const PAIR: &str = r"u(?i:d[89ab]..)\\u(?i:d[c-f]..)";
    const HALF: &str = "u(?i:d[89a-f][0-9a-f]{2})";
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?-u)(\\{PAIR})|\\{HALF}|(\\.)")).expect("the pattern is valid")
    });
    ESCAPE.replace_all(line, |found: &Captures<'_>| {
        found.get(1).or(found.get(2)).map_or(&br"\ufffd"[..], |kept| kept.as_bytes()).to_vec()
    })
}

fn excerpt(value: &impl ToString) -> String {
    shorten(&value.to_string(), 300)
}
