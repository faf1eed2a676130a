//! A client that skips, repeats and reorders its requests, on a recording that has lost records.

use std::{collections::HashSet, sync::Arc};

use arbitrary::Arbitrary;
use codex_projection::fuzzing::{Check, real_session, session_seeds};
use codex_projection::{Record, Side};
use serde_json::json;

use super::random_client::RandomClient;
use crate::protocol::Method;
use crate::protocol::Method::*;
use crate::server::replay::{Player, ReplayOptions, ReplayPlan};

const METHODS: [Method; 8] = [
    ThreadStart,
    ThreadResume,
    ThreadRead,
    TurnsList,
    TurnStart,
    TurnSteer,
    TurnInterrupt,
    ThreadFork,
];

/// A real session, and what a client does with its replay.
#[derive(Arbitrary, Debug)]
pub struct ClientMoves {
    session: u16,
    moves: Vec<Move>,
    lost: Vec<u8>,
    is_lenient: bool,
}

#[derive(Arbitrary, Debug)]
enum Move {
    /// Send the next few frames that the recorded client sent.
    Follow(u8),
    /// Go to another of them.
    Jump(u8),
    /// Send a request of its own, on one of the threads that it has heard of.
    Ask {
        method: u8,
        thread: u8,
    },
    Reconnect,
}

impl Check for ClientMoves {
    const MAX_BYTES: usize = 128;

    fn seeds() -> Vec<Vec<u8>> {
        session_seeds()
    }

    /// Only an open request gets a response, and one that stays open is reported as a stall.
    fn check(&self) {
        let mut recording = real_session(self.session).clone();
        let is_clients = |record: &&Record<'_>| matches!(record.frame(), Some((Side::Client, _)));
        let recorded: Vec<_> =
            recording.records.iter().filter(is_clients).filter_map(Record::json).collect();
        for at in self.lost.iter().take(4) {
            recording.records.remove(usize::from(*at) % recording.records.len());
        }
        let plan = Arc::new(ReplayPlan::new(recording, &[], None));
        let connect = || {
            Player::new(
                plan.clone(),
                ReplayOptions {
                    keeps_going: true,
                    is_lenient: self.is_lenient,
                    ..ReplayOptions::default()
                },
            )
        };

        let mut player = connect();
        let mut client = RandomClient::default();
        let mut next = 0;
        for step in &self.moves {
            let frames = match *step {
                Move::Follow(count) => {
                    let frames = recorded.iter().skip(next).take(usize::from(count % 8));
                    next += frames.len();
                    frames.cloned().collect()
                }
                Move::Jump(to) => {
                    next = usize::from(to) % recorded.len();
                    continue;
                }
                Move::Ask { method, thread } => {
                    let thread = client.threads.get(usize::from(thread % 4));
                    let method = METHODS[usize::from(method) % METHODS.len()].name();
                    vec![json!({ "id": 0, "method": method, "params": { "threadId": thread } })]
                }
                Move::Reconnect => {
                    client.save_progress(&player, false);
                    player = connect();
                    client.open = HashSet::new();
                    continue;
                }
            };
            for frame in frames {
                if !client.send(&mut player, frame) {
                    client.save_progress(&player, true);
                    player = connect();
                    client.open = HashSet::new();
                }
            }
        }
    }
}
