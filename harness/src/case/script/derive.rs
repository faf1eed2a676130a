//! Reads the user's actions off what the recorded client sent, and picks the checkpoints.

use std::collections::{BTreeSet, HashMap, HashSet};

use codex_projection::surface::{self, Direction};
use codex_projection::{Body, Frame, Recording, Side};
use serde_json::Value;

use super::cards::OpenCards;
use super::{Event, Script, ScriptStep};
use crate::case::{Action, AppCapability, Choice, Expect, Scenario};
use crate::platform::process::Exit;
use crate::protocol::payload::{approves, children_of, input_text, thread_of};
use crate::protocol::{Exchanges, MAIN, Mark, Method, Names, PairedFrame, Role};

#[derive(Default)]
struct Walk {
    names: Names,
    steps: Vec<ScriptStep>,
    needs: BTreeSet<AppCapability>,
    chats: Vec<(String, String)>,
    retries: BTreeSet<u64>,
    line: u64,
    parents: HashMap<String, String>,
    running: HashSet<String>,
    cards: OpenCards,
    /// The text of each thread's latest input, unless codex has accepted it.
    unaccepted: HashMap<String, String>,
    /// The app is fetching history, at its own pace, so there is nothing to look at yet.
    is_catching_up: bool,
    deferred: Vec<Expect>,
    /// The line of a frame that a client could take for the end of a turn, or overlook, and that turn's thread.
    lure: Option<(u64, String)>,
    /// The recording is played as it is, with no stop that the scenario does not ask for.
    is_rushed: bool,
    /// It is a user's recording, so a mistake of its client is the bug, and not the point of a script.
    is_adopted: bool,
    typed: Vec<String>,
}

pub(super) fn script(
    scenario: &Scenario,
    client: &str,
    recording: Recording,
    expects: &[(Option<&str>, &Expect)],
) -> Result<Script, String> {
    let records = &recording.records;
    let is_racy = scenario.case().is_some_and(|case| case.racy);
    let mut walk = Walk {
        names: Names::in_recording(records),
        is_rushed: is_racy
            || records
                .iter()
                .any(|record| Mark::of(record).is_some_and(|mark| mark.deliver.is_some())),
        is_adopted: scenario.own_version().is_some(),
        typed: scenario.app().map(|app| app.typed.0.clone()).unwrap_or_default(),
        ..Walk::default()
    };
    let (mut open, mut is_broken) = (Exchanges::default(), false);
    for (at, record) in records.iter().enumerate() {
        walk.line = at as u64 + 2;
        match (&record.body, open.take(at, record)) {
            (_, Some(said)) if said.method().streams() => walk.catch_up(),
            (_, Some(said)) => {
                let asked = said.request.as_ref().and_then(|request| records[request.at].json());
                walk.frame(&said, &record.json().unwrap_or_default(), &asked.unwrap_or_default())?
            }
            (Body::Close | Body::Exit { .. }, _) => {
                // A plan's server may exit straight after a turn, unless it has a look there.
                let is_sudden =
                    scenario.generated().is_ok() && walk.running.is_empty() && !walk.is_catching_up;
                walk.broke(&record.body, is_racy || is_sudden)?;
                is_broken = true;
            }
            (Body::Open { .. }, _) if std::mem::take(&mut is_broken) => {
                walk.does(Action::Reconnect)
            }
            _ => {
                let expect =
                    Mark::of(record).and_then(|mark| expects.get(mark.expect?.checked_sub(1)?));
                if let Some((_, expect)) =
                    expect.filter(|(about, _)| about.is_none_or(|about| about == client))
                {
                    walk.expects(expect);
                }
            }
        }
    }
    if walk.steps.is_empty() && scenario.is_silent() {
        walk.does(Action::Send { chat: MAIN.into(), text: "Go on.".into() });
    }
    walk.line = u64::MAX;
    walk.catch_up();
    let Walk { mut steps, needs, chats, retries, .. } = walk;
    let last = steps.last_mut().ok_or("its client sends no prompt and opens no thread")?;
    last.until = u64::MAX - 1;
    Ok(Script { client: client.into(), recording, steps, needs, chats, retries })
}

