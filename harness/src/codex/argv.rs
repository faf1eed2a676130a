//! What a client puts on codex's command line.

use std::collections::BTreeMap;
use std::{env, ffi::OsString, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::mask_inherited;
use crate::protocol::connection::Endpoint;

pub const APP_SERVER: &str = "app-server";

/// The address that stands for a socket in codex's home.
pub const IN_HOME: &str = "unix://";

/// What a command line asks codex for.
#[derive(Debug, PartialEq, Eq)]
pub enum Invocation {
    Serve,
    Version,
    Help,
    /// Another subcommand, such as `login`, as a message may name it.
    Other(String),
}

/// `arguments` are those after the program's name.
pub fn invocation(arguments: &[OsString]) -> Invocation {
    let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy()).collect();
    let has = |flags: [&str; 2]| words.iter().any(|word| flags.contains(&&**word));
    if has(["--version", "-V"]) {
        return Invocation::Version;
    } else if has(["--help", "-h"]) {
        return Invocation::Help;
    }
    // Which flags take a value differs by version, so a word after any flag may be one.
    let may_be_value = |at: usize| at > 0 && words[at - 1].starts_with('-');
    let mut others = words.iter().enumerate().filter(|(at, _)| !may_be_value(*at));
    let other = others.find(|(_, word)| !word.starts_with('-') && *word != APP_SERVER);
    other.map_or(Invocation::Serve, |(_, word)| Invocation::Other(mask_inherited::message(&**word)))
}

/// Fails as codex would. `flags` are those before `app-server` and those after it, and say whether
/// each takes a value. With no such word, either kind will do.
pub fn check(arguments: &[OsString], [before, after]: &[BTreeMap<String, bool>; 2]) -> Result<()> {
    let mut known = if arguments.iter().any(|word| word == APP_SERVER) {
        vec![before]
    } else {
        vec![before, after]
    };
    let mut words = arguments.iter().map(|word| word.to_string_lossy());
    while let Some(word) = words.next() {
        let (flag, attached) = match word.split_once('=') {
            _ if word == APP_SERVER && known == [before] => {
                known = vec![after];
                continue;
            }
            _ if !word.starts_with('-') && known == [after] => {
                bail!("unrecognized subcommand '{}'", mask_inherited::message(&*word))
            }
            _ if !word.starts_with('-') || word == "--" => continue,
            Some((flag, value)) if word.starts_with("--") => (flag, Some(value)),
            _ if word.starts_with("--") => (&*word, None),
            _ => word.split_at_checked(2).map_or((&*word, None), |(flag, rest)| {
                (flag, Some(rest).filter(|rest| !rest.is_empty()))
            }),
        };
        let takes_value = known.iter().find_map(|flags| flags.get(flag));
        if *takes_value.with_context(|| format!("unexpected argument '{flag}' found"))? {
            let value = attached.map(str::to_owned).or_else(|| words.next().map(Into::into));
            let value = value.with_context(|| {
                format!("a value is required for '{flag}' but none was supplied")
            })?;
            ensure!(
                !["-c", "--config"].contains(&flag) || value.contains('='),
                "Invalid override (missing '='): {}",
                mask_inherited::message(&value)
            );
        }
    }
    Ok(())
}

/// Each value of a flag, and the index of the argument that holds it.
pub fn values<'a>(
    arguments: &'a [OsString],
    flag: &'a str,
) -> impl DoubleEndedIterator<Item = (usize, &'a str)> {
    arguments.iter().enumerate().filter_map(move |(index, argument)| {
        let argument = argument.to_str()?;
        if index > 0 && arguments[index - 1] == flag {
            return Some((index, argument));
        }
        let rest = argument.strip_prefix(flag).filter(|rest| !rest.is_empty())?;
        match rest.strip_prefix('=') {
            Some(value) => Some((index, value)),
            // A short flag needs no sign before its value.
            None if flag.len() == 2 => Some((index, rest)),
            None => None,
        }
    })
}

/// The flags that change codex's configuration, each with its value.
pub fn settings(arguments: &[OsString]) -> Vec<&str> {
    let flags = ["-c", "--config", "--enable", "--disable"].into_iter();
    let mut found: Vec<_> = flags
        .flat_map(|flag| values(arguments, flag).map(move |(at, value)| (at, [flag, value])))
        .collect();
    found.sort();
    found.into_iter().flat_map(|(_, pair)| pair).collect()
}

/// The URL for `--listen`. None for stdio.
pub fn listen_url(arguments: &[OsString]) -> Option<&str> {
    let (_, url) = values(arguments, "--listen").next_back()?;
    if url == "stdio://" { None } else { Some(url) }
}

/// Puts another value in place of each that a flag has.
pub fn map_values(arguments: &mut [OsString], flag: &str, new: impl Fn(&str) -> OsString) {
    let changed = Vec::from_iter(values(arguments, flag).map(|(index, old)| {
        let whole = arguments[index].to_string_lossy();
        let mut argument = OsString::from(&whole[..whole.len() - old.len()]);
        argument.push(new(old));
        (index, argument)
    }));
    for (index, argument) in changed {
        arguments[index] = argument;
    }
}

/// The arguments, but for those that say where to listen and whom to let in.
pub fn without_transport(arguments: &[OsString]) -> Vec<OsString> {
    let mut kept = Vec::new();
    let mut words = arguments.iter();
    while let Some(argument) = words.next() {
        let word = argument.to_string_lossy();
        let takes_value = word.starts_with("--listen") || word.starts_with("--ws-");
        if takes_value && !word.contains('=') {
            words.next();
        } else if !takes_value && word != "--stdio" {
            kept.push(argument.clone());
        }
    }
    kept
}

/// Where a codex with this process's environment would listen for `url`.
pub fn endpoint(url: &str) -> Result<Endpoint> {
    if url != IN_HOME {
        return url.parse().map_err(anyhow::Error::msg);
    }
    let home = env::var_os("CODEX_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".codex")));
    let folder = home.context("unix:// with no path needs CODEX_HOME")?.join("app-server-control");
    std::fs::create_dir_all(&folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(Endpoint::Unix(folder.join("app-server-control.sock")))
}
