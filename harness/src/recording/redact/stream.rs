//! Text that came in pieces, which only means something as a whole.

use std::collections::HashMap;

use codex_projection::recording::rewrite::Kind;
use codex_projection::{Body, Frame, Record};

use crate::protocol::Method;
use crate::protocol::payload::tree;

/// Each piece, and the index of its record.
pub(super) type Stream = Vec<(usize, String)>;

/// The deltas of each item to each client, and the lines of each process's stderr.
pub(super) fn streams(records: &[Record<'_>]) -> Vec<Stream> {
    let mut places = HashMap::new();
    let mut streams = Vec::new();
    let mut clients = HashMap::new();
    for (at, record) in records.iter().enumerate() {
        if let Body::Open { client } = &record.body {
            clients.insert(record.conn, &**client);
        }
        let (key, piece) =
            match (&record.body, record.frame().map(|(_, bytes)| Frame::parse(bytes))) {
                (Body::Stderr(line), _) => {
                    (record.proc.to_string(), String::from_utf8_lossy(line).into_owned() + "\n")
                }
                (_, Some(Ok(Frame::Notification { method, params })))
                    if Method::of(&method).streams() =>
                {
                    let params = tree(params);
                    let Some(piece) = params["delta"].as_str() else { continue };
                    let ids = ["threadId", "turnId", "itemId", "summaryIndex", "contentIndex"]
                        .map(|key| params[key].to_string());
                    (
                        format!("{:?} {method} {}", clients.get(&record.conn), ids.concat()),
                        piece.into(),
                    )
                }
                _ => continue,
            };
        let place = *places.entry(key).or_insert(streams.len());
        streams.resize_with(streams.len().max(place + 1), Vec::new);
        streams[place].push((at, piece));
    }
    streams
}

/// Gives a record of a stream another piece.
pub(super) fn put(record: &mut Record<'_>, piece: String) {
    match &mut record.body {
        Body::Stderr(line) => *line = piece.trim_end_matches('\n').as_bytes().to_vec().into(),
        _ => record.rewrite(|token| {
            let is_piece = token.kind == Kind::String && token.path == ["params", "delta"];
            if is_piece { Some(piece.clone()) } else { None }
        }),
    }
}
