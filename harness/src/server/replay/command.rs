//! A replay that is a process of its own: `replay`, and `shim --replay`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf, absolute};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use tokio::runtime::Builder;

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

const DEFAULT_TIMEOUT_SECONDS: u32 = 20;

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
        let report = Arc::new(Report::open(self.report.as_deref())?);
        let version = plan.version.clone();
        let has_successor = state.is_some();
        let backend = Box::new(self.replay(plan, ProgressStore::new(state)?, report.clone()));
        let recorder = match record {
            Some(folder) if argv::invocation(&arguments) == argv::Invocation::Serve => {
                Some(Recorder::new(FileSink::create_in(folder, header_now("replay"))?))
            }
            _ => None,
        };
        let is_lenient = self.lenient;
        let transport = Transport { backend, version, is_lenient, has_successor, recorder };

        // The process is about to exit. Freeing each frame of a long recording would delay that,
        // and so would waiting for other connections.
        let transport = ManuallyDrop::new(Arc::new(transport));
        let runtime = ManuallyDrop::new(Builder::new_current_thread().enable_all().build()?);
        let exit = runtime.block_on(transport.serve(Launch::own(arguments)?))?;
        if exit == Exit::with(0) && report.has_departed.load(Ordering::Relaxed) {
            return Ok(Exit::with(1));
        }
        Ok(exit)
    }

    /// Writes a shim that replays `source` with these flags, and returns its path.
    pub fn shim(&self, folder: &Path, source: &str) -> Result<PathBuf> {
        ensure!(source != "-", "a shim needs a file or a name, and cannot read standard input");
        // A mistake shows now, and not on the stderr of a client that discards it.
        self.plan(source)?;
        self.ensure_corpus_applies(source)?;
        if let Some(report) = &self.report {
            ensure_report(report)?;
        }
        let source = if Path::new(source).is_file() { absolute(source)? } else { source.into() };
        let state = shim::scratch_of(folder)?.join(shim::STATE);
        let mut words = vec!["replay".into(), source.into(), "--state".into(), state.into()];
        words.extend(self.to_flags()?);
        shim::write_afresh(folder, &words)
    }

    /// The same flags, for a process that runs in any folder.
    fn to_flags(&self) -> Result<Vec<OsString>> {
        let mut words = Vec::new();
        let mut add = |flag: &str, value: OsString| words.extend([flag.into(), value]);
        if let Some(version) = &self.codex_version {
            add("--codex-version", version.into());
        }
        let corpus = self.corpus.as_deref().unwrap_or(DEFAULT_FOLDER.as_ref());
        add("--corpus", absolute(corpus)?.into());
        if let Some(client) = &self.client {
            add("--client", client.into());
        }
        if let Some(pace) = self.pace.as_ref().and_then(ValueEnum::to_possible_value) {
            add("--pace", pace.get_name().into());
        }
        if let Some(seconds) = self.timeout {
            add("--timeout", seconds.to_string().into());
        }
        if let Some(report) = &self.report {
            add("--report", absolute(report)?.into());
        }
        if self.keep_going {
            words.push("--keep-going".into());
        }
        if self.lenient {
            words.push("--lenient".into());
        }
        Ok(words)
    }

    fn replay(&self, plan: Arc<ReplayPlan>, store: ProgressStore, report: Arc<Report>) -> Replay {
        let options = ReplayOptions {
            pace: self.pace.unwrap_or_default(),
            keeps_going: self.keep_going,
            is_lenient: self.lenient,
            ..ReplayOptions::default()
        };
        let timeout = match self.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS) {
            0 => None,
            seconds => Some(Duration::from_secs(seconds.into())),
        };
        let on_departure = Arc::new(move |departure| report.add(&departure));
        Replay { plan, store: store.into(), options, timeout, control: None, on_departure }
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

/// The departures of this process.
struct Report {
    file: Option<File>,
    /// There has been one that fails the replay.
    has_departed: AtomicBool,
}

impl Report {
    fn open(path: Option<&Path>) -> Result<Self> {
        let file = path.map(open_report).transpose()?;
        Ok(Self { file, has_departed: AtomicBool::new(false) })
    }

    fn add(&self, departure: &Departure) {
        // A client that stalls may have a person to ask, one that is refused may cope, and a guess may be right.
        use DepartureKind::{Guessed, Refused, Stall};
        if !matches!(departure.kind, Stall | Refused | Guessed) {
            self.has_departed.store(true, Ordering::Relaxed);
        }
        let line = format!("{}\n", serde_json::json!(departure));
        if let Some(mut file) = self.file.as_ref()
            && let Err(error) = file.write_all(line.as_bytes())
        {
            terminal::note(format!("codex-conform: cannot write the report: {error}"));
        }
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
