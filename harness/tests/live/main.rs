//! Tests on real codex. `CODEX_VERSION` picks the version, which is installed in the store if need be.

mod apps;
mod check;
mod client;
mod differential;
mod generator;
mod install;
mod shim;

// These need signals or Unix sockets.
#[cfg(unix)]
mod proxy;
#[cfg(unix)]
mod runner;
#[cfg(unix)]
mod socket;

use std::sync::LazyLock;

use codex_conform::internal::{Codex, Environment};
use codex_projection::surface::PINNED_VERSION;

const BINARY: &str = env!("CARGO_BIN_EXE_codex-conform");

static CODEX: LazyLock<Codex> = LazyLock::new(|| {
    let version = std::env::var("CODEX_VERSION").unwrap_or(PINNED_VERSION.into());
    Codex::stored(&version).unwrap()
});

/// A stage on which the lane `main` plays `responses`, which are YAML.
async fn stage(responses: &str) -> Environment {
    let script = serde_saphyr::from_str(&format!("main: {responses}")).unwrap();
    Environment::new(&CODEX, &script, &Default::default()).await.unwrap()
}
