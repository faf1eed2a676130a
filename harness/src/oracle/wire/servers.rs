//! Finds the servers that an app has left running, and no longer uses (WIRE-9).

use std::collections::BTreeSet;

use codex_projection::{Body, Recording};

use super::requests::{Request, requests};
use crate::oracle::{Cause, SessionModel, Violation};
use crate::protocol::{Method, Rule};

/// Beyond one for each chat: for settings, for titles, and one that is started ahead of time.
const MOST_SPARE: usize = 3;

/// The numbers of the processes that have started and not exited.
pub fn live_servers(session: &Recording) -> BTreeSet<u32> {
    let mut live = BTreeSet::new();
    for record in &session.records {
        match record.body {
            Body::Start => live.insert(record.proc),
            Body::Exit { .. } => live.remove(&record.proc),
            _ => false,
        };
    }
    live
}

pub fn leaked_server(session: &Recording, model: &SessionModel) -> Option<Violation> {
    let live = live_servers(session);
    let chats = model.chat_threads();
    let leak = |message| {
        Some(Violation::fail(Cause::Request, message).under(Rule::WIRE_9).with_symptom("servers"))
    };
    if live.len() > chats.len() + MOST_SPARE {
        let count = live.len();
        return leak(format!(
            "{count} servers are running, and the app has {} chat(s)",
            chats.len()
        ));
    }
    if live.len() < 2 {
        return None;
    }
    let requests = requests(session);
    if live.iter().any(|proc| is_superseded(*proc, &requests, &chats)) {
        return leak("a chat has moved to a new server, and its old one is still running".into());
    }
    None
}

/// Whether each chat that it had has moved on, and the client has had no use for it since.
fn is_superseded(proc: u32, requests: &[Request], chats: &[&str]) -> bool {
    let drives_chat = |request: &&Request| {
        request.method().drives()
            && request.is_accepted()
            && request.thread().is_some_and(|thread| chats.contains(&thread))
    };
    let Some(last) = requests.iter().rposition(|request| request.proc == proc) else {
        return false;
    };
    let own = Vec::from_iter(requests.iter().filter(|request| request.proc == proc));
    let had = BTreeSet::from_iter(own.iter().copied().filter(drives_chat).map(Request::thread));
    let later =
        BTreeSet::from_iter(requests[last + 1..].iter().filter(drives_chat).map(Request::thread));
    // A server that the client has given its thread back to may wait in a pool.
    let is_pooled = own.iter().any(|request| request.method() == Method::Unsubscribe);
    !had.is_empty() && had.is_subset(&later) && !is_pooled
}
