//! What a client is judged on: a replay of a recording, or real codex on a scripted model.
//!
//! A client starts "codex" as a process. Each such start is a [`Launch`], which a [`Transport`] serves:
//! in that very process for `replay`, and through a [`Host`] for `check`. Behind it is a [`Backend`].

mod auth;
mod backend;
mod control;
pub mod fixture;
mod host;
pub mod live;
pub mod model;
pub mod relay;
pub mod replay;
pub mod shim;
mod transport;

use std::{ffi::OsString, fs::File, io, path::PathBuf, sync::Arc};

use anyhow::Result;
pub use backend::{BackendChoice, RealCodex};
pub use control::{Control, Controlled};
pub use host::Host;
use tokio::sync::watch;
pub use transport::{Backend, ClientConnection, Ending, Transport};

use crate::codex::argv;
use crate::platform::os;
use crate::platform::terminal::inert;

/// Takes bytes, each call as one write.
pub type Outflow = Arc<dyn Fn(&[u8]) -> io::Result<()> + Send + Sync>;

/// Has the client's process listen as it was told to, and pass each connection to this address. It
/// returns where that is.
pub type Expose = Arc<dyn Fn(&[u8]) -> io::Result<String> + Send + Sync>;

/// One process that a client has started in place of codex.
pub struct Launch {
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    pub stdin: File,
    pub stdout: Outflow,
    pub stderr: Outflow,
    /// None if that is this very process.
    pub expose: Option<Expose>,
    /// It changes, or closes, when the process is to end.
    pub ended: watch::Receiver<()>,
}

impl Launch {
    /// This very process. A server on a socket ends well at a signal, and one on stdio dies of it.
    pub fn own(arguments: Vec<OsString>) -> Result<Self> {
        let ((stdin, stdout), stderr, (end, ended)) =
            (os::take_stdio(), os::stderr()?, watch::channel(()));
        if argv::listen_url(&arguments).is_some() {
            os::on_stop(move |_| end.send_replace(()))?;
        }
        os::widen_pipe(&stdout, 1 << 20);
        // It stays open until the process exits, so that the client sees one event and not two.
        let stdout: &File = Box::leak(Box::new(stdout));
        Ok(Self {
            arguments,
            folder: PathBuf::new(),
            stdin,
            stdout: Arc::new(|bytes| os::write_all(stdout, bytes)),
            stderr: Arc::new(move |bytes| os::write_all(&stderr, bytes)),
            expose: None,
            ended,
        })
    }
}

/// Writes a line of untrusted text, if anybody reads it.
fn say(out: &Outflow, text: &str) {
    let _ = out(format!("{}\n", inert(text)).as_bytes());
}
