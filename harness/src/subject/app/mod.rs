//! Puts one scenario to a whole app: `check` is its user, and looks at what that user would see.
//!
//! A `visit` talks to the driver through its `console`, on a replay (`replayed`) or on real codex
//! (`staged`). The session adds up to the `model`, from which follows a `demand` on each chat's view.

mod compare;
pub(crate) mod console;
mod demand;
mod model;
mod replayed;
mod requests;
mod slips;
mod staged;
mod strand;
mod transcript;
mod visit;
mod waits;
mod written;

use std::collections::{BTreeSet, HashMap};
use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use codex_projection::Recording;
use serde::Serialize;
use tokio::task::JoinSet;

use self::console::{Console, Hello};
use self::demand::Setting;
use self::staged::Staging;
use self::visit::{CaseRun, FRAME_TIME};
use super::booth::Sandbox;
use super::conduct::Mistake;
use super::driver::{BUSY_TIMEOUTS, DEADLINE, DEADLINE_VARIABLE, LINGER};
use super::program::Started;
use super::{Cause, Outcome, Program, Trial, Verdict};
use crate::case::script::Script;
use crate::case::{AppCapability, Scenario, excerpt};
use crate::protocol::connection::{Endpoint, Listener};
use crate::protocol::{Exchanges, Names, Rule};
use crate::server::live::{OtherClients, SharedServer};
use crate::server::replay::{Replay, ReplayPlan};
use crate::server::{Backend, BackendChoice, Control, Controlled};
pub use compare::MemberComparison;

/// An app's driver, and what the run has learnt of it.
pub struct App {
    program: Program,
    profile: OnceLock<Hello>,
    refuses: OnceLock<bool>,
}

/// A failure as its user would tell it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Scene {
    pub steps: Vec<String>,
    /// The chat that was looked at last, and its view then.
    pub chat: String,
    pub view: Vec<MemberComparison>,
    pub frames: Vec<String>,
}

/// Why a case ends early.
struct Complaint {
    verdict: Verdict,
    blame: Cause,
    rule: &'static str,
    what: String,
    symptoms: Vec<String>,
}

/// The app has rightly taken another way than the recorded client did, and the case cannot follow it.
struct Departure {
    /// How many of the user's actions, and of the breaks, have not happened.
    steps_left: usize,
}

impl App {
    pub fn new(program: Program) -> Self {
        Self { program, profile: OnceLock::new(), refuses: OnceLock::new() }
    }

    /// What its hello has named, once a case has run.
    pub fn abilities(&self) -> BTreeSet<AppCapability> {
        self.profile.get().map(|profile| profile.can.clone()).unwrap_or_default()
    }

    pub(super) async fn examine(&self, on: &Trial<'_>) -> Result<Outcome> {
        let scenario = on.scenario;
        let recording = on.backend.sample(scenario, on.codex).await?;
        let script = match Script::of(scenario, on.codex, &recording) {
            Ok(script) => script,
            Err(why) => {
                return Ok(Outcome::new(
                    Verdict::Inconclusive,
                    format!("it is no app case: {why}"),
                ));
            }
        };
        if let Some(why) = self.profile.get().and_then(|profile| lack(profile, &script)) {
            return Ok(Outcome::new(Verdict::Skipped, why));
        }
        let (core, control) = (on.cores.acquire().await?, Arc::new(Control::default()));
        let (backend, ensemble, version) = backend(on, &script, &control).await?;
        let (booth, records, session) =
            Sandbox::open(Box::new(Controlled(backend, control.clone())), version).await?;
        let (listener, mut socket) = (Listener::bind(&Endpoint::ANY_PORT).await?, JoinSet::new());
        let (url, pause) =
            (listener.endpoint().to_string(), scenario.app().map_or(0, |app| app.pause));
        socket.spawn(booth.front().serve_socket(listener));
        let Started { child, stdout, stderr } = booth.start(&self.program, |command| {
            let deadline = (scenario.is_silent() || pause > 0)
                .then(|| (DEADLINE_VARIABLE, DEADLINE.as_millis().to_string()));
            command
                .env("CODEX_URL", url)
                .env_remove(DEADLINE_VARIABLE)
                .envs(deadline)
                .stdin(Stdio::piped())
        })?;
        let mut visit = CaseRun {
            console: Console::of(child, stdout)?,
            profile: Hello::default(),
            control,
            model: Default::default(),
            session,
            records,
            exchanges: Exchanges::default(),
            timeout: on.haste.map_or(self.program.timeout, |haste| haste.min(self.program.timeout)),
            playing_time: FRAME_TIME.saturating_mul(script.recording.records.len().try_into()?),
            setting: Setting::default(),
            scene: Scene::default(),
            refuses: &self.refuses,
            core: Some(core),
            has_cause_to_be_slow: true,
        };
        let pause = Duration::from_millis(pause);
        let attended = tokio::select! {
            attended = self.attend(&mut visit, on, &script, ensemble.as_ref(), pause) => attended,
            why = booth.overflow() => {
                let outcome = Outcome::new(Verdict::Fail, why);
                return Ok(Outcome { cause: Some(Cause::Request), ..outcome });
            }
        };
        visit.absorb();
        let (at, complaint) = match conclude(&visit, attended.err())? {
            Some((at, complaint)) if complaint.verdict.is_failure() => (at, complaint),
            other => {
                visit.console.close(LINGER).await;
                let unjudged = other.map(|(_, why)| Outcome::new(why.verdict, why.what));
                return Ok(unjudged.unwrap_or_default());
            }
        };
        let outcome = complaint.outcome(scenario, on, visit);
        drop(booth);
        Ok(Outcome { at, stderr: stderr.finish().await.text(), ..outcome })
    }

