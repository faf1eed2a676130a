//! Real codex behind a case. Each codex that the client starts is a real process, and the proxy stands
//! between the two. There it does what a replay would: it holds frames, breaks connections, cuts writes
//! and applies transforms.
//!
//! Read `tasks` first, then `traffic`, which routes every frame, and then `hold` and `goal`.

mod connection;
mod executor;
mod follower;
mod frame;
mod goal;
mod history;
mod hold;
mod paths;
mod processes;
mod replayed;
mod settings;
mod stage;
mod tasks;
mod threads;
mod traffic;
mod transforms;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use async_trait::async_trait;
use codex_projection::Side;
use serde_json::Value;

pub use self::executor::Executor;
use self::follower::Follower;
use self::goal::Goal;
pub use self::goal::missing_landmark;
use self::hold::Hold;
use self::paths::Paths;
use self::processes::Processes;
pub use self::replayed::why_replayed;
use self::settings::Settings;
use self::tasks::{ClientTask, Task};
use self::threads::Threads;
pub use self::traffic::Refusal;
use self::traffic::{Link, Traffic};
use self::transforms::Transforms;
use super::connection::ServerProcess;
use super::live::{CodexFolder, Environment};
use super::{Backend, ClientConnection, Control, Ending, Inbox, Launch, lock};
use crate::case::script::Script;
use crate::case::{Action, Scenario, Transform};
use crate::codex::Codex;
use crate::platform::process::Exit;
use crate::protocol::side_job::ChatInput;
use crate::protocol::{Delivery, Method, exchanges};

pub struct Proxy {
    environment: Arc<Environment>,
    processes: Processes,
    traffic: Mutex<Traffic>,
    /// It announces each change of the traffic.
    control: Arc<Control>,
    delivery: Option<Delivery>,
    /// For each step of the script.
    goals: Vec<Goal>,
    event_tasks: Vec<Option<usize>>,
}

/// What a proxy is to play.
pub struct LiveCase<'a> {
    pub scenario: &'a Scenario,
    /// The scenario that has its steps and its model's script.
    pub source: &'a Scenario,
    pub script: &'a Script,
    pub chat_input: ChatInput,
    pub folder: &'a CodexFolder,
}

/// How far the case has got, as one step of the script sees it.
pub struct Progress {
    /// The client has been given the step's frames, and the scenario waits for whatever comes next.
    pub is_there: bool,
    /// The client has taken all that has been passed to it.
    pub is_written: bool,
    /// The lane whose resume the scenario waits for.
    pub awaits_resume: Option<String>,
    /// It waits for input that no later action of the user brings.
    pub awaits_input: bool,
    pub is_silent: bool,
    pub is_off_script: bool,
    /// The client has been given more than the step's frames.
    pub has_overshot: bool,
    pub refused: Option<Refusal>,
}

/// Connections on which no more frames pass, and which are still open.
pub struct Break<'a> {
    proxy: &'a Proxy,
    links: Vec<Link>,
    ending: Ending,
    kills: bool,
    /// The task that it stands for.
    task: Option<usize>,
}

impl Proxy {
    pub async fn new(case: LiveCase<'_>, codex: &Codex, control: Arc<Control>) -> Result<Self> {
        let LiveCase { scenario, source, script, chat_input, folder } = case;
        let environment = Arc::new(Environment::for_external_client(codex, source, folder).await?);
        let tasks = tasks::of(source, &codex.version, script);
        let transforms = scenario.transforms();
        let delivery = transforms.iter().rev().find_map(|transform| match transform {
            Transform::Deliver(delivery) => Some(*delivery),
            _ => None,
        });
        let has_user = !script.steps.is_empty();
        let mut hold = Hold::default();
        if has_user {
            hold.set_goal(Some(Goal::default()));
        }
        let event_tasks = tasks::of_events(script, &tasks);
        let traffic = Traffic {
            environment: environment.clone(),
            settings: Settings::of(source, &codex.version, &tasks, environment.config_file()),
            follower: Follower::new(tasks),
            transforms: Transforms::new(transforms, recorded_ids(script)),
            hold,
            paths: Paths::new(environment.folder(), &environment.workspace()),
            threads: Threads::new(chat_input),
            has_user,
            links: Default::default(),
            requests: Default::default(),
        };
        Ok(Self {
            processes: Processes::new(environment.clone(), script.is_shared),
            environment,
            traffic: traffic.into(),
            control,
            delivery,
            goals: Goal::of_steps(script),
            event_tasks,
        })
    }

    pub fn thread(&self, lane: &str) -> Option<String> {
        self.environment.model.threads().remove(lane)
    }

    /// An action of the script, which names a recorded thread, as it is in this session.
    pub fn with_own_thread(&self, action: &Action) -> Action {
        let mut action = action.clone();
        if let Action::Open { chat, thread } = &mut action
            && let Some(own) = self.thread(chat)
        {
            *thread = own;
        }
        action
    }

    pub async fn histories(&self, threads: &[String]) -> Result<Vec<Vec<Value>>> {
        history::read(&self.processes, threads).await
    }

    /// Lets frames pass up to the checkpoint of this step. After the last step, all pass.
    pub fn release(&self, step: usize) {
        self.update(|traffic| {
            if !traffic.follower.is_off_script {
                traffic.hold.set_goal(Some(self.goals[step].clone()));
            }
            traffic.advance();
        });
    }

    /// The event of this step is next, so the scenario no longer waits for the client to resume.
    pub fn approach(&self, step: usize) {
        self.update(|traffic| {
            traffic.follower.take_users_position(self.event_tasks[step].unwrap_or_default());
            traffic.advance();
        });
    }

