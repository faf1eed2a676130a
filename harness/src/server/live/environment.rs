//! All that one run of codex needs around it: a scratch home, a workspace and the scripted model.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{collections::BTreeMap, ffi::OsString};

use anyhow::Result;
use serde_json::Value;
use tempfile::TempDir;

use super::confine::confined;
use crate::case::{ModelScript, Scenario};
use crate::codex::{Codex, scratch};
use crate::platform::watchdog::{Cleanup, Guard};
use crate::platform::{files, os, process};
use crate::protocol::payload::each_string;
use crate::server::model::Model;

const HOME: &str = "home";

/// Dropping it ends every process that was started on it, and removes its folder.
pub struct Environment {
    /// The scripted model.
    pub model: Model,
    codex: Codex,
    overrides: Vec<String>,
    is_fenced: bool,
    folder: PathBuf,
    /// None if the folder is shared with other environments, and outlasts this one.
    owned: Option<(TempDir, Guard)>,
}

impl Environment {
    /// `config` overrides codex's configuration by dotted key, in which
    /// `$harness` stands for this program, and `$model` for the model's URL.
    pub async fn new(
        codex: &Codex,
        script: &ModelScript,
        config: &BTreeMap<String, Value>,
    ) -> Result<Self> {
        let owned = scratch()?;
        let mut environment = Self::in_folder(codex, script, config, owned.path()).await?;
        environment.own(owned);
        Ok(environment)
    }

    /// For a live scenario.
    pub(super) async fn of(codex: &Codex, scenario: &Scenario) -> Result<Self> {
        let mut environment = Self::new(codex, &scenario.file.model, &scenario.file.config).await?;
        environment.is_fenced = scenario.reaches_out();
        Ok(environment)
    }

    /// The same for somebody else's client, which may ask for any folder.
    pub(super) async fn for_external_client(codex: &Codex, scenario: &Scenario) -> Result<Self> {
        let owned = scratch()?;
        let script = confined(&scenario.file.model, &Self::workspace_in(owned.path()));
        let mut environment =
            Self::in_folder(codex, &script, &scenario.file.config, owned.path()).await?;
        environment.own(owned);
        environment.is_fenced = scenario.reaches_out();
        Ok(environment)
    }

    pub(super) async fn in_folder(
        codex: &Codex,
        script: &ModelScript,
        config: &BTreeMap<String, Value>,
        folder: &Path,
    ) -> Result<Self> {
        let harness = os::own_program()?.to_string_lossy().into_owned();
        let model = Model::start(script).await?;
        let url = format!("http://{}/v1", model.address());
        let overrides = config.iter().map(|(key, value)| {
            let mut value = value.clone();
            each_string(&mut value, &mut |text| {
                *text = text.replace("$harness", &harness).replace("$model", &url)
            });
            // JSON's scalars and lists are TOML's too.
            format!("{key}={value}")
        });
        let overrides = overrides.collect();
        let codex = codex.clone();
        let environment =
            Self { model, codex, overrides, is_fenced: false, folder: folder.into(), owned: None };
        // A login puts the user's key in the home.
        files::claim_private_folder(folder)?;
        std::fs::create_dir_all(environment.home())?;
        std::fs::create_dir_all(environment.workspace())?;
        std::fs::create_dir_all(folder.join("tmp"))?;
        files::write(&environment.home().join("config.toml"), environment.config().as_bytes())?;
        Ok(environment)
    }

    fn own(&mut self, folder: TempDir) {
        let guard = Guard::new(Cleanup::Scratch {
            variable: "HOME".into(),
            path: self.home(),
            folder: self.folder.clone(),
        });
        self.owned = Some((folder, guard));
    }

    /// `codex app-server`, able to reach only the scripted model.
    pub fn server(&self) -> Command {
        let mut command = self.codex.command(&self.home());
        command.current_dir(self.workspace()).arg("app-server");
        if self.is_fenced {
            fence(&mut command);
        }
        command.args(self.overrides.iter().flat_map(|setting| ["-c", setting]));
        command
    }

    /// Codex with a client's arguments and settings. Ours come last, so none of those leads away from the script.
    pub(super) fn server_with(&self, arguments: &[OsString], settings: &[&str]) -> Command {
        let mut command = self.codex.command(&self.home());
        // Codex does not work fully if its home is in the folder for temporary files.
        command.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, self.folder.join("tmp"))));
        command.current_dir(self.workspace());
        let model = format!("model_providers.mock.base_url=\"http://{}/v1\"", self.model.address());
        let fixed = [&*model, "model_provider=\"mock\"", "model=\"mock-model\""].into_iter();
        let ours = fixed
            .chain(self.overrides.iter().map(|setting| &**setting))
            .flat_map(|setting| ["-c", setting]);
        command.args(arguments).args(settings).args(ours);
        command
    }

    /// The folder in which the model's commands run.
    pub fn workspace(&self) -> PathBuf {
        Self::workspace_in(self.folder())
    }

    pub(super) fn workspace_in(folder: &Path) -> PathBuf {
        folder.join("work")
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Kills codex and whatever it started.
    pub fn kill_all(&self) {
        Self::kill_all_in(self.folder());
    }

    pub(super) fn kill_all_in(folder: &Path) {
        process::kill_all_with("HOME", &folder.join(HOME));
    }

    pub(super) fn home(&self) -> PathBuf {
        self.folder().join(HOME)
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
chatgpt_base_url = "http://{address}/backend-api"
features = {{ plugins = false, apps = false, shell_snapshot = false }}

[model_providers.mock]
name = "mock"
base_url = "http://{address}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"#,
            address = self.model.address()
        )
    }
}

/// Should codex call out after all, it gets nowhere.
pub(super) fn fence(server: &mut Command) {
    server.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, "http://127.0.0.1:1")));
    server.env("NO_PROXY", "127.0.0.1");
}

impl Drop for Environment {
    fn drop(&mut self) {
        if self.owned.is_some() {
            self.kill_all();
            os::remove_folder(&self.folder);
        }
    }
}
