//! The replay takes what published clients do, refuses what codex refuses, and accuses nobody of its own errors.
//!
//! Each error's words, and each order of frames, is that of real codex.

use serde_json::{Value, json};

use crate::check::{NAIVE, TURN};
use crate::replay::replay;
use crate::{BINARY, Peer, TestFolder, project_file};

const OLD: &str = "0.142.5";
const NEW: &str = "0.177.3";
const HELLO: &str = "Hello from the model.";

/// A process of a replay whose state is in `dir`.
fn connect(dir: &TestFolder, scenario: &str, codex: &str) -> Peer {
    let args = [scenario, "--codex-version", codex, "--state", "state", "--timeout", "5"];
    replay(dir, &args).greet_with(json!({ "experimentalApi": true }))
}

/// A client, and its thread, which has had the first turn of `scenario`.
fn after_turn(dir: &TestFolder, scenario: &str, codex: &str) -> (Peer, Value) {
    let mut client = connect(dir, scenario, codex);
    let thread = client.start_thread();
    client.say(&thread, "One.");
    client.reply();
    (client, thread)
}

fn result(mut response: Value) -> Value {
    assert!(response["result"].is_object(), "{response}");
    response["result"].take()
}

#[track_caller]
fn assert_refused(response: &Value, why: &str) {
    let message = response["error"]["message"].as_str().unwrap_or_default();
    assert!(message.contains(why), "{response:.300} lacks {why:?}");
}

fn about(client: &mut Peer, method: &str, thread: &Value) -> Value {
    client.call(method, json!({ "threadId": thread }))
}

fn queue(client: &mut Peer, thread: &Value, text: &str) -> Value {
    let input = json!([{ "type": "text", "text": text }]);
    let params = json!({ "threadId": thread, "input": input, "clientUserMessageId": text });
    client.call("thread/queue/add", params)
}

fn queued(client: &mut Peer, thread: &Value) -> Vec<Value> {
    let list = result(about(client, "thread/queue/list", thread));
    list["data"].as_array().unwrap().iter().map(|one| one["input"][0]["text"].clone()).collect()
}

/// The report's entry for one case, on a replay. `args` begin with the case's name.
fn check(codex: &str, args: &[&str], script: &str) -> Value {
    let dir = TestFolder::new();
    dir.write("driver.sh", script);
    let flags = ["check", "--codex-version", codex, "--timeout", "3", "--json", "report.json"];
    dir.run(&[&flags[..], args, &["--", "sh", "driver.sh"]].concat());
    let report: Value = serde_json::from_str(&dir.read("report.json")).unwrap();
    report["cases"].as_array().unwrap().iter().find(|case| case["name"] == args[0]).unwrap().clone()
}

#[track_caller]
fn assert_verdict(case: &Value, verdict: &str) {
    assert_eq!(case["verdict"], verdict, "{case:#}");
}

#[track_caller]
fn assert_fails(case: &Value, rule: &str, why: &str) {
    assert_eq!([&case["verdict"], &case["rule"]], ["fail", rule], "{case:#}");
    assert!(case["detail"].as_str().unwrap().contains(why), "{case:#}");
}

/// The reference app, with `sed` applied to what it sends to codex.
fn app_with(edit: &str) -> String {
    format!(
        r#"filter=$CODEX_HOME/filter
cat > "$filter.sed" <<'END'
{edit}
END
printf '#!/bin/bash\nexec "%s" "$@" < <(sed -u -E -f "%s.sed")\n' "$CODEX_BIN" "$filter" > "$filter"
chmod +x "$filter"
CODEX_BIN=$filter exec '{BINARY}' driver --app"#
    )
}

