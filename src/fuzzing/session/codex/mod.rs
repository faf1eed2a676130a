//! Plays a plan as codex would. `fuzz --live` holds it to the real one.
//!
//! `limits` says which steps are possible, and `fairness` which of those no app can be held to. `user`,
//! `model`, `request`, `child`, `thread`, `link` and `unusual` play them, by means of `turn`, `history` and `wire`.

mod child;
mod fairness;
mod history;
mod limits;
mod link;
mod model;
mod request;
mod thread;
mod turn;
mod unusual;
mod user;
mod wire;

use serde_json::{Value, json};

use super::plan_step::THREADS;
use super::quirks::Quirks;
use super::script::Script;
use super::session_state::{SessionState, Turn, uuid};
use super::templates::Templates;
use super::{Origin, PlanStep, Played, Word};
use crate::fuzzing::mark;
use crate::{Body, Header, Record, Recording};

const START_MS: i64 = 1_800_000_000_000;

/// None once the server has died, in the middle of a step.
type Alive<T = ()> = Option<T>;

pub(super) struct Codex {
    templates: &'static Templates,
    quirks: Quirks,
    settings: Vec<Word>,
    records: Vec<Record<'static>>,
    session: SessionState,
    script: Script,
    expects: Vec<Value>,
    runtimes: [ThreadRuntime; THREADS.len()],
    link: Link,
    proc: u32,
    conn: u32,
    now_ms: i64,
    /// How many ids and texts have been made up.
    serial: usize,
    next_request: u64,
    /// The server's request whose id an open call of the client has too.
    shared_id: Option<u64>,
    held_response: Option<HeldResponse>,
    pending_break: Option<Break>,
    last: Option<PlanStep>,
    frames_of_step: u32,
    has_unknowns: bool,
    /// An app is told of a deadline.
    has_deadline: bool,
    /// The user has done something that an app may put off until its turn has ended.
    may_have_put_off: bool,
    pub unfair: Option<&'static str>,
}

/// The response to a `turn/start`, while it is held back.
struct HeldResponse {
    thread: usize,
    input: usize,
    frame: Value,
}

/// A death or a drop that comes in the middle of a step.
pub(super) struct Break {
    word: Word,
    /// How many more of the server's frames go out before it.
    frames_left: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Unopened,
    Up,
    Dropped,
    Dead,
    Closed,
    /// No server will answer again.
    Hopeless,
}

/// What the running server knows of a thread, and what that is doing.
#[derive(Default)]
struct ThreadRuntime {
    state: State,
    /// Our client's connection gets its frames.
    is_followed: bool,
    /// Our client has sent it input on this connection, so that even a lazy one follows it.
    is_in_use: bool,
    /// Its message that is streaming.
    open: Option<usize>,
    /// A message that a retry cut off, and whose id the next one has.
    reused: Option<usize>,
    /// Input that is accepted and not echoed.
    waiting: Vec<usize>,
    /// What the user has queued, and the client holds until the turn has completed.
    queued: Vec<String>,
    /// A child has ended, and the model is yet to be told.
    has_child_news: bool,
    /// With `agents-v2`, a child ended while it was idle. The model reads that after its next tool call.
    has_old_child_news: bool,
    /// Its child that it has not declared, and the item that will.
    undeclared: Option<(usize, usize)>,
    retries: u8,
    tokens: u64,
    /// The server has it in memory.
    is_loaded: bool,
    /// It has been granted permissions in this turn, and so is asked less.
    has_grant: bool,
    /// It is over its limit of tokens, so its next turn begins with a compaction.
    is_full: bool,
    has_planned: bool,
    /// This process has run a turn on it.
    has_run: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Idle,
    /// The model's response is open.
    Sampling,
    /// It waits for the answer to this approval.
    Asking(usize),
    /// A manual compaction is the whole turn.
    Compacting { item: usize, is_manual: bool },
}

impl Codex {
    pub fn new(templates: &'static Templates) -> Self {
        Self {
            templates,
            quirks: templates.quirks,
            settings: Vec::new(),
            records: Vec::new(),
            session: SessionState::default(),
            script: Script::default(),
            expects: Vec::new(),
            runtimes: Default::default(),
            link: Link::Unopened,
            proc: 0,
            conn: 0,
            now_ms: START_MS,
            serial: THREADS.len(),
            next_request: 0,
            shared_id: None,
            held_response: None,
            pending_break: None,
            last: None,
            frames_of_step: 0,
            has_unknowns: false,
            has_deadline: false,
            may_have_put_off: false,
            unfair: None,
        }
    }

    /// Fails with the first step that is impossible, and why.
    pub fn through(
        templates: &'static Templates,
        steps: &[PlanStep],
    ) -> Result<Self, (usize, &'static str)> {
        let mut codex = Self::new(templates);
        for (at, step) in steps.iter().enumerate() {
            let next = steps.get(at + 1).filter(|next| next.after.is_some());
            let cut = next.and_then(|_| codex.obstacle_to_cut(*step));
            match (codex.obstacle(*step), cut) {
                (Some(why), _) => return Err((at, why)),
                (_, Some(why)) => return Err((at + 1, why)),
                _ => codex.play(
                    *step,
                    next.and_then(|next| Some(Break { word: next.word, frames_left: next.after? })),
                ),
            }
        }
        Ok(codex)
    }

