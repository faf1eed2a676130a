//! Carries out a scenario's steps.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use codex_projection::recording::DEFAULT_CLIENT;
use codex_projection::{
    ApprovalRow, CommandError, Commands, Decision, Record, Recording, Reducer, Request, ThreadId,
    surface,
};
use serde_json::{Map, Value, json};

use super::clients::Clients;
use super::normalize::scrub;
use super::{Codex, Environment};
use crate::case::{
    Answer, AnyRequest, Channel, Failure, Pattern, Reply, Scenario, Step, Word, excerpt,
    frame_text, line_of,
};
use crate::platform::os;
use crate::protocol::{Mark, Method, Names, PairedFrame, exchanges, header_now};

/// Runs a scenario on real codex, and returns its recording as the corpus would hold it.
/// `timeout` is for each wait. Dropping the future cleans up.
pub async fn record(
    scenario: &Scenario,
    codex: &Codex,
    timeout: Duration,
) -> Result<Recording, Failure> {
    let file = &scenario.file;
    let environment = Environment::of(codex, scenario).await;
    let environment = environment.map_err(|error| {
        Failure::of_recording(scenario.path.clone(), format!("{error:#}"), Vec::new())
    })?;
    let mut header = header_now("scenario");
    header.codex = Some(codex.version.to_string());
    header.scenario_hash = Some(scenario.hash().into());
    let mut runner = StepRunner::new(scenario, &environment, file.transport, timeout);
    for step in scenario.steps(&codex.version) {
        if let Err(error) = runner.step(&step.value).await {
            return Err(runner
                .failure(format!("{}:{}", scenario.path, line_of(step)), format!("{error:#}")));
        }
    }
    if let Some(problem) = runner.script_problem() {
        return Err(runner.failure(scenario.path.clone(), problem));
    }

    let mut recording = Recording { header, records: runner.into_records() };
    let harness = os::own_program().unwrap_or_else(|_| "codex-conform".into());
    let mut paths = vec![(environment.folder(), "/scratch"), (&harness, "codex-conform")];
    if codex.path.is_absolute() {
        paths.push((&codex.path, "codex"));
    }
    scrub(&mut recording, &paths);
    Ok(recording)
}

pub struct StepRunner<'a> {
    scenario: &'a Scenario,
    environment: &'a Environment,
    pub clients: Clients<'a>,
    /// The client that the steps are driving.
    pub client: String,
    commands: HashMap<String, Commands>,
    /// The ids that a `keep` has named.
    kept: Names,
    /// Records that a `wait` has matched. No other `wait` takes them.
    awaited: HashSet<usize>,
    /// Each mark, and the number of records before it.
    marks: Vec<(usize, Mark)>,
}

impl<'a> StepRunner<'a> {
    pub fn new(
        scenario: &'a Scenario,
        environment: &'a Environment,
        transport: Channel,
        timeout: Duration,
    ) -> Self {
        Self {
            scenario,
            environment,
            clients: Clients::new(environment, transport, timeout, &scenario.file.serves),
            client: DEFAULT_CLIENT.into(),
            commands: HashMap::new(),
            kept: Names::default(),
            awaited: HashSet::new(),
            marks: Vec::new(),
        }
    }

