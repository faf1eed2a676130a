//! A copy of the checkout, in which the reducer can be broken and built.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use codex_conform::fuzzing::Target;
use walkdir::WalkDir;

use crate::libfuzzer::cargo_fuzz;

pub struct Scratch {
    /// The user's files, read once, so that an edit during a run is not taken for a patch's doing.
    files: BTreeMap<PathBuf, Vec<u8>>,
    checkout: PathBuf,
    build: PathBuf,
    /// cargo-fuzz builds into a folder of this name.
    host: String,
    /// Two runs would undo each other's patches.
    _lock: fs::File,
}

impl Scratch {
    /// It is kept in `folder`, so that the next run builds only what has changed.
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder.join("checkout"))?;
        let lock = fs::File::create(folder.join("lock"))?;
        lock.try_lock().with_context(|| format!("another run has {}", folder.display()))?;
        let folder = folder.canonicalize()?;
        let host = output(Command::new("rustc").args(["--print", "host-tuple"]))?.trim().into();
        let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let mut files = BTreeMap::new();
        for file in output(Command::new("git").args(list))?.split('\0').map(Path::new) {
            if file.is_file() {
                files.insert(file.into(), fs::read(file)?);
            }
        }
        Ok(Self {
            files,
            checkout: folder.join("checkout"),
            build: folder.join("build"),
            host,
            _lock: lock,
        })
    }

    /// Builds a library target from the user's files and `patch`, and puts it at `program`.
    pub fn build(&self, target: &Target, patch: Option<&Path>, program: &Path) -> Result<()> {
        self.reset()?;
        if let Some(patch) = patch {
            // If git finds the repository around the copy, it takes paths from that one's root.
            let mut git = Command::new("git");
            git.env("GIT_DIR", self.checkout.join(".git")).current_dir(&self.checkout);
            output(git.arg("apply").arg(patch.canonicalize()?))?;
        }
        let mut cargo = cargo_fuzz("build", target);
        cargo.arg("--target-dir").arg(&self.build);
        output(cargo.env("CARGO_INCREMENTAL", "1").current_dir(&self.checkout))?;
        fs::copy(self.build.join(&self.host).join("release").join(target.name), program)?;
        Ok(())
    }

    /// Writes only the files that differ, since cargo goes by their times.
    fn reset(&self) -> Result<()> {
        for (file, bytes) in &self.files {
            let copy = self.checkout.join(file);
            if fs::read(&copy).ok().as_ref() != Some(bytes) {
                fs::create_dir_all(copy.parent().context("a file has a folder")?)?;
                fs::write(copy, bytes)?;
            }
        }
        for copy in WalkDir::new(&self.checkout) {
            let copy = copy?.into_path();
            if copy.is_file() && !self.files.contains_key(copy.strip_prefix(&self.checkout)?) {
                fs::remove_file(copy)?;
            }
        }
        Ok(())
    }
}

fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
