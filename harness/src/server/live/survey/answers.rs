//! Learns what codex answers to a valid request, and to one about a thread that it cannot work with.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{is_unreadable, message};
use crate::codex::schema::NO_SUCH_ID;
use crate::codex::survey::{Quirks, ThreadState};
use crate::protocol::{Method, Role};
use crate::server::live::Environment;
use crate::server::live::probe::{Ids, Probe, Sample, made_sensible};

/// How long the notifications that follow a response are waited for. Nothing marks the last one.
const QUIET: Duration = Duration::from_millis(200);

/// The paths in `samples` are those of `sampled`. The model of `environment` refuses everything, so
/// each turn here fails.
pub(super) async fn learn(
    quirks: &mut Quirks,
    environment: &Environment,
    samples: &[Sample],
    sampled: &Environment,
) -> Result<()> {
    let mut survey =
        MethodSurvey::start(environment, moved(samples, sampled, environment)?).await?;
    let trials = survey.trials().await?;
    let usual = survey.learn_example(quirks).await?;
    for trial in trials {
        survey.learn_error(quirks, trial, &usual).await?;
    }
    Ok(())
}

/// `samples`, with their paths in another workspace.
fn moved(samples: &[Sample], from: &Environment, to: &Environment) -> Result<Vec<Sample>> {
    let [from, to] = [from, to].map(|one| one.workspace().to_string_lossy().into_owned());
    let move_one = |sample: &Sample| {
        let request = serde_json::from_str(&sample.request.to_string().replace(&from, &to))?;
        Ok(Sample { pointer: sample.pointer.clone(), request })
    };
    samples.iter().map(move_one).collect()
}

/// One method, on a codex of its own.
struct MethodSurvey {
    probe: Probe,
    /// The least request first.
    samples: Vec<Sample>,
    workspace: PathBuf,
    /// A thread that the method can work with.
    ready: Ids,
    /// A thread that an earlier process has saved, if the method takes one.
    unloaded: Option<Ids>,
}

/// A request that codex may refuse.
struct Trial {
    state: ThreadState,
    /// The member that it sets to true.
    switch: Option<String>,
    request: Value,
}

impl MethodSurvey {
    async fn start(environment: &Environment, samples: Vec<Sample>) -> Result<Self> {
        let mut unloaded = None;
        if has_param(&samples, "threadId") {
            let mut earlier = Probe::start(environment.server(), Some(true)).await?;
            unloaded = Some(earlier.thread(json!({}), true).await?);
        }
        let mut probe = Probe::start(environment.server(), Some(true)).await?;
        let ready = probe.thread(json!({}), needs_thread(&samples)).await?;
        Ok(Self { probe, samples, workspace: environment.workspace(), ready, unloaded })
    }

    fn least_request(&self, ids: &Ids) -> Result<Value> {
        made_sensible(&self.samples[0].request, ids, &self.workspace)
    }

    async fn trials(&mut self) -> Result<Vec<Trial>> {
        let mut trials = Vec::new();
        if has_param(&self.samples, "cursor") {
            let mut request = self.least_request(&self.ready)?;
            request["params"]["cursor"] = json!("x");
            trials.push(Trial { state: ThreadState::BadCursor, switch: None, request });
        }
        if let Some(unloaded) = &self.unloaded {
            for (state, ids) in [
                (ThreadState::Malformed, &Ids::with_no_turn(json!("x"))),
                (ThreadState::Unknown, &Ids::with_no_turn(json!(NO_SUCH_ID))),
                (ThreadState::Unloaded, unloaded),
            ] {
                let mut request = self.least_request(ids)?;
                request["params"]["threadId"] = ids.thread.clone();
                trials.push(Trial { state, switch: None, request });
            }
        }
        if needs_thread(&self.samples) {
            for state in [ThreadState::Fresh, ThreadState::Ephemeral] {
                trials.push(self.trial_on_new_thread(state, None).await?);
                for switch in switches(&self.samples) {
                    trials.push(self.trial_on_new_thread(state, Some(switch)).await?);
                }
            }
        }
        Ok(trials)
    }

