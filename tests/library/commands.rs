use codex_projection::{Body, CommandError, Commands, Decision, Phase, Status};
use serde_json::json;

use crate::{Wire, parse, thread};

#[test]
fn a_command_changes_nothing_until_its_frame_is_applied() {
    let (mut wire, mut commands) = (Wire::new(), Commands::new("c"));
    let (request, submission) = commands.submit(&thread(), "Hello.");
    assert_eq!(wire.session().messages, []);
    wire.client(&request.frame);
    assert_eq!(wire.session().messages[0].client_id, Some(submission.client_id));
    assert_ne!(commands.submit(&thread(), "Hello.").1.client_id, "c-1".into());
}

#[test]
fn an_outcome_comes_when_the_turn_ends() {
    let (mut wire, mut commands) = (Wire::new(), Commands::new("c"));
    let (request, submission) = commands.submit(&thread(), "Hello.");
    wire.client(&request.frame);
    wire.server(json!({ "id": 1, "result": { "turn": { "id": "u" } } }));
    assert_eq!(wire.0.outcome(&submission), None);
    wire.complete(json!({ "type": "userMessage", "id": "i", "clientId": "c-1" }));
    for (kind, text) in [("agentMessage", "First."), ("agentMessage", "Last."), ("plan", "Plan.")] {
        wire.complete(json!({ "type": kind, "id": text, "text": text }));
    }
    wire.notify(
        "item/agentMessage/delta",
        json!({ "turnId": "u", "itemId": "open", "delta": "Half" }),
    );
    assert_eq!(wire.0.outcome(&submission), None);
    wire.end_turn("u");

    let outcome = wire.0.outcome(&submission).unwrap();
    assert_eq!(
        (outcome.input.status, outcome.turn.unwrap().phase),
        (Status::Completed, Phase::Completed)
    );
    assert_eq!(outcome.reply.unwrap(), "Last.");
}

#[test]
fn refused_input_has_an_outcome_unless_it_is_being_retried() {
    let (mut wire, mut commands) = (Wire::new(), Commands::new("c"));
    let (request, submission) = commands.submit(&thread(), "Hello.");
    wire.client(&request.frame);
    wire.server(json!({ "id": 1, "error": { "code": -32001 } }));
    assert_eq!(wire.0.outcome(&submission), None);
    wire.client(&request.frame);
    wire.server(json!({ "id": 1, "error": { "code": -32600 } }));
    let outcome = wire.0.outcome(&submission).unwrap();
    assert_eq!((outcome.input.status, outcome.turn, outcome.reply), (Status::Failed, None, None));
}

#[test]
fn steer_and_interrupt_need_a_running_turn() {
    let (mut wire, mut commands) = (Wire::new(), Commands::new("c"));
    assert_eq!(commands.interrupt(&wire.0, &thread()), Err(CommandError::NoLiveTurn(thread())));
    wire.start_turn("u");
    assert_eq!(
        parse(&commands.interrupt(&wire.0, &thread()).unwrap().frame)["params"]["turnId"],
        "u"
    );
    let (steer, _) = commands.steer(&wire.0, &thread(), "Left.").unwrap();
    assert_eq!(parse(&steer.frame)["params"]["expectedTurnId"], "u");
    wire.end_turn("u");
    assert_eq!(
        commands.steer(&wire.0, &thread(), "Left."),
        Err(CommandError::NoLiveTurn(thread()))
    );
}

#[test]
fn an_answer_goes_once_under_the_id_as_it_came() {
    for id in ["0", "\"53\"", "18446744073709551616", "1.50", "null"] {
        let mut wire = Wire::new();
        wire.server(format!(r#"{{"id":{id},"method":"item/fileChange/requestApproval","params":{{"threadId":"T"}}}}"#));
        let row = wire.session().approvals.remove(0);
        let frame = Commands::answer(&wire.0, &row, &Decision::Cancel).unwrap();
        assert_eq!(frame, format!(r#"{{"id":{id},"result":{{"decision":"cancel"}}}}"#));
        wire.client(frame);
        assert_eq!(
            Commands::answer(&wire.0, &row, &Decision::Accept),
            Err(CommandError::NotAnswerable)
        );
    }
}

#[test]
fn a_redrive_repeats_the_input_of_a_dead_approval() {
    let (mut wire, mut commands) = (Wire::new(), Commands::new("c"));
    let content = json!([{ "type": "text", "text": "Do it." }, { "type": "image", "url": "x" }]);
    wire.complete(json!({ "type": "userMessage", "id": "i", "content": content }));
    wire.complete(json!({ "type": "reasoning", "id": "r", "content": ["Not input."] }));
    wire.server(json!({ "id": 0, "method": "item/tool/call", "params": { "threadId": "T", "turnId": "u" } }));
    let row = wire.session().approvals.remove(0);
    assert_eq!(commands.redrive(&wire.0, &row), Err(CommandError::NotRedrivable));

    wire.apply(Body::Exit { code: None, signal: Some(9) });
    assert_eq!(
        Commands::answer(&wire.0, &row, &Decision::Accept),
        Err(CommandError::NotAnswerable)
    );
    assert_eq!(
        parse(&commands.redrive(&wire.0, &row).unwrap().0.frame)["params"]["input"],
        content
    );
}

#[test]
fn a_request_is_checked_against_the_surface_and_its_supplement() {
    let mut commands = Commands::new("c");
    for method in ["thread/start", "collaborationMode/list", "getConversationSummary"] {
        assert_eq!(parse(&commands.request(method, json!({})).unwrap().frame)["method"], method);
    }
    let unknown = commands.request("turn/completed", json!({}));
    assert_eq!(unknown, Err(CommandError::UnknownMethod("turn/completed".into())));
}

#[test]
fn an_undo_takes_the_method_that_the_threads_history_needs() {
    let (mut wire, mut commands) = (Wire::new(), Commands::new("c"));
    assert_eq!(commands.undo(&wire.0, &thread()), Err(CommandError::NoTurn(thread())));
    wire.end_turn("first");
    wire.complete(json!({ "type": "enteredReviewMode", "id": "i" }));
    wire.start_turn("reviewer");
    wire.end_turn("u");
    assert_eq!(
        parse(&commands.undo(&wire.0, &thread()).unwrap().frame)["method"],
        "thread/rollback"
    );

    let described = json!({ "thread": { "id": "T", "historyMode": "paginated" } });
    wire.server(json!({ "method": "thread/started", "params": described }));
    for turn in ["u", "first"] {
        let request = commands.undo(&wire.0, &thread()).unwrap();
        assert_eq!(parse(&request.frame)["params"]["beforeTurnId"], turn);
        wire.client(&request.frame);
        wire.server(json!({ "id": request.id, "result": {} }));
    }
    assert_eq!(commands.undo(&wire.0, &thread()), Err(CommandError::NoTurn(thread())));
}
