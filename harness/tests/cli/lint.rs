use predicates::str::contains;
use serde_json::{Value, json};

use crate::{TestFolder, json, recorded};

const ANSWER: &str = r#"{"id":0,"result":{"decision":"accept"}}"#;

/// The line, side, rule and pointer of each error.
fn errors(recording: &str) -> Value {
    let run = TestFolder::new().run_with(&["lint", "-", "--json"], recording);
    let findings = json(&run)["findings"].take();
    let errors = findings.as_array().unwrap().iter().filter(|one| one["severity"] == "error");
    let errors: Vec<_> =
        errors.map(|one| json!([one["line"], one["side"], one["rule"], one["pointer"]])).collect();
    run.code(i32::from(!errors.is_empty()));
    errors.into()
}

/// The number and the text of the first line that holds `text`.
fn line_with<'a>(recording: &'a str, text: &str) -> (usize, &'a str) {
    (1..).zip(recording.lines()).find(|(_, line)| line.contains(text)).unwrap()
}

#[test]
fn a_wrong_answer_is_the_clients_fault() {
    let right = recorded("command-accepted");
    let (at, line) = line_with(&right, ANSWER);
    let with = |answer: &str| errors(&right.replace(ANSWER, answer));
    assert_eq!(with(ANSWER), json!([]));
    assert_eq!(with(&ANSWER.replace('0', "\"0\"")), json!([[at, "client", "APR-7", "/id"]]));
    assert_eq!(with(&ANSWER.replace('0', "77")), json!([[at, "client", "APR-7", "/id"]]));
    assert_eq!(
        with(&ANSWER.replace("accept", "yes")),
        json!([[at, "client", "APR-7", "/result/decision"]])
    );
    assert_eq!(
        errors(&right.replace(line, &format!("{line}\n{line}"))),
        json!([[at + 1, "client", "APR-7", "/id"]])
    );
}

#[test]
fn a_request_that_is_never_answered_is_an_error_unless_a_person_could_still_answer() {
    let session = recorded("plain-turn");
    let (at, line) = line_with(&session, "item/agentMessage/delta");
    let asking = |method: &str| {
        let ask = json!({ "proc": 1, "conn": 1, "from": "server", "frame": { "id": 9, "method": method } });
        errors(&session.replace(line, &format!("{ask}\n{line}")))
    };
    assert_eq!(asking("future/request"), json!([[at, "client", "UNK-2", "/id"]]));

    let waiting = recorded("command-accepted");
    assert_eq!(errors(&waiting[..waiting.find(line_with(&waiting, ANSWER).1).unwrap()]), json!([]));
}

#[test]
fn an_answer_to_the_request_of_a_dead_server_is_an_error() {
    let session = recorded("reconnect-interrupted-approval");
    let (at, resume) = line_with(&session, "thread/resume");
    let early = format!("{}\n{resume}", line_with(&session, ANSWER).1);
    assert_eq!(errors(&session.replace(resume, &early)), json!([[at, "client", "APR-6", "/id"]]));
}

#[test]
fn a_frame_against_the_schema_is_its_senders_fault_and_news_is_a_warning() {
    let session = recorded("plain-turn");
    let (at, _) = line_with(&session, r#""delta":"from ""#);
    assert_eq!(
        errors(&session.replace(r#""delta":"from ""#, r#""delta":7"#)),
        json!([[at, "server", null, "/params/delta"]])
    );
    let (at, _) = line_with(&session, "turn/start");
    assert_eq!(
        errors(&session.replace(r#""clientUserMessageId":"main-3""#, r#""cwd":7"#)),
        json!([[at, "client", null, "/params/cwd"]])
    );
    let newer = session
        .replace("thread/tokenUsage/updated", "future/thing")
        .replace(r#""delta":"#, r#""extra":1,"delta":"#)
        .replace(line_with(&session, r#""initialized""#).1, "")
        .replace("0.142.5", "0.150.0");
    TestFolder::new()
        .run_with(&["lint", "-"], &newer[..newer.rfind("turn/completed").unwrap()])
        .success()
        .stdout(contains("future/thing"))
        .stdout(contains("no `initialized`"))
        .stdout(contains("the recording ends while turn"))
        .stderr(contains("the nearest, 0.142.5, is used"));
}

/// They hold requests that a turn's end cleared, that were another client's or were sent again,
/// and answers that raced `resolved`.
#[test]
fn only_the_real_sessions_with_a_deliberate_mistake_have_errors() {
    let sessions = codex_projection::corpus::recordings().filter(|(path, bytes)| {
        let text = str::from_utf8(bytes).unwrap();
        path.starts_with("0.142.5")
            && text.contains(r#""from":"server","frame":{"method":"item/"#)
            && (text.contains("request") || text.contains("\"error\":{"))
    });
    let faulty = sessions.filter(|(_, bytes)| errors(str::from_utf8(bytes).unwrap()) != json!([]));
    let names: Vec<_> = faulty.map(|(path, _)| path).collect();
    assert_eq!(
        names,
        ["0.142.5/answer-with-wrong-id-type.jsonl", "0.142.5/first-answer-wins.jsonl"]
    );
}

#[test]
fn a_response_has_a_result_or_an_error() {
    let session = recorded("command-accepted");
    let with = |answer: &str| errors(&session.replace(ANSWER, answer));
    let (at, error) = (line_with(&session, ANSWER).0, r#""error":{"code":1,"message":"no"}"#);
    assert_eq!(
        with(&ANSWER.replace(r#""id":0"#, &format!(r#""id":0,{error}"#))),
        json!([[at, "client", "APR-7", "/error"]])
    );
    assert_eq!(with(&ANSWER.replace(r#""id":0"#, r#""id":0,"error":null"#)), json!([]));
}

#[test]
fn a_member_that_the_schema_lacks_is_a_note() {
    let notes = |session: String| {
        let report = json(&TestFolder::new().run_with(&["lint", "-", "--json"], session).success());
        let notes =
            report["findings"].as_array().unwrap().iter().filter(|one| one["severity"] == "note");
        Value::from_iter(notes.map(|one| json!([one["side"], one["pointer"], one["count"]])))
    };
    let session = recorded("command-accepted");
    assert_eq!(notes(session.clone()), json!([]));
    assert_eq!(
        notes(session.replace(r#""decision":"accept""#, r#""decision":"accept","a/b":1"#)),
        json!([["client", "/result/a~1b", 1]])
    );
    assert_eq!(
        notes(session.replace(ANSWER, &ANSWER.replacen('{', r#"{"parms":1,"#, 1))),
        json!([["client", "/parms", 1]])
    );
    // Another kind of item has this member.
    assert_eq!(
        notes(
            session.replace(r#""type":"agentMessage""#, r#""type":"agentMessage","command":"x""#)
        ),
        json!(vec![json!(["server", "/params/item/command", 1]); 2])
    );
}
