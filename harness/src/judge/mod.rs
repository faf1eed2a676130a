//! Judges a reducer by a scenario: invariants after every record, expectations at their marks.

mod excerpt;
mod invariants;
mod poller;
mod rows;
mod subject;
mod transcript;

use std::{collections::HashMap, fmt};

use codex_projection::{Body, Header, Record, Recording, recording::DEFAULT_CLIENT};
use semver::Version;
use serde_json::{Value, json};

pub(crate) use excerpt::excerpt;
pub use subject::{Reference, Subject};
pub use transcript::transcript;

use self::{
    poller::Poller,
    rows::{TABLES, list, rows, thread_of},
};
use crate::{
    scenario::{Expect, Mark, Names, Rule, Scenario, Step, fits, line_of, relevant},
    terminal::shorten,
};

/// Makes a reducer that follows the named client.
pub type NewSubject<'a> = &'a dyn Fn(&Header, &str) -> Box<dyn Subject>;

/// Makes the reference reducer.
pub fn reference(header: &Header, client: &str) -> Box<dyn Subject> {
    Box::new(Reference::new(header, client))
}

/// One way in which a scenario failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// What kind of failure it is.
    pub cause: Cause,
    /// The scenario's file and line, or the record.
    pub place: String,
    /// The rules that are broken.
    pub rules: Vec<Rule>,
    /// What was expected, and what happened.
    pub detail: String,
    /// The records that led there.
    pub frames: Vec<String>,
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// An `expect` step does not hold.
    Expectation,
    /// Something that must hold after every record does not.
    Invariant,
    /// There is no sound recording to judge by.
    Recording,
}

impl Failure {
    pub(crate) fn of_recording(place: String, detail: String, frames: Vec<String>) -> Self {
        Self { cause: Cause::Recording, place, rules: Vec::new(), detail, frames }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![self.place.clone()];
        lines.extend(self.rules.iter().map(|rule| format!("  breaks {rule}")));
        lines.extend(self.detail.lines().map(|line| format!("  {line}")));
        if !self.frames.is_empty() {
            lines.push("  frames that led here:".into());
            lines.extend(self.frames.iter().map(|line| format!("    {line}")));
        }
        f.write_str(&lines.join("\n"))
    }
}

/// What one client's reducer showed at a mark.
struct View {
    projection: Value,
    polled: Value,
    sends: Vec<Value>,
    if_accepted: Vec<Value>,
}

/// Every failure of the reducers that `new` makes, on a recording from [`Scenario::recording`].
pub fn judge(
    scenario: &Scenario,
    codex: &Version,
    recording: &Recording,
    new: NewSubject<'_>,
) -> Vec<Failure> {
    let names = Names::in_recording(&recording.records);
    let mut failures = Vec::new();
    let mut views = HashMap::new();
    for client in clients(&recording.records) {
        let breach = observe(recording, new(&recording.header, client), |at, view| {
            drop(views.insert((client, at), view))
        });
        failures.extend(breach.map(|(at, (rule, detail))| Failure {
            cause: Cause::Invariant,
            place: format!("{}: after record {}, for client {client}", scenario.path, at + 1),
            rules: Rule::named(rule).into_iter().collect(),
            detail: shorten(&detail, 400),
            frames: excerpt(&recording.records[..=at], &names),
        }));
    }

    let marks = recording
        .records
        .iter()
        .enumerate()
        .filter_map(|(at, record)| Some((at, Mark::of(record)?)));
    let mut marks: HashMap<_, _> =
        marks.filter_map(|(at, mark)| Some((mark.expect?, (at, mark)))).collect();
    let (mut driven, mut number) = (DEFAULT_CLIENT, 0);
    for step in scenario.steps(codex) {
        let place = format!("{}:{}", scenario.path, line_of(step));
        match &step.value {
            Step::Client(client) => driven = client,
            Step::Expect(expect) => {
                number += 1;
                let Some((at, mark)) = marks.remove(&number) else {
                    failures.push(Failure::of_recording(
                        place,
                        "this step was never reached".into(),
                        Vec::new(),
                    ));
                    break;
                };
                let client = expect.client.as_deref().unwrap_or(driven);
                let view_of = |client: &str| {
                    let view =
                        views.iter().find(|(key, _)| **key == (client, at)).map(|(_, view)| view);
                    view.ok_or_else(|| format!("no client is named `{client}`"))
                };
                let detail =
                    compare(expect, client, &mark, &names, view_of).unwrap_or_else(|error| error);
                if !detail.is_empty() {
                    let (rules, frames) =
                        (expect.rule.0.clone(), excerpt(&recording.records[..at], &names));
                    failures.push(Failure {
                        cause: Cause::Expectation,
                        place,
                        rules,
                        detail,
                        frames,
                    });
                }
            }
            _ => {}
        }
    }
    if number == 0 {
        let detail = format!("it expects nothing of codex {codex}, so it cannot fail");
        failures.push(Failure::of_recording(scenario.path.clone(), detail, Vec::new()));
    }
    failures
}

