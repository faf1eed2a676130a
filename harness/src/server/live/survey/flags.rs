//! Learns the flags of codex's command line.

use std::collections::BTreeMap;
use std::process::Output;

use anyhow::{Context, Result};

use crate::codex::Codex;
use crate::codex::argv::APP_SERVER;
use crate::server::live::Environment;

/// Aliases that neither the help nor the completions show.
const HIDDEN_FLAGS: [&str; 3] = ["--yolo", "--full-auto", "--session-source"];

/// With this after a flag, nothing is run.
const NO_SUCH_FLAG: &str = "--no-such-flag";

/// Whether each flag takes a value: for those before `app-server`, and for those after it.
pub(super) fn learn(
    codex: &Codex,
    environment: &Environment,
) -> Result<[BTreeMap<String, bool>; 2]> {
    let top = Subcommand { codex, environment, name: None };
    let server = Subcommand { name: Some(APP_SERVER), ..top };
    let completions = String::from_utf8(top.run(&["completion", "bash"])?.stdout)?;
    Ok([top.flags(&completions)?, server.flags(&completions)?])
}

struct Subcommand<'a> {
    codex: &'a Codex,
    environment: &'a Environment,
    /// None for codex itself.
    name: Option<&'a str>,
}

impl Subcommand<'_> {
    /// The candidates are in the shell's completions. Codex's answer to each, alone, tells the rest.
    fn flags(&self, completions: &str) -> Result<BTreeMap<String, bool>> {
        let label = match self.name {
            Some(name) => format!(" codex__{})", name.replace('-', "__")),
            None => " codex)".to_owned(),
        };
        let mut lines = completions.lines().skip_while(|line| !line.ends_with(&label));
        let words = lines.nth(1).context("the completions have changed")?.split([' ', '"']);
        let mut flags = BTreeMap::new();
        for flag in words.filter(|word| word.starts_with('-')).chain(HIDDEN_FLAGS) {
            if !self.error_for(flag)?.contains(&format!("unexpected argument '{flag}'")) {
                flags.insert(flag.into(), self.takes_value(flag)?);
            }
        }
        Ok(flags)
    }

    fn takes_value(&self, flag: &str) -> Result<bool> {
        if flag.starts_with("--")
            && !self.error_for(&format!("{flag}=x"))?.contains("unexpected value")
        {
            return Ok(true);
        }
        Ok(self.run(&[flag, "--help"])?.status.code() == Some(2))
    }

    fn error_for(&self, word: &str) -> Result<String> {
        Ok(String::from_utf8(self.run(&[word, NO_SUCH_FLAG])?.stderr)?)
    }

    fn run(&self, words: &[&str]) -> Result<Output> {
        Ok(self.codex.command(&self.environment.home()).args(self.name).args(words).output()?)
    }
}
