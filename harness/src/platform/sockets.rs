//! Folders whose paths are short enough for the Unix sockets in them.

use std::io;
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use super::{files, os};

/// The size of `sun_path` on macOS, which includes a final zero. Linux has 108, and is held to the
/// same, so that a test there shows what happens on both.
const SOCKET_PATH_BYTES: usize = 104;

/// What a socket may add to its folder's path. Codex adds `/home/app-server-control/app-server-control.sock`,
/// and Chromium `/tmp/org.chromium.Chromium.XXXXXX/SingletonSocket`.
const ROOM: usize = 50;

/// A scratch folder with room for sockets. It is among the temporary files, unless their path is too long.
pub fn scratch_folder() -> Result<TempDir> {
    Ok(with_room(files::scratch_folder()?, &["/tmp", "/var/tmp"]))
}

/// `usual` if it has room for sockets, and else a new folder in the first of `roots` that will do.
/// If none will, it is `usual` after all, since most runs need no socket.
pub fn with_room(usual: TempDir, roots: &[&str]) -> TempDir {
    if !os::HAS_LOCAL_SOCKETS || has_room(usual.path()) {
        return usual;
    }
    let mut spares = roots.iter().filter_map(|root| private_folder_in(root).ok());
    spares.find(|spare| has_room(spare.path()) && allows_executables(spare.path())).unwrap_or(usual)
}

/// A client may follow the links in a path before it connects, as codex does.
fn has_room(folder: &Path) -> bool {
    let fits = |path: &Path| path.as_os_str().len() + ROOM < SOCKET_PATH_BYTES;
    fits(folder) && folder.canonicalize().is_ok_and(|path| fits(&path))
}

/// The root is everybody's, and the folder that the user chose may not have been.
fn private_folder_in(root: &str) -> io::Result<TempDir> {
    let folder = files::scratch_folder_in(&dunce::canonicalize(root)?)?;
    os::set_mode(folder.path(), 0o700)?;
    Ok(folder)
}

fn allows_executables(folder: &Path) -> bool {
    let create = |path: &Path| os::writing(0o700).create_new(true).open(path);
    tempfile::Builder::new().make_in(folder, create).is_ok_and(|file| os::can_run(file.path()))
}
