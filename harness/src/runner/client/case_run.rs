//! One case under way. It is the client's user: it acts, looks, and breaks the connection.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{SemaphorePermit, watch};
use tokio::time::{sleep, timeout};

use super::Client;
use super::conclusion::FinishedRun;
use super::inspection::Sample;
use super::pool::{DriverId, Kept};
use super::routine::Routine;
use super::session::Session;
use super::waits::{LINGER, Waits};
use super::waivers::Waivers;
use crate::case::{Action, Capability, Choice, DEADLINE, Expect};
use crate::driver::{Driver, Hello, Sandbox};
use crate::oracle::{
    Cause, Decider, ExpectedView, MemberComparison, SessionModel, Setting, View, Violation, wire,
};
use crate::platform::process::Exit;
use crate::platform::terminal::shorten;
use crate::protocol::Rule;
use crate::protocol::side_job::ChatInput;
use crate::runner::{BugReport, Outcome, Trial};
use crate::server::Control;

pub struct CaseRun<'a> {
    pub client: &'a Client,
    pub trial: Trial<'a>,
    /// None once it has been ended. It stands before the driver, so that it is dropped first.
    sandbox: Option<Sandbox>,
    pub driver: Box<dyn Driver>,
    pub hello: Hello,
    pub control: Arc<Control>,
    control_changes: watch::Receiver<()>,
    pub session: Session,
    pub waits: Waits,
    pub setting: Setting,
    pub report: BugReport,
    /// The one that was compared last.
    pub view: Option<View>,
    /// How the scenario and the oracle disagreed at the latest look.
    pub dispute: Option<String>,
    /// The client has yet to show that it is up.
    pub is_starting: bool,
    /// Whether a probe has been waited for.
    pub has_probed: bool,
    /// A pause has lasted until the app's deadline, and was not meant to.
    pub has_overslept: bool,
    pub waivers: Waivers,
    /// None in a case that is judged.
    pub sample: Option<Sample>,
    pub driver_id: DriverId,
    /// The driver has had an earlier case.
    pub is_kept: bool,
    /// It can have another.
    pub may_be_kept: bool,
    pub has_suspected: bool,
    pub routine: Routine,
    pub core: Option<SemaphorePermit<'a>>,
}

/// Why a case ends early.
pub enum Stop {
    Violation(Box<Violation>),
    Inconclusive(String),
    Skipped(String),
    /// The app has rightly taken another way than the recorded client did, and the case cannot follow it.
    Forked {
        /// No action of the user, and no break, was still to come.
        is_at_end: bool,
    },
    /// The app has rightly given up on a server that it cannot use.
    GaveUp,
    /// A kept driver is likely to fail so, and no new process has shown that fault.
    Suspected(Box<Outcome>),
    CannotReset(String),
    /// The harness itself has failed.
    Error(anyhow::Error),
}

impl From<Violation> for Stop {
    fn from(violation: Violation) -> Self {
        Self::Violation(Box::new(violation))
    }
}

impl<'a> CaseRun<'a> {
    pub fn new(
        client: &'a Client,
        trial: Trial<'a>,
        sandbox: Sandbox,
        driver: Box<dyn Driver>,
        control: Arc<Control>,
        session: Session,
        waits: Waits,
    ) -> Self {
        Self {
            client,
            trial,
            sandbox: Some(sandbox),
            driver,
            hello: Hello::default(),
            control_changes: control.changes(),
            control,
            session,
            waits,
            setting: Setting::default(),
            report: BugReport::default(),
            view: None,
            dispute: None,
            is_starting: true,
            has_probed: false,
            has_overslept: false,
            waivers: Waivers::new(&client.waived, trial.scenario.app_rules(trial.codex)),
            sample: None,
            driver_id: 0,
            is_kept: false,
            may_be_kept: false,
            has_suspected: false,
            routine: Routine::default(),
            core: None,
        }
    }

    pub fn model(&self) -> &SessionModel {
        &self.session.model
    }

