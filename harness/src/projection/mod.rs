//! Judges a reducer by a scenario: invariants as it goes, expectations at their marks.

mod check_section;
mod expect;
mod invariants;
mod poller;
mod reducer;
mod rows;
mod transcript;

use std::collections::{HashMap, HashSet};

use codex_projection::{Header, Recording, recording::DEFAULT_CLIENT};
use semver::Version;
use serde_json::{Value, json};

pub use reducer::{Reference, TestedReducer};
pub(super) use rows::shape_error;
pub use transcript::transcript;

use self::expect::compare;
use self::invariants::Violation;
use self::poller::Poller;
pub use crate::case::failure::{Failure, FailureKind};
use crate::case::{Scenario, Step, excerpt, line_of};
use crate::platform::terminal::shorten;
pub use crate::protocol::clients::clients;
use crate::protocol::{Mark, Names, Rule};

/// A projection of up to so many rows is looked at after every record.
const ROWS_WATCHED: usize = 200;

/// Makes a reducer that follows the named client.
pub type NewReducer<'a> = &'a dyn Fn(&Header, &str) -> Box<dyn TestedReducer>;

/// Makes the reference reducer.
pub fn reference(header: &Header, client: &str) -> Box<dyn TestedReducer> {
    Box::new(Reference::new(header, client))
}

/// What one client's reducer showed at a mark.
struct View {
    projection: Value,
    polled: Value,
    /// None if the reducer is remote.
    frames: Option<Frames>,
}

/// The frames that a reducer has for the server.
struct Frames {
    sends: Vec<Value>,
    if_accepted: Vec<Value>,
}

/// Every failure of the reducers that `new` makes, on a recording from [`Scenario::recording`].
pub fn judge(
    scenario: &Scenario,
    codex: &Version,
    recording: &Recording,
    new: NewReducer<'_>,
) -> Vec<Failure> {
    let clients = clients(&recording.records);
    let mut judge = Judge::new(scenario, codex, recording);
    for client in &clients {
        judge.run_reducer(client, new(&recording.header, client));
    }
    let first = clients.first().copied().unwrap_or(DEFAULT_CLIENT);
    let expectations = judge.check_expectations(first);
    if scenario.file.check.is_some() {
        judge.check_outcome(first);
    } else if expectations == 0 && scenario.app().is_none() {
        let detail = format!("it expects nothing of codex {codex}, so it cannot fail");
        judge.failures.push(Failure::of_recording(scenario.path.clone(), detail, Vec::new()));
    }
    judge.failures
}

/// The mark of an `expect` step.
struct Checkpoint {
    /// The index of its record.
    at: usize,
    mark: Mark,
}

struct Judge<'a> {
    scenario: &'a Scenario,
    codex: &'a Version,
    recording: &'a Recording,
    names: Names,
    /// By the number of the `expect` step.
    checkpoints: HashMap<usize, Checkpoint>,
    /// By client and record.
    views: HashMap<(String, usize), View>,
    failures: Vec<Failure>,
}

impl<'a> Judge<'a> {
    fn new(scenario: &'a Scenario, codex: &'a Version, recording: &'a Recording) -> Self {
        let mut checkpoints = HashMap::new();
        // A scenario that starts from another has that one's marks, and no use for them.
        if !scenario.steps(codex).is_empty() {
            for (at, record) in recording.records.iter().enumerate() {
                if let Some(mark) = Mark::of(record)
                    && let Some(number) = mark.expect
                {
                    checkpoints.insert(number, Checkpoint { at, mark });
                }
            }
        }
        let names = Names::in_recording(&recording.records);
        Self {
            scenario,
            codex,
            recording,
            names,
            checkpoints,
            views: HashMap::new(),
            failures: Vec::new(),
        }
    }

    fn last_record(&self) -> usize {
        self.recording.records.len().saturating_sub(1)
    }

    /// Keeps the reducer's view at each checkpoint and at the end, and the first invariant that it breaks.
    fn run_reducer(&mut self, client: &str, mut reducer: Box<dyn TestedReducer>) {
        let records = &self.recording.records;
        let steps = self.scenario.steps(self.codex);
        let polls =
            steps.iter().any(|step| matches!(&step.value, Step::Expect(expect) if expect.polled));
        let mut viewed: HashSet<_> = self.checkpoints.values().map(|one| one.at).collect();
        viewed.insert(self.last_record());
        let last_of_session = records.iter().rposition(|record| Mark::of(record).is_none());

        let mut monitor = Monitor::default();
        for (at, record) in records.iter().enumerate() {
            reducer.apply(record);
            if Some(at) == last_of_session {
                reducer.finish();
            }
            let is_watched = polls || reducer.is_watched();
            let is_due = is_watched && (reducer.is_remote() || monitor.is_due(at));
            if is_due || viewed.contains(&at) {
                monitor.take(at, reducer.projection());
            }
            if viewed.contains(&at) {
                self.views.insert((client.into(), at), monitor.view(&*reducer));
            }
        }
        if let Some((at, Violation { rule, detail })) = monitor.first_violation {
            self.failures.push(Failure {
                cause: FailureKind::Invariant,
                place: format!(
                    "{}: after record {}, for client {client}",
                    self.scenario.path,
                    at + 1
                ),
                rules: vec![rule],
                detail: shorten(&detail, 400),
                frames: excerpt(&records[..=at], &self.names),
                at: Some(at),
            });
        }
    }