/// A one-turn driver that sends these frames before its `thread/start`.
fn driver_sending(frames: &[Value]) -> String {
    let frames: String = frames.iter().map(|frame| format!("'{frame}' ")).collect();
    TURN.replace(r#"'{"id":2,"#, &format!(r#"{frames}'{{"id":2,"#)) + NAIVE
}

#[test]
fn queued_input_starts_the_recorded_turn() {
    let mut client = connect(&TestFolder::new(), "plain-turn", NEW);
    let thread = client.start_thread();
    let added = result(queue(&mut client, &thread, "Mine."));
    assert_eq!(added["queuedSubmission"]["clientUserMessageId"], "Mine.");
    assert_eq!(client.reply(), HELLO);
    assert_eq!(client.last_item("userMessage")["clientId"], "Mine.");
    assert!(client.leave().status.success());
}

#[test]
fn the_queue_waits_for_a_resume_and_can_be_changed_meanwhile() {
    let dir = TestFolder::new();
    let (first, thread) = after_turn(&dir, "thread-is-filed", NEW);
    first.leave();

    let mut second = connect(&dir, "thread-is-filed", NEW);
    let [one, other] = ["Drop me.", "Keep me."]
        .map(|text| result(queue(&mut second, &thread, text))["queuedSubmission"]["id"].take());
    let order = json!({ "threadId": thread, "queuedSubmissionIds": [other, one] });
    result(second.call("thread/queue/reorder", order));
    assert_eq!(queued(&mut second, &thread), ["Keep me.", "Drop me."]);
    let input = json!([{ "type": "text", "text": "Changed." }]);
    let update = json!({ "threadId": thread, "queuedSubmissionId": other, "input": input });
    result(second.call("thread/queue/update", update));
    second.call("thread/queue/delete", json!({ "threadId": thread, "queuedSubmissionId": one }));
    second.leave();

    let mut third = connect(&dir, "thread-is-filed", NEW);
    assert_eq!(queued(&mut third, &thread), ["Changed."]);
    result(about(&mut third, "thread/resume", &thread));
    assert_eq!(third.reply(), "Second reply.");
    assert_eq!(third.last_item("userMessage")["content"][0]["text"], "Changed.");
    assert!(queued(&mut third, &thread).is_empty());
}

#[test]
fn after_a_stop_the_queue_waits_to_be_started() {
    let mut client = connect(&TestFolder::new(), "stopped-with-a-card-open", NEW);
    let thread = client.start_thread();
    client.say(&thread, "Go.");
    assert_eq!(client.wait("turn/completed")["params"]["turn"]["status"], "interrupted");
    result(queue(&mut client, &thread, "Next."));
    result(queue(&mut client, &thread, "Last."));
    assert_eq!(queued(&mut client, &thread), ["Next.", "Last."]);

    let next = result(about(&mut client, "thread/queue/start", &thread))["turn"]["id"].take();
    assert_eq!(client.wait("turn/started")["params"]["turn"]["id"], next);
    assert_eq!(client.wait("item/completed")["params"]["item"]["clientId"], "Next.");
    let card = client.wait("item/commandExecution/requestApproval");
    assert_refused(&about(&mut client, "thread/queue/start", &thread), "active or pending turn");
    client.send(json!({ "id": card["id"], "result": { "decision": "accept" } }));
    assert_eq!(client.reply(), "It is made.");
    // That turn was not stopped, so the queue goes on by itself.
    assert_eq!(client.wait("item/completed")["params"]["item"]["clientId"], "Last.");
}

#[test]
fn a_recorded_queue_is_played_to_a_client_that_uses_it_too() {
    let args =
        ["turn-from-the-queue", "--codex-version", NEW, "--client", "other", "--timeout", "5"];
    let mut client =
        replay(&TestFolder::new(), &args).greet_with(json!({ "experimentalApi": true }));
    let thread = json!("00000000-0000-7000-8000-000000000001");
    result(about(&mut client, "thread/resume", &thread));
    let added = result(queue(&mut client, &thread, "Mine."));
    assert_eq!(added["queuedSubmission"]["input"][0]["text"], "Mine.");
    client.until(|frame| frame["params"]["item"]["text"] == "Second reply.");
    assert_eq!(client.last_item("userMessage")["content"][0]["text"], "Mine.");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn an_app_that_queues_every_prompt_passes_but_for_a_steer_which_cannot_be_judged() {
    let app = app_with(r#"s,"turn/(start|steer)","thread/queue/add",g"#);
    for name in ["plain-turn", "turn-after-restart"] {
        assert_verdict(&check(NEW, &[name, "--app"], &app), "pass");
    }
    let steer = check(NEW, &["steer", "--app"], &app);
    assert_verdict(&steer, "inconclusive");
    assert!(steer["detail"].as_str().unwrap().contains("no answer to thread/queue/add"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn input_that_was_taken_out_of_the_queue_may_be_sent_again() {
    let prompt = json!([{ "type": "text", "text": "Try again." }]);
    let thread = "00000000-0000-7000-8000-000000000001";
    let add = json!({ "threadId": thread, "input": prompt, "clientUserMessageId": "a" });
    let add = json!({ "id": "a", "method": "thread/queue/add", "params": add });
    let delete =
        json!({ "threadId": thread, "queuedSubmissionId": "90e0e000-0000-7000-8000-000000000001" });
    let delete = json!({ "id": "d", "method": "thread/queue/delete", "params": delete });
    // The turn before was stopped, so the entry waits.
    let args = ["stopped-with-a-card-open", "--app"];
    let shared = r#" | sed -u '1s/"steer"/"steer","shared"/'"#;
    let with_edit = |edit: String| check(NEW, &args, &(app_with(&edit) + shared));
    assert_verdict(&with_edit(format!("/Try again/i\\\n{add}\\\n{delete}")), "pass");
    assert_fails(&with_edit(format!("/Try again/i\\\n{add}")), "REQ-4", "again");
}

#[test]
fn a_thread_that_has_been_saved_can_be_resumed_before_its_first_turn() {
    let savers = [
        ("thread/metadata/update", "gitInfo", json!({ "sha": null })),
        ("thread/name/set", "name", json!("Mine")),
    ];
    for codex in [OLD, NEW] {
        for (method, key, value) in &savers {
            // Its recording has a resume too, after the first turn.
            let mut client = connect(&TestFolder::new(), "thread-is-filed", codex);
            let thread = client.start_thread();
            assert_refused(&about(&mut client, "thread/resume", &thread), "no rollout");
            result(client.call(method, json!({ "threadId": thread, *key: value })));
            let resumed = result(about(&mut client, "thread/resume", &thread));
            assert_eq!(resumed["thread"]["turns"], json!([]));
            client.say(&thread, "One.");
            assert_eq!(client.reply(), "First reply.");
        }
    }
}

/// The ids of all the entries from `cursor` on, read one a page.
fn page_through(client: &mut Peer, method: &str, mut params: Value, cursor: &Value) -> Vec<Value> {
    let mut ids = Vec::new();
    params["limit"] = json!(1);
    params["cursor"] = cursor.clone();
    loop {
        let mut page = result(client.call(method, params.clone()));
        ids.extend(ids_of(&page));
        assert!(ids.len() < 100, "the pages never end");
        params["cursor"] = page["nextCursor"].take();
        if params["cursor"].is_null() {
            return ids;
        }
    }
}

fn ids_of(page: &Value) -> Vec<Value> {
    let entries = page["data"].as_array().unwrap().iter();
    entries.map(|entry| entry.get("item").unwrap_or(entry)["id"].clone()).collect()
}

#[test]
fn the_cursors_of_a_resume_lead_back_from_where_the_history_then_ended() {
    // The first is answered from the recording, and the second is made up.
    for excludes_turns in [false, true] {
        let dir = TestFolder::new();
        let (mut client, thread) = after_turn(&dir, "thread-is-filed", NEW);
        let params = json!({ "threadId": thread, "excludeTurns": excludes_turns });
        let resumed = result(client.call("thread/resume", params));
        client.say(&thread, "Two.");
        client.reply();

        let backwards = json!({ "threadId": thread, "sortDirection": "desc" });
        for (method, member, count) in [
            ("thread/turns/list", "turnsBackwardsCursor", 1),
            ("thread/items/list", "itemsBackwardsCursor", 2),
        ] {
            let all = ids_of(&result(client.call(method, backwards.clone())));
            assert_eq!(all.len(), 2 * count);
            let older = page_through(&mut client, method, backwards.clone(), &resumed[member]);
            assert_eq!(older, all[count..], "{method}");
        }
    }
}

#[test]
fn the_cursors_of_a_page_lead_both_ways() {
    for codex in [OLD, NEW] {
        let (mut client, thread) = after_turn(&TestFolder::new(), "thread-is-filed", codex);
        client.say(&thread, "Two.");
        client.reply();
        let method = "thread/turns/list";
        let towards = |direction| json!({ "threadId": thread, "sortDirection": direction });
        let all = result(client.call(method, towards("asc")));
        let again = page_through(&mut client, method, towards("desc"), &all["backwardsCursor"]);
        assert_eq!(again, ids_of(&all)[..1]);

        let params = json!({ "threadId": thread, "initialTurnsPage": { "limit": 1 } });
        let first = result(client.call("thread/resume", params))["initialTurnsPage"].take();
        let rest = page_through(&mut client, method, towards("desc"), &first["nextCursor"]);
        assert_eq!(rest, ids_of(&all)[..1]);
        let made_up = json!({ "threadId": thread, "cursor": "1" });
        assert_refused(&client.call(method, made_up), "invalid cursor");
    }
}

#[test]
fn a_recorded_page_leads_on_as_far_as_the_recording_has_the_history() {
    let dir = TestFolder::new();
    let recording = project_file(&format!("corpora/{NEW}/items-in-pages.jsonl"));
    dir.write("session.jsonl", recording.replace(r#""fresh""#, r#""main""#));
    let (first, thread) = after_turn(&dir, "session.jsonl", NEW);
    first.leave();
    let method = "thread/items/list";
    // Resumes and reads as the recorded client did, and returns the request for the page after that.
    let read_as_recorded = |client: &mut Peer| {
        let turns = json!({ "itemsView": "notLoaded" });
        let resume = json!({ "threadId": thread, "excludeTurns": true, "initialTurnsPage": turns });
        result(client.call("thread/resume", resume));
        let mut params = json!({ "threadId": thread, "sortDirection": "desc", "limit": 2 });
        params["cursor"] = result(client.call(method, params.clone()))["nextCursor"].take();
        assert!(params["cursor"].as_str().unwrap().contains("rolloutOrdinal"), "it is codex's own");
        params
    };

    let mut second = connect(&dir, "session.jsonl", NEW);
    let next = read_as_recorded(&mut second);
    let page = result(second.call(method, next));
    assert_eq!(page["data"][0]["item"]["text"], "First.");
    assert_eq!(page["data"][1]["item"]["type"], "userMessage");

    // This client's part of the recording begins after the turn.
    let args = ["items-in-pages", "--codex-version", NEW, "--client", "fresh"];
    let mut late = replay(&dir, &args).greet_with(json!({ "experimentalApi": true }));
    let next = read_as_recorded(&mut late);
    assert_refused(&late.call(method, next), "the recording has no answer");
}

#[test]
fn it_refuses_the_values_that_codex_has_rules_against() {
    for codex in [OLD, NEW] {
        let mut client = connect(&TestFolder::new(), "plain-turn", codex);
        let tool = |name| json!({ "type": "function", "name": name, "description": "d", "inputSchema": {} });
        let namespace =
            json!({ "type": "namespace", "name": "n", "description": "d", "tools": [tool("a.b")] });
        for (params, why) in [
            (json!({ "sandbox": "read-only", "permissions": ":workspace" }), "cannot be combined"),
            (json!({ "dynamicTools": [tool("a b")] }), "name must match"),
            (json!({ "dynamicTools": [namespace] }), "name must match"),
        ] {
            assert_refused(&client.call("thread/start", params), why);
        }
        let fine = json!({ "sandbox": null, "permissions": ":workspace", "dynamicTools": [tool("a-B_1")] });
        let thread = result(client.call("thread/start", fine))["thread"]["id"].take();

        let image = json!([{ "type": "image", "url": "HTTPS://example.invalid/a.png" }]);
        let with_image = json!({ "threadId": thread, "input": image });
        assert_refused(&client.call("turn/start", with_image), "remote image URLs");
        let longest = "é".repeat(1 << 20);
        let too_long = client.say(&thread, &format!("{longest}."));
        assert_eq!(too_long["error"]["code"], -32602);
        result(client.say(&thread, &longest));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_client_that_sends_two_sandboxes_fails_for_that() {
    let both = r#""thread/start","params":{"sandbox":"read-only","permissions":":workspace"}"#;
    let driver = TURN
        .replace(r#""thread/start","params":{}"#, both)
        .replace(r#""version":"1"}"#, r#""version":"1"},"capabilities":{"experimentalApi":true}"#);
    let case = check(NEW, &["plain-turn"], &(driver + NAIVE));
    assert_fails(&case, "REQ-2", "at /params/permissions");
}

#[test]
fn an_ephemeral_thread_ends_with_its_process() {
    let dir = TestFolder::new();
    let mut first = connect(&dir, "thread-is-filed", NEW);
    let thread =
        result(first.call("thread/start", json!({ "ephemeral": true })))["thread"]["id"].take();
    first.say(&thread, "One.");
    first.reply();
    first.leave();
    let mut second = connect(&dir, "thread-is-filed", NEW);
    assert_refused(&about(&mut second, "thread/resume", &thread), "no rollout found");
}

#[test]
fn an_archived_thread_takes_no_turn_until_it_is_brought_back_and_resumed() {
    for codex in [OLD, NEW] {
        let dir = TestFolder::new();
        let (mut first, thread) = after_turn(&dir, "thread-is-filed", codex);
        result(about(&mut first, "thread/archive", &thread));
        assert_refused(&first.say(&thread, "Two."), "thread not found");
        assert_refused(&about(&mut first, "thread/resume", &thread), "is archived");

        let mut second = connect(&dir, "thread-is-filed", codex);
        assert_refused(&about(&mut second, "thread/resume", &thread), "is archived");
        result(about(&mut second, "thread/unarchive", &thread));
        second.leave();

        assert_refused(&first.say(&thread, "Two."), "thread not found");
        result(about(&mut first, "thread/resume", &thread));
        first.say(&thread, "Two.");
        assert_eq!(first.reply(), "Second reply.");
    }
}

#[test]
fn a_version_that_locks_threads_refuses_a_second_writer_while_the_first_lives() {
    for (codex, locks) in [(OLD, false), (NEW, true)] {
        let dir = TestFolder::new();
        let (first, thread) = after_turn(&dir, "thread-is-filed", codex);
        let mut second = connect(&dir, "thread-is-filed", codex);
        if locks {
            assert_refused(&about(&mut second, "thread/resume", &thread), "an active writer");
            first.kill();
        }
        result(about(&mut second, "thread/resume", &thread));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn an_app_that_leaves_its_old_server_on_the_thread_fails_for_that() {
    // It sends each prompt to a new server, and reports whatever comes of it.
    let app = r#"
thread=00000000-0000-7000-8000-000000000001 id=0 turns=0
echo '{"conform":"hello","version":1,"can":[]}'
while read -r line; do
  id=$((id+1))
  case $line in *'"send"'*)
    turns=$((turns+1)) heard=$CODEX_HOME/heard-$turns
    open='"thread/resume","params":{"threadId":"'$thread'"}'
    [ $turns = 1 ] && open='"thread/start","params":{}'
    text=$(printf '%s' "$line" | sed 's/.*"text":"\([^"]*\)".*/\1/')
    { printf '%s\n' '{"id":1,"method":"initialize","params":{"clientInfo":{"name":"sh","version":"1"}}}' \
        '{"id":2,"method":'"$open"'}' \
        '{"id":3,"method":"turn/start","params":{"threadId":"'$thread'","input":[{"type":"text","text":"'"$text"'"}]}}'
      until grep -qs turn/completed "$heard"; do sleep 0.05; done; STAY
    } | "$CODEX_BIN" app-server > "$heard" &
  esac
  cat "$heard" > "$heard.now"
  outcome=$(sed -n 's/.*"error":{"code".*/"error"/p; /turn\/completed/s/.*"status":\("[a-z]*"\).*/\1/p' "$heard.now" | tail -1)
  reply=$(sed -n 's/.*"delta":"\([^"]*\)".*/\1/p' "$heard.now" | tr -d '\n')
  busy=$([ "$outcome" ] && echo false || echo true)
  printf '{"conform":"done","id":%s,"view":{"busy":%s,"outcome":%s,"reply":"%s"}}\n' $id $busy "${outcome:-null}" "$reply"
done"#;
    let args = ["turn-after-unknown-values", "--app"];
    assert_fails(&check(NEW, &args, &app.replace("STAY", "sleep 60")), "THR-1", "active writer");
    assert_fails(&check(OLD, &args, &app.replace("STAY", "sleep 60")), "WIRE-9", "still running");
    assert_verdict(&check(NEW, &args, &app.replace("STAY", "")), "pass");
}

#[test]
fn after_an_unsubscribe_a_turn_runs_unheard_until_a_resume() {
    let (mut client, thread) = after_turn(&TestFolder::new(), "thread-is-filed", NEW);
    result(about(&mut client, "thread/unsubscribe", &thread));
    let before = client.heard.len();
    result(client.say(&thread, "Two."));
    client.until(|frame| frame["params"]["status"]["type"] == "idle");
    let resumed = result(about(&mut client, "thread/resume", &thread));
    assert_eq!(resumed["thread"]["turns"][1]["items"][1]["text"], "Second reply.");
    let methods = client.heard[before..].iter().filter_map(|frame| frame["method"].as_str());
    let of_turn = |method: &&str| method.starts_with("turn/") || method.starts_with("item/");
    assert_eq!(Vec::from_iter(methods.filter(of_turn)), [""; 0]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn an_app_that_unsubscribes_and_then_sends_a_prompt_fails_for_that() {
    let unsubscribe = r#"{"id":"u","method":"thread/unsubscribe","params":{"threadId":"00000000-0000-7000-8000-000000000001"}}"#;
    let app = app_with(&format!("/\"turn.start\"/i\\\n{unsubscribe}"));
    let case = check(NEW, &["plain-turn", "--app"], &app);
    assert_fails(&case, "THR-2", "after thread/unsubscribe");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_made_up_thread_is_a_fault_only_in_a_request_for_what_the_user_did() {
    let probes = [
        json!({ "id": 11, "method": "thread/fork", "params": { "threadId": "probe" } }),
        json!({ "id": 12, "method": "turn/interrupt", "params": { "threadId": "probe", "turnId": "probe" } }),
        json!({ "id": 13, "method": "turn/steer", "params": { "threadId": "probe" } }),
        json!({ "id": 14, "method": "thread/compact/start", "params": {} }),
    ];
    assert_verdict(&check(NEW, &["plain-turn"], &driver_sending(&probes)), "pass");
    let astray = TURN.replace("thread=00000000-0000-7000-8000-000000000001", "thread=mine") + NAIVE;
    assert_fails(&check(NEW, &["plain-turn"], &astray), "REQ-3", "at /params/threadId");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_client_is_not_blamed_for_a_turn_that_the_replay_has_failed() {
    // It has a turn of its own after the user's, and truly reports that this has failed.
    let own_turn = r#"{"id":9,"method":"turn/start","params":{"threadId":"00000000-0000-7000-8000-000000000001","input":[{"type":"text","text":"Sum up."}]}}"#;
    let driver = TURN.replace("printf", "{ printf").replace(
        " |\n",
        &format!("; until grep -qs turn/completed \"$heard\"; do sleep 0.05; done; echo '{own_turn}'; }} |\n"),
    );
    let report = r#"echo '{"status":"failed","text":""}' > "$CONFORM_RESULT""#;
    let case = check(NEW, &["plain-turn"], &(driver + report));
    assert_verdict(&case, "inconclusive");
    assert!(case["detail"].as_str().unwrap().contains("the recording has no turn"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_client_is_not_blamed_after_an_answer_that_was_only_a_guess() {
    let upload = json!({ "classification": "bug", "includeLogs": false });
    let driver =
        driver_sending(&[json!({ "id": 9, "method": "feedback/upload", "params": upload })]);
    assert_verdict(&check(NEW, &["plain-turn"], &driver), "pass");
    let gives_up = driver.replace(r#""status":"completed""#, r#""status":"error""#);
    assert_verdict(&check(NEW, &["plain-turn"], &gives_up), "inconclusive");
}
