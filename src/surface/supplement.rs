//! Methods that codex serves but leaves out of its schema (UNK-6). Written by hand; the scenario
//! `unexported-methods` calls each on real codex.

use super::{Direction, Method, Stability};

/// The methods that no export has.
pub static SUPPLEMENT: &[Method] = &[
    unexported("getAuthStatus"),
    unexported("getConversationSummary"),
    unexported("gitDiffToRemote"),
];

const fn unexported(name: &'static str) -> Method {
    Method {
        direction: Direction::ClientRequest,
        name,
        params: None,
        result: None,
        stability: Stability::Unexported,
    }
}
