//! Applies a scenario's `derive` to frames as they come. `case/transform.rs` does the same to a recording.
//!
//! Each transform is a stage. Codex's frames go through the stages in order, and the client's in reverse.

use codex_projection::{Body, Side};
use serde_json::{Value, json};

use super::frame::{Frame, Kind};
use crate::case::transform::{self, Transform};
use crate::case::{Pattern, frame_text};
use crate::platform::process::Exit;
use crate::protocol::{Method, Names};

pub struct Transforms {
    stages: Vec<Stage>,
    /// The ids of the recorded client's requests.
    recorded_ids: Vec<Value>,
    latest_input_id: Option<Value>,
}

/// What comes of a frame of the client.
#[derive(Default)]
pub struct Passed {
    pub to_codex: Option<Frame>,
    pub to_client: Vec<Frame>,
}

struct Stage {
    transform: Transform,
    /// How many frames its pattern has matched, and how many the `frame` of a `move`.
    matches: [usize; 2],
    frames_seen: i64,
    has_fired: bool,
    /// It passes nothing more of codex's.
    is_muting: bool,
    /// The frame that a `move` has taken out.
    moved: Option<Frame>,
    /// What waits for that frame, or for the answers to inserted requests.
    delayed: Option<Vec<Frame>>,
    /// The ids of the requests that it has inserted, and of those whose answers it waits for.
    inserted: Vec<Value>,
    awaited: Vec<Value>,
    /// Codex's id for a renumbered request, and the client's.
    renumbered: Option<[Value; 2]>,
}

impl Transforms {
    pub fn new(transforms: Vec<Transform>, recorded_ids: Vec<Value>) -> Self {
        let stages = transforms.into_iter().map(Stage::new).collect();
        Self { stages, recorded_ids, latest_input_id: None }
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

    pub fn pass_to_client(&mut self, frame: Frame, names: &Names) -> Vec<Frame> {
        self.pass_down(0, vec![frame], names)
    }

    pub fn pass_to_codex(&mut self, frame: Frame, names: &Names) -> Passed {
        if frame.is_input() && frame.kind == Kind::Request && !frame.is_aside {
            self.latest_input_id = Some(frame.json["id"].clone());
        }
        let mut passed = Passed { to_codex: Some(frame), to_client: Vec::new() };
        for index in (0..self.stages.len()).rev() {
            let Some(frame) = passed.to_codex.take() else { break };
            let Passed { to_codex, to_client } = self.stages[index].take_clients(frame, names);
            passed.to_codex = to_codex;
            passed.to_client.extend(self.pass_down(index + 1, to_client, names));
        }
        passed
    }

    /// Whether the session has had no frame for any of them.
    pub fn are_all_unused(&self) -> bool {
        !self.stages.is_empty() && self.stages.iter().all(|stage| !stage.has_fired)
    }

    pub fn is_silent(&self) -> bool {
        let is_silence = |stage: &&Stage| matches!(stage.transform, Transform::Silence { .. });
        self.stages.iter().filter(is_silence).any(|stage| stage.is_muting)
    }

    /// How the server is to exit, once the frame for that has passed.
    pub fn due_exit(&self) -> Option<Exit> {
        self.stages.iter().find_map(|stage| match stage.transform {
            Transform::Exit { code, .. } if stage.is_muting => Some(Exit::with(code)),
            _ => None,
        })
    }

    /// The next server speaks again, and owes nothing of the last one's.
    pub fn take_death(&mut self) {
        for stage in &mut self.stages {
            stage.is_muting &= !matches!(stage.transform, Transform::Exit { .. });
            stage.moved = None;
            stage.delayed = None;
            stage.inserted.clear();
            stage.awaited.clear();
            stage.renumbered = None;
        }
    }

    fn pass_down(&mut self, first: usize, mut frames: Vec<Frame>, names: &Names) -> Vec<Frame> {
        for stage in &mut self.stages[first..] {
            // The point of such an id is that it is the client's own.
            if let Transform::Renumber { id, .. } = &stage.transform
                && self.recorded_ids.contains(id)
                && !stage.has_fired
                && let Some(own) = &self.latest_input_id
            {
                stage.renumbered = Some([Value::Null, own.clone()]);
            }
            frames = frames.into_iter().flat_map(|frame| stage.take_codexs(frame, names)).collect();
        }
        frames
    }
}

impl Stage {
    fn new(transform: Transform) -> Self {
        // These need no frame of the server: the case's script times a request of the client.
        let has_fired = match &transform {
            Transform::Deliver(_) => true,
            Transform::Move { frame, .. } => frame.sent.is_some(),
            _ => false,
        };
        Self {
            transform,
            matches: [0; 2],
            frames_seen: 0,
            has_fired,
            is_muting: false,
            moved: None,
            delayed: None,
            inserted: Vec::new(),
            awaited: Vec::new(),
            renumbered: None,
        }
    }

