//! All that one run of codex needs around it: a scratch home, a workspace and the scripted model.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{collections::BTreeMap, ffi::OsString};

use anyhow::Result;
use serde_json::Value;

use super::confine::confined;
use super::folder::{CodexFolder, home_in, kill_all_in};
use crate::case::{ModelScript, Scenario};
use crate::codex::Codex;
use crate::platform::{files, os};
use crate::protocol::payload::each_string;
use crate::server::model::Model;

/// The names by which codex knows the scripted model.
pub const MODEL: &str = "mock-model";
pub const PROVIDER: &str = "mock";

/// The model's commands then run at once. Not every machine has a sandbox.
const POLICIES: [&str; 2] = [r#"approval_policy="never""#, r#"sandbox_mode="danger-full-access""#];

/// If the folder is its own, dropping it ends every process that was started on it.
pub struct Environment {
    /// The scripted model.
    pub model: Model,
    codex: Codex,
    overrides: Vec<String>,
    is_fenced: bool,
    folder: PathBuf,
    /// None if the folder is shared with other environments, and outlasts this one.
    _owned: Option<CodexFolder>,
}

impl Environment {
    /// `config` overrides codex's configuration by dotted key, in which
    /// `$harness` stands for this program, and `$model` for the model's URL.
    pub async fn new(
        codex: &Codex,
        script: &ModelScript,
        config: &BTreeMap<String, Value>,
    ) -> Result<Self> {
        let owned = CodexFolder::new()?;
        let environment = Self::in_folder(codex, script, config, owned.path()).await?;
        Ok(Self { _owned: Some(owned), ..environment })
    }

    /// For a live scenario.
    pub(super) async fn of(codex: &Codex, scenario: &Scenario) -> Result<Self> {
        let mut environment = Self::new(codex, &scenario.file.model, &scenario.file.config).await?;
        environment.is_fenced = scenario.reaches_out();
        Ok(environment)
    }

    /// The same for somebody else's client, which may ask for any folder.
    pub(crate) async fn for_external_client(
        codex: &Codex,
        scenario: &Scenario,
        folder: &CodexFolder,
    ) -> Result<Self> {
        let script = confined(&scenario.file.model, &Self::workspace_in(folder.path()));
        let mut config = scenario.file.config.clone();
        // The proxy sets it on each thread. An app that found a real model's name here might offer to change it.
        config.remove("model");
        let mut environment = Self::in_folder(codex, &script, &config, folder.path()).await?;
        environment.model.allow_unscripted();
        if scenario.uses_tools() {
            environment.overrides.splice(..0, POLICIES.map(Into::into));
        }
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
            Self { model, codex, overrides, is_fenced: false, folder: folder.into(), _owned: None };
        // A login puts the user's key in the home.
        files::claim_private_folder(folder)?;
        std::fs::create_dir_all(environment.home())?;
        std::fs::create_dir_all(environment.workspace())?;
        std::fs::create_dir_all(folder.join("tmp"))?;
        let lines = environment.fixed_settings().into_iter().chain(POLICIES.map(Into::into));
        files::write(&environment.config_file(), Vec::from_iter(lines).join("\n").as_bytes())?;
        Ok(environment)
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

    /// Codex with a client's arguments and settings. Ours come last, so none of those leads away from the
    /// script. They are all given again, since the client may have written its own into the home.
    pub(crate) fn server_with(&self, arguments: &[OsString], settings: &[&str]) -> Command {
        let mut command = self.codex.command(&self.home());
        // Codex does not work fully if its home is in the folder for temporary files.
        command.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, self.folder.join("tmp"))));
        command.env("CODEX_OSS_BASE_URL", format!("http://{}/v1", self.model.address()));
        command.current_dir(self.workspace());
        fence(&mut command);
        command.args(arguments).args(settings);
        let folders = [("sqlite_home", self.home()), ("log_dir", self.home().join("log"))];
        let folders =
            folders.map(|(key, path)| format!("{key}={}", Value::from(path.to_string_lossy())));
        for setting in self.fixed_settings().iter().chain(&folders).chain(&self.overrides) {
            command.args(["--config", setting]);
        }
        command
    }

    /// The folder in which the model's commands run.
    pub fn workspace(&self) -> PathBuf {
        Self::workspace_in(self.folder())
    }

    pub(super) fn workspace_in(folder: &Path) -> PathBuf {
        folder.join("work")
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Kills codex and whatever it started.
    pub fn kill_all(&self) {
        kill_all_in(self.folder());
    }

    pub(crate) fn home(&self) -> PathBuf {
        home_in(self.folder())
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.home().join("config.toml")
    }

    /// They name the scripted model, and turn off everything that would call out.
    fn fixed_settings(&self) -> Vec<String> {
        let address = self.model.address();
        let settings = format!(
            r#"model="{MODEL}"
model_provider="{PROVIDER}"
model_providers.{PROVIDER}.name="{PROVIDER}"
model_providers.{PROVIDER}.base_url="http://{address}/v1"
model_providers.{PROVIDER}.wire_api="responses"
model_providers.{PROVIDER}.request_max_retries=0
model_providers.{PROVIDER}.stream_max_retries=0
chatgpt_base_url="http://{address}/backend-api"
project_root_markers=[]
check_for_update_on_startup=false
analytics.enabled=false
features.plugins=false
features.apps=false
features.shell_snapshot=false"#
        );
        settings.lines().map(Into::into).collect()
    }
}

/// Should codex call out after all, it gets nowhere.
pub(super) fn fence(server: &mut Command) {
    server.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, "http://127.0.0.1:1")));
    server.env("NO_PROXY", "127.0.0.1");
}
