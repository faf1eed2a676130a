//! What a client puts on codex's command line.

use std::{ffi::OsString, path::Path};

use super::connection::Endpoint;

/// What a command line asks codex for.
#[derive(Debug, PartialEq, Eq)]
pub enum Wish {
    Serve,
    Version,
    Help,
    /// Another subcommand, such as `login`.
    Other(String),
}

/// `arguments` are those after the program's name.
pub fn wish(arguments: &[OsString]) -> Wish {
    let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy()).collect();
    let has = |flags: [&str; 2]| words.iter().any(|word| flags.contains(&&**word));
    if has(["--version", "-V"]) {
        return Wish::Version;
    } else if has(["--help", "-h"]) {
        return Wish::Help;
    }
    // Which flags take a value differs by version, so a word after any flag may be one.
    let may_be_value = |at: usize| at > 0 && words[at - 1].starts_with('-');
    let other = words
        .iter()
        .enumerate()
        .find(|(at, word)| !word.starts_with('-') && *word != "app-server" && !may_be_value(*at));
    other.map_or(Wish::Serve, |(_, word)| Wish::Other(word.to_string()))
}

/// The index of the argument that holds the URL for `--listen`, and that URL.
pub fn listen_url(arguments: &[OsString]) -> Option<(usize, &str)> {
    arguments.iter().enumerate().rev().find_map(|(index, argument)| {
        let argument = argument.to_str()?;
        let follows_flag = index > 0 && arguments[index - 1] == "--listen";
        Some((index, argument.strip_prefix("--listen=").or(follows_flag.then_some(argument))?))
    })
}

/// Where a codex that was started in `folder` is to listen. None for stdio.
pub fn endpoint(arguments: &[OsString], folder: &Path) -> anyhow::Result<Option<Endpoint>> {
    let Some((_, url)) = listen_url(arguments).filter(|(_, url)| *url != "stdio://") else {
        return Ok(None);
    };
    Ok(Some(match url.parse().map_err(anyhow::Error::msg)? {
        Endpoint::Unix(path) => Endpoint::Unix(folder.join(path)),
        endpoint => endpoint,
    }))
}
