//! The clients of a recording, and what each of them saw.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use codex_projection::{Body, Record, Side, recording::DEFAULT_CLIENT};

use super::payload::thread_of;

/// The clients of a recording, in the order they first connect.
pub fn clients<'a>(records: &'a [Record<'_>]) -> Vec<&'a str> {
    let mut clients = Vec::new();
    for record in records {
        if let Body::Open { client } = &record.body
            && !clients.contains(&client.as_str())
        {
            clients.push(client.as_str());
        }
    }
    clients
}

/// The name for a client that gives none.
pub fn free_client_name(is_taken: impl Fn(&str) -> bool) -> String {
    let further = (2..).map(|number| format!("client-{number}"));
    let mut names = std::iter::once(DEFAULT_CLIENT.to_owned()).chain(further);
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

/// Fails if a client is wanted that is not among `clients`.
pub fn ensure_client(clients: &[&str], wanted: Option<&str>) -> Result<()> {
    let Some(name) = wanted.filter(|name| !clients.contains(name)) else { return Ok(()) };
    bail!("no client is named `{name}`; the recording has: {}", clients.join(", "))
}

/// For each record, whether `client` saw it, or else the first client. No client sees a mark.
pub fn view_of(records: &[Record<'_>], client: Option<&str>) -> Vec<bool> {
    let client = client.or_else(|| clients(records).first().copied());
    let mut others = HashSet::new();
    let sees = |record: &Record<'_>| {
        if matches!(&record.body, Body::Open { client: name } if Some(name.as_str()) != client) {
            others.insert(record.conn);
        }
        !matches!(record.body, Body::Mark(_)) && !others.contains(&record.conn)
    };
    records.iter().map(sees).collect()
}

/// Whether requests on two connections of one server have named the same thread, while both were open.
pub fn shares_a_thread(records: &[Record<'_>]) -> bool {
    let mut users = HashMap::new();
    for record in records {
        if record.body == Body::Close {
            users.retain(|_, conn| *conn != record.conn);
        } else if matches!(record.frame(), Some((Side::Client, _)))
            && let Some(thread) = record.json().as_ref().and_then(thread_of)
            && *users.entry((record.proc, thread.to_owned())).or_insert(record.conn) != record.conn
        {
            return true;
        }
    }
    false
}
