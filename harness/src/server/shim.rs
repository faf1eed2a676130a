//! A `codex` executable that runs this program, for clients that take only a path.

use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, ensure};

use crate::codex::{executable, store};
use crate::platform::family::Family;
use crate::platform::launcher::Launcher;
use crate::platform::process::Exit;
use crate::platform::{files, os};
use crate::recording::proxy;

/// It names the shim in each of its processes, so that they can be found.
const MARKER: &str = "CODEX_CONFORM_SHIM";

/// The command that a recording shim runs.
pub const RECORD_OR_RUN: &str = "record-or-run";

const SCRATCH: &str = "codex.scratch";

/// A replay's progress, in the scratch folder.
pub const STATE: &str = "state.json";

/// All that a replay or real codex puts at the top of the scratch folder.
const SCRATCH_ENTRIES: [&str; 5] = [".gitignore", STATE, "home", "tmp", "work"];

/// Writes a shim that runs this program with `words` and then its own arguments, and returns its path.
pub fn write(folder: &Path, words: &[OsString]) -> Result<PathBuf> {
    let path = absolute(folder.join(executable()))?;
    let is_free = path.symlink_metadata().is_err() || Launcher::describe(&path).is_some();
    ensure!(is_free, "{} exists and is no shim; choose another folder", path.display());
    // A client may start it with another home, or with no environment.
    let store = store::root().ok();
    let mut variables = vec![(MARKER, &*path)];
    variables.extend(store.as_deref().map(|root| (store::VARIABLE, root)));
    Launcher::new(&variables, &[words, &["--".into()]].concat())?.write(&path)?;
    // A search of PATH would pass over it, and find the user's real codex.
    ensure!(
        os::can_run(&path),
        "{} cannot be run, since its file system forbids executables; choose another folder, \
         which for `check` and `fuzz` is $TMPDIR",
        path.display()
    );
    Ok(path)
}

/// Where the shim in `folder` keeps what its processes share: a replay's progress, or codex's home.
pub fn scratch_of(folder: &Path) -> Result<PathBuf> {
    Ok(absolute(folder.join(SCRATCH))?)
}

/// Writes a shim in a folder that the user has named, and empties its scratch folder.
pub fn write_afresh(folder: &Path, words: &[OsString]) -> Result<PathBuf> {
    let scratch = scratch_of(folder)?;
    let is_ours = |name: &String| SCRATCH_ENTRIES.contains(&&**name) || name.starts_with(".tmp");
    let is_free = scratch.symlink_metadata().is_err()
        || (scratch.is_dir() && store::names_in(&scratch).iter().all(is_ours));
    ensure!(is_free, "{} has files that no shim wrote; choose another folder", scratch.display());
    files::make_private_folder(folder)?;
    let path = write(folder, words)?;
    os::remove_folder(&scratch);
    Ok(path)
}

/// Whether a shim has started this process.
pub fn is_our_parent() -> bool {
    std::env::var_os(MARKER).is_some()
}

/// Every process of the shim at `path`.
pub fn family(path: &Path) -> Family {
    Family::follow(MARKER, path)
}

/// Writes a shim that records each `app-server` into `recordings`. By default, `codex` is the first
/// on `PATH` that is no shim.
pub fn recording(folder: &Path, codex: Option<PathBuf>, recordings: &Path) -> Result<PathBuf> {
    let is_real = |path: &PathBuf| Launcher::describe(path).is_none();
    let codex = codex.or_else(|| files::on_path("codex".as_ref()).into_iter().find(is_real));
    let codex = absolute(codex.context("there is no codex on PATH; pass --codex PATH")?)?;
    ensure!(codex.is_file(), "there is no {}", codex.display());
    // A shim that stands in for codex can be recorded. One that records could lead back here.
    let leads_back = |words: String| {
        words.contains(RECORD_OR_RUN) || files::is_same(&folder.join(executable()), &codex)
    };
    let name = codex.display();
    ensure!(!Launcher::describe(&codex).is_some_and(leads_back), "{name} is a shim itself");
    files::make_private_folder(folder)?;
    write(folder, &[RECORD_OR_RUN.into(), absolute(recordings)?.into(), codex.into()])
}

/// Records `codex` if it is to be a server. Any other use of it is left alone.
pub fn record_or_run(recordings: &Path, codex: PathBuf, arguments: Vec<OsString>) -> Result<Exit> {
    if arguments.iter().any(|word| word == "app-server") {
        let words = [codex.into()].into_iter().chain(arguments).collect();
        return proxy::record(&recordings.join(""), false, words);
    }
    let mut command = os::command(&codex);
    command.args(arguments);
    Ok(os::hand_over(command).with_context(|| format!("cannot run {}", codex.display()))?.into())
}
