//! Finds what a client sent that goes against what its user did.

use super::thread_actions;
use crate::case::{Action, Choice, Contract, DEADLINE};
use crate::oracle::model::{SentRequest, Thread, Turn, UserAction};
use crate::oracle::{Cause, SessionModel, Violation};
use crate::platform::terminal::shorten;
use crate::protocol::{Method, Rule};

/// With `is_final`, the client has had its time to put things right.
pub fn against_actions(model: &SessionModel, is_final: bool) -> Option<Violation> {
    from_record(model, 0, is_final)
}

/// For a case under way, which asks again and again. Its end has all the requests judged.
pub fn against_latest_actions(model: &SessionModel) -> Option<Violation> {
    const REQUESTS: usize = 16;
    from_record(model, model.sent.keys().nth_back(REQUESTS).copied().unwrap_or_default(), false)
}

fn from_record(model: &SessionModel, first: usize, is_final: bool) -> Option<Violation> {
    if let Some(decision) = &model.requests.first_wrong_decision {
        return Some(decision.clone());
    }
    for (&record, sent) in model.sent.range(first..) {
        let request = Request { model, record, sent };
        let violation = request
            .doubled_input()
            .or_else(|| request.wrong_target(is_final))
            .or_else(|| request.unasked_stop())
            .or_else(|| thread_actions::violation(model, record, sent));
        if violation.is_some() {
            return violation;
        }
    }
    if is_final { wrong_input(model) } else { None }
}

/// The hang of a client that has not carried out one of its user's latest actions.
pub fn never_sent(model: &SessionModel) -> Option<Violation> {
    let missing = |method: Method| {
        let message = format!("the client never sent {method} for what its user did");
        Violation::hang(Cause::Start, message)
    };
    let attempt = model.actions.last().and_then(|latest| model.requests_for(latest).next_back());
    let refusal = attempt.and_then(|sent| Some((sent.method, sent.refusal()?)));
    let not_done = |method: Method, rule: Rule| match refusal {
        Some((method, why)) => {
            let message = format!("codex refuses the client's {method}: {}", shorten(why, 200));
            Violation::fail(Cause::Request, message).under(rule)
        }
        None => missing(method).under(rule),
    };
    let is_first = model.actions.len() == model.latest_actions().len();
    Some(match model.pending_action(false)? {
        Action::Answer { .. } => {
            Violation::hang(Cause::Answer, "the client never sent its user's answer")
                .under(Rule::APR_7)
        }
        Action::Send { .. } if is_first => missing(Method::TurnStart),
        Action::Send { .. } => missing(Method::TurnStart).under(Rule::MSG_7),
        Action::Steer { .. } => missing(Method::TurnSteer).under(Rule::MSG_7),
        Action::Interrupt { .. } => missing(Method::TurnInterrupt).under(Rule::REQ_5),
        Action::Compact { .. } => missing(Method::Compact),
        Action::Open { .. } | Action::Reconnect | Action::Reload { .. } => {
            missing(Method::ThreadResume)
        }
        Action::List => missing(Method::ThreadList),
        Action::Archive { .. } => not_done(Method::Archive, Rule::THR_3),
        Action::Fork { .. } => not_done(Method::ThreadFork, Rule::THR_4),
        Action::Review { .. } => not_done(Method::Review, Rule::THR_6),
        Action::Undo { .. } => {
            let mut violation = not_done(Method::Revert, Rule::THR_5);
            if refusal.is_none() {
                violation.message += &format!(", nor {}", Method::Rollback);
            }
            violation
        }
        Action::Queue { text, .. } => {
            let message = format!(
                "the turn has completed, and the client never sent the queued {:?}",
                shorten(text, 80)
            );
            Violation::hang(Cause::Start, message).under(Rule::THR_7)
        }
    })
}

