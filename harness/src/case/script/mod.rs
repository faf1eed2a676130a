//! A scenario as a client's user goes through it: what the user does, and where `check` looks.
//!
//! It is read off the recording, so derived scenarios and users' own recordings have one too.

mod cards;
mod client_part;
mod derive;
mod history_reads;
mod log_summary;
mod missing_requests;
mod of_plan;
mod one_turn;
mod other_clients;
mod queue;
mod recovery;
mod routine;
mod sharing;
mod thread_requests;

use std::collections::BTreeSet;
use std::time::Duration;

use codex_projection::{Body, Recording, Side, recording::DEFAULT_CLIENT};
use semver::Version;
use serde_json::Value;

use super::plan::result_edits;
use super::{Action, Capability, Expect, Label, Scenario, Step, Transform};
use crate::platform::process::Exit;
use crate::protocol::clients::clients;
use crate::protocol::payload::each_string;
use crate::protocol::{Method, Rule};
pub use missing_requests::supply;

/// What the user sends where the recording has no prompt.
pub const ANY_PROMPT: &str = "Go on.";

pub struct Script {
    /// Whose part the client plays.
    pub client: String,
    /// What a replay plays. Lines count its records from 2, as a file's do.
    pub recording: Recording,
    /// All that the user does, in order. Input that the recorded client sent again is there again.
    pub actions: Vec<Action>,
    /// When each action comes on a replay. A one-turn driver keeps its own time, and has none.
    pub steps: Vec<ScriptStep>,
    pub needs: BTreeSet<Capability>,
    pub chats: Vec<RecordedChat>,
    /// The lines at which the recorded client sent input again by itself. An app need not.
    pub retries: BTreeSet<u64>,
    /// How long the server is quiet at each expectation of a turn under way.
    pub pause: Duration,
    /// The server says nothing more once the recording is over, and the client has a deadline.
    pub is_silent: bool,
    /// The user closes the app at the end.
    pub closes_app: bool,
    /// Another client acts on the client's own server.
    pub is_shared: bool,
    /// Each server exits so, at the client's first request.
    pub exit_at_start: Option<Exit>,
    /// The server refuses each request that a chat can do without.
    pub refuses_optional: bool,
    /// What other clients have done before the user's first action.
    pub prelude: Vec<String>,
}

pub struct RecordedChat {
    pub name: String,
    pub thread: String,
}

/// Something happens, and the replay plays on up to a line.
#[derive(Default)]
pub struct ScriptStep {
    pub event: Option<Event>,
    pub until: u64,
    /// For an app that has just come to these chats.
    pub histories: Vec<History>,
    /// The ids of the requests that were settled while the app was away.
    pub withdrawn: Vec<Value>,
    /// What the scenario expects at its end.
    pub expects: Vec<Expect>,
    /// The next step follows at once, with no look between.
    pub skips_checkpoint: bool,
    /// In a long session, the next may follow as soon as the app has read all.
    pub is_routine: bool,
    pub manner: Manner,
    /// How long the server is quiet after its checkpoint.
    pub pause: Duration,
    /// The user then looks at the list of chats, if the app has one.
    pub lists: bool,
    /// What other clients do after its event, as steps of a bug report.
    pub others: Vec<String>,
}

/// How a step's action is given to the app.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Manner {
    #[default]
    Plain,
    /// It is not. Codex is there again, and the user does not reconnect.
    Withheld,
    /// The app may give up on this prompt, which ends the case.
    MayFail,
    /// It may give up on it, and must then take it after `reconnect`.
    AfterDeath,
    /// The same, and the app first gives up on the turn that is running.
    AfterDeadline,
}

/// The turns that a chat's thread has by now.
pub struct History {
    pub chat: String,
    pub turns: Vec<Value>,
}

pub enum Event {
    Action(Action),
    /// The server dies or, with no exit, the connection drops.
    Break {
        line: u64,
        exit: Option<Exit>,
    },
}

/// An `expect` step.
struct Expectation<'a> {
    /// Whom it is about. None for the first client of a user's recording.
    client: Option<&'a str>,
    expect: &'a Expect,
}

