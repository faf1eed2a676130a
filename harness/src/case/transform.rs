//! Transforms that turn a live recording into a session that codex cannot be made to produce.

use codex_projection::{Body, Record, Recording, Side, recording::rewrite::Kind};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Pattern;
use super::shorthand::{Text, short};
use crate::protocol::{Delivery, Mark, Method, Names};

/// The most bytes that the transforms of one scenario may grow a recording to.
const MAX_DERIVED_BYTES: usize = 256 << 20;

const MOMENT_MS: i64 = 1_800_000_000_000;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Transform {
    EqualTimes,
    BackwardTimes,
    /// Leaves out the client's frames, as a log of codex's stdout does.
    ServerOnly,
    Insert {
        #[serde(deserialize_with = "short")]
        after: Pattern,
        /// Frames of the server. A string stands for those very bytes.
        #[serde(default)]
        server: Vec<Value>,
        /// Frames of the client, after those. A replay waits for each answer among them.
        #[serde(default)]
        client: Vec<Value>,
        #[serde(default)]
        stderr: Vec<Text>,
        times: Option<u16>,
    },
    Edit {
        #[serde(deserialize_with = "short")]
        at: Pattern,
        /// New values, by JSON pointer. In a pointer, `*` stands for each element of a list.
        #[serde(default)]
        set: Map<String, Value>,
        /// The pointers of members to take out. Releases differ, so a frame may lack some.
        #[serde(default)]
        remove: Vec<String>,
    },
    Drop(#[serde(deserialize_with = "short")] Pattern),
    Move {
        #[serde(deserialize_with = "short")]
        frame: Pattern,
        #[serde(deserialize_with = "short")]
        after: Pattern,
    },
    /// Replaces text in every string.
    Replace {
        text: String,
        with: Text,
    },
    /// Gives a request of the server another id, in its answer and its `resolved` too.
    Renumber {
        #[serde(deserialize_with = "short")]
        request: Pattern,
        id: Value,
    },
    /// Has the server refuse a request, which the client then sends again.
    Refuse {
        #[serde(deserialize_with = "short")]
        request: Pattern,
        error: Value,
    },
    /// Has the server exit. What a later process did stays.
    Exit {
        #[serde(deserialize_with = "short")]
        after: Pattern,
        code: i32,
    },
    /// Ends the recording here, with the server alive.
    Silence {
        #[serde(deserialize_with = "short")]
        after: Pattern,
    },
    /// Shuffles the notifications of different threads, from this seed.
    Interleave(u64),
    Deliver(Delivery),
}

impl Transform {
    /// A transform that finds nothing to change is an error: its scenario would test nothing.
    pub fn apply(&self, recording: &mut Recording) -> Result<(), String> {
        let names = Names::in_recording(&recording.records);
        let records = &mut recording.records;
        match self {
            Self::EqualTimes => retime(recording, |_| 0),
            Self::BackwardTimes => retime(recording, |index| -(index as i64)),
            Self::ServerOnly => {
                records.retain(|record| !matches!(record.frame(), Some((Side::Client, _))))
            }
            Self::Insert { after, server, client, stderr, times } => {
                let at = select(after, records, &names)?[0];
                let frames = [(Side::Server, server), (Side::Client, client)].into_iter();
                let frames =
                    frames.flat_map(|(from, list)| list.iter().map(move |one| (from, one)));
                let frames = frames.map(|(from, frame)| {
                    Body::frame(from, frame_text(&names.expand(frame.clone())))
                });
                let times = usize::from(times.unwrap_or(1));
                let size = json!([server, client]).to_string().len();
                make_room(records, times * (size + stderr.iter().map(Text::len).sum::<usize>()))?;
                let lines =
                    stderr.iter().map(|line| Body::Stderr(line.expand().into_bytes().into()));
                let new: Vec<_> =
                    frames.chain(lines).map(|body| records[at].beside(body)).collect();
                records.splice(at + 1..at + 1, std::iter::repeat_n(new, times).flatten());
            }
            Self::Edit { at, set, remove } => {
                let mut has_removed = false;
                for index in select(at, records, &names)? {
                    for (pointer, value) in set {
                        let mut done = None;
                        records[index]
                            .edit(|frame| done = put(frame, pointer, names.expand(value.clone())));
                        done.ok_or_else(|| format!("{pointer} is nowhere in {at}"))?;
                    }
                    for pointer in remove {
                        records[index].edit(|frame| has_removed |= take_out(frame, pointer));
                    }
                }
                if set.is_empty() && !has_removed {
                    return Err(format!("there is nothing to set or to remove in {at}"));
                }
            }
            Self::Drop(pattern) => {
                for index in select(pattern, records, &names)?.into_iter().rev() {
                    records.remove(index);
                }
            }
            Self::Move { frame, after } => {
                let record = records.remove(select(frame, records, &names)?[0]);
                let at = select(after, records, &names)?[0];
                records.insert(at + 1, Record { t: records[at].t, ..record });
            }
            Self::Replace { text, with } => replace(records, text, with)?,
            Self::Renumber { request, id } => {
                let at = select(request, records, &names)?[0];
                renumber(&mut records[at..], id);
            }
            Self::Refuse { request, error } => {
                let at = select(request, records, &names)?[0];
                let id = records[at].json().unwrap_or_default()["id"].take();
                let refusal =
                    Body::frame(Side::Server, json!({ "id": id, "error": error }).to_string());
                let new = [records[at].clone(), records[at].beside(refusal)];
                records.splice(at..at, new);
            }
            Self::Exit { after, code } => {
                let at = select(after, records, &names)?[0];
                let next = records[at..].iter().position(|record| record.body == Body::Start);
                let end = next.map_or(records.len(), |next| at + next);
                let exit = records[at].beside(Body::Exit { code: Some(*code), signal: None });
                let ending = [records[at].beside(Body::Close), Record { conn: 0, ..exit }];
                records.splice(at + 1..end, ending);
            }
            Self::Silence { after } => records.truncate(select(after, records, &names)?[0] + 1),
            Self::Interleave(seed) => {
                if !interleave(records, *seed) {
                    return Err("no two threads speak at once".into());
                }
            }
            Self::Deliver(delivery) => {
                records.insert(0, Mark { deliver: Some(*delivery), ..Mark::default() }.at(0))
            }
        }
        Ok(())
    }
}

/// A frame as a scenario writes it: JSON, or a string for those very bytes.
pub fn frame_text(frame: &Value) -> String {
    frame.as_str().map_or_else(|| frame.to_string(), str::to_owned)
}

/// Sets every time in each record to one fixed moment plus `offset_ms` of the record's index.
pub fn retime(recording: &mut Recording, offset_ms: impl Fn(usize) -> i64) {
    recording.header.started_at_ms = Some(MOMENT_MS);
    for (index, record) in recording.records.iter_mut().enumerate() {
        retime_record(record, offset_ms(index));
    }
}

pub fn retime_record(record: &mut Record<'_>, offset_ms: i64) {
    let ms = MOMENT_MS + offset_ms;
    record.t = 0;
    record.rewrite(|token| match token.key() {
        _ if token.kind != Kind::Number => None,
        "durationMs" => Some("0".into()),
        key if key.ends_with("AtMs") => Some(ms.to_string()),
        key if key.ends_with("At") => Some((ms / 1000).to_string()),
        _ => None,
    });
}

/// Swaps neighbouring notifications of different threads, and says if there were any. That can put
/// a child's frames before its declaration. Marks among them stay where they are.
pub fn interleave(records: &mut [Record<'_>], seed: u64) -> bool {
    let thread = |record: &Record<'_>| {
        let frame = record.json().filter(|frame| frame.get("id").is_none())?;
        Some(frame["params"]["threadId"].as_str()?.to_owned())
    };
    let places: Vec<_> =
        (0..records.len()).filter(|at| Mark::of(&records[*at]).is_none()).collect();
    let mut threads: Vec<_> = places.iter().map(|at| thread(&records[*at])).collect();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut swapped = false;
    for _ in 1..places.len() * places.len().min(200) {
        let at = random.usize(1..places.len());
        if matches!((&threads[at - 1], &threads[at]), (Some(a), Some(b)) if a != b) {
            threads.swap(at - 1, at);
            records.swap(places[at - 1], places[at]);
            swapped = true;
        }
    }
    swapped
}

fn replace(records: &mut [Record<'_>], text: &str, with: &Text) -> Result<(), String> {
    let mut count = 0;
    for record in records.iter_mut() {
        record.rewrite(|token| {
            count += if token.kind == Kind::String { token.text.matches(text).count() } else { 0 };
            None
        });
    }
    if count == 0 || text.is_empty() {
        return Err(format!("the recording has no text {text:?}"));
    }
    make_room(records, count.saturating_mul(with.len()))?;
    let with = with.expand();
    for record in records {
        replace_in(record, text, &with);
    }
    Ok(())
}

pub fn replace_in(record: &mut Record<'_>, text: &str, with: &str) {
    record.rewrite(|token| {
        let has_it = token.kind == Kind::String && token.text.contains(text);
        if has_it { Some(token.text.replace(text, with)) } else { None }
    });
}

/// `records` starts with the request.
fn renumber(records: &mut [Record<'_>], new: &Value) {
    let proc = records[0].proc;
    let old = records[0].json().unwrap_or_default()["id"].take();
    for record in records.iter_mut().filter(|record| record.proc == proc) {
        let from_server = matches!(record.frame(), Some((Side::Server, _)));
        record.edit(|frame| {
            let pointer = match frame["method"].as_str() {
                _ if Method::of_frame(frame) == Method::Resolved => "/params/requestId",
                method if method.is_some() == from_server => "/id",
                _ => return,
            };
            if let Some(id) = frame.pointer_mut(pointer).filter(|id| **id == old) {
                id.clone_from(new);
            }
        });
    }
}

fn make_room(records: &[Record<'_>], more: usize) -> Result<(), String> {
    let sizes = records.iter().map(|record| match &record.body {
        Body::Frame { bytes, .. } | Body::Stderr(bytes) => bytes.len() + size_of_val(record),
        _ => 0,
    });
    if sizes.sum::<usize>().saturating_add(more) > MAX_DERIVED_BYTES {
        return Err(format!(
            "the recording would pass the limit of {} MiB",
            MAX_DERIVED_BYTES >> 20
        ));
    }
    Ok(())
}

/// The matching frames, of which there is at least one.
pub(super) fn select(
    pattern: &Pattern,
    records: &[Record<'_>],
    names: &Names,
) -> Result<Vec<usize>, String> {
    let mut found = pattern.find(records, names);
    if let Some(nth) = pattern.nth {
        found = found.get(nth.wrapping_sub(1)).copied().into_iter().collect();
    }
    if found.is_empty() {
        Err(format!("the recording has no such frame: {pattern}"))
    } else {
        Ok(found)
    }
}

/// None if the frame has no such place.
pub fn put(frame: &mut Value, pointer: &str, value: Value) -> Option<()> {
    if let Some((elements, rest)) = each_element(frame, pointer) {
        return elements.iter_mut().try_for_each(|element| put(element, rest, value.clone()));
    }
    if let Some(slot) = frame.pointer_mut(pointer) {
        *slot = value;
        return Some(());
    }
    let (parent, key) = pointer.rsplit_once('/')?;
    match frame.pointer_mut(parent)? {
        Value::Object(members) => drop(members.insert(key.to_owned(), value)),
        Value::Array(elements) if key == "-" => elements.push(value),
        _ => return None,
    }
    Some(())
}

/// Says whether the frame had that member.
pub fn take_out(frame: &mut Value, pointer: &str) -> bool {
    if let Some((elements, rest)) = each_element(frame, pointer) {
        return elements
            .iter_mut()
            .map(|element| take_out(element, rest))
            .filter(|had| *had)
            .count()
            > 0;
    }
    let Some((parent, key)) = pointer.rsplit_once('/') else { return false };
    let members = frame.pointer_mut(parent).and_then(Value::as_object_mut);
    members.is_some_and(|members| members.shift_remove(key).is_some())
}

/// For a pointer with a `*`: the list, and the pointer within each element.
fn each_element<'a, 'b>(
    frame: &'a mut Value,
    pointer: &'b str,
) -> Option<(&'a mut Vec<Value>, &'b str)> {
    let star = pointer.find("/*/")?;
    Some((frame.pointer_mut(&pointer[..star])?.as_array_mut()?, &pointer[star + 2..]))
}
