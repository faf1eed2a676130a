//! A frame in a few words, and the text that a reader would look for in it.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use crate::platform::terminal::shorten;
use crate::protocol::Method;
use crate::protocol::payload::input_text;

/// Of words from a frame, such as its type, this many characters are shown.
const WIDTH: usize = 100;

#[derive(Default, Serialize)]
pub struct Summary {
    /// Of the protocol's own: an item's type, a status.
    pub words: String,
    /// The prompt, the reply, the command or the diff, whole.
    #[serde(skip)]
    pub text: String,
    #[serde(rename = "isDiff")]
    pub is_diff: bool,
    /// What went wrong, if anything did.
    pub trouble: Vec<String>,
}

impl Summary {
    pub fn of_text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn new<'a>(words: impl IntoIterator<Item = &'a str>, text: impl Into<String>) -> Self {
        let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
        Self { words: shorten(&words.join(" "), WIDTH), ..Self::of_text(text) }
    }

    pub fn with_trouble(mut self, is_it: bool, what: &str) -> Self {
        if is_it {
            self.trouble.push(what.into());
        }
        self
    }

    /// For a line of a terminal.
    pub fn one_line(&self) -> String {
        let (start, missing) = cut(&self.text, WIDTH);
        let mut parts = Vec::new();
        if !self.words.is_empty() {
            parts.push(self.words.clone());
        }
        if !start.is_empty() {
            parts.push(Value::from(start).to_string());
        }
        if missing > 0 {
            parts.push(format!("and {missing} more characters"));
        }
        parts.join(" ")
    }
}

/// The first `limit` characters, and how many are left.
pub(super) fn cut(text: &str, limit: usize) -> (&str, usize) {
    let (start, rest) =
        text.split_at(text.char_indices().nth(limit).map_or(text.len(), |(at, _)| at));
    (start, rest.chars().count())
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The first of these members that has text, or a list of texts.
fn first(object: &Value, keys: &[&str]) -> String {
    let text = |key: &&str| match &object[key] {
        Value::Array(parts) => {
            let part = |part| {
                ["text", "step", "question"]
                    .iter()
                    .find_map(|key| Value::as_str(part).or(part[key].as_str()))
            };
            parts.iter().filter_map(part).collect::<Vec<_>>().join(if *key == "command" {
                " "
            } else {
                "\n"
            })
        }
        other => word(other).into(),
    };
    keys.iter().map(text).find(|text| !text.is_empty()).unwrap_or_default()
}

/// What is worth saying of a request's or a notification's params.
pub(super) fn params(method: Method, params: &Value) -> Summary {
    let turn = &params["turn"];
    let status = &params["status"];
    match method {
        Method::TurnStart | Method::TurnSteer => Summary::of_text(input_text(&params["input"])),
        Method::TurnStarted => Summary::default(),
        Method::TurnCompleted => {
            Summary::new([word(&turn["status"])], word(&turn["error"]["message"]))
        }
        Method::ItemStarted | Method::ItemCompleted => item(&params["item"]),
        Method::Error => {
            let retry = if params["willRetry"] == true { "will retry" } else { "fatal" };
            Summary::new([retry], word(&params["error"]["message"]))
                .with_trouble(true, "Codex reports an error.")
        }
        Method::StatusChanged => {
            Summary::new([word(&status["type"]), word(&status["activeFlags"][0])], "")
        }
        Method::Resolved => Summary::new([&*format!("#{}", params["requestId"])], ""),
        Method::Initialize => Summary::new([word(&params["clientInfo"]["name"])], ""),
        _ => Summary {
            is_diff: params["diff"].is_string(),
            ..Summary::of_text(first(
                params,
                &["command", "diff", "message", "questions", "plan", "reason", "summary"],
            ))
        },
    }
}

fn item(item: &Value) -> Summary {
    let changes = item["changes"].as_array().into_iter().flatten();
    let diff: Vec<_> = changes
        .map(|change| format!("{}\n{}", word(&change["path"]), word(&change["diff"])))
        .collect();
    let text = match first(
        item,
        &["text", "command", "prompt", "review", "query", "summary", "content", "path"],
    ) {
        _ if !diff.is_empty() => diff.join("\n"),
        text if text.is_empty() && !item["arguments"].is_null() => item["arguments"].to_string(),
        text => [&text, word(&item["aggregatedOutput"])].join("\n").trim_end_matches('\n').into(),
    };
    let status =
        Some(word(&item["status"])).filter(|status| ["failed", "declined"].contains(status));
    let words = [word(&item["type"]), word(&item["tool"]), status.unwrap_or_default()];
    Summary { is_diff: !diff.is_empty(), ..Summary::new(words, text) }
        .with_trouble(status == Some("failed"), "The item failed.")
}

/// A client's answer is short and matters.
pub(super) fn answer(result: &Value) -> Summary {
    match result.to_string() {
        short if short.len() <= WIDTH => Summary::new([&*short], ""),
        long => Summary::of_text(long),
    }
}

/// The turns in a result of the server: those of a thread, of a resume's first page, or of a page.
pub(super) fn turns_of(result: &Value) -> Vec<&Value> {
    let list = |pointer| result.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    // Lists of other things are `data` too, and a log may lack the request that tells them apart.
    let page =
        list("/data").filter(|entry| entry["items"].is_array() && entry["status"].is_string());
    let mut ids = HashSet::new();
    let turns = list("/thread/turns").chain(list("/initialTurnsPage/data")).chain(page);
    turns.filter(|turn| turn["id"].as_str().is_none_or(|id| ids.insert(id))).collect()
}

/// Of the server's results, only a history matters. Its text is why its turns failed.
pub(super) fn history(turns: &[&Value]) -> Summary {
    if turns.is_empty() {
        return Summary::default();
    }
    let failed = turns.iter().filter(|turn| turn["status"] == "failed");
    let errors: Vec<_> = failed.map(|turn| word(&turn["error"]["message"])).collect();
    let mut words = format!("turns: {}", turns.len());
    if !errors.is_empty() {
        words += &format!(", failed: {}", errors.len());
    }
    Summary::new([&*words], errors.join("\n").trim())
}
