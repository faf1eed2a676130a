//! The commands that give verdicts, and those that lead up to one.

use anyhow::Result;

use super::init::InitArgs;
use super::print_result;
use crate::case::rule_list;
use crate::report::{Formats, publish_for_runner};
use crate::runner::check::CheckArgs;
use crate::runner::fuzz::FuzzArgs;
use crate::runner::run::RunArgs;

#[derive(clap::Subcommand)]
pub enum CheckCommand {
    /// Write a starter driver, a tiny client for it, and a GitHub workflow
    ///
    /// They go in conform/ and .github/workflows/, under the current folder. A file that exists is kept.
    #[command(after_help = "Examples:
  codex-conform init
  codex-conform init --lang python --app
  codex-conform init --web")]
    Init(InitArgs),
    /// Check the reference reducer against scenarios
    ///
    /// Offline, it uses the recordings that are built in. With --live it makes new ones, from real
    /// codex and a scripted model. A live scenario runs commands on this machine, so it is code.
    #[command(after_help = "Examples:
  codex-conform run
  codex-conform run approvals concurrent-children
  codex-conform run --live --codex-version 0.177.3 my-scenario.yaml")]
    Run {
        #[command(flatten)]
        args: RunArgs,
        /// List the scenarios, and run none
        #[arg(long, conflicts_with_all = ["live", "corpus", "codex_version", "Formats"])]
        list: bool,
        #[command(flatten)]
        formats: Formats,
    },
    /// Judge any client on real codex, or any reducer
    ///
    /// Codex is installed on first use. Its model is scripted, so it needs no account. --replay needs no codex.
    ///
    /// DRIVER is run once a case. It starts $CODEX_BIN through the client, sends $CONFORM_PROMPT as one
    /// turn, accepts approvals, and writes {"status": "completed|failed|interrupted|error", "text": "the
    /// reply"} to the file $CONFORM_RESULT.
    ///
    /// With --app, DRIVER is a whole app. It prints {"conform": "hello", "version": 1, "can": []}, and
    /// then answers commands such as `send` and `look`, a JSON line each. `init --web` writes one for a web page.
    ///
    /// With --acp, DRIVER is an agent of the Agent Client Protocol, and there is nothing to write.
    #[command(after_help = "Examples:
  codex-conform check -- python driver.py
  codex-conform check --expected-failures known.txt --junit report.xml -- node driver.js
  codex-conform check --app -- node driver.ts
  codex-conform check --app --last-failed -- node driver.ts
  codex-conform check --acp -- node agent.js
  codex-conform check --codex-version 0.142.5,latest -- python driver.py
  codex-conform check --replay -- python driver.py
  codex-conform check --reducer -- codex-conform reduce -")]
    Check {
        #[command(flatten)]
        args: CheckArgs,
        /// List the cases, and run none
        #[arg(long, conflicts_with_all = ["live", "expected_failures", "write_expected_failures", "Formats"])]
        list: bool,
        /// For the helpers in `packages/`: print the names of the cases as JSON, and run none
        #[arg(long, hide = true, conflicts_with_all = ["write_expected_failures", "Formats"])]
        tests: bool,
        #[command(flatten)]
        formats: Formats,
    },
    /// Search for sessions that break any client, and shrink them
    ///
    /// It changes one real turn in ways that a newer codex legally could, and stops at the first fault.
    /// With --app or --acp it generates whole sessions, and reports each cause once. A finding becomes a
    /// scenario file that `check` runs. DRIVER, and the choice of codex, are as for `check`.
    #[command(after_help = "Examples:
  codex-conform fuzz --seed 7 -- python driver.py
  codex-conform fuzz --app --time 120 -- node driver.ts
  codex-conform fuzz --live --runs 20")]
    Fuzz {
        #[command(flatten)]
        args: FuzzArgs,
        #[command(flatten)]
        formats: Formats,
    },
    /// Print each rule of correct behaviour, with the scenarios that show it
    #[command(after_help = "Example:\n  codex-conform rules TURN-2 APR-6")]
    Rules {
        /// A rule's id [default: all]
        #[arg(value_name = "RULE")]
        ids: Vec<String>,
    },
    /// Be the driver of the reference client, for `check` and `fuzz`
    #[command(after_help = "Example:\n  codex-conform check --can all -- codex-conform driver")]
    Driver {
        /// Be an app driver, for `check --app`
        #[arg(long)]
        app: bool,
    },
}

impl CheckCommand {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Init(args) => print_result(args.run()?),
            Self::Rules { ids } => print_result(rule_list::print(&ids)?),
            Self::Run { args, list: true, .. } => print_result(args.list()?),
            Self::Run { args, formats, .. } => formats.publish(|| args.run()),
            Self::Check { args, list: true, .. } => print_result(args.list()?),
            Self::Check { args, tests: true, .. } => {
                print_result(serde_json::to_string(&args.names()?)?)
            }
            Self::Check { args, formats, .. } => match &args.test {
                Some(name) => args.grade(name, publish_for_runner).map(|()| 0),
                None => formats.publish(|| args.run()),
            },
            Self::Fuzz { args, formats } => formats.publish(|| Ok(args.run())),
            Self::Driver { app: true } => crate::reference_app_driver::main().map(|()| 0),
            Self::Driver { .. } => crate::reference_driver::main().map(|()| 0),
        }
    }
}