    async fn trial_on_new_thread(
        &mut self,
        state: ThreadState,
        switch: Option<String>,
    ) -> Result<Trial> {
        let is_ephemeral = state == ThreadState::Ephemeral;
        let ids = self.probe.thread(json!({ "ephemeral": is_ephemeral }), is_ephemeral).await?;
        let mut request = self.least_request(&ids)?;
        if let Some(key) = &switch {
            request["params"][key] = json!(true);
        }
        Ok(Trial { state, switch, request })
    }

    /// Returns the response to a valid request on the ready thread.
    async fn learn_example(&mut self, quirks: &mut Quirks) -> Result<Value> {
        self.probe.until(QUIET, |_| false).await;
        let mut request = self.least_request(&self.ready)?;
        let method = Method::of_frame(&request);
        let mut response = self.probe.ask(&request).await?;
        if response.get("error").is_some()
            && !method.drives()
            && let Some((fuller, second)) = self.try_fuller_requests(&response).await?
        {
            let least_keys = param_keys(&request);
            if param_keys(&fuller).len() > least_keys.len() {
                quirks.too_little = Some((least_keys, response["error"].take()));
            }
            request = fuller;
            response = second;
        }
        if response.get("error").is_some() {
            self.probe.received = vec![response.clone()];
        }
        if method.starts_turn() && response.get("result").is_some() {
            self.probe.end_of_turn(&self.ready.thread).await?;
        }
        self.probe.until(QUIET, |_| false).await;
        let mut frames = std::mem::take(&mut self.probe.received);
        frames.retain(|frame| Method::of_frame(frame).role() != Role::Noise);
        quirks.example = Some((request["params"].clone(), frames));
        Ok(response)
    }

    /// Some methods want one of their optional members. Returns the first request that gets past the
    /// check which gave `refusal`, and its response.
    async fn try_fuller_requests(&mut self, refusal: &Value) -> Result<Option<(Value, Value)>> {
        for sample in self.samples.iter().filter(|sample| sample.pointer.starts_with("/params/")) {
            let request = made_sensible(&sample.request, &self.ready, &self.workspace)?;
            let response = self.probe.ask(&request).await?;
            if response["error"]["code"] != refusal["error"]["code"] && !is_unreadable(&response) {
                return Ok(Some((request, response)));
            }
        }
        Ok(None)
    }

    async fn learn_error(
        &mut self,
        quirks: &mut Quirks,
        trial: Trial,
        usual: &Value,
    ) -> Result<()> {
        let mut response = self.probe.ask(&trial.request).await?;
        let Some(error) = response.get_mut("error").map(Value::take) else { return Ok(()) };
        // A refusal that any thread gets says nothing of this one.
        if error == self.usual_error(&trial, usual) {
            return Ok(());
        }
        let state = format!("{:?}", trial.state);
        let key = match trial.switch {
            Some(_) if quirks.errors.contains_key(&state) => return Ok(()),
            Some(switch) => format!("{state} {switch}"),
            None => state,
        };
        quirks.errors.insert(key, error);
        Ok(())
    }

    /// The error of the response `usual`, as it would be for the thread of `trial`.
    fn usual_error(&self, trial: &Trial, usual: &Value) -> Value {
        let mut error = usual["error"].clone();
        if matches!(trial.state, ThreadState::Fresh | ThreadState::Ephemeral)
            && error.is_object()
            && let Some(own) = trial.request["params"]["threadId"].as_str()
            && let Some(ready) = self.ready.thread.as_str()
        {
            error["message"] = message(usual).replace(ready, own).into();
        }
        error
    }
}

fn has_param(samples: &[Sample], name: &str) -> bool {
    samples.iter().any(|sample| sample.pointer.strip_prefix("/params/") == Some(name))
}

fn needs_thread(samples: &[Sample]) -> bool {
    samples[0].request["params"].get("threadId").is_some()
}

/// The params that are true or false.
fn switches(samples: &[Sample]) -> Vec<String> {
    let booleans = samples.iter().filter(|sample| sample.value() == Some(&json!(true)));
    let keys = booleans.filter_map(|sample| sample.pointer.strip_prefix("/params/"));
    keys.filter(|key| !key.contains('/')).map(Into::into).collect()
}

fn param_keys(request: &Value) -> Vec<String> {
    request["params"].as_object().into_iter().flat_map(|params| params.keys().cloned()).collect()
}
