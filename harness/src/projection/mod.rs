//! Judges a reducer by a scenario: invariants after every record, expectations at their marks.

mod check_section;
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
pub(super) use rows::misshapen;
pub use transcript::transcript;

use self::poller::Poller;
use self::rows::{TABLES, list, rows, thread_of};
pub use crate::case::failure::{Failure, FailureKind};
use crate::case::{Expect, Scenario, Step, excerpt, fits, line_of, relevant};
use crate::platform::terminal::shorten;
pub use crate::protocol::clients::clients;
use crate::protocol::{Mark, Names, Rule};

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
    /// `sends` and `if_accepted`, unless the reducer is remote.
    frames: Option<[Vec<Value>; 2]>,
}

/// Every failure of the reducers that `new` makes, on a recording from [`Scenario::recording`].
pub fn judge(
    scenario: &Scenario,
    codex: &Version,
    recording: &Recording,
    new: NewReducer<'_>,
) -> Vec<Failure> {
    let names = Names::in_recording(&recording.records);
    let mut failures = Vec::new();
    let mut views = HashMap::new();
    let (steps, clients) = (scenario.steps(codex), clients(&recording.records));
    let polls =
        steps.iter().any(|step| matches!(&step.value, Step::Expect(expect) if expect.polled));
    // A scenario that starts from another has that one's marks, and no use for them.
    let marks = recording.records.iter().enumerate().filter(|_| !steps.is_empty());
    let mut marks: HashMap<_, _> = marks
        .filter_map(|(at, record)| {
            Mark::of(record).and_then(|mark| Some((mark.expect?, (at, mark))))
        })
        .collect();
    let end = recording.records.len().saturating_sub(1);
    let checkpoints: HashSet<_> = marks.values().map(|(at, _)| *at).chain([end]).collect();
    for &client in &clients {
        let reducer = new(&recording.header, client);
        let violation = run_reducer(recording, reducer, polls, &checkpoints, |at, view| {
            drop(views.insert((client, at), view))
        });
        failures.extend(violation.map(|(at, invariants::Violation { rule, detail })| Failure {
            cause: FailureKind::Invariant,
            place: format!("{}: after record {}, for client {client}", scenario.path, at + 1),
            rules: vec![rule],
            detail: shorten(&detail, 400),
            frames: excerpt(&recording.records[..=at], &names),
            at: Some(at),
        }));
    }

    let unmet = |place, rules: &[Rule], detail, at: usize| {
        let frames = excerpt(recording.records.get(..at).unwrap_or_default(), &names);
        Failure {
            cause: FailureKind::Expectation,
            place,
            rules: rules.into(),
            detail,
            frames,
            at: at.checked_sub(1),
        }
    };
    let first = clients.first().copied().unwrap_or(DEFAULT_CLIENT);
    let (mut driven, mut number) =
        (if scenario.source().is_some() { DEFAULT_CLIENT } else { first }, 0);
    for step in steps {
        let place = format!("{}:{}", scenario.path, line_of(step));
        match &step.value {
            Step::Client(client) => driven = client,
            Step::Expect(expect) => {
                number += 1;
                let Some((at, mark)) = marks.remove(&number) else {
                    let detail = "this step was never reached".into();
                    failures.push(Failure::of_recording(place, detail, Vec::new()));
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
                failures
                    .extend((!detail.is_empty()).then(|| unmet(place, &expect.rule.0, detail, at)));
            }
            _ => {}
        }
    }
    if let Some(case) = &scenario.file.check {
        let view = views.get(&(case.value.client.as_deref().unwrap_or(first), end));
        let objection = match view.and_then(|view| check_section::outcome(&view.projection)) {
            Some(result) => case.value.objection(&result),
            // A reducer has no clock, so it goes on waiting.
            None if scenario.is_silent() => None,
            None => Some("the turn has not ended".into()),
        };
        let place = format!("{}:{}", scenario.path, line_of(case));
        failures.extend(objection.map(|detail| unmet(place, &case.value.rule.0, detail, end + 1)));
    } else if number == 0 && scenario.app().is_none() {
        let detail = format!("it expects nothing of codex {codex}, so it cannot fail");
        failures.push(Failure::of_recording(scenario.path.clone(), detail, Vec::new()));
    }
    failures
}

/// Runs one reducer over a recording, shows it after each of the records `checkpoints`, and returns the
/// first invariant that it breaks.
fn run_reducer(
    recording: &Recording,
    mut reducer: Box<dyn TestedReducer>,
    polls: bool,
    checkpoints: &HashSet<usize>,
    mut at_mark: impl FnMut(usize, View),
) -> Option<(usize, invariants::Violation)> {
    let (mut poller, mut before, mut violation) = (Poller::default(), Value::Null, None);
    let last_fact = recording.records.iter().rposition(|record| Mark::of(record).is_none());
    for (at, record) in recording.records.iter().enumerate() {
        reducer.apply(record);
        if Some(at) == last_fact {
            reducer.finish();
        }
        let is_watched = polls || reducer.is_watched();
        let looked = (is_watched || checkpoints.contains(&at)).then(|| reducer.projection());
        if let Some(projection) = looked.filter(|now| *now != before) {
            poller.poll(&projection);
            violation = violation.or_else(|| {
                Some((
                    at,
                    invariants::check(&before, &projection, poller.sessions(), is_watched).err()?,
                ))
            });
            before = projection;
        }
        if checkpoints.contains(&at) {
            let polled = json!({ "sessions": poller.sessions() });
            let frames = (!reducer.is_remote()).then(|| [reducer.sends(), reducer.if_accepted()]);
            at_mark(at, View { projection: before.clone(), polled, frames });
        }
    }
    violation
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
        if view.frames.is_none() && matches!(key, "sends" | "if_accepted") {
            continue;
        }
        differences.extend(difference(key, wanted, &actual(expect, key, view, names)));
    }
    if let Some(other) = &expect.same_ids_as {
        let ids = |view| {
            actual(expect, "messages", view, names)
                .iter()
                .map(|row| row["id"].clone())
                .collect::<Vec<_>>()
        };
        let what = format!("the ids that {other} has");
        differences.extend(difference(&what, &ids(view_of(other)?), &ids(view)));
    }
    if expect.files != mark.files {
        differences.extend(difference("files", &[json!(expect.files)], &[json!(mark.files)]));
    }
    Ok(differences.join("\n"))
}

fn actual(expect: &Expect, key: &str, view: &View, names: &Names) -> Vec<Value> {
    let projection = if expect.polled { &view.polled } else { &view.projection };
    let mut found = match key {
        "sends" => view.frames.iter().flat_map(|[sends, _]| sends.clone()).collect(),
        "if_accepted" => view.frames.iter().flat_map(|[_, accepts]| accepts.clone()).collect(),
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
        let identifying = [
            "kind", "status", "text", "phase", "state", "method", "thread", "reason", "result",
            "error",
        ];
        row.as_object_mut()
            .into_iter()
            .for_each(|row| row.retain(|key, _| identifying.contains(&key.as_str())));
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