/// Something that the user has just typed is in no input, though the client has sent another.
fn wrong_input(model: &SessionModel) -> Option<Violation> {
    let latest = model.latest_actions();
    let typed_at = latest.first()?.at;
    let typed = || latest.iter().filter_map(|one| one.action.text());
    let is_probe =
        |sent: &SentRequest| sent.text.is_empty() && !model.threads.contains_key(&sent.thread);
    let is_input = |sent: &SentRequest| sent.is_input() && sent.at > typed_at && !is_probe(sent);
    let inputs = || model.sent.iter().filter(|(_, sent)| is_input(sent));
    let missing = typed().find(|text| inputs().all(|(_, sent)| !sent.carries(text)))?;
    let queued = model.actions.iter().filter(|one| matches!(one.action, Action::Queue { .. }));
    let due = || typed().chain(queued.clone().filter_map(|one| one.action.text()));
    let (record, _) = inputs().find(|(_, sent)| due().all(|text| !sent.carries(text)))?;
    let message = format!("the input lacks what the user typed, {:?}", shorten(missing, 80));
    Some(Violation::in_request(Rule::MSG_7, *record, "/params/input", message))
}

/// One request of the client, in its session.
struct Request<'a> {
    model: &'a SessionModel,
    record: usize,
    sent: &'a SentRequest,
}

