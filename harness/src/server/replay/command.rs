//! A replay that is a process of its own: `replay`, and `shim --replay`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf, absolute};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Departure, Deviation, Memory, Pace, Playbook, Replay};
use crate::platform::{process::Exit, terminal};
use crate::protocol::clients::{clients, ensure_client};
use crate::protocol::{argv, header_now};
use crate::proxy::{FileSink, Recorder};
use crate::scenario;
use crate::server::{Launch, StandIn, shim};

// The flags that `shim` passes on.
#[derive(clap::Args)]
pub struct Playback {
    /// For a scenario, the version of codex [default: the pinned one]
    #[arg(long, value_name = "VERSION")]
    codex_version: Option<String>,
    /// Whose part the client plays [default: that of the first to connect]
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
    /// How fast the server speaks [default: fast]
    #[arg(long, value_enum)]
    pace: Option<Pace>,
    /// Give up when the client and the replay have waited this long for each other; 0 for never
    /// [default: 20]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Go on after another decision than the recorded one
    #[arg(long)]
    keep_going: bool,
    /// Append each departure from the recording to this file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Playback {
    /// Has this process stand in for a codex that was given `arguments`.
    pub fn serve(
        self,
        source: &str,
        state: Option<PathBuf>,
        record: Option<&Path>,
        arguments: Vec<OsString>,
    ) -> Result<Exit> {
        let playbook = self.playbook(source)?.into();
        let report = self.report.map(|path| {
            let file = File::options().create(true).append(true).open(&path);
            file.with_context(|| format!("cannot write {}", path.display()))
        });
        let report = report.transpose()?;
        static HAS_DEPARTED: AtomicBool = AtomicBool::new(false);
        let witness = move |departure: Departure| {
            // A stall is none yet: the client may have a person to ask.
            HAS_DEPARTED.fetch_or(departure.kind != Deviation::Stall, Relaxed);
            let line = format!("{}\n", serde_json::json!(departure));
            if let Some(Err(error)) =
                report.as_ref().map(|mut file| file.write_all(line.as_bytes()))
            {
                terminal::note(format!("codex-conform: cannot write the report: {error}"));
            }
        };
        let record = record.filter(|_| argv::wish(&arguments) == argv::Wish::Serve);
        let sink = record.map(|folder| FileSink::create_in(folder, header_now("replay")));
        let replay = Arc::new(Replay {
            playbook,
            has_successor: state.is_some(),
            memory: Memory::new(state),
            pace: self.pace.unwrap_or_default(),
            keeps_going: self.keep_going,
            timeout: Some(Duration::from_secs(self.timeout.unwrap_or(20).into()))
                .filter(|limit| !limit.is_zero()),
            witness: Box::new(witness),
            recorder: sink.transpose()?.map(Recorder::new),
        });
        // The process is about to exit, and freeing each frame of a long recording would delay that.
        std::mem::forget(replay.clone());
        let exit = replay.serve(Launch::own(arguments)?)?;
        Ok(if exit == Exit::with(0) { Exit::with(HAS_DEPARTED.load(Relaxed).into()) } else { exit })
    }

    /// Writes a shim that replays `source` with these flags, and returns its path.
    pub fn shim(&self, folder: &Path, source: &str) -> Result<PathBuf> {
        ensure!(source != "-", "a shim needs a file or a name, and cannot read standard input");
        // A mistake shows now, and not on the stderr of a client that discards it.
        self.playbook(source)?;
        let source = if Path::new(source).is_file() { absolute(source)? } else { source.into() };
        let state = absolute(folder.join("codex.state"))?;
        let pace = self.pace.and_then(|pace| clap::ValueEnum::to_possible_value(&pace));
        let flags = [
            ("--state", Some(OsString::from(&state))),
            ("--codex-version", self.codex_version.clone().map(Into::into)),
            ("--client", self.client.clone().map(Into::into)),
            ("--pace", pace.map(|pace| pace.get_name().into())),
            ("--timeout", self.timeout.map(|seconds| seconds.to_string().into())),
            ("--report", self.report.as_ref().map(absolute).transpose()?.map(Into::into)),
        ];
        let mut words = vec!["replay".into(), source.into()];
        words.extend(
            flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten(),
        );
        words.extend(self.keep_going.then(|| "--keep-going".into()));
        shim::running(folder, &words).inspect(|_| drop(std::fs::remove_file(state)))
    }

    fn playbook(&self, source: &str) -> Result<Playbook> {
        let ((recording, lines), client) = scenario::load(source, self.codex_version.as_deref())?;
        let client = self.client.clone().or(client);
        ensure_client(&clients(&recording.records), client.as_deref())?;
        Ok(Playbook::new(recording, &lines, client.as_deref()))
    }
}