    async fn attend(
        &self,
        visit: &mut CaseRun<'_>,
        on: &Trial<'_>,
        script: &Script,
        ensemble: Option<&SharedServer>,
        pause: Duration,
    ) -> Result<(), Complaint> {
        visit.profile = visit.console.greet(self.program.timeout * BUSY_TIMEOUTS).await?;
        let _ = self.profile.set(visit.profile.clone());
        lack(&visit.profile, script).map_or(Ok(()), |why| Err(Complaint::skip(why)))?;
        visit.model.requests.has_cards = visit.profile.can.contains(&AppCapability::Cards);
        visit.setting.is_on_socket = visit.profile.can.contains(&AppCapability::Socket);
        let (scenario, is_silent) = (on.scenario, on.scenario.is_silent());
        let departure = match ensemble.zip(scenario.source()) {
            Some((ensemble, source)) => {
                let steps: Vec<_> =
                    source.steps(on.codex).into_iter().map(|step| &step.value).collect();
                let troupe = OtherClients::new(ensemble, source, visit.timeout);
                Staging { visit, troupe, part: &script.client, pause, prompts: HashMap::new() }
                    .go(&steps, is_silent)
                    .await?
            }
            None => replayed::go(visit, script, pause, is_silent).await?,
        };
        if scenario.closes_the_app(on.codex) {
            visit.leave().await?;
        }
        match departure {
            Some(departure) if !departure.leaves_nothing_unjudged(scenario) => {
                Err(Complaint::inconclusive(departure.describe(visit)))
            }
            _ => Ok(()),
        }
    }
}

/// The first thing that the app sent wrongly, with its record, or else what ended the case early.
fn conclude(
    visit: &CaseRun<'_>,
    found: Option<Complaint>,
) -> Result<Option<(Option<usize>, Complaint)>> {
    let verdict = found.as_ref().map_or(Verdict::Pass, |found| found.verdict);
    let sent = Mistake::find(&visit.session, false)?;
    // An app whose case was cut short has not had its time to put things right.
    let slip = visit.model.slip(verdict != Verdict::Inconclusive);
    let mistakes = Vec::from_iter(sent.into_iter().chain(slip));
    let Some(first) = mistakes.first().filter(|_| verdict != Verdict::Skipped) else {
        return Ok(found.map(|found| (None, found)));
    };
    let mut complaint = Complaint::of_mistake(first, &visit.session);
    complaint.symptoms = mistakes.iter().map(|mistake| mistake.symptom.clone()).collect();
    if matches!(verdict, Verdict::Hang | Verdict::Crash) {
        complaint.symptoms.push(verdict.to_string());
    }
    Ok(Some((Some(first.at), complaint)))
}

impl Departure {
    /// Whether the choice that the app made is the last thing that the case is about. A user's own
    /// case may be about anything in its recording.
    fn leaves_nothing_unjudged(&self, scenario: &Scenario) -> bool {
        let may_end_with_a_choice = match scenario.generated() {
            Ok(plan) => plan.may_fork_at_its_end(),
            Err(_) => scenario.is_embedded,
        };
        self.steps_left == 0 && may_end_with_a_choice
    }

