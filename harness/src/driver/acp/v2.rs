//! Reads what an agent says in ACP v2. There, updates give a session's state, and can replace a message.

use agent_client_protocol_schema::MaybeUndefined;
use agent_client_protocol_schema::v2::{
    AvailableCommand, ContentBlock, DiffChangeOperation, InitializeResponse, MessageId,
    NoticeSeverity, PermissionOptionKind, PlanEntry, PlanEntryStatus, PlanUpdateContent,
    RequestPermissionRequest, RequestPermissionSubject, SessionUpdate, StateUpdate, StopReason,
    ToolCallContent, ToolCallStatus, ToolCallUpdate, UpdateSessionNotification,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, from_value, json};

use super::Offers;
use super::cards::{Card, Kind, PermissionOption};
use super::session::{Role, Session, Sessions, error_text};
use super::tools::{Call, Content};
use crate::case::{Capability, Choice, TurnStatus};
use crate::oracle::{StepView, ToolStatus};

/// From the result of `initialize`. A prompt during a turn is the way to steer.
pub fn capabilities(result: Value) -> serde_json::Result<Vec<Capability>> {
    use Capability::*;
    let session =
        from_value::<InitializeResponse>(result)?.capabilities.session.unwrap_or_default();
    let mut offered = vec![Open, Reload, Reconnect, List, Steer];
    offered.extend(session.fork.map(|_| Fork));
    offered.extend(session.archive.map(|_| Archive));
    Ok(offered)
}

pub fn update(params: Value, sessions: &mut Sessions, offers: &Offers) -> serde_json::Result<()> {
    let UpdateSessionNotification { session_id, update, .. } = from_value(params)?;
    let session = sessions.get_mut(&session_id.0);
    match update {
        SessionUpdate::UserMessageChunk(chunk) => {
            session.append(Some(&chunk.message_id.0), Role::User, text_of(&chunk.content));
        }
        SessionUpdate::AgentMessageChunk(chunk) => {
            let is_streamed =
                session.append(Some(&chunk.message_id.0), Role::Agent, text_of(&chunk.content));
            if is_streamed {
                offers.add(Capability::Streaming);
            }
        }
        SessionUpdate::UserMessage(one) => {
            replace(session, &one.message_id, Role::User, one.content)
        }
        SessionUpdate::AgentMessage(one) => {
            replace(session, &one.message_id, Role::Agent, one.content);
        }
        SessionUpdate::ReplayComplete(_) => session.end_history(),
        SessionUpdate::StateUpdate(state) => set_state(session, state),
        SessionUpdate::ToolCallUpdate(update) => {
            offers.add(Capability::Tools);
            session.tools.call(&update.tool_call_id.0).merge(call_of(&update));
        }
        SessionUpdate::ToolCallContentChunk(chunk) => {
            let call = session.tools.call(&chunk.tool_call_id.0);
            call.content.get_or_insert_default().extend(contents_of(&chunk.content));
        }
        SessionUpdate::TerminalUpdate(update) => {
            let terminal =
                session.tools.terminals.entry(update.terminal_id.to_string()).or_default();
            update.command.update_to(&mut terminal.command);
            if let Some(output) = update.output.as_opt_ref() {
                terminal.output = output.map(|output| decoded(&output.data)).unwrap_or_default();
            }
        }
        SessionUpdate::TerminalOutputChunk(chunk) => {
            let terminal =
                session.tools.terminals.entry(chunk.terminal_id.to_string()).or_default();
            terminal.output.extend(decoded(&chunk.data));
        }
        SessionUpdate::PlanUpdate(update) => match update.plan {
            PlanUpdateContent::Items(plan) => {
                offers.add(Capability::Steps);
                session.set_steps(&plan.plan_id.0, plan.entries.into_iter().map(step_of).collect());
            }
            PlanUpdateContent::Markdown(plan) => {
                session.replace(&plan.plan_id.0, Role::Plan, plan.content);
            }
            _ => {}
        },
        SessionUpdate::PlanRemoved(plan) => session.remove_plan(&plan.plan_id.0),
        SessionUpdate::AvailableCommandsUpdate(update) => {
            add_commands(&update.available_commands, offers);
        }
        SessionUpdate::Notice(notice) if notice.severity == NoticeSeverity::Error => {
            session.errors.extend([notice.title].into_iter().chain(notice.description));
        }
        SessionUpdate::SubagentUpdate(update) => {
            offers.add(Capability::Children);
            session.add_child(&update.session_id.0);
            if let Some(state) = update.state.take() {
                set_state(sessions.get_mut(&update.session_id.0), state);
            }
        }
        _ => {}
    }
    Ok(())
}

/// The result of `session/new` has them too.
pub fn add_commands(commands: &[AvailableCommand], offers: &Offers) {
    for command in commands {
        if let AvailableCommand::Command(command) = command {
            offers.add_command(&command.name, command.input.is_some());
        }
    }
}

