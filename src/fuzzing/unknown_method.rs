//! Unknown notifications and requests, anywhere in a real session (UNK-1, UNK-2).

use std::collections::BTreeMap;

use arbitrary::Arbitrary;
use serde_json::{Value, json};

use super::{
    Check, pick,
    real_sessions::{self, SESSIONS, reduce_records},
};
use crate::{
    Body, Event, Frame, Header, Projection, Reason, Record, Recording, Reducer, Side,
    surface::{self, Direction, METHODS},
};

/// A real session, and the unknown traffic to put into it.
#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct UnknownMethod {
    session: u16,
    unknown_frames: Vec<UnknownFrame>,
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct UnknownFrame {
    /// The record that it follows.
    after: u16,
    /// The frame of the session that it copies, with its real method and params.
    source: u16,
    name: Name,
    id: Option<Id>,
    params: Params,
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Name {
    Any(String),
    /// That frame's own, which is unknown if a request has become a notification or the reverse.
    Same,
    /// Any method of the schema, such as one that only a client sends.
    Known(u16),
    Prefixed(String),
    Suffixed(String),
    Cut(u8),
    Uppercase,
    /// One of its segments is another, as in the next method of a family.
    Sibling(u8, String),
    /// Longer than the names that are kept whole, in characters of any width.
    Padded(char, u8),
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Id {
    /// Likely to be that of an open request, of either side.
    Small(u8),
    /// The same, as a string.
    Digits(u8),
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
    /// The unknown frames that can be built, each with the index of the record that it follows, in order.
    fn unknown_frames(&self, records: &[Record<'_>]) -> Vec<(usize, Value)> {
        let mut unknown_frames: Vec<_> =
            self.unknown_frames.iter().filter_map(|one| one.build(records)).collect();
        unknown_frames.sort_by_key(|(after, _)| *after);
        unknown_frames
    }
}

impl Check for UnknownMethod {
    const MAX_BYTES: usize = 128;

    /// Each session, and each way to misname each method that codex has sent.
    fn seeds() -> Vec<Vec<u8>> {
        let mut sources = BTreeMap::new();
        for (session, real) in (0u16..).zip(&*SESSIONS) {
            for (index, record) in (0u16..).zip(&real.recording.records) {
                if let Some((Side::Server, bytes)) = record.frame()
                    && let Some(method) = Frame::parse(bytes).ok().as_ref().and_then(Frame::method)
                {
                    sources.insert(method.to_owned(), [session, index].map(u16::to_le_bytes));
                }
            }
        }
        let mut seeds = real_sessions::seeds();
        for [session, source] in sources.into_values() {
            // `arbitrary` takes a variant by the last of four bytes. Its first field comes next.
            for (name, field) in (0..=255).step_by(24).flat_map(|name| [0, 1, 2].map(|n| (name, n)))
            {
                seeds
                    .push([&session[..], &[1], &source, &source, &[0, 0, 0, name, field]].concat());
            }
        }
        seeds
    }

    fn recording(&self) -> Option<Recording> {
        let mut recording = pick(&SESSIONS, self.session).recording.clone();
        for (after, frame) in self.unknown_frames(&recording.records).into_iter().rev() {
            let record =
                recording.records[after].beside(Body::frame(Side::Server, frame.to_string()));
            recording.records.insert(after + 1, record);
        }
        Some(recording)
    }

    fn check(&self) {
        let session = pick(&SESSIONS, self.session);
        let Recording { header, records } = &session.recording;
        check_among(header, records, &self.unknown_frames(records), &session.clean);
    }

    fn recheck(recording: &Recording) {
        let mut records = Vec::new();
        let mut unknown_frames = Vec::new();
        for record in &recording.records {
            let from_server = matches!(record.frame(), Some((Side::Server, _)));
            match record.json().filter(|frame| from_server && is_unknown(frame)) {
                Some(frame) => {
                    // A blank line, which holds the unknown frame's place and connection.
                    records.push(record.beside(Body::frame(Side::Server, "")));
                    unknown_frames.push((records.len() - 1, frame));
                }
                None => records.push(record.clone()),
            }
        }
        let clean = reduce_records(&recording.header, &records);
        check_among(&recording.header, &records, &unknown_frames, &clean);
    }
}

/// The sessions are those of the clean run, each unknown frame is counted once, and each request gets
/// one error reply under its own id.
fn check_among(
    header: &Header,
    records: &[Record<'_>],
    unknown_frames: &[(usize, Value)],
    clean: &Projection,
) {
    let mut waiting = unknown_frames.iter().peekable();
    let mut reducer = Reducer::for_recording(header);
    for (index, record) in records.iter().enumerate() {
        reducer.apply(record);
        while let Some((_, frame)) = waiting.next_if(|(after, _)| *after == index) {
            let unknown = record.beside(Body::frame(Side::Server, frame.to_string()));
            check_events(frame, reducer.apply(&unknown));
        }
    }

    let projection = reducer.projection();
    assert_eq!(projection.sessions, clean.sessions, "UNK-1: unknown traffic changed the rows");
    let counted =
        |projection: &Projection| projection.degraded.iter().map(|row| row.count).sum::<u64>();
    assert_eq!(
        counted(&projection),
        counted(clean) + unknown_frames.len() as u64,
        "UNK-1: the count"
    );
}

fn is_unknown(frame: &Value) -> bool {
    let direction = match frame.get("id") {
        Some(_) => Direction::ServerRequest,
        None => Direction::ServerNotification,
    };
    frame["method"].as_str().is_some_and(|name| surface::method(direction, name).is_none())
}

fn check_events(frame: &Value, events: &[Event]) {
    let mut replies = Vec::new();
    let mut logged = 0;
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

impl UnknownFrame {
    /// The index of the record to follow, and the frame. None if its method is known after all.
    fn build(&self, records: &[Record<'_>]) -> Option<(usize, Value)> {
        let after = usize::from(self.after) % records.len();
        records[after].frame()?;
        let mut source = pick(records, self.source).json()?;
        let real = source["method"].as_str().unwrap_or("turn/completed");
        let name = match &self.name {
            Name::Any(name) => name.clone(),
            Name::Same => real.to_owned(),
            Name::Known(number) => pick(METHODS, *number).name.to_owned(),
            Name::Prefixed(prefix) => format!("{prefix}{real}"),
            Name::Suffixed(suffix) => format!("{real}{suffix}"),
            Name::Cut(length) => real.chars().take((*length).into()).collect(),
            Name::Uppercase => real.to_uppercase(),
            Name::Sibling(at, word) => {
                let mut segments: Vec<_> = real.split('/').collect();
                let at = usize::from(*at) % segments.len();
                segments[at] = word;
                segments.join("/")
            }
            Name::Padded(pad, times) => real.to_owned() + &pad.to_string().repeat((*times).into()),
        };
        let mut frame = json!({ "method": name });
        match &self.params {
            Params::Real => frame["params"] = source["params"].take(),
            Params::Text(text) => frame["params"] = json!(text),
            Params::Absent => {}
        }
        if let Some(id) = &self.id {
            frame["id"] = match id {
                Id::Small(number) => json!(number % 8),
                Id::Digits(number) => json!((number % 8).to_string()),
                Id::Number(number) => json!(number),
                Id::Text(text) => json!(text),
                Id::Fraction(number) => json!(f64::from(*number) + 0.5),
                Id::Null => Value::Null,
                Id::List(number) => json!([number, { "key": true }]),
            };
        }
        if is_unknown(&frame) { Some((after, frame)) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::HashSet, mem::discriminant};

    use arbitrary::Unstructured;

    use super::*;

    #[test]
    fn the_seeds_have_every_kind_of_name() {
        let read = |seed: &Vec<u8>| UnknownMethod::arbitrary_take_rest(Unstructured::new(seed));
        let seeds = UnknownMethod::seeds();
        let unknown_frames = seeds.iter().flat_map(|seed| read(seed).unwrap().unknown_frames);
        let seeded: HashSet<_> = unknown_frames.map(|one| discriminant(&one.name)).collect();
        let name = |byte| Name::arbitrary(&mut Unstructured::new(&[byte; 4])).unwrap();
        assert_eq!(seeded, (0..=255).map(|byte| discriminant(&name(byte))).collect());
    }
}
