//! What `init` finds out about the project that it is run in.

use std::path::Path;

use crate::platform::os;

/// The commands of npm, pnpm or yarn.
#[derive(Clone, Copy)]
pub struct PackageManager {
    /// Installs the dependencies in CI.
    pub install: &'static str,
    /// Adds the packages that follow.
    pub add: &'static str,
}

const NPM: PackageManager =
    PackageManager { install: "npm install", add: "npm install --save-dev" };

const BY_LOCK_FILE: [(&str, PackageManager); 3] = [
    ("package-lock.json", PackageManager { install: "npm ci", ..NPM }),
    (
        "pnpm-lock.yaml",
        PackageManager {
            install: "corepack enable && pnpm install --frozen-lockfile",
            add: "pnpm add --save-dev",
        },
    ),
    (
        "yarn.lock",
        PackageManager {
            install: "corepack enable && yarn install --frozen-lockfile",
            add: "yarn add --dev",
        },
    ),
];

impl PackageManager {
    /// By the lock file that is nearest to `here` in the repository.
    pub fn of(here: &Path, root: &Path) -> Self {
        let mut folders = here.ancestors().take_while(|folder| folder.starts_with(root));
        let of =
            |folder: &Path| BY_LOCK_FILE.into_iter().find(|(lock, _)| folder.join(lock).exists());
        folders.find_map(of).map_or(NPM, |(_, manager)| manager)
    }
}

/// The command that installs what the page driver imports. This program may have come from pip.
pub fn page_driver_installer(here: &Path, root: &Path) -> String {
    let mut command = format!("{} playwright-core", PackageManager::of(here, root).add);
    if !here.ancestors().any(|folder| folder.join("node_modules/codex-conform").exists()) {
        command += concat!(" ./vendor/codex-conform-", env!("CARGO_PKG_VERSION"), ".tgz");
    }
    command
}

/// The vendored packages that git ignores, and that CI and a team-mate would so lack.
pub fn ignored_packages() -> Vec<String> {
    let mut git = os::command("git");
    git.args(["ls-files", "--others", "--ignored", "--exclude-standard", "--"]);
    git.args(["vendor/codex-conform-*.tgz", "vendor/codex_conform-*.whl"]);
    // With no git or no repository, nothing is ignored.
    let printed = git.output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&printed).lines().map(String::from).collect()
}