    fn take_codexs(&mut self, mut frame: Frame, names: &Names) -> Vec<Frame> {
        if self.is_muting {
            return Vec::new();
        }
        if let Transform::Move { frame: pattern, .. } = &self.transform
            && selects(pattern, Some(1), &mut self.matches[1], &frame, names)
        {
            self.has_fired = true;
            return match self.delayed.take() {
                Some(delayed) => [vec![frame], delayed].concat(),
                None => {
                    self.moved = Some(frame);
                    Vec::new()
                }
            };
        }
        if let Some(delayed) = &mut self.delayed
            && !frame.is_aside
            && frame.kind != Kind::Response
        {
            delayed.push(frame);
            return Vec::new();
        }
        let is_selected = self.selects(&frame, names);
        if is_selected && matches!(self.transform, Transform::Drop(_)) {
            return Vec::new();
        }
        self.change(&mut frame, is_selected, names);
        let following = if is_selected { self.follow(&frame, names) } else { Vec::new() };
        [frame].into_iter().chain(following).collect()
    }

    fn take_clients(&mut self, mut frame: Frame, names: &Names) -> Passed {
        if frame.kind == Kind::Response {
            let id = frame.json["id"].clone();
            if self.inserted.contains(&id) {
                return Passed { to_codex: None, to_client: self.take_answer(&id) };
            }
            if let Some([codexs, clients]) = &self.renumbered
                && self.has_fired
                && id == *clients
            {
                frame.change(|record| record.edit(|json| json["id"] = codexs.clone()));
            }
        }
        if !self.selects(&frame, names) {
            return Passed { to_codex: Some(frame), to_client: Vec::new() };
        }
        if let Transform::Refuse { error, .. } = &self.transform {
            let refusal = json!({ "id": frame.json["id"], "error": error });
            let refusal = Frame { subject: frame.subject.clone(), ..beside(&frame, &refusal) };
            return Passed { to_codex: None, to_client: vec![refusal] };
        }
        Passed { to_client: self.follow(&frame, names), to_codex: Some(frame) }
    }

    fn selects(&mut self, frame: &Frame, names: &Names) -> bool {
        let (pattern, usual_nth) = match &self.transform {
            Transform::Edit { at: pattern, .. } | Transform::Drop(pattern) => (pattern, None),
            Transform::Move { frame, .. } if frame.sent.is_some() => return false,
            Transform::Insert { after: pattern, .. }
            | Transform::Move { after: pattern, .. }
            | Transform::Exit { after: pattern, .. }
            | Transform::Silence { after: pattern }
            | Transform::Renumber { request: pattern, .. }
            | Transform::Refuse { request: pattern, .. } => (pattern, Some(1)),
            _ => return false,
        };
        let is_selected = selects(pattern, usual_nth, &mut self.matches[0], frame, names);
        self.has_fired |= is_selected;
        is_selected
    }

