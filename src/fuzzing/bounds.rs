//! Each of the library's limits, from just inside to well past it.
//!
//! The numbers are those of `docs/limits.md`. They are spelt again here, so that a changed constant
//! is a finding too.

use std::sync::LazyLock;

use arbitrary::Arbitrary;
use serde_json::json;

use super::{Check, Plan, PlanStep, Word};
use crate::{
    Body, Event, Reason, Record, Reducer, Side,
    recording::{Decoder, Problem},
    surface::PINNED_VERSION,
    wire::{Line, LineSplitter, MAX_FRAME_BYTES},
};

const FRAME_BYTES: usize = 64 << 20;
const LINE_BYTES: usize = 96 << 20;
const LEVELS: usize = 127;
const HELD_FRAMES: usize = 4096;
const HELD_BYTES: usize = 16 << 20;
const NAMES: usize = 256;
const NAME_CHARS: usize = 200;
const PLAN_STEPS: usize = 500;

/// A limit, and how it is approached.
#[derive(Arbitrary, Debug)]
pub struct Bounds {
    limit: Limit,
    /// How far past the limit to go.
    excess: i8,
    /// Chooses among the ways to get there.
    way: u8,
}

#[derive(Arbitrary, Debug)]
enum Limit {
    FrameBytes,
    LineBytes,
    Levels,
    HeldFrames,
    HeldBytes,
    Names,
    NameChars,
    PlanSteps,
}

/// Seeds for an input that is a variant, an excess and a way: each of `limits` variants, at its limit
/// and just past it.
pub fn seeds(limits: u32) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for limit in 0..limits {
        // `arbitrary` takes a variant by a number's share of its range.
        let variant = (u32::MAX / limits * limit + limits).to_le_bytes();
        seeds.extend([[0, 0], [1, 1], [1, 2]].map(|rest| [&variant[..], &rest].concat()));
    }
    seeds
}

impl Check for Bounds {
    const MAX_BYTES: usize = 6;

    fn seeds() -> Vec<Vec<u8>> {
        seeds(8)
    }

    fn check(&self) {
        let near = |limit: usize| limit.saturating_add_signed(self.excess.into());
        let way = usize::from(self.way);
        match self.limit {
            Limit::FrameBytes => check_frame(near(FRAME_BYTES), way),
            Limit::LineBytes => check_line(near(LINE_BYTES), way),
            Limit::Levels => check_levels(near(LEVELS).max(2), way),
            Limit::HeldFrames => check_held(&vec![200; near(HELD_FRAMES)], way),
            Limit::HeldBytes => {
                let mut sizes = vec![HELD_BYTES / 8; 7];
                sizes.push(near(HELD_BYTES / 8));
                check_held(&sizes, way);
            }
            Limit::Names => check_names(near(NAMES), 10, way),
            Limit::NameChars => check_names(1, near(NAME_CHARS), way),
            Limit::PlanSteps => check_plan(near(PLAN_STEPS)),
        }
    }
}

/// A line with no end, whole or in pieces of some MiB.
fn chunks(length: usize, way: usize) -> impl Iterator<Item = &'static [u8]> {
    static FILLER: LazyLock<Vec<u8>> = LazyLock::new(|| vec![b'x'; LINE_BYTES + 128]);
    FILLER[..length].chunks(if way == 0 { length } else { way << 20 })
}

fn check_frame(length: usize, way: usize) {
    let mut splitter = LineSplitter::new(MAX_FRAME_BYTES);
    let mut lines = Vec::new();
    for chunk in chunks(length, way).chain([&b"\nnext\n"[..]]) {
        splitter.feed(chunk, |line| match line {
            Line::Whole(bytes) => lines.push((bytes.len(), true)),
            Line::Oversized(length) => lines.push((length as usize, false)),
        });
    }
    assert_eq!(lines, [(length, length <= FRAME_BYTES), (4, true)], "WIRE-1: a long frame");
}

/// A line that is too long is refused before it ends.
fn check_line(length: usize, way: usize) {
    let mut decoder = Decoder::new();
    let read = chunks(length, way).try_for_each(|chunk| decoder.feed(chunk, |_| {}));
    let expected = if length > LINE_BYTES { Err(Problem::TooLong) } else { Ok(()) };
    assert_eq!(read.map_err(|error| error.problem), expected, "a line of {length} bytes");
}

