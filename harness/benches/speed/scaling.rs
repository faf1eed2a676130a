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

/// Each command, and what follows the stem of its file.
const COMMANDS: [(&str, &str); 5] = [
    ("reduce", "recording"),
    ("lint", "recording"),
    ("redact", "recording -o out --force"),
    ("show", "recording"),
    ("import", "log -o out --force"),
];

pub fn run() -> Result<()> {
    for (name, size, make) in SHAPES {
        let sizes = [size, size * 10];
        for size in sizes {
            let session = make(size);
            std::fs::write(format!("{size}.recording"), session.recording())?;
            std::fs::write(format!("{size}.log"), session.log())?;
        }
        for (command, rest) in COMMANDS {
            let [small, large] =
                best(sizes, |size| time(&format!("\"$CONFORM\" {command} {size}.{rest}")))?;
            let note = format!("{small:.3} s at {size}, then {large:.3} s");
            crate::row(&format!("ten times the {name}, {command}"), large / small, "times", note);
        }
    }
    Ok(())
}
