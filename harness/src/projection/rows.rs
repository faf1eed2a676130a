//! Getting at the rows of a projection in its JSON form.

use serde_json::Value;

/// The four lists of a session.
pub const TABLES: [&str; 4] = ["threads", "turns", "messages", "approvals"];

/// The elements of the list under `key`, if there is one.
pub fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

/// The rows of one table, across all sessions.
pub fn rows<'a>(projection: &'a Value, table: &'a str) -> impl Iterator<Item = &'a Value> {
    list(projection, "sessions").iter().flat_map(move |session| list(session, table))
}

/// The thread that a row belongs to, or is.
pub fn thread_of(row: &Value) -> &str {
    row.get("thread").unwrap_or(&row["id"]).as_str().unwrap_or_default()
}

/// What tells a row from the others in its table.
pub fn identity(row: &Value) -> (&str, &str) {
    (thread_of(row), row["id"].as_str().unwrap_or_default())
}

/// What rows are sorted by for display.
pub fn place(row: &Value) -> (Option<i64>, Option<i64>) {
    (row["occurredAtMs"].as_i64(), row["order"].as_i64())
}

pub fn version(value: &Value) -> u64 {
    value["version"].as_u64().unwrap_or(0)
}

/// What keeps some JSON from being a projection at all.
pub fn shape_error(projection: &Value) -> Option<String> {
    let Some(sessions) = projection["sessions"].as_array() else {
        return Some("/sessions is no list".into());
    };
    let is_whole = |row: &Value, name: &str| row[name].is_string() && row["version"].is_u64();
    let problem = |place: String, name: &str| {
        Some(format!("/sessions/{place} needs a string `{name}` and an integer `version`"))
    };
    for (index, session) in sessions.iter().enumerate() {
        if !is_whole(session, "thread") {
            return problem(index.to_string(), "thread");
        }
        for table in TABLES {
            if let Some(at) = list(session, table).iter().position(|row| !is_whole(row, "id")) {
                return problem(format!("{index}/{table}/{at}"), "id");
            }
        }
    }
    None
}
