//! Tests on real codex. `CODEX_VERSION` picks the version, which is installed from npm if need be.

mod check;
mod client;
mod differential;
mod generator;
mod proxy;
mod runner;
mod shim;
mod socket;

use std::{path::Path, sync::LazyLock};

use codex_conform::internal::{Codex, Environment};
use codex_projection::surface::PINNED_VERSION;

const BINARY: &str = env!("CARGO_BIN_EXE_codex-conform");

static CODEX: LazyLock<Codex> = LazyLock::new(|| {
    let version = std::env::var("CODEX_VERSION").unwrap_or(PINNED_VERSION.into());
    Codex::install(&version, &Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/codex"))
        .unwrap()
});

/// A stage on which the lane `main` plays `responses`, which are YAML.
async fn stage(responses: &str) -> Environment {
    let script = serde_saphyr::from_str(&format!("main: {responses}")).unwrap();
    Environment::new(&CODEX, &script, &Default::default()).await.unwrap()
}
