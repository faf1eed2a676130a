//! One known frame of a real session, as a newer or a broken codex might send it (UNK-3, UNK-4).

mod edit;
mod places;

use arbitrary::Arbitrary;
use serde::Deserialize;
use serde_json::{Value, json};

use self::{
    edit::Edit,
    places::{Instance, PLACES, paths_in},
};
use super::{
    Check, mark, marks, pick,
    real_sessions::{Part, RealSession, SESSIONS, reduce, reduce_records},
};
use crate::{
    Body, Frame, Record, Recording, Side,
    surface::{self, Direction},
};

/// A value in a frame, and what becomes of it.
#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct EvolvedPayload {
    place: u16,
    /// Which of the values in that place.
    instance: u16,
    /// Look right after the frame, since a later one may mend what it spoiled.
    stops_there: bool,
    change: Change,
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Change {
    /// An object gains a field.
    NewField(String, Sample),
    /// A string, such as an enum value or an item's type, becomes one that nobody knows.
    NewWord(String),
    Missing,
    Mistyped(Sample),
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Sample {
    Null,
    Flag(bool),
    Number(i64),
    List,
    Object,
}

struct Evolved {
    session: &'static RealSession,
    /// None if the session stops at the frame.
    part: Option<&'static Part>,
    index: usize,
    edit: Edit,
    record: Record<'static>,
}

impl EvolvedPayload {
    fn evolve(&self) -> Option<Evolved> {
        let values: &Vec<_> = pick(&PLACES, self.place);
        let Instance { session, record: index, path: value } = *pick(values, self.instance);
        let session = &SESSIONS[session];
        let mut record = session.recording.records[index].clone();
        let original = record.json()?;
        let path = paths_in(&original).swap_remove(value);

        let mut frame = original.clone();
        let (key, parents) = path.split_last()?;
        let parent = parents.iter().try_fold(&mut frame, |value, key| child(value, key))?;
        match &self.change {
            Change::Missing => drop(parent.as_object_mut()?.remove(key)),
            Change::Mistyped(sample) => *child(parent, key)? = sample.json(),
            Change::NewWord(word) => {
                *child(parent, key).filter(|old| old.is_string())? = json!(format!("new{word}"))
            }
            Change::NewField(name, sample) => {
                child(parent, key)?.as_object_mut()?.insert(format!("new{name}"), sample.json());
            }
        }
        record.edit(|old| *old = frame);
        let part = if self.stops_there {
            None
        } else {
            session.parts.iter().find(|part| index < part.end)
        };
        let is_new_field = matches!(self.change, Change::NewField(..));
        Some(Evolved { session, part, index, edit: Edit { original, path, is_new_field }, record })
    }
}

impl Evolved {
    fn clean_records(&self) -> &'static [Record<'static>] {
        &self.session.recording.records[..self.part.map_or(self.index + 1, |part| part.end)]
    }

    fn records(&self) -> impl Iterator<Item = &Record<'static>> {
        let records = self.clean_records().iter().enumerate();
        records.map(|(index, record)| if index == self.index { &self.record } else { record })
    }
}

impl Check for EvolvedPayload {
    const MAX_BYTES: usize = 64;

    /// A new word in each place, since that is how codex changes most often.
    fn seeds() -> Vec<Vec<u8>> {
        // `arbitrary` takes a variant by the last of four bytes.
        let seed = |place: u16| [&place.to_le_bytes()[..], &[0, 0, 1], &[0, 0, 0, 0x40]].concat();
        (0..).take(PLACES.len()).map(seed).collect()
    }

    fn check(&self) {
        let Some(evolved) = self.evolve() else { return };
        let header = &evolved.session.recording.header;
        let shown = reduce_records(header, evolved.records());
        match evolved.part {
            Some(part) => evolved.edit.check(&shown, &part.clean),
            None => evolved.edit.check(&shown, &reduce_records(header, evolved.clean_records())),
        }
    }

    fn recording(&self) -> Option<Recording> {
        let evolved = self.evolve()?;
        let mut records: Vec<_> = evolved.records().cloned().collect();
        records.insert(evolved.index, mark(json!(evolved.edit)));
        Some(Recording { header: evolved.session.recording.header.clone(), records })
    }

    fn recheck(recording: &Recording) {
        let (at, edit) = marks(recording).next().expect("a mark names the evolved frame");
        let edit = Edit::deserialize(edit).expect("the mark is an edit");
        let mut clean = recording.clone();
        clean.records[at + 1].body = Body::frame(Side::Server, edit.original.to_string());
        edit.check(&reduce(recording), &reduce(&clean));
    }

    /// The reducer may lean on any frame that it acts on to make up for the spoiled one.
    fn can_spare(record: &Record<'_>) -> bool {
        let Some((Side::Server, bytes)) = record.frame() else { return false };
        matches!(Frame::parse(bytes), Ok(Frame::Notification { method, .. })
            if !surface::is_wired(Direction::ServerNotification, &method))
    }
}

impl Sample {
    fn json(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Flag(flag) => json!(flag),
            Self::Number(number) => json!(number),
            Self::List => json!([1, "two", []]),
            Self::Object => json!({ "type": "other", "threadId": 1 }),
        }
    }
}

fn child<'a>(value: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    match value {
        Value::Array(elements) => elements.get_mut(key.parse::<usize>().ok()?),
        _ => value.get_mut(key),
    }
}

#[cfg(test)]
mod tests {
    use arbitrary::Unstructured;

    use super::*;

    #[test]
    fn the_seeds_put_a_new_word_in_each_place() {
        for (place, seed) in EvolvedPayload::seeds().iter().enumerate() {
            let input = EvolvedPayload::arbitrary_take_rest(Unstructured::new(seed)).unwrap();
            assert_eq!(usize::from(input.place), place);
            assert!(matches!(input.change, Change::NewWord(_)), "{input:?}");
        }
    }
}
