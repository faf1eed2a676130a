//! Changes to a recording that must change nothing that matters, tried on the whole corpus.

use std::{collections::BTreeMap, sync::Arc};

use codex_conform::internal::{clients, interleave, retime};
use codex_projection::{
    Body, Frame, Record, Recording, Reducer, Side,
    recording::{Decoder, Entry},
    wire::{Line, LineSplitter, MAX_FRAME_BYTES},
};
use libtest_mimic::{Failed, Trial};
use serde_json::{Value, json};

use crate::CheckSection;

const SEED: u64 = 0xC0DE;

/// Checks one recording, and says whether the change found anything to change in it.
type Check = fn(&Recording, &mut fastrand::Rng) -> Result<bool, Failed>;

pub fn trials(cases: &[Arc<CheckSection>]) -> Vec<Trial> {
    let checks: [(&str, Check); 6] = [
        ("equal-timestamps", equal_timestamps),
        ("renamed-ids", renamed_ids),
        ("re-interleaved-lanes", re_interleaved_lanes),
        ("re-chunked-bytes", re_chunked_bytes),
        ("re-spaced-frames", re_spaced_frames),
        ("inserted-unknown-frames", inserted_unknown_frames),
    ];
    let trial = |(name, check): (&str, Check)| {
        let cases = cases.to_vec();
        Trial::test(format!("metamorphic::{name}"), move || {
            let mut changed = 0;
            // A synthetic scenario may be about the very times or order that these change.
            for case in cases.iter().filter(|case| case.is_recorded()) {
                let place = |error: Failed| {
                    format!(
                        "{} on {}, seed {SEED}: {}",
                        case.scenario.name,
                        case.codex,
                        error.message().unwrap_or("")
                    )
                };
                changed += u32::from(
                    check(&case.recording()?, &mut fastrand::Rng::with_seed(SEED))
                        .map_err(place)?,
                );
            }
            if changed < 20 {
                Err(format!("only {changed} recordings were changed at all").into())
            } else {
                Ok(())
            }
        })
    };
    checks.map(trial).into()
}

fn equal_timestamps(recording: &Recording, _: &mut fastrand::Rng) -> Result<bool, Failed> {
    let mut changed = recording.clone();
    retime(&mut changed, |_| 0);
    same(&by_thread(recording), &by_thread(&changed)).map(|()| changed != *recording)
}

/// The new ids sort the other way round, and are no UUIDs.
fn renamed_ids(recording: &Recording, _: &mut fastrand::Rng) -> Result<bool, Failed> {
    let ids = regex::Regex::new("00000000-0000-7000-8000-([0-9]{12})").unwrap();
    let rename = |text: &str| {
        ids.replace_all(text, |id: &regex::Captures| {
            format!("x{}", 9999 - id[1].parse::<u32>().unwrap())
        })
        .into_owned()
    };
    let mut changed = recording.clone();
    changed.records.iter_mut().for_each(|record| record.rewrite(|token| Some(rename(token.text))));
    let expected = serde_json::from_str(&rename(&projections(recording).to_string()))?;
    same(&expected, &projections(&changed)).map(|()| changed != *recording)
}

fn re_interleaved_lanes(recording: &Recording, random: &mut fastrand::Rng) -> Result<bool, Failed> {
    let mut changed = recording.clone();
    let swapped = interleave(&mut changed.records, random.u64(..));
    same(&by_thread(recording), &by_thread(&changed)).map(|()| swapped)
}

/// The reducer has a short cut for frames that are laid out as codex does it. This takes it away.
fn re_spaced_frames(recording: &Recording, _: &mut fastrand::Rng) -> Result<bool, Failed> {
    let mut changed = recording.clone();
    for record in &mut changed.records {
        if let (Some((from, _)), Some(frame)) = (record.frame(), record.json()) {
            record.body = Body::frame(from, format!("{frame:#}"));
        }
    }
    same(&projections(recording), &projections(&changed)).map(|()| changed != *recording)
}

