//! Takes an app through a script, on a replay.

use std::time::Duration;

use codex_projection::surface::{self, Direction};

use super::visit::{Arrival, CaseRun};
use super::{Complaint, Departure};
use crate::case::script::{Event, Script};
use crate::protocol::Role;
use crate::server::replay::TrackProgress;

/// `pause` is how long the server is quiet at each expectation of a turn under way.
pub async fn go(
    visit: &mut CaseRun<'_>,
    script: &Script,
    pause: Duration,
    is_silent: bool,
) -> Result<Option<Departure>, Complaint> {
    for (index, step) in script.steps.iter().enumerate() {
        let later = &script.steps[index + 1..];
        let (is_last, left) =
            (later.is_empty(), || later.iter().flat_map(|step| &step.opening).count());
        if let Some(Event::Break(line, exit)) = step.opening {
            visit.sever(line, exit).await;
        } else {
            visit.control.release_until(step.until);
        }
        if let Some(Event::Action(action)) = &step.opening
            && !visit.act(action).await?
        {
            return Ok(Some(Departure { steps_left: left() + 1 }));
        }
        step.history.iter().for_each(|(chat, turns)| visit.model.owe(chat, turns));
        step.withdrawn.iter().for_each(|id| visit.model.requests.resolved(id));
        let arrival = |visit: &CaseRun<'_>| arrival(visit, script, step.until);
        if step.is_hurried && visit.hurry(arrival).await {
            continue;
        } else if is_last && is_silent {
            return visit.fall_silent(arrival).await.map(|()| None);
        } else if !visit.checkpoint(&step.expects, arrival).await? {
            return Ok(Some(Departure { steps_left: left() }));
        } else if !pause.is_zero() && (is_last || !step.expects.is_empty() && !visit.is_at_rest()) {
            visit.pause(pause).await?;
        }
    }
    Ok(None)
}

fn arrival(visit: &CaseRun<'_>, script: &Script, until: u64) -> Arrival {
    if visit.model.is_away {
        return Arrival::There;
    } else if visit.has_stopped_a_child() {
        return Arrival::AtFork;
    }
    let (chats, mut absent) = (visit.model.chats(), Vec::new());
    for (chat, thread) in script.chats.iter().filter(|(chat, _)| chats.contains(&&**chat)) {
        let progress =
            Some(visit.control.progress(thread)).filter(|progress| progress.line <= until);
        match progress.map(|progress| delay(visit, script, chat, progress)) {
            Some(Arrival::AtResume(chat)) => absent.extend(chat),
            Some(other) => return other,
            None => {}
        }
    }
    Arrival::awaiting(absent)
}

/// Why the replay of a chat is behind.
fn delay(visit: &CaseRun<'_>, script: &Script, chat: &str, progress: TrackProgress) -> Arrival {
    let (model, TrackProgress { line, awaits, asks }) = (&visit.model, progress);
    let thread = model.thread_of(chat);
    let latest = model.inputs().rfind(|sent| Some(&*sent.thread) == thread);
    // It has not come back at all, or has only read the thread.
    let is_absent = line <= visit.control.bounds().floor
        && thread.is_some()
        && latest.is_none_or(|sent| sent.at < model.broken_at);
    // The headway lags while the stand-in speaks, so it alone does not show that no retry has come.
    let is_stranded =
        latest.is_some_and(|sent| sent.fate == Some(false) || sent.at < model.broken_at);
    match (awaits, asks) {
        _ if (script.retries.contains(&line) && is_stranded) || model.is_orphaned(chat) => {
            Arrival::AtFork
        }
        _ if is_absent => Arrival::AtResume(vec![chat.into()]),
        (None, _) if visit.has_let_go() || thread.is_some_and(|id| model.is_unloaded(id)) => {
            Arrival::Gone
        }
        (Some(Role::Resume), _) => Arrival::AtResume(vec![chat.into()]),
        (_, Some(method)) => {
            let is_card = surface::is_wired(Direction::ServerRequest, &method);
            Arrival::Short(
                if is_card { "APR-7" } else { "UNK-2" },
                format!("the app never answered {method}"),
            )
        }
        _ => visit.undone(),
    }
}
