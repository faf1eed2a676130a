//! What a replay says where it has no true answer, and how that is found again in a session.

use codex_projection::{Recording, Side};
use memchr::memmem;

use super::cursor::ClientRequest;

/// The error of a turn that the recording lacks.
pub(super) const NO_TURN: &str = "codex-conform: the recording has no turn for this";

/// How each such error begins.
const SIGN: &str = "codex-conform: the recording has no ";

/// The first error of a session that is the replay's own, and not codex's.
pub struct Unanswered {
    pub record: usize,
    pub message: String,
}

impl Unanswered {
    pub fn first_in(session: &Recording) -> Option<Self> {
        const PLACES: [&str; 3] =
            ["/error/message", "/params/error/message", "/params/turn/error/message"];
        let sign = memmem::Finder::new(SIGN);
        session.records.iter().enumerate().find_map(|(at, record)| {
            let Some((Side::Server, bytes)) = record.frame() else { return None };
            sign.find(bytes)?;
            let frame = record.json()?;
            let message = PLACES.iter().find_map(|place| frame.pointer(place)?.as_str())?;
            let lacking = message.strip_prefix(SIGN)?;
            Some(Self { record: at, message: format!("the recording has no {lacking}") })
        })
    }
}

pub(super) fn describe(request: &ClientRequest) -> String {
    let method = &request.method_name;
    match request.params["threadId"].as_str() {
        Some(thread) => format!("the recording has no answer to {method} on thread {thread} here"),
        None => format!("the recording has no answer to {method} here"),
    }
}

/// The message of the error that such a request gets.
pub(super) fn error_message(request: &ClientRequest) -> String {
    format!("codex-conform: {}", describe(request))
}
