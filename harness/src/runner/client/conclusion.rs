//! The outcome of a case that has run. A failure is put down to its cause, and not to what came of that.

use anyhow::{Result, bail};
use codex_projection::Side;

use super::case_run::Stop;
use super::inspection::Sample;
use super::pool::DriverId;
use super::session::Session;
use super::waivers::Waivers;
use crate::case::{Contract, Scenario, TurnStatus, excerpt};
use crate::driver::Printed;
use crate::oracle::{Cause, Verdict, View, Violation, broken_rule, wire};
use crate::platform::terminal::{one_line, shorten};
use crate::protocol::clients::shares_a_thread;
use crate::protocol::side_job::ChatInput;
use crate::protocol::{Rule, exchanges};
use crate::runner::findings::{Evidence, Observed};
use crate::runner::{BugReport, Outcome, Trial};
use crate::server::replay::{Departure, DepartureKind, Unanswered};

const DEPARTURES_SHOWN: usize = 3;

pub struct FinishedRun {
    /// None if the client got through.
    pub stop: Option<Stop>,
    pub session: Session,
    /// The one that was compared last.
    pub view: Option<View>,
    pub report: BugReport,
    pub printed: Printed,
    pub waivers: Waivers,
    pub is_replayed: bool,
    /// None if its driver was a new process.
    pub kept_driver: Option<DriverId>,
    /// The app was waited for so long that a failure was likely.
    pub was_slow: bool,
    /// If it ended in haste: the step from which another run is to be careful.
    pub careful_from: Option<usize>,
    pub departures: Vec<Departure>,
    /// What the client's input has turned out to look like, if the backend took it for something else.
    pub chat_input: Option<ChatInput>,
    /// What there is to say if it passes.
    pub remark: &'static str,
    /// None for a case that is judged.
    pub sample: Option<Sample>,
}

/// What a verdict is made of, also while its case is under way.
#[derive(Clone, Copy)]
pub struct Grounds<'a> {
    pub session: &'a Session,
    pub view: Option<&'a View>,
    pub report: &'a BugReport,
    pub printed: &'a Printed,
}

impl FinishedRun {
    /// That of a one-turn driver's result.
    pub fn text(&self) -> &str {
        self.view.as_ref().and_then(|view| view.joined_text.as_deref()).unwrap_or_default()
    }

    /// The message, if a one-turn driver's result is an error.
    pub fn raised_error(&self) -> Option<&str> {
        let view = self.view.as_ref().filter(|view| view.outcome == Some(TurnStatus::Error))?;
        view.joined_text.as_deref()
    }

    /// Whether it has not got through, or has sent something wrong.
    pub fn may_fail(&self) -> bool {
        let sent = || wire::first_violation(&self.session.recording, &self.session.model, true);
        matches!(self.stop, Some(Stop::Violation(_) | Stop::Inconclusive(_)))
            || matches!(sent(), Ok(Some(_)))
    }

    pub fn outcome(self, trial: Trial<'_>) -> Result<Outcome> {
        let was_slow = self.was_slow;
        Ok(Outcome { was_slow, ..self.judge(trial)? })
    }

    fn judge(mut self, trial: Trial<'_>) -> Result<Outcome> {
        let mut seen = None;
        let mut unjudged = None;
        match self.stop.take() {
            None | Some(Stop::GaveUp) => {}
            Some(Stop::Violation(violation)) => seen = Some(*violation),
            Some(Stop::Inconclusive(why)) => unjudged = Some(why),
            Some(Stop::Forked { is_at_end: true }) if may_end_with_a_choice(trial.scenario) => {}
            Some(Stop::Forked { .. }) => unjudged = Some(self.describe_fork()),
            Some(Stop::Skipped(why)) => return Ok(Outcome::new(Verdict::Skipped, why)),
            Some(Stop::Error(error)) => return Err(error),
            Some(Stop::Suspected(_) | Stop::CannotReset(_)) => {
                bail!("{} has not run again on a new process", trial.scenario.name)
            }
        }
        let Session { recording, model, .. } = &self.session;
        // What follows an error that the replay has made up says nothing of the client.
        let unanswered = Unanswered::first_in(recording);
        if let Some(Unanswered { message, .. }) = &unanswered {
            seen = None;
            unjudged = Some(only_codex_can_tell(message));
        } else if seen.is_some()
            && let Some(guess) = self.departures.iter().find(|one| one.kind.is_guess())
        {
            seen = None;
            unjudged = Some(only_codex_can_tell(&guess.message));
        } else if seen.is_some() && self.is_replayed && shares_a_thread(&recording.records) {
            seen = None;
            unjudged =
                Some(only_codex_can_tell("the client uses one thread on two connections at once"));
        }
        // A client whose case was cut short has not had its time to put things right.
        let is_final = unjudged.is_none();
        let mut sent = wire::first_violation(recording, model, is_final)?;
        if let Some(unanswered) = unanswered {
            sent = sent.filter(|one| one.record().is_some_and(|at| at < unanswered.record));
        }
        let sent = sent.map(|violation| violation.quoting_frame(recording));
        let violation = match (sent, seen) {
            (Some(sent), Some(seen)) if self.waivers.cover(&sent) && !self.waivers.cover(&seen) => {
                seen
            }
            (Some(sent), Some(seen)) if seen.frame.is_none() => sent.followed_by(seen),
            (Some(violation), _) | (None, Some(violation)) => violation,
            (None, None) => {
                let unjudged = unjudged.map(|why| Outcome::new(Verdict::Inconclusive, why));
                return Ok(unjudged.unwrap_or_else(|| self.pass(trial)));
            }
        };
        Ok(self.failure(violation, trial))
    }