impl Walk {
    /// `asked` is the request, if `frame` is a response.
    fn frame(
        &mut self,
        said: &PairedFrame<'_>,
        frame: &Value,
        asked: &Value,
    ) -> Result<(), String> {
        let thread = thread_of(frame).or(thread_of(asked)).unwrap_or_default();
        match (said.from, &said.frame) {
            (Side::Client, Frame::Request { .. }) => {
                self.requested(said, &frame["params"], thread)?
            }
            (Side::Client, Frame::Response { .. }) => self.answered(said, frame)?,
            (Side::Server, Frame::Request { .. }) if said.method() == Method::ToolCall => {
                return Err("codex calls a tool that only the recorded client has".into());
            }
            (Side::Server, Frame::Request { method, .. }) => {
                let is_new = self.cards.with_id(&frame["id"]).all(|(_, own)| own != thread);
                if surface::is_wired(Direction::ServerRequest, method) && is_new {
                    // The history that has been looked at had no such card.
                    if !self.deferred.is_empty() {
                        self.catch_up();
                    }
                    self.cards.add(self.line, &frame["id"], thread);
                }
            }
            (Side::Server, Frame::Response { outcome: Ok(_), .. }) => match said.method().role() {
                Role::Input => drop(self.unaccepted.remove(thread)),
                _ if said.method() == Method::Compact && !self.running.contains(thread) => {
                    self.stop(self.line)
                }
                Role::Resume => self.resumed(thread, &frame["result"]["thread"]),
                _ => {}
            },
            (Side::Server, Frame::Response { outcome: Err(_), .. }) => {
                let aim = ["turnId", "expectedTurnId"]
                    .iter()
                    .find_map(|key| asked["params"][key].as_str());
                if !self.is_adopted
                    && aim.is_some_and(|turn| !self.names.0.values().any(|known| known == turn))
                {
                    return Err("its client aims at a turn that does not exist".into());
                }
            }
            (Side::Server, _) => self.notified(said.method(), &frame["params"], thread),
            _ => {}
        }
        Ok(())
    }

    fn requested(
        &mut self,
        said: &PairedFrame<'_>,
        params: &Value,
        thread: &str,
    ) -> Result<(), String> {
        let (verb, is_child) = (said.method(), self.parents.contains_key(thread));
        let is_known = self.chats.iter().any(|(_, own)| own == thread);
        match verb {
            Method::ThreadResume if is_child || is_known => {}
            Method::ThreadStart => {}
            _ if !verb.drives() => {}
            _ if is_child => return Err(format!("its client sends {verb} to a child")),
            Method::ThreadResume => {
                let chat = self.chat(thread);
                self.does(Action::Open { chat, thread: thread.into() })
            }
            Method::TurnStart | Method::TurnSteer => {
                let (chat, sent) = (self.chat(thread), input_text(&params["input"]));
                let typed = self
                    .typed
                    .iter()
                    .filter(|typed| sent.contains(*typed))
                    .max_by_key(|typed| typed.len());
                let text = typed.cloned().unwrap_or(sent);
                if text.trim().is_empty() {
                    return Err("its client sends input that has no text".into());
                } else if self.unaccepted.insert(thread.into(), text.clone()).as_ref()
                    == Some(&text)
                {
                    self.retries.insert(self.line);
                } else if self.running.contains(thread) {
                    self.does(Action::Steer { chat, text });
                } else {
                    self.does(Action::Send { chat, text });
                }
            }
            Method::TurnInterrupt | Method::Compact if is_known => {
                let chat = self.chat(thread);
                self.does(if verb == Method::Compact {
                    Action::Compact { chat }
                } else {
                    Action::Interrupt { chat }
                })
            }
            _ => return Err(format!("no action of a user sends {verb}")),
        }
        Ok(())
    }

    fn answered(&mut self, said: &PairedFrame<'_>, answer: &Value) -> Result<(), String> {
        let Some((line, thread)) = self.cards.with_id(&answer["id"]).next() else {
            let is_card = surface::is_wired(Direction::ServerRequest, said.method_name());
            return match !self.is_adopted && (said.request.is_none() || is_card) {
                true => Err("its client answers a request that is not open".into()),
                false => Ok(()),
            };
        };
        let root = self.root(thread).to_owned();
        if self.cards.before(line).any(|thread| self.root(thread) == root) {
            return Err("its client answers a card that is not the oldest".into());
        }
        self.cards.close(line);
        let (result, is_approval) = (&answer["result"], said.method().role() == Role::Decide);
        let word = result["decision"].as_str().or(result["action"].as_str());
        let with = match word {
            _ if approves(answer) || result["answers"].is_object() => Choice::Accept,
            Some("cancel" | "abort") => {
                return Err("its client cancels, and a driver only accepts or declines".into());
            }
            _ if is_approval && result.is_null() => {
                return Err("its client answers an approval with an error".into());
            }
            _ => Choice::Decline,
        };
        let chat = self.chat(&root);
        self.does(Action::Answer { chat, with });
        Ok(())
    }

    fn resumed(&mut self, thread: &str, snapshot: &Value) {
        let turns = snapshot["turns"].as_array().cloned().unwrap_or_default();
        match turns.last().is_some_and(|turn| turn["status"] == "inProgress") {
            true => self.running.insert(thread.into()),
            false => self.running.remove(thread),
        };
        let flags = snapshot["status"]["activeFlags"].as_array();
        let waits = snapshot["status"].is_null() || flags.is_some_and(|flags| !flags.is_empty());
        let gone = if waits { Vec::new() } else { self.cards.close_all_of(thread) };
        if let Some(step) = self.steps.last_mut() {
            step.withdrawn.extend(gone);
        }
        let chat = self.chats.iter().find(|(_, own)| own == thread).map(|(chat, _)| chat.clone());
        if let Some((step, chat)) = self.steps.last_mut().zip(chat) {
            step.history.push((chat, turns));
        }
    }

