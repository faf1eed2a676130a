//! The scenarios and corpora of this release, embedded.

use include_dir::{Dir, DirEntry, include_dir};

static SCENARIOS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
static CORPORA: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/corpora");

/// The file of a corpus that says which behaviours its codex has, and which needs of scenarios it meets.
pub const FACTS: &str = "facts.json";

/// Each scenario's path under `scenarios/`, and its text.
pub fn scenarios() -> impl Iterator<Item = (&'static str, &'static str)> {
    let files = SCENARIOS.dirs().flat_map(Dir::files);
    files.filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)))
}

/// The codex versions that have a corpus.
pub fn versions() -> impl Iterator<Item = &'static str> {
    CORPORA.dirs().filter_map(|dir| dir.path().to_str())
}

/// A file in one version's corpus.
pub fn file(version: &str, name: &str) -> Option<&'static [u8]> {
    Some(CORPORA.get_file(format!("{version}/{name}"))?.contents())
}

/// Every recording of every version: its path under `corpora/`, and its bytes.
pub fn recordings() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    let files = CORPORA.dirs().flat_map(Dir::entries).filter_map(DirEntry::as_file);
    let named = files.filter_map(|file| Some((file.path().to_str()?, file.contents())));
    named.filter(|(path, _)| path.ends_with(".jsonl"))
}