/// Both the recording's file and the server's own stream, cut anywhere (WIRE-1).
fn re_chunked_bytes(recording: &Recording, random: &mut fastrand::Rng) -> Result<bool, Failed> {
    let mut chunks = |mut bytes: &[u8], each: &mut dyn FnMut(&[u8])| {
        while !bytes.is_empty() {
            let most = if random.bool() { 3 } else { 300 };
            each(bytes.split_off(..random.usize(1..=most).min(bytes.len())).unwrap());
        }
    };
    let (mut decoder, mut records) = (Decoder::new(), Vec::new());
    chunks(&recording.to_bytes(), &mut |chunk| {
        let keep = |entry: Entry| {
            if let Entry::Record { record, .. } = entry {
                records.push(record.into_owned());
            }
        };
        decoder.feed(chunk, keep).unwrap();
    });

    let frames: Vec<_> =
        recording.records.iter().filter_map(|record| Some(record.frame()?.1)).collect();
    let (mut splitter, mut lines) = (LineSplitter::new(MAX_FRAME_BYTES), Vec::new());
    chunks(&[frames.join(&b'\n'), vec![b'\n']].concat(), &mut |chunk| {
        splitter.feed(chunk, |line| lines.push(line == Line::Whole(frames[lines.len()])));
    });
    let intact = records == recording.records && lines == vec![true; frames.len()];
    if intact { Ok(true) } else { Err("a line was not read as it was written".into()) }
}

/// After each frame of the server, its twin under a method that nobody knows (UNK-1, UNK-2).
fn inserted_unknown_frames(recording: &Recording, _: &mut fastrand::Rng) -> Result<bool, Failed> {
    let mut changed = recording.clone();
    let with_twin = |record: &Record<'static>| {
        let is_call = |bytes| Frame::parse(bytes).is_ok_and(|frame| frame.method().is_some());
        let mut twin = record.clone();
        twin.edit(|frame| {
            if let Some(Value::String(method)) = frame.get_mut("method") {
                method.push_str("/next");
            }
        });
        let wanted =
            record.frame().is_some_and(|(from, bytes)| from == Side::Server && is_call(bytes));
        [Some(record.clone()), wanted.then_some(twin)]
    };
    changed.records = recording.records.iter().flat_map(with_twin).flatten().collect();
    let sessions = |recording| {
        let all = projections(recording);
        json!(
            all.as_array()
                .unwrap()
                .iter()
                .map(|projection| &projection["sessions"])
                .collect::<Vec<_>>()
        )
    };
    same(&sessions(recording), &sessions(&changed)).map(|()| changed != *recording)
}

/// Each client's final projection.
fn projections(recording: &Recording) -> Value {
    let project = |client| {
        let mut reducer = Reducer::for_recording(&recording.header).following(client);
        for record in &recording.records {
            reducer.apply(record);
        }
        reducer.finish();
        json!(reducer.projection())
    };
    clients(&recording.records).into_iter().map(project).collect()
}

/// The rows of each thread in order, without what depends on time or on other threads.
fn by_thread(recording: &Recording) -> Value {
    let mut lists: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for (client, projection) in projections(recording).as_array().unwrap().iter().enumerate() {
        for session in projection["sessions"].as_array().unwrap() {
            for table in ["threads", "turns", "messages", "approvals"] {
                for mut row in session[table].as_array().unwrap().clone() {
                    let key =
                        format!("{client} {table} {}", row.get("thread").unwrap_or(&row["id"]));
                    let kept = |key: &String, _: &mut Value| {
                        !["version", "order", "occurredAtMs", "detail"].contains(&&**key)
                    };
                    row.as_object_mut().unwrap().retain(kept);
                    lists.entry(key).or_default().push(row);
                }
            }
        }
    }
    json!(lists)
}

fn same(expected: &Value, actual: &Value) -> Result<(), Failed> {
    if expected == actual {
        Ok(())
    } else {
        Err(format!("expected {expected}\nactual {actual}").into())
    }
}
