//! Writes the start of a scenario on a user's recording, and a redacted copy of that recording.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use codex_projection::Recording;
use serde_json::json;

use super::join::join;
use super::script::Script;
use super::{Capability, FORMAT, reference_check, select, user_recording};
use crate::platform::terminal::{escape_controls, one_line, quoted};
use crate::platform::{files, terminal};
use crate::protocol::reader;
use crate::recording::redact::redact;

/// What a recording comes to under `check --app`.
enum Prospect {
    Case {
        needs_socket: bool,
    },
    /// No user could go through it, and `check` says so too.
    NoScript(String),
    /// A right app fails it, so the scenario has to say `skip`.
    Unfair(String),
}

pub fn write(inputs: &[PathBuf], output: &Path, force: bool) -> Result<()> {
    ensure!(files::has_extension(output, files::YAML), "-o takes a name that ends in .yaml");
    ensure!(!output.is_dir(), "{} is a folder", output.display());
    files::refuse_to_overwrite(output, force)?;
    let mut parts = Vec::new();
    for input in inputs {
        parts.extend(files::under(input, &["jsonl"])?);
    }
    let recording =
        join(parts.iter().map(|part| Ok(reader::load(part)?.0)).collect::<Result<_>>()?);
    let mut recording =
        recording.with_context(|| format!("{} has no recording", inputs[0].display()))?;
    files::refuse_input(output)?;
    let changes = redact(&mut recording, &[])?;
    let bytes = recording.to_bytes();

    let mut copy = output.with_extension("jsonl");
    let is_taken = parts.iter().any(|part| files::is_same(&copy, part));
    // The whole file is compared, since a line that is no record can hold a secret too.
    let is_in_place = is_taken && std::fs::read(&copy).is_ok_and(|own| own == bytes);
    if !is_in_place {
        if is_taken {
            copy = output.with_extension("redacted.jsonl");
        }
        files::refuse_input(&copy)?;
        files::refuse_to_overwrite(&copy, force)?;
    }

    let name = output.file_stem().context("-o names no file")?.to_string_lossy();
    let file = copy.file_name().context("-o names no file")?.to_string_lossy();
    let prospect = prospect(&recording, &bytes)?;
    let skip = if let Prospect::Unfair(why) = &prospect { Some(&**why) } else { None };
    if !is_in_place {
        files::write_as(files::PRIVATE, &copy, &bytes)?;
    }
    files::write(output, text(&name, &file, &recording, skip).as_bytes())?;

    if is_taken && !is_in_place {
        terminal::note(format!(
            "warning: {} is your own file, and stays as it is. The scenario does not need it, so move it away before you commit",
            output.with_extension("jsonl").display()
        ));
    }
    let replaced: usize = changes.values().map(Vec::len).sum();
    let caveat = format!(
        "{} is redacted (replacements: {replaced}). Prompts, replies and code stay, so read it before you commit it.",
        copy.display()
    );
    let path = quoted(&output.to_string_lossy());
    let run = format!("Run `codex-conform check --app {path} -- DRIVER`.");
    let next = match prospect {
        Prospect::Case { needs_socket: false } => run,
        Prospect::Case { needs_socket: true } => format!(
            "{run} Its connection drops, so it is skipped unless the driver's hello has `socket`."
        ),
        Prospect::NoScript(why) | Prospect::Unfair(why) => format!(
            "It is no app case: {}. Fill in `check` or `steps`, then run `codex-conform run {path}`.",
            one_line(&why)
        ),
    };
    Ok(terminal::say(format!("wrote {path}. {next}\n{caveat}"))?)
}

/// It is tried in a scratch folder, since what goes to a FIFO or a device cannot be read back.
fn prospect(recording: &Recording, bytes: &[u8]) -> Result<Prospect> {
    let scratch = files::scratch_folder()?;
    let path = scratch.path().join("new-case.yaml");
    files::write_as(files::PRIVATE, &scratch.path().join("new-case.jsonl"), bytes)?;
    files::write(&path, text("new-case", "new-case.jsonl", recording, None).as_bytes())?;
    let scenario = select(&[path.to_string_lossy().into()])?.pop().context("it has no scenario")?;
    let codex = scenario.own_version().context("it has no version of codex")?;
    let script = match Script::for_app(&scenario, &codex, &scenario.recording(&codex, None)?) {
        Ok(script) => script,
        Err(why) => return Ok(Prospect::NoScript(why)),
    };
    match reference_check::why_unfair(&path) {
        Ok(Some(why)) => return Ok(Prospect::Unfair(why)),
        Ok(None) => {}
        Err(error) => {
            terminal::note(format!("warning: cannot try it with the reference app: {error:#}"))
        }
    }
    Ok(Prospect::Case { needs_socket: script.needs.contains(&Capability::Socket) })
}

fn text(name: &str, file: &str, recording: &Recording, skip: Option<&str>) -> String {
    let names = user_recording::names(recording).0;
    let names = names
        .iter()
        .map(|(name, id)| format!("#   {name} is {}\n", escape_controls(&json!(id).to_string())));
    let names: String = names.take(40).collect();
    let name = json!(name);
    let file = json!(file);
    let skip = skip.map(|why| format!("  skip: {}\n", json!(one_line(why)))).unwrap_or_default();
    // Nothing is filled in from the reducer, or the scenario would only agree with it.
    format!(
        "format: {FORMAT}
title: {name}
recording: {file}

# Its threads and turns go by these names:
{names}
# For `codex-conform check --app`: the user does what was recorded, and the view must follow the rules.
app:
  why: The app shows its user something other than what happened in this session.
{skip}  # If your app sends its user's words among others, list what was typed.
  #typed: [The first prompt., The second.]
  # Skip the case for a driver that lacks these.
  # With `reload`, `archive` or `queue`, such requests in the recording are the user's doing.
  #needs: [messages, cards]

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
    )
}
