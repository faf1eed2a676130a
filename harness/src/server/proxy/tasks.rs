//! A scenario's steps, once somebody else's client has taken the part of one of its clients.

use std::collections::{BTreeMap, BTreeSet};

use codex_projection::recording::DEFAULT_CLIENT;
use semver::Version;
use serde_json::{Map, Value};

use crate::case::script::{Event, Script};
use crate::case::{
    Action, Answer, AnyRequest, Capability, Channel, Pattern, Reply, Scenario, Step, Stop, Word,
};
use crate::platform::process::Exit;
use crate::protocol::payload::input_text;
use crate::protocol::{MAIN, Method, Role, is_card};

const KILLED: Exit = Exit { code: None, signal: Some(9) };

#[derive(Clone)]
pub enum Task {
    /// Wait until the client has done this.
    Client(ClientTask),
    /// Wait until codex has sent the client this frame.
    Frame(Pattern),
    Reach(String),
    Release(String),
    /// The client's server dies or, with no exit, its connection drops.
    Break(Option<Exit>),
    /// The server dies while the client has no connection.
    Kill(Step),
    /// A request that no action of a user sends. The proxy sends it.
    Request(AnyRequest),
    OtherClient {
        client: String,
        step: Step,
    },
}

#[derive(Clone)]
pub enum ClientTask {
    Input(Prompt),
    Interrupt {
        lane: String,
    },
    Compact,
    /// It archives, forks, undoes or asks for a review. `lane` is for the thread that then goes on.
    Call {
        method: Method,
        lane: String,
    },
    /// Its user reloads a chat. What the client then sends, if anything, is its own business.
    Reload,
    Answer,
    Resume {
        lane: String,
        reply: Reply,
    },
    /// It only connects. Whether it then reads history is its own business.
    Connect,
}

#[derive(Clone)]
pub struct Prompt {
    pub lane: String,
    /// Empty if any will do.
    pub text: String,
    /// What this turn sets, and what earlier turns have left set.
    pub params: Map<String, Value>,
    pub reply: Reply,
    /// It is for the turn that is running, and not for the queue.
    pub steers: bool,
}

/// Goes through the steps once.
struct Reader<'a> {
    own_client: &'a str,
    /// What the client's user does, and so what is not left to the proxy.
    needs: &'a BTreeSet<Capability>,
    is_on_stdio: bool,
    /// The client that the steps are driving.
    client: &'a str,
    is_connected: bool,
    follows_resume: bool,
    /// The lanes that the client has used or asked for on its connection.
    lanes: BTreeSet<String>,
    /// The latest request of the server that it has waited for is an approval.
    has_approval: bool,
    /// It has canceled an approval. An app may interrupt, so only the end of the turn is sure to follow.
    is_stopping: bool,
    settings: BTreeMap<String, Map<String, Value>>,
    tasks: Vec<Task>,
}

pub fn of(source: &Scenario, codex: &Version, script: &Script) -> Vec<Task> {
    let mut reader = Reader {
        own_client: &script.client,
        needs: &script.needs,
        is_on_stdio: source.file.transport == Channel::Stdio,
        client: DEFAULT_CLIENT,
        is_connected: false,
        follows_resume: false,
        lanes: BTreeSet::new(),
        has_approval: false,
        is_stopping: false,
        settings: BTreeMap::new(),
        tasks: Vec::new(),
    };
    for step in source.steps(codex) {
        reader.take(&step.value);
    }
    reader.tasks
}

impl<'a> Reader<'a> {
    fn take(&mut self, step: &'a Step) {
        if let Step::Client(client) = step {
            self.client = client;
        }
        match step {
            Step::Expect(_) => return,
            Step::Reach(gate) => self.tasks.push(Task::Reach(gate.clone())),
            Step::Release(gate) => self.tasks.push(Task::Release(gate.clone())),
            Step::Stop(how) | Step::Restart(how) if !self.ends_another_server(*how) => {
                self.take_stop(step, *how)
            }
            _ if self.client == self.own_client => self.take_own(step),
            _ => self
                .tasks
                .push(Task::OtherClient { client: self.client.into(), step: step.clone() }),
        }
        self.follows_resume = matches!(step, Step::Resume(_));
    }

