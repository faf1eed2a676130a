//! Scenario files: a script for the model, steps for the client, and expectations.

mod app_section;
mod behaviour;
mod capability;
mod changes;
mod check_section;
pub(crate) mod corpus;
pub(crate) mod corpus_list;
mod expect;
pub(crate) mod failure;
mod format_1;
pub(crate) mod from_recording;
mod join;
pub(crate) mod model_script;
pub(crate) mod need;
mod pattern;
pub(crate) mod plan;
mod reference_check;
pub(crate) mod releases;
pub(crate) mod rule_list;
pub(crate) mod script;
mod select;
mod shorthand;
mod step;
mod synthetic;
pub(crate) mod transform;
mod user_recording;
mod validate;

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, path::PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use codex_projection::{Recording, surface::PINNED_VERSION};
use semver::{Version, VersionReq};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use serde_saphyr::Spanned;
use sha2::{Digest, Sha256};

pub(crate) use app_section::{Action, AppSection, Choice, DEADLINE, SendsAgain};
pub(crate) use behaviour::Behaviour;
pub(crate) use capability::{Capability, Contract};
pub(crate) use check_section::{CheckSection, DriverResult, ExpectedAnswer, TurnStatus};
pub(crate) use expect::Expect;
pub(crate) use failure::{Failure, excerpt};
pub(crate) use model_script::{ModelAction, ModelScript};
pub(crate) use need::{Facts, Need};
pub(crate) use pattern::{Pattern, fits, relevant};
pub(crate) use select::{base as built_in, load, script};
pub use select::{embedded, select};
pub use shorthand::OneOrMany;
pub(crate) use step::{Answer, AnyRequest, Reply, Step, Stop, Word};
pub(crate) use transform::{Transform, frame_text};
pub use transform::{interleave, retime};

use crate::codex::store;
use crate::platform::terminal::shorten;
use crate::protocol::{Method, Rule, calls_out};

/// The largest scenario file, in bytes.
pub const MAX_SCENARIO_BYTES: usize = 4 << 20;

/// The latest version of the syntax.
const FORMAT: u32 = 2;

/// A scenario, parsed and checked.
#[derive(Debug)]
pub struct Scenario {
    /// Its file's stem.
    pub name: String,
    /// Its file, for messages.
    pub path: String,
    /// Whether it came with the binary.
    pub is_embedded: bool,
    hash: String,
    pub(crate) file: File,
    /// The scenario that `from` names.
    base: Option<Box<Scenario>>,
    /// The file that `recording` names.
    adopted: Option<Recording>,
    /// What `plan` comes to.
    generated: Option<Box<plan::Generated>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct File {
    /// The version of this syntax. A user's file that does not say is of format 1.
    pub format: Option<Spanned<u32>>,
    #[serde(default)]
    pub title: String,
    /// The versions that it applies to.
    pub codex: Option<VersionReq>,
    /// What a codex must have, for it to apply.
    pub needs: Option<Spanned<OneOrMany<Need>>>,
    #[serde(default)]
    pub synthetic: bool,
    #[serde(default)]
    pub transport: Channel,
    /// Overrides of codex's configuration, by dotted key.
    #[serde(default)]
    pub config: BTreeMap<String, Value>,
    /// Params for every `thread/start`.
    #[serde(default)]
    pub thread: Map<String, Value>,
    /// Laid over the `capabilities` of every `initialize`.
    #[serde(default)]
    pub capabilities: Map<String, Value>,
    /// The client's result for each request of the server that is no approval, by method.
    #[serde(default)]
    pub serves: Map<String, Value>,
    #[serde(default)]
    pub model: ModelScript,
    #[serde(default)]
    pub steps: Vec<Spanned<Step>>,
    /// A built-in scenario whose recording this one starts from, in place of steps.
    pub from: Option<Spanned<String>>,
    /// A recording to start from, relative to this file.
    pub recording: Option<Spanned<PathBuf>>,
    /// A generated session, in place of a model and steps.
    pub plan: Option<Spanned<plan::PlanSection>>,
    pub check: Option<Spanned<CheckSection>>,
    pub app: Option<Spanned<AppSection>>,
    #[serde(default)]
    pub derive: Vec<Spanned<Transform>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Channel {
    #[default]
    Stdio,
    Ws,
    Unix,
}

/// Where a scenario's frames come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    /// Real codex.
    Live,
    /// Real codex, and then named transforms.
    Derived,
    /// The scenario file, which spells them out or has a plan for them.
    Synthetic,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Live => "live",
            Self::Derived => "derived",
            Self::Synthetic => "synthetic",
        })
    }
}

