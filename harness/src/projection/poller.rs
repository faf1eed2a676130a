//! A reader that keeps its own copy, and only ever asks for what is after its last version.

use std::collections::HashSet;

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
                let changed = list(session, table).iter().filter(|row| version(row) > cursor);
                let identities: HashSet<_> = changed.clone().map(identity).collect();
                rows.retain(|old| !identities.contains(&identity(old)));
                rows.extend(changed.cloned());
                rows.sort_by_cached_key(place);
                copy[table] = rows.into();
            }
            copy["version"] = session["version"].clone();
        }
    }

    pub fn sessions(&self) -> &[Value] {
        &self.sessions
    }
}
