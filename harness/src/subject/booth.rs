//! Where a driver runs: a scratch folder, and a hosted stand-in that records the session.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use codex_projection::{Record, Recording};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Program, program::Run};
use crate::platform::process::Child;
use crate::protocol::header_now;
use crate::proxy::Recorder;
use crate::server::{Front, Host, StandIn};

/// Dropping it ends every process of the driver, and then the stand-in.
pub(super) struct Booth {
    run: Run,
    host: Host,
}

impl Booth {
    /// With the records as they come, which end when the last connection has, and a recording for them.
    pub async fn open(
        stand_in: Box<dyn StandIn>,
        version: String,
    ) -> Result<(Self, UnboundedReceiver<Record<'static>>, Recording)> {
        let (run, (sink, records)) = (Run::new()?, unbounded_channel());
        let mut session = Recording { header: header_now("check"), records: Vec::new() };
        session.header.codex = Some(version.clone());
        let front = Front {
            stand_in,
            version,
            is_lenient: false,
            has_successor: true,
            recorder: Some(Recorder::new(sink)),
        };
        let host = Host::open(&run.path("bin"), Arc::new(front)).await?;
        std::fs::create_dir(run.path("home"))?;
        Ok((Self { run, host }, records, session))
    }

    pub fn start(
        &self,
        program: &Program,
        prepare: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Child> {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            [self.path("bin")].into_iter().chain(std::env::split_paths(&inherited)),
        )?;
        self.run.start(program, |command| {
            // So that a client reads and writes none of the user's own configuration.
            prepare(
                command
                    .env("CODEX_BIN", &self.host.codex)
                    .env("PATH", path)
                    .env("CODEX_HOME", self.path("home")),
            )
        })
    }

    pub fn front(&self) -> Arc<Front> {
        self.host.front.clone()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.run.path(name)
    }

    pub fn tail(&self, stream: &str) -> String {
        self.run.tail(stream)
    }
}