impl Scenario {
    /// Parses the text of the file at `path`. An error names the file and the line.
    pub fn parse(path: &str, text: &str) -> Result<Self> {
        Self::read(path, text, false)
    }

    /// With `is_script`, a file that has nothing to judge by will do.
    fn read(path: &str, text: &str, is_script: bool) -> Result<Self> {
        let limit = MAX_SCENARIO_BYTES >> 20;
        ensure!(text.len() <= MAX_SCENARIO_BYTES, "{path}: larger than the limit of {limit} MiB");
        let mut file: File = from_yaml(path, text)?;
        let mut generated = None;
        let placed = |(line, mistake)| anyhow!("{path}:{line}: {mistake}");
        validate::validate(&file, is_script).map_err(placed)?;
        if let Some(section) = &file.plan {
            let (played, expects) = plan::Generated::of(section).map_err(placed)?;
            generated = Some(played.into());
            file.steps = expects;
        }
        let name =
            std::path::Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into();
        let base = file.from.as_ref().map(|from| {
            let base = select::base(&from.value);
            base.map(Box::new).map_err(|error| anyhow!("{path}:{}: {error}", line_of(from)))
        });
        Ok(Self {
            base: base.transpose()?,
            adopted: None,
            generated,
            name,
            path: path.into(),
            is_embedded: false,
            hash: hash(from_yaml(path, text)?),
            file,
        })
    }

    /// What it shows, in a sentence.
    pub fn title(&self) -> &str {
        &self.file.title
    }

    /// What names it on a command line.
    pub fn selector(&self) -> &str {
        if self.is_embedded { &self.name } else { &self.path }
    }

    /// Where its frames come from.
    pub fn label(&self) -> Label {
        let own = if self.file.synthetic || self.generated.is_some() {
            Label::Synthetic
        } else if self.file.derive.is_empty() {
            Label::Live
        } else {
            Label::Derived
        };
        self.base.as_ref().map_or(own, |base| base.label().max(own))
    }

    /// The scenario that is run on codex to make its recording: itself, or the one that it starts
    /// from. None if it needs no codex.
    pub fn source(&self) -> Option<&Self> {
        match &self.base {
            Some(base) => base.source(),
            None if self.file.synthetic => None,
            None if self.file.recording.is_some() || self.generated.is_some() => None,
            None => Some(self),
        }
    }

    /// Those of the scenario that it starts from, and then its own.
    pub(crate) fn transforms(&self) -> Vec<Transform> {
        let inherited = self.base.iter().flat_map(|base| base.transforms());
        inherited.chain(self.file.derive.iter().map(|one| one.value.clone())).collect()
    }

    /// For a scenario on a user's recording or on a plan, the one version that it is about.
    pub fn own_version(&self) -> Option<Version> {
        let generated = self.generated.as_ref().map(|generated| &generated.played.recording);
        let named = self.adopted.as_ref().or(generated)?.header.codex.as_deref();
        named.into_iter().chain([PINNED_VERSION]).find_map(|version| version.parse().ok())
    }

    /// Fails if the user asks for a version, and it is about another.
    pub(crate) fn refuse_other_version(&self, asked: Option<&str>) -> Result<()> {
        if let (Some(asked), Some(own)) = (asked, self.own_version()) {
            anyhow::ensure!(
                own.to_string() == asked,
                "{} is a session of codex {own}, so --codex-version {asked} does not apply to it",
                self.path
            );
        }
        Ok(())
    }

