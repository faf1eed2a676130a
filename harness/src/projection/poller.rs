//! A reader that keeps its own copy, and only ever asks for what is after its last version.

use serde_json::{Value, json};

use super::rows::{TABLES, identity, list, place, version};

#[derive(Default)]
pub struct Poller {
    sessions: Vec<Value>,
}

impl Poller {
    pub fn poll(&mut self, projection: &Value) {
        for session in list(projection, "sessions") {
            let known = self.sessions.iter().position(|copy| copy["thread"] == session["thread"]);
            let index = known.unwrap_or_else(|| {
                self.sessions.push(json!({ "thread": session["thread"] }));
                self.sessions.len() - 1
            });
            let copy = &mut self.sessions[index];
            let cursor = version(copy);
            for table in TABLES {
                let mut rows =
                    if let Value::Array(rows) = copy[table].take() { rows } else { Vec::new() };
                for row in list(session, table).iter().filter(|row| version(row) > cursor) {
                    rows.retain(|old| identity(old) != identity(row));
                    rows.push(row.clone());
                }
                rows.sort_by_key(place);
                copy[table] = rows.into();
            }
            copy["version"] = session["version"].clone();
        }
    }

    pub fn sessions(&self) -> &[Value] {
        &self.sessions
    }
}
