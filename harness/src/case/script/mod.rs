//! A scenario as an app's user goes through it: what the user does, and where `check` looks.
//!
//! It is read off the recording, so derived scenarios and users' own recordings have one too.

mod cards;
mod client_part;
mod derive;
mod log_summary;
mod missing_requests;

use std::collections::BTreeSet;

use codex_projection::{Recording, recording::DEFAULT_CLIENT};
use semver::Version;
use serde_json::Value;

use super::{Action, AppCapability, Capability, Expect, Scenario, Step};
use crate::platform::process::Exit;
use crate::protocol::Rule;
use crate::protocol::clients::clients;
pub use missing_requests::supply;

pub struct Script {
    /// Whose part the app plays.
    pub client: String,
    /// That part of the recording. Lines count its records from 2, as a file's do.
    pub recording: Recording,
    pub steps: Vec<ScriptStep>,
    pub needs: BTreeSet<AppCapability>,
    /// The recorded thread of each chat.
    pub chats: Vec<(String, String)>,
    /// The lines at which the recorded client sent input again by itself. An app need not.
    pub retries: BTreeSet<u64>,
}

/// Something happens, and the stand-in plays on up to a line.
#[derive(Default)]
pub struct ScriptStep {
    pub opening: Option<Event>,
    pub until: u64,
    /// The turns that a chat's thread has by now, for an app that has just come to it.
    pub history: Vec<(String, Vec<Value>)>,
    /// The ids of the requests that were settled while the app was away.
    pub withdrawn: Vec<Value>,
    /// What the scenario expects at its end.
    pub expects: Vec<Expect>,
    /// The next step follows at once, with no look between.
    pub is_hurried: bool,
}

pub enum Event {
    Action(Action),
    /// At this line the server dies or, with no exit, the connection drops.
    Break(u64, Option<Exit>),
}

impl Script {
    /// Fails with the reason why the scenario is no app case.
    pub fn of(scenario: &Scenario, codex: &Version, recording: &Recording) -> Result<Self, String> {
        let generated = scenario.generated().ok();
        let unfair = generated.and_then(|generated| generated.played.unfair).map(Into::into);
        if let Some(why) = scenario.app().and_then(|app| app.skip.clone()).or(unfair) {
            return Err(why);
        } else if scenario.label() == super::Label::Synthetic && generated.is_none() {
            return Err(
                "its frames are written by hand, and are not all that codex would send".into()
            );
        }
        let expects = expectations(scenario, codex);
        let named = scenario.case().and_then(|case| case.client.as_deref());
        let first = clients(&recording.records).first().copied().unwrap_or(DEFAULT_CLIENT);
        let latest =
            expects.last().and_then(|(client, _)| *client).filter(|_| scenario.source().is_some());
        let client = named.or(latest).unwrap_or(first);
        let mut part = client_part::own_part(recording, client);
        if part.header.origin == "import" {
            part = supply(part)?.0;
        }
        let mut script = derive::script(scenario, client, client_part::cut(part), &expects)?;

        let own = scenario.app().into_iter().flat_map(|app| app.needs.0.iter().copied());
        let point = scenario.app_rules(codex).first().copied().and_then(AppCapability::showing);
        // A plan's rule is the one that some app broke, with whatever that app can show.
        let point = point.filter(|_| generated.is_none());
        script.needs.extend(
            own.chain(point).chain(scenario.is_silent().then_some(AppCapability::Deadline)),
        );
        script.needs.extend((script.chats.len() > 1).then_some(AppCapability::Chats));
        Ok(script)
    }
}

/// Each `expect`, and the client that it is about unless that is the first of a user's recording.
fn expectations<'a>(scenario: &'a Scenario, codex: &Version) -> Vec<(Option<&'a str>, &'a Expect)> {
    let (mut driven, mut found) = (scenario.source().map(|_| DEFAULT_CLIENT), Vec::new());
    for step in scenario.steps(codex) {
        match &step.value {
            Step::Client(client) => driven = Some(client),
            Step::Expect(expect) => found.push((expect.client.as_deref().or(driven), &**expect)),
            _ => {}
        }
    }
    found
}

impl Scenario {
    /// The rules that it is about as an app case, the chief one first.
    pub(crate) fn app_rules(&self, codex: &Version) -> Vec<Rule> {
        let own = self.app().map(|app| &app.rule.0).filter(|rules| !rules.is_empty());
        if let Some(rules) = own.or(self.case().map(|case| &case.rule.0)) {
            return rules.clone();
        }
        let expects = expectations(self, codex);
        let mut rules: Vec<_> =
            expects.iter().rev().flat_map(|(_, expect)| expect.rule.0.clone()).collect();
        rules.sort_by_key(|rule| !rule.is_must);
        rules
    }

    /// Whether the user closes the app at the end.
    pub(crate) fn closes_the_app(&self, codex: &Version) -> bool {
        self.app_rules(codex).iter().any(|rule| rule.id == "WIRE-8")
            || self.generated().is_ok_and(|generated| generated.closes_the_app())
    }

    /// Whether the server says nothing more once the recording is over, and the client has a deadline.
    pub(crate) fn is_silent(&self) -> bool {
        self.case().is_some_and(|case| case.needs == Some(Capability::Deadline))
    }
}
