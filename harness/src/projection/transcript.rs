//! What happened on each thread, a line a change.
//!
//! Deltas are folded, and ids and times are left out, so that two recordings of one scenario have
//! one transcript. It shows change; it is no oracle.

use std::collections::{BTreeMap, HashMap};

use codex_projection::Recording;
use serde_json::Value;

use super::rows::{identity, rows, thread_of};
use super::{Reference, TestedReducer, clients};
use crate::platform::terminal::shorten;
use crate::protocol::Names;

/// The transcript of each client's view of `recording`.
pub fn transcript(recording: &Recording) -> String {
    let names = Names::in_recording(&recording.records);
    let mut sections = Vec::new();
    for client in clients(&recording.records) {
        let mut reducer = Reference::new(&recording.header, client);
        let mut shown = HashMap::new();
        let mut threads: BTreeMap<String, Vec<String>> = BTreeMap::new();
        let mut note = |reducer: &Reference| {
            let mut projection = reducer.projection();
            names.label(&mut projection);
            for table in ["turns", "messages", "approvals"] {
                for row in rows(&projection, table) {
                    let line = describe(table, row);
                    if shown.insert(format!("{table} {:?}", identity(row)), line.clone()).as_ref()
                        != Some(&line)
                    {
                        threads.entry(thread_of(row).to_owned()).or_default().push(line);
                    }
                }
            }
        };
        for record in &recording.records {
            reducer.apply(record);
            note(&reducer);
        }
        reducer.finish();
        note(&reducer);
        for (thread, lines) in threads {
            sections.push(format!("client {client}, thread {thread}\n  {}", lines.join("\n  ")));
        }
    }
    sections.join("\n")
}

fn describe(table: &str, row: &Value) -> String {
    let word = |key: &str| row[key].as_str().unwrap_or_default();
    let flag = |key: &str| if row[key] == true { key.to_owned() } else { String::new() };
    let words = match table {
        "turns" => vec!["turn".into(), word("id").into(), word("phase").into(), flag("rolledBack")],
        "approvals" => vec![
            word("method").into(),
            word("state").into(),
            word("decision").into(),
            flag("redrivable"),
        ],
        _ => {
            // A command's output is chunked by chance, and holds paths.
            let is_steady = word("status") != "inProgress" && word("kind") != "commandExecution";
            let shown = Some(word("text")).filter(|text| is_steady && !text.is_empty());
            let text = shown.map(|text| format!("{:?}", shorten(text, 60))).unwrap_or_default();
            vec![word("kind").into(), word("status").into(), text]
        }
    };
    words.into_iter().filter(|word: &String| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
