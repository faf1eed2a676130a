//! One transform, on the frames of one connection.

use codex_projection::{Body, Side};
use serde_json::{Value, json};

use super::frame::{Frame, Kind};
use crate::case::transform::{self, Transform};
use crate::case::{Pattern, frame_text};
use crate::protocol::{Method, Names};

/// What comes of a frame of the client.
#[derive(Default)]
pub struct Passed {
    pub to_codex: Option<Frame>,
    pub to_client: Vec<Frame>,
}

#[derive(Clone)]
pub struct Stage {
    pub transform: Transform,
    /// How many frames its pattern has matched, and how many the `frame` of a `move`.
    matches: [usize; 2],
    frames_seen: i64,
    pub has_fired: bool,
    /// It passes nothing more of codex's.
    pub is_muting: bool,
    /// The frame that a `move` has taken out.
    moved: Option<Frame>,
    /// What waits for that frame, or for the answers to inserted requests.
    delayed: Option<Vec<Frame>>,
    /// The ids of the requests that it has inserted, and of those whose answers it waits for.
    inserted: Vec<Value>,
    awaited: Vec<Value>,
    /// The id that a `renumber` is to give, in place of its own.
    pub new_id: Option<Value>,
    /// Codex's id for a renumbered request, and the client's.
    renumbered: Option<[Value; 2]>,
}

impl Stage {
    pub fn new(transform: Transform) -> Self {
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
            new_id: None,
            renumbered: None,
        }
    }

    /// For another connection, which is owed nothing.
    pub fn forget_frames(&mut self) {
        self.moved = None;
        self.delayed = None;
        self.inserted.clear();
        self.awaited.clear();
    }

    pub fn follows_a_request(&self) -> bool {
        matches!(&self.transform, Transform::Exit { after, .. } | Transform::Silence { after } if after.sent.is_some())
    }

    /// As if it had come to its frame.
    pub fn mute(&mut self) {
        self.is_muting = true;
        self.has_fired = true;
        self.matches[0] = self.matches[0].max(1);
    }

    pub fn take_codexs(&mut self, mut frame: Frame, names: &Names) -> Vec<Frame> {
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

    pub fn take_clients(&mut self, mut frame: Frame, names: &Names) -> Passed {
        if frame.kind == Kind::Response {
            let id = frame.json["id"].clone();
            if self.inserted.contains(&id) {
                return Passed { to_codex: None, to_client: self.take_answer(&id) };
            }
            if let Some([codexs, clients]) = &self.renumbered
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
            // A list of models or skills is in no recording, and may have the text by chance.
            Transform::Replace { .. } if frame.is_optional_result() => {}
            Transform::Replace { text, with } if frame.has_text(text) => {
                frame.change(|record| transform::replace_in(record, text, &with.expand()));
                self.has_fired = true;
            }
            // A frame that stands in for the recorded one may lack the place.
            Transform::Edit { set, remove, .. } if is_selected => frame.change(|record| {
                record.edit(|json| {
                    for (pointer, value) in set {
                        transform::put(json, pointer, names.expand(value.clone()));
                    }
                    for pointer in remove {
                        transform::take_out(json, pointer);
                    }
                })
            }),
            Transform::Renumber { id, .. } => {
                if is_selected {
                    let new = self.new_id.as_ref().unwrap_or(id).clone();
                    self.renumbered = Some([frame.json["id"].clone(), new]);
                }
                if let Some([codexs, clients]) = &self.renumbered {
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
