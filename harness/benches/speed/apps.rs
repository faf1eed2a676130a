//! How long a whole app waits for its verdict, on real codex. Each figure is one run.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::{output, shell, time};
use crate::row;

const REFERENCE: &str = r#""$CONFORM" driver --app"#;
const EXAMPLE: &str = r#"node "$ROOT/harness/drivers/app/driver.ts""#;

/// The same, with 1.3 s more of processor time at its start.
const SLOW_EXAMPLE: &str = r#"node --import 'data:text/javascript,const end = process.cpuUsage().user + 1.3e6; while (process.cpuUsage().user < end) for (let n = 0; n < 1e5; n++) Math.random();' "$ROOT/harness/drivers/app/driver.ts""#;

const THREE_BUGS: &str = "spinner-stays-on-failure,spinner-survives-death,drops-child-cards";

/// The kinds that users report most: stuck spinners, doubled messages and hung approvals, and then wrong outcomes.
const COMMON_BUGS: [&str; 10] = [
    "spinner-stays-on-failure",
    "spinner-stays-on-stop",
    "spinner-survives-death",
    "appends-completed-text",
    "echo-doubles",
    "card-survives-death",
    "drops-child-cards",
    "ignores-unknown-requests",
    "failure-is-success",
    "child-ends-parent",
];

/// A run of `check` or `fuzz`, whatever its verdict.
struct Run {
    seconds: f64,
    report: Value,
    printed: String,
}

impl Run {
    fn of(switches: &str, words: &str, driver: &str) -> Result<Self> {
        let began = Instant::now();
        let printed = output(&format!(
            r#"rm -rf conform-failures; APP_SWITCHES={switches} "$CONFORM" {words} --json report.json -- {driver} || [ $? = 1 ]"#
        ))?;
        let seconds = began.elapsed().as_secs_f64();
        Ok(Self {
            seconds,
            report: serde_json::from_slice(&std::fs::read("report.json")?)?,
            printed,
        })
    }

    fn verdicts(&self) -> BTreeMap<&str, &str> {
        let cases = self.report["cases"].as_array().into_iter().flatten();
        cases.filter_map(|case| case["name"].as_str().zip(case["verdict"].as_str())).collect()
    }

    fn failures(&self) -> usize {
        self.verdicts()
            .values()
            .filter(|verdict| ["fail", "hang", "crash"].contains(verdict))
            .count()
    }

    /// All that the summary of `fuzz` counts.
    fn sessions(&self) -> Result<f64> {
        let (_, counts) =
            self.printed.split_once("; sessions that passed").context("no summary")?;
        let words = counts.lines().next().unwrap_or_default().split([' ', ';']);
        Ok(words.filter_map(|word| word.parse::<f64>().ok()).sum())
    }
}

pub fn suite() -> Result<()> {
    let cores = std::thread::available_parallelism()?.get();
    let floor = time_of_codex()? / cores as f64;
    row(&format!("codex's processor time, by {cores} cores"), floor, "s", "");
    let run = Run::of("", "check --app", REFERENCE)?;
    row(
        "the app suite, on the reference driver",
        run.seconds,
        "s",
        format!("{:.2} times that", run.seconds / floor),
    );
    Ok(())
}