    /// `earlier_files` were in codex's home before the driver started.
    pub async fn greet(&mut self, earlier_files: &BTreeSet<OsString>) -> Result<(), Stop> {
        self.hello = match self.driver.hello(self.waits.hello()).await {
            Err(violation) if self.is_kept => return Err(Stop::CannotReset(violation.message)),
            hello => hello?,
        };
        self.may_be_kept = self.hello.can.contains(&Capability::Reset);
        self.session.catch_up();
        if self.is_kept {
            self.driver.take_printed();
        } else if let Some(sandbox) = &mut self.sandbox
            && self.session.recording.records.is_empty()
        {
            sandbox.spare_new_files(earlier_files);
        }
        self.setting.is_on_socket = self.hello.can.contains(&Capability::Socket);
        self.setting.is_rendered = self.hello.can.contains(&Capability::Rendered);
        if self.hello.can.contains(&Capability::Cards) {
            self.session.model.requests.decider = Decider::User;
        }
        Ok(())
    }

    /// Gives the driver these actions together.
    pub async fn act(&mut self, actions: &[Action]) -> Result<(), Stop> {
        self.session.catch_up();
        if actions.iter().all(|action| self.has_answered_by_itself(action)) {
            return Ok(());
        }
        let may_decline = actions.iter().any(|action| self.may_decline(action));
        match (self.give(actions).await?, actions.iter().find_map(Action::chat)) {
            (Some(why), Some(chat)) => Err(self.declined(chat, &why, may_decline)),
            // After `reconnect`, the view shows whether the app has got back.
            _ => Ok(()),
        }
    }

    /// Returns why the driver could not begin one, if it says so.
    pub async fn give(&mut self, actions: &[Action]) -> Result<Option<String>, Stop> {
        self.session.catch_up();
        for action in actions {
            self.note_action(action);
        }
        self.session.model.take_actions(actions);
        for action in actions {
            if *action == Action::Reconnect {
                self.control.accept_connections();
            }
            let done = self.driver.act(action, self.action_wait()).await.map_err(Stop::Error)??;
            // Before the answer itself is taken in.
            if let Some(button) = done.button {
                self.session.model.requests.take_button(button);
            }
            self.session.catch_up();
            if let Some(doubt) = done.doubt {
                return Err(self.doubted(doubt));
            }
            if let Some(why) = done.error {
                self.session.note_error(action, &why);
                return Ok(Some(shorten(&why, 300)));
            }
        }
        Ok(None)
    }

    /// An app may show a request that it does not know as a card. The user declines one such, if there is one.
    pub async fn decline_unknown_card(&mut self) -> Result<bool, Stop> {
        let requests = &self.model().requests;
        if requests.decider != Decider::User || requests.unhandled_count() == 0 {
            return Ok(false);
        }
        for chat in self.chats() {
            let shown = self.view_of(&chat).await?.cards.unwrap_or_default();
            let family = self.model().family_of_chat(&chat);
            let requests = &self.model().requests;
            let open = requests.unhandled_count();
            if open == 0
                || requests.has_open_card(&family)
                || shown <= requests.closing_count(&family)
            {
                continue;
            }
            self.report.steps.push("The user declines the card of an unknown request".into());
            let decline = Action::Answer { chat, with: Choice::Decline };
            let done = self.driver.act(&decline, self.patience()).await.map_err(Stop::Error)??;
            if let Some(doubt) = done.doubt {
                return Err(self.doubted(doubt));
            }
            let is_answered = |run: &Self| run.model().requests.unhandled_count() != open;
            if self.wait_until(self.patience(), is_answered).await {
                return Ok(true);
            }
            let message = "the user declined the card of an unknown request, and no answer came";
            return Err(Violation::hang(Cause::Answer, message).under(Rule::UNK_2).into());
        }
        Ok(false)
    }

