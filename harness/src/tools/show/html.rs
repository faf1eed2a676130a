//! Self-contained pages. Recorded text reaches them only as JSON, or escaped by `maud`, and their
//! policy lets no other script run and nothing load.

use base64::{Engine, prelude::BASE64_STANDARD};
use codex_projection::{Body, Recording};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::Timeline;
use crate::platform::terminal::{inert, shorten};

const SCRIPT: &str = include_str!("page.js");
const STYLE: &str = include_str!("page.css");

/// A page holds this many characters of a frame, and says which line of the recording has the rest.
const MAX_FRAME_CHARS: usize = 100_000;

pub fn page(title: &str, body: &Markup) -> String {
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    let [script, style] = [SCRIPT, STYLE].map(|text| format!("'sha256-{}'", hash(text)));
    let policy = format!("default-src 'none'; script-src {script}; style-src {style}");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (inert(title)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (inert(title)) }
                (body)
                script type="module" { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string()
}

pub fn view(timeline: &Timeline, recording: &Recording) -> Markup {
    #[derive(Serialize)]
    struct Data<'a> {
        #[serde(flatten)]
        timeline: &'a Timeline,
        /// For each event, its frame, and the text of its deltas.
        sources: Vec<(String, Option<String>)>,
    }
    let sources = timeline.events.iter().map(|moment| {
        let frame = match &recording.records[moment.record].body {
            Body::Frame { bytes, .. } | Body::Stderr(bytes) => {
                shorten(&String::from_utf8_lossy(bytes), MAX_FRAME_CHARS)
            }
            _ => String::new(),
        };
        (frame, moment.deltas.as_ref().map(|(_, text)| shorten(text, MAX_FRAME_CHARS)))
    });
    let data = serde_json::to_string(&Data { timeline, sources: sources.collect() })
        .expect("plain data serialises");
    // With no `<`, nothing in it can end its element.
    html! { div.timeline { script type="application/json" { (PreEscaped(data.replace('<', "\\u003c"))) } } }
}
