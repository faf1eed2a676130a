//! A frame in a few words.

use serde_json::Value;

use crate::platform::terminal::shorten;
use crate::protocol::{Verb, payload::input_text};

const WIDTH: usize = 100;

pub(super) fn quote(text: &str) -> String {
    Value::from(shorten(text, WIDTH)).to_string()
}

/// What is worth saying of a request's or a notification's params.
pub(super) fn params(verb: Verb, params: &Value) -> String {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let said = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(quote);
    let parts = match verb {
        Verb::TurnStart | Verb::TurnSteer => vec![quote(&input_text(&params["input"]))],
        Verb::TurnStarted => Vec::new(),
        Verb::TurnCompleted => vec![
            word(&params["turn"]["status"]),
            said(&params["turn"]["error"]["message"]).unwrap_or_default(),
        ],
        Verb::ItemStarted | Verb::ItemCompleted => {
            let item = &params["item"];
            let text =
                ["text", "command", "prompt", "review"].iter().find_map(|key| said(&item[key]));
            let text = text.or_else(|| said(&input_text(&item["content"]).into()));
            vec![word(&item["type"]), word(&item["tool"]), text.unwrap_or_default()]
        }
        Verb::Error => {
            let retry = if params["willRetry"] == true { "will retry" } else { "fatal" };
            vec![retry.into(), said(&params["error"]["message"]).unwrap_or_default()]
        }
        Verb::StatusChanged => {
            vec![word(&params["status"]["type"]), word(&params["status"]["activeFlags"][0])]
        }
        Verb::Resolved => vec![format!("#{}", params["requestId"])],
        Verb::Initialize => vec![word(&params["clientInfo"]["name"])],
        _ => ["command", "message", "reason", "summary"]
            .iter()
            .find_map(|key| said(&params[key]))
            .into_iter()
            .collect(),
    };
    shorten(
        &parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" "),
        2 * WIDTH,
    )
}

/// A client's answer is short and matters. Of the server's results, only a history does.
pub(super) fn result(is_answer: bool, result: &Value) -> String {
    match result["thread"]["turns"].as_array().filter(|turns| !turns.is_empty()) {
        Some(turns) => format!("turns: {}", turns.len()),
        None if is_answer => shorten(&result.to_string(), WIDTH),
        None => String::new(),
    }
}
