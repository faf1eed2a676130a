//! The driver of the reference client, with every capability. `codex-conform driver` runs it.

use std::{env, process::Command, time::Duration};

use anyhow::{Context, Result};
use codex_conform::client::{Client, Events, Options};
use codex_projection::{Decision, Event, Phase, Status, ThreadId};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> Result<()> {
    let file =
        env::var("CONFORM_RESULT").context("a driver is for `codex-conform check` to run")?;
    let (status, text) = run().await.unwrap_or_else(|error| ("error", error.to_string()));
    Ok(std::fs::write(file, json!({ "status": status, "text": text }).to_string())?)
}

async fn run() -> Result<(&'static str, String)> {
    let mut codex = Command::new(env::var("CODEX_BIN")?);
    codex.arg("app-server");
    let mut options = Options::default();
    if let Ok(deadline) = env::var("CONFORM_DEADLINE_MS")
        && let Ok(ms) = deadline.parse()
    {
        options = options.timeout(Duration::from_millis(ms));
    }
    let client = Client::connect_with(codex, options).await?;
    let task = env::var("CONFORM_TASK")?;
    let events = client.events();

    let thread: ThreadId = match &*task {
        "rejoin" => env::var("CONFORM_THREAD")?.as_str().into(),
        _ => client.start_thread(json!({})).await?,
    };
    if task == "rejoin" {
        client.resume(&thread)?.result().await?;
        follow_turn(&client, &thread, &task, events).await?;
    } else {
        let mut turn = client.submit(&thread, &env::var("CONFORM_PROMPT")?);
        tokio::select! {
            followed = follow_turn(&client, &thread, &task, events) => followed?,
            // Input that is refused or lost has an outcome, and no turn.
            outcome = turn.outcome() => drop(outcome?),
        }
    }
    if task == "resume" {
        client.resume(&thread)?.result().await?;
    }

    let session = client.changes(&thread, Default::default()).context("there is no session")?;
    let status =
        match session.turns.iter().rfind(|turn| turn.thread == thread).map(|turn| turn.phase) {
            Some(Phase::Completed) => "completed",
            Some(Phase::Failed) => "failed",
            Some(Phase::Canceled) => "interrupted",
            _ => "error",
        };
    let replies = session.messages.into_iter().filter(|row| {
        let is_answer = ["agentMessage", "plan"].contains(&&*row.kind)
            && json!(row.detail)["phase"] != "commentary";
        row.thread == thread && is_answer && row.status == Status::Completed
    });
    Ok((status, replies.map(|row| row.text).collect::<Vec<_>>().join("\n")))
}

/// Accepts approvals, and interrupts or steers once, until the thread's turn ends.
async fn follow_turn(
    client: &Client,
    thread: &ThreadId,
    task: &str,
    mut events: Events,
) -> Result<()> {
    let mut is_due = true;
    while let Some(event) = events.next().await {
        match event {
            // It may have been resolved since.
            Event::Asked(approval) => drop(client.answer(&approval, &Decision::Accept)),
            Event::TurnEnded(turn) if turn.thread == *thread => break,
            Event::Changed { .. } if is_due && task == "interrupt" => {
                is_due = client.interrupt(thread).is_err()
            }
            Event::Changed { .. } if is_due && task == "steer" => {
                let session = client.changes(thread, Default::default());
                if session.is_some_and(|session| !session.turns.is_empty()) {
                    client.submit(thread, &env::var("CONFORM_FOLLOW_UP")?);
                    is_due = false;
                }
            }
            _ => {}
        }
    }
    Ok(())
}