/// From the params of `session/request_permission`.
pub fn card(params: Value, sessions: &mut Sessions) -> serde_json::Result<Card> {
    let request: RequestPermissionRequest = from_value(params)?;
    let mut options = Vec::new();
    for option in request.options {
        let (choice, is_lasting) = match option.kind {
            PermissionOptionKind::AllowOnce => (Choice::Accept, false),
            PermissionOptionKind::AllowAlways => (Choice::Accept, true),
            PermissionOptionKind::RejectOnce => (Choice::Decline, false),
            PermissionOptionKind::RejectAlways => (Choice::Decline, true),
            _ => continue,
        };
        let id = option.option_id.to_string();
        options.push(PermissionOption { id, name: option.name, choice, is_lasting });
    }
    let mut lines = Vec::from_iter([request.title].into_iter().chain(request.description));
    let call = match request.subject {
        Some(RequestPermissionSubject::ToolCall(subject)) => {
            let tools = &sessions.get_mut(&request.session_id.0).tools;
            lines.push(
                tools.describe(&subject.tool_call.tool_call_id.0, call_of(&subject.tool_call)),
            );
            Some(subject.tool_call.tool_call_id)
        }
        Some(RequestPermissionSubject::Command(subject)) => {
            lines.push(subject.command);
            subject.tool_call_id
        }
        _ => None,
    };
    Ok(Card {
        session: Some(request.session_id.to_string()),
        text: lines.join("\n"),
        kind: Kind::Permission { options, call: call.map(|id| id.to_string()) },
    })
}

/// Content that is left out stays as it is, and null clears it.
fn replace(
    session: &mut Session,
    id: &MessageId,
    role: Role,
    content: MaybeUndefined<Vec<ContentBlock>>,
) {
    match content.as_opt_ref() {
        Some(blocks) => {
            session.replace(&id.0, role, blocks.into_iter().flatten().map(text_of).collect())
        }
        None => _ = session.append(Some(&id.0), role, ""),
    }
}

fn set_state(session: &mut Session, state: StateUpdate) {
    session.has_state = !matches!(state, StateUpdate::Unknown(_) | StateUpdate::Other(_));
    let reason = match state {
        StateUpdate::Running(_) | StateUpdate::RequiresAction(_) => return session.begin_turn(),
        StateUpdate::Idle(idle) => idle.stop_reason,
        _ => None,
    };
    if let Some(StopReason::Error(reason)) = &reason {
        session.errors.extend(reason.error.iter().map(|error| error_text(&json!(error))));
    }
    session.end_turn(reason.map(|reason| match reason {
        StopReason::EndTurn => TurnStatus::Completed,
        StopReason::Cancelled => TurnStatus::Interrupted,
        _ => TurnStatus::Failed,
    }));
}

fn call_of(update: &ToolCallUpdate) -> Call {
    let status_of = |status: &ToolCallStatus| match status {
        ToolCallStatus::Completed => ToolStatus::Done,
        ToolCallStatus::Failed => ToolStatus::Failed,
        ToolCallStatus::Cancelled => ToolStatus::Stopped,
        _ => ToolStatus::Running,
    };
    let locations = update.locations.as_opt_ref().map(|all| all.into_iter().flatten());
    let content = update.content.as_opt_ref().map(|all| all.into_iter().flatten());
    Call {
        status: update.status.value().map(status_of),
        title: update.title.value().cloned(),
        name: update.name.value().cloned(),
        input: update.raw_input.value().cloned(),
        locations: locations.map(|all| all.map(|one| one.path.0.display().to_string()).collect()),
        content: content.map(|all| all.flat_map(contents_of).collect()),
    }
}

fn contents_of(content: &ToolCallContent) -> Vec<Content> {
    let paths_of = |operation: &DiffChangeOperation| {
        use DiffChangeOperation::*;
        match operation {
            Add(one) | Delete(one) | Modify(one) => vec![one.path.clone()],
            Move(pair) | Copy(pair) => vec![pair.old_path.clone(), pair.path.clone()],
            _ => Vec::new(),
        }
    };
    match content {
        ToolCallContent::Content(one) => vec![Content::Text(text_of(&one.content).into())],
        ToolCallContent::Terminal(one) => vec![Content::Terminal(one.terminal_id.to_string())],
        ToolCallContent::Diff(diff) => {
            let paths = diff.changes.iter().flat_map(|change| paths_of(&change.operation));
            paths.map(|path| Content::Path(path.0.display().to_string())).collect()
        }
        _ => Vec::new(),
    }
}

fn step_of(entry: PlanEntry) -> StepView {
    StepView { done: entry.status == PlanEntryStatus::Completed, text: Some(entry.content) }
}

fn text_of(block: &ContentBlock) -> &str {
    if let ContentBlock::Text(block) = block { &block.text } else { "" }
}

fn decoded(data: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(data).unwrap_or_default()
}
