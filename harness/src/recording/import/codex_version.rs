//! The version of codex in a log that lacks the result of `initialize`.

use codex_projection::{Body, Record, Side};
use semver::Version;

const MEMBER: &str = "cliVersion";

/// A thread has the version that made it, which is that of the server if it has just been started.
/// Otherwise the newest is the best guess.
#[derive(Default)]
pub(super) struct VersionGuess {
    of_new_thread: Option<Version>,
    newest: Option<Version>,
}

impl VersionGuess {
    /// It reads what is left of a shortened frame too.
    pub fn take(&mut self, from: Side, bytes: &[u8]) {
        if from != Side::Server || memchr::memmem::find(bytes, MEMBER.as_bytes()).is_none() {
            return;
        }
        let mut record = Record { t: 0, proc: 0, conn: 0, body: Body::frame(from, bytes) };
        record.rewrite(|token| {
            if token.key() == MEMBER {
                let version = token.text.parse().ok();
                if token.path == ["params", "thread", MEMBER] && self.of_new_thread.is_none() {
                    self.of_new_thread.clone_from(&version);
                }
                self.newest = self.newest.take().max(version);
            }
            None
        });
    }

    pub fn version(self) -> Option<String> {
        self.of_new_thread.or(self.newest).map(|version| version.to_string())
    }
}