    fn change(&mut self, frame: &mut Frame, is_selected: bool, names: &Names) {
        self.frames_seen += 1;
        match &self.transform {
            Transform::EqualTimes | Transform::BackwardTimes => {
                let goes_back = matches!(self.transform, Transform::BackwardTimes);
                let offset_ms = if goes_back { -self.frames_seen } else { 0 };
                frame.change(|record| transform::retime_record(record, offset_ms));
                self.has_fired = true;
            }
            Transform::Replace { text, with } if frame.has_text(text) => {
                frame.change(|record| transform::replace_in(record, text, &with.expand()));
                self.has_fired = true;
            }
            // A frame that stands in for the recorded one may lack the place.
            Transform::Edit { set, .. } if is_selected => frame.change(|record| {
                record.edit(|json| {
                    for (pointer, value) in set {
                        transform::put(json, pointer, names.expand(value.clone()));
                    }
                })
            }),
            Transform::Renumber { id, .. } => {
                if is_selected {
                    let new = self.renumbered.take().map_or(id.clone(), |[_, own]| own);
                    self.renumbered = Some([frame.json["id"].clone(), new]);
                }
                if let Some([codexs, clients]) = &self.renumbered
                    && self.has_fired
                {
                    renumber(frame, codexs, clients);
                }
            }
            _ => {}
        }
    }

    /// Does what comes after the selected frame, and returns the frames that follow it.
    fn follow(&mut self, selected: &Frame, names: &Names) -> Vec<Frame> {
        match &self.transform {
            Transform::Exit { .. } | Transform::Silence { .. } => self.is_muting = true,
            Transform::Move { .. } if self.moved.is_some() => {
                return self.moved.take().into_iter().collect();
            }
            Transform::Move { .. } if self.matches[1] == 0 => self.delayed = Some(Vec::new()),
            Transform::Insert { server, client, stderr, times, .. } => {
                let frames = server.iter().map(|one| beside(selected, &names.expand(one.clone())));
                let lines =
                    stderr.iter().map(|line| Body::Stderr(line.expand().into_bytes().into()));
                let new = Vec::from_iter(
                    frames.chain(lines.map(|line| Frame::new(selected.conn(), line))),
                );
                let requests = new.iter().filter(|frame| frame.kind == Kind::Request);
                self.inserted = requests.map(|request| request.json["id"].clone()).collect();
                let answers = client.iter().map(|answer| answer["id"].clone());
                self.awaited = answers.filter(|id| self.inserted.contains(id)).collect();
                if !self.awaited.is_empty() {
                    self.delayed = Some(Vec::new());
                }
                return std::iter::repeat_n(new, times.unwrap_or(1).into()).flatten().collect();
            }
            _ => {}
        }
        Vec::new()
    }

    /// Returns the frames that have waited for it.
    fn take_answer(&mut self, id: &Value) -> Vec<Frame> {
        self.inserted.retain(|own| own != id);
        self.awaited.retain(|own| own != id);
        if self.awaited.is_empty() { self.delayed.take().unwrap_or_default() } else { Vec::new() }
    }
}

/// With no `nth`, of the pattern or `usual_nth`, it selects each frame that matches.
fn selects(
    pattern: &Pattern,
    usual_nth: Option<usize>,
    matches: &mut usize,
    frame: &Frame,
    names: &Names,
) -> bool {
    if !frame.matches(pattern, names) {
        return false;
    }
    *matches += 1;
    pattern.nth.or(usual_nth).is_none_or(|nth| nth == *matches)
}

/// A frame of the server on the same connection.
fn beside(frame: &Frame, new: &Value) -> Frame {
    Frame::new(frame.conn(), Body::frame(Side::Server, frame_text(new)))
}

fn renumber(frame: &mut Frame, old: &Value, new: &Value) {
    let pointer = match frame.kind {
        Kind::Request => "/id",
        _ if frame.method() == Method::Resolved => "/params/requestId",
        _ => return,
    };
    if frame.json.pointer(pointer) == Some(old) {
        frame.change(|record| record.edit(|json| _ = transform::put(json, pointer, new.clone())));
    }
}
