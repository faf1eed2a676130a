//! Reads what codex has of a thread, for the oracle, on a connection that the client never sees.

use anyhow::{Context, Result};
use codex_projection::Commands;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};

use super::processes::Processes;
use crate::protocol::Method;
use crate::protocol::connection::Connection;
use crate::protocol::payload::turns_of;

/// The turns of each thread. One that is gone has none.
pub async fn read(processes: &Processes, threads: &[String]) -> Result<Vec<Vec<Value>>> {
    if threads.is_empty() {
        return Ok(Vec::new());
    }
    let mut upstream = processes.connect_own().await?;
    let connection = &mut upstream.connection;
    let mut commands = Commands::new("history");
    ask(connection, commands.initialize("codex-conform", "0").frame).await?;
    let mut histories = Vec::new();
    for thread in threads {
        let params = json!({ "threadId": thread, "includeTurns": true });
        let request = commands.unchecked(Method::ThreadRead.name(), params);
        histories.push(turns_of(&ask(connection, request.frame).await?["result"]["thread"]));
    }
    Ok(histories)
}

async fn ask(connection: &mut Connection, request: String) -> Result<Value> {
    connection.outgoing.send(request).await?;
    loop {
        let frame = connection.incoming.next().await.context("codex exited")?;
        let frame: Value = serde_json::from_slice(&frame)?;
        if frame["method"].is_null() {
            return Ok(frame);
        }
    }
}
