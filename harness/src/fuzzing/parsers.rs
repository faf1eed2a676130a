//! The targets for the files that the harness parses.

use codex_projection::fuzzing::{Check, assert_round_trip};
use codex_projection::surface::PINNED_VERSION;
use codex_projection::{Frame, Recording, Side, corpus, whole_input};
use serde_json::{Value, json};

use crate::case::{Label, Scenario, from_yaml};
use crate::projection::{FailureKind, judge, reference};
use crate::recording::import;

/// Any bytes in a scenario's file.
#[derive(Debug)]
pub struct ScenarioFile(Vec<u8>);

/// Any bytes in another tool's log.
#[derive(Debug)]
pub struct Log(Vec<u8>);

whole_input!(ScenarioFile, Log);

impl Check for ScenarioFile {
    const MAX_BYTES: usize = 2 << 10;

    fn seeds() -> Vec<Vec<u8>> {
        corpus::scenarios().map(|(_, text)| text.into()).collect()
    }

    /// A mistake has a place. What parses has one hash however it is laid out, and can be judged.
    fn check(&self) {
        let Ok(text) = str::from_utf8(&self.0) else { return };
        let scenario = match Scenario::parse("case.yaml", text) {
            Ok(scenario) => scenario,
            Err(error) => {
                let error = error.to_string();
                let line = error.strip_prefix("case.yaml:").and_then(|rest| rest.split_once(':'));
                return assert!(
                    line.is_some_and(|(line, _)| line.parse::<u64>().is_ok()),
                    "{error}"
                );
            }
        };
        let data: Value = from_yaml("case.yaml", text).expect("it parsed before");
        let written = serde_saphyr::to_string(&data).expect("JSON can be written as YAML");
        // Only a file that our parser and the writer both carry whole says anything of the hash.
        if from_yaml::<Value>("case.yaml", &written).is_ok_and(|read| read == data)
            && let Ok(again) = Scenario::parse("case.yaml", &written)
        {
            assert_eq!((again.hash(), again.label()), (scenario.hash(), scenario.label()));
        }

        let codex = PINNED_VERSION.parse().expect("the pinned version is one");
        if scenario.label() == Label::Synthetic
            && let Ok(recording) = scenario.recording(&codex, None)
        {
            assert_round_trip(&recording);
            let failures = judge(&scenario, &codex, &recording, &reference);
            let breach = failures.iter().find(|one| one.cause == FailureKind::Invariant);
            assert!(breach.is_none(), "{breach:?}");
        }
    }
}

impl Check for Log {
    const MAX_BYTES: usize = 8 << 10;

    fn seeds() -> Vec<Vec<u8>> {
        let recordings = corpus::recordings().filter_map(|(_, bytes)| Recording::parse(bytes).ok());
        let bare = |recording: &Recording| frames(recording).join(&b'\n');
        recordings.flat_map(|(recording, _)| [as_log(&recording), bare(&recording)]).collect()
    }

    /// What is imported is a recording, whatever the line ends, and its frames survive being logged
    /// again.
    fn check(&self) {
        let import = |log: &[u8]| import::from_bytes(log).ok();
        let imported = import(&self.0);
        let lines: Vec<_> = self.0.split(|byte| *byte == b'\n').collect();
        assert_eq!(import(&lines.join(&b"\r\n\n"[..])), imported, "line ends changed the result");
        if let Some(recording) = imported {
            assert_round_trip(&recording);
            let again = import(&as_log(&recording)).expect("it has a frame");
            // Their order can be worked out anew.
            let [mut again, mut first] = [&again, &recording].map(frames);
            again.sort();
            first.sort();
            assert_eq!(again, first);
        }
    }
}

fn frames(recording: &Recording) -> Vec<&[u8]> {
    let frames = recording.records.iter().filter_map(|record| Some(record.frame()?.1.trim_ascii()));
    frames.filter(|bytes| Frame::parse(bytes).is_ok()).collect()
}

fn as_log(recording: &Recording) -> Vec<u8> {
    let frames = recording.records.iter().filter_map(|record| record.frame());
    // A malformed one would be searched for others.
    let lines =
        frames.filter(|(_, bytes)| Frame::parse(bytes).is_ok()).filter_map(|(from, bytes)| {
            let direction = if from == Side::Server { "in" } else { "out" };
            Some(format!("{}\n", json!({ "dir": direction, "line": str::from_utf8(bytes).ok()? })))
        });
    lines.collect::<String>().into()
}
