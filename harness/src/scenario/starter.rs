//! Writes the start of a scenario on a user's recording.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::platform::terminal::{inert, quoted};
use crate::platform::{files, terminal};
use crate::protocol::reader;
use crate::scenario::adopted;
use crate::tools::redact::redact;

pub fn write(file: &Path, output: &Path, force: bool) -> Result<()> {
    let copy = output.with_extension("jsonl");
    ensure!(files::has_extension(output, files::YAML), "-o takes a name that ends in .yaml");
    files::refuse_to_overwrite(output, force)?;
    let (recording, _) = reader::load(file)?;
    if files::refuse_same_file(&copy, file).is_ok() {
        files::refuse_to_overwrite(&copy, force)?;
        files::write(&copy, &recording.to_bytes())?;
    }

    let file = copy.file_name().context("-o names no file")?.to_string_lossy();
    let names = adopted::names(&recording).0;
    let names =
        names.iter().map(|(name, id)| format!("#   {name} is {}\n", inert(&json!(id).to_string())));
    let (name, file, names) =
        (json!(file.trim_end_matches(".jsonl")), json!(file), names.take(40).collect::<String>());
    // Nothing is filled in from the reducer, or the scenario would only agree with it.
    let text = format!(
        "title: {name}
recording: {file}

# Its threads and turns go by these names:
{names}
# For `codex-conform check`: what any client must make of the first turn.
#check:
#  rule: TURN-2
#  why: What a client that fails has got wrong.
#  status: completed
#  reply: What the reply must hold, exactly once.

# For `codex-conform run`: what the projection must be after a frame, or at the end with no `wait`.
#steps:
#  - wait: turn/completed
#  - expect:
#      rule: TURN-2
#      thread: main
#      turns: [{{ phase: completed }}]
"
    );
    files::write(output, text.as_bytes())?;
    if !redact(&mut recording.clone(), &[])?.is_empty() {
        terminal::note(format!(
            "warning: {} has something to redact; run `codex-conform redact` before you commit it",
            copy.display()
        ));
    }
    let path = quoted(&output.to_string_lossy());
    let next = format!("Fill in `check` or `steps`, then run `codex-conform run {path}`.");
    Ok(terminal::say(format!("wrote {path}. {next}"))?)
}
