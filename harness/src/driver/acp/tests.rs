//! The editor, on what agents may do and the example agent does not.

use serde_json::{Value, json};

use super::editor::Editor;
use super::{Offers, Version};
use crate::case::{Action, Choice};

const CHAT: &str = "main";

/// It has sent the prompt "Hi." in the session `s`, with the id 2.
fn prompted(version: Version) -> Editor {
    let offers = Offers::new(version);
    offers.add(crate::case::Capability::Cards);
    offers.complete();
    let mut editor = Editor::new("/project".into(), offers);
    editor.connect();
    editor.act(&Action::Send { chat: CHAT.into(), text: "Hi.".into() });
    let info = json!({ "name": "agent", "version": "1" });
    let loads = json!({ "loadSession": true });
    respond(
        &mut editor,
        0,
        json!({ "protocolVersion": version.number(), "info": info, "agentCapabilities": loads }),
    );
    respond(&mut editor, 1, json!({ "sessionId": "s" }));
    editor.take_outgoing();
    editor
}

fn respond(editor: &mut Editor, id: u64, result: Value) {
    assert!(editor.receive(json!({ "id": id, "result": result })));
}

fn update(editor: &mut Editor, update: Value) {
    let params = json!({ "sessionId": "s", "update": update });
    assert!(editor.receive(json!({ "method": "session/update", "params": params })));
}

fn chunk(editor: &mut Editor, role: &str, id: Option<&str>, text: &str) {
    let content = json!({ "type": "text", "text": text });
    update(
        editor,
        json!({ "sessionUpdate": format!("{role}_chunk"), "messageId": id, "content": content }),
    );
}

fn texts(editor: &Editor) -> Vec<String> {
    editor.view(CHAT).messages.into_iter().flatten().filter_map(|row| row.text).collect()
}

#[test]
fn chunks_with_no_id_are_one_row_until_something_else_is_drawn() {
    let mut editor = prompted(Version::V1);
    for (role, text) in [
        ("user_message", "H"),
        ("user_message", "i."),
        ("agent_message", "One "),
        ("agent_message", "row."),
        ("agent_thought", "Hm."),
        ("agent_message", "Another."),
    ] {
        chunk(&mut editor, role, None, text);
    }
    assert_eq!(texts(&editor), ["Hi.", "One row.", "Another."]);
}

#[test]
fn history_takes_the_place_of_the_rows_unless_it_is_refused() {
    let mut editor = prompted(Version::V1);
    chunk(&mut editor, "agent_message", None, "Hello.");
    respond(&mut editor, 2, json!({ "stopReason": "end_turn" }));
    let reload = Action::Reload { chat: CHAT.into() };
    editor.act(&reload);
    assert!(
        editor.receive(json!({ "id": 3, "error": { "code": -32603, "message": "It is gone." } }))
    );
    assert_eq!(texts(&editor), ["Hi.", "Hello."]);
    assert!(editor.view(CHAT).error.is_some_and(|error| error.contains("It is gone.")));

    editor.act(&reload);
    chunk(&mut editor, "user_message", None, "Hi.");
    chunk(&mut editor, "agent_message", None, "Hello.");
    assert_eq!(texts(&editor), ["Hi.", "Hello."]);
}

#[test]
fn a_message_goes_on_after_a_history_that_lacks_it() {
    let mut editor = prompted(Version::V2);
    respond(&mut editor, 2, json!({ "messageId": "u" }));
    update(&mut editor, json!({ "sessionUpdate": "state_update", "state": "running" }));
    chunk(&mut editor, "agent_message", Some("a"), "Half a ");
    editor.act(&Action::Reload { chat: CHAT.into() });
    chunk(&mut editor, "user_message", Some("u"), "Hi.");
    update(&mut editor, json!({ "sessionUpdate": "replay_complete" }));
    chunk(&mut editor, "agent_message", Some("a"), "thought.");
    assert_eq!(texts(&editor), ["Hi.", "Half a thought."]);
}

#[test]
fn the_user_takes_the_mildest_option_and_blames_no_agent_for_lacking_one() {
    let answer = |options: &[[&str; 2]], with| {
        let mut editor = prompted(Version::V1);
        let options = Vec::from_iter(
            options.iter().map(|[id, kind]| json!({ "optionId": id, "name": id, "kind": kind })),
        );
        let params =
            json!({ "sessionId": "s", "toolCall": { "toolCallId": "t" }, "options": options });
        editor.receive(
            json!({ "id": "r", "method": "session/request_permission", "params": params }),
        );
        let done = editor.act(&Action::Answer { chat: CHAT.into(), with });
        assert_eq!(done.error, None);
        done.doubt.map_or_else(
            || editor.take_outgoing()[0]["result"]["outcome"]["optionId"].clone(),
            Value::from,
        )
    };
    let all = [
        ["always", "allow_always"],
        ["once", "allow_once"],
        ["abort", "reject_once"],
        ["no", "reject_once"],
    ];
    assert_eq!(answer(&all, Choice::Accept), "once");
    assert_eq!(answer(&all, Choice::Decline), "no");
    assert_eq!(
        answer(&all[..2], Choice::Decline),
        "the agent's request for permission has no option to decline"
    );
}

#[test]
fn an_agent_that_exits_leaves_nothing_under_way() {
    let mut editor = prompted(Version::V1);
    update(&mut editor, json!({ "sessionUpdate": "tool_call", "toolCallId": "t", "title": "ls" }));
    editor.lose("the agent has exited");
    let view = editor.view(CHAT);
    assert_eq!((view.busy, view.tools.unwrap()[0].status.word()), (false, "stopped"));
    editor.connect();
    respond(
        &mut editor,
        3,
        json!({ "protocolVersion": 1, "agentCapabilities": { "loadSession": true } }),
    );
    assert_eq!(editor.take_outgoing()[1]["method"], "session/load");
}

#[test]
fn a_sub_agent_whose_state_is_unknown_is_not_taken_for_idle() {
    for version in [Version::V1, Version::V2] {
        let mut editor = prompted(version);
        for (state, is_unknown) in [("running", false), ("unknown", true), ("idle", false)] {
            let state = json!({ "state": state });
            update(
                &mut editor,
                json!({ "sessionUpdate": "subagent_update", "sessionId": "c", "state": state }),
            );
            assert_eq!(editor.has_child_with_no_state(CHAT), is_unknown);
        }
    }
}