impl Script {
    /// Fails with the reason why the scenario is no app case.
    pub fn for_app(
        scenario: &Scenario,
        codex: &Version,
        recording: &Recording,
    ) -> Result<Self, String> {
        let mut app = scenario.migrated_app(codex);
        let generated = scenario.generated().ok();
        if let Some(generated) = generated {
            of_plan::amend(&mut app, &generated.plan);
        }
        let unfair = generated.and_then(|generated| generated.played.unfair);
        if let Some(why) = app.skip.clone().or(unfair.map(Into::into)) {
            return Err(why);
        }
        if scenario.label() == Label::Synthetic && generated.is_none() {
            return Err(
                "its frames are written by hand, and are not all that codex would send".into()
            );
        }
        let expectations = expectations(scenario, codex);
        let client = apps_client(scenario, &expectations, recording);
        let mut part = client_part::own_part(recording, client);
        if part.header.origin == "import" {
            part = supply(part)?.0;
        }

        let reloads = app.needs.0.contains(&Capability::Reload);
        let mut script = Self::new(scenario, client, client_part::cut(part, reloads));
        script.needs.extend(&app.needs.0);
        derive::fill(&mut script, scenario, &expectations)?;
        queue::fill(&mut script, &app.queued.0)?;
        script.add_lists();
        recovery::fill(&mut script, &app)?;
        if let Some(generated) = generated {
            of_plan::fill(&mut script, &generated.plan)?;
        }
        if scenario.file.recording.is_some() {
            routine::fill(&mut script);
        }
        script.pause = Duration::from_millis(app.pause);
        script.closes_app = app.closes || generated.is_some_and(|plan| plan.closes_the_app());
        if script.needs.contains(&Capability::Asks) {
            script.needs.insert(Capability::Cards);
        }
        script.is_shared = sharing::is_shared(scenario, &script, recording);
        if script.is_shared && !script.needs.contains(&Capability::Socket) {
            script.needs.insert(Capability::Shared);
        }
        if script.is_silent {
            script.needs.insert(Capability::Deadline);
        }
        // `fork` brings its second chat with it.
        let forks = script.actions.iter().filter_map(Action::new_chat).count();
        if script.chats.len() > 1 + forks {
            script.needs.insert(Capability::Chats);
        }
        Ok(script)
    }

    /// Whether the app is told of a deadline.
    pub fn has_deadline(&self) -> bool {
        let has_pause =
            !self.pause.is_zero() || self.steps.iter().any(|step| !step.pause.is_zero());
        self.is_silent || has_pause || self.outlasts_deadline()
    }

    /// Whether the session goes on after the app's deadline.
    pub fn outlasts_deadline(&self) -> bool {
        self.steps.iter().any(|step| step.manner == Manner::AfterDeadline)
    }

    /// Whether the app may refuse to work, and say so.
    pub fn may_fail_to_start(&self) -> bool {
        self.steps.first().is_some_and(|step| step.manner == Manner::MayFail)
    }

    /// Whether the server prints a line that is no JSON, as a shell's start-up file can.
    pub fn has_stray_line(&self) -> bool {
        let mut records = self.recording.records.iter();
        records.any(|record| {
            matches!(record.frame(), Some((Side::Server, _))) && record.json().is_none()
        })
    }

    /// The user looks at the list wherever a case about it expects something, and at the end of one that changes it.
    fn add_lists(&mut self) {
        let needs = |capability| self.needs.contains(&capability);
        let is_about_list = needs(Capability::List);
        let changes_list = needs(Capability::Archive) || needs(Capability::Fork);
        for step in &mut self.steps {
            step.lists = is_about_list && !step.expects.is_empty();
        }
        if let Some(last) = self.steps.last_mut() {
            last.lists = is_about_list || changes_list;
        }
    }

    fn new(scenario: &Scenario, client: &str, recording: Recording) -> Self {
        Self {
            client: client.into(),
            exit_at_start: exit_at_start(&recording),
            recording,
            actions: Vec::new(),
            steps: Vec::new(),
            needs: BTreeSet::new(),
            chats: Vec::new(),
            retries: BTreeSet::new(),
            pause: Duration::ZERO,
            is_silent: scenario.is_silent(),
            closes_app: false,
            is_shared: false,
            refuses_optional: false,
            prelude: Vec::new(),
        }
    }
}

