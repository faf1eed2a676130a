use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use assert_cmd::prelude::*;
use codex_conform::client::Endpoint;
use codex_conform::client::blocking::Client;
use codex_projection::Decision;
use predicates::str::contains;
use serde_json::{Value, json};

use crate::{Peer, TestFolder, handshake_status, recorded};

const HELLO: &str = "Hello from the model.";

pub fn replay(dir: &TestFolder, args: &[&str]) -> Peer {
    Peer::spawn(dir.command(&[&["replay"], args].concat()))
}

/// The server, and the URL that it listens on.
pub fn listening(dir: &TestFolder, args: &[&str], url: &str) -> (Child, String) {
    let mut command = dir.command(&[&["replay"], args, &["--listen", url]].concat());
    let mut server = command.stderr(Stdio::piped()).spawn().unwrap();
    let notice = BufReader::new(server.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (server, notice.split_once("listening on: ").unwrap().1.into())
}

fn reply_at(url: &str) -> Option<String> {
    let client = Client::connect(url.parse::<Endpoint>().unwrap()).unwrap();
    let thread = client.start_thread(json!({})).unwrap();
    client.run_turn(&thread, "Go.", |_| Decision::Accept).unwrap().0.reply
}

fn report(dir: &TestFolder) -> Vec<Value> {
    dir.read("report").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn it_takes_the_command_line_of_codex() {
    let dir = TestFolder::new();
    dir.run(&["replay", "plain-turn", "--", "--version"]).success().stdout("codex-cli 0.142.5\n");
    dir.run(&["replay", "plain-turn", "--codex-version", "0.177.3", "--", "-V"])
        .stdout("codex-cli 0.177.3\n");
    dir.run(&["replay", "plain-turn", "login"]).code(2).stderr(contains("not for `login`"));

    let args = ["plain-turn", "-c", "a=b", "app-server", "-c", "c=d", "--listen", "stdio://"];
    let mut client = replay(&dir, &args).greet();
    let thread = client.start_thread();
    client.say(&thread, "Hi.");
    assert_eq!(client.reply(), HELLO);
    client.leave().assert().success().stderr("");
}

#[test]
fn a_failed_turn_reads_back_as_that_version_of_codex_has_it() {
    for (codex, status) in [("0.142.5", "completed"), ("0.177.3", "failed")] {
        let args = ["failed-turn", "--codex-version", codex];
        let mut client = replay(&TestFolder::new(), &args).greet();
        let thread = client.start_thread();
        client.say(&thread, "Answer.");
        client.wait("turn/completed");
        // No read was recorded here. `snapshot-misreports-failure` shows what real codex does.
        let read = client.call("thread/read", json!({ "threadId": thread, "includeTurns": true }));
        assert_eq!(read["result"]["thread"]["turns"][0]["status"], status, "{read}");
    }
}

#[test]
fn it_echoes_the_clients_own_words_and_honours_an_opt_out() {
    let client = replay(&TestFolder::new(), &["plain-turn"]);
    let unwanted = "item/agentMessage/delta";
    let mut client = client.greet_with(json!({ "optOutNotificationMethods": [unwanted] }));
    let started = client.call("thread/start", json!({ "cwd": "/my/project" }));
    let thread = &started["result"]["thread"];
    assert_eq!(thread["cwd"], "/my/project");
    let input = json!([{ "type": "text", "text": "My words." }]);
    let turn = json!({ "threadId": thread["id"], "input": input, "clientUserMessageId": "mine" });
    client.call("turn/start", turn);
    assert_eq!(client.reply(), HELLO);

    let echo = client.last_item("userMessage");
    assert_eq!([&echo["content"][0]["text"], &echo["clientId"]], ["My words.", "mine"]);
    assert!(client.heard.iter().all(|frame| frame["method"] != unwanted));
}

#[test]
fn housekeeping_and_a_side_thread_are_answered_though_they_were_not_recorded() {
    let mut client = replay(&TestFolder::new(), &["plain-turn"]).greet();
    for method in ["account/read", "config/read", "model/list", "skills/list"] {
        assert!(client.call(method, json!({}))["result"].is_object(), "{method}");
    }
    let (main, side) = (client.start_thread(), passing_thread(&mut client));
    assert_ne!(main, side);
    client.say(&side, "Make a title.");
    assert!(client.reply().as_str().unwrap().contains("title"));
    client.say(&main, "Hi.");
    assert_eq!(client.reply(), HELLO);
    client.leave().assert().success();
}

#[test]
fn a_prompt_gets_its_own_turn_whichever_thread_was_started_first() {
    let mut client = replay(&TestFolder::new(), &["plain-turn"]).greet();
    let (_, second) = (client.start_thread(), client.start_thread());
    client.say(&second, "Say hello.");
    assert_eq!(client.reply(), HELLO);
    assert_eq!(client.heard.last().unwrap()["params"]["threadId"], second);
}

fn passing_thread(client: &mut Peer) -> Value {
    client.call("thread/start", json!({ "ephemeral": true }))["result"]["thread"]["id"].take()
}

#[test]
fn a_passing_thread_that_comes_first_does_not_use_up_the_recorded_turn() {
    for side_job in [None, Some("Write a title for: Say hello."), Some("Résume ce fil.")] {
        let mut client = replay(&TestFolder::new(), &["plain-turn"]).greet();
        let side = passing_thread(&mut client);
        let side_turn = side_job.map(|prompt| {
            client.say(&side, prompt);
            client.wait("turn/completed")["params"]["turn"]["id"].take()
        });
        let main = client.start_thread();
        assert_ne!(main, side);
        client.say(&main, "In my own words: Say hello.");
        assert_eq!(client.reply(), HELLO);
        let end = &client.heard.last().unwrap()["params"];
        assert_eq!(end["threadId"], main);
        assert_ne!(Some(&end["turn"]["id"]), side_turn.as_ref());
    }
}

#[test]
fn a_side_job_is_told_by_its_output_schema_and_never_by_its_words() {
    let mut client = replay(&TestFolder::new(), &["plain-turn"]).greet();
    let side = passing_thread(&mut client);
    let input =
        json!([{ "type": "text", "text": "Say hello." }, { "type": "text", "text": "Name it." }]);
    client.call(
        "turn/start",
        json!({ "threadId": side, "input": input, "outputSchema": { "type": "object" } }),
    );
    assert!(client.reply().as_str().unwrap().starts_with('{'));

    let main = passing_thread(&mut client);
    client.say(&main, "Fix the title of the page.");
    assert_eq!(client.reply(), HELLO);
    assert_eq!(client.heard.last().unwrap()["params"]["threadId"], main);
}

#[test]
fn the_place_outlasts_a_kill_for_a_read_and_for_a_resume() {
    let dir = TestFolder::new();
    let args = ["rollback", "--state", "state", "--pace", "steady"];
    let mut first = replay(&dir, &args).greet();
    let thread = first.start_thread();
    first.say(&thread, "One.");
    assert_eq!(first.reply(), "Kept.");
    first.kill();

    let mut second = replay(&dir, &args).greet();
    for method in ["thread/read", "thread/resume"] {
        let history = second.call(method, json!({ "threadId": thread, "includeTurns": true }));
        assert_eq!(history["result"]["thread"]["turns"][0]["items"][1]["text"], "Kept.");
    }
    second.say(&thread, "Two.");
    assert_eq!(second.reply(), "Undone.");
}

#[test]
fn on_a_socket_a_recorded_exit_ends_a_process_that_has_a_successor() {
    let dir = TestFolder::new();
    let (mut server, url) =
        listening(&dir, &["exit-after-completion", "--state", "state"], "ws://127.0.0.1:0");
    assert_eq!(reply_at(&url).as_deref(), Some(HELLO));
    assert!(server.wait().unwrap().success());
    dir.run(&["replay", "approval", "--listen", "127.0.0.1:0"]).code(2).stderr(contains("ws://"));
}

#[test]
fn another_decision_ends_the_replay_with_its_line_unless_it_is_to_keep_going() {
    let dir = TestFolder::new();
    dir.write("session.jsonl", recorded("command-accepted"));
    let decline = |flags: &[&str]| {
        let mut client = replay(&dir, &[&["session.jsonl"], flags].concat()).greet();
        let thread = client.start_thread();
        client.say(&thread, "Go.");
        client.decide("decline");
        client
    };
    let line = recorded("command-accepted").lines().position(|line| line.contains("\"decision\""));
    let line = line.unwrap() + 1;
    decline(&["--report", "report"])
        .outlast()
        .assert()
        .code(1)
        .stderr(contains(format!("line {line}: ")))
        .stderr(contains("with decline, and the recording with accept"));
    assert_eq!(
        [&report(&dir)[0]["kind"], &report(&dir)[0]["line"]],
        [&json!("decision"), &json!(line)]
    );

    assert_eq!(decline(&["--keep-going"]).reply(), "It is made.");
}

#[test]
fn an_unmatched_request_gets_an_error_and_a_wait_is_never_silent() {
    let dir = TestFolder::new();
    let mut client = replay(&dir, &["approval", "--timeout", "1", "--report", "report"]).greet();
    // To ask for a method that codex lacks is not to leave the recording.
    client.call("future/request", json!({}));
    let thread = client.start_thread();
    client.say(&thread, "Go.");
    client.wait("item/commandExecution/requestApproval");
    let refusal = client.say(&thread, "Go faster.");
    assert!(refusal["error"]["message"].as_str().unwrap().contains("no answer to turn/start"));
    client.outlast().assert().code(1).stderr(contains("when the client answers item/command"));
    let kinds: Vec<_> = report(&dir).iter().map(|departure| departure["kind"].clone()).collect();
    assert_eq!(kinds, ["refused", "unmatched", "stall"]);
}

#[test]
fn a_fault_fires_once_and_the_next_process_goes_on_after_it() {
    let dir = TestFolder::new();
    let args = ["reconnect-interrupted-approval", "--state", "state"];
    let mut first = replay(&dir, &args).greet();
    let thread = first.start_thread();
    first.say(&thread, "Go.");
    let status = first.outlast().status;
    #[cfg(unix)]
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(9));
    #[cfg(windows)]
    assert_eq!(status.code(), Some(128 + 9));

    let mut second = replay(&dir, &args).greet();
    let resumed = second.call("thread/resume", json!({ "threadId": thread }));
    assert_eq!(resumed["result"]["thread"]["turns"][0]["status"], "interrupted");
    second.say(&thread, "Again.");
    second.decide("accept");
    assert_eq!(second.reply(), "The file is made.");
    second.leave().assert().success();
}

#[test]
fn a_client_that_starts_afresh_after_a_fault_gets_its_turn() {
    let dir = TestFolder::new();
    let start = || {
        let mut client = replay(&dir, &["exit-before-response", "--state", "state"]).greet();
        let turn = json!({ "threadId": client.start_thread(), "input": [] });
        client.send(json!({ "id": 9, "method": "turn/start", "params": turn }));
        client
    };
    start().outlast().assert().code(101);
    assert_eq!(start().reply(), "A whole thought.");
}

#[test]
fn a_log_of_the_servers_side_alone_replays() {
    let dir = TestFolder::new();
    let whole = recorded("plain-turn");
    let lines = whole.lines().filter(|line| !line.contains(r#""from":"client""#));
    dir.write("half.jsonl", lines.collect::<Vec<_>>().join("\n"));
    let mut client = replay(&dir, &["half.jsonl", "--pace", "recorded"]).greet();
    let thread = client.start_thread();
    client.say(&thread, "Hi.");
    assert_eq!(client.reply(), HELLO);
}

#[test]
fn a_long_recording_is_played_whole_and_a_late_fault_in_it_is_still_an_error() {
    let (dir, whole) = (TestFolder::new(), recorded("plain-turn"));
    let delta = whole.lines().find(|line| line.contains("item/agentMessage/delta")).unwrap();
    let long = whole.replacen(delta, &[delta; 5000].join("\n"), 1);
    dir.write("long.jsonl", &long);
    let capabilities = json!({ "optOutNotificationMethods": ["turn/started"] });
    let mut client = replay(&dir, &["long.jsonl"]).greet_with(capabilities);
    let thread = client.start_thread();
    client.say(&thread, "Hi.");
    assert_eq!(client.reply(), HELLO);
    let count =
        |method: &str| client.heard.iter().filter(|frame| frame["method"] == method).count();
    assert!(count("item/agentMessage/delta") > 5000);
    assert_eq!(count("turn/started"), 0);
    client.leave().assert().success().stderr("");

    dir.write("broken.jsonl", format!("{long}no record\n{delta}\n"));
    let line = long.lines().count() + 1;
    dir.run_with(&["replay", "broken.jsonl"], "").code(2).stderr(contains(format!("line {line}")));
}

#[test]
fn it_serves_clients_on_either_kind_of_socket_and_no_web_page() {
    let dir = TestFolder::new();
    let local = cfg!(unix).then(|| format!("unix://{}", dir.path("socket").display()));
    for url in ["ws://127.0.0.1:0".into()].into_iter().chain(local) {
        let (mut server, url) = listening(&dir, &["approval"], &url);
        for _ in 0..2 {
            assert_eq!(reply_at(&url).as_deref(), Some("It is made."));
        }
        if let Some(address) = url.strip_prefix("ws://") {
            assert!(handshake_status(address, "Origin: http://localhost").contains("403"));
        }
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process};
            kill_process(Pid::from_child(&server), Signal::TERM).unwrap();
        }
        #[cfg(windows)]
        server.kill().unwrap();
        assert_eq!(server.wait().unwrap().success(), cfg!(unix));
    }
    dir.run(&["replay", "approval", "--listen", "ws://0.0.0.0:0"])
        .code(2)
        .stderr(contains("only a loopback address"));
}

#[test]
fn a_read_gives_each_thread_its_own_parent_and_its_own_turns() {
    let mut client = replay(&TestFolder::new(), &["grandchild"]).greet();
    let root = client.start_thread();
    client.say(&root, "Go.");
    let mut ended = [(); 3].map(|()| client.wait("turn/completed")["params"]["threadId"].take());
    ended.sort_by_key(Value::to_string);
    // The corpus numbers ids by name: ant, egg, main.
    let [child, grandchild, _] = &ended;
    for (thread, parent, reply) in [
        (&root, &Value::Null, "Root speaks."),
        (child, &root, "Child speaks."),
        (grandchild, child, "Grandchild speaks."),
    ] {
        let read = client.call("thread/read", json!({ "threadId": thread, "includeTurns": true }));
        let read = &read["result"]["thread"];
        assert_eq!([&read["id"], &read["parentThreadId"]], [thread, parent]);
        assert_eq!(read["turns"][0]["items"].as_array().unwrap().last().unwrap()["text"], reply);
    }
}