    fn describe(&self, visit: &CaseRun<'_>) -> String {
        let chats = visit.model.chats();
        let need = if visit.has_stopped_a_child() {
            "an app that stops no child with its parent"
        } else if chats.iter().any(|chat| visit.model.is_orphaned(chat)) {
            "a thread that codex has refused to resume"
        } else {
            "an app that sends lost or refused input again"
        };
        format!("the app was right as far as it went, but the rest of the case needs {need}")
    }
}

/// With the version of codex that it stands in for.
async fn backend(
    on: &Trial<'_>,
    script: &Script,
    control: &Arc<Control>,
) -> Result<(Box<dyn Backend>, Option<SharedServer>, String)> {
    if let (BackendChoice::Live(real_codex), Some(source)) = (on.backend, on.scenario.source()) {
        let ensemble = SharedServer::new(source, &real_codex.codex, &script.client).await?;
        return Ok((Box::new(ensemble.clone()), Some(ensemble), on.codex.to_string()));
    }
    let playbook = ReplayPlan::new(script.recording.clone(), &[], None);
    let version = playbook.version.clone();
    let replay = Replay::for_case(playbook, true, Some(control.clone()), Box::new(drop));
    Ok((Box::new(replay), None, version))
}

/// Why the driver cannot take the script.
fn lack(profile: &Hello, script: &Script) -> Option<String> {
    let lacking: Vec<_> =
        script.needs.difference(&profile.can).map(|ability| format!("`{ability}`")).collect();
    (!lacking.is_empty())
        .then(|| format!("it needs {} in the driver's hello", lacking.join(" and ")))
}

impl Complaint {
    fn new(verdict: Verdict, blame: Cause, rule: &'static str, what: impl Into<String>) -> Self {
        Self { verdict, blame, rule, what: what.into(), symptoms: Vec::new() }
    }

    fn of_driver(what: String) -> Self {
        Self::new(Verdict::Fail, Cause::Driver, "", what)
    }

    fn of_mistake(mistake: &Mistake, session: &Recording) -> Self {
        let is_answer = mistake.rule.starts_with("APR") || mistake.rule.starts_with("UNK");
        Self::new(
            Verdict::Fail,
            if is_answer { Cause::Answer } else { Cause::Request },
            mistake.rule,
            mistake.describe(session),
        )
    }

    fn skip(why: String) -> Self {
        Self::new(Verdict::Skipped, Cause::Driver, "", why)
    }

    fn inconclusive(why: String) -> Self {
        Self::new(Verdict::Inconclusive, Cause::Driver, "", why)
    }

    /// An app may do things that the model's script has no answer to, and be right.
    fn unstaged(error: anyhow::Error) -> Self {
        Self::inconclusive(format!(
            "with this app, real codex left the script: {}",
            error.to_string().replace('\n', "; ")
        ))
    }

    fn and(self, more: &str) -> Self {
        Self { what: format!("{}\n{more}", self.what), ..self }
    }

    fn outcome(self, scenario: &Scenario, on: &Trial<'_>, visit: CaseRun<'_>) -> Outcome {
        let is_symptom = matches!(self.blame, Cause::Outcome | Cause::Error | Cause::Start)
            || self.verdict == Verdict::Hang;
        let chief = scenario.app_rules(on.codex).first().copied();
        let own = chief.filter(|rule| {
            is_symptom && !visit.scene.steps.is_empty() && explains(*rule, self.rule)
        });
        let CaseRun { console, session, mut scene, model, .. } = visit;
        let threads = model
            .chats()
            .into_iter()
            .filter_map(|chat| Some((chat.into(), model.thread_of(chat)?.into())))
            .collect();
        scene.frames = excerpt(&session.records, &Names::of_session(&threads, &session.records));
        let plan = scenario.generated().map(|one| format!("\nthe plan: {}", one.outline()));
        Outcome {
            verdict: self.verdict,
            cause: Some(self.blame),
            rule: own.map_or(self.rule, |rule| rule.id),
            detail: self.what + &plan.unwrap_or_default(),
            scene: Some(scene),
            stdout: console.log(),
            symptoms: self.symptoms,
            session: Some(session),
            ..Outcome::default()
        }
    }
}

/// Whether a case's own rule is the cause of a symptom. Where the server does something odd on the
/// wire, whatever goes wrong comes of that.
fn explains(own: Rule, symptom: &str) -> bool {
    match own.id {
        _ if Rule::named(own.id).is_none() => true,
        "TURN-6" => symptom == "TURN-2",
        "WIRE-5" | "WIRE-8" => false,
        id => own.is_must && (id.starts_with("UNK") || id.starts_with("WIRE")),
    }
}
