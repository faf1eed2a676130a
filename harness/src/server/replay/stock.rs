//! Real answers of codex, for what a recording lacks. They come from the scenario `housekeeping`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use codex_projection::corpus;
use semver::Version;

use super::Playbook;
use crate::{protocol::version, scenario::corpus::Corpus};

/// That of the nearest version that has one. Its only track is a thread with one turn.
pub(super) fn playbook(codex: &str) -> &'static Playbook {
    static STOCKS: LazyLock<BTreeMap<Version, OnceLock<Playbook>>> = LazyLock::new(|| {
        version::having("housekeeping.jsonl")
            .into_iter()
            .map(|codex| (codex, OnceLock::new()))
            .collect()
    });
    let codex = version::closest(STOCKS.keys().cloned().collect(), Some(codex));
    STOCKS[&codex].get_or_init(|| {
        let found = Corpus::Embedded.live(&codex, "housekeeping").ok().flatten();
        Playbook::new(found.expect("a built-in recording can be read"), &[], None)
    })
}

/// Whether the nearest version gives the items of history other ids than they had live.
pub(super) fn renumbers(codex: &str) -> bool {
    const WITNESS: &str = "resume-renumbered-ids.jsonl";
    let codex = version::closest(version::having(WITNESS), Some(codex));
    let recording = corpus::file(&codex.to_string(), WITNESS).unwrap_or_default();
    memchr::memmem::find(recording, b"\"item-1\"").is_some()
}

#[test]
fn a_version_with_no_recordings_gets_those_of_the_nearest() {
    assert_eq!(playbook("0.143.0").version, "0.142.5");
}
