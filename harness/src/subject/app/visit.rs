//! Acts as an app's user: does things, breaks the connection, and looks until the view is right.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use codex_projection::{Body, Record, Recording, Side};
use serde_json::json;
use tokio::sync::SemaphorePermit;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::sleep;

use super::compare::MemberComparison;
use super::console::{Console, Hello};
use super::demand::{ExpectedView, Setting};
use super::model::SessionModel;
use super::strand::Thread;
use super::{Complaint, Scene};
use crate::case::{Action, AppCapability, Expect};
use crate::platform::process::Exit;
use crate::platform::terminal::shorten;
use crate::protocol::{Exchanges, Method};
use crate::server::Control;
use crate::subject::driver::{BUSY_TIMEOUTS, HUGE_FRAME, IDLE, MOST_TIMEOUTS};
use crate::subject::{Cause, Verdict};

/// The wait that stands in for the refusal of a probe.
const NO_REFUSAL: Duration = Duration::from_millis(500);

/// How long the first probe of a run has to show whether the app refuses probes at all.
const FIRST_REFUSAL: Duration = Duration::from_secs(3);

/// How long an app with nothing under way has to resume, before it is taken to do that only when it must.
/// One that has not connected gets three times as long.
const RESUME_GRACE: Duration = Duration::from_secs(1);

/// The most that the stand-in takes to play a frame, with its writes cut and on a busy machine.
pub const FRAME_TIME: Duration = Duration::from_millis(20);

/// A session that never rests, as with an app that polls, is looked at only so often.
const MOST_ROUNDS: u32 = 6;

/// Whether the stand-in has come to a checkpoint.
pub enum Arrival {
    There,
    /// It waits for the app to resume the threads of these chats.
    AtResume(Vec<String>),
    /// It waits for the app to do as the recorded client did, and the app need not. If it does not, the case is over.
    AtFork,
    /// It has more to say, and the app has closed its server.
    Gone,
    /// It waits for something else: the rule, and what the app has not done.
    Short(&'static str, String),
}

impl Arrival {
    /// It is there, but for the resumes of these chats.
    pub fn awaiting(chats: Vec<String>) -> Self {
        if chats.is_empty() { Self::There } else { Self::AtResume(chats) }
    }
}

pub struct CaseRun<'a> {
    pub console: Console,
    pub profile: Hello,
    pub control: Arc<Control>,
    pub model: SessionModel,
    pub session: Recording,
    pub records: UnboundedReceiver<Record<'static>>,
    pub exchanges: Exchanges,
    pub timeout: Duration,
    /// How long the stand-in may take to play the whole session, which is not held against the app.
    pub playing_time: Duration,
    pub setting: Setting,
    pub scene: Scene,
    /// Whether the app refuses probes, once some case has shown that.
    pub refuses: &'a OnceLock<bool>,
    pub core: Option<SemaphorePermit<'a>>,
    /// It has yet to start, or has had a huge frame.
    pub has_cause_to_be_slow: bool,
}

/// Whether the case goes on.
pub type Onward = Result<bool, Complaint>;

