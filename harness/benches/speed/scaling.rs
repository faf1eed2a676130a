//! What ten times as much of each thing costs each command.

use anyhow::Result;

use crate::{
    process::{best, time},
    session::Session,
};

type Make = fn(usize) -> Session;

const SHAPES: [(&str, usize, Make); 6] = [
    ("frames", 20_000, Session::streaming),
    ("turns", 2000, Session::with_turns),
    ("children", 1000, Session::with_children),
    ("approvals", 2000, Session::with_approvals),
    ("resumes", 1000, Session::with_resumes),
    ("message length", 20_000, Session::with_one_message),
];

const COMMANDS: [&str; 5] = [
    "reduce recording",
    "lint recording",
    "redact recording -o out --force",
    "show recording",
    "import log -o out --force",
];

pub fn run() -> Result<()> {
    for (name, size, make) in SHAPES {
        let seconds = |size| {
            let session = make(size);
            std::fs::write("recording", session.recording())?;
            std::fs::write("log", session.log())?;
            let seconds = |command| best(|| time(&format!("\"$CONFORM\" {command}")));
            COMMANDS.into_iter().map(seconds).collect::<Result<Vec<_>>>()
        };
        for ((small, large), command) in
            seconds(size)?.into_iter().zip(seconds(size * 10)?).zip(COMMANDS)
        {
            let command = command.split(' ').next().unwrap_or_default();
            let note = format!("{small:.3} s at {size}, then {large:.3} s");
            crate::row(&format!("ten times the {name}, {command}"), large / small, "times", note);
        }
    }
    Ok(())
}