    fn describe_fork(&self) -> String {
        let model = &self.session.model;
        let need = if model.has_stopped_a_child() {
            "an app that stops no child with its parent"
        } else if model.requests.has_other_order {
            "an app that shows the oldest card first"
        } else if model.chats().iter().any(|chat| model.is_resume_refused(chat)) {
            "a thread that codex has refused to resume"
        } else {
            "an app that sends lost or refused input again"
        };
        format!("the app was right as far as it went, but the rest of the case needs {need}")
    }

    fn pass(&self, trial: Trial<'_>) -> Outcome {
        let evidence = Evidence::of_pass(self.grounds().observed(trial));
        Outcome { evidence, ..Outcome::new(Verdict::Pass, self.remark) }
    }

    fn failure(self, violation: Violation, trial: Trial<'_>) -> Outcome {
        let mut remarks = Vec::new();
        if self.session.model.contract == Contract::OneTurn {
            remarks = self.one_turn_remarks(&violation);
        }
        if let Ok(generated) = trial.scenario.generated() {
            remarks.push(format!("the plan: {}", generated.outline()));
        }
        let outcome = self.grounds().failure(violation, trial);
        Outcome {
            detail: [vec![outcome.detail], remarks].concat().join("\n"),
            stdout: self.printed.stdout,
            stderr: self.printed.stderr,
            session: Some(self.session.recording),
            ..outcome
        }
    }

    fn grounds(&self) -> Grounds<'_> {
        let Self { session, view, report, printed, .. } = self;
        Grounds { session, view: view.as_ref(), report, printed }
    }

    /// A one-turn driver has no steps to show, so these say how far it got.
    fn one_turn_remarks(&self, violation: &Violation) -> Vec<String> {
        let mut lines = Vec::new();
        if self.printed.stdout.contains(r#""conform""#) {
            lines.push("the driver speaks as an app's does; that takes --app".into());
        }
        if violation.is_driver_lost || violation.cause == Cause::Error {
            lines.extend(self.last_frame());
        }
        if violation.frame.is_none() {
            let matters =
                |one: &&Departure| violation.is_driver_lost || one.kind != DepartureKind::Stall;
            let departures = Vec::from_iter(self.departures.iter().filter(matters));
            let last = &departures[departures.len().saturating_sub(DEPARTURES_SHOWN)..];
            lines.extend(last.iter().map(|one| format!("replay: {}", one.message)));
        }
        lines
    }

    fn last_frame(&self) -> Option<String> {
        let last =
            exchanges(self.session.witnessed()).filter(|one| one.from == Side::Server).last()?;
        let (_, bytes) = last.record.frame()?;
        let text = shorten(&one_line(&String::from_utf8_lossy(bytes)), 300);
        let kind = if last.frame.method().is_some() { "" } else { "the response to " };
        Some(format!(
            "the last frame that the client was sent is {kind}{}: {text}",
            last.method_name()
        ))
    }
}

impl<'a> Grounds<'a> {
    pub fn failure(self, violation: Violation, trial: Trial<'a>) -> Outcome {
        let rule = broken_rule(&violation, &self.case_rules(trial));
        Outcome {
            verdict: violation.verdict,
            cause: Some(violation.cause),
            rule,
            evidence: Evidence::of_failure(self.observed(trial), &violation, rule.map(Rule::topic)),
            detail: violation.message,
            symptoms: violation.symptoms,
            bug_report: match self.session.model.contract {
                Contract::App => Some(self.bug_report(trial)),
                Contract::OneTurn => None,
            },
            ..Outcome::default()
        }
    }

    /// No rule of the case explains a client that never reached codex.
    fn case_rules(self, trial: Trial<'_>) -> Vec<Rule> {
        match (self.session.model.contract, trial.scenario.check()) {
            _ if !self.session.has_frame() => Vec::new(),
            (Contract::OneTurn, Some(check)) => check.rule.0.clone(),
            _ => trial.scenario.app_rules(trial.codex),
        }
    }

    fn observed(self, trial: Trial<'a>) -> Observed<'a> {
        Observed {
            scenario: trial.scenario,
            recording: &self.session.recording,
            witnessed: self.session.witnessed().len(),
            looks: &self.session.right_looks,
            model: &self.session.model,
            view: self.view,
            members: &self.report.view,
            printed: self.printed,
            reported: &self.session.reported_errors,
        }
    }

    fn bug_report(self, trial: Trial<'a>) -> BugReport {
        let recording = &self.session.recording;
        let names = self.observed(trial).names();
        let acp = self.printed.exchange.clone();
        BugReport { frames: excerpt(&recording.records, &names), acp, ..self.report.clone() }
    }
}

fn only_codex_can_tell(departure: &str) -> String {
    format!("the client left the recording, so only real codex can judge it: {departure}")
}

/// Whether a choice that is the app's may be the last thing that the case is about. A user's own case
/// may be about anything in its recording.
fn may_end_with_a_choice(scenario: &Scenario) -> bool {
    match scenario.generated() {
        Ok(plan) => plan.may_fork_at_its_end(),
        Err(_) => scenario.is_embedded,
    }
}