    pub async fn step(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Start(target) => self.start(&target.thread, &target.params).await?,
            Step::Turn(input) | Step::Steer(input) => {
                let is_turn = matches!(step, Step::Turn(_));
                if is_turn && !self.names().0.contains_key(&input.thread) {
                    self.start(&input.thread, &Map::new()).await?;
                }
                let params = if is_turn { input.all_params() } else { input.params.clone() };
                let request = self.command(step, &input.thread).await?;
                self.call(request, &params, input.reply).await?;
            }
            Step::Interrupt(target)
            | Step::Compact(target)
            | Step::Resume(target)
            | Step::Read(target)
            | Step::Redrive(target) => {
                let request = self.command(step, &target.thread).await?;
                self.call(request, &target.params, target.reply).await?;
            }
            Step::Answer(answer) => self.answer(answer).await?,
            Step::Request(request) => self.request(request).await?,
            Step::Send(frame) => {
                self.connect().await?;
                let frame = frame_text(&self.names().expand(frame.clone()));
                self.clients.send(&self.client, frame).await?;
            }
            Step::Wait(pattern) => self.wait(pattern).await?,
            Step::Reach(gate) => {
                let is_held = |clients: &Clients<'_>| clients.model_state.borrow().is_held_at(gate);
                self.clients
                    .until_true(&format!("the model to reach gate {gate}"), is_held)
                    .await?;
            }
            Step::Release(gate) => self.environment.model.release(gate),
            Step::Interleave(lanes) => {
                for lane in lanes {
                    self.environment.model.release(lane);
                    self.wait(&Pattern::method(Method::MessageDelta.name(), lane)).await?;
                }
            }
            Step::Stop(how) => self.clients.stop(&self.client, *how).await?,
            Step::Restart(how) => {
                self.clients.stop(&self.client, *how).await?;
                self.connect().await?;
            }
            Step::Disconnect => self.clients.disconnect(&self.client).await?,
            Step::Client(client) => {
                self.client.clone_from(client);
                self.connect().await?;
            }
            Step::Expect(expect) => self.mark(expect.files.keys()),
            Step::Server(_) | Step::When(_) => bail!("this step cannot run live"),
        }
        Ok(())
    }

    /// Waits until the session has `pattern.nth` matching frames, taken or not, or else one.
    pub async fn see(&mut self, pattern: &Pattern) -> Result<()> {
        let look = |clients: &Clients<'_>| {
            let found = pattern.find(&clients.records, &names(clients));
            found.len() >= pattern.nth.unwrap_or(1)
        };
        self.clients.until_true(&pattern.to_string(), look).await
    }

    /// Connects the driven client and shakes hands, unless it is connected.
    async fn connect(&mut self) -> Result<()> {
        if self.clients.conn(&self.client).is_none() {
            self.clients.connect(&self.client).await?;
            let request = self.commands().initialize("codex-conform", "0");
            let mut initialize: Value = serde_json::from_str(&request.frame)?;
            for (name, value) in &self.scenario.file.capabilities {
                initialize["params"]["capabilities"][name] = value.clone();
            }
            self.call(
                request,
                &serde_json::from_value(initialize["params"].take())?,
                Reply::Result,
            )
            .await?;
            self.clients.send(&self.client, Commands::INITIALIZED.into()).await?;
        }
        Ok(())
    }

    async fn start(&mut self, name: &str, params: &Map<String, Value>) -> Result<()> {
        self.connect().await?;
        let defaults = self.scenario.file.thread.clone().into();
        let request = self.commands().request(Method::ThreadStart.name(), defaults)?;
        let result = self.call(request, params, Reply::Result).await?;
        self.name_thread(name, &result)
    }

    async fn request(&mut self, step: &AnyRequest) -> Result<()> {
        self.connect().await?;
        let mut known = surface::METHODS.iter();
        let takes_none = known.any(|one| one.name == step.method && one.params.is_none());
        let params = if takes_none { Value::Null } else { json!({}) };
        let request = if step.unchecked {
            self.commands().unchecked(&step.method, params)
        } else {
            match self.commands().request(&step.method, params) {
                Err(CommandError::UnknownMethod(method)) => {
                    bail!(
                        "`{method}` is not a request of codex {}; `unchecked: true` sends it anyway",
                        surface::PINNED_VERSION
                    )
                }
                other => other?,
            }
        };
        let result = self.call(request, &step.params, step.reply).await?;
        if let Some(name) = &step.name {
            self.name_thread(name, &result)?;
        }
        for (name, pointer) in &step.keep {
            let id = result.pointer(pointer).and_then(Value::as_str);
            let id = id.with_context(|| format!("the result has no string at {pointer}"))?;
            self.kept.0.insert(name.clone(), id.into());
        }
        Ok(())
    }

    /// Marks the place of an `expect`, with what these files of the workspace hold now.
    fn mark<'n>(&mut self, names: impl Iterator<Item = &'n String>) {
        let workspace = self.environment.workspace();
        let read =
            |name: &String| (name.clone(), std::fs::read_to_string(workspace.join(name)).ok());
        let files = names.map(read).collect();
        let mark = Mark { expect: Some(self.marks.len() + 1), files, ..Mark::default() };
        self.marks.push((self.clients.seen, mark));
    }

    async fn answer(&mut self, answer: &Answer) -> Result<()> {
        let decision = match (&answer.result, answer.with) {
            (Some(result), _) => Decision::Result(result.clone()),
            (None, Word::Accept) => Decision::Accept,
            (None, Word::Decline) => Decision::Decline,
            (None, Word::Cancel) => Decision::Cancel,
        };
        let state =
            self.clients.reducers.get(&self.client).context("the client has not connected")?;
        let row = approval(state, &self.thread(&answer.thread)?, ApprovalRow::is_answerable);
        let row = row.context("no approval is waiting; `wait` for it first")?;
        self.clients.send(&self.client, Commands::answer(state, &row, &decision)?).await.map(drop)
    }

    /// The library's command for a step, so that the corpus holds the frames that it builds.
    async fn command(&mut self, step: &Step, thread: &str) -> Result<Request> {
        self.connect().await?;
        let thread = &self.thread(thread)?;
        let state = &self.clients.reducers[&self.client];
        let commands =
            self.commands.get_mut(&self.client).context("the client has not connected")?;
        Ok(match step {
            Step::Turn(input) => commands.submit(thread, &input.say).0,
            Step::Steer(input) => commands.steer(state, thread, &input.say)?.0,
            Step::Interrupt(_) => commands.interrupt(state, thread)?,
            Step::Compact(_) => commands.compact(thread),
            Step::Resume(_) => commands.resume(thread),
            Step::Redrive(_) => {
                let dead = approval(state, thread, |row| row.redrivable);
                commands.redrive(state, &dead.context("no approval is offered for a re-drive")?)?.0
            }
            _ => commands.unchecked(
                Method::ThreadRead.name(),
                json!({ "threadId": thread, "includeTurns": true }),
            ),
        })
    }

    /// Sends a request with `params` laid over its own, and returns its result.
    async fn call(
        &mut self,
        request: Request,
        params: &Map<String, Value>,
        reply: Reply,
    ) -> Result<Value> {
        let mut frame: Value = serde_json::from_str(&request.frame)?;
        for (key, value) in params {
            frame["params"][key] = self.kept.expand(self.names().expand(value.clone()));
        }
        let sent = self.clients.send(&self.client, frame.to_string()).await?;
        if reply == Reply::Later {
            return Ok(Value::Null);
        }
        let method = frame["method"].as_str().unwrap_or_default();
        let mut response = self.response(sent, method).await?;
        match response.get("error") {
            Some(error) => ensure!(reply == Reply::Error, "codex refused {method}: {error}"),
            None => ensure!(
                reply == Reply::Result,
                "codex accepted {method}, and the step expects an error"
            ),
        }
        Ok(response["result"].take())
    }

    /// Waits for the response to the request of the record `sent`.
    async fn response(&mut self, sent: usize, method: &str) -> Result<Value> {
        let response = |clients: &Clients<'_>| {
            let is_it =
                |paired: &PairedFrame<'_>| paired.request.as_ref().is_some_and(|open| open.at == 0);
            Some(sent + exchanges(&clients.records[sent..]).find(is_it)?.at)
        };
        let index = self.clients.until(&format!("the response to {method}"), response).await?;
        self.clients.seen = self.clients.seen.max(index + 1);
        Ok(self.clients.records[index].json().unwrap_or_default())
    }

    /// Takes the earliest matching frame on the client's connection that no `wait` has taken.
    async fn wait(&mut self, pattern: &Pattern) -> Result<()> {
        let conn = self.clients.conn(&self.client).context("the client is not connected")?;
        let awaited = &self.awaited;
        let look = |clients: &Clients<'_>| {
            let mut found = pattern.find(&clients.records, &names(clients)).into_iter();
            found.find(|index| clients.records[*index].conn == conn && !awaited.contains(index))
        };
        let index = self.clients.until(&pattern.to_string(), look).await?;
        self.awaited.insert(index);
        self.clients.seen = self.clients.seen.max(index + 1);
        Ok(())
    }

    fn name_thread(&self, name: &str, result: &Value) -> Result<()> {
        self.environment.model.assign_lane(
            name,
            result["thread"]["id"].as_str().context("the result has no thread")?,
        );
        Ok(())
    }

    fn thread(&self, name: &str) -> Result<ThreadId> {
        let id = self.clients.model_state.borrow().threads.get(name).map(|id| id.as_str().into());
        id.with_context(|| format!("thread `{name}` has not started yet"))
    }

    fn names(&self) -> Names {
        names(&self.clients)
    }

    fn commands(&mut self) -> &mut Commands {
        self.commands.entry(self.client.clone()).or_insert_with(|| Commands::new(&self.client))
    }

    fn script_problem(&self) -> Option<String> {
        let state = self.clients.model_state.borrow();
        if state.problem.is_some() {
            return state.problem.clone();
        }
        let unused: Vec<_> =
            state.unplayed().map(|(lane, left)| format!("{left} of lane `{lane}`")).collect();
        if unused.is_empty() {
            return None;
        }
        Some(format!("codex never asked for these responses: {}", unused.join(", ")))
    }

    fn failure(&self, place: String, detail: String) -> Failure {
        Failure::of_recording(place, detail, excerpt(&self.clients.records, &self.names()))
    }

    /// The records that the steps got through, with the marks. What came later is chance.
    fn into_records(mut self) -> Vec<Record<'static>> {
        self.clients.records.truncate(self.clients.seen);
        self.marks.insert(0, (0, Mark { names: Some(self.names()), ..Mark::default() }));
        let mut records = std::mem::take(&mut self.clients.records);
        for (at, mark) in self.marks.iter().rev() {
            let t = at.checked_sub(1).map_or(0, |before| records[before].t);
            records.insert(*at, mark.at(t));
        }
        records
    }
}

fn names(clients: &Clients<'_>) -> Names {
    Names::of_session(&clients.model_state.borrow().threads, &clients.records)
}

/// The thread's oldest approval that is `wanted`.
fn approval(
    state: &Reducer,
    thread: &str,
    wanted: fn(&ApprovalRow) -> bool,
) -> Option<ApprovalRow> {
    let approvals = state.changes(thread, Default::default())?.approvals;
    approvals.into_iter().find(|row| *row.thread == *thread && wanted(row))
}