    /// On stdio each client has a server of its own.
    fn ends_another_server(&self, how: Stop) -> bool {
        self.is_on_stdio && how == Stop::Eof && self.is_connected && self.client != self.own_client
    }

    fn take_stop(&mut self, step: &Step, how: Stop) {
        self.settings.clear();
        self.lanes.clear();
        let exit = if how == Stop::Kill { KILLED } else { Exit::with(0) };
        self.tasks.push(match std::mem::take(&mut self.is_connected) {
            true => Task::Break(Some(exit)),
            false => Task::Kill(Step::Stop(how)),
        });
        if matches!(step, Step::Restart(_)) && self.client != self.own_client {
            let client = self.client.to_owned();
            self.tasks.push(Task::OtherClient { step: Step::Client(client.clone()), client });
        }
    }

    fn take_own(&mut self, step: &Step) {
        match step {
            Step::Turn(input) | Step::Steer(input) => {
                let prompt =
                    self.prompt(&input.thread, &input.say, input.all_params(), input.reply);
                self.add(ClientTask::Input(Prompt {
                    steers: matches!(step, Step::Steer(_)),
                    ..prompt
                }))
            }
            Step::Redrive(target) => {
                let prompt = self.prompt(&target.thread, "", target.params.clone(), target.reply);
                self.add(ClientTask::Input(prompt))
            }
            Step::Interrupt(target) => {
                self.add(ClientTask::Interrupt { lane: target.thread.clone() })
            }
            Step::Compact(_) => self.add(ClientTask::Compact),
            Step::Answer(answer) => self.take_answer(answer),
            Step::Resume(target) => {
                let lane = target.thread.clone();
                let is_first = self.lanes.insert(lane.clone());
                self.add(match !is_first && self.needs.contains(&Capability::Reload) {
                    true => ClientTask::Reload,
                    false => ClientTask::Resume { lane, reply: target.reply },
                })
            }
            Step::Read(_) => self.add(ClientTask::Connect),
            Step::Request(request) => self.take_request(request),
            Step::Wait(pattern) => self.take_wait(pattern),
            Step::Interleave(lanes) => {
                for lane in lanes {
                    let delta = Pattern::method(Method::MessageDelta.name(), lane);
                    self.tasks.extend([Task::Release(lane.clone()), Task::Frame(delta)]);
                }
            }
            Step::Disconnect if self.is_connected => {
                self.is_connected = false;
                self.lanes.clear();
                self.tasks.push(Task::Break(None));
            }
            _ => {}
        }
    }

    fn take_answer(&mut self, answer: &Answer) {
        let cancels = match &answer.result {
            Some(result) => result["decision"] == "cancel",
            None => matches!(answer.with, Word::Cancel),
        };
        self.is_stopping = cancels && self.has_approval && self.needs.contains(&Capability::Cards);
        self.add(match self.is_stopping {
            true => ClientTask::Interrupt { lane: answer.thread.clone() },
            false => ClientTask::Answer,
        })
    }

    fn take_request(&mut self, request: &AnyRequest) {
        let thread = request.params.get("threadId").and_then(Value::as_str);
        let lane = thread.and_then(|name| name.strip_prefix('$')).unwrap_or(MAIN);
        match Method::of(&request.method) {
            Method::TurnStart | Method::TurnSteer => {
                let text = request.params.get("input").map(input_text).unwrap_or_default();
                let prompt = self.prompt(lane, &text, Map::new(), request.reply);
                self.add(ClientTask::Input(prompt))
            }
            Method::TurnInterrupt => self.add(ClientTask::Interrupt { lane: lane.into() }),
            method if capability_for(method).is_some_and(|one| self.needs.contains(&one)) => {
                let lane = request.name.as_deref().unwrap_or(lane).to_owned();
                self.lanes.insert(lane.clone());
                self.add(ClientTask::Call { method, lane })
            }
            _ if request.method.ends_with("/list") || request.method.ends_with("/read") => {}
            _ => self.tasks.push(Task::Request(request.clone())),
        }
    }