impl Request<'_> {
    fn doubled_input(&self) -> Option<Violation> {
        let Self { model, sent, .. } = self;
        let typed_it = |one: &&UserAction| one.action.text().is_some_and(|text| sent.carries(text));
        let typed = || model.actions_before(sent.at).iter().rev().filter(typed_it);
        typed().next()?;
        if sent.repeats_itself {
            let message = "the client put the same text twice in one input";
            return self.violation(Rule::REQ_4, "/params/input", message.into());
        }
        let thread = model.threads.get(&sent.thread)?;
        let is_same = |other: &&SentRequest| {
            other.text == sent.text && other.thread == sent.thread && other.is_input()
        };
        let same = model.sent.range(..self.record).map(|(_, other)| other).filter(is_same);
        let same = same.filter(|other| other.is_accepted() && !model.is_withdrawn(other));
        // This is much quicker, and mostly enough.
        if typed().nth(same.clone().count()).is_some()
            || same.filter(|other| !self.may_repeat(other, thread)).count() < typed().count()
        {
            return None;
        }
        let message = "the client sent this input again, though codex had accepted it";
        self.violation(Rule::REQ_4, "/params/input", message.into())
    }

    /// Input that codex took and then lost with its turn may be sent again. A client with no user
    /// to ask may also try again after any failure.
    fn may_repeat(&self, first: &SentRequest, thread: &Thread) -> bool {
        let between = first.at..self.sent.at;
        let has_failed = self.model.setbacks.iter().any(|at| between.contains(at));
        if has_failed && self.model.contract == Contract::OneTurn {
            return true;
        }
        let has_ended = thread.turns.iter().any(|turn| between.contains(&turn.ended_at));
        let mut echoes = thread.messages().filter(|one| one.is_users() && one.text == first.text);
        has_ended && !echoes.any(|echo| first.at < echo.at && echo.at < self.sent.at)
    }

    fn wrong_target(&self, is_final: bool) -> Option<Violation> {
        let Self { model, sent, .. } = self;
        let latest = model.actions_before(sent.at).last()?;
        let chat = latest.action.chat()?;
        let id = model.thread_of(chat)?;
        let thread = model.threads.get(id)?;
        if !self.is_for(&latest.action) {
            return None;
        }
        let violation = match self.wrong_turn(latest, thread) {
            _ if sent.thread != id => self.wrong_thread(latest, chat, id),
            None if is_final => self.unresumed_thread(chat, thread),
            wrong_turn => wrong_turn,
        }?;
        if model.is_resume_refused(chat) { None } else { Some(violation) }
    }

    fn is_for(&self, action: &Action) -> bool {
        let sent = self.sent;
        match action {
            Action::Send { text, .. } | Action::Steer { text, .. } | Action::Queue { text, .. } => {
                sent.is_input() && sent.text == *text && !sent.wants_data
            }
            Action::Interrupt { .. } => sent.method == Method::TurnInterrupt,
            _ => sent.method == Method::Compact,
        }
    }

    fn wrong_thread(&self, action: &UserAction, chat: &str, right: &str) -> Option<Violation> {
        let Self { model, sent, .. } = self;
        let is_aside =
            model.is_ephemeral(&sent.thread) || model.family(right).contains(&sent.thread);
        // A chat's first words may go to another thread too, for a title.
        let is_first = model.first_action(chat).is_some_and(|first| std::ptr::eq(first, action));
        let is_fork =
            |one: &SentRequest| one.fork.as_deref() == Some(right) && one.thread == sent.thread;
        let rule = if model.sent.values().any(is_fork) { Rule::THR_4 } else { Rule::REQ_5 };
        // A thread that codex never gave is a matter for REQ-3, which allows a probe.
        if is_aside || is_first || !model.threads.contains_key(&sent.thread) {
            return None;
        }
        let message =
            format!("the chat's thread is {right}, and the client sent {} to another", sent.method);
        self.violation(rule, "/params/threadId", message)
    }

    fn wrong_turn(&self, action: &UserAction, thread: &Thread) -> Option<Violation> {
        let sent = self.sent;
        let named = sent.turn.as_deref()?;
        let was_running = |turn: &&Turn| {
            turn.began_at < sent.at && (turn.is_running() || turn.ended_at > action.at)
        };
        let running = Vec::from_iter(thread.turns.iter().filter(was_running).map(|turn| &*turn.id));
        if !sent.is_refused() || running.is_empty() || running.contains(&named) {
            return None;
        }
        let pointer = match sent.method {
            Method::TurnSteer => "/params/expectedTurnId",
            _ => "/params/turnId",
        };
        let message = format!(
            "the turn that is running is {}, and the client aimed {} at {named}",
            running.join(" or "),
            sent.method
        );
        self.violation(Rule::REQ_5, pointer, message)
    }

    /// A client may try first, and resume only when codex says that it must.
    fn unresumed_thread(&self, chat: &str, thread: &Thread) -> Option<Violation> {
        let Self { model, sent, .. } = self;
        let refusal = sent.refusal().filter(|refusal| refusal.contains("not found"))?;
        let left_at = model.broken_at.max(model.reloaded_at(chat));
        if model.resumes(&sent.thread).any(|resume| resume.at > left_at.max(thread.unloaded_at)) {
            return None;
        }
        let (rule, place) = match thread.unloaded_at > left_at {
            true => (Rule::THR_2, "after codex had unloaded the thread, without resuming it"),
            false => (Rule::REQ_5, "to a new server without resuming the thread"),
        };
        let message = format!("the client sent {} {place}: {refusal}", sent.method);
        self.violation(rule, "/params/threadId", message)
    }

    /// Whatever else its user does in a turn, an app may carry out by stopping that turn.
    fn unasked_stop(&self) -> Option<Violation> {
        let Self { model, sent, .. } = self;
        if sent.method != Method::TurnInterrupt
            || model.contract != Contract::App
            || !model.chat_threads().contains(&&*sent.thread)
        {
            return None;
        }
        let turns = &model.threads.get(&sent.thread)?.turns;
        let turn = turns.iter().rfind(|turn| turn.began_at < sent.at)?;
        let is_healthy = (turn.is_running() || turn.ended_at > sent.at)
            && !turn.has_gap
            && !turn.has_fatal_error
            && sent.silence < DEADLINE
            && model.may_stop_from.is_none_or(|from| sent.at < from)
            && !model.requests.has_turned_down;
        let is_before_stop = |one: &&UserAction| {
            one.at < sent.at
                && one.action.chat().and_then(|chat| model.thread_of(chat)) == Some(&sent.thread)
        };
        let mut actions = model.actions.iter().filter(is_before_stop);
        let is_accept =
            |one: &&UserAction| matches!(one.action, Action::Answer { with: Choice::Accept, .. });
        let latest = actions.rfind(|one| !is_accept(one))?;
        let has_only_sent =
            matches!(latest.action, Action::Send { .. }) && latest.at < turn.began_at;
        if !is_healthy || !has_only_sent {
            return None;
        }
        let message = "the client stopped a healthy turn, and its user had not asked for that";
        Some(Violation::in_request(Rule::TURN_10, self.record, "", message).with_symptom("stop"))
    }

    fn violation(&self, rule: Rule, pointer: &str, message: String) -> Option<Violation> {
        Some(Violation::in_request(rule, self.record, pointer, message))
    }
}