    /// Returns how many `expect` steps it has come to.
    fn check_expectations(&mut self, first_client: &str) -> usize {
        let scenario = self.scenario;
        let mut driven = if scenario.source().is_some() { DEFAULT_CLIENT } else { first_client };
        let mut number = 0;
        for step in scenario.steps(self.codex) {
            if let Step::Client(client) = &step.value {
                driven = client;
            }
            let Step::Expect(expect) = &step.value else { continue };
            number += 1;
            let place = format!("{}:{}", scenario.path, line_of(step));
            let Some(Checkpoint { at, mark }) = self.checkpoints.remove(&number) else {
                let detail = "this step was never reached".into();
                self.failures.push(Failure::of_recording(place, detail, Vec::new()));
                break;
            };
            let client = expect.client.as_deref().unwrap_or(driven);
            let view_of = |client: &str| {
                let view = self.views.get(&(client.into(), at));
                view.ok_or_else(|| format!("no client is named `{client}`"))
            };
            let detail =
                compare(expect, client, &mark, &self.names, view_of).unwrap_or_else(|error| error);
            if !detail.is_empty() {
                self.add_unmet(place, &expect.rule.0, detail, at);
            }
        }
        number
    }

    /// Holds the last view to the scenario's `check` section.
    fn check_outcome(&mut self, first_client: &str) {
        let scenario = self.scenario;
        let Some(case) = &scenario.file.check else { return };
        let client = case.value.client.as_deref().unwrap_or(first_client);
        let view = self.views.get(&(client.into(), self.last_record()));
        let objection = match view.and_then(|view| check_section::outcome(&view.projection)) {
            Some(result) => case.value.wrong_result(&result),
            // A reducer has no clock, so it goes on waiting.
            None if scenario.is_silent() => None,
            None => Some("the turn has not ended".into()),
        };
        if let Some(detail) = objection {
            let place = format!("{}:{}", scenario.path, line_of(case));
            self.add_unmet(place, &case.value.rule.0, detail, self.last_record() + 1);
        }
    }

    /// An expectation did not hold after this many records.
    fn add_unmet(&mut self, place: String, rules: &[Rule], detail: String, records: usize) {
        let before = self.recording.records.get(..records).unwrap_or_default();
        self.failures.push(Failure {
            cause: FailureKind::Expectation,
            place,
            rules: rules.into(),
            detail,
            frames: excerpt(before, &self.names),
            at: records.checked_sub(1),
        });
    }
}

/// Follows one reducer's projection from change to change.
#[derive(Default)]
struct Monitor {
    projection: Value,
    /// How many records that has seen.
    records: usize,
    poller: Poller,
    /// With the index of the record that led to it.
    first_violation: Option<(usize, Violation)>,
}

impl Monitor {
    /// A look costs as much as the projection has rows, so a large one gets a look only every so many records.
    fn is_due(&self, at: usize) -> bool {
        let sessions = rows::list(&self.projection, "sessions").iter();
        let tables =
            sessions.flat_map(|session| rows::TABLES.map(|table| rows::list(session, table)));
        let count: usize = tables.map(<[Value]>::len).sum();
        count <= ROWS_WATCHED || at >= self.records + count
    }

    fn take(&mut self, at: usize, projection: Value) {
        let is_one_record = std::mem::replace(&mut self.records, at + 1) == at;
        if projection == self.projection {
            return;
        }
        self.poller.poll(&projection);
        let polled = self.poller.sessions();
        if self.first_violation.is_none()
            && let Err(violation) =
                invariants::check(&self.projection, &projection, polled, is_one_record)
        {
            self.first_violation = Some((at, violation));
        }
        self.projection = projection;
    }

    fn view(&self, reducer: &dyn TestedReducer) -> View {
        let frames = if reducer.is_remote() {
            None
        } else {
            Some(Frames { sends: reducer.sends(), if_accepted: reducer.if_accepted() })
        };
        let polled = json!({ "sessions": self.poller.sessions() });
        View { projection: self.projection.clone(), polled, frames }
    }
}
