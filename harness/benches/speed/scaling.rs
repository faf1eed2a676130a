//! What ten times as much of each thing costs each command.

use std::time::Instant;

use anyhow::Result;

use crate::process::{Talk, best, peak_mib, time};
use crate::session::Session;

type Make = fn(usize) -> Session;

const SHAPES: [(&str, usize, Make); 8] = [
    ("frames", 20_000, Session::streaming),
    ("turns", 2000, Session::with_turns),
    ("children", 1000, Session::with_children),
    ("approvals", 2000, Session::with_approvals),
    ("resumes", 1000, Session::with_resumes),
    ("message length", 20_000, Session::with_one_message),
    ("reads", 2000, Session::with_reads),
    ("snapshot's items", 5000, Session::with_snapshot),
];

/// Each command, and what follows the stem of its file.
const COMMANDS: [(&str, &str); 7] = [
    ("reduce", "recording"),
    ("lint", "recording"),
    ("redact", "recording -o out --force"),
    ("redact --all-text", "recording -o out --force"),
    ("show", "recording"),
    ("import", "log -o out --force"),
    ("scenario", "recording -o out.yaml --force"),
];

pub fn run() -> Result<()> {
    for (name, size, make) in SHAPES {
        let sizes = [size, size * 10];
        let sessions = sizes.map(|size| (size, make(size)));
        for (size, session) in &sessions {
            std::fs::write(format!("{size}.recording"), session.recording())?;
            std::fs::write(format!("{size}.log"), session.log())?;
        }
        let row = |what: &str, [small, large]: [f64; 2], unit| {
            let note = format!("{small:.3} {unit} at {size}, then {large:.3} {unit}");
            crate::row(&format!("ten times the {name}, {what}"), large / small, "times", note);
        };
        for (command, rest) in COMMANDS {
            row(
                command,
                best(sizes, |size| time(&format!("\"$CONFORM\" {command} {size}.{rest}")))?,
                "s",
            );
        }
        let peak = |size| peak_mib(&format!("\"$CONFORM\" reduce {size}.recording"));
        row("reduce's memory", [peak(sizes[0])?, peak(sizes[1])?], "MiB");

        // A replay pauses in each turn, and a reconnect needs another process.
        let scripts = sessions.map(|(size, session)| Some((size, session.script()?)));
        if let ([Some(small), Some(large)], false) = (scripts, name == "turns") {
            let play = |(size, script): &(usize, Vec<_>)| {
                let began = Instant::now();
                let mut talk = Talk::start(&format!("exec \"$CONFORM\" replay {size}.recording"))?;
                script
                    .iter()
                    .try_for_each(|(frame, lines)| talk.provoke(frame, *lines).map(drop))?;
                Ok(began.elapsed())
            };
            row("replay", best([small, large], play)?, "s");
        }
    }
    Ok(())
}

/// A user's own session, as a case.
pub fn of_a_case() -> Result<()> {
    let sizes = [30, 300, 3000];
    for size in sizes {
        std::fs::write(format!("{size}.jsonl"), Session::of_a_user(size).recording())?;
        std::fs::write(
            format!("{size}.yaml"),
            format!("title: Long\nrecording: {size}.jsonl\napp: {{ why: It is wrong. }}"),
        )?;
    }
    for (command, rest) in [("run", ""), ("check --app", r#"-- "$CONFORM" driver --app"#)] {
        let mut times = Vec::new();
        for size in sizes {
            times.push(time(&format!(r#""$CONFORM" {command} {size}.yaml {rest}"#))?.as_secs_f64());
        }
        for (size, pair) in sizes.iter().zip(times.windows(2)) {
            let note = format!("{:.3} s at {size}, then {:.3} s", pair[0], pair[1]);
            crate::row(
                &format!("ten times a user's turns, {command}"),
                pair[1] / pair[0],
                "times",
                note,
            );
        }
    }
    Ok(())
}
