use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use codex_projection::surface::PINNED_VERSION;

use super::INSTALL_FOLDER;
use crate::{
    files,
    live::Codex,
    schema::{Schema, generate},
    terminal,
};

/// Vendor a codex version's schema, and regenerate the method tables if it is the pinned one
///
/// This maintains the project itself. Run it at the root of a checkout.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  codex-conform surface 0.177.3")]
pub struct Args {
    /// The version of codex
    #[arg(id = "VERSION", default_value = PINNED_VERSION)]
    codex: semver::Version,
    /// Read upstream's committed schema from this folder, rather than export it from codex
    #[arg(long, value_name = "DIR", requires = "commit")]
    from: Option<PathBuf>,
    /// The upstream commit that DIR is from
    #[arg(long, value_name = "ID", requires = "from")]
    commit: Option<String>,
    /// Make this version the pinned one
    #[arg(long)]
    pin: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let tables = PathBuf::from("src/surface/generated.rs");
    ensure!(
        tables.exists(),
        "there is no {} here; run this at the root of a checkout",
        tables.display()
    );
    let version = args.codex.to_string();
    let mut schema = match &args.from {
        Some(folder) => Schema::from_folder(folder)?,
        None => Schema::export(&Codex::install(&version, INSTALL_FOLDER.as_ref())?)?,
    };
    (schema.stamp.codex, schema.stamp.commit) = (Some(version.clone()), args.commit);
    schema.vendor(&PathBuf::from("corpora").join(&version))?;
    if args.pin || version == PINNED_VERSION {
        files::write(&tables, generate(&schema).as_bytes())?;
    }
    terminal::say(format!(
        "codex {version}: {} methods, sha256 {}",
        schema.methods().len(),
        schema.stamp.sha256
    ))?;
    Ok(ExitCode::SUCCESS)
}
