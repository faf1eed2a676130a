//! Which connection the reducer follows. It folds one client's view, and no other's.

use std::collections::HashSet;

use crate::recording::DEFAULT_CLIENT;

/// What was lost. A reconnect is two cases, because the server may have lived (TURN-4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loss {
    Connection,
    Server,
}

#[derive(Default)]
pub(super) struct Link {
    /// None until the first connection names it.
    pub client: Option<String>,
    /// The client's latest connection, and its process.
    current: Option<(u32, u32)>,
    /// What has happened to that connection.
    pub lost: Option<Loss>,
    seen: HashSet<u32>,
}

impl Link {
    /// Notes a new connection, and says if it is this client's.
    pub fn opened(&mut self, conn: u32, client: &str) -> bool {
        self.seen.insert(conn);
        self.client.get_or_insert_with(|| client.to_owned()) == client
    }

    /// Whether a frame is the first sign of a connection of this client that no record opened.
    pub fn opens_unannounced(&mut self, conn: u32) -> bool {
        !self.carries(conn) && !self.seen.contains(&conn) && self.opened(conn, DEFAULT_CLIENT)
    }

    pub fn follow(&mut self, conn: u32, proc: u32) {
        self.current = Some((conn, proc));
        self.lost = None;
    }

    pub fn carries(&self, conn: u32) -> bool {
        self.current.is_some_and(|(current, _)| current == conn)
    }

    pub fn is_served_by(&self, proc: u32) -> bool {
        self.current.is_some_and(|(_, current)| current == proc)
    }
}
