//! Answers a valid request that no recording has: as codex did in the survey, or else from the schema.

use codex_projection::surface::Direction;
use serde_json::{Value, json};

use super::cursor::Pending;
use super::echo::Echo;
use super::history;
use super::plan::{Act, Notice};
use super::player::Player;
use crate::codex::param_site;
use crate::codex::schema::Sampler;
use crate::codex::survey::RequestRules;
use crate::protocol::payload::{each_string, walk};
use crate::protocol::{Method, Role};

const NO_TURN: &str = "codex-conform: the recording has no turn for this";

impl Player {
    /// The frames to send, of which one is the response. None if that would take a model.
    pub(super) fn improvise(
        &mut self,
        request: &Pending,
        home: Option<usize>,
    ) -> Option<Vec<Value>> {
        let mut params = request.params.clone();
        home.iter().for_each(|at| self.decks[*at].echo.unname(&mut params));
        let thread = params["threadId"].as_str().unwrap_or_default();
        let running = home
            .filter(|_| request.verb.drives())
            .and_then(|at| history::running_turn(self.decks[at].played(), thread));
        match (request.verb, home.zip(running)) {
            (Method::TurnInterrupt, Some((at, turn))) => {
                return Some(self.cut_short(at, thread, &turn));
            }
            (Method::TurnInterrupt, None) => return Some(vec![json!({ "id": 0, "result": {} })]),
            (Method::ThreadStart | Method::TurnSteer, _) => return None,
            (verb, Some(_)) if verb.starts_turn() => return None,
            _ => {}
        }

        let manners = RequestRules::nearest(&self.playbook.version);
        let habits = manners.survey.methods.get(&request.method)?;
        if let Some((least, error)) = &habits.too_little
            && params
                .as_object()
                .into_iter()
                .flatten()
                .all(|(key, value)| value.is_null() || least.contains(key))
        {
            return Some(vec![json!({ "id": 0, "error": error })]);
        }
        let is_made_up =
            |text: &Value| text.as_str().is_some_and(|text| self.handles.contains(text));
        let names_own = params
            .as_object()
            .into_iter()
            .flatten()
            .any(|(key, value)| key != "threadId" && is_made_up(value));
        let is_archived = home.is_some_and(|at| self.decks[at].is_archived);
        let example = habits.example.as_ref().filter(|(asked, frames)| {
            // A refusal is for want of something that the survey lacked, and that this client may have made.
            let refusal = frames.iter().find_map(|frame| frame["error"]["message"].as_str());
            asked["type"] == params["type"]
                && refusal.is_none_or(|why| {
                    variants(asked) == variants(&params)
                        && !names_own
                        && !is_archived
                        && !why.starts_with("Invalid request")
                })
        });
        let mut frames = match example {
            Some((asked, frames)) => self.adapted(asked, frames, request),
            None => vec![json!({ "id": 0, "result": plausible(manners, request) })],
        };
        for result in frames.iter_mut().filter_map(|frame| frame.get_mut("result")) {
            if let Some((at, shown)) = home.zip(result.get_mut("thread")) {
                self.show_thread(at, request, &params, shown)?;
            }
        }
        Some(frames)
    }

    /// The survey's frames, with this request's words and ids. A turn in them is one that failed.
    fn adapted(&mut self, asked: &Value, frames: &[Value], request: &Pending) -> Vec<Value> {
        self.improvised += 1;
        let mut echo = Echo::default();
        if request.verb.role() == Role::Input {
            echo.input(asked, &request.params);
        }
        let has_turn = frames.iter().any(|frame| Method::of_frame(frame) == Method::TurnCompleted);
        let fresh = format!("{:08x}-0000-7", 0x1a00_0000 + self.improvised);
        let adapt = |frame: &Value| {
            let mut frame = frame.clone();
            each_string(&mut frame, &mut |text| match (
                &request.params["threadId"],
                asked["threadId"] == **text,
            ) {
                (Value::String(own), true) => text.clone_from(own),
                _ => *text = text.replace("00000000-0000-7", &fresh),
            });
            walk(&mut frame, &mut |value| {
                for (key, member) in value.as_object_mut().into_iter().flatten() {
                    match request.params.get(key) {
                        Some(own) if key != "input" && asked.get(key) == Some(member) => {
                            member.clone_from(own)
                        }
                        _ if key == "error" && has_turn && member.is_object() => {
                            member["message"] = NO_TURN.into()
                        }
                        _ => {}
                    }
                }
            });
            echo.applied(frame)
        };
        frames.iter().map(adapt).collect()
    }

