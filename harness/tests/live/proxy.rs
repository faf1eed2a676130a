//! The `record` command between the reference client and real codex.

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Command, Stdio},
};

use codex_conform::client::Client;
use codex_conform::client::Endpoint;
use codex_conform::internal::{Codex, Environment};
use codex_projection::{Decision, Event, Phase, Projection, Recording, Reducer, Side};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{
    CODEX,
    client::{ASKS_THEN_REPLIES, asked, gist, start},
    stage,
};

fn through_proxy(stage: &Environment, file: &Path) -> Command {
    running(&CODEX.path, stage, file)
}

fn running(codex: &Path, stage: &Environment, file: &Path) -> Command {
    let (server, mut proxy) = (stage.server(), Command::new(env!("CARGO_BIN_EXE_codex-conform")));
    proxy.args(["record", "-o"]).arg(file).arg("--").arg(codex).args(server.get_args());
    proxy.env_clear().envs(server.get_envs().filter_map(|(name, value)| Some((name, value?))));
    proxy.current_dir(stage.workspace());
    proxy
}

/// The recording must give the rows that the live client had.
fn assert_recorded(file: &Path, live: &Projection) {
    let (recording, _) = Recording::parse(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(recording.header.codex, Some(CODEX.version.to_string()));
    let mut reducer = Reducer::for_recording(&recording.header);
    for record in &recording.records {
        reducer.apply(record);
    }
    let rows = |projection: &Projection| {
        let session = projection.sessions[0].clone();
        let messages: Vec<_> =
            session.messages.into_iter().map(|row| (row.id, row.status, row.text)).collect();
        (
            messages,
            session
                .approvals
                .into_iter()
                .map(|row| (row.id, row.state, row.decision))
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(rows(&reducer.projection()), rows(live));
}

#[tokio::test]
async fn a_session_on_stdio_is_recorded() {
    let stage = stage(ASKS_THEN_REPLIES).await;
    let file = stage.workspace().join("session.jsonl");
    let client = Client::connect(through_proxy(&stage, &file)).await.unwrap();
    let mut turn = client.submit(&start(&stage, &client).await, "Make the file.");
    client.answer(&asked(&mut turn).await, &Decision::Accept).unwrap();
    assert_eq!(gist(turn.outcome().await.unwrap()).1, Phase::Completed);
    assert_recorded(&file, &client.projection());
}

#[tokio::test]
async fn a_reconnect_on_either_kind_of_socket_is_recorded() {
    let folder = tempfile::tempdir().unwrap();
    for wanted in [Endpoint::ANY_PORT, Endpoint::Unix(folder.path().join("socket"))] {
        let stage = stage(ASKS_THEN_REPLIES).await;
        let file = stage.workspace().join("session.jsonl");
        let mut command = through_proxy(&stage, &file);
        let mut proxy =
            command.arg("--listen").arg(wanted.to_string()).stderr(Stdio::piped()).spawn().unwrap();
        let mut notices = BufReader::new(proxy.stderr.take().unwrap()).lines();
        let endpoint = notices.find_map(|line| {
            line.unwrap().split_once("the clients of ")?.1.parse::<Endpoint>().ok()
        });

        let mut client = Client::connect(endpoint.clone().unwrap()).await.unwrap();
        let thread = start(&stage, &client).await;
        let mut turn = client.submit(&thread, "Make the file.");
        let first = asked(&mut turn).await;
        // A connection that comes before the proxy has seen the last one end is another client.
        client.reconnect(Endpoint::Unix(folder.path().join("nobody"))).await.unwrap_err();
        while !std::fs::read_to_string(&file).unwrap().contains(r#""event":"close""#) {
            tokio::task::yield_now().await;
        }
        client.reconnect(endpoint.unwrap()).await.unwrap();
        let mut events = client.events();
        client.resume(&thread).unwrap();
        while !matches!(events.next().await.unwrap(), Event::Asked(again) if again.id == first.id) {
        }
        client.answer(&first, &Decision::Accept).unwrap();
        assert_eq!(gist(turn.outcome().await.unwrap()).1, Phase::Completed);

        kill_process(Pid::from_child(&proxy), Signal::TERM).unwrap();
        proxy.wait().unwrap();
        assert_recorded(&file, &client.projection());
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn settings_that_codex_is_given_and_gives_back_are_masked() {
    let stage = stage(ASKS_THEN_REPLIES).await;
    let file = stage.workspace().join("session.jsonl");
    let client = Client::connect(through_proxy(&stage, &file)).await.unwrap();
    let url = "http://sam:hush1@127.0.0.1:1/?any=hush2";
    let settings = json!({
        "mcp_servers.a": { "enabled": false, "command": "true", "args": ["--token", "hush3"], "env": { "A": "hush4" } },
        "mcp_servers.b": { "enabled": false, "url": url, "http_headers": { "B": "hush5" } },
        "model_providers.c": { "name": "c", "base_url": url, "query_params": { "c": "hush6" }, "experimental_bearer_token": "hush7" },
        "shell_environment_policy.set.D": "hush8",
    });
    let edits = settings.as_object().unwrap().iter();
    let edits =
        Vec::from_iter(edits.map(
            |(key, value)| json!({ "keyPath": key, "value": value, "mergeStrategy": "upsert" }),
        ));
    client.request("config/batchWrite", json!({ "edits": edits })).unwrap().result().await.unwrap();
    let read = client
        .request("config/read", json!({ "includeLayers": true }))
        .unwrap()
        .result()
        .await
        .unwrap();
    assert!((1..=8).all(|number| read.to_string().contains(&format!("hush{number}"))));
    client.start_thread(json!({ "config": settings })).await.unwrap();
    assert!(!std::fs::read_to_string(&file).unwrap().contains("hush"));
}

#[tokio::test]
async fn sigkill_of_the_proxy_ends_the_codex_behind_npms_launcher() {
    let modules = CODEX.path.ancestors().find(|folder| folder.ends_with("node_modules"));
    let launcher = modules.unwrap().join(".bin/codex");
    assert_eq!(Codex::at(&launcher).unwrap().path, CODEX.path.canonicalize().unwrap());

    let stage = stage(ASKS_THEN_REPLIES).await;
    let mut command = running(&launcher, &stage, &stage.workspace().join("session.jsonl"));
    // On a socket, codex keeps the proxy's stdout, which so closes when the last of them has ended.
    command.args(["--listen", "ws://127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut proxy = command.spawn().unwrap();
    let mut notices = BufReader::new(proxy.stderr.take().unwrap()).lines();
    let endpoint = notices
        .find_map(|line| line.unwrap().split_once("the clients of ")?.1.parse::<Endpoint>().ok());
    let _client = Client::connect(endpoint.unwrap()).await.unwrap();
    proxy.kill().unwrap();
    proxy.wait().unwrap();
    proxy.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
}

#[tokio::test]
async fn the_websocket_of_codexs_own_proxy_is_recorded_as_frames() {
    use futures_util::{SinkExt, StreamExt};

    let stage = stage(ASKS_THEN_REPLIES).await;
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("socket");
    let mut server = stage.server();
    server.arg("--listen").arg(Endpoint::Unix(socket.clone()).to_string());
    let _server = tokio::process::Command::from(server).kill_on_drop(true).spawn().unwrap();
    while tokio::net::UnixStream::connect(&socket).await.is_err() {
        tokio::task::yield_now().await;
    }
    let file = stage.workspace().join("session.jsonl");
    let mut proxy = tokio::process::Command::from(through_proxy(&stage, &file));
    proxy.args(["proxy", "--sock"]).arg(&socket).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut proxy = proxy.kill_on_drop(true).spawn().unwrap();
    let stdio = tokio::io::join(proxy.stdout.take().unwrap(), proxy.stdin.take().unwrap());
    let (mut link, _) = tokio_tungstenite::client_async("ws://localhost/", stdio).await.unwrap();

    let client = json!({ "clientInfo": { "name": "test", "version": "1" } });
    let login = json!({ "type": "apiKey", "apiKey": "hush-not-a-key" });
    for (method, params) in [("initialize", client), ("account/login/start", login)] {
        let request = json!({ "id": method, "method": method, "params": params });
        link.send(request.to_string().into()).await.unwrap();
        let response = format!(r#"{{"id":"{method}","result""#);
        while !link.next().await.unwrap().unwrap().to_text().unwrap().starts_with(&response) {}
    }
    let (recording, _) = Recording::parse(&std::fs::read(&file).unwrap()).unwrap();
    assert_eq!(recording.header.codex, Some(CODEX.version.to_string()));
    let mut sent = recording.records.iter();
    let login = sent.rfind(|record| matches!(record.frame(), Some((Side::Client, _)))).unwrap();
    assert_eq!(login.json().unwrap()["params"]["apiKey"], "[masked]");
    for command in ["lint", "show", "reduce"] {
        let output = Command::new(crate::BINARY).arg(command).arg(&file).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