impl CaseRun<'_> {
    pub async fn act(&mut self, action: &Action) -> Onward {
        self.absorb();
        if let Action::Answer { chat, .. } = action {
            let family = self
                .model
                .thread_of(chat)
                .map(|thread| self.model.family(thread))
                .unwrap_or_default();
            // The app has answered by itself, as it may without cards, and for a question that it cannot show.
            if !self.model.requests.has_cards || self.model.requests.oldest(&family).is_none() {
                return Ok(true);
            }
        }
        let place =
            action.chat().filter(|chat| self.model.chats().iter().any(|other| other != chat));
        self.scene.steps.push(format!(
            "The user {action}{}",
            place.map(|chat| format!(", in the chat {chat}")).unwrap_or_default()
        ));
        let thread =
            action.chat().and_then(|chat| self.model.threads.get(self.model.thread_of(chat)?));
        let running =
            thread.and_then(|strand| strand.turns.last()).filter(|round| round.end.is_none());
        let may_decline = running
            .is_some_and(|round| round.is_compaction || matches!(action, Action::Compact { .. }));
        self.model.did(action);
        if *action == Action::Reconnect {
            self.control.accept_connections();
        }
        let done = self.console.order(json!(action), self.patience()).await?;
        self.absorb();
        let why = done["error"].as_str().map_or_else(|| done["error"].to_string(), Into::into);
        let what = format!("the driver cannot do it: {}", shorten(&why, 300));
        match action.chat() {
            _ if done["error"].is_null() => Ok(true),
            // The view shows whether it has got back.
            None => Ok(true),
            Some(chat) if self.model.is_orphaned(chat) => Ok(false),
            _ if may_decline => Err(Complaint::inconclusive(format!(
                "the app does not let its user do this during that turn: {why}"
            ))),
            _ => Err(Complaint::new(Verdict::Fail, Cause::Error, "", what)),
        }
    }

    pub async fn sever(&mut self, line: u64, exit: Option<Exit>) {
        self.control.break_connections(line, exit);
        let began = Instant::now();
        while self.control.connections() > 0 && began.elapsed() < self.timeout {
            sleep(Duration::from_millis(2)).await;
        }
        self.absorb();
        self.model.broke(exit.is_some());
        self.scene
            .steps
            .push(if exit.is_some() { "The server dies" } else { "The connection drops" }.into());
    }

    /// Waits until the stand-in has arrived and every chat is right, and is still right once the app has read all.
    pub async fn checkpoint(
        &mut self,
        expects: &[Expect],
        arrival: impl Fn(&Self) -> Arrival,
    ) -> Onward {
        let (began, mut rounds, mut pause) = (Instant::now(), 0, Duration::from_millis(2));
        let (mut since, mut seen, mut was_right) = (began, self.model.now, false);
        loop {
            self.absorb();
            if let Some(mistake) = self.model.slip(false) {
                return Err(Complaint::of_mistake(&mistake, &self.session));
            } else if seen != self.model.now {
                (since, seen, pause) = (Instant::now(), self.model.now, Duration::from_millis(2));
            }
            let is_endless = began.elapsed() > self.timeout * MOST_TIMEOUTS + self.playing_time;
            let (state, is_late) = (arrival(self), since.elapsed() > self.patience() || is_endless);
            // What the server began as the app was closing it has come to nothing.
            let is_cut_off =
                self.has_let_go() && self.model.threads.values().any(Thread::is_running);
            let state = if is_cut_off { Arrival::Gone } else { state };
            let is_there = match &state {
                Arrival::There | Arrival::AtFork => true,
                Arrival::AtResume(chats) => {
                    let grace = RESUME_GRACE * if self.control.connections() > 0 { 1 } else { 3 };
                    chats.iter().all(|chat| self.is_idle(chat))
                        && (is_late || began.elapsed() > grace)
                }
                Arrival::Gone if since.elapsed() > RESUME_GRACE => {
                    let why = "the app ends its server after a turn, and this case is about what comes later";
                    let wrong = if is_cut_off { None } else { self.look(&[]).await? };
                    match wrong {
                        None => return Err(Complaint::inconclusive(why.into())),
                        Some(complaint) if is_late => return Err(complaint),
                        Some(_) => false,
                    }
                }
                Arrival::Gone | Arrival::Short(..) => false,
            };
            // What a scenario expects is about the recorded client's way, which this app may have left.
            let expects = if matches!(state, Arrival::There) { expects } else { &[] };
            let mut wrong = if is_there || is_late { self.look(expects).await? } else { None };
            if is_there && wrong.is_none() {
                let before = self.model.now;
                was_right = true;
                rounds += 1;
                // An app that has given up on a server may start another.
                if !self.setting.is_silent {
                    self.let_it_read().await;
                    wrong = self.look(expects).await?;
                }
                // The app may have set the stand-in going again in the meantime.
                let has_stayed = !matches!(arrival(self), Arrival::Short(..));
                if wrong.is_none()
                    && has_stayed
                    && (self.model.now == before || rounds >= MOST_ROUNDS)
                {
                    (self.core, self.model.seen_at) = (None, self.model.now);
                    self.has_cause_to_be_slow &= self.has_had_huge_frame();
                    return Ok(!matches!(arrival(self), Arrival::AtFork));
                }
            }
            match (wrong, state) {
                _ if !is_late => {}
                (_, Arrival::Short(rule, what)) => return Err(self.stall(rule, what)),
                (Some(complaint), _) => return Err(self.with_probe(complaint, was_right)),
                (None, Arrival::AtResume(_)) if !is_there => {
                    return Err(self.stall(
                        "REQ-5",
                        format!(
                            "the app never sent {}, so it hears no more of a turn that is running",
                            Method::ThreadResume
                        ),
                    ));
                }
                _ => {}
            }
            self.core.take_if(|_| began.elapsed() > IDLE * 10);
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(if is_there { 100 } else { 10 }));
        }
    }

    /// The server says nothing for a while, and the view must stay right.
    pub async fn pause(&mut self, time: Duration) -> Result<(), Complaint> {
        self.scene.steps.push(format!("Nothing happens for {time:?}"));
        sleep(time).await;
        let wrong = self.look(&[]).await?;
        wrong.map_or(Ok(()), |complaint| Err(Complaint { rule: "TURN-10", ..complaint }))
    }

    /// Takes in what has been recorded since.
    pub fn absorb(&mut self) {
        while let Ok(record) = self.records.try_recv() {
            let frame = record.frame();
            if matches!(frame, Some((Side::Client, bytes)) if Control::probe_of(bytes).is_some()) {
                continue;
            }
            self.has_cause_to_be_slow |= frame.is_some_and(|(_, bytes)| bytes.len() >= HUGE_FRAME);
            if let Some(said) = self.exchanges.take(self.session.records.len(), &record) {
                self.model.take(&said);
            } else if record.body == Body::Close {
                self.model.closed(record.conn);
            }
            self.session.records.push(record);
        }
    }

    pub fn is_at_rest(&self) -> bool {
        self.model.chats().iter().all(|chat| self.is_idle(chat))
    }

    /// Whether no turn runs in a chat, and none has been asked for since the last look.
    fn is_idle(&self, chat: &str) -> bool {
        ExpectedView::of(&self.model, chat, Setting::default()).busy.is_some_and(|(busy, _)| !busy)
    }

    pub fn patience(&self) -> Duration {
        self.timeout * if self.has_cause_to_be_slow { BUSY_TIMEOUTS } else { 1 }
    }

    /// What is wrong with the first chat that is wrong. The scene keeps that chat's view.
    async fn look(&mut self, expects: &[Expect]) -> Result<Option<Complaint>, Complaint> {
        for chat in self.model.chats().into_iter().map(str::to_owned).collect::<Vec<_>>() {
            let screen = self.console.look(&chat, self.patience()).await?;
            self.absorb();
            let mut demand = ExpectedView::of(&self.model, &chat, self.setting);
            for expect in
                expects.iter().filter(|_| !self.setting.is_silent && !self.has_stopped_a_child())
            {
                demand.heed(expect, &chat, &self.model);
            }
            (self.scene.view, self.scene.chat) = (demand.compare(&screen, &self.profile), chat);
            if let Some(MemberComparison { fault: Some(fault), rule, .. }) =
                self.scene.view.iter().find(|aspect| aspect.fault.is_some())
            {
                let blame = if rule.is_empty() { Cause::Driver } else { Cause::Outcome };
                let mut complaint = Complaint::new(Verdict::Fail, blame, rule, fault.clone());
                let wrong = self.scene.view.iter().filter(|aspect| aspect.fault.is_some());
                complaint.symptoms = wrong.map(|aspect| aspect.member.into()).collect();
                return if blame == Cause::Driver { Err(complaint) } else { Ok(Some(complaint)) };
            }
        }
        Ok(None)
    }

    async fn let_it_read(&mut self) {
        let (began, is_sent) = (Instant::now(), self.control.probe());
        let limit = match self.refuses.get() {
            Some(true) => self.patience(),
            Some(false) => NO_REFUSAL,
            None => FIRST_REFUSAL,
        };
        while self.control.is_probing() && began.elapsed() < limit {
            sleep(Duration::from_millis(1)).await;
        }
        let is_refused = is_sent && !self.control.is_probing() && self.control.connections() > 0;
        if is_refused || self.control.is_probing() {
            let _ = self.refuses.set(is_refused);
        }
        let rest =
            if is_refused { Duration::ZERO } else { NO_REFUSAL.saturating_sub(began.elapsed()) };
        sleep(rest.max(self.profile.lag)).await;
    }

    /// If only the probe has come between a right view and a wrong one, and has had no answer, it is the cause.
    fn with_probe(&self, complaint: Complaint, was_right: bool) -> Complaint {
        let is_card =
            self.scene.view.iter().any(|aspect| aspect.member == "cards" && aspect.fault.is_some());
        match was_right
            && is_card
            && self.control.is_probing()
            && self.profile.can.contains(&AppCapability::Cards)
        {
            true => Complaint { rule: "UNK-2", ..complaint }
                .and(&format!("it has not refused {}, a request that no app knows", Method::Probe)),
            false => complaint,
        }
    }

    /// The hang of an app that codex is still waiting for, when the time for that is over.
    pub fn blockage(&self) -> Option<Complaint> {
        let (rule, method) = self.model.requests.overdue()?;
        Some(self.stall(rule, format!("the app never answered {method}")))
    }

    fn stall(&self, rule: &'static str, what: String) -> Complaint {
        let has_spoken =
            self.session.records.iter().any(|record| matches!(record.body, Body::Frame { .. }));
        match (has_spoken, rule) {
            (false, _) => Complaint::new(
                Verdict::Fail,
                Cause::Start,
                "",
                "the app never spoke to the codex at $CODEX_BIN or $CODEX_URL",
            ),
            (_, "APR-7" | "UNK-2") => Complaint::new(Verdict::Hang, Cause::Answer, rule, what),
            _ => Complaint::new(Verdict::Hang, Cause::Start, rule, what),
        }
    }

    fn has_had_huge_frame(&self) -> bool {
        self.session
            .records
            .iter()
            .any(|record| record.frame().is_some_and(|(_, bytes)| bytes.len() >= HUGE_FRAME))
    }
}
