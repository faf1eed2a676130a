//! Real answers of codex, for what a recording lacks. They come from the scenario `housekeeping`.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, OnceLock},
};

use codex_projection::{Recording, Side};
use semver::Version;
use serde_json::Value;

use super::script::{Act, Script, Track};
use crate::{corpus::Corpus, scenario::Names};

struct Stock {
    script: Script,
    /// The part of the recording that is about its thread.
    thread: Recording,
}

fn stock(codex: &Version) -> &'static Stock {
    static STOCKS: LazyLock<HashMap<Version, OnceLock<Stock>>> = LazyLock::new(|| {
        Corpus::Embedded.versions().into_iter().map(|codex| (codex, OnceLock::new())).collect()
    });
    STOCKS[codex].get_or_init(|| {
        let found = Corpus::Embedded.live(codex, "housekeeping").ok().flatten();
        let mut thread = found.expect("each built-in corpus has every scenario's recording");
        let script = Script::new(thread.clone(), &[], None);
        let mut is_cue = (2..).map(|line| script.tracks[0].cues.iter().any(|cue| cue.line == line));
        thread.records.retain(|record| {
            is_cue.next() == Some(true) || !matches!(record.frame(), Some((Side::Server, _)))
        });
        Stock { script, thread }
    })
}

pub(super) fn script(codex: &Version) -> &'static Script {
    &stock(codex).script
}

/// A thread that answers one turn with a title. Each `number` gives other ids.
pub(super) fn side_thread(codex: &Version, number: usize) -> Arc<Track> {
    let fresh = format!("{:08x}-", 0x51de_0000 + number);
    renamed(codex, |_, text| text.contains("00000000-").then(|| text.replace("00000000-", &fresh)))
}

/// The result of a `thread/start` that made this thread.
pub(super) fn thread_result(codex: &Version, thread: &str) -> Value {
    let track = renamed(codex, |own, text| text.contains(own).then(|| text.replace(own, thread)));
    opening(&track).unwrap_or_default()
}

/// The first result in a track that describes its root.
pub(super) fn opening(track: &Track) -> Option<Value> {
    track.cues.iter().find_map(|cue| {
        let Act::Respond { bytes, .. } = &cue.act else { return None };
        let result = serde_json::from_slice::<Value>(bytes).ok()?.get_mut("result")?.take();
        (result["thread"]["id"] == *track.threads[0]).then_some(result)
    })
}

/// `rename` is given the thread's id, and a string.
fn renamed(codex: &Version, rename: impl Fn(&str, &str) -> Option<String>) -> Arc<Track> {
    let mut recording = stock(codex).thread.clone();
    let own = Names::in_recording(&recording.records).0.remove("main").unwrap_or_default();
    for record in &mut recording.records {
        record.rewrite(|token| rename(&own, token.text));
    }
    Script::new(recording, &[], None).tracks.swap_remove(0)
}
