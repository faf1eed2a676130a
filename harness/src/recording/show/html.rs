//! Self-contained pages. Recorded text reaches them only as JSON, or escaped by `maud`, and their
//! policy lets no other script run and nothing load.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use codex_projection::{Body, Recording};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::Timeline;
use super::summary::cut;
use super::timeline::TimelineEvent;
use crate::platform::terminal::escape_controls;

const MODULES: [&str; 7] = [
    include_str!("page/dom.js"),
    include_str!("page/address.js"),
    include_str!("page/search.js"),
    include_str!("page/row-text.js"),
    include_str!("page/pane.js"),
    include_str!("page/sheet.js"),
    include_str!("page/timeline.js"),
];
const STYLE: &str = include_str!("page/page.css");

/// A page holds this many characters of a frame or a text, and says how many more there are.
const MAX_FRAME_CHARS: usize = 100_000;

/// `module` is a further script, which may import from ours.
pub fn page(title: &str, body: &Markup, module: &str) -> String {
    page_with(title, body, module, "")
}

/// The same, with further CSS.
pub fn page_with(title: &str, body: &Markup, module: &str, css: &str) -> String {
    let css = format!("{STYLE}{css}");
    // As one script, they have each other's names with no imports.
    let lines = MODULES.into_iter().chain([module]).flat_map(str::lines);
    let code = lines.filter(|line| !line.starts_with("import ")).collect::<Vec<_>>().join("\n");
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    let [script, style] = [&code, &css].map(|text| format!("'sha256-{}'", hash(text)));
    let policy =
        format!("default-src 'none'; img-src data:; script-src {script}; style-src {style}");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="generator" content="codex-conform";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (escape_controls(title)) }
                style { (PreEscaped(&css)) }
            }
            body {
                h1 { (escape_controls(title)) }
                (body)
                script type="module" { (PreEscaped(&code)) }
            }
        }
    };
    page.into_string()
}

/// Whether `text`, or its first kilobyte, is that of a page that [`page`] wrote.
pub fn is_page(text: &str) -> bool {
    const START: &str = r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">"#;
    const MARKER: &str = r#"<meta name="generator" content="codex-conform">"#;
    text.strip_prefix(START).is_some_and(|rest| rest.starts_with(MARKER))
}

/// The address of each event is `#`, then `address`, then `line-N`.
pub fn view(timeline: &Timeline, recording: &Recording, address: &str) -> Markup {
    #[derive(Serialize)]
    struct Data<'a> {
        #[serde(flatten)]
        timeline: &'a Timeline,
        /// For each event, its text and its frame, each with the number of characters that were cut.
        sources: Vec<[(String, usize); 2]>,
        /// The deltas of each event that is a run.
        runs: BTreeMap<usize, Vec<(u64, usize)>>,
    }
    let sources = timeline.events.iter().map(|event| {
        let frame = match &recording.records[event.record].body {
            Body::Frame { bytes, .. } => String::from_utf8_lossy(bytes),
            _ => "".into(),
        };
        [&*event.summary.text, &frame]
            .map(|text| cut(text, MAX_FRAME_CHARS))
            .map(|(start, missing)| (start.into(), missing))
    });
    let runs = timeline.events.iter().map(deltas).enumerate().filter(|(_, run)| !run.is_empty());
    let data =
        serde_json::to_string(&Data { timeline, sources: sources.collect(), runs: runs.collect() })
            .expect("plain data serialises");
    // With no `<`, nothing in it can end its element.
    html! { div.timeline data-address=(address) { script type="application/json" { (PreEscaped(data.replace('<', "\\u003c"))) } } }
}

/// The line of each delta, and where its piece of the text ends as JavaScript counts.
fn deltas(run: &TimelineEvent) -> Vec<(u64, usize)> {
    let mut deltas = Vec::new();
    let mut start = 0;
    let mut units = 0;
    for delta in &run.deltas {
        units += run.summary.text[start..delta.end].encode_utf16().count();
        deltas.push((delta.line, units));
        start = delta.end;
    }
    deltas
}
