//! Reads the lines that an app's driver prints.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::lines::{
    self, ActionResult, BASIC_COMMANDS, InspectResult, MAX_LAG_MS, Trouble, VERSION,
};
use super::{Done, Hello, Inspection, Screenshot};
use crate::case::{Capability, Contract};
use crate::oracle::View;
use crate::platform::terminal::shorten;

const USUAL_LAG: Duration = Duration::from_millis(50);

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
    if hello["version"] != VERSION {
        let version = excerpt(&hello["version"]);
        return Err(format!("its hello has the version {version}, and this is version {VERSION}"));
    }
    let line: lines::Hello = read(hello, "hello")?;
    let lag = match line.lag_ms {
        None => USUAL_LAG,
        Some(ms @ 0.0..=MAX_LAG_MS) => Duration::from_secs_f64(ms / 1000.0),
        Some(_) => return Err(wrong_member(hello, "hello", "lagMs")),
    };
    let is_basic = |word: &Value| BASIC_COMMANDS.iter().any(|command| word == command);
    let words = line.can.iter().flatten().filter(|word| !is_basic(word));
    let mut can: BTreeSet<_> = words.map(read_capability).collect::<Result<_, _>>()?;
    if can.contains(&Capability::Socket) {
        can.insert(Capability::Shared);
    }
    Ok(Hello {
        can,
        lag,
        shows_probes: line.probe == Some(false),
        runs_alone: line.parallel == Some(false),
        stays_open: line.closes == Some(false),
        ..Hello::default()
    })
}

/// For an action.
pub fn read_done(done: &Value) -> Result<Done, String> {
    let Trouble { error, doubt } = read(done, "`done`")?;
    let ActionResult { button, threads } = read(done, "`done`")?;
    Ok(Done { error: error.map(text_of), doubt: doubt.map(text_of), button, threads })
}

/// For `inspect`.
pub fn read_inspection(done: &Value) -> Result<Inspection, String> {
    let Trouble { error, doubt } = read(done, "`done`")?;
    if let Some(error) = error {
        return Err(format!("the driver cannot inspect: {}", excerpt(&error)));
    }
    let InspectResult { screenshot, text } = read(done, "`done`")?;
    let screenshot = screenshot.map(|base64| Screenshot::new(&base64, &text.unwrap_or_default()));
    let screenshot = screenshot.transpose().map_err(|why| format!("its `screenshot` {why}"))?;
    Ok(Inspection { doubt: doubt.map(text_of), screenshot })
}

/// `name` is what an error calls the line.
fn read<T: DeserializeOwned>(line: &Value, name: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(line).map_err(|error| match error.path().iter().next() {
        Some(member) => wrong_member(line, name, &member.to_string()),
        None => format!("its {name} cannot be read: {}", excerpt(error.inner())),
    })
}

fn wrong_member(line: &Value, name: &str, member: &str) -> String {
    let wanted = match member {
        "can" => "a list of words",
        "lagMs" => &format!("from 0 to {MAX_LAG_MS}"),
        "probe" | "parallel" | "closes" => "true or false",
        "as" => r#""cancel" or "acceptForSession""#,
        "threads" => "a list of ids",
        _ => "a text",
    };
    format!("`{member}` in its {name} is {}, and must be {wanted}", excerpt(&line[member]))
}

fn text_of(member: Value) -> String {
    match member {
        Value::String(text) => text,
        other => other.to_string(),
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
        let why = excerpt(&in_json_terms(error.inner()));
        format!("its view cannot be read, at `{}`: {why}\n{}", error.path(), excerpt(view))
    })?;
    Ok(View { omits_outcome: view.get("outcome").is_none(), omits_busy, ..read })
}

/// Serde names the type that it wants as Rust does.
fn in_json_terms(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.rsplit_once(", expected ") {
        Some((found, "usize" | "u64")) => format!("{found}, expected a count"),
        Some((found, "a sequence")) => format!("{found}, expected a list"),
        _ => message,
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