    /// What it demands of any client, if it is a case for `check`.
    pub(crate) fn check(&self) -> Option<&CheckSection> {
        self.file.check.as_ref().map(|check| &check.value)
    }

    pub(crate) fn app(&self) -> Option<&AppSection> {
        self.file.app.as_ref().map(|app| &app.value)
    }

    /// Its `app` section as the latest format has it, or an empty one.
    pub(crate) fn migrated_app(&self, codex: &Version) -> AppSection {
        let mut app = self.app().cloned().unwrap_or_default();
        let is_format_1 = self.file.format.as_ref().map_or(!self.is_embedded, |one| one.value == 1);
        if is_format_1 {
            format_1::migrate(&mut app, &self.app_rules(codex), self.generated.is_some());
        }
        app
    }

    /// The hash of all that shapes its recording. Expectations and transforms do not.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// Whether it applies to this version of codex.
    pub fn applies_to(&self, codex: &Version) -> bool {
        self.why_not_for(codex).is_none()
    }

    /// Why it does not apply to this version of codex.
    pub(crate) fn why_not_for(&self, codex: &Version) -> Option<String> {
        if self.file.codex.as_ref().is_some_and(|wanted| !admits(wanted, codex)) {
            return Some(format!("it does not apply to codex {codex}"));
        }
        let mut needs = self.file.needs.iter().flat_map(|needs| &needs.value.0);
        let unmet = needs.find(|need| !need.is_met(codex));
        let own = unmet.map(|need| format!("it does not apply to codex {codex}: it needs {need}"));
        own.or_else(|| self.base.as_ref()?.why_not_for(codex))
    }

    /// Whether its client logs in, or asks for anything else that has codex go beyond its model.
    pub(crate) fn reaches_out(&self) -> bool {
        validate::all_steps(&self.file).iter().any(|step| {
            let Step::Request(AnyRequest { method, .. }) = &step.value else { return false };
            Method::of(method) == Method::Login || calls_out(&json!({ "method": method }))
        })
    }

    /// Whether its model does more than speak.
    pub(crate) fn uses_tools(&self) -> bool {
        use ModelAction::*;
        let mut actions = self.file.model.values().flatten().flat_map(|response| &response.0);
        actions.any(|one| matches!(one, Exec(_) | Patch(_) | Call { .. } | Spawn(_) | Item(_)))
    }

    /// Whether its model, or a hook, has codex run a command in a shell.
    pub(crate) fn runs_commands(&self) -> bool {
        let mut actions = self.file.model.values().flatten().flat_map(|response| &response.0);
        let has_hooks = json!([self.file.thread, self.file.config]).to_string().contains("hooks");
        has_hooks
            || actions.any(|action| match action {
                ModelAction::Exec(_) | ModelAction::Patch(_) => true,
                ModelAction::Call { args, .. } => args.get("cmd").is_some(),
                _ => false,
            })
    }

    /// All that must be known of a codex to run it.
    pub(crate) fn questions(&self) -> BTreeSet<Need> {
        let own = validate::needs(&self.file).into_iter().map(|(_, need)| need.subject().clone());
        own.chain(self.base.iter().flat_map(|base| base.questions())).collect()
    }

    /// The rules that it cites for this version of codex.
    pub fn rules(&self, codex: &Version) -> Vec<Rule> {
        let expects = self.steps(codex).into_iter().filter_map(|step| match &step.value {
            Step::Expect(expect) => Some(expect.rule.0.clone()),
            _ => None,
        });
        let sections = [self.check().map(|case| &case.rule), self.app().map(|app| &app.rule)];
        expects
            .chain(sections.into_iter().flatten().map(|rules| rules.0.clone()))
            .flatten()
            .collect()
    }

