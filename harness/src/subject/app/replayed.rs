//! Takes an app through a tour, on a replay.

use std::time::Duration;

use codex_projection::surface::{self, Direction};

use super::Complaint;
use super::truth::Dispatch;
use super::visit::{Arrival, Visit};
use crate::protocol::Role;
use crate::scenario::tour::{Happening, Tour};
use crate::server::replay::Headway;

/// `pause` is how long the server is quiet at each expectation of a turn under way.
pub async fn go(
    visit: &mut Visit<'_>,
    tour: &Tour,
    pause: Duration,
    is_silent: bool,
) -> Result<(), Complaint> {
    for (index, leg) in tour.legs.iter().enumerate() {
        let is_last = index + 1 == tour.legs.len();
        if let Some(Happening::Break(line, exit)) = leg.opening {
            visit.sever(line, exit).await;
        } else {
            visit.hold.allow(leg.until);
        }
        if let Some(Happening::Deed(deed)) = &leg.opening
            && !visit.act(deed).await?
        {
            return Ok(());
        }
        leg.history.iter().for_each(|(chat, turns)| visit.truth.owe(chat, turns));
        let arrival = |visit: &Visit<'_>| arrival(visit, tour, leg.until);
        if leg.is_hurried && visit.hurry(arrival).await {
            continue;
        } else if is_last && is_silent {
            return visit.fall_silent(arrival).await;
        } else if !visit.checkpoint(&leg.expects, arrival).await? {
            return Ok(());
        } else if !pause.is_zero() && (is_last || !leg.expects.is_empty() && !visit.is_at_rest()) {
            visit.pause(pause).await?;
        }
    }
    Ok(())
}

fn arrival(visit: &Visit<'_>, tour: &Tour, until: u64) -> Arrival {
    if visit.truth.is_away {
        return Arrival::There;
    }
    let chats = visit.truth.chats();
    let threads = tour.chats.iter().filter(|(chat, _)| chats.contains(&&**chat));
    let behind = threads
        .map(|(chat, thread)| (chat, visit.hold.headway(thread)))
        .find(|(_, headway)| headway.line <= until);
    let Some((chat, Headway { line, awaits, asks })) = behind else {
        return if visit.has_stopped_a_child() { Arrival::AtFork } else { Arrival::There };
    };
    let (truth, is_input) = (&visit.truth, |sent: &&Dispatch| sent.verb.role() == Role::Input);
    let has_spoken_since =
        truth.sent.values().filter(is_input).any(|sent| sent.at > truth.broken_at);
    // It has not come back at all, or has only read the thread.
    let is_absent =
        line <= visit.hold.bounds().floor && truth.thread_of(chat).is_some() && !has_spoken_since;
    // The headway lags while the stand-in speaks, so it alone does not show that no retry has come.
    let is_stranded = truth
        .inputs()
        .rfind(|sent| Some(&*sent.thread) == truth.thread_of(chat))
        .is_some_and(|sent| sent.fate == Some(false) || sent.at < truth.broken_at);
    match (awaits, asks) {
        _ if (tour.retries.contains(&line) && is_stranded)
            || truth.is_orphaned(chat)
            || visit.has_stopped_a_child() =>
        {
            Arrival::AtFork
        }
        _ if is_absent => Arrival::AtResume,
        (None, _) if visit.has_let_go() => Arrival::Gone,
        (Some(Role::Resume), _) => Arrival::AtResume,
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
