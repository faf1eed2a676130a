use std::{
    ffi::OsString,
    fs::File,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use codex_projection::Recording;

use crate::{
    argv::{self, Wish},
    connection::Endpoint,
    corpus::{self, Corpus},
    files, judge,
    proxy::{FileSink, Recorder},
    reader,
    replay::{self, Ending, Fault, Loading, Memory, Pace, Script, Stage},
    scenario, terminal, unix,
};

/// Stand in for codex, and play a recording to any client
///
/// It exits 1 if the client left the recording, and as codex did where the recording has codex die.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  codex-conform replay session.jsonl
  codex-conform replay concurrent-children --listen ws://127.0.0.1:4500 --pace recorded")]
pub struct Args {
    /// A recording, a scenario's name, or a scenario's file
    #[arg(value_name = "FILE|NAME")]
    source: String,
    #[command(flatten)]
    options: Options,
    /// Keep the place here, so that a fault fires once and the next process goes on after it
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Record the session that the client has with the replay, to a new file in this folder
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// stdio://, ws://127.0.0.1:PORT or unix://PATH
    #[arg(long, value_name = "URL")]
    listen: Option<OsString>,
    /// What the client passes to codex. Only --listen and --version have an effect
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "CODEX ARGS")]
    arguments: Vec<OsString>,
}

/// The flags that `shim` passes on.
#[derive(clap::Args, Clone)]
pub struct Options {
    /// For a scenario, the version of codex [default: the pinned one]
    #[arg(long, value_name = "VERSION")]
    pub codex_version: Option<String>,
    /// Whose part the client plays [default: that of the first to connect]
    #[arg(long, value_name = "NAME")]
    pub client: Option<String>,
    /// How fast the server speaks [default: fast]
    #[arg(long, value_enum)]
    pub pace: Option<Pace>,
    /// Give up when the client and the replay have waited this long for each other; 0 for never
    /// [default: 20]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<u32>,
    /// Go on after another decision than the recorded one
    #[arg(long)]
    pub keep_going: bool,
    /// Append each departure from the recording to this file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let script = args.options.loading(&args.source)?;
    args.arguments.splice(..0, args.listen.into_iter().flat_map(|url| ["--listen".into(), url]));
    match argv::wish(&args.arguments) {
        Wish::Serve => {}
        Wish::Version => return said(format!("codex-cli {}", script.start.version)),
        Wish::Help => {
            return said(
                "Usage: codex app-server [--listen URL]\n\nThis is a replay by codex-conform.",
            );
        }
        Wish::Other(word) => {
            bail!("a replay stands in for `codex app-server`, and not for `{word}`")
        }
    }
    let url = argv::listen_url(&args.arguments).filter(|(_, url)| *url != "stdio://");
    let endpoint =
        url.map(|(_, url)| url.parse::<Endpoint>()).transpose().map_err(anyhow::Error::msg)?;
    let report = args.options.report.map(|path| {
        let file = File::options().create(true).append(true).open(&path);
        file.with_context(|| format!("cannot write {}", path.display()))
    });
    let recorder = args.record.map(|folder| {
        let recorder = Recorder::new(FileSink::create_in(&folder, Recorder::header("replay"))?);
        recorder.start();
        anyhow::Ok(recorder)
    });
    let timeout = Duration::from_secs(args.options.timeout.unwrap_or(20).into());
    let stage = Arc::new(Stage {
        script,
        memory: Arc::new(Memory::new(args.state)),
        pace: args.options.pace.unwrap_or_default(),
        keeps_going: args.options.keep_going,
        timeout: Some(timeout).filter(|timeout| !timeout.is_zero()),
        report: report.transpose()?,
        recorder: recorder.transpose()?,
        has_departed: false.into(),
    });
    match endpoint {
        Some(endpoint) => replay::on_socket(&stage, &endpoint)?,
        None => match replay::on_stdio(&stage) {
            Ending::Fault(Fault::Exit { code, signal }) => unix::exit_with(code, signal),
            Ending::Fault(Fault::Drop) => return Ok(ExitCode::FAILURE),
            Ending::ClientLeft | Ending::GaveUp => {}
        },
    }
    // A fault late in the file is an error even if the client left before it was read.
    stage.script.whole();
    // Not by returning, which would free each frame of a long script first.
    std::process::exit(stage.has_departed.load(Ordering::Relaxed).into())
}

fn said(text: impl AsRef<str>) -> Result<ExitCode> {
    terminal::say(text)?;
    Ok(ExitCode::SUCCESS)
}

impl Options {
    /// The script of a recording, or of a scenario.
    pub fn script(&self, source: &str) -> Result<Script> {
        let (recording, lines, client) = load(source, self.codex_version.as_deref())?;
        let client = self.client.clone().or(client);
        judge::ensure_client(&judge::clients(&recording.records), client.as_deref())?;
        Ok(Script::new(recording, &lines, client.as_deref()))
    }

    fn loading(&self, source: &str) -> Result<Loading> {
        let (options, owned) = (self.clone(), source.to_owned());
        let load = move || {
            let fail = |error| std::process::exit(super::report_error(&error).into());
            options.script(&owned).unwrap_or_else(fail)
        };
        match Loading::ahead_of(source.as_ref(), self.client.as_deref(), load) {
            Some(loading) => Ok(loading),
            None => self.script(source).map(Loading::done),
        }
    }

    /// These flags again, for a process in any folder.
    pub fn to_words(&self) -> Result<Vec<OsString>> {
        let pace = self.pace.and_then(|pace| clap::ValueEnum::to_possible_value(&pace));
        let flags = [
            ("--codex-version", self.codex_version.clone().map(OsString::from)),
            ("--client", self.client.clone().map(Into::into)),
            ("--pace", pace.map(|pace| pace.get_name().into())),
            ("--timeout", self.timeout.map(|seconds| seconds.to_string().into())),
            (
                "--report",
                self.report.as_ref().map(std::path::absolute).transpose()?.map(Into::into),
            ),
        ];
        let words =
            flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten();
        Ok(words.chain(self.keep_going.then(|| "--keep-going".into())).collect())
    }
}

/// The recording that FILE|NAME stands for, the lines of its records if it is a file, and the
/// client that a scenario's `check` is about.
pub fn load(source: &str, codex: Option<&str>) -> Result<(Recording, Vec<u64>, Option<String>)> {
    let path = Path::new(source);
    let is_yaml = files::has_extension(path, files::YAML);
    let is_name = !source.contains(['/', '.']) && source != "-" && !path.is_file();
    if !is_yaml && !is_name {
        let (recording, lines) = reader::load(path)?;
        return Ok((recording, lines, None));
    }
    let [scenario] = &scenario::select(&[source.into()])?[..] else {
        bail!("`{source}` is a topic; name one scenario, as `run --list` shows them");
    };
    let codex = scenario.own_version().map_or_else(|| corpus::version(codex), Ok)?;
    let recording = Corpus::holding(scenario, &codex).recording(&codex, scenario)?;
    Ok((recording, Vec::new(), scenario.case().and_then(|case| case.client.clone())))
}