    /// Puts the client's own thread in place of the survey's. A fork of it gets a deck.
    fn show_thread(
        &mut self,
        at: usize,
        request: &Pending,
        params: &Value,
        shown: &mut Value,
    ) -> Option<()> {
        let (deck, asked) =
            (&self.decks[at], json!({ "threadId": params["threadId"], "includeTurns": true }));
        let read =
            history::result(Method::ThreadRead, &asked, deck.track.opening()?, deck.played());
        let mut own = deck.echo.applied(read)["thread"].take();
        let turns = own["turns"].as_array_mut()?;
        turns.truncate(
            turns.len().saturating_sub(params["numTurns"].as_u64().unwrap_or(0) as usize),
        );
        if request.verb == Method::ThreadFork {
            let fork = self.add_side_deck(self.side_track())?;
            let deck = &mut self.decks[fork];
            (deck.cursor, deck.is_open, deck.has_input) = (deck.track.cues.len(), true, true);
            (own["forkedFromId"], own["id"]) = (own["id"].take(), json!(deck.root()));
        }
        *shown = own;
        Some(())
    }

    /// Interrupts a turn that the recording lets run. For a root, the replay goes on after that turn.
    fn cut_short(&mut self, at: usize, thread: &str, turn: &str) -> Vec<Value> {
        let deck = &mut self.decks[at];
        let (live, turn) = (deck.echo.live_id(thread), deck.echo.live_id(turn));
        let turn = json!({ "id": turn, "items": [], "status": "interrupted", "error": null });
        let notice = |verb: Method, key: &str, value| json!({ "method": verb.name(), "params": { "threadId": live, key: value } });
        let mut frames = vec![
            json!({ "id": 0, "result": {} }),
            notice(Method::StatusChanged, "status", json!({ "type": "idle" })),
            notice(Method::TurnCompleted, "turn", turn),
        ];
        if thread == deck.track.threads[0] {
            let open = deck.asks.iter().filter(|(_, asked)| asked.answer.is_none());
            frames.extend(open.map(|(id, _)| notice(Method::Resolved, "requestId", json!(id))));
            let mut ahead = deck.track.cues[deck.cursor..].iter();
            let end = ahead
                .position(|cue| matches!(cue.act, Act::Notify { kind: Notice::Completed, .. }));
            (deck.cursor, deck.turn_is_open) =
                (end.map_or(deck.track.cues.len(), |end| deck.cursor + end + 1), false);
        }
        frames
    }

    /// Notes what an accepted request has done to the client's thread, and the names that it made up.
    pub(super) fn remember(&mut self, request: &Pending, home: Option<usize>) {
        let texts = request
            .params
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| param_site::kind(value) != "path");
        self.handles.extend(
            texts
                .filter(|(key, _)| key.ends_with("Id") || key.ends_with("Handle"))
                .filter_map(|(_, value)| value.as_str().map(str::to_owned)),
        );
        if let Some(deck) = home.map(|at| &mut self.decks[at]) {
            if request.verb == Method::SetName {
                deck.name = request.params["name"].as_str().map(Into::into);
            }
            deck.is_deleted |= request.verb == Method::Delete;
            deck.is_archived = request.verb == Method::Archive
                || (deck.is_archived && request.verb != Method::Unarchive);
        }
    }
}

/// The least result that the schema allows, in the variant that the request has.
fn plausible(manners: &RequestRules, request: &Pending) -> Value {
    let mut methods = manners.schema.methods().into_iter();
    let method = methods.find(|method| {
        method.direction == Direction::ClientRequest && method.name == request.method
    });
    let Some(result) = method.and_then(|method| method.result) else { return json!({}) };
    let sampler = Sampler { schema: manners.schema, path: "/scratch/work", fills_lists: false };
    let mut variants =
        sampler.places(&result).into_iter().filter(|(pointer, _)| pointer.is_empty());
    let namesake = variants.find(|(_, variant)| {
        variant["type"].is_string() && variant["type"] == request.params["type"]
    });
    namesake.map_or_else(|| sampler.least(&result), |(_, variant)| variant)
}

/// The tag of each variant in `params`.
fn variants(params: &Value) -> Vec<Value> {
    let mut tags = Vec::new();
    walk(&mut params.clone(), &mut |value| tags.extend(value.get("type").cloned()));
    tags
}
