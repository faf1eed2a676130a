//! No secret reaches what a run prints or writes.

use assert_cmd::prelude::*;

use crate::app::QUICK;
use crate::check::TURN;
use crate::{BINARY, TestFolder};

const REPORTS: [&str; 8] =
    ["--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html"];

/// No pattern knows this shape. It is a secret only by where it is used.
const SHAPELESS: &str = "plum-otter-ladder";

const SHAPED: &str = "sk-proj-Zk81Qw7Lm2Xv9Rt4Bn6Yc3Hd5Jf0Gs";

/// All that a failing run prints, and each file that it leaves.
fn everything(dir: &TestFolder, words: &[&str], driver: &[&str], env: &[(&str, &str)]) -> String {
    let before = dir.0.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let before = Vec::from_iter(before);
    let mut command = dir.command(&[words, &REPORTS, &["--"], driver].concat());
    let run = command.envs(env.iter().copied()).assert().code(1);
    let mut all = [&run.get_output().stdout[..], &run.get_output().stderr].concat();
    for entry in walkdir::WalkDir::new(&dir.0) {
        let path = entry.unwrap().into_path();
        if path.is_file() && !before.contains(&path) {
            all.extend(std::fs::read(path).unwrap());
        }
    }
    String::from_utf8(all).unwrap()
}