    /// An app may, if it has no cards, and for a question that it cannot show.
    fn has_answered_by_itself(&self, action: &Action) -> bool {
        let Action::Answer { chat, .. } = action else { return false };
        let requests = &self.model().requests;
        requests.decider != Decider::User
            || !requests.has_open_card(&self.model().family_of_chat(chat))
    }

    /// An app need not let its user type while a card is open, act during a compaction, or do more than type, answer and stop during a turn.
    /// A question need not have a button to say no.
    fn may_decline(&self, action: &Action) -> bool {
        let model = self.model();
        let has_card = |chat| model.requests.has_open_card(&model.family_of_chat(chat));
        let Some(turn) = action.chat().and_then(|chat| model.running_turn(chat)) else {
            return false;
        };
        let declines = matches!(action, Action::Answer { with: Choice::Decline, .. });
        turn.is_compaction
            || (declines && model.requests.has_unanswered_question())
            || matches!(action, Action::Steer { chat, .. } | Action::Queue { chat, .. } if has_card(chat))
            || !matches!(
                action,
                Action::Steer { .. }
                    | Action::Queue { .. }
                    | Action::Interrupt { .. }
                    | Action::Answer { .. }
                    | Action::Send { .. }
            )
    }

    /// An app may, until the turn that is running has ended.
    pub fn has_put_off_an_action(&self) -> bool {
        let model = self.model();
        match model.pending_action(false) {
            Some(Action::Steer { chat, .. } | Action::Compact { chat }) => {
                model.running_turn(chat).is_some()
            }
            _ => false,
        }
    }

    fn declined(&self, chat: &str, why: &str, may_decline: bool) -> Stop {
        if self.model().is_resume_refused(chat) {
            Stop::Forked { is_at_end: false }
        } else if may_decline {
            Stop::Inconclusive(format!(
                "the app does not let its user do this during that turn: {why}"
            ))
        } else {
            Violation::fail(Cause::Error, format!("the driver cannot do it: {why}")).into()
        }
    }

    fn note_action(&mut self, action: &Action) {
        let mut step = format!("The user {action}");
        if let Some(chat) = action.chat()
            && self.model().chats().iter().any(|other| *other != chat)
        {
            step += &format!(", in the chat {chat}");
        }
        self.report.steps.push(step);
    }

    /// The server dies or, with no exit, the connection drops. A replay goes on after `line`.
    pub async fn break_connections(&mut self, line: u64, exit: Option<Exit>) {
        self.control.break_connections(line, exit);
        self.wait_until(self.waits.silence, |run| run.control.connections() == 0).await;
        self.session.model.take_break(exit.is_some());
        let step = if exit.is_some() { "The server dies" } else { "The connection drops" };
        self.report.steps.push(step.into());
    }

    /// What is wrong with the first chat that is wrong.
    pub async fn look(&mut self, expects: &[Expect]) -> Result<Option<Violation>, Stop> {
        self.dispute = None;
        if self.sample.is_some() {
            return self.inspect_sample().await.map(|()| None);
        }
        for chat in self.chats() {
            let view = self.view_of(&chat).await?;
            let family = self.model().family_of_chat(&chat);
            self.session.model.requests.take_shown(&family, view.cards.unwrap_or_default());
            let model = &self.session.model;
            let mut expected = ExpectedView::of_chat(model, &chat, self.setting);
            if !self.setting.is_silent && !model.has_stopped_a_child() {
                for expect in expects {
                    let dispute = expected.reconcile(expect, &chat, model);
                    self.dispute = self.dispute.take().or(dispute);
                }
            }
            let mut members = expected.compare(&view, &self.hello.can);
            self.waivers.clear(&mut members);
            match self.keep_comparison(chat, view, members) {
                // No wait will mend that.
                Some(violation) if violation.cause == Cause::Driver => return Err(violation.into()),
                Some(violation) => return Ok(Some(violation)),
                None => {}
            }
        }
        Ok(None)
    }