impl ScriptStep {
    /// Whether codex goes on in it by itself. A queued prompt is not for codex yet.
    pub fn needs_no_user(&self) -> bool {
        matches!(self.event, None | Some(Event::Action(Action::Queue { .. })))
    }
}

/// How the server has exited, if it never spoke.
fn exit_at_start(recording: &Recording) -> Option<Exit> {
    let mut exit = None;
    for record in &recording.records {
        match record.body {
            Body::Frame { from: Side::Server, .. } => return None,
            Body::Exit { code, signal } => exit = Some(Exit { code, signal }),
            _ => {}
        }
    }
    exit
}

/// The one that the case names, else the one that its last `expect` is about, else the first.
fn apps_client<'a>(
    scenario: &'a Scenario,
    expectations: &[Expectation<'a>],
    recording: &'a Recording,
) -> &'a str {
    let named = scenario.check().and_then(|check| check.client.as_deref());
    let expected = match (scenario.source(), expectations.last()) {
        (Some(_), Some(last)) => last.client,
        _ => None,
    };
    named.or(expected).unwrap_or_else(|| first_client(recording))
}

fn first_client(recording: &Recording) -> &str {
    clients(&recording.records).first().copied().unwrap_or(DEFAULT_CLIENT)
}

fn expectations<'a>(scenario: &'a Scenario, codex: &Version) -> Vec<Expectation<'a>> {
    let mut driven = scenario.source().map(|_| DEFAULT_CLIENT);
    let mut found = Vec::new();
    for step in scenario.steps(codex) {
        match &step.value {
            Step::Client(client) => driven = Some(client),
            Step::Expect(expect) => {
                found.push(Expectation { client: expect.client.as_deref().or(driven), expect })
            }
            _ => {}
        }
    }
    found
}

impl Scenario {
    /// The rules that it is about as an app case, the chief one first.
    pub(crate) fn app_rules(&self, codex: &Version) -> Vec<Rule> {
        let own = self.app().map(|app| &app.rule.0).filter(|rules| !rules.is_empty());
        if let Some(rules) = own.or(self.check().map(|check| &check.rule.0)) {
            return rules.clone();
        }
        let latest_first = expectations(self, codex).into_iter().rev();
        let mut rules = Vec::from_iter(latest_first.flat_map(|one| one.expect.rule.0.clone()));
        rules.sort_by_key(|rule| !rule.is_must);
        rules
    }

    /// Whether the server says nothing more once the recording is over, and the client has a deadline.
    pub(crate) fn is_silent(&self) -> bool {
        let is_silence = |transform: &Transform| matches!(transform, Transform::Silence { .. });
        let has_deadline =
            self.app().is_some_and(|app| app.needs.0.contains(&Capability::Deadline));
        self.check().is_some_and(|check| check.needs == Some(Capability::Deadline))
            || (has_deadline && self.transforms().iter().any(is_silence))
            || self.generated().is_ok_and(|generated| generated.ends_in_silence())
    }

    /// The strings that it puts into the results of the client's requests.
    pub(crate) fn invented_values(&self) -> Vec<String> {
        let mut values = Vec::new();
        let planned = self.generated().into_iter().flat_map(|one| result_edits(&one.plan)).cloned();
        for transform in planned.chain(self.transforms()) {
            if let Transform::Edit { at, set, .. } = transform
                && at.reply_to.is_some()
            {
                each_string(&mut set.into(), &mut |text| values.push(std::mem::take(text)));
            }
        }
        values
    }

    /// The methods whose responses it changes, if that is all that it does and a chat can do without them.
    pub(crate) fn optional_subjects(&self) -> Vec<String> {
        let subject = |transform: Transform| match transform {
            Transform::Edit { at, .. } => at.reply_to.filter(|method| {
                matches!(Method::of(method), Method::Unlisted | Method::ThreadList)
            }),
            _ => None,
        };
        self.transforms().into_iter().map(subject).collect::<Option<_>>().unwrap_or_default()
    }
}
