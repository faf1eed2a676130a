//! Plays a plan as codex would. `fuzz --live` holds it to the real one.
//!
//! `limits` says which steps are possible. `user`, `model`, `request`, `child`, `link` and `novelty`
//! play them, by means of `turn`, `history` and `wire`.

mod child;
mod history;
mod limits;
mod link;
mod model;
mod novelty;
mod request;
mod turn;
mod user;
mod wire;

use serde_json::{Value, json};

use super::habit::Habits;
use super::moves::THREADS;
use super::script::Script;
use super::stencil::Stencils;
use super::truth::{Truth, Turn, uuid};
use super::{Move, Origin, Played, Word};
use crate::fuzzing::mark;
use crate::{Header, Record, Recording};

const START_MS: i64 = 1_800_000_000_000;

/// None once the server has died, in the middle of a step.
type Alive<T = ()> = Option<T>;

pub(super) struct Codex {
    stencils: &'static Stencils,
    habits: Habits,
    settings: Vec<Word>,
    records: Vec<Record<'static>>,
    truth: Truth,
    script: Script,
    expects: Vec<Value>,
    lanes: [Lane; THREADS.len()],
    link: Link,
    proc: u32,
    conn: u32,
    now_ms: i64,
    /// How many ids and texts have been made up.
    serial: usize,
    next_request: u64,
    /// The server's request whose id an open call of the client has too.
    namesake: Option<u64>,
    /// The thread, the input and the response of a `turn/start`, while that is held back.
    late: Option<(usize, usize, Value)>,
    /// The break that comes in this step, and how many frames go out before it.
    fuse: Option<(Word, usize)>,
    last: Option<Move>,
    frames_of_step: u32,
    is_novel: bool,
    pub unfair: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Unopened,
    Up,
    Dropped,
    Dead,
    Closed,
}

/// What a thread is doing.
#[derive(Default)]
struct Lane {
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
    /// A child has ended, and the model is yet to be told.
    has_mail: bool,
    /// With `agents-v2`, a child ended while it was idle. The model reads that after its next tool call.
    has_old_mail: bool,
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
    /// With true, the compaction is the whole turn.
    Compacting(usize, bool),
}

impl Codex {
    pub fn new(stencils: &'static Stencils) -> Self {
        Self {
            stencils,
            habits: stencils.habits,
            settings: Vec::new(),
            records: Vec::new(),
            truth: Truth::default(),
            script: Script::default(),
            expects: Vec::new(),
            lanes: Default::default(),
            link: Link::Unopened,
            proc: 0,
            conn: 0,
            now_ms: START_MS,
            serial: THREADS.len(),
            next_request: 0,
            namesake: None,
            late: None,
            fuse: None,
            last: None,
            frames_of_step: 0,
            is_novel: false,
            unfair: None,
        }
    }

    /// Fails with the first step that is impossible, and why.
    pub fn through(
        stencils: &'static Stencils,
        steps: &[Move],
    ) -> Result<Self, (usize, &'static str)> {
        let mut codex = Self::new(stencils);
        for (at, step) in steps.iter().enumerate() {
            let next = steps.get(at + 1).filter(|next| next.after.is_some());
            let cut = next.and_then(|_| codex.obstacle_to_cut(*step));
            match (codex.obstacle(*step), cut) {
                (Some(why), _) => return Err((at, why)),
                (_, Some(why)) => return Err((at + 1, why)),
                _ => codex.play(*step, next.and_then(|next| Some((next.word, next.after?)))),
            }
        }
        Ok(codex)
    }

    pub fn knows(&self, thread: usize) -> bool {
        self.truth.threads[thread].is_known
    }

    pub fn frames_of_last_step(&self) -> u32 {
        self.frames_of_step
    }

    /// The step must have no obstacle. With a `fuse`, that break comes after so many of its frames.
    pub fn play(&mut self, step: Move, fuse: Option<(Word, usize)>) {
        self.unfair = self.unfair.or(self.unfairness(step));
        self.is_novel |= step.origin() == Origin::Newer;
        (self.fuse, self.frames_of_step) = (fuse, 0);
        if step.word.is_setting() {
            self.settings.push(step.word);
        } else {
            self.dispatch(step);
        }
        (self.fuse, self.last) = (None, Some(step));
    }

    fn dispatch(&mut self, Move { word, thread, child, .. }: Move) -> Alive {
        use Word::*;
        if self.link == Link::Unopened {
            self.connect();
        }
        if word.has_thread() && self.truth.threads[thread].exists && word != Open {
            self.watch(thread);
            self.declare(thread)?;
        }
        match word {
            SteerLate | StopLate => self.race_the_end(thread, word),
            OtherSend | OtherChats | OtherStop => self.as_another(thread, word),
            _ => match word.base() {
                Send => self.send(thread, word),
                Steer => self.steer(thread, word),
                Stop | StopRefused => self.stop(thread, word),
                Compact => self.compact(thread),
                Ask => self.ask(thread, word),
                Accept | OtherAccept => self.answer(thread, word),
                Spawn => self.spawn(thread, child, word),
                Report => self.report(thread),
                Stream => self.stream(thread),
                Finish | Say | Think => self.speak(thread, word),
                Run => self.run(thread, word),
                Retry => self.retry(thread, word),
                Fail => self.fail(thread, word),
                End => self.end_response(thread, word),
                Open | Read => self.read(thread, word),
                Die | Drop | Reconnect | Close => self.relink(word),
                Look => self.look(),
                _ => self.surprise(thread, word),
            },
        }
    }

    /// Leaves what the client should show by now.
    fn look(&mut self) -> Alive {
        let mut expected = self.truth.expected();
        expected["isNovel"] = self.is_novel.into();
        for thread in Vec::from_iter(self.truth.known().map(|(thread, _)| thread)) {
            let expect = self.truth.expectation(thread);
            self.script.push(json!({ "expect": expect }));
            self.expects.push(expect);
            let mut marked = Some(expected.take()).filter(Value::is_object).unwrap_or(json!({}));
            marked["expect"] = self.expects.len().into();
            self.records.push(Record { t: self.micros(), ..mark(marked) });
        }
        Some(())
    }

    pub fn finish(mut self) -> Played {
        if self.last.is_none_or(|step| step.word != Word::Look) {
            self.look();
        }
        let mut names = json!({});
        for (index, thread) in self.truth.threads.iter().enumerate().filter(|(_, one)| one.exists) {
            names[THREADS[index]] = uuid(index).into();
            for (number, turn) in (1..).zip(&thread.turns) {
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
        (header.codex, header.started_at_ms) =
            (Some(self.stencils.version.clone()), Some(START_MS));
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
        self.truth.threads[thread].turns.last_mut().expect("only a thread with a turn is played")
    }
}