fn check_levels(levels: usize, way: usize) {
    let (open, close) = [("[", "]"), (r#"{"a":"#, "}")][way / 2 % 2];
    let nested = open.repeat(levels - 1) + "0" + &close.repeat(levels - 1);
    let ids = r#""threadId":"T","turnId":"u""#;
    let frame = if way.is_multiple_of(2) {
        let item = format!(r#"{{"type":"plan","id":"i","more":{nested}}}"#);
        format!(r#"{{"method":"item/completed","params":{{{ids},"item":{item}}}}}"#)
    } else {
        format!(r#"{{"id":0,"method":"item/tool/call","params":{{{ids},"more":{nested}}}}}"#)
    };
    let mut reducer = started();
    apply(&mut reducer, Side::Server, frame);
    let projection = reducer.projection();
    let rows = projection.sessions[0].messages.len() + projection.sessions[0].approvals.len();
    let reasons = Vec::from_iter(projection.degraded.iter().map(|row| row.reason));
    let expected = if levels > LEVELS { (0, vec![Reason::Malformed]) } else { (1, Vec::new()) };
    assert_eq!((rows, reasons), expected, "UNK-4: {levels} levels");
}

/// Sends frames of these sizes for threads that are declared only afterwards. The newest that fit are kept.
fn check_held(sizes: &[usize], way: usize) {
    let mut total = 0;
    let fitting = sizes.iter().rev().take(HELD_FRAMES).take_while(|size| {
        total += **size;
        total <= HELD_BYTES
    });
    let dropped = sizes.len() - fitting.count();

    let mut reducer = started();
    // The limits are for all threads together. In the second round, the room must be free again.
    for round in 0..2 {
        let children = Vec::from_iter((0..=way % 3).map(|child| format!("{round}-{child}")));
        let mut reported = 0;
        for (number, size) in sizes.iter().enumerate() {
            let frame = delta(&children[number % children.len()], number, *size);
            reported += apply(&mut reducer, Side::Server, frame).len();
        }
        assert_eq!(reported, dropped, "KID-4: the frames that were given up");

        for child in &children {
            let item = json!({ "type": "subAgentActivity", "id": child, "agentThreadId": child });
            let params = json!({ "threadId": "T", "turnId": "u", "item": item });
            let frame = json!({ "method": "item/completed", "params": params });
            apply(&mut reducer, Side::Server, frame.to_string());
        }
        let messages = reducer.projection().sessions.remove(0).messages;
        let own = messages.iter().filter(|row| children.iter().any(|child| *row.thread == **child));
        let numbers = own.flat_map(|row| row.text.split_whitespace());
        let mut kept = Vec::from_iter(numbers.map(|number| number.parse().unwrap_or(usize::MAX)));
        kept.sort_unstable();
        assert!(kept.into_iter().eq(dropped..sizes.len()), "KID-4: other frames were kept");
    }
}

/// A frame of exactly `size` bytes, whose text is its number.
fn delta(thread: &str, number: usize, size: usize) -> String {
    let params = format!(r#""threadId":"{thread}","turnId":"v","itemId":"m","delta":"{number} ""#);
    let head = format!(r#"{{"method":"item/agentMessage/delta","params":{{{params},"more":""#);
    let padding = "x".repeat(size - head.len() - 3);
    head + &padding + r#""}}"#
}

/// Sends `count` unknown names, each of `chars` characters.
fn check_names(count: usize, chars: usize, way: usize) {
    let pad = ["x", "é", "🐜"][way / 3 % 3];
    let name = |number: usize, chars: usize| format!("{number:04}{}", pad.repeat(chars - 4));
    let mut reducer = started();
    for number in 0..count {
        let name = name(number, chars);
        let frame = match way % 3 {
            0 => json!({ "method": name }),
            1 => json!({ "id": number, "method": name }),
            _ => {
                let item = json!({ "type": name, "id": number.to_string() });
                let params = json!({ "threadId": "T", "turnId": "u", "item": item });
                json!({ "method": "item/completed", "params": params })
            }
        };
        apply(&mut reducer, Side::Server, frame.to_string());
    }

    let rest = count.saturating_sub(NAMES) as u64;
    let mut expected = if rest > 0 { vec![(None, rest)] } else { Vec::new() };
    let kept = (0..count.min(NAMES)).map(|number| Some(name(number, chars.min(NAME_CHARS))));
    expected.extend(kept.map(|name| (name, 1)));
    let degraded = reducer.projection().degraded.into_iter();
    let counted = Vec::from_iter(degraded.map(|row| (row.value.or(row.method), row.count)));
    assert!(counted == expected, "UNK-1: {count} names of {chars} characters");
}

fn check_plan(steps: usize) {
    let plan = Plan { codex: PINNED_VERSION.into(), steps: vec![PlanStep::of(Word::Send); steps] };
    // A step that cannot happen is refused too, but with its place.
    let is_too_long = matches!(plan.play(), Err((None, _)));
    assert_eq!(is_too_long, steps > PLAN_STEPS, "a plan of {steps} steps");
}

/// A reducer whose client has started the thread `T`.
fn started() -> Reducer {
    let mut reducer = Reducer::new();
    apply(&mut reducer, Side::Client, r#"{"id":1,"method":"thread/start"}"#.into());
    apply(&mut reducer, Side::Server, r#"{"id":1,"result":{"thread":{"id":"T"}}}"#.into());
    reducer
}

fn apply(reducer: &mut Reducer, from: Side, frame: String) -> &[Event] {
    reducer.apply(&Record { t: 0, proc: 1, conn: 1, body: Body::frame(from, frame) })
}
