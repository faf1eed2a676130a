//! All that one run of codex needs around it: a scratch home, a workspace and the scripted model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;
use tempfile::TempDir;

use crate::platform::process;
use crate::protocol::{Codex, payload::each_string, scratch};
use crate::scenario::Script;
use crate::server::model::Model;

/// Dropping it ends every process that was started on it, and removes its folder.
pub struct Stage {
    /// The scripted model.
    pub model: Model,
    codex: Codex,
    overrides: Vec<String>,
    folder: TempDir,
}

impl Stage {
    /// Sets the stage. `config` overrides codex's configuration by dotted key, and `$harness` in
    /// it stands for this program.
    pub async fn new(
        codex: &Codex,
        script: &Script,
        config: &BTreeMap<String, Value>,
    ) -> Result<Self> {
        let harness = std::env::current_exe()?.to_string_lossy().into_owned();
        let overrides = config.iter().map(|(key, value)| {
            let mut value = value.clone();
            each_string(&mut value, &mut |text| *text = text.replace("$harness", &harness));
            // JSON's scalars and lists are TOML's too.
            format!("{key}={value}")
        });
        let model = Model::start(script).await?;
        let (codex, overrides) = (codex.clone(), overrides.collect());
        let stage = Self { model, codex, overrides, folder: scratch()? };
        std::fs::create_dir(stage.home())?;
        std::fs::create_dir(stage.workspace())?;
        std::fs::write(stage.home().join("config.toml"), stage.config())?;
        Ok(stage)
    }

    /// `codex app-server`, able to reach only the scripted model.
    pub fn server(&self) -> Command {
        let mut command = self.codex.command(&self.home());
        command.current_dir(self.workspace()).arg("app-server");
        command.args(self.overrides.iter().flat_map(|setting| ["-c", setting]));
        command
    }

    /// The folder in which the model's commands run.
    pub fn workspace(&self) -> PathBuf {
        self.folder().join("work")
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Kills codex and whatever it started.
    pub fn kill_all(&self) {
        process::kill_all_with("HOME", &self.home());
    }

    fn home(&self) -> PathBuf {
        self.folder().join("home")
    }

    /// Everything that would call out is off. The sandbox is too, since not every machine has one.
    fn config(&self) -> String {
        format!(
            r#"model = "mock-model"
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "danger-full-access"
project_root_markers = []
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false, shell_snapshot = false }}

[model_providers.mock]
name = "mock"
base_url = "http://{}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"#,
            self.model.address()
        )
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.kill_all();
    }
}