/// In a run of its own, since looking at the processes takes time too. It misses the last moments of each.
fn time_of_codex() -> Result<f64> {
    let codex = output(r#""$CONFORM" install-codex"#)?;
    let mut check =
        shell(&format!(r#"exec "$CONFORM" check --app -- {REFERENCE} >/dev/null 2>&1"#))?
            .spawn()?;
    let mut ticks = HashMap::new();
    while check.try_wait()?.is_none() {
        for process in std::fs::read_dir("/proc")?.flatten().map(|entry| entry.path()) {
            if process.join("exe").read_link().is_ok_and(|exe| exe == Path::new(codex.trim())) {
                ticks.extend(ticks_of(&process));
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(ticks.values().sum::<u64>() as f64 / output("getconf CLK_TCK")?.trim().parse::<f64>()?)
}

/// Its id and start, and the time that it and its finished children have had.
fn ticks_of(process: &Path) -> Option<(String, u64)> {
    let stat = std::fs::read_to_string(process.join("stat")).ok()?;
    let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' '));
    let ticks = fields.get(11..15)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum();
    Some((format!("{} {}", process.display(), fields.get(19)?), ticks))
}

pub fn slow_start() -> Result<()> {
    let clean = Run::of("", "check --app", EXAMPLE)?;
    row("the example app", clean.seconds, "s", "");
    let kept = Run::of(THREE_BUGS, "check --app", SLOW_EXAMPLE)?;
    let anew = Run::of(&format!("{THREE_BUGS},no-reset"), "check --app", SLOW_EXAMPLE)?;
    for (what, run) in
        [("slow to start, with three bugs", &kept), ("the same, without `reset`", &anew)]
    {
        let note =
            format!("{:.2} times that; {} cases fail", run.seconds / clean.seconds, run.failures());
        row(what, run.seconds, "s", note);
    }
    ensure!(kept.verdicts() == anew.verdicts(), "a verdict depends on `reset`");
    Ok(())
}

pub fn first_finding() -> Result<()> {
    for bug in COMMON_BUGS {
        let began = Instant::now();
        let line = format!(
            r#"rm -rf conform-failures; APP_SWITCHES={bug} exec "$CONFORM" check --app -- {EXAMPLE}"#
        );
        let mut check = shell(&line)?.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let mut lines =
            BufReader::new(check.stderr.take().context("no stderr")?).lines().map_while(Result::ok);
        let found = lines.find(|line| line.contains("finding in ")).context("nothing was found")?;
        let seconds = began.elapsed().as_secs_f64();
        time(&format!("kill {}", check.id()))?;
        check.wait()?;
        row(
            &format!("first finding, {bug}"),
            seconds,
            "s",
            found.split(':').next().unwrap_or_default(),
        );
    }
    Ok(())
}

/// `$RUNNERS` is a project with our npm package and vitest, and with our wheel and pytest in `venv`.
pub fn test_runners() -> Result<()> {
    let check = Run::of("", "check --app", EXAMPLE)?.seconds;
    row("the example app, under check", check, "s", "");
    let project = PathBuf::from(std::env::var("RUNNERS")?);
    // The packages have a debug build.
    time(
        r#"cd "$RUNNERS" && for own in venv/bin/codex-conform node_modules/codex-conform-*/codex-conform; do cp "$CONFORM" "$own"; done"#,
    )?;
    let driver =
        serde_json::json!(["node", concat!(env!("CARGO_MANIFEST_DIR"), "/drivers/app/driver.ts")]);
    let typescript = format!(
        "import {{ test }} from 'vitest'; import {{ testCases }} from 'codex-conform'; testCases(test, {{ app: true, driver: {driver} }});"
    );
    std::fs::write(project.join("cases.test.mts"), typescript)?;
    let python = format!(
        "from codex_conform.testing import case_tests\ntest_codex = case_tests({driver}, app=True)"
    );
    std::fs::write(project.join("test_cases.py"), python)?;
    for (name, line) in
        [("vitest", "node_modules/.bin/vitest run"), ("pytest", "venv/bin/pytest test_cases.py")]
    {
        let seconds = time(&format!(r#"cd "$RUNNERS" && {line} >&2"#))?.as_secs_f64();
        row(
            &format!("the same, under {name}"),
            seconds,
            "s",
            format!("{:.2} times that", seconds / check),
        );
    }
    Ok(())
}

pub fn fuzz() -> Result<()> {
    for (backend, flag) in [("real codex", ""), ("a replay", "--replay")] {
        let words = format!("fuzz --app --seed 1 --time 60 {flag}");
        let anew = Run::of("no-reset", &words, SLOW_EXAMPLE)?.sessions()?;
        let kept = Run::of("", &words, SLOW_EXAMPLE)?.sessions()?;
        let note = format!("{:.1} times the {anew} without `reset`", kept / anew);
        row(&format!("fuzz on {backend}, slow to start"), kept, "a minute", note);
    }
    let run = Run::of("spinner-stays-on-stop", "fuzz --app --seed 1 --time 60", SLOW_EXAMPLE)?;
    let finding =
        run.printed.lines().find(|line| line.contains(", steps: ")).unwrap_or("no finding");
    row("the same on real codex, with a bug", run.sessions()?, "a minute", finding.trim());
    Ok(())
}

pub fn hapi() -> Result<()> {
    let seconds = time(r#"just --justfile "$ROOT/justfile" check-hapi >&2"#)?.as_secs_f64();
    row("the app suite, on hapi", seconds, "s", "");
    Ok(())
}