    pub fn knows(&self, thread: usize) -> bool {
        self.session.threads[thread].is_known
    }

    pub fn frames_of_last_step(&self) -> u32 {
        self.frames_of_step
    }

    /// The step must have no obstacle.
    pub fn play(&mut self, step: PlanStep, pending_break: Option<Break>) {
        self.unfair = self.unfair.or(self.unfairness(step));
        self.has_unknowns |= step.origin() > Origin::Chance || step.word == Word::StrayAsk;
        self.has_deadline |= step.word.brings_deadline();
        self.may_have_put_off |= self.may_put_off(step);
        self.pending_break = pending_break;
        self.frames_of_step = 0;
        if step.word.is_setting() {
            self.settings.push(step.word);
        } else {
            self.dispatch(step);
        }
        self.pending_break = None;
        self.last = Some(step);
    }

    fn dispatch(&mut self, PlanStep { word, thread, child, .. }: PlanStep) -> Alive {
        use Word::*;
        if word == ExitAtStart {
            return self.exit_at_start();
        }
        if self.link == Link::Unopened {
            self.connect();
        }
        if word.has_thread() && self.session.threads[thread].exists && word != Open {
            self.watch(thread);
            self.declare(thread)?;
        }
        match word {
            SteerLate | StopLate => self.race_the_end(thread, word),
            OtherSend | OtherChats | OtherStop => self.as_another(thread, word),
            SendOften => self.send_often(thread),
            RetryOften => self.retry_often(thread),
            _ => match word.base() {
                Send => self.send(thread, word),
                Steer => self.steer(thread, word),
                Stop | StopRefused => self.stop(thread, word),
                Compact => self.compact(thread),
                Ask => self.ask(thread, word),
                Accept | OtherAccept => self.answer(thread, word),
                Spawn => self.spawn(thread, child, word),
                Report => self.report(thread),
                Stream => self.stream(thread, word),
                Finish | Say | Think => self.send_message(thread, word),
                Run => self.run(thread, word),
                Retry => self.retry(thread, word),
                Fail => self.fail(thread, word),
                End => self.end_response(thread, word),
                Open | Read | Reload => self.read(thread, word),
                Archive => self.archive(thread),
                Fork => self.fork(thread),
                Undo => self.undo(thread),
                Review => self.review(thread),
                Queue => self.queue(thread),
                Die | Drop | Reconnect | Close | GoSilent => self.change_connection(word),
                Look => self.look(),
                List => self.look_and_mark("list", true.into()),
                Quiet => self.look_and_mark("quiet", true.into()),
                _ => self.send_unusual(thread, word),
            },
        }
    }

    /// Leaves what the client should show by now.
    fn look(&mut self) -> Alive {
        let mut expected = self.session.expected();
        expected["isNovel"] = self.has_unknowns.into();
        for thread in Vec::from_iter(self.session.known().map(|(thread, _)| thread)) {
            let expect = self.session.expectation(thread);
            self.script.push(json!({ "expect": expect }));
            self.expects.push(expect);
            let mut marked = Some(expected.take()).filter(Value::is_object).unwrap_or(json!({}));
            marked["expect"] = self.expects.len().into();
            self.records.push(Record { t: self.micros(), ..mark(marked) });
        }
        Some(())
    }

    /// A look, whose mark tells the harness what else to do there.
    fn look_and_mark(&mut self, key: &str, value: Value) -> Alive {
        self.look();
        if let Body::Mark(mark) = &mut self.records.last_mut()?.body {
            mark[key] = value;
        }
        Some(())
    }

    pub fn finish(mut self) -> Played {
        if self.last.is_none_or(|step| step.word != Word::Look) {
            self.look();
        }
        let mut names = json!({});
        for (index, thread) in self.session.threads.iter().enumerate().filter(|(_, one)| one.exists)
        {
            names[THREADS[index]] = uuid(index).into();
            for (number, turn) in (1..).zip(thread.started_turns()) {
                names[format!("{}/{number}", THREADS[index])] = turn.id.clone().into();
            }
        }
        let deliver = self.settings.iter().find_map(|word| match word {
            Word::CutWrites => Some(json!({ "chunks": 1 })),
            Word::CutCharacters => Some(json!("split_characters")),
            Word::JoinWrites => Some(json!("at_once")),
            _ => None,
        });
        self.records.insert(0, mark(json!({ "names": names, "deliver": deliver })));
        let mut header = Header::new("plan");
        header.codex = Some(self.templates.version.clone());
        header.started_at_ms = Some(START_MS);
        Played {
            scenario: self.script.scenario(self.has(Word::AgentsV2)),
            recording: Recording { header, records: self.records },
            expects: self.expects,
            unfair: self.unfair,
        }
    }

    fn has(&self, setting: Word) -> bool {
        self.settings.contains(&setting)
    }

    fn number(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    /// The thread's latest.
    fn turn(&mut self, thread: usize) -> &mut Turn {
        self.session.threads[thread].turns.last_mut().expect("only a thread with a turn is played")
    }
}
