//! Runs the project's fuzz targets under cargo-fuzz, keeps what they find, and measures them. The
//! recipes `fuzz`, `campaign`, `finding` and `bugs` call it, from the root of a checkout.

mod bugs;
mod campaign;
mod libfuzzer;
mod scratch;

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use codex_conform::fuzzing::{Finding, TARGETS, Target};

#[derive(Parser)]
enum ModelAction {
    /// Seed a target, or `all`, and fuzz each for so many seconds
    Run {
        target: String,
        seconds: u32,
        /// Afterwards, drop the inputs that add no coverage
        #[arg(long)]
        minimise: bool,
    },
    /// Shrink a crash, and save it as fuzz/findings/TARGET/NAME
    Keep { target: String, crash: PathBuf, name: String },
    /// Apply each patch in fuzz/bugs to a copy of the checkout, and time its target's search for it
    Bugs {
        /// Only these
        names: Vec<String>,
        /// A bug that takes longer is missed
        #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
        seconds: u32,
    },
}

fn main() -> Result<ExitCode> {
    match ModelAction::parse() {
        ModelAction::Run { target, seconds, minimise } => {
            let all = target == "all";
            campaign::run(
                if all { TARGETS } else { std::slice::from_ref(Target::named(&target)?) },
                seconds,
                minimise,
            )
        }
        ModelAction::Keep { target, crash, name } => keep(Target::named(&target)?, &crash, &name),
        ModelAction::Bugs { names, seconds } => bugs::run(&names, seconds),
    }
}

fn keep(target: &Target, crash: &Path, name: &str) -> Result<ExitCode> {
    let input = fs::read(crash).with_context(|| format!("cannot read {}", crash.display()))?;
    // Shrinking panics thousands of times.
    std::panic::set_hook(Box::new(|_| {}));
    let finding = Finding::minimise(target, &input);
    drop(std::panic::take_hook());
    let (extension, bytes) = finding.context("this input does not fail")?.to_file();

    let folder = Path::new("fuzz/findings").join(target.name);
    let path = folder.join(format!("{name}.{extension}"));
    ensure!(!path.exists(), "{} already exists", path.display());
    fs::create_dir_all(folder)?;
    fs::write(&path, bytes)?;
    println!("wrote {}; `cargo test findings` fails until the fault is fixed", path.display());
    Ok(ExitCode::SUCCESS)
}
