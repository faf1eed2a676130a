//! What only the proxy knows about how a case on real codex has ended.

use super::case_run::Stop;
use super::conclusion::FinishedRun;
use crate::oracle::Verdict;
use crate::protocol::Method;
use crate::protocol::side_job::ChatInput;
use crate::server::proxy::Proxy;

const OFF_SCRIPT: &str =
    "the session took another path than the scenario's, and was judged as it was";

pub fn failed_step(error: &anyhow::Error) -> Stop {
    let why = error.to_string().replace('\n', "; ");
    Stop::Inconclusive(format!("a step that is not the client's failed: {why}"))
}

/// `unanswered` is a request that codex had yet to respond to when the case ended.
pub fn review(run: &mut FinishedRun, proxy: &Proxy, unanswered: Option<Method>) {
    let model = &run.session.model;
    let is_mistaken = |chat: &&str| {
        let threads = model.thread_of(chat).zip(proxy.thread(chat));
        threads.is_some_and(|(own, scripted)| own != scripted)
    };
    if model.chats().iter().any(is_mistaken) {
        run.chat_input = Some(ChatInput::Plain);
    }
    if let (Some(Stop::Violation(_)), Some(file)) = (&run.stop, proxy.missed_file()) {
        let why =
            format!("the client has codex use {file}, and codex gets no file of yours in a case");
        run.stop = Some(Stop::Inconclusive(why));
    }
    match (&run.stop, unanswered) {
        (Some(Stop::Violation(violation)), Some(method)) if violation.verdict == Verdict::Hang => {
            run.stop =
                Some(Stop::Inconclusive(format!("codex did not respond to {method} in time")));
        }
        (None, _) if proxy.has_changed_nothing() => {
            let why = "the client's session has none of the frames that this case changes";
            run.stop = Some(Stop::Inconclusive(why.into()));
        }
        (None, _) if proxy.is_off_script() => run.remark = OFF_SCRIPT,
        _ => {}
    }
}
