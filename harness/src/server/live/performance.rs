//! Real codex behind a front: a scenario, performed for somebody else's client.

use std::collections::HashSet;
use std::io::{self, Read};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc::Receiver};
use std::{fs::File, thread, time::Duration};

use anyhow::{Context, Result};
use codex_projection::{Body, Frame, Side, wire::MAX_FRAME_BYTES};
use serde_json::{Map, Value, json};

use super::{Director, Stage};
use crate::platform::os;
use crate::platform::process::{Exit, SPAWNING};
use crate::protocol::payload::{input_text, tree};
use crate::protocol::survey::{Manners, is_experimental};
use crate::protocol::{Codex, MAIN, Role, Verb, argv, lines};
use crate::scenario::{Action, OneOrMany, Scenario, Step};
use crate::server::{Ending, Link, StandIn, say};

/// The params by which a client could take codex away from the script, or out of its scratch folder.
const OVERRULED: [&str; 11] = [
    "approvalPolicy",
    "approvalsReviewer",
    "collaborationMode",
    "config",
    "cwd",
    "model",
    "modelProvider",
    "permissions",
    "runtimeWorkspaceRoots",
    "sandbox",
    "sandboxPolicy",
];

/// So that the client has the last frame in hand when the server dies, as in a replay.
const LAST_WORDS: Duration = Duration::from_millis(100);

const SIDE_REPLY: &str = r#"{"title":"A replayed session"}"#;

pub struct Performance(Arc<Production>);

struct Production {
    stage: Stage,
    version: String,
    /// What the scenario sets on a thread and on a turn.
    settings: [Map<String, Value>; 2],
    /// The prompt, if an ephemeral thread with any other is for a side job.
    prompt: Option<String>,
    director: Mutex<Director>,
}

/// What is known of one connection.
#[derive(Default)]
struct Seat {
    has_capability: bool,
    opted_out: HashSet<String>,
    ephemeral: HashSet<String>,
    has_cast: bool,
    is_doomed: bool,
}

impl Performance {
    pub async fn new(scenario: &Scenario, codex: &Codex, keeps_prompt: bool) -> Result<Self> {
        let director = Director::of(scenario, &codex.version).map_err(anyhow::Error::msg)?;
        let source = scenario.source().unwrap_or(scenario);
        let (mut settings, mut prompt) = ([source.file.thread.clone(), Map::new()], None);
        for step in source.steps(&codex.version) {
            match &step.value {
                Step::Start(aim) if aim.thread == MAIN => settings[0].extend(aim.params.clone()),
                Step::Turn(input) if prompt.is_none() => {
                    (settings[1], prompt) = (input.all_params(), Some(input.say.clone()))
                }
                _ => {}
            }
        }
        let stage = Stage::new(codex, &source.file.model, &source.file.config).await?;
        stage.model.understudy(&[OneOrMany(vec![Action::Say(SIDE_REPLY.into())])]);
        let (version, prompt) = (codex.version.to_string(), prompt.filter(|_| keeps_prompt));
        Ok(Self(Arc::new(Production {
            stage,
            version,
            settings,
            prompt,
            director: director.into(),
        })))
    }

    /// Each connection has a codex of its own, on stdio. They share a home.
    fn relay(&self, link: &Arc<Link>, inbox: Receiver<Vec<u8>>) -> Result<Exit> {
        let mut command =
            self.0.stage.server_with(&["app-server".into()], &argv::settings(&link.arguments));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let shared = SPAWNING.read();
        let mut child = os::tied(command)?.spawn()?;
        drop(shared);
        let stdin = os::into_file(child.stdin().take().context("no stdin")?);
        let (mut stdout, mut stderr) =
            child.stdout().take().zip(child.stderr().take()).context("no pipes")?;

        let seat = Arc::new(Mutex::new(Seat::default()));
        let (production, asker, teller) = (self.0.clone(), seat.clone(), link.clone());
        thread::spawn(move || {
            inbox.iter().try_for_each(|bytes| production.pass_up(bytes, &mut lock(&asker), &stdin))
        });
        thread::spawn(move || {
            for line in lines::of(MAX_FRAME_BYTES, |buffer| stderr.read(buffer)).flatten() {
                say(&teller.stderr, &String::from_utf8_lossy(&line));
                teller.record(Body::Stderr(line.into()));
            }
        });
        for mut line in lines::of(MAX_FRAME_BYTES, |buffer| stdout.read(buffer)).flatten() {
            let mut seat = lock(&seat);
            seat.is_doomed =
                lock(&self.0.director).follow(Side::Server, &line, &self.0.stage.model);
            let (is_wanted, is_doomed) = (seat.hear(&line), seat.is_doomed);
            drop(seat);
            if is_wanted {
                link.record(Body::frame(Side::Server, &*line));
                line.extend((!link.is_socket).then_some(b'\n'));
                // A client that has left has closed codex's stdin too.
                let _ = (link.out)(&line);
            }
            if is_doomed {
                thread::sleep(LAST_WORDS);
                self.close();
                break;
            }
        }
        Ok(child.wait()?.into())
    }
}

