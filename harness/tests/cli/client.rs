//! The reference client, on replays and on servers of a few lines of shell.

use std::process::Command;

use codex_conform::client::Client;
use codex_projection::{Decision, Event};
use serde_json::json;

use crate::BINARY;

fn replay(name: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(["replay", name]);
    command
}

#[tokio::test]
async fn a_turn_yields_nothing_of_an_unrelated_thread() {
    let client = Client::connect(replay("approval")).await.unwrap();
    let own = client.start_thread(json!({})).await.unwrap();
    let other = client.start_thread(json!({})).await.unwrap();
    let mut turn = client.submit(&own, "Make the file.");
    let approval = loop {
        if let Event::Asked(approval) = turn.next().await.unwrap() {
            break approval;
        }
    };
    client.submit(&other, "Something else.").outcome().await.unwrap();
    client.answer(&approval, &Decision::Accept).unwrap();

    let mut ended = Vec::new();
    while let Some(event) = turn.next().await {
        match event {
            Event::Changed { session, .. } => assert_eq!(session, own),
            Event::TurnEnded(turn) => ended.push(turn.thread),
            Event::Settled { .. } => panic!("only the other thread has sent a request since"),
            _ => {}
        }
    }
    assert_eq!(ended, [own]);
}

#[tokio::test]
async fn a_turn_yields_the_approvals_of_its_children() {
    let client = Client::connect(replay("child-approval")).await.unwrap();
    let thread = client.start_thread(json!({})).await.unwrap();
    let (mut turn, mut askers) = (client.submit(&thread, "Go."), Vec::new());
    while let Some(event) = turn.next().await {
        if let Event::Asked(approval) = event {
            client.answer(&approval, &Decision::Accept).unwrap();
            askers.push(approval.thread);
        }
    }
    assert!(askers.len() == 1 && askers[0] != thread, "{askers:?}");
}
