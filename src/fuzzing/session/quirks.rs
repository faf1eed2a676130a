//! The behaviours in which releases of codex differ, and which the generator follows.

use serde::Deserialize;

/// Each is the fact of that name in a version's corpus.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Quirks {
    #[serde(flatten)]
    pub history: crate::history::Quirks,
    pub summarises_turn: bool,
    pub names_running_turn: bool,
    pub steering_cuts_in: bool,
    pub echoes_despite_compaction: bool,
    pub echoes_despite_stop: bool,
    pub retries_any_compaction: bool,
    pub declines_on_stop: bool,
    pub declines_after_a_drop: bool,
    pub starts_child_activity: bool,
    pub reports_child_end: bool,
}
