//! Real answers of codex, for what a recording lacks. They come from the scenario `housekeeping`.

use codex_projection::Recording;

use super::ReplayPlan;
use crate::codex::version::PerVersion;

/// That of the nearest version that has one. Its only track is a thread with one turn.
pub(super) fn plan(codex: &str) -> &'static ReplayPlan {
    static PLANS: PerVersion<ReplayPlan> = PerVersion::new("housekeeping.jsonl", |_, bytes| {
        Ok(ReplayPlan::new(Recording::parse(bytes)?.0, &[], None))
    });
    PLANS.nearest(codex)
}

#[test]
fn a_version_with_no_recordings_gets_those_of_the_nearest() {
    assert_eq!(plan("0.143.0").version, "0.142.5");
}