    fn notified(&mut self, verb: Method, params: &Value, thread: &str) {
        let (root, item) = (self.root(thread).to_owned(), &params["item"]);
        if matches!(
            verb,
            Method::TurnStarted
                | Method::ItemStarted
                | Method::ItemCompleted
                | Method::TurnCompleted
                | Method::Resolved
        ) {
            self.catch_up();
        }
        if verb == Method::ItemStarted
            && let Some((line, _)) = self.lure.take_if(|(_, own)| own == thread)
        {
            self.stop(line);
        }
        let is_lure = match verb {
            Method::StatusChanged => params["status"]["type"] != "active",
            Method::ItemCompleted => {
                item["type"] == "contextCompaction" || item["phase"] == "final_answer"
            }
            Method::TurnCompleted => root != thread,
            Method::Resolved => self.cards.with_id(&params["requestId"]).next().is_some(),
            _ => verb == Method::Error,
        };
        if is_lure && !self.is_rushed && self.running.contains(&root) {
            self.lure = Some((self.line, root.clone()));
        }
        match verb {
            Method::TurnStarted => drop(self.running.insert(thread.into())),
            Method::TurnCompleted => {
                self.running.remove(thread);
                self.lure.take_if(|(_, own)| own == thread);
                self.cards.close_all_of(thread);
            }
            Method::Resolved => {
                let lines =
                    Vec::from_iter(self.cards.with_id(&params["requestId"]).map(|(line, _)| line));
                lines.into_iter().for_each(|line| drop(self.cards.close(line)));
            }
            _ => {}
        }
        for child in children_of(item)
            .filter(|child| *child != root && self.chats.iter().all(|(_, own)| own != child))
        {
            self.parents.entry(child.into()).or_insert(thread.into());
        }
    }

    fn broke(&mut self, how: &Body<'_>, is_racy: bool) -> Result<(), String> {
        if self.steps.is_empty() {
            return Err("the server goes before the user has done anything".into());
        }
        let exit =
            if let Body::Exit { code, signal } = *how { Some(Exit { code, signal }) } else { None };
        self.needs.extend(exit.is_none().then_some(AppCapability::Socket));
        self.begin(Event::Break(self.line, exit));
        if let [.., before, _] = &mut self.steps[..] {
            before.is_hurried = is_racy && before.expects.is_empty();
        }
        if exit.is_some() {
            self.running.clear();
            self.cards = OpenCards::default();
        }
        Ok(())
    }

    fn does(&mut self, action: Action) {
        let is_return = matches!(action, Action::Reconnect | Action::Open { .. });
        self.needs.extend(action.needs());
        self.begin(Event::Action(action));
        self.is_catching_up = is_return;
    }

    fn begin(&mut self, happening: Event) {
        self.catch_up();
        // An app with no cards would have accepted by now.
        if !self.cards.is_empty() && !matches!(happening, Event::Action(Action::Answer { .. })) {
            self.needs.insert(AppCapability::Cards);
        }
        self.lure = None;
        // A step that has just been opened, and in which nothing was said, would only repeat a look.
        self.steps.pop_if(|step| step.opening.is_none() && step.until == self.line - 1);
        if let Some(step) = self.steps.last_mut() {
            step.until = self.line - 1;
        }
        self.steps.push(ScriptStep { opening: Some(happening), ..ScriptStep::default() });
    }

    fn expects(&mut self, expect: &Expect) {
        if self.is_catching_up {
            // Only the last is about all that the recorded client fetched.
            self.deferred = vec![expect.clone()];
        } else if !self.steps.is_empty() {
            self.steps.pop_if(|step| step.opening.is_none() && step.until == self.line - 1);
            self.steps.last_mut().into_iter().for_each(|step| step.expects.push(expect.clone()));
            self.stop(self.line);
        }
    }

    /// History has been fetched, and the session goes on with this line.
    fn catch_up(&mut self) {
        if std::mem::take(&mut self.is_catching_up)
            && let Some(step) = self.steps.last_mut()
        {
            step.expects.append(&mut self.deferred);
            self.stop(self.line - 1);
        }
    }

    /// Ends the step at `line`. Until the next one ends, its `until` is where it began.
    fn stop(&mut self, line: u64) {
        if let Some(step) = self.steps.last_mut().filter(|step| step.until < line) {
            step.until = line;
            self.steps.push(ScriptStep { until: line, ..ScriptStep::default() });
        }
    }

    fn root<'a>(&'a self, thread: &'a str) -> &'a str {
        let line = std::iter::successors(Some(thread), |thread| {
            self.parents.get(*thread).map(String::as_str)
        });
        line.take(self.parents.len() + 1).last().unwrap_or(thread)
    }

    /// The chat of a root, which goes by the scenario's name for it.
    fn chat(&mut self, thread: &str) -> String {
        if self.chats.iter().all(|(_, own)| own != thread) {
            let named =
                self.names.0.iter().find(|(_, id)| *id == thread).map(|(name, _)| name.clone());
            let name = named.unwrap_or(format!("chat-{}", self.chats.len() + 1));
            self.chats.push((name, thread.into()));
        }
        self.chats
            .iter()
            .find(|(_, own)| own == thread)
            .map(|(chat, _)| chat.clone())
            .unwrap_or_default()
    }
}
