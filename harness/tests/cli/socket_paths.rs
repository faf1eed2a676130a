//! Each Unix socket whose path we choose fits on macOS, however long the temporary folder's is.

use std::path::PathBuf;
use std::process::Command;

use assert_cmd::prelude::*;
use predicates::{prelude::*, str::contains};

use crate::TestFolder;
use crate::check::{NAIVE, TURN, verdicts};

/// The size of `sun_path` on macOS, which includes a final zero.
const LIMIT: usize = 104;

/// Starts a server on a bare `unix://`, and leaves the first line of its stderr in `notice`.
const LISTEN: &str = r#"
mkfifo stderr; "$CODEX_BIN" app-server --listen unix:// 2> stderr &
read -r line < stderr; echo "$line" > notice
case $line in *'listening on: '*) ;; *) exit 1;; esac
"#;

/// One as long as macOS's, and one in which no socket fits on any system.
fn long_folders(dir: &TestFolder) -> [PathBuf; 2] {
    ["/private/var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T/".len(), 2 * LIMIT].map(|length| {
        let missing = length.saturating_sub(dir.path("").as_os_str().len());
        let folder = dir.path(&"t".repeat(missing.max(1)));
        std::fs::create_dir(&folder).unwrap();
        folder
    })
}

fn check(dir: &TestFolder, flags: &[&str], driver: &str) -> Command {
    dir.write("driver.sh", format!("rm -f stderr; {driver}"));
    let words = ["check", "plain-turn", "--repeat", "1", "--json", "report.json"];
    dir.command(&[&words, flags, &["--", "sh", "driver.sh"]].concat())
}

/// A stand-in for real codex, which the driver's `CODEX_HOME` then belongs to.
fn with_codex() -> TestFolder {
    let dir = TestFolder::new();
    dir.run(&["shim", "real", "--replay", "plain-turn"]).success();
    dir
}

/// The socket that the file `notice` names.
fn announced(dir: &TestFolder) -> PathBuf {
    let notice = dir.read("notice");
    let path = notice.trim_end().split_once("listening on: unix://").expect(&notice).1;
    assert!(path.len() < LIMIT, "{path}");
    path.into()
}

#[test]
fn a_bare_unix_url_fits_on_a_replay_and_its_folder_is_private_and_is_removed() {
    let dir = TestFolder::new();
    let driver = format!(r#"ls -ld "$CONFORM_SCRATCH" > mode; {LISTEN}{TURN}{NAIVE}"#);
    for temporary in long_folders(&dir) {
        check(&dir, &[], &driver).env("TMPDIR", &temporary).assert().success();
        assert!(!announced(&dir).ancestors().nth(3).unwrap().exists());
        assert!(dir.read("mode").starts_with("drwx------"));
        assert_eq!(temporary.read_dir().unwrap().count(), 0);
    }
}

#[test]
fn it_fits_in_the_home_of_real_codex() {
    let dir = with_codex();
    for long in long_folders(&dir) {
        let mut check = check(&dir, &["--codex", "real/codex"], LISTEN);
        check.env_remove("CODEX_CONFORM_SCRATCH");
        // This driver takes no turn.
        check.env("TMPDIR", &long).env("XDG_CACHE_HOME", &long).assert().code(1);
        assert!(!announced(&dir).ancestors().nth(3).unwrap().exists());
    }
}

#[test]
fn the_private_socket_of_a_recorded_server_fits() {
    let dir = TestFolder::new();
    let server = r#"echo "listening on: $1" > notice"#;
    for temporary in long_folders(&dir) {
        let words = ["record", "-o", "out/", "--", "sh", "-c", server, "--listen", "unix://public"];
        dir.command(&words).env("TMPDIR", temporary).assert().success();
        assert!(!announced(&dir).parent().unwrap().exists());
    }
}

#[test]
fn an_address_of_ours_that_cannot_be_bound_is_our_error() {
    let dir = with_codex();
    let [_, too_long] = long_folders(&dir);
    check(&dir, &["--codex", "real/codex"], LISTEN)
        .env("CODEX_CONFORM_SCRATCH", too_long)
        .assert()
        .code(2)
        .stderr(contains("cannot listen on unix://").and(contains("the client is not judged")));
    assert!(verdicts(&dir).values().all(|verdict| verdict == "inconclusive"));
}

#[test]
fn an_address_that_the_client_has_chosen_or_taken_is_its_own_fault() {
    let dir = TestFolder::new();
    let [_, too_long] = long_folders(&dir);
    let own_home = format!("export CODEX_HOME='{}'{LISTEN}", too_long.display());
    let twice = format!("{LISTEN} rm stderr {LISTEN}");
    for driver in [own_home, twice] {
        check(&dir, &[], &driver).assert().code(1);
        assert!(dir.read("notice").contains("cannot listen on unix://"));
    }
}
