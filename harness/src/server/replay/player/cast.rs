//! Which thread plays which track. Until their first prompts, fresh threads are all alike.

use std::sync::Arc;

use serde_json::Value;

use super::Player;
use crate::protocol::{Role, payload::input_text};
use crate::server::replay::{deck::Deck, playbook::Track, stock};

/// The most threads that are opened beyond those of the recording.
const MAX_SIDE_THREADS: usize = 1000;

impl Player {
    /// Gives a thread's first input to the deck that it is meant for, and returns that deck.
    pub(super) fn cast(&mut self, own: usize, input: &Value) -> usize {
        let Some(other) = self.better_deck(own, input) else { return own };
        let [own, better] = self.decks.get_disjoint_mut([own, other]).expect("they differ");
        std::mem::swap(&mut own.is_ephemeral, &mut better.is_ephemeral);
        std::mem::swap(&mut own.is_open, &mut better.is_open);
        let ids = [own.root().to_owned(), better.root().to_owned()];
        own.echo.rename(&own.track.threads[0], &ids[1]);
        better.echo.rename(&better.track.threads[0], &ids[0]);
        other
    }

    fn better_deck(&mut self, own: usize, input: &Value) -> Option<usize> {
        let prompt = input_text(&input["input"]);
        let expects = |deck: &Deck| {
            deck.next_input().is_some_and(|(_, first)| input_text(&first["input"]) == prompt)
        };
        let is_fresh = |deck: &Deck| deck.is_open && !deck.has_input;
        let find = |fits: &dyn Fn(&Deck) -> bool| {
            self.decks.iter().position(|deck| !deck.is_side && fits(deck))
        };
        let deck = Some(&self.decks[own])
            .filter(|deck| is_fresh(deck) && (deck.is_side || !expects(deck)))?;
        let track = if let Some(other) = find(&|other| is_fresh(other) && expects(other)) {
            return Some(other);
        } else if deck.is_side {
            // A thread that is to be kept is the client's real one. If a passing one has taken the
            // track with other words than the recorded ones, the track is played again.
            let outranks = |other: &Deck| other.is_ephemeral && !deck.is_ephemeral;
            let other =
                find(&|other| outranks(other) && (is_fresh(other) || other.echo.is_reworded()))?;
            if is_fresh(&self.decks[other]) {
                return Some(other);
            }
            self.decks[other].is_ephemeral = false;
            self.decks[other].track.clone()
        } else {
            // A passing thread that wants data, where the recorded one wanted prose, is for a side job.
            let wants_data = |input: &Value| input["outputSchema"].is_object();
            (deck.is_ephemeral && wants_data(input) && !wants_data(deck.next_input()?.1))
                .then(|| self.side_track())?
        };
        let added = self.add_side_deck(track)?;
        self.decks[added].cursor = self.decks[added].next_input()?.0;
        // The deck that the thread leaves is as good as new.
        self.decks[own].cursor = 0;
        Some(added)
    }

    pub(in crate::server::replay) fn side_track(&self) -> Arc<Track> {
        stock::playbook(&self.playbook.version).tracks[0].clone()
    }

    /// A deck that plays `track` under ids of its own.
    pub(super) fn add_side_deck(&mut self, track: Arc<Track>) -> Option<usize> {
        let number = Some(self.decks.len() - self.playbook.tracks.len())
            .filter(|n| *n < MAX_SIDE_THREADS)?;
        let mut deck = Deck { is_side: true, ..Deck::new(track.clone()) };
        for (serial, id) in (1..).zip(track.threads.iter().chain(&track.turns)) {
            deck.echo
                .rename(id, &format!("{:08x}-0000-7000-8000-{serial:012}", 0x51de_0000 + number));
        }
        self.decks.push(deck);
        Some(self.decks.len() - 1)
    }
}

impl Deck {
    /// The cue and the params of the next input.
    pub(super) fn next_input(&self) -> Option<(usize, &Value)> {
        let next = self.calls_from(self.cursor).find(|(_, call)| call.verb.role() == Role::Input);
        next.map(|(at, call)| (at, &call.params))
    }
}
