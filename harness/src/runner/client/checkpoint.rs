//! Waits until the backend has come to a point and every chat is right, and is still right once the
//! app has read all.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::case_run::{CaseRun, Stop};
use super::suspicion::Slowness;
use crate::case::{Capability, Expect};
use crate::oracle::{Cause, ExpectedView, Violation, wire};
use crate::protocol::{Method, Rule};

/// A session that never rests, as with an app that polls, is looked at only so often.
const MOST_RIGHT_LOOKS: u32 = 6;

/// A driver does not say when its view changes, so the looks come at gaps that grow between these.
const SHORTEST_GAP: Duration = Duration::from_millis(2);
const LONGEST_GAP: Duration = Duration::from_millis(100);

/// In a long silence they grow on, since a look can cost an app much.
const SILENCE_PER_GAP: u32 = 16;

/// Whether the backend has come to a checkpoint.
pub enum Arrival {
    There,
    /// It waits for the app to resume the threads of these chats.
    AwaitsResume(Vec<String>),
    /// It waits for the app to do as the recorded client did, and the app need not. If it does not, the case is over.
    AtFork,
    /// It has more to say, and the app has closed its server.
    ServerClosed,
    /// Real codex has not done what it did in the scenario, and the app owes it nothing. It may yet.
    Behind,
    /// The same, and it is not going to. The view is due once the session rests.
    OffScript,
    /// It waits for something else, and this is the violation if that never comes.
    Blocked(Violation),
}

/// One wait at a checkpoint.
struct Wait {
    began: Instant,
    /// When the session last went on, and how far.
    changed: Instant,
    latest: u64,
    gap: Duration,
    right_looks: u32,
    /// Since when it is the app that is waited for, and the longest that nothing has gone on in that time.
    awaited_since: Option<Instant>,
    slowness: Duration,
}

impl Arrival {
    /// It is there, but for the resumes of these chats.
    pub fn after_resumes(chats: Vec<String>) -> Self {
        if chats.is_empty() { Self::There } else { Self::AwaitsResume(chats) }
    }

    /// It waits for the user's latest action, or for who knows what.
    pub fn blocked(run: &CaseRun<'_>) -> Self {
        const STALLED: &str = "the session went no further: the app has stopped reading, or did not send what comes next";
        let never_sent = wire::never_sent(run.model());
        Self::Blocked(never_sent.unwrap_or_else(|| Violation::hang(Cause::Start, STALLED)))
    }
}

impl Wait {
    fn new(latest: u64) -> Self {
        let now = Instant::now();
        Self {
            began: now,
            changed: now,
            latest,
            gap: SHORTEST_GAP,
            right_looks: 0,
            awaited_since: None,
            slowness: Duration::ZERO,
        }
    }

    fn note(&mut self, latest: u64) {
        if latest != self.latest {
            self.changed = Instant::now();
            self.latest = latest;
            self.gap = SHORTEST_GAP;
        }
    }

    /// Zero unless the app `is_awaited`. Once it no longer is, `slowness` learns how long it took.
    fn silence_of_app(&mut self, is_awaited: bool, slowness: &Slowness) -> Duration {
        if !is_awaited {
            self.awaited_since = None;
            slowness.add(std::mem::take(&mut self.slowness));
            return Duration::ZERO;
        }
        let silence =
            self.changed.max(*self.awaited_since.get_or_insert_with(Instant::now)).elapsed();
        self.slowness = self.slowness.max(silence);
        silence
    }

    fn next_gap(&mut self) -> Duration {
        let gap = self.gap;
        self.gap = LONGEST_GAP.max(self.changed.elapsed() / SILENCE_PER_GAP).min(gap * 2);
        gap
    }
}

