//! The reference client, on replays and on servers of a few lines of shell.

use std::{process::Command, time::Duration};

use codex_conform::client::{Client, Error, Options, blocking};
use codex_projection::{Decision, Event};
use serde_json::{Value, json};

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

/// A server that shakes hands, keeps the client's `initialize` in `$hello`, and goes on with `rest`.
fn server(rest: &str) -> Command {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!(r#"read -r hello; echo '{{"id":1,"result":{{}}}}'; read -r _; {rest}"#),
    ]);
    command
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn it_gives_its_own_name_and_sends_a_method_that_no_schema_has() {
    let echo = r#"read -r call; printf '{"id":2,"result":[%s,%s]}\n' "$hello" "$call""#;
    let options = Options::default().client_info("my-editor", "3.1");
    let client = blocking::Client::connect_with(server(echo), options).unwrap();
    let heard = client.call("future/thing", json!({ "level": 1 })).unwrap();
    assert_eq!(heard[0]["params"]["clientInfo"], json!({ "name": "my-editor", "version": "3.1" }));
    assert_eq!(heard[1], json!({ "id": 2, "method": "future/thing", "params": { "level": 1 } }));
}

#[tokio::test]
#[cfg_attr(windows, ignore = "it needs sh")]
async fn a_silent_server_times_out_every_kind_of_wait() {
    let options = Options::default().timeout(Duration::from_secs(1));
    let mut mute = Command::new("sleep");
    mute.arg("600");
    assert!(matches!(Client::connect_with(mute, options.clone()).await, Err(Error::TimedOut)));

    let client = Client::connect_with(server("exec sleep 600"), options).await.unwrap();
    assert!(matches!(client.start_thread(json!({})).await, Err(Error::TimedOut)));
    assert!(matches!(client.submit(&"T".into(), "Hi.").outcome().await, Err(Error::TimedOut)));
}

#[tokio::test]
#[cfg_attr(windows, ignore = "a thread reads the pipe, which keeps tokio's clock from jumping")]
async fn the_time_that_a_user_takes_over_an_approval_does_not_count() {
    let limit = Duration::from_secs(60);
    let client =
        Client::connect_with(replay("approval"), Options::default().timeout(limit)).await.unwrap();
    let mut turn = client.submit(&client.start_thread(json!({})).await.unwrap(), "Go.");
    let approval = loop {
        if let Event::Asked(approval) = turn.next().await.unwrap() {
            break approval;
        }
    };
    // From here the clock jumps to each timer, so nothing sleeps.
    tokio::time::pause();
    assert!(tokio::time::timeout(limit * 5, turn.outcome()).await.is_err());
    tokio::time::resume();
    client.answer(&approval, &Decision::Accept).unwrap();
    assert_eq!(turn.outcome().await.unwrap().reply.unwrap(), "It is made.");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_token_refresh_is_answered_by_the_hook_and_refused_without_one() {
    let asks = r#"read -r _
        echo '{"id":0,"method":"account/chatgptAuthTokens/refresh","params":{"reason":"unauthorized"}}'
        read -r answer; printf '{"id":2,"result":%s}\n' "$answer""#;
    let answer = |options| {
        blocking::Client::connect_with(server(asks), options)
            .unwrap()
            .call("model/list", json!({}))
            .unwrap()
    };
    let renew = async |params: Value| {
        Some(json!({ "accessToken": params["reason"], "chatgptAccountId": "a" }))
    };
    assert_eq!(
        answer(Options::default().on_token_refresh(renew))["result"]["accessToken"],
        "unauthorized"
    );
    assert_eq!(
        answer(Options::default().on_token_refresh(async |_| None))["error"]["code"],
        -32603
    );
    assert_eq!(answer(Options::default())["error"]["code"], -32601);
}

#[tokio::test]
#[cfg(unix)]
async fn it_says_how_its_server_exited() {
    use std::os::unix::process::ExitStatusExt;

    for (end, code, signal) in [("exit 7", Some(7), None), ("kill -9 $$", None, Some(9))] {
        let client = Client::connect(server(&format!("read -r _; {end}"))).await.unwrap();
        assert_eq!(client.exit_status(), None);
        assert!(matches!(client.start_thread(json!({})).await, Err(Error::Call(_))));
        let status = client.exit_status().unwrap();
        assert_eq!((status.code(), status.signal()), (code, signal));
    }
}

/// A server's lines that read a request, and send these frames.
fn then(frames: &[Value]) -> String {
    let sent = frames.iter().map(|frame| format!("echo '{frame}'; "));
    format!("read -r _; {}", sent.collect::<String>())
}

fn refusal(id: u64, message: &str) -> Value {
    json!({ "id": id, "error": { "code": -32600, "message": message } })
}

#[tokio::test]
#[cfg_attr(windows, ignore = "it needs sh")]
async fn queued_input_has_its_turn_though_codex_has_no_queue_and_has_closed_the_thread() {
    let opened = |id: u64| json!({ "id": id, "result": { "thread": { "id": "T" } } });
    let turn = json!({ "id": "u", "status": "completed" });
    let ended = json!({ "method": "turn/completed", "params": { "threadId": "T", "turn": turn } });
    let script = [
        then(&[opened(2)]),
        then(&[refusal(3, "Invalid request: unknown variant")]),
        then(&[refusal(3, "thread not found: T")]),
        then(&[opened(4)]),
        then(&[json!({ "id": 3, "result": { "turn": { "id": "u" } } }), ended]),
    ];
    let client = Client::connect(server(&(script.concat() + "read -r _"))).await.unwrap();
    let thread = client.start_thread(json!({})).await.unwrap();
    let outcome = client.queue(&thread, "Next.").outcome().await.unwrap();
    assert_eq!((&*outcome.turn.unwrap().id, &*outcome.input.text), ("u", "Next."));
}

#[tokio::test]
#[cfg_attr(windows, ignore = "it needs sh")]
async fn queued_input_fails_with_the_reason_why_its_thread_cannot_be_resumed() {
    let script = [
        then(&[refusal(3, "thread T already has an active writer")]),
        then(&[refusal(2, "thread not found: T")]),
    ];
    let client = Client::connect(server(&(script.concat() + "read -r _"))).await.unwrap();
    let error = client.queue(&"T".into(), "Next.").outcome().await.unwrap_err();
    assert!(error.to_string().contains("active writer"), "{error}");
}
