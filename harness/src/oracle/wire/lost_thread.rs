//! Finds a client that has cut itself off from its chat's thread (THR-1, THR-2).
//!
//! Its view may be true to all that it has heard, and its user still gets no reply.

use super::requests::Request;
use crate::oracle::{SessionModel, Violation};
use crate::protocol::{Method, Role, Rule};

pub fn lost_thread(requests: &[Request], model: &SessionModel) -> Option<Violation> {
    let chats = model.chat_threads();
    let found = chats.into_iter().flat_map(|thread| {
        let own = Vec::from_iter(requests.iter().filter(|one| one.thread() == Some(thread)));
        [unheard_turn(&own, model), second_writer(&own, model), remembered_lock(&own, model)]
    });
    found.flatten().min_by_key(Violation::record)
}

/// Codex takes input from a connection that has unsubscribed, and tells it nothing of the turn.
/// `requests` are those about one thread, here and below.
fn unheard_turn(requests: &[&Request], model: &SessionModel) -> Option<Violation> {
    let is_input = |one: &&Request| one.method().role() == Role::Input && one.is_accepted();
    let at = requests.iter().rposition(is_input)?;
    let input = requests[at];
    let sent = model.sent.get(&input.record)?;
    let latest_choice = requests[..at].iter().rfind(|one| {
        one.connection == input.connection
            && one.is_accepted()
            && matches!(one.method(), Method::Unsubscribe | Method::ThreadResume)
    });
    if latest_choice?.method() != Method::Unsubscribe {
        return None;
    }
    // It may listen on another connection, or ask how the turn has gone.
    let turns = model.threads.get(&sent.thread).into_iter().flat_map(|thread| &thread.turns);
    let has_heard = turns.into_iter().any(|turn| turn.began_at.max(turn.ended_at) > sent.at);
    let asks = |one: &&Request| matches!(one.method().role(), Role::Resume | Role::Read);
    if has_heard || requests[at..].iter().any(asks) {
        return None;
    }
    let message = format!(
        "the client sent {} after {} with no resume between, so it hears nothing of that turn",
        sent.method,
        Method::Unsubscribe
    );
    Some(Violation::in_request(Rule::THR_2, input.record, "/params/threadId", message))
}

/// Codex refuses a resume while another live process has the thread.
fn second_writer(requests: &[&Request], model: &SessionModel) -> Option<Violation> {
    let resume = requests.iter().rfind(|one| one.method() == Method::ThreadResume)?;
    let sent = model.sent.get(&resume.record).filter(|sent| model.is_locked_out_by_itself(sent))?;
    let message = sent.refusal()?;
    // A resume on the side costs nothing, as long as the user's words get through.
    let typed = model.actions.iter().rfind(|one| {
        let thread = one.action.chat().and_then(|chat| model.thread_of(chat));
        one.action.text().is_some() && thread == resume.thread()
    })?;
    let text = typed.action.text()?;
    let has_got_through =
        model.inputs().any(|sent| sent.at > typed.at && sent.carries(text) && sent.is_accepted());
    if has_got_through {
        return None;
    }
    let message = format!(
        "the client resumed the thread on a new server while its old one still had it: {message}"
    );
    Some(Violation::in_request(Rule::THR_1, resume.record, "/params/threadId", message))
}

/// The lock of another process ends with that process, so a reload has to try again.
fn remembered_lock(requests: &[&Request], model: &SessionModel) -> Option<Violation> {
    let resume = requests.iter().rfind(|one| one.method() == Method::ThreadResume)?;
    let sent = model.sent.get(&resume.record).filter(|sent| sent.is_locked_out())?;
    let latest = model.actions.last()?;
    let chat = latest.action.chat().filter(|chat| model.thread_of(chat) == resume.thread())?;
    let text = latest.action.text()?;
    if model.reloaded_at(chat) < sent.at || model.has_sent(chat, text, latest.at) {
        return None;
    }
    let message = "codex refused this while another process had the thread; \
        the user has since reloaded the chat and sent a prompt, and the client has not tried again";
    Some(Violation::in_request(Rule::THR_1, resume.record, "", message))
}