/// The clients of a recording, in the order they first connect.
pub fn clients<'a>(records: &'a [Record<'_>]) -> Vec<&'a str> {
    let mut clients = Vec::new();
    for record in records {
        if let Body::Open { client } = &record.body
            && !clients.contains(&client.as_str())
        {
            clients.push(client.as_str());
        }
    }
    clients
}

/// Runs one reducer over a recording, and returns the first invariant that it breaks.
fn observe(
    recording: &Recording,
    mut subject: Box<dyn Subject>,
    mut at_mark: impl FnMut(usize, View),
) -> Option<(usize, invariants::Breach)> {
    let (mut poller, mut before, mut breach) = (Poller::default(), Value::Null, None);
    let last_fact = recording.records.iter().rposition(|record| Mark::of(record).is_none());
    for (at, record) in recording.records.iter().enumerate() {
        subject.apply(record);
        if Some(at) == last_fact {
            subject.finish();
        }
        let projection = subject.projection();
        if projection != before {
            poller.poll(&projection);
            breach = breach.or_else(|| {
                Some((at, invariants::check(&before, &projection, poller.sessions()).err()?))
            });
            before = projection;
        }
        if matches!(record.body, Body::Mark(_)) {
            let polled = json!({ "sessions": poller.sessions() });
            let (sends, if_accepted) = (subject.sends(), subject.if_accepted());
            at_mark(at, View { projection: before.clone(), polled, sends, if_accepted });
        }
    }
    breach
}

/// How the views differ from an expectation. Empty if they do not.
fn compare<'a>(
    expect: &Expect,
    client: &str,
    mark: &Mark,
    names: &Names,
    view_of: impl Fn(&str) -> Result<&'a View, String>,
) -> Result<String, String> {
    let mut differences = Vec::new();
    let view = view_of(client)?;
    for (key, wanted) in expect.lists() {
        differences.extend(difference(key, wanted, &actual(expect, key, view, names)));
    }
    if let Some(other) = &expect.same_ids_as {
        let ids = |view| {
            actual(expect, "messages", view, names)
                .iter()
                .map(|row| row["id"].clone())
                .collect::<Vec<_>>()
        };
        differences.extend(difference(
            &format!("the ids that {other} has"),
            &ids(view_of(other)?),
            &ids(view),
        ));
    }
    if expect.files != mark.files {
        differences.extend(difference("files", &[json!(expect.files)], &[json!(mark.files)]));
    }
    Ok(differences.join("\n"))
}

fn actual(expect: &Expect, key: &str, view: &View, names: &Names) -> Vec<Value> {
    let projection = if expect.polled { &view.polled } else { &view.projection };
    let mut found = match key {
        "sends" => view.sends.clone(),
        "if_accepted" => view.if_accepted.clone(),
        "sessions" => {
            list(projection, key).iter().map(|session| session["thread"].clone()).collect()
        }
        "degraded" => list(&view.projection, key).to_vec(),
        _ => rows(projection, key).cloned().collect(),
    };
    found.iter_mut().for_each(|row| names.label(row));
    if TABLES.contains(&key) {
        found.retain(|row| expect.thread.as_ref().is_none_or(|thread| thread_of(row) == thread));
    }
    let filters = [
        ("messages", "kind", &expect.kind),
        ("degraded", "reason", &expect.reason),
        ("degraded", "method", &expect.method),
    ];
    for (list, member, choices) in filters {
        if let Some(choices) = choices.as_ref().filter(|_| list == key) {
            found.retain(|row| choices.0.iter().any(|choice| row[member] == **choice));
        }
    }
    found
}

fn difference(key: &str, wanted: &[Value], actual: &[Value]) -> Option<String> {
    if fits(&wanted.into(), &actual.into()) {
        return None;
    }
    // A row that was not expected at all is shown by what tells rows apart.
    let outline = |row: &Value| {
        let mut row = row.clone();
        let telling = [
            "kind", "status", "text", "phase", "state", "method", "thread", "reason", "result",
            "error",
        ];
        row.as_object_mut()
            .into_iter()
            .for_each(|row| row.retain(|key, _| telling.contains(&key.as_str())));
        row
    };
    let show = |rows: Vec<Value>| match rows.as_slice() {
        [] => "\n  (none)".to_owned(),
        rows => rows.iter().map(|row| format!("\n  {}", shorten(&row.to_string(), 300))).collect(),
    };
    let shown = actual.iter().enumerate().map(|(index, row)| match wanted.get(index) {
        Some(wanted) => relevant(wanted, row),
        None => outline(row),
    });
    Some(format!("expected {key}:{}\nactual:{}", show(wanted.to_vec()), show(shown.collect())))
}