    /// Whether codex has got as far as it had in the scenario, at the event of this step.
    pub fn is_due(&self, step: usize) -> bool {
        self.read(|traffic| {
            self.event_tasks[step].is_none_or(|task| traffic.follower.position() >= task)
        })
    }

    pub fn progress(&self, step: usize) -> Progress {
        let next_task = self.event_tasks[step + 1..].iter().flatten().next();
        self.read(|traffic| {
            let Traffic { follower, hold, transforms, .. } = traffic;
            let is_at_next =
                next_task.map_or(follower.task().is_none(), |task| follower.position() >= *task);
            let goes_on = self.event_tasks.get(step + 1).is_some_and(Option::is_none);
            let is_dying = transforms.due_exit().is_some();
            let awaits_resume = match follower.task() {
                Some(Task::Client(ClientTask::Resume { lane, .. })) if !is_at_next && !is_dying => {
                    Some(lane.clone())
                }
                _ => None,
            };
            let only_connects = matches!(follower.task(), Some(Task::Client(ClientTask::Connect)));
            Progress {
                is_there: hold.has_met_goal(&self.environment.model.threads())
                    && (is_at_next || goes_on || is_dying || only_connects),
                is_written: traffic.is_written(),
                awaits_resume,
                awaits_input: !is_at_next && follower.task().and_then(Task::prompt).is_some(),
                is_silent: transforms.is_silent(),
                is_off_script: follower.is_off_script,
                has_overshot: hold.has_overshot,
                refused: traffic.requests.refused.clone(),
            }
        })
    }

    pub fn is_off_script(&self) -> bool {
        self.read(|traffic| traffic.follower.is_off_script)
    }

    /// From now on no frame is held or waited for, and the model's gates open as the user goes on.
    pub fn leave_script(&self) {
        self.update(|traffic| {
            traffic.follower.is_off_script = true;
            traffic.hold.set_goal(None);
            traffic.advance();
        });
    }

    /// The scenario no longer waits for the event of this step, which the app has put off, or needs no frame for.
    pub fn pass_over(&self, step: usize) {
        self.update(|traffic| {
            let task = self.event_tasks[step].map_or(0, |task| task + 1);
            traffic.follower.take_users_position(task);
            traffic.advance();
        });
    }

    /// For the break that is the event of this step.
    pub fn begin_break_of(&self, step: usize, exit: Option<Exit>) -> Break<'_> {
        let task = self.event_tasks[step];
        // The client cannot tell a death from a drop that a death follows. Codex must have both.
        let is_drop = self.read(|traffic| {
            task == Some(traffic.follower.position())
                && matches!(traffic.follower.task(), Some(Task::Break(None)))
        });
        let begun = self.begin_break(task, exit);
        Break { kills: begun.kills && !is_drop, ..begun }
    }

    /// A request of the client that codex has yet to respond to.
    pub fn unanswered(&self) -> Option<Method> {
        self.read(Traffic::unanswered)
    }

    /// A file of the user's that the client has asked for, and that codex was kept from.
    pub fn missed_file(&self) -> Option<String> {
        self.read(|traffic| traffic.requests.missed_file.clone())
    }

    /// Whether the case has transforms, and the session has had no frame for any of them.
    pub fn has_changed_nothing(&self) -> bool {
        self.read(|traffic| traffic.transforms.are_all_unused())
    }

    fn begin_break(&self, task: Option<usize>, exit: Option<Exit>) -> Break<'_> {
        let links = self.update(|traffic| traffic.begin_break());
        Break {
            proxy: self,
            links,
            ending: exit.map_or(Ending::Drop, Ending::Exit),
            kills: exit.is_some(),
            task,
        }
    }

    fn read<T>(&self, look: impl FnOnce(&Traffic) -> T) -> T {
        look(&lock(&self.traffic))
    }

    fn update<T>(&self, change: impl FnOnce(&mut Traffic) -> T) -> T {
        let result = change(&mut lock(&self.traffic));
        self.control.announce();
        result
    }

    async fn wait_for(&self, is_so: impl Fn(&Traffic) -> bool) {
        let mut changes = self.control.changes();
        while !self.read(&is_so) {
            let _ = changes.changed().await;
        }
    }
}

impl Break<'_> {
    pub async fn finish(self) {
        if self.kills {
            self.proxy.processes.kill_all().await;
        }
        let is_death = self.ending != Ending::Drop;
        self.proxy.update(|traffic| traffic.end_break(self.task, is_death));
        for link in self.links {
            link.end(self.ending);
        }
    }
}

#[async_trait]
impl Backend for Arc<Proxy> {
    async fn serve(&self, client: Arc<ClientConnection>, inbox: Inbox) -> Ending {
        match self.processes.connect(&client.process, client.is_socket()).await {
            Ok(Ok(upstream)) => connection::carry(self, &client, inbox, upstream).await,
            Ok(Err(exit)) => Ending::Exit(exit),
            Err(error) => {
                client.process.log(&format!("codex-conform: {error:#}")).await;
                Ending::Drop
            }
        }
    }

    fn is_real(&self) -> bool {
        true
    }

    async fn listen(&self, process: &ServerProcess) -> Result<Option<Exit>> {
        Ok(self.processes.listen(process).await?.err())
    }

    async fn run_command(&self, launch: Launch) -> Result<Exit> {
        self.processes.run_command(launch).await
    }

    fn close(&self) {
        self.processes.close();
    }
}

fn recorded_ids(script: &Script) -> Vec<Value> {
    let requests =
        exchanges(&script.recording.records).filter(|one| one.is_request_of(Side::Client));
    requests.filter_map(|request| Some(request.record.json()?["id"].take())).collect()
}
