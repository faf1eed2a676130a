//! Files as users stored them with format version 1. Never change what is in `v1/`: every later
//! release must open it.

use std::path::Path;

use assert_cmd::prelude::*;
use codex_projection::{Body, Recording};
use predicates::str::contains;

use crate::{BINARY, TestFolder};

const V1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/v1");

#[test]
fn a_version_1_recording_opens_whole() {
    let file = std::fs::read_to_string(Path::new(V1).join("every-record.jsonl")).unwrap();
    let (recording, cut) = Recording::parse(file.as_bytes()).unwrap();
    assert!(
        cut.is_none() && !recording.records.iter().any(|one| matches!(one.body, Body::Unknown(_)))
    );
    let written = String::from_utf8(recording.to_bytes()).unwrap();
    assert!(written.lines().skip(1).eq(file.lines().skip(1)));
    let sent: Vec<_> = recording.records.iter().filter_map(|one| Some(one.frame()?.1)).collect();
    assert_eq!(sent[..3], [&b" {\"method\":\"initialized\"}\r"[..], b"not json", b"\xff"]);
}

#[test]
fn version_1_scenarios_run_and_are_not_stale() {
    let dir = TestFolder::new();
    let run = |args: &[&str]| dir.command(args).current_dir(V1).assert().success();
    run(&["run", ".", "--codex-version", "0.142.5"]).stdout(contains("3 passed"));
    let out = dir.path("failures");
    run(&["check", ".", "--out", out.to_str().unwrap(), "--", BINARY, "driver"])
        .stdout(contains("1 pass;"));
}