#[track_caller]
fn assert_has_no_part_of(secret: &str, all: &str) {
    for part in [&secret[..secret.len().min(10)], &secret[secret.len().saturating_sub(10)..]] {
        assert_eq!(all.lines().find(|line| line.contains(part)), None, "{part}");
    }
    assert!(all.contains("[masked]"), "{all}");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_key_that_the_recording_masks_is_masked_in_every_report() {
    let dir = TestFolder::new();
    let login =
        r#"'{"id":9,"method":"account/login/start","params":{"type":"apiKey","apiKey":"'$1'"}}'"#;
    let turn = TURN.replace(r#"'{"id":2,"#, &format!(r#"{login} '{{"id":2,"#));
    let result = r#"printf '{"status":"error","text":"no good: %s"}' $1 > "$CONFORM_RESULT""#;
    dir.write("driver.sh", format!("echo using $1; echo with $1 >&2\n{turn}{result}"));
    let all = everything(&dir, &["check", "plain-turn"], &["sh", "driver.sh", SHAPELESS], &[]);
    assert_has_no_part_of(SHAPELESS, &all);
    assert!(all.contains("| using [masked]") && all.contains("-- sh driver.sh [masked]"), "{all}");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_secret_on_the_command_line_is_masked_wherever_the_driver_repeats_it() {
    for (flag, secret) in [
        ("--api-key", SHAPELESS),
        ("--note", SHAPED),
        ("--token", "abcdefghijkl"),
        ("--password", "it's 0ur$"),
    ] {
        let dir = TestFolder::new();
        dir.write("driver.sh", r#"echo "got $2" >&2; exit 3"#);
        let all = everything(&dir, &["check"], &["sh", "driver.sh", flag, secret], &[]);
        assert_has_no_part_of(secret, &all);
        assert!(all.contains(&format!("-- sh driver.sh {flag} ")), "{all}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn an_inherited_secret_is_masked_whatever_its_shape_and_wherever_a_text_is_cut() {
    // A message is cut after 200 characters, and an output before its last 4,096 bytes.
    let script = r#"
        printf '%s%4085s' "$DEPLOY_TOKEN" . >&2
        printf '{"status":"error","text":"%188s%s"}' ' ' "$DEPLOY_TOKEN" > "$CONFORM_RESULT""#;
    for secret in [SHAPELESS, "only plain words here", "hunter2"] {
        let dir = TestFolder::new();
        let turn = TURN.replace(r#""name":"sh""#, r#""name":"'"$DEPLOY_TOKEN"'""#);
        dir.write("driver.sh", format!("echo \"$DEPLOY_TOKEN\"\n{turn}{script}"));
        let env = [("DEPLOY_TOKEN", secret), ("USE_AUTH", "1")];
        let all = everything(&dir, &["check", "plain-turn"], &["sh", "driver.sh"], &env);
        assert_has_no_part_of(secret, &all);
        assert!(all.contains("on a replay of codex 0.142.5"));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_secret_in_a_view_reaches_no_report_and_no_expected_failures() {
    let write =
        ["check", "command-accepted", "command-declined", "--write-expected-failures", "known.txt"];
    let alter = r#"s/\"busy\":false,\(.*It is made\)/\"busy\":\"$DEPLOY_TOKEN\",\1/"#;
    let dir = TestFolder::new();
    dir.write("driver.sh", format!(r#"'{BINARY}' driver --app | sed -u "{alter}""#));
    let env = [("DEPLOY_TOKEN", SHAPELESS)];
    let words = [&write[..3], &QUICK].concat();
    assert_has_no_part_of(SHAPELESS, &everything(&dir, &words, &["sh", "driver.sh"], &env));

    let words = [&write[..], &QUICK, &["--", "sh", "driver.sh"]].concat();
    dir.command(&words).envs(env).assert().success();
    assert_has_no_part_of(SHAPELESS, &dir.read("known.txt"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn fuzz_and_a_reducer_leak_nothing_either() {
    let driver = ["sh", "-c", "echo $DEPLOY_TOKEN; echo $DEPLOY_TOKEN >&2; exit 3"];
    for words in [&["fuzz"][..], &["fuzz", "--app"], &["check", "--reducer", "plain-turn"]] {
        let all = everything(&TestFolder::new(), words, &driver, &[("DEPLOY_TOKEN", SHAPELESS)]);
        assert_has_no_part_of(SHAPELESS, &all);
    }
}

#[test]
fn an_error_does_not_quote_a_secret() {
    let misplaced = format!("--key={SHAPED}");
    for words in
        [&["check", SHAPED][..], &["check", "--timeout", SHAPED], &["check", "--", &misplaced]]
    {
        let run = TestFolder::new().run(words).code(2);
        assert_has_no_part_of(SHAPED, str::from_utf8(&run.get_output().stderr).unwrap());
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_secret_is_known_by_any_word_of_its_name_and_however_it_is_escaped() {
    let printed =
        r#"printf '%s\n' "$A" 'caf\u00e9/zq+1' 'caf%C3%A9%2Fzq%2B1' "$TOKEN_LIMIT"; exit 3"#;
    for name in ["SECRET_KEY_BASE", "TOKEN_PROD", "MY_API_KEY_2"] {
        let env = [(name, "café/zq+1"), ("A", "café/zq+1"), ("TOKEN_LIMIT", "40960")];
        let dir = TestFolder::new();
        dir.write("driver.sh", printed);
        let all = everything(&dir, &["check", "plain-turn"], &["sh", "driver.sh"], &env);
        assert!(all.contains("| [masked]\n  | [masked]\n  | [masked]\n  | 40960"), "{all}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_short_key_under_a_wrong_name_in_a_login_is_masked() {
    let dir = TestFolder::new();
    let login =
        r#"'{"id":9,"method":"account/login/start","params":{"type":"apiKey","key":"zqab12"}}'"#;
    let turn = TURN.replace(r#"'{"id":2,"#, &format!(r#"{login} '{{"id":2,"#));
    dir.write("driver.sh", format!("{turn}echo zqab12"));
    assert_has_no_part_of("zqab12", &everything(&dir, &["check"], &["sh", "driver.sh"], &[]));
}

#[test]
fn show_masks_an_inherited_secret() {
    let dir = TestFolder::new();
    dir.write("in.jsonl", crate::recorded("plain-turn").replace("Say hello.", SHAPELESS));
    dir.command(&["show", "in.jsonl", "--html", "page.html"])
        .env("MY_TOKEN", SHAPELESS)
        .assert()
        .success();
    assert_has_no_part_of(SHAPELESS, &dir.read("page.html"));
}
