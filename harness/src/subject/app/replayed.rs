//! Takes an app through a tour, on a replay.

use std::time::Duration;

use codex_projection::surface::{self, Direction};

use super::visit::{Arrival, Visit};
use super::{Complaint, Departure};
use crate::protocol::Role;
use crate::scenario::tour::{Happening, Tour};
use crate::server::replay::Headway;

/// `pause` is how long the server is quiet at each expectation of a turn under way.
pub async fn go(
    visit: &mut Visit<'_>,
    tour: &Tour,
    pause: Duration,
    is_silent: bool,
) -> Result<Option<Departure>, Complaint> {
    for (index, leg) in tour.legs.iter().enumerate() {
        let later = &tour.legs[index + 1..];
        let (is_last, left) =
            (later.is_empty(), || later.iter().flat_map(|leg| &leg.opening).count());
        if let Some(Happening::Break(line, exit)) = leg.opening {
            visit.sever(line, exit).await;
        } else {
            visit.hold.allow(leg.until);
        }
        if let Some(Happening::Deed(deed)) = &leg.opening
            && !visit.act(deed).await?
        {
            return Ok(Some(Departure { steps_left: left() + 1 }));
        }
        leg.history.iter().for_each(|(chat, turns)| visit.truth.owe(chat, turns));
        leg.withdrawn.iter().for_each(|id| visit.truth.requests.resolved(id));
        let arrival = |visit: &Visit<'_>| arrival(visit, tour, leg.until);
        if leg.is_hurried && visit.hurry(arrival).await {
            continue;
        } else if is_last && is_silent {
            return visit.fall_silent(arrival).await.map(|()| None);
        } else if !visit.checkpoint(&leg.expects, arrival).await? {
            return Ok(Some(Departure { steps_left: left() }));
        } else if !pause.is_zero() && (is_last || !leg.expects.is_empty() && !visit.is_at_rest()) {
            visit.pause(pause).await?;
        }
    }
    Ok(None)
}

fn arrival(visit: &Visit<'_>, tour: &Tour, until: u64) -> Arrival {
    if visit.truth.is_away {
        return Arrival::There;
    } else if visit.has_stopped_a_child() {
        return Arrival::AtFork;
    }
    let (chats, mut absent) = (visit.truth.chats(), Vec::new());
    for (chat, thread) in tour.chats.iter().filter(|(chat, _)| chats.contains(&&**chat)) {
        let headway = Some(visit.hold.headway(thread)).filter(|headway| headway.line <= until);
        match headway.map(|headway| delay(visit, tour, chat, headway)) {
            Some(Arrival::AtResume(chat)) => absent.extend(chat),
            Some(other) => return other,
            None => {}
        }
    }
    Arrival::awaiting(absent)
}

/// Why the replay of a chat is behind.
fn delay(visit: &Visit<'_>, tour: &Tour, chat: &str, headway: Headway) -> Arrival {
    let (truth, Headway { line, awaits, asks }) = (&visit.truth, headway);
    let thread = truth.thread_of(chat);
    let latest = truth.inputs().rfind(|sent| Some(&*sent.thread) == thread);
    // It has not come back at all, or has only read the thread.
    let is_absent = line <= visit.hold.bounds().floor
        && thread.is_some()
        && latest.is_none_or(|sent| sent.at < truth.broken_at);
    // The headway lags while the stand-in speaks, so it alone does not show that no retry has come.
    let is_stranded =
        latest.is_some_and(|sent| sent.fate == Some(false) || sent.at < truth.broken_at);
    match (awaits, asks) {
        _ if (tour.retries.contains(&line) && is_stranded) || truth.is_orphaned(chat) => {
            Arrival::AtFork
        }
        _ if is_absent => Arrival::AtResume(vec![chat.into()]),
        (None, _) if visit.has_let_go() || thread.is_some_and(|id| truth.is_unloaded(id)) => {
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