impl CaseRun<'_> {
    pub async fn checkpoint(
        &mut self,
        expects: &[Expect],
        arrival: impl Fn(&Self) -> Arrival,
    ) -> Result<(), Stop> {
        let mut wait = Wait::new(self.session.progress());
        loop {
            self.session.catch_up();
            self.check_wire()?;
            if let Some(why) = self.model().other_way() {
                return Err(Stop::Inconclusive(why.into()));
            }
            if let Some(blindness) =
                self.hello.blindness.iter().find(|one| one.applies_to(self.model()))
            {
                return Err(Stop::Skipped(format!("ACP v1 has no way to {}", blindness.words())));
            }
            wait.note(self.session.progress());
            if wait.changed.elapsed() > self.waits.action().max(self.hello.lag) {
                self.decline_unknown_card().await?;
                wait.note(self.session.progress());
            }
            if self.is_starting && self.has_started(&wait) {
                self.is_starting = false;
            }
            let is_late =
                wait.changed.elapsed() > self.patience() || wait.began.elapsed() > self.waits.cap();
            let state =
                if self.has_cut_off_a_turn() { Arrival::ServerClosed } else { arrival(self) };
            let is_there = self.is_there(&state, &wait, is_late).await?;
            // What a scenario expects is about the recorded client's way, which this app may have left.
            let expects = if matches!(state, Arrival::There) { expects } else { &[] };

            let mut wrong = None;
            if is_there || is_late {
                wrong = self.look(expects).await?;
            }
            let is_awaited = wrong.is_some() || matches!(state, Arrival::Blocked(_));
            let has_cause = self.setting.is_silent || (!is_there && self.has_cause_to_be_slow());
            let silence = wait.silence_of_app(is_awaited && !has_cause, &self.client.slowness);
            if !is_late
                && self.is_suspect(silence)
                && let Some(violation) = self.overdue(&state, is_there, wrong.clone(), &wait)
            {
                self.suspect(violation)?;
            }
            if is_there && wrong.is_none() {
                wait.right_looks += 1;
                let before = self.model().now;
                // An app that has given up on a server may start another.
                if !self.setting.is_silent {
                    self.await_reading(self.hello.lag).await;
                    while self.decline_unknown_card().await? {}
                    wrong = self.look(expects).await?;
                }
                // The app may have set the backend going again in the meantime.
                let is_settled = self.model().now == before || wait.right_looks >= MOST_RIGHT_LOOKS;
                match arrival(self) {
                    Arrival::Blocked(_) => {}
                    state if is_settled && wrong.is_none() => return self.pass(&state),
                    _ => {}
                }
            }
            if is_late && let Some(violation) = self.overdue(&state, is_there, wrong, &wait) {
                if !is_there || !self.pass_over(&violation).await? {
                    return Err(violation.into());
                }
                wait = Wait::new(self.session.progress());
            }
            let idle = self.waits.idle(!is_there && self.has_cause_to_be_slow());
            if wait.changed.elapsed() > idle || wait.began.elapsed() > self.waits.idle(true) {
                self.release_core();
            }
            self.next_event(wait.next_gap()).await;
        }
    }

    /// Whether the app is up: it has got a prompt to codex, or it has spoken, and was always quick from there on.
    /// A page may still be loading what it needs to draw a reply.
    fn has_started(&self, wait: &Wait) -> bool {
        if self.hello.can.contains(&Capability::Inspect) {
            return false;
        }
        let start = &self.client.start_slowness;
        if self.model().inputs().next().is_some() {
            start.add(wait.began.elapsed());
            return true;
        }
        self.session.has_frame() && start.is_far_below(self.waits.silence)
    }

    /// Waits for the backend to arrive, without looking, and says if it has.
    pub async fn arrives(&mut self, arrival: impl Fn(&Self) -> Arrival) -> bool {
        let is_on_its_way =
            |run: &Self| matches!(arrival(run), Arrival::Blocked(_) | Arrival::Behind);
        self.wait_until(self.patience(), |run| !is_on_its_way(run)).await;
        self.wait_until(self.waits.action(), |run| matches!(arrival(run), Arrival::There)).await
    }

    /// The server says no more. The app has twice its deadline, from the last frame, to give up.
    pub async fn fall_silent(&mut self, arrival: impl Fn(&Self) -> Arrival) -> Result<(), Stop> {
        let arrival = |run: &Self| match run.session.has_frame() {
            true => arrival(run),
            false => Arrival::blocked(run),
        };
        self.wait_until(self.patience(), |run| matches!(arrival(run), Arrival::There)).await;
        self.report.steps.push("The server says nothing more".into());
        self.setting.is_silent = true;
        self.session.model.allow_stops();
        self.is_starting = false;
        self.release_core();
        let usual = self.waits;
        self.waits = usual.for_deadline();
        let checked = self.checkpoint(&[], arrival).await;
        self.waits = usual;
        checked
    }

    /// What the server began as the app was closing it has come to nothing, or has gone unread.
    fn has_cut_off_a_turn(&self) -> bool {
        let model = self.model();
        let is_running = || model.threads.values().any(|thread| thread.is_running());
        model.has_ended_its_server() && (is_running() || model.has_had_a_later_turn())
    }

    /// Whether the view is now due to be right.
    async fn is_there(
        &mut self,
        state: &Arrival,
        wait: &Wait,
        is_late: bool,
    ) -> Result<bool, Stop> {
        match state {
            Arrival::There | Arrival::AtFork => Ok(true),
            Arrival::AwaitsResume(chats) => {
                let grace = self.waits.resume(self.control.connections() > 0);
                let are_idle = chats.iter().all(|chat| ExpectedView::is_idle(self.model(), chat));
                Ok(are_idle && (is_late || wait.began.elapsed() > grace))
            }
            Arrival::ServerClosed if wait.changed.elapsed() > self.waits.resume(true) => {
                const WHY: &str =
                    "the app ends its server after a turn, and this case is about what comes later";
                let wrong = if self.has_cut_off_a_turn() { None } else { self.look(&[]).await? };
                match wrong {
                    None => Err(Stop::Inconclusive(WHY.into())),
                    Some(violation) if is_late => Err(violation.into()),
                    Some(_) => Ok(false),
                }
            }
            Arrival::Blocked(_) if is_late && self.has_put_off_an_action() => Err(Stop::Inconclusive(
                "the app puts this off until the turn has ended, and here it does not end before".into(),
            )),
            Arrival::Blocked(_) if is_late && self.leaves_a_call_to_its_owner() => Err(Stop::Inconclusive(
                "the app does not answer the call of a tool that another client of its server may have".into(),
            )),
            Arrival::Behind => Ok(is_late),
            Arrival::OffScript => Ok(is_late || wait.changed.elapsed() > self.waits.action()),
            Arrival::ServerClosed | Arrival::Blocked(_) => Ok(false),
        }
    }

    /// Codex sends the call to each client of the thread, and takes the first answer.
    fn leaves_a_call_to_its_owner(&self) -> bool {
        let model = self.model();
        self.hello.can.contains(&Capability::Shared)
            && model.requests.called_tools().any(|tool| !model.own_tools.contains(tool))
    }

    /// Sends a probe, which the app refuses once it has read all that came before, and then allows for a `lag`.
    pub async fn await_reading(&mut self, lag: Duration) {
        let began = Instant::now();
        let usual = self.waits.unrefused_probe();
        let is_sent = !self.hello.shows_probes && self.control.probe();
        let is_answered = |run: &Self| !run.control.is_probing();
        if !self.wait_until(usual, is_answered).await {
            let limit = if self.control.has_refused_probe() {
                self.patience()
            } else if self.has_probed {
                usual
            } else {
                self.release_core();
                self.waits.first_probe()
            };
            self.wait_until(limit.saturating_sub(usual), is_answered).await;
        }
        self.has_probed |= is_sent;
        let is_refused = is_sent && is_answered(self) && self.control.connections() > 0;
        let rest = if is_refused { Duration::ZERO } else { usual.saturating_sub(began.elapsed()) };
        let rest = rest.max(lag);
        if began.elapsed() + rest >= self.waits.idle(false) {
            self.release_core();
        }
        if !rest.is_zero() {
            sleep(rest).await;
        }
    }

    fn pass(&mut self, state: &Arrival) -> Result<(), Stop> {
        self.is_starting = false;
        self.session.model.checked_at = self.model().now;
        self.session.right_looks.push(self.session.recording.records.len());
        match (self.dispute.take(), state) {
            (Some(dispute), _) => Err(Stop::Inconclusive(dispute)),
            (None, Arrival::AtFork) => Err(Stop::Forked { is_at_end: true }),
            (None, _) => Ok(()),
        }
    }

    /// What the app is at fault for, once its time is over.
    fn overdue(
        &self,
        state: &Arrival,
        is_there: bool,
        wrong: Option<Violation>,
        wait: &Wait,
    ) -> Option<Violation> {
        let is_waited_for = matches!(state, Arrival::Blocked(_) | Arrival::AwaitsResume(_));
        if is_waited_for && !is_there && self.has_stayed_away() {
            let message =
                "the app has not connected to codex again, so its user's prompt went nowhere";
            return Some(Violation::hang(Cause::Start, message).under(Rule::TURN_11));
        }
        match (state, wrong) {
            (Arrival::Blocked(violation), _) => Some(self.unless_never_spoke(violation.clone())),
            (_, Some(_)) if wait.right_looks > 0 && self.shows_probe_as_card() => {
                let message = format!(
                    r#"the app shows {} as a card; put "probe": false in the hello, and it is not sent"#,
                    Method::Probe
                );
                Some(Violation::fail(Cause::Driver, message))
            }
            (_, Some(violation)) => Some(violation),
            (Arrival::AwaitsResume(_), None) if !is_there => {
                let message = format!(
                    "the app never sent {}, so it hears no more of a turn that is running",
                    Method::ThreadResume
                );
                Some(
                    self.unless_never_spoke(
                        Violation::hang(Cause::Start, message).under(Rule::REQ_5),
                    ),
                )
            }
            _ => None,
        }
    }

    /// Whether a prompt waits, and the app has sent nothing since its connection broke.
    fn has_stayed_away(&self) -> bool {
        let model = self.model();
        model.broken_at > 0
            && self.control.connections() == 0
            && model.sent.values().all(|sent| sent.at < model.broken_at)
            && model.pending_action(false).is_some_and(|action| action.text().is_some())
    }

    fn shows_probe_as_card(&self) -> bool {
        let mut members = self.report.view.iter();
        self.control.is_probing()
            && members.any(|one| one.member == "cards" && one.violation.is_some())
    }

    /// A client that has not found our codex has a fault of its set-up, whatever it has not sent.
    pub fn unless_never_spoke(&self, violation: Violation) -> Violation {
        if self.session.has_frame() {
            return violation;
        }
        let places = match self.setting.is_on_socket {
            true => "$CODEX_BIN or $CODEX_URL",
            false => "$CODEX_BIN",
        };
        Violation::fail(Cause::Start, format!("the client never spoke to the codex at {places}"))
    }
}