    /// The session is then known as far as the app can have read it.
    pub async fn view_of(&mut self, chat: &str) -> Result<View, Stop> {
        let view = self.driver.look(chat, self.patience()).await?;
        self.session.catch_up();
        Ok(view)
    }

    /// Those that are on the screen.
    pub fn chats(&self) -> Vec<String> {
        let shown = self.model().chats().into_iter().filter(|chat| !self.model().is_archived(chat));
        shown.map(str::to_owned).collect()
    }

    /// Fails if the app has sent something against what its user did.
    pub fn check_wire(&self) -> Result<(), Stop> {
        match wire::against_latest_actions(self.model()).or(self.session.refusal_loop.clone()) {
            _ if self.sample.is_some() => Ok(()),
            Some(violation) if !self.waivers.cover(&violation) => Err(violation.into()),
            _ => Ok(()),
        }
    }

    /// Keeps it for the report, and returns its violation.
    pub fn keep_comparison(
        &mut self,
        chat: String,
        view: View,
        members: Vec<MemberComparison>,
    ) -> Option<Violation> {
        self.report.chat = chat;
        self.report.view = members;
        self.view = Some(view);
        MemberComparison::first_violation(&self.report.view)
    }

    /// The server says nothing for a while, and the view must stay right.
    pub async fn pause(&mut self, time: Duration) -> Result<(), Stop> {
        self.report.steps.push(format!("Nothing happens for {time:?}"));
        self.release_core();
        sleep(time.saturating_sub(self.session.changed_at.elapsed())).await;
        let wrong = self.look(&[]).await?;
        let has_slack = self.session.changed_at.elapsed() + self.waits.unrefused_probe() < DEADLINE;
        self.has_overslept |= time < DEADLINE && !has_slack;
        self.check_wire()?;
        match wrong.map(|violation| violation.under(Rule::TURN_10)) {
            Some(violation) if !self.pass_over(&violation).await? => Err(violation.into()),
            _ => Ok(()),
        }
    }

    /// The app has its time to end the servers that it no longer uses.
    pub async fn check_servers(&mut self) -> Result<(), Stop> {
        let leak = |run: &Self| wire::leaked_server(&run.session.recording, run.model());
        self.wait_until(self.waits.silence, |run| leak(run).is_none()).await;
        leak(self).map_or(Ok(()), |violation| Err(violation.into()))
    }

    /// The app must then end, and leave no server that it started.
    pub async fn close_app(&mut self) -> Result<(), Stop> {
        self.report.steps.push("The user closes the app".into());
        let began = Instant::now();
        let wait = self.waits.silence;
        self.session.model.allow_stops();
        self.may_be_kept = false;
        self.driver.close();
        if timeout(wait, self.driver.exited()).await.is_err() {
            let message =
                format!("the driver was still running {wait:?} after the end of its stdin");
            return Err(Violation::hang(Cause::Silence, message).under(Rule::WIRE_8).into());
        }
        if self.wait_until(wait.saturating_sub(began.elapsed()), Self::has_no_server).await {
            return Ok(());
        }
        let message = "the app has ended, and a server that it started has not";
        Err(Violation::fail(Cause::Silence, message).under(Rule::WIRE_8).into())
    }

    fn has_no_server(&self) -> bool {
        // The one at CODEX_URL is not the app's to end.
        let allowed = usize::from(self.setting.is_on_socket);
        self.control.connections() == 0
            && wire::live_servers(&self.session.recording).len() <= allowed
    }

    pub fn is_at_rest(&self) -> bool {
        self.model().chats().iter().all(|chat| ExpectedView::is_idle(self.model(), chat))
    }

    pub fn has_cause_to_be_slow(&self) -> bool {
        self.is_starting || (self.session.has_huge_frame && !self.setting.is_silent)
    }

    /// How long the client may now be silent.
    pub fn patience(&self) -> Duration {
        if self.has_cause_to_be_slow() { self.waits.busy_silence() } else { self.waits.silence }
    }

