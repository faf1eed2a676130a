//! `init`: a starter driver, the tiny client that it drives, and a workflow that checks them.

mod project;
mod workflow;

use std::path::Path;

use anyhow::Result;

use self::workflow::Workflow;
use crate::platform::{files, os};

macro_rules! starter {
    ($name:literal) => {
        Template { name: $name, text: include_str!(concat!("../../../drivers/starter/", $name)) }
    };
}

struct Template {
    name: &'static str,
    text: &'static str,
}

const FOLDER: &str = "conform";

#[derive(clap::Args)]
pub struct InitArgs {
    /// The driver's language [default: python in a Python project with no package.json, else typescript]
    #[arg(long, value_enum)]
    lang: Option<Language>,
    /// Write a driver for `check --app`, and not for one turn
    #[arg(long)]
    app: bool,
    /// Write a driver for a web page, which uses the app in a browser
    #[arg(long, conflicts_with = "lang")]
    web: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    #[value(alias = "ts")]
    Typescript,
    #[value(alias = "py")]
    Python,
}

struct Starter {
    client: Template,
    turn_driver: Template,
    app_driver: Template,
    workflow: Template,
    /// What runs a driver on this machine.
    runtime: &'static str,
    runtime_in_workflow: &'static str,
}

impl InitArgs {
    /// Writes the files that are missing, and says what to do next.
    pub fn run(&self) -> Result<String> {
        let language = if self.web { Some(Language::Typescript) } else { self.lang };
        let language = language.unwrap_or_else(Language::of_project);
        let Starter { client, turn_driver, app_driver, workflow, runtime, runtime_in_workflow } =
            language.starter();
        let (driver, flag, suffix) = match (self.web, self.app) {
            (true, _) => (starter!("page-driver.mts"), " --app", "-web"),
            (_, true) => (app_driver, " --app", "-app"),
            _ => (turn_driver, "", ""),
        };
        let here = std::env::current_dir()?;
        let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
        let workflow = Workflow {
            template: workflow.text,
            flags: flag,
            driver: &format!("{runtime_in_workflow} {FOLDER}/{}", driver.name),
            needs_browser: self.web,
            folder: &here,
            repository: root,
        };
        let mut lines = Vec::new();
        if !self.web {
            lines.push(create(&format!("{FOLDER}/{}", client.name), client.text)?);
        }
        lines.push(create(&format!("{FOLDER}/{}", driver.name), driver.text)?);
        lines.push(create(&workflow_path(suffix, language), &workflow.text()?)?);
        if root != here {
            let root = root.display();
            lines.push(format!("\nGitHub reads workflows only in {root}, so move this one to .github/workflows there."));
        }
        for package in project::ignored_packages() {
            lines.push(format!(
                "\nCI needs a file that git ignores. Add it: git add --force {package}"
            ));
        }
        // npx puts the project's own programs on PATH only for as long as it runs.
        let npx = if std::env::var_os("npm_command").is_some() { "npx " } else { "" };
        let file = format!("{FOLDER}/{}", driver.name);
        lines.push(match self.web {
            true => format!(
                "\nThe driver needs Playwright, and a Chromium, Chrome or Edge:\n  {}\n\
                 Put your app's command and selectors in {file}. Then try them, and get a verdict:\n  \
                 {npx}codex-conform check --app plain-turn -- {runtime} {file}\n  \
                 {npx}codex-conform check --app --html report.html -- {runtime} {file}",
                project::page_driver_installer(&here, root)
            ),
            false => format!(
                "\nGet a verdict. The first run installs codex, unless you add --replay:\n  {npx}codex-conform check{flag} -- {runtime} {file}\n\
                 Then have the driver use your own client in place of {FOLDER}/{}.",
                client.name
            ),
        });
        Ok(lines.join("\n"))
    }
}

impl Language {
    fn of_project() -> Self {
        let has = |name: &str| Path::new(name).exists();
        let signs = ["pyproject.toml", "requirements.txt", "setup.py", ".venv"];
        let is_python = signs.into_iter().any(has) || std::env::var_os("VIRTUAL_ENV").is_some();
        if is_python && !has("package.json") { Self::Python } else { Self::Typescript }
    }

    fn starter(self) -> Starter {
        match self {
            Self::Typescript => Starter {
                client: starter!("client.mts"),
                turn_driver: starter!("driver.mts"),
                app_driver: starter!("app-driver.mts"),
                workflow: starter!("typescript.yml"),
                runtime: if node_runs_typescript() { "node" } else { "npx --yes tsx" },
                runtime_in_workflow: "node",
            },
            Self::Python => Starter {
                client: starter!("client.py"),
                turn_driver: starter!("driver.py"),
                app_driver: starter!("app_driver.py"),
                workflow: starter!("python.yml"),
                runtime: if files::on_path("python".as_ref()).is_empty() {
                    "python3"
                } else {
                    "python"
                },
                runtime_in_workflow: "python",
            },
        }
    }
}

/// A project can have a driver in each language, and each needs its own workflow.
fn workflow_path(suffix: &str, language: Language) -> String {
    let usual = format!(".github/workflows/codex-conform{suffix}.yml");
    let (name, own, other) = match language {
        Language::Typescript => ("typescript", "driver.mts", "driver.py"),
        Language::Python => ("python", "driver.py", "driver.mts"),
    };
    let existing = std::fs::read_to_string(&usual).unwrap_or_default();
    if existing.contains(other) && !existing.contains(own) {
        return format!(".github/workflows/codex-conform{suffix}-{name}.yml");
    }
    usual
}

/// Node does so from 22.18 on. If there is no Node yet, the user will get a new one.
fn node_runs_typescript() -> bool {
    let answer = os::command("node").args(["-p", "!process.features.typescript"]).output();
    !answer.is_ok_and(|answer| answer.stdout.trim_ascii() == b"true")
}

/// Leaves alone whatever is at `path` already, and says which it did.
fn create(path: &str, text: &str) -> Result<String> {
    Ok(if files::create(files::ORDINARY, path.as_ref(), text.as_bytes())? {
        format!("wrote  {path}")
    } else {
        format!("kept   {path}, which exists already")
    })
}
