//! Reads what an agent says in ACP v1. There, a turn lasts as long as the call of its prompt.

use agent_client_protocol_schema::v1::{
    ContentBlock, ContentChunk, InitializeResponse, NoticeSeverity, PermissionOptionKind,
    PlanEntry, PlanEntryStatus, PlanUpdateContent, PromptResponse, RequestPermissionRequest,
    SessionNotification, SessionUpdate, StateUpdate, StopReason, ToolCallContent, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields,
};
use serde_json::{Value, from_value};

use super::Offers;
use super::cards::{Card, Kind, PermissionOption};
use super::session::{Role, Sessions};
use super::tools::{Call, Content};
use crate::case::{Capability, Choice, TurnStatus};
use crate::oracle::{StepView, ToolStatus};

/// From the result of `initialize`.
pub fn capabilities(result: Value) -> serde_json::Result<Vec<Capability>> {
    let agent = from_value::<InitializeResponse>(result)?.agent_capabilities;
    let session = agent.session_capabilities;
    let loads = agent.load_session;
    let offered = [
        (Capability::Open, loads),
        (Capability::Reload, loads),
        (Capability::Reconnect, loads || session.resume.is_some()),
        (Capability::Fork, loads && session.fork.is_some()),
        (Capability::List, session.list.is_some()),
        (Capability::Archive, session.archive.is_some()),
    ];
    Ok(offered.into_iter().filter(|(_, is_offered)| *is_offered).map(|(one, _)| one).collect())
}

/// From the result of `session/prompt`.
pub fn outcome(result: Value) -> TurnStatus {
    match from_value::<PromptResponse>(result).map(|response| response.stop_reason) {
        Ok(StopReason::EndTurn) => TurnStatus::Completed,
        Ok(StopReason::Cancelled) => TurnStatus::Interrupted,
        _ => TurnStatus::Failed,
    }
}

pub fn update(params: Value, sessions: &mut Sessions, offers: &Offers) -> serde_json::Result<()> {
    let SessionNotification { session_id, update, .. } = from_value(params)?;
    let session = sessions.get_mut(&session_id.0);
    let mut append = |role, chunk: &ContentChunk| {
        session.append(chunk.message_id.as_ref().map(|id| &*id.0), role, text_of(&chunk.content))
    };
    match update {
        SessionUpdate::UserMessageChunk(chunk) => _ = append(Role::User, &chunk),
        SessionUpdate::AgentMessageChunk(chunk) => {
            let is_streamed = append(Role::Agent, &chunk);
            if is_streamed {
                offers.add(Capability::Streaming);
            }
        }
        SessionUpdate::AgentThoughtChunk(_) => session.end_row(),
        SessionUpdate::ToolCall(call) => {
            offers.add(Capability::Tools);
            session.end_row();
            let ToolCallUpdate { tool_call_id, fields, .. } = call.into();
            session.tools.call(&tool_call_id.0).merge(call_of(fields));
        }
        SessionUpdate::ToolCallUpdate(update) => {
            session.tools.call(&update.tool_call_id.0).merge(call_of(update.fields));
        }
        SessionUpdate::Plan(plan) => session.set_steps("", steps_of(plan.entries, offers)),
        SessionUpdate::PlanUpdate(update) => match update.plan {
            PlanUpdateContent::Items(plan) => {
                session.set_steps(&plan.plan_id.0, steps_of(plan.entries, offers));
            }
            PlanUpdateContent::Markdown(plan) => {
                session.replace(&plan.plan_id.0, Role::Plan, plan.content);
            }
            _ => {}
        },
        SessionUpdate::PlanRemoved(plan) => session.remove_plan(&plan.plan_id.0),
        SessionUpdate::AvailableCommandsUpdate(update) => {
            for command in update.available_commands {
                offers.add_command(&command.name, command.input.is_some());
            }
        }
        SessionUpdate::Notice(notice) if notice.severity == NoticeSeverity::Error => {
            session.errors.extend([notice.title].into_iter().chain(notice.description));
        }
        SessionUpdate::SubagentUpdate(update) => {
            offers.add(Capability::Children);
            session.add_child(&update.session_id.0);
            let child = sessions.get_mut(&update.session_id.0);
            if let Some(state) = update.state.value() {
                child.has_state = !matches!(state, StateUpdate::Unknown(_) | StateUpdate::Other(_));
            }
            match update.state.value() {
                Some(StateUpdate::Running(_) | StateUpdate::RequiresAction(_)) => {
                    child.begin_turn()
                }
                Some(_) => child.end_turn(None),
                None => {}
            }
        }
        _ => {}
    }
    Ok(())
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
    let session = sessions.get_mut(&request.session_id.0);
    session.end_row();
    let call = request.tool_call.tool_call_id.to_string();
    Ok(Card {
        session: Some(request.session_id.to_string()),
        text: session.tools.describe(&call, call_of(request.tool_call.fields)),
        kind: Kind::Permission { options, call: Some(call) },
    })
}

fn call_of(fields: ToolCallUpdateFields) -> Call {
    let status_of = |status| match status {
        ToolCallStatus::Completed => ToolStatus::Done,
        ToolCallStatus::Failed => ToolStatus::Failed,
        _ => ToolStatus::Running,
    };
    // A terminal of v1 is one that the editor runs, and this editor offers none.
    let content_of = |content| match content {
        ToolCallContent::Content(one) => Some(Content::Text(text_of(&one.content).into())),
        ToolCallContent::Diff(diff) => Some(Content::Path(diff.path.display().to_string())),
        _ => None,
    };
    Call {
        status: fields.status.map(status_of),
        title: fields.title,
        name: fields.name,
        input: fields.raw_input,
        locations: fields
            .locations
            .map(|all| all.iter().map(|one| one.path.display().to_string()).collect()),
        content: fields.content.map(|all| all.into_iter().filter_map(content_of).collect()),
    }
}

fn steps_of(entries: Vec<PlanEntry>, offers: &Offers) -> Vec<StepView> {
    offers.add(Capability::Steps);
    let step = |entry: PlanEntry| StepView {
        done: entry.status == PlanEntryStatus::Completed,
        text: Some(entry.content),
    };
    entries.into_iter().map(step).collect()
}

fn text_of(block: &ContentBlock) -> &str {
    if let ContentBlock::Text(block) = block { &block.text } else { "" }
}