impl StandIn for Performance {
    fn converse(&self, link: Arc<Link>, inbox: Receiver<Vec<u8>>) -> Ending {
        match self
            .relay(&link, inbox)
            .inspect_err(|error| say(&link.stderr, &format!("error: {error:#}")))
        {
            Ok(exit) if exit == Exit::with(0) => Ending::ClientLeft,
            Ok(exit) => Ending::Exit(exit),
            Err(_) => Ending::Drop,
        }
    }

    fn close(&self) {
        self.0.stage.kill_all();
    }
}

impl Production {
    fn pass_up(&self, mut bytes: Vec<u8>, seat: &mut Seat, stdin: &File) -> io::Result<()> {
        let mut frame: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let verb = Verb::of_frame(&frame);
        // What codex would refuse goes to it as it is, so that it does.
        let is_sound =
            || Manners::objections(&self.version, &frame, seat.has_capability).is_empty();
        if (verb.drives() || verb == Verb::Initialize) && frame["params"].is_object() && is_sound()
        {
            self.overrule(verb, &mut frame["params"], seat);
            bytes = frame.to_string().into();
        }
        lock(&self.director).follow(Side::Client, &bytes, &self.stage.model);
        memchr::memchr_iter(b'\n', &bytes.clone()).for_each(|at| bytes[at] = b' ');
        if seat.is_doomed { Ok(()) } else { os::write_all(stdin, &[&bytes[..], b"\n"].concat()) }
    }

    fn overrule(&self, verb: Verb, params: &mut Value, seat: &mut Seat) {
        if verb == Verb::Initialize {
            // The director needs every notification, so the client's wishes are met on the way down.
            let unwanted =
                params.pointer_mut("/capabilities/optOutNotificationMethods").map(Value::take);
            seat.opted_out = serde_json::from_value(json!(unwanted)).unwrap_or_default();
            return seat.has_capability = is_experimental(params);
        }
        let thread = params["threadId"].as_str().unwrap_or_default();
        let is_reworded =
            self.prompt.as_ref().is_some_and(|prompt| *prompt != input_text(&params["input"]));
        let is_side_job =
            seat.ephemeral.contains(thread) && (params["outputSchema"].is_object() || is_reworded);
        if verb == Verb::TurnStart && !is_side_job && !std::mem::replace(&mut seat.has_cast, true) {
            self.stage.model.cast(MAIN, thread);
        }
        let Some(params) = params.as_object_mut() else { return };
        params.retain(|key, _| !OVERRULED.contains(&&**key));
        match verb.role() {
            Role::Start | Role::Resume => params.extend(self.settings[0].clone()),
            _ if verb == Verb::TurnStart => params.extend(self.settings[1].clone()),
            _ => {}
        }
    }
}

impl Seat {
    /// Takes a frame of codex, and says whether the client wants it.
    fn hear(&mut self, bytes: &[u8]) -> bool {
        match Frame::parse(bytes) {
            Ok(Frame::Notification { method, .. }) => return !self.opted_out.contains(&*method),
            Ok(Frame::Response { outcome: Ok(result), .. }) => {
                let thread = &tree(result)["thread"];
                self.ephemeral.extend(
                    thread["id"].as_str().filter(|_| thread["ephemeral"] == true).map(Into::into),
                );
            }
            _ => {}
        }
        true
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
