//! What must hold of the reducer's result, whatever it was given.

use std::collections::HashSet;

use crate::{Projection, Status};

pub(super) fn check(projection: &Projection) {
    let mut threads = HashSet::new();
    for session in &projection.sessions {
        for thread in &session.threads {
            assert!(
                thread.parent.as_ref().is_none_or(|parent| threads.contains(parent)),
                "KID-1: {thread:?}"
            );
            assert!(threads.insert(&thread.id), "KID-1: {thread:?} is there twice");
        }
        assert!(session.messages.is_sorted_by_key(|row| (row.occurred_at_ms, row.order)), "MSG-2");
        let mut ids = HashSet::new();
        for row in &session.messages {
            assert!(ids.insert(&row.id), "MSG-1: {row:?} is there twice");
            assert_eq!(
                row.owner_thread_id.as_ref(),
                Some(&row.thread).filter(|id| **id != session.thread),
                "KID-2"
            );
            if let (Some(turn), Status::InProgress) = (&row.turn, row.status) {
                let turn = session
                    .turns
                    .iter()
                    .find(|other| other.id == *turn && other.thread == row.thread);
                assert!(turn.is_some_and(|turn| !turn.phase.is_terminal()), "TURN-7: {row:?}");
            }
        }
    }
}
