//! `fuzz --live` holds the generator of sessions to real codex.

use assert_cmd::{Command, assert::Assert};
use predicates::str::contains;

use crate::{BINARY, CODEX};

fn compare(flags: &[&str]) -> Assert {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(BINARY);
    command.current_dir(&folder).args(["fuzz", "--live", "--codex"]).arg(&CODEX.path);
    command.args(flags).assert()
}

fn kept(name: &str) -> String {
    format!("{}/../fuzz/plans/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn new_plans_agree_with_codex() {
    compare(&["--seed", "1", "--runs", "12"]).success().stdout(contains("findings: 0;"));
}

#[test]
fn the_plans_that_are_kept_agree_with_codex() {
    let files = std::fs::read_dir(kept("")).unwrap().map(|file| file.unwrap().path());
    let is_for_it = |path: &_| {
        let text = std::fs::read_to_string(path).unwrap();
        // No live run can be cut at a chosen frame.
        text.contains(&format!("codex: {}", CODEX.version)) && !text.contains("die after")
    };
    let files = Vec::from_iter(files.filter(is_for_it));
    let names = Vec::from_iter(files.iter().map(|path| path.to_str().unwrap()));
    assert!(names.len() >= 3);
    compare(&names).success().stdout(contains(format!("{} pass", names.len())));
}

#[test]
fn the_habits_of_another_version_disagree() {
    let is_old = CODEX.version.to_string() == "0.142.5";
    let plan = if is_old { "read-omits-an-open-command" } else { "resume-renumbers-again" };
    compare(&["--timeout", "3", &kept(&format!("{plan}.yaml"))]).code(1).stdout(contains("1 fail"));
}
