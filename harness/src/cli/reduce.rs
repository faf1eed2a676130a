use std::{collections::BTreeSet, path::PathBuf, process::ExitCode};

use anyhow::Result;
use codex_projection::{Body, Reducer, recording::Entry};

use crate::{judge, reader, terminal};

/// Print the projection of a recording as JSON
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  codex-conform reduce session.jsonl | jq '.sessions[].messages[].text'"
)]
pub struct Args {
    /// The recording, or - for standard input
    file: PathBuf,
    /// Whose view to fold [default: the first client to connect]
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut reducer = Reducer::new();
    let mut clients = BTreeSet::new();
    reader::stream(&args.file, |entry| {
        match entry {
            Entry::Header(header) => {
                let fresh = Reducer::for_recording(&header);
                reducer =
                    args.client.iter().fold(fresh, |reducer, client| reducer.following(client));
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
    judge::ensure_client(&names, args.client.as_deref())?;
    if args.client.is_none() && names.len() > 1 {
        let names = names.join(", ");
        terminal::note(format!("note: this is the first client's view; --client takes: {names}"));
    }
    terminal::say(serde_json::to_string_pretty(&reducer.projection())?)?;
    Ok(ExitCode::SUCCESS)
}