    /// Codex sends a request and the token count again for each resume, and a client resumes as often as it likes.
    fn take_wait(&mut self, pattern: &Pattern) {
        let Some(method) = &pattern.method else { return };
        let is_approval = Method::of(method).role() == Role::Decide;
        if is_card(method) {
            self.has_approval = is_approval;
        }
        self.is_stopping &= Method::of(method) != Method::TurnCompleted;
        let follows_reload = matches!(self.tasks.last(), Some(Task::Client(ClientTask::Reload)));
        let is_sent_again = (is_approval && (self.follows_resume || follows_reload))
            || (follows_reload && Method::of(method) == Method::TokenUsage);
        if !self.is_stopping && !is_sent_again {
            self.tasks.push(Task::Frame(pattern.clone()));
        }
    }

    fn prompt(
        &mut self,
        lane: &str,
        text: &str,
        mut params: Map<String, Value>,
        reply: Reply,
    ) -> Prompt {
        self.lanes.insert(lane.into());
        // These are the client's own.
        params.retain(|key, _| !["input", "clientUserMessageId"].contains(&&**key));
        let settings = self.settings.entry(lane.into()).or_default();
        settings.remove("outputSchema");
        settings.extend(params);
        Prompt {
            lane: lane.into(),
            text: text.into(),
            params: settings.clone(),
            reply,
            steers: false,
        }
    }

    fn add(&mut self, task: ClientTask) {
        self.is_connected = true;
        self.tasks.push(Task::Client(task));
    }
}

impl Task {
    /// Whether it takes the client, so that the driver has to be running by then.
    pub fn needs_client(&self) -> bool {
        matches!(self, Self::Client(_) | Self::Frame(_) | Self::Break(_))
    }

    pub fn prompt(&self) -> Option<&Prompt> {
        match self {
            Self::Client(ClientTask::Input(prompt)) => Some(prompt),
            _ => None,
        }
    }

    fn is_for(&self, event: &Event) -> bool {
        let Event::Action(action) = event else { return matches!(self, Self::Break(_)) };
        let Self::Client(task) = self else {
            return *action == Action::Reconnect && self.needs_client();
        };
        match (action, task) {
            (Action::Send { text, .. } | Action::Steer { text, .. }, ClientTask::Input(prompt)) => {
                prompt.text.contains(text) || text.contains(&prompt.text)
            }
            (Action::Open { chat, .. }, ClientTask::Resume { lane, .. }) => chat == lane,
            (Action::Interrupt { .. }, ClientTask::Interrupt { .. })
            | (Action::Reload { .. }, ClientTask::Reload)
            | (Action::Compact { .. }, ClientTask::Compact)
            | (Action::Answer { .. }, ClientTask::Answer)
            | (Action::Reconnect, _) => true,
            (_, ClientTask::Call { method, .. }) => action.needs() == capability_for(*method),
            _ => false,
        }
    }
}

/// That of the action which a request stands for, if it is a `Call`.
pub fn capability_for(method: Method) -> Option<Capability> {
    match method {
        Method::Archive => Some(Capability::Archive),
        Method::ThreadFork => Some(Capability::Fork),
        Method::Rollback | Method::Revert => Some(Capability::Undo),
        Method::Review => Some(Capability::Review),
        _ => None,
    }
}

/// For each step of the script, the index of the task at which its event is due. A transform's event has none.
pub fn of_events(script: &Script, tasks: &[Task]) -> Vec<Option<usize>> {
    let mut next = 0;
    let mut indexes = Vec::new();
    for step in &script.steps {
        let is_due =
            |index: &usize| step.event.as_ref().is_some_and(|one| tasks[*index].is_for(one));
        let index = (next..tasks.len()).find(is_due);
        if let Some(index) = index {
            // To reconnect is no task of its own.
            next =
                index + usize::from(!matches!(step.event, Some(Event::Action(Action::Reconnect))));
        }
        indexes.push(index);
    }
    indexes
}
