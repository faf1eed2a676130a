//! Writes the start of a scenario on a user's recording.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::platform::terminal::{inert, quoted};
use crate::platform::{files, terminal};
use crate::protocol::reader;
use crate::scenario::{Scenario, adopted, join::join, select, tour::Tour};
use crate::tools::redact::redact;

pub fn write(inputs: &[PathBuf], output: &Path, force: bool) -> Result<()> {
    let copy = output.with_extension("jsonl");
    ensure!(files::has_extension(output, files::YAML), "-o takes a name that ends in .yaml");
    ensure!(!output.is_dir(), "{} is a folder", output.display());
    files::refuse_to_overwrite(output, force)?;
    let mut parts = Vec::new();
    for input in inputs {
        parts.extend(if input.is_dir() {
            files::under(input, &["jsonl"])?
        } else {
            vec![input.clone()]
        });
    }
    let recording =
        join(parts.iter().map(|part| Ok(reader::load(part)?.0)).collect::<Result<_>>()?);
    let recording =
        recording.with_context(|| format!("{} has no recording", inputs[0].display()))?;
    files::refuse_input(output)?;
    let is_in_place = matches!(&parts[..], [only] if files::is_same(&copy, only));
    if !is_in_place {
        files::refuse_input(&copy)?;
        files::refuse_to_overwrite(&copy, force)?;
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
# For `codex-conform check --app`: the user does what was recorded, and the view must follow the rules.
app:
  why: The app shows its user something other than what happened in this session.
  # If your app sends its user's words among others, list what was typed.
  #typed: [The first prompt., The second.]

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
    if !is_in_place {
        files::write_as(files::PRIVATE, &copy, &recording.to_bytes())?;
    }
    files::write(output, text.as_bytes())?;
    if !redact(&mut recording.clone(), &[])?.is_empty() {
        terminal::note(format!(
            "warning: {} has something to redact; run `codex-conform redact` before you commit it",
            copy.display()
        ));
    }
    let path = quoted(&output.to_string_lossy());
    // What went to a FIFO or a device cannot be read back.
    let written =
        (output.is_file() && copy.is_file()).then(|| select(&[output.to_string_lossy().into()]));
    let next = match written.transpose()?.unwrap_or_default().first().and_then(obstacle) {
        None => format!("Run `codex-conform check --app {path} -- DRIVER`."),
        Some(why) => format!(
            "It is no app case: {why}. Fill in `check` or `steps`, then run `codex-conform run {path}`."
        ),
    };
    Ok(terminal::say(format!("wrote {path}. {next}"))?)
}

fn obstacle(scenario: &Scenario) -> Option<String> {
    let codex = scenario.own_version()?;
    Tour::of(scenario, &codex, &scenario.recording(&codex, None).ok()?).err()
}
