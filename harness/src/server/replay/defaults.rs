//! Real answers of codex, for what a recording lacks. They come from the scenario `housekeeping`.

use std::sync::Arc;

use codex_projection::Recording;

use super::ReplayPlan;
use super::plan::Track;
use crate::codex::version::PerVersion;

/// That of the nearest version that has one.
pub(super) fn plan(codex: &str) -> &'static ReplayPlan {
    static PLANS: PerVersion<ReplayPlan> = PerVersion::new("housekeeping.jsonl", |_, bytes| {
        let (recording, _) = Recording::parse(bytes)?;
        Ok(ReplayPlan::new(recording, &[], None))
    });
    PLANS.nearest(codex)
}

/// A thread with one turn, whose reply is a title.
pub(super) fn track(codex: &str) -> Arc<Track> {
    plan(codex).tracks[0].clone()
}

#[test]
fn a_version_with_no_recordings_gets_those_of_the_nearest() {
    assert_eq!(plan("0.143.0").version, "0.142.5");
}
