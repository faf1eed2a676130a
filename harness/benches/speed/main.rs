//! Measures each figure of `docs/performance.md` beside its baseline. `just bench [PART…]` runs it.

mod apps;
mod process;
mod scaling;
mod session;

use std::{
    env, fs,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use codex_projection::{Recording, Reducer, Version};
use process::{Talk, best, output, peak_mib, time};
use serde_json::{Value, json};
use session::{ROOT, Session};

type Part = fn() -> Result<()>;

const PARTS: [(&str, Part); 16] = [
    ("record", record),
    ("round-trip", round_trip),
    ("reduce", reduce),
    ("replay", replay),
    ("check", check),
    ("suite", apps::suite),
    ("slow-start", apps::slow_start),
    ("first-finding", apps::first_finding),
    ("test-runners", apps::test_runners),
    ("fuzz", apps::fuzz),
    ("hapi", apps::hapi),
    ("poll", poll),
    ("scaling", scaling::of_a_case),
    ("scaling", scaling::run),
    ("timeline", timeline),
    ("typescript", typescript),
];

/// Each recorder, as a line of shell that the server's command completes.
const RECORDERS: [(&str, &str); 3] = [
    ("codex-conform", "exec \"$CONFORM\" record --force -o out -- SERVER"),
    ("tee", "tee sent | SERVER | tee out"),
    ("mcp-rec", "CI=1 exec mcp-rec record -o out -- SERVER 2>/dev/null"),
];

fn main() -> Result<()> {
    let wanted: Vec<_> = env::args().skip(1).filter(|word| word != "--bench").collect();
    if wanted == ["parse-to-value"] {
        for line in std::io::stdin().lines() {
            std::hint::black_box(serde_json::from_str::<Value>(&line?)?);
        }
        return Ok(());
    }
    let names = PARTS.map(|(name, _)| name);
    ensure!(wanted.iter().all(|name| names.contains(&&**name)), "the parts are {names:?}");
    let scratch = tempfile::tempdir()?;
    env::set_current_dir(&scratch)?;
    let mut parts =
        PARTS.iter().filter(|part| wanted.is_empty() || wanted.contains(&part.0.into()));
    parts.try_for_each(|(_, part)| part())
}

fn row(figure: &str, value: f64, unit: &str, note: impl std::fmt::Display) {
    println!("{figure:48} {value:>12.2} {unit:9} {note}");
}

fn record() -> Result<()> {
    let frames = 200_000;
    fs::write("stream", Session::streaming(frames).server_side())?;
    // The clock starts once the recorder has started and is passing frames on.
    let times = best(RECORDERS, |(_, line)| {
        let mut talk =
            Talk::start(&line.replace("SERVER", "sh -c 'head -n 1; head -n 1; cat stream'"))?;
        talk.exchange(&json!({ "method": "ready" }))?;
        let began = Instant::now();
        talk.exchange(&json!({ "method": "go" }))?;
        talk.skip(frames)?;
        Ok(began.elapsed())
    })?;
    for ((name, _), took) in RECORDERS.iter().zip(times) {
        let note = format!("ours is {:.2} times that", took / times[0]);
        row(&format!("record, {name}"), frames as f64 / took / 1e3, "k frames/s", note);
    }
    for copies in [1, 10] {
        let line =
            format!("\"$CONFORM\" record --force -o out -- cat {}", "stream ".repeat(copies));
        row(
            &format!("record, memory after {} frames", copies * frames),
            peak_mib(&line)?,
            "MiB",
            "",
        );
    }
    Ok(())
}

/// The npm package `codex-projection`, which has to be measured in Node.
fn typescript() -> Result<()> {
    fs::write("stream", Session::streaming(500_000).server_side())?;
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../packages/projection/bench.mts");
    let status = std::process::Command::new("node").args([script, "stream", ROOT]).status()?;
    ensure!(status.success(), "{script} failed");
    Ok(())
}

fn timeline() -> Result<()> {
    fs::write("long", Session::with_turns(150_000 / Session::FRAMES_PER_TURN).recording())?;
    time(r#""$CONFORM" show long --html long.html"#)?;
    let printed = output(r#"node "$ROOT/harness/benches/speed/timeline.ts" long.html"#)?;
    let [drawn, found]: [[f64; 2]; 2] = serde_json::from_str(&printed)?;
    for (what, [median, longest]) in [("it is drawn", drawn), ("all is found", found)] {
        row(
            &format!("a key of a search, until {what}"),
            median,
            "ms",
            format!("at most {longest:.0} ms"),
        );
    }
    Ok(())
}

fn round_trip() -> Result<()> {
    let start = |(name, line): (&str, &str)| {
        Talk::start(&line.replace("SERVER", "cat").replace(" out", &format!(" {name}.out")))
    };
    let mut talks = RECORDERS.map(start).into_iter().collect::<Result<Vec<_>>>()?;
    let (frame, mut times) = (session::delta(ROOT, 1, 1), vec![Vec::new(); talks.len()]);
    // In turns, as `best` runs them.
    for _ in 0..20 {
        for (talk, times) in talks.iter_mut().zip(&mut times) {
            for _ in 0..500 {
                times.push(talk.exchange(&frame)?);
            }
        }
    }
    let medians: Vec<_> = times.into_iter().map(median).collect();
    for ((name, _), median) in RECORDERS.iter().zip(&medians) {
        let note = format!("ours is {:.2} times that", medians[0] / median);
        row(&format!("round trip, {name}"), median * 1e6, "µs", note);
    }
    Ok(())
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

fn reduce() -> Result<()> {
    fs::write("long", Session::streaming(1_000_000).recording())?;
    let reduce = "\"$CONFORM\" reduce long";
    let lines = [reduce, "\"$BENCH\" parse-to-value < long", "jq -c .frame.method long"];
    let [ours, value, jq] = best(lines, |line| time(line))?;
    row("reduce 1,000,000 frames", ours, "s", format!("{:.0} MiB", peak_mib(reduce)?));
    for (name, took) in [("serde_json::Value", value), ("jq", jq)] {
        let note = format!("ours is {:.2} times as fast", took / ours);
        row(&format!("parse them, {name}"), took, "s", note);
    }
    Ok(())
}

fn replay() -> Result<()> {
    let frames = 100_000;
    fs::write("streaming.jsonl", Session::streaming(frames).recording())?;
    for source in ["plain-turn", "streaming.jsonl"] {
        let first_response = |_| {
            let began = Instant::now();
            let mut talk = Talk::start(&format!("exec \"$CONFORM\" replay {source}"))?;
            talk.exchange(&session::calls()[0])?;
            Ok(began.elapsed())
        };
        let times = (0..21).map(first_response).collect::<Result<_>>()?;
        row(&format!("replay {source}, first response"), median(times) * 1e3, "ms", "");
    }
    let [took] = best(["exec \"$CONFORM\" replay streaming.jsonl"], |line| {
        let began = Instant::now();
        let mut talk = Talk::start(line)?;
        session::calls().iter().try_for_each(|call| talk.exchange(call).map(drop))?;
        talk.skip(frames)?;
        Ok(began.elapsed())
    })?;
    row("replay, from its spawn", frames as f64 / took / 1e3, "k frames/s", "");
    Ok(())
}

/// `$SDK` is the Python that has `openai-codex`, of the version `$SDK_VERSION`.
fn check() -> Result<()> {
    const REPLAY: &str = "--replay --codex-version 0.142.5";
    for (how, flags, file, driver) in [
        ("in a driver that is kept", "--app", "expected-app", "sdk_app_driver"),
        ("in a driver of one turn", "", "expected", "driver"),
    ] {
        let check = format!(
            r#"cp "$ROOT"/harness/drivers/python/*.* . &&
            "$CONFORM" check {REPLAY} {flags} --expected-failures "{file}-$SDK_VERSION.txt" -- "$SDK" {driver}.py"#
        );
        row(&format!("openai-codex, {how}"), time(&check)?.as_secs_f64(), "s", "one run");
    }
    let [import] = best([r#""$SDK" -c 'import openai_codex'"#], |line| time(line))?;
    row("import openai_codex", import, "s", "");
    Ok(())
}

fn poll() -> Result<()> {
    for turns in [1000, 100_000] {
        let (recording, _) = Recording::parse(&Session::with_turns(turns).recording())?;
        let mut reducer = Reducer::for_recording(&recording.header);
        recording.records.iter().for_each(|record| _ = reducer.apply(record));
        let before_last = Version(reducer.projection().sessions[0].version.0 - 2);
        let poll = |_| {
            let began = Instant::now();
            std::hint::black_box(reducer.changes(ROOT, before_last));
            began.elapsed()
        };
        row(
            &format!("poll for 2 changes after {turns} turns"),
            median((0..1001).map(poll).collect()) * 1e6,
            "µs",
            "",
        );
    }
    Ok(())
}
