//! Builds the recording of a synthetic scenario, which spells out every frame.

use codex_projection::{Body, Header, Record, Recording, Side, recording::DEFAULT_CLIENT};
use serde_saphyr::Spanned;

use super::{Step, frame_text};
use crate::protocol::Mark;

pub(super) fn build(steps: &[&Spanned<Step>]) -> Recording {
    let mut records = Vec::new();
    let mut proc = 1;
    let mut conn = 0;
    let mut connected = false;
    let mut expects = 0;
    for step in steps {
        let mut push = |proc, conn, body| records.push(Record { t: 0, proc, conn, body });
        match &step.value {
            Step::Send(frame) | Step::Server(frame) => {
                if !std::mem::replace(&mut connected, true) {
                    conn += 1;
                    push(proc, conn, Body::Open { client: DEFAULT_CLIENT.into() });
                }
                let from =
                    if matches!(step.value, Step::Send(_)) { Side::Client } else { Side::Server };
                push(proc, conn, Body::frame(from, frame_text(frame)));
            }
            Step::Disconnect => {
                push(proc, conn, Body::Close);
                connected = false;
            }
            Step::Stop(_) => {
                push(proc, 0, Body::Exit { code: None, signal: None });
                proc += 1;
                connected = false;
            }
            Step::Expect(_) => {
                expects += 1;
                records.push(Mark { expect: Some(expects), ..Mark::default() }.at(0));
            }
            _ => {}
        }
    }
    Recording { header: Header::new("scenario"), records }
}

/// Whether a synthetic scenario can have this step.
pub(super) fn allows(step: &Step) -> bool {
    matches!(
        step,
        Step::Send(_) | Step::Server(_) | Step::Disconnect | Step::Stop(_) | Step::Expect(_)
    )
}
