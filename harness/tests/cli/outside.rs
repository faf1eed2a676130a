//! `--acp` and `inspect`, with drivers that need nothing installed. `tests/apps/` has a whole agent and a page.

use predicates::prelude::*;
use predicates::str::contains;

use crate::TestFolder;
use crate::app::{QUICK, altered};
use crate::check::{check, verdicts};

const PNG: &str = "iVBORw0KGgo=";

/// The reference app with `inspect`. It gives `reply` to that command, and `sed` is applied to its other lines.
fn inspecting(dir: &TestFolder, reply: &str, script: &str) -> [&'static str; 2] {
    altered(dir, &format!(r#"s/"can":\[/&"inspect",/; {script}"#));
    let relay = format!(
        r#"exec 3>&1
        while read -r line; do case $line in
            *'"do":"inspect"'*) id=${{line#*'"id":'}}; {reply}; echo "{{\"conform\":\"done\",\"id\":${{id%%[,\}}]*}}$members}}" >&3;;
            *) printf '%s\n' "$line";;
        esac; done | sh driver.sh"#
    );
    dir.write("inspecting.sh", relay);
    ["sh", "inspecting.sh"]
}

fn on(purpose: &str, members: &str) -> String {
    format!(r#"case $line in *'"for":"{purpose}"'*) members=',{members}';; *) members=;; esac"#)
}

const WRONG_REPLY: &str = "s/It is made/It is lost/g";

#[test]
fn a_doubt_in_a_sample_stops_the_run_and_accuses_nobody() {
    let dir = TestFolder::new();
    let driver = inspecting(&dir, &on("sample", r#""doubt":"the row is elsewhere""#), "");
    check(&dir, &[&QUICK[..], &["approval"]].concat(), &driver)
        .code(2)
        .stderr(contains("do not fit the app").and(contains("the row is elsewhere").count(1)));
    assert_eq!(verdicts(&dir)["approval"], "inconclusive");
}

#[test]
fn a_doubt_at_a_failure_makes_the_case_inconclusive() {
    let dir = TestFolder::new();
    let driver = inspecting(&dir, &on("failure", r#""doubt":"the row is elsewhere""#), WRONG_REPLY);
    check(&dir, &[&QUICK[..], &["approval", "plain-turn"]].concat(), &driver)
        .stdout(contains("the row is elsewhere"));
    assert_eq!(verdicts(&dir)["approval"], "inconclusive");
}

#[test]
fn a_screenshot_is_in_the_page_unless_its_screen_has_a_secret() {
    let secret = ["sk-proj-", "4fT9xQ2LmZ7vB1nC8dE5gH3jK6pR0sW"].concat();
    for (text, is_shown) in [("It is lost.", true), (&*format!("OPENAI_API_KEY={secret}"), false)] {
        let dir = TestFolder::new();
        let reply = on("failure", &format!(r#""screenshot":"{PNG}","text":"{text}""#));
        let driver = inspecting(&dir, &reply, WRONG_REPLY);
        check(&dir, &[&QUICK[..], &["approval", "--html", "page.html"]].concat(), &driver).code(1);
        let page = dir.read("page.html");
        assert_eq!(page.contains(&format!(r#"src="data:image/png;base64,{PNG}""#)), is_shown);
        assert_eq!(page.contains("screen showed a secret"), !is_shown);
        assert!(!dir.read("report.json").contains(PNG));
    }
}

#[test]
fn a_failure_that_does_not_come_again_is_no_finding() {
    let dir = TestFolder::new();
    let driver = inspecting(&dir, "members=", r#"s/,"reset"//"#);
    // The two samples and the first case come before.
    let once = format!(r#"echo >> starts; [ $(wc -l < starts) = 4 ] && wrong='{WRONG_REPLY}'"#);
    dir.write("once.sh", format!("{once}; {} | sed -u \"$wrong\"", driver.join(" ")));
    check(&dir, &[&QUICK[..], &["approval"]].concat(), &["sh", "once.sh"]).success();
    assert_eq!(dir.read("starts").lines().count(), 5);
}

#[test]
fn no_probe_is_sent_once_a_sample_has_shown_it_as_a_card() {
    let dir = TestFolder::new();
    // The app never hears of the probe, and shows a card from then on.
    dir.write("codex.sh", "#!/bin/sh\n\"$REAL\" \"$@\" | sed -u -e '/conform.checkpoint/{' -e \"w $CODEX_HOME/probe\" -e 'd;}'");
    let card = r#"while read -r line; do [ -s "$CODEX_HOME/probe" ] && card=1; printf '%s\n' "$line" | sed "s/\"cards\":0/\"cards\":${card:-0}/"; done"#;
    let driver = inspecting(&dir, "members=", "").join(" ");
    let start =
        format!("chmod +x codex.sh; REAL=$CODEX_BIN CODEX_BIN=./codex.sh {driver} | {card}");
    check(&dir, &[&QUICK[..], &["plain-turn"]].concat(), &["sh", "-c", &start]).success();
}

#[test]
fn a_warning_may_stand_where_errors_do() {
    for (error, code) in [("Model metadata for `mock-model` not found.", 0), ("It broke.", 1)] {
        let dir = TestFolder::new();
        let driver = altered(&dir, &format!(r#"s/"error":null/"error":"{error}"/"#));
        check(&dir, &[&QUICK[..], &["plain-turn"]].concat(), &driver).code(code);
    }
}

#[test]
fn a_program_that_is_no_agent_is_told_so_once() {
    let refusal = r#"read -r _; echo '{"jsonrpc":"2.0","id":0,"error":{"code":-32000,"message":"Log in."}}'; cat"#;
    let future =
        r#"read -r _; echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":7}}'; cat"#;
    for (script, complaint) in [
        ("echo usage", "the agent has exited"),
        (refusal, "`initialize` has failed: Log in."),
        (future, "ACP v2 was asked for, and the agent has chosen 7"),
    ] {
        let dir = TestFolder::new();
        check(&dir, &["--acp"], &["sh", "-c", script])
            .code(1)
            .stdout(contains(complaint).and(contains("must speak ACP")));
        assert_eq!(verdicts(&dir).values().filter(|verdict| *verdict == "crash").count(), 1);
    }
}

#[test]
fn flags_that_do_not_go_with_acp_are_refused() {
    for flags in [&["--acp", "--reducer"][..], &["--acp", "--can", "all"], &["--acp-version", "1"]]
    {
        check(&TestFolder::new(), flags, &["true"]).code(2).stderr(contains("--acp"));
    }
}
