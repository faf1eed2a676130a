//! Unknown notifications and requests, anywhere in a real session (UNK-1, UNK-2).

use arbitrary::Arbitrary;
use serde_json::{Value, json};

use super::{Check, pick, sessions::SESSIONS};
use crate::{
    Body, Event, MAX_DEGRADED_NAMES, Projection, Reason, Record, Recording, Reducer, Side,
    surface::{self, Direction, METHODS},
};

/// A real session, and the unknown traffic to put into it.
#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct UnknownMethod {
    session: u16,
    strangers: Vec<Stranger>,
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct Stranger {
    /// The record that it follows.
    after: u16,
    /// The frame of the session that it copies, with its real method and params.
    model: u16,
    name: Name,
    id: Option<Id>,
    params: Params,
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Name {
    Any(String),
    /// The model's own, which is unknown if a request has become a notification or the reverse.
    Same,
    /// Any method of the schema, such as one that only a client sends.
    Known(u16),
    Prefixed(String),
    Suffixed(String),
    Cut(u8),
    Uppercase,
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Id {
    /// Likely to be that of an open request, of either side.
    Small(u8),
    Number(i64),
    Text(String),
    Fraction(u8),
    Null,
    List(u8),
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Params {
    Real,
    Absent,
    Text(String),
}

impl UnknownMethod {
    /// The strangers that can be built, each with the index of the record that it follows, in order.
    fn strangers(&self, records: &[Record<'_>]) -> Vec<(usize, Value)> {
        let mut strangers: Vec<_> =
            self.strangers.iter().filter_map(|one| one.build(records)).collect();
        strangers.sort_by_key(|(after, _)| *after);
        strangers
    }
}

impl Check for UnknownMethod {
    fn recording(&self) -> Option<Recording> {
        let mut recording = pick(&SESSIONS, self.session).recording.clone();
        for (after, frame) in self.strangers(&recording.records).into_iter().rev() {
            let record =
                recording.records[after].beside(Body::frame(Side::Server, frame.to_string()));
            recording.records.insert(after + 1, record);
        }
        Some(recording)
    }

    /// The sessions are those of the clean run, each stranger is counted once, and each request
    /// gets one error reply under its own id.
    fn check(&self) {
        let session = pick(&SESSIONS, self.session);
        let records = &session.recording.records;
        let strangers = self.strangers(records);
        let mut waiting = strangers.iter().peekable();

        let mut reducer = Reducer::for_recording(&session.recording.header);
        for (index, record) in records.iter().enumerate() {
            reducer.apply(record);
            while let Some((_, frame)) = waiting.next_if(|(after, _)| *after == index) {
                check_events(
                    frame,
                    reducer.apply(&record.beside(Body::frame(Side::Server, frame.to_string()))),
                );
            }
        }

        let projection = reducer.projection();
        assert_eq!(projection.sessions, session.clean.sessions, "unknown traffic changed the rows");
        let counted =
            |projection: &Projection| projection.degraded.iter().map(|row| row.count).sum::<u64>();
        assert_eq!(counted(&projection), counted(&session.clean) + strangers.len() as u64);
        let named = projection.degraded.iter().filter(|row| row.method.is_some());
        assert!(named.count() <= MAX_DEGRADED_NAMES, "the names are not bounded");
    }
}

fn check_events(frame: &Value, events: &[Event]) {
    let (mut replies, mut logged) = (Vec::new(), 0);
    for event in events {
        match event {
            Event::Send { frame, .. } => {
                replies.push(serde_json::from_str::<Value>(frame).expect("a reply is JSON"))
            }
            Event::Degraded(row) if row.reason == Reason::UnknownMethod => logged += 1,
            other => panic!("{frame} caused {other:?}"),
        }
    }
    let refusal =
        |id| json!({ "id": id, "error": { "code": -32601, "message": "method not found" } });
    assert_eq!(replies, Vec::from_iter(frame.get("id").map(refusal)), "for {frame}");
    assert_eq!(logged, 1, "for {frame}");
}

impl Stranger {
    /// The index of the record to follow, and the frame. None if its method is known after all.
    fn build(&self, records: &[Record<'_>]) -> Option<(usize, Value)> {
        let after = usize::from(self.after) % records.len();
        records[after].frame()?;
        let mut model = pick(records, self.model).json()?;
        let real = model["method"].as_str().unwrap_or("turn/completed");
        let name = match &self.name {
            Name::Any(name) => name.clone(),
            Name::Same => real.to_owned(),
            Name::Known(number) => pick(METHODS, *number).name.to_owned(),
            Name::Prefixed(prefix) => format!("{prefix}{real}"),
            Name::Suffixed(suffix) => format!("{real}{suffix}"),
            Name::Cut(length) => real.chars().take((*length).into()).collect(),
            Name::Uppercase => real.to_uppercase(),
        };
        let direction = if self.id.is_some() {
            Direction::ServerRequest
        } else {
            Direction::ServerNotification
        };
        if surface::method(direction, &name).is_some() {
            return None;
        }

        let mut frame = json!({ "method": name });
        match &self.params {
            Params::Real => frame["params"] = model["params"].take(),
            Params::Text(text) => frame["params"] = json!(text),
            Params::Absent => {}
        }
        if let Some(id) = &self.id {
            frame["id"] = match id {
                Id::Small(number) => json!(number % 8),
                Id::Number(number) => json!(number),
                Id::Text(text) => json!(text),
                Id::Fraction(number) => json!(f64::from(*number) + 0.5),
                Id::Null => Value::Null,
                Id::List(number) => json!([number, { "key": true }]),
            };
        }
        Some((after, frame))
    }
}
