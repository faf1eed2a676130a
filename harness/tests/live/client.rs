use codex_conform::client::Client;
use codex_conform::client::Error;
use codex_conform::client::Turn;
use codex_conform::client::blocking;
use codex_conform::internal::Environment;
use codex_projection::{
    ApprovalRow, ApprovalState, CallError, Decision, Event, Outcome, Phase, Status, ThreadId,
};
use serde_json::{Value, json};

use crate::stage;

pub const ASKS_THEN_REPLIES: &str = "[exec: touch marker, say: It is made.]";

fn untrusted() -> Value {
    json!({ "approvalPolicy": "untrusted" })
}

pub async fn start(stage: &Environment, client: &Client) -> ThreadId {
    let thread = client.start_thread(untrusted()).await.unwrap();
    stage.model.assign_lane("main", &thread);
    thread
}

pub async fn asked(turn: &mut Turn) -> ApprovalRow {
    loop {
        if let Event::Asked(approval) = turn.next().await.unwrap() {
            return *approval;
        }
    }
}

pub fn gist(outcome: Outcome) -> (Status, Phase, Option<String>) {
    (outcome.input.status, outcome.turn.unwrap().phase, outcome.reply)
}

#[test]
fn the_blocking_call_and_the_observed_turn_have_one_outcome() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let milestones = |events: &[Event]| {
        let name = |event: &Event| match event {
            Event::Asked(_) => Some("asked"),
            Event::TurnEnded(_) => Some("ended"),
            _ => None,
        };
        events.iter().filter_map(name).collect::<Vec<_>>()
    };
    let observed = runtime.block_on(async {
        let stage = stage(ASKS_THEN_REPLIES).await;
        let client = Client::connect(stage.server()).await.unwrap();
        let thread = start(&stage, &client).await;
        let mut turn = client.submit(&thread, "Make the file.");
        assert_eq!(client.projection().sessions[0].messages[0].text, "Make the file.");
        let mut events = Vec::new();
        while let Some(event) = turn.next().await {
            if let Event::Asked(approval) = &event {
                client.answer(approval, &Decision::Accept).unwrap();
                assert!(matches!(
                    client.answer(approval, &Decision::Decline),
                    Err(Error::Command(_))
                ));
            }
            events.push(event);
        }
        (gist(turn.outcome().await.unwrap()), milestones(&events))
    });

    let stage = runtime.block_on(stage(ASKS_THEN_REPLIES));
    let client = blocking::Client::connect(stage.server()).unwrap();
    let thread = client.start_thread(untrusted()).unwrap();
    stage.model.assign_lane("main", &thread);
    let (outcome, events) =
        client.run_turn(&thread, "Make the file.", |_| Decision::Accept).unwrap();

    assert_eq!((gist(outcome), milestones(&events)), observed);
    assert_eq!(
        observed,
        ((Status::Completed, Phase::Completed, Some("It is made.".into())), vec!["asked", "ended"])
    );
    assert!(stage.workspace().join("marker").exists());
}

#[tokio::test]
async fn steered_input_settles_with_the_running_turn() {
    let stage = stage(ASKS_THEN_REPLIES).await;
    let client = Client::connect(stage.server()).await.unwrap();
    let thread = start(&stage, &client).await;
    let mut turn = client.submit(&thread, "Make the file.");
    let approval = asked(&mut turn).await;
    let mut steered = client.steer(&thread, "Be quick.").unwrap();
    while !matches!(steered.next().await.unwrap(), Event::Settled { .. }) {}
    client.answer(&approval, &Decision::Accept).unwrap();
    let (first, second) = (turn.outcome().await.unwrap(), steered.outcome().await.unwrap());
    assert_eq!((second.turn, second.input.status), (first.turn, Status::Completed));
}

#[tokio::test]
async fn an_interrupt_and_a_compaction_each_end_a_turn() {
    let stage = stage("[exec: touch marker, summary: Nothing was made.]").await;
    let client = Client::connect(stage.server()).await.unwrap();
    let thread = start(&stage, &client).await;
    let mut turn = client.submit(&thread, "Make the file.");
    asked(&mut turn).await;
    client.interrupt(&thread).unwrap();
    assert_eq!(gist(turn.outcome().await.unwrap()), (Status::Completed, Phase::Canceled, None));

    let mut events = client.events();
    client.compact(&thread).unwrap().result().await.unwrap();
    while !matches!(events.next().await.unwrap(), Event::TurnEnded(_)) {}
    let row = client.projection().sessions.remove(0).messages.pop().unwrap();
    assert_eq!((row.kind.as_str(), row.status), ("contextCompaction", Status::Completed));
}

#[tokio::test]
async fn a_dead_server_ends_every_wait_and_its_approval_is_redriven() {
    let stage = stage("[exec: touch marker, exec: touch marker, say: It is made.]").await;
    let mut client = Client::connect(stage.server()).await.unwrap();
    let thread = start(&stage, &client).await;
    let mut turn = client.submit(&thread, "Make the file.");
    let dead = asked(&mut turn).await;
    stage.kill_all();
    assert_eq!(gist(turn.outcome().await.unwrap()).1, Phase::Canceled);
    assert!(matches!(
        client.resume(&thread).unwrap().result().await,
        Err(Error::Call(CallError::Lost))
    ));

    client.reconnect(stage.server()).await.unwrap();
    let params = json!({ "threadId": thread, "approvalPolicy": "untrusted" });
    client.request("thread/resume", params).unwrap().result().await.unwrap();
    let mut turn = client.redrive(&dead).unwrap();
    let fresh = asked(&mut turn).await;
    assert!(client.answer(&dead, &Decision::Accept).is_err());
    client.answer(&fresh, &Decision::Accept).unwrap();
    assert_eq!(gist(turn.outcome().await.unwrap()).1, Phase::Completed);
    let states: Vec<_> =
        client.projection().sessions[0].approvals.iter().map(|row| row.state).collect();
    assert_eq!(states, [ApprovalState::Interrupted, ApprovalState::Resolved]);
}

#[tokio::test]
async fn refused_input_has_an_outcome_with_no_turn() {
    let stage = stage("[]").await;
    let client = Client::connect(stage.server()).await.unwrap();
    let outcome = client.submit(&"no-such-thread".into(), "Hello.").outcome().await.unwrap();
    assert_eq!((outcome.input.status, outcome.turn), (Status::Failed, None));
}
