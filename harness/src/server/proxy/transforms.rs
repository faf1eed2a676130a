//! Applies a scenario's `derive` to frames as they come. `case/transform.rs` does the same to a recording.
//!
//! Each transform is a stage. Codex's frames go through the stages in order, and the client's in reverse.

use std::collections::BTreeMap;

use serde_json::Value;

use super::frame::{Frame, Kind};
use super::goal::landmark;
use super::stage::{Passed, Stage};
use crate::case::Transform;
use crate::platform::process::Exit;
use crate::protocol::Names;

pub struct Transforms {
    /// By connection. A client that listens on two is sent the same changes on both.
    chains: BTreeMap<u32, Chain>,
    /// That of the connection that closed last, from which the next one goes on.
    latest: Chain,
    /// The ids of the recorded client's requests.
    recorded_ids: Vec<Value>,
}

#[derive(Clone)]
struct Chain {
    stages: Vec<Stage>,
    latest_input_id: Option<Value>,
    /// Whether its connection has been told of a turn.
    is_subscribed: bool,
}

impl Transforms {
    pub fn new(transforms: Vec<Transform>, recorded_ids: Vec<Value>) -> Self {
        let stages = transforms.into_iter().map(Stage::new).collect();
        let latest = Chain { stages, latest_input_id: None, is_subscribed: false };
        Self { chains: BTreeMap::new(), latest, recorded_ids }
    }

    /// Why it cannot be applied to a live stream.
    pub fn why_not(transform: &Transform) -> Option<&'static str> {
        match transform {
            Transform::Interleave(_) => Some("it shuffles frames that codex has yet to send"),
            Transform::ServerOnly => Some("it leaves out what the client sends"),
            Transform::Edit { at: pattern, .. } | Transform::Drop(pattern)
                if pattern.sent.is_some() =>
            {
                Some("it changes what the client sends")
            }
            _ => None,
        }
    }

    pub fn open(&mut self, conn: u32) {
        let mut chain = self.chains.values().next_back().unwrap_or(&self.latest).clone();
        chain.is_subscribed = false;
        chain.stages.iter_mut().for_each(Stage::forget_frames);
        self.chains.insert(conn, chain);
    }

    pub fn close(&mut self, conn: u32) {
        let fired = |chain: &Chain| chain.stages.iter().filter(|stage| stage.has_fired).count();
        if let Some(chain) =
            self.chains.remove(&conn).filter(|chain| fired(chain) >= fired(&self.latest))
        {
            self.latest = chain;
        }
    }

    pub fn pass_to_client(&mut self, frame: Frame, names: &Names) -> Vec<Frame> {
        let Some(chain) = self.chains.get_mut(&frame.conn()) else { return Vec::new() };
        chain.is_subscribed |= !frame.is_aside && landmark(&frame).is_some();
        chain.pass_down(0, vec![frame], names, &self.recorded_ids)
    }

    pub fn pass_to_codex(&mut self, frame: Frame, names: &Names) -> Passed {
        let conn = frame.conn();
        let mut passed = Passed::default();
        for (own, chain) in &mut self.chains {
            // As with codex's own requests, an answer on any connection settles an inserted one.
            if *own == conn || frame.kind == Kind::Response {
                let Passed { to_codex, to_client } =
                    chain.pass_up(frame.clone(), names, &self.recorded_ids);
                passed.to_client.extend(to_client);
                if *own == conn {
                    passed.to_codex = to_codex;
                }
            }
        }
        self.mute_alike(conn);
        passed
    }

    /// Whether the session has had no frame for any of them.
    pub fn are_all_unused(&self) -> bool {
        let mut stages = self.chains.values().chain([&self.latest]).flat_map(|chain| &chain.stages);
        !self.latest.stages.is_empty() && stages.all(|stage| !stage.has_fired)
    }

    pub fn is_silent(&self) -> bool {
        self.muting().any(|transform| matches!(transform, Transform::Silence { .. }))
    }

    /// How the server is to exit, once the frame for that has passed.
    pub fn due_exit(&self) -> Option<Exit> {
        self.muting().find_map(|transform| match transform {
            Transform::Exit { code, .. } => Some(Exit::with(*code)),
            _ => None,
        })
    }

    /// The next server speaks again.
    pub fn take_death(&mut self) {
        for stage in &mut self.latest.stages {
            stage.is_muting &= !matches!(stage.transform, Transform::Exit { .. });
        }
    }

    /// Those that have come to their frame on each connection that hears the turn.
    fn muting(&self) -> impl Iterator<Item = &Transform> {
        let is_muting = |index: &usize| {
            let is_muted = |chain: &Chain| chain.stages[*index].is_muting;
            self.chains.values().chain([&self.latest]).any(is_muted)
                && self.chains.values().all(|chain| is_muted(chain) || !chain.is_subscribed)
        };
        (0..self.latest.stages.len())
            .filter(is_muting)
            .map(|index| &self.latest.stages[index].transform)
    }

    /// A request is on one connection only, and the server that stops after it stops for all.
    fn mute_alike(&mut self, conn: u32) {
        let Some(chain) = self.chains.get(&conn) else { return };
        let muted = chain
            .stages
            .iter()
            .enumerate()
            .filter(|(_, stage)| stage.is_muting && stage.follows_a_request());
        for index in Vec::from_iter(muted.map(|(index, _)| index)) {
            for chain in self.chains.values_mut() {
                chain.stages[index].mute();
            }
        }
    }
}

impl Chain {
    fn pass_up(&mut self, frame: Frame, names: &Names, recorded_ids: &[Value]) -> Passed {
        if frame.is_input() && frame.kind == Kind::Request && !frame.is_aside {
            self.latest_input_id = Some(frame.json["id"].clone());
        }
        let mut passed = Passed { to_codex: Some(frame), to_client: Vec::new() };
        for index in (0..self.stages.len()).rev() {
            let Some(frame) = passed.to_codex.take() else { break };
            let Passed { to_codex, to_client } = self.stages[index].take_clients(frame, names);
            passed.to_codex = to_codex;
            passed.to_client.extend(self.pass_down(index + 1, to_client, names, recorded_ids));
        }
        passed
    }

    fn pass_down(
        &mut self,
        first: usize,
        mut frames: Vec<Frame>,
        names: &Names,
        recorded_ids: &[Value],
    ) -> Vec<Frame> {
        for stage in &mut self.stages[first..] {
            // The point of such an id is that it is the client's own.
            if let Transform::Renumber { id, .. } = &stage.transform
                && recorded_ids.contains(id)
            {
                stage.new_id.clone_from(&self.latest_input_id);
            }
            frames = frames.into_iter().flat_map(|frame| stage.take_codexs(frame, names)).collect();
        }
        frames
    }
}
