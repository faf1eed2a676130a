//! Plays a scenario's own part while somebody else's client plays the client's: it opens the
//! model's gates, and has codex killed, at the points where the steps do.

use std::collections::{HashSet, VecDeque};

use codex_projection::{Body, Record, Side};
use semver::Version;

use crate::case::{Label, Pattern, Scenario, Step, Stop};
use crate::protocol::{Method, Names, Role, exchanges};
use crate::server::model::Model;

enum Action {
    /// Wait for a frame of the server.
    AwaitFrame(Pattern),
    /// Wait until codex has responded to so many inputs.
    AwaitInputs(usize),
    Release(String),
    Kill,
}

pub struct StepFollower {
    actions: VecDeque<Action>,
    records: Vec<Record<'static>>,
    /// The records that an action has taken.
    taken: HashSet<usize>,
}

impl StepFollower {
    /// Fails with the reason, if real codex and one client cannot perform the scenario.
    pub fn of(scenario: &Scenario, codex: &Version) -> Result<Self, &'static str> {
        let source = Self::source(scenario)?;
        let mut actions = VecDeque::new();
        let mut inputs = 0;
        for step in source.steps(codex) {
            match &step.value {
                Step::Client(_) | Step::Disconnect => return Err("it needs a second connection"),
                Step::Turn(_) | Step::Steer(_) | Step::Redrive(_) => {
                    inputs += 1;
                    actions.push_back(Action::AwaitInputs(inputs));
                }
                Step::Wait(pattern) => actions.push_back(Action::AwaitFrame(pattern.clone())),
                Step::Release(gate) => actions.push_back(Action::Release(gate.clone())),
                Step::Interleave(lanes) => {
                    for lane in lanes {
                        let delta = Pattern::method(Method::MessageDelta.name(), lane);
                        actions.push_back(Action::Release(lane.clone()));
                        actions.push_back(Action::AwaitFrame(delta));
                    }
                }
                Step::Stop(Stop::Kill | Stop::Eof) | Step::Restart(_) => {
                    actions.push_back(Action::Kill)
                }
                _ => {}
            }
        }
        Ok(Self { actions, records: Vec::new(), taken: HashSet::new() })
    }

    /// The scenario whose steps real codex performs for it. Fails with the reason if there is none.
    pub fn source(scenario: &Scenario) -> Result<&Scenario, &'static str> {
        match (scenario.source(), scenario.label()) {
            (Some(source), _) if source.reaches_out() || !source.file.serves.is_empty() => {
                Err("codex does this only for a client that has asked for it")
            }
            (Some(source), Label::Live) => Ok(source),
            (None, _) => Err("it has no script for the model"),
            _ => Err("it changes what codex sent, so only a replay can play it"),
        }
    }

    /// Takes a frame before it is passed on, and says whether codex is to die after it.
    pub fn follow(&mut self, from: Side, bytes: &[u8], model: &Model) -> bool {
        self.records.push(Record { t: 0, proc: 1, conn: 1, body: Body::frame(from, bytes) });
        while let Some(action) = self.actions.pop_front() {
            let is_over = match &action {
                Action::Kill => return true,
                Action::Release(gate) => {
                    model.release(gate);
                    true
                }
                Action::AwaitInputs(count) => self.answered_inputs() >= *count,
                Action::AwaitFrame(pattern) => self.take_frame(pattern, model),
            };
            if !is_over {
                self.actions.push_front(action);
                break;
            }
        }
        false
    }

    fn answered_inputs(&self) -> usize {
        let responses = exchanges(&self.records).filter(|one| one.is_response_of(Side::Server));
        responses.filter(|response| response.method().role() == Role::Input).count()
    }

    /// Takes the earliest matching frame that no action has taken, if there is one.
    fn take_frame(&mut self, pattern: &Pattern, model: &Model) -> bool {
        let names = Names::of_session(&model.watch().borrow().threads, &self.records);
        pattern.find(&self.records, &names).into_iter().any(|at| self.taken.insert(at))
    }
}
