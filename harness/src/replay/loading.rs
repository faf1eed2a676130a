//! A script that may still be loading. The start of a long recording is enough for the handshake.

use std::{
    io::Read,
    path::Path,
    sync::{Arc, OnceLock},
};

use codex_projection::Recording;

use super::Script;
use crate::files;

/// How much of a file is read for the handshake, and the size from which that saves any time.
const START_BYTES: u64 = 32 << 10;
const LONG_BYTES: u64 = 512 << 10;

pub struct Loading {
    /// It has the whole script's version, delivery and handshake.
    pub start: Arc<Script>,
    whole: Arc<OnceLock<Arc<Script>>>,
}

impl Loading {
    pub fn done(whole: Script) -> Self {
        let whole = Arc::new(whole);
        Self { start: whole.clone(), whole: Arc::new(whole.into()) }
    }

    /// Runs `load` in the background. None unless `path` is a long recording that begins with
    /// `client`'s handshake.
    pub fn ahead_of(
        path: &Path,
        client: Option<&str>,
        load: impl FnOnce() -> Script + Send + 'static,
    ) -> Option<Self> {
        path.metadata().ok().filter(|file| file.is_file() && file.len() > LONG_BYTES)?;
        let mut bytes = Vec::new();
        files::open(path).ok()?.take(START_BYTES).read_to_end(&mut bytes).ok()?;
        let start = Script::new(Recording::parse(&bytes).ok()?.0, &[], client);
        // The greeting is whole only once a thread has begun.
        (start.errands.contains_key("initialize") && !start.tracks.is_empty()).then(|| {
            let whole = Arc::new(OnceLock::new());
            let slot = whole.clone();
            std::thread::spawn(move || drop(slot.set(Arc::new(load()))));
            Self { start: Arc::new(start), whole }
        })
    }

    /// Waits for it.
    pub fn whole(&self) -> &Arc<Script> {
        self.whole.wait()
    }
}