    /// The recording that it is judged on: `live` with its transforms applied. `live` is the
    /// recording of its [`Scenario::source`], if it has one.
    pub fn recording(&self, codex: &Version, live: Option<Recording>) -> Result<Recording> {
        let mut recording = match (&self.base, &self.adopted, live) {
            (Some(base), _, live) => base.recording(codex, live)?,
            (_, Some(own), _) => user_recording::mark(own.clone(), &self.steps(codex))
                .map_err(|(line, problem)| anyhow!("{}:{line}: {problem}", self.path))?,
            _ if self.generated.is_some() => self.generated()?.played.recording.clone(),
            _ if self.file.synthetic => synthetic::build(&self.steps(codex)),
            (.., Some(live)) if live.header.scenario_hash.as_deref() == Some(self.hash()) => live,
            (.., live) => {
                let problem = match live {
                    Some(_) => "its recording is stale: the script or the steps have changed",
                    None => "it has no recording",
                };
                let Self { path, name, .. } = self;
                let remedy = match self.is_embedded {
                    true if store::is_added(&codex.to_string()) => {
                        format!("Run `codex-conform corpus add {codex}`")
                    }
                    true => format!("Run `just record {codex} {name}`"),
                    false => format!(
                        "Run `codex-conform run --live --codex-version {codex} --save {path}`, which writes ./corpora (in a checkout, `just record`)"
                    ),
                };
                bail!("{path}: for codex {codex}, {problem}. {remedy}.");
            }
        };
        for transform in &self.file.derive {
            let applied = transform.value.apply(&mut recording);
            applied
                .map_err(|problem| anyhow!("{}:{}: {problem}", self.path, line_of(transform)))?;
        }
        Ok(recording)
    }

    /// The steps for this version of codex, with each `when` resolved.
    pub(crate) fn steps(&self, codex: &Version) -> Vec<&Spanned<Step>> {
        fn resolve<'a>(steps: &'a [Spanned<Step>], version: &Version) -> Vec<&'a Spanned<Step>> {
            let resolved = steps.iter().flat_map(|step| match &step.value {
                Step::When(branch) => resolve(branch.taken(version), version),
                _ => vec![step],
            });
            resolved.collect()
        }
        resolve(&self.file.steps, codex)
    }
}

/// A pre-release counts as the version that it leads to.
fn admits(wanted: &VersionReq, codex: &Version) -> bool {
    wanted.matches(&Version::new(codex.major, codex.minor, codex.patch))
}

pub(crate) fn line_of<T>(node: &Spanned<T>) -> u64 {
    node.referenced.line()
}

pub(crate) fn from_yaml<T: serde::de::DeserializeOwned>(path: &str, text: &str) -> Result<T> {
    // Strict, so that `say: yes` is a word.
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        let source = text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
        anyhow!("{path}:{line}: {}\n{line:>5} | {}", error.without_snippet(), shorten(source, 200))
    })
}

/// Taken from the YAML's data and not from our types, so that neither the file's layout nor a
/// later release changes it.
fn hash(file: Value) -> String {
    fn without_expectations(steps: &mut Value) {
        for step in steps.as_array_mut().into_iter().flatten() {
            if let Some(expect) = step.get_mut("expect") {
                let mut files: Vec<_> =
                    expect["files"].as_object().into_iter().flat_map(Map::keys).collect();
                files.sort();
                *expect = json!(files);
            }
            for branch in ["/when/steps", "/when/else"] {
                step.pointer_mut(branch).into_iter().for_each(without_expectations);
            }
        }
    }
    let mut shaping =
        json!(["transport", "config", "thread", "model", "steps"].map(|key| &file[key]));
    without_expectations(&mut shaping[4]);
    // These count only where they are set, so that a file without them keeps its hash.
    for key in ["capabilities", "serves"].into_iter().filter(|key| !file[key].is_null()) {
        shaping.as_array_mut().into_iter().for_each(|parts| parts.push(json!({ key: file[key] })));
    }
    shaping.sort_all_objects();
    hex::encode(&Sha256::digest(shaping.to_string())[..8])
}