    /// A driver that inspects says hello at once, and its first action waits for the app to start.
    fn action_wait(&self) -> Duration {
        let awaits_app = self.is_starting && self.hello.can.contains(&Capability::Inspect);
        if awaits_app { self.waits.hello() + self.patience() } else { self.patience() }
    }

    /// Lets another case begin, while this one waits. A driver that has not reached codex is still loading, and keeps its core.
    pub fn release_core(&mut self) {
        if self.session.has_frame() || self.setting.is_silent {
            self.core = None;
        }
    }

    /// Waits for a record or a change of the connections, for at most `limit`.
    pub async fn next_event(&mut self, limit: Duration) {
        tokio::select! {
            true = self.session.next() => {}
            Ok(()) = self.control_changes.changed() => {}
            () = sleep(limit) => {}
        }
        self.session.catch_up();
    }

    /// Whether it came true within `limit`.
    pub async fn wait_until(&mut self, limit: Duration, is_true: impl Fn(&Self) -> bool) -> bool {
        let began = Instant::now();
        loop {
            self.session.catch_up();
            if is_true(self) {
                // What made it true has been recorded by now.
                self.session.catch_up();
                return true;
            }
            let Some(left) = limit.checked_sub(began.elapsed()) else { return false };
            let idle = self.waits.idle(self.has_cause_to_be_slow());
            if began.elapsed().min(self.session.changed_at.elapsed()) >= idle {
                self.release_core();
            }
            self.next_event(left.min(idle)).await;
        }
    }

    /// Ends every process of the driver, and takes in all that they had sent.
    pub async fn end_processes(&mut self) {
        self.session.catch_up();
        self.session.records_before_end = Some(self.session.recording.records.len());
        self.sandbox = None;
        while self.session.next().await {}
    }

    /// What a client does as it is being closed is not judged. A driver that can be kept is not closed.
    pub async fn finish(mut self, mut stop: Option<Stop>) -> (FinishedRun, Option<Kept>) {
        self.session.catch_up();
        self.inspect_failure(&mut stop).await;
        let is_kept_on = self.may_be_kept && self.client.pool.is_open() && is_sound_after(&stop);
        let mut kept = None;
        let printed = match self.sandbox.take() {
            Some(sandbox) if is_kept_on => {
                let printed = self.driver.take_printed();
                kept = Some(Kept {
                    id: self.driver_id,
                    sandbox,
                    driver: self.driver,
                    control: self.control,
                    hello: self.hello,
                });
                printed
            }
            sandbox => {
                let is_cut_short = matches!(
                    stop,
                    Some(
                        Stop::Violation(_)
                            | Stop::Error(_)
                            | Stop::Suspected(_)
                            | Stop::CannotReset(_)
                    )
                );
                if sandbox.is_some() && !is_cut_short {
                    self.driver.close();
                    let _ = timeout(LINGER, self.driver.exited()).await;
                }
                drop(sandbox);
                self.driver.finish().await
            }
        };
        let has_only_side_jobs = self.session.model.has_only_side_jobs();
        let finished = FinishedRun {
            stop,
            chat_input: if has_only_side_jobs { Some(ChatInput::LikeSideJob) } else { None },
            remark: "",
            sample: self.sample,
            session: self.session,
            view: self.view,
            report: self.report,
            printed,
            waivers: self.waivers,
            is_replayed: false,
            kept_driver: if self.is_kept { Some(self.driver_id) } else { None },
            was_slow: self.has_suspected,
            careful_from: self.routine.careful_from(),
            departures: Vec::new(),
        };
        (finished, kept)
    }
}

/// Whether a driver is still there, and nothing says that its state has leaked.
fn is_sound_after(stop: &Option<Stop>) -> bool {
    match stop {
        Some(Stop::Violation(violation)) => !violation.is_driver_lost,
        Some(Stop::Suspected(_) | Stop::CannotReset(_) | Stop::Error(_)) => false,
        _ => true,
    }
}
