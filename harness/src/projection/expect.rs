//! Compares what a reducer shows with a scenario's `expect` step.

use serde_json::{Value, json};

use super::View;
use super::rows::{TABLES, list, rows, thread_of};
use crate::case::{Expect, fits, relevant};
use crate::platform::terminal::shorten;
use crate::protocol::{Mark, Names};

/// How the views differ from an expectation. Empty if they do not.
pub(super) fn compare<'a>(
    expect: &Expect,
    client: &str,
    mark: &Mark,
    names: &Names,
    view_of: impl Fn(&str) -> Result<&'a View, String>,
) -> Result<String, String> {
    let mut differences = Vec::new();
    let view = view_of(client)?;
    for (key, wanted) in expect.lists() {
        if view.frames.is_none() && matches!(key, "sends" | "if_accepted") {
            continue;
        }
        differences.extend(difference(key, wanted, &actual(expect, key, view, names)));
    }
    if let Some(other) = &expect.same_ids_as {
        let ids = |view| {
            actual(expect, "messages", view, names)
                .iter()
                .map(|row| row["id"].clone())
                .collect::<Vec<_>>()
        };
        let what = format!("the ids that {other} has");
        differences.extend(difference(&what, &ids(view_of(other)?), &ids(view)));
    }
    if expect.files != mark.files {
        differences.extend(difference("files", &[json!(expect.files)], &[json!(mark.files)]));
    }
    Ok(differences.join("\n"))
}

fn actual(expect: &Expect, key: &str, view: &View, names: &Names) -> Vec<Value> {
    let projection = if expect.polled { &view.polled } else { &view.projection };
    let mut found = match key {
        "sends" => view.frames.iter().flat_map(|frames| frames.sends.clone()).collect(),
        "if_accepted" => view.frames.iter().flat_map(|frames| frames.if_accepted.clone()).collect(),
        "sessions" => {
            list(projection, key).iter().map(|session| session["thread"].clone()).collect()
        }
        "degraded" => list(&view.projection, key).to_vec(),
        _ => rows(projection, key).cloned().collect(),
    };
    found.iter_mut().for_each(|row| names.label(row));
    if TABLES.contains(&key) {
        found.retain(|row| expect.thread.as_ref().is_none_or(|thread| thread_of(row) == thread));
    }
    let filters = [
        ("messages", "kind", &expect.kind),
        ("degraded", "reason", &expect.reason),
        ("degraded", "method", &expect.method),
    ];
    for (list, member, choices) in filters {
        if list == key
            && let Some(choices) = choices
        {
            found.retain(|row| choices.0.iter().any(|choice| row[member] == **choice));
        }
    }
    found
}

fn difference(key: &str, wanted: &[Value], actual: &[Value]) -> Option<String> {
    if fits(&wanted.into(), &actual.into()) {
        return None;
    }
    // A row that was not expected at all is shown by what tells rows apart.
    let outline = |row: &Value| {
        let mut row = row.clone();
        let identifying = [
            "kind", "status", "text", "phase", "state", "method", "thread", "reason", "result",
            "error",
        ];
        row.as_object_mut()
            .into_iter()
            .for_each(|row| row.retain(|key, _| identifying.contains(&key.as_str())));
        row
    };
    let show = |rows: Vec<Value>| match rows.as_slice() {
        [] => "\n  (none)".to_owned(),
        rows => rows.iter().map(|row| format!("\n  {}", shorten(&row.to_string(), 300))).collect(),
    };
    let shown = actual.iter().enumerate().map(|(index, row)| match wanted.get(index) {
        Some(wanted) => relevant(wanted, row),
        None => outline(row),
    });
    Some(format!("expected {key}:{}\nactual:{}", show(wanted.to_vec()), show(shown.collect())))
}
