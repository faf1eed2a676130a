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

use super::{Departure, DepartureKind, Pace, ProgressStore, Replay, ReplayOptions, ReplayPlan};
use crate::case;
use crate::case::corpus::DEFAULT_FOLDER;
use crate::codex::argv;
use crate::platform::process::Exit;
use crate::platform::{files, os, terminal};
use crate::protocol::clients::{clients, ensure_client};
use crate::protocol::header_now;
use crate::recording::proxy::{FileSink, Recorder};
use crate::server::{Launch, Transport, shim};

// The flags that `shim` passes on.
#[derive(clap::Args)]
pub struct ReplayArgs {
    /// For a scenario, the version of codex [default: the pinned one]
    #[arg(long, value_name = "VERSION")]
    pub codex_version: Option<String>,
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
    /// Take any request that there is an answer to, and any flag, whether or not codex would
    #[arg(long)]
    lenient: bool,
    /// Where the recording of a scenario file is [default: ./corpora]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Append each departure from the recording to this file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl ReplayArgs {
    /// Has this process stand in for a codex that was given `arguments`.
    pub fn serve(
        self,
        source: &str,
        state: Option<PathBuf>,
        record: Option<&Path>,
        arguments: Vec<OsString>,
    ) -> Result<Exit> {
        let plan = Arc::new(self.plan(source)?);
        // A shim always names a corpus, since its client may start it in any folder.
        if !shim::is_our_parent() {
            self.ensure_corpus_applies(source)?;
        }
        if let (Some(report), Some(state)) = (&self.report, &state) {
            let is_one_file =
                absolute(report)? == absolute(state)? || files::is_same(report, state);
            ensure!(!is_one_file, "--report and --state both name {}", state.display());
        }
        let report = self.report.as_deref().map(open_report).transpose()?;
        static HAS_DEPARTED: AtomicBool = AtomicBool::new(false);
        let on_departure = move |departure: Departure| {
            // A client that stalls may have a person to ask, and one that is refused may cope.
            HAS_DEPARTED.fetch_or(
                !matches!(departure.kind, DepartureKind::Stall | DepartureKind::Refused),
                Relaxed,
            );
            let line = format!("{}\n", serde_json::json!(departure));
            if let Some(Err(error)) =
                report.as_ref().map(|mut file| file.write_all(line.as_bytes()))
            {
                terminal::note(format!("codex-conform: cannot write the report: {error}"));
            }
        };
        let record = record.filter(|_| argv::wish(&arguments) == argv::Invocation::Serve);
        let sink = record.map(|folder| FileSink::create_in(folder, header_now("replay")));
        let (version, has_successor, is_lenient) =
            (plan.version.clone(), state.is_some(), self.lenient);
        let backend = Box::new(Replay {
            control: None,
            plan,
            store: ProgressStore::new(state)?,
            options: ReplayOptions {
                pace: self.pace.unwrap_or_default(),
                keeps_going: self.keep_going,
                is_lenient,
                ..ReplayOptions::default()
            },
            timeout: Some(Duration::from_secs(self.timeout.unwrap_or(20).into()))
                .filter(|limit| !limit.is_zero()),
            on_departure: Box::new(on_departure),
        });
        let recorder = sink.transpose()?.map(Recorder::new);
        let transport =
            Arc::new(Transport { backend, version, is_lenient, has_successor, recorder });
        // The process is about to exit, and freeing each frame of a long recording would delay that.
        std::mem::forget(transport.clone());
        let exit = transport.serve(Launch::own(arguments)?)?;
        Ok(if exit == Exit::with(0) { Exit::with(HAS_DEPARTED.load(Relaxed).into()) } else { exit })
    }

    /// Writes a shim that replays `source` with these flags, and returns its path.
    pub fn shim(&self, folder: &Path, source: &str) -> Result<PathBuf> {
        ensure!(source != "-", "a shim needs a file or a name, and cannot read standard input");
        // A mistake shows now, and not on the stderr of a client that discards it.
        self.plan(source)?;
        self.ensure_corpus_applies(source)?;
        self.report.as_deref().map(ensure_report).transpose()?;
        let source = if Path::new(source).is_file() { absolute(source)? } else { source.into() };
        let state = shim::scratch_of(folder)?.join(shim::STATE);
        let pace = self.pace.and_then(|pace| clap::ValueEnum::to_possible_value(&pace));
        let flags = [
            ("--state", Some(OsString::from(&state))),
            ("--codex-version", self.codex_version.clone().map(Into::into)),
            (
                "--corpus",
                Some(absolute(self.corpus.as_deref().unwrap_or(DEFAULT_FOLDER.as_ref()))?.into()),
            ),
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
        words.extend(self.lenient.then(|| "--lenient".into()));
        let path = shim::afresh(folder, &words)?;
        // A shim of 0.1.0 kept its place here, with the client's prompts, where git sees it.
        let old_state = folder.join("codex.state");
        if ProgressStore::is_in(&old_state) {
            let _ = std::fs::remove_file(old_state);
        }
        Ok(path)
    }

    fn ensure_corpus_applies(&self, source: &str) -> Result<()> {
        let Some(corpus) = &self.corpus else { return Ok(()) };
        let is_scenario_file = files::has_extension(source.as_ref(), files::YAML);
        ensure!(is_scenario_file, "--corpus is for a scenario's file, and {source} is none");
        ensure!(corpus.is_dir(), "--corpus: there is no folder {}", corpus.display());
        Ok(())
    }

    fn plan(&self, source: &str) -> Result<ReplayPlan> {
        let ((recording, lines), client) =
            case::load(source, self.codex_version.as_deref(), self.corpus.as_deref())?;
        let client = self.client.clone().or(client);
        ensure_client(&clients(&recording.records), client.as_deref())?;
        Ok(ReplayPlan::new(recording, &lines, client.as_deref()))
    }
}

fn open_report(path: &Path) -> Result<File> {
    ensure_report(path)?;
    let cannot = || format!("cannot write {}", path.display());
    files::make_private_parent(path).with_context(cannot)?;
    os::writing(files::PRIVATE).create(true).append(true).open(path).with_context(cannot)
}

/// Fails if `path` holds anything but departures.
fn ensure_report(path: &Path) -> Result<()> {
    ensure!(path != Path::new("-"), "the report is a file, and cannot be standard output");
    files::refuse_input(path)?;
    let is_report = |start: String| {
        let kind =
            start.strip_prefix(r#"{"kind":"#).and_then(|rest| rest.split_once(r#","line":"#));
        kind.is_some_and(|(kind, _)| serde_json::from_str::<DepartureKind>(kind).is_ok())
    };
    ensure!(
        files::start_of_replaced(path)?.is_none_or(is_report),
        "{} exists, and is no report of a replay; choose another name",
        path.display()
    );
    Ok(())
}
