//! Prints the projection of a recording.

use std::{collections::BTreeSet, path::Path};

use anyhow::Result;
use codex_projection::{Body, Reducer, recording::Entry};

use crate::platform::terminal;
use crate::protocol::clients::ensure_client;
use crate::protocol::reader;

pub fn print(file: &Path, client: Option<&str>) -> Result<()> {
    let mut reducer = Reducer::new();
    let mut clients = BTreeSet::new();
    reader::stream(file, |entry| {
        match entry {
            Entry::Header(header) => {
                let fresh = Reducer::for_recording(&header);
                reducer = client.into_iter().fold(fresh, Reducer::following);
            }
            Entry::Record { record, .. } => {
                if let Body::Open { client } = &record.body {
                    clients.insert(client.clone());
                }
                reducer.apply(&record);
            }
        }
        Ok(())
    })?;
    reducer.finish();

    let names: Vec<_> = clients.iter().map(String::as_str).collect();
    ensure_client(&names, client)?;
    if client.is_none() && names.len() > 1 {
        let names = names.join(", ");
        terminal::note(format!("note: this is the first client's view; --client takes: {names}"));
    }
    Ok(terminal::say(serde_json::to_string_pretty(&reducer.projection())?)?)
}
