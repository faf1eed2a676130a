//! Real codex on a scripted model, for a user's own tests: `shim --live`. Nothing stands between it
//! and the client, and nobody follows the scenario's steps.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tokio::sync::watch;

use super::Environment;
use super::confine::confined;
use crate::case;
use crate::case::{Scenario, Step};
use crate::codex::{Codex, argv};
use crate::platform::family::Family;
use crate::platform::process::Exit;
use crate::platform::{os, terminal};
use crate::protocol::MAIN;
use crate::protocol::connection::Endpoint;
use crate::server::model::ModelState;
use crate::server::shim;

/// Writes the shim, with an empty home, and returns its path.
#[tokio::main(flavor = "current_thread")]
pub async fn shim(folder: &Path, source: &str, codex: &Codex) -> Result<PathBuf> {
    // A mistake shows now, and not on the stderr of a client that discards it.
    let scenario = case::script(source)?;
    let source = if scenario.is_embedded { source.into() } else { absolute(source)? };
    let mut words: Vec<OsString> = vec![
        "perform".into(),
        source.into(),
        codex.path.clone().into(),
        codex.version.to_string().into(),
        // The home outlasts a process, so that a later one can resume a thread.
        shim::scratch_of(folder)?.into(),
    ];
    let played = scenario.source().unwrap_or(&scenario);
    ensure_taken(codex, &played.file.config).await?;
    if let Some(policy) = policy(played, codex) {
        let setting = format!("--setting=approval_policy={policy}");
        if takes(codex, &[("approval_policy".into(), policy.clone())].into()).await? {
            words.push(setting.into());
        } else {
            terminal::note(format!(
                "note: this codex asks for approvals only if your client sets approvalPolicy to {policy}"
            ));
        }
    }
    shim::write_afresh(folder, &words)
}

/// Whether codex starts with these settings.
async fn takes(codex: &Codex, config: &BTreeMap<String, Value>) -> Result<bool> {
    let environment = Environment::new(codex, &Default::default(), config).await?;
    Ok(environment.server().output()?.status.success())
}

/// Codex's own complaint would be about another setting than the wrong one.
async fn ensure_taken(codex: &Codex, config: &BTreeMap<String, Value>) -> Result<()> {
    if config.is_empty() || takes(codex, config).await? {
        return Ok(());
    }
    for (key, value) in config {
        let mut others = config.clone();
        others.remove(key);
        ensure!(!takes(codex, &others).await?, "in `config`, codex refuses {key} = {value}");
    }
    bail!("in `config`, codex refuses more than one setting")
}

/// Each codex that the shim in `folder` starts, and whatever those start.
pub fn family(folder: &Path) -> Result<Family> {
    Ok(super::folder::family_in(&shim::scratch_of(folder)?))
}

/// The approval policy that the scenario's own client asks for.
fn policy(scenario: &Scenario, codex: &Codex) -> Option<Value> {
    let of_turn = scenario.steps(&codex.version).into_iter().find_map(|step| match &step.value {
        Step::Turn(input) => input.all_params().remove("approvalPolicy"),
        _ => None,
    });
    of_turn.or(scenario.file.thread.get("approvalPolicy").cloned()).filter(Value::is_string)
}

/// What the shim runs.
#[tokio::main]
pub async fn perform(
    source: &str,
    codex: &Codex,
    scratch: &Path,
    setting: Option<String>,
    mut arguments: Vec<OsString>,
) -> Result<Exit> {
    let scenario = case::script(source)?;
    let scenario = scenario.source().unwrap_or(&scenario);
    let environment = environment_for(scenario, codex, scratch, setting.as_deref()).await?;
    // Codex runs in another folder, and with another home.
    if let Some(url) = argv::listen_url(&arguments)
        && url.starts_with("unix://")
        && let Endpoint::Unix(path) = argv::endpoint(url)?
    {
        let url = Endpoint::Unix(absolute(path)?).to_string();
        argv::map_values(&mut arguments, "--listen", |_| url.clone().into());
    }
    tokio::spawn(report_problem(environment.model.watch()));

    let signals = os::catch_signals()?;
    let mut command = environment.server_with(&arguments, &argv::settings(&arguments));
    command.stdin(Stdio::inherit());
    let mut child = os::killed_with_parent(command)
        .spawn()
        .with_context(|| format!("cannot run {}", codex.path.display()))?;
    let pid = child.id();
    std::thread::spawn(move || {
        for (signal, child_has_it) in signals {
            if !child_has_it {
                os::send_signal(pid, signal);
            }
        }
    });
    drop(os::take_stdio());
    Ok(child.inner_mut().wait()?.into())
}

/// `setting` is a `key=value` to add to the scenario's own.
async fn environment_for(
    scenario: &Scenario,
    codex: &Codex,
    scratch: &Path,
    setting: Option<&str>,
) -> Result<Environment> {
    let file = &scenario.file;
    let mut config = file.config.clone();
    if let Some((key, value)) = setting.and_then(|setting| setting.split_once('='))
        && let Ok(value) = value.parse()
    {
        config.insert(key.into(), value);
    }
    // The user's own script is for their client's folder. Ours must leave that alone.
    let script = if scenario.is_embedded {
        confined(&file.model, &Environment::workspace_in(scratch))
    } else {
        file.model.clone()
    };
    let environment = Environment::in_folder(codex, &script, &config, scratch).await?;
    let model = &environment.model;
    model.set_default_responses(script.get(MAIN).context("the model needs a lane `main`")?);
    // A gate that no step opens stays shut, which is how a turn waits to be interrupted.
    for step in scenario.steps(&codex.version) {
        if let Step::Release(gate) = &step.value {
            model.keep_open(gate);
        }
    }
    for lane in file.model.keys() {
        model.keep_open(lane);
    }
    Ok(environment)
}

/// Says so, if codex asks the model for what the script lacks.
async fn report_problem(mut model: watch::Receiver<ModelState>) {
    if let Ok(state) = model.wait_for(|state| state.problem.is_some()).await
        && let Some(problem) = &state.problem
    {
        terminal::note(format!("codex-conform: {problem}"));
    }
}
