//! Codex's exported JSON schema: loading it, vendoring it, and what is made from it.

mod drift;
mod extension_points;
mod generate;
mod methods;
mod sample;
mod shape;
mod unknown_fields;
mod usage;
mod validate;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub use drift::{Change, drift};
pub(crate) use extension_points::ExtensionPoint;
pub use generate::generate;
pub(crate) use generate::surface;
pub use methods::MethodSchema;
pub(crate) use sample::{NO_SUCH_ID, Sampler};
pub(crate) use usage::Usage;
pub use validate::{Flaw, Validator};

use super::version::PerVersion;
use super::{Codex, scratch, store, version};
use crate::platform::files;
use crate::protocol::payload::walk;

/// The file of an export that holds every definition.
const BUNDLE: &str = "codex_app_server_protocol.schemas.json";

/// The file of a corpus that holds the same, without the prose.
const FILE: &str = "schema.json";

/// One version's schema, without its prose.
pub struct Schema {
    /// Where it came from.
    pub stamp: Stamp,
    bundle: Value,
    /// The validators that have been needed so far, by pointer.
    compiled: Mutex<HashMap<String, Arc<jsonschema::Validator>>>,
}

/// What is known of a schema beyond its definitions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stamp {
    /// The codex version, if known.
    pub codex: Option<String>,
    /// The upstream commit, for a schema that was not exported from a binary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The hash of `schema.json`.
    pub sha256: String,
    /// The methods that only the `--experimental` export has.
    pub experimental: Vec<String>,
}

impl Schema {
    /// Loads a built-in or added version, a schema folder or a codex binary, whichever `source` names.
    pub fn load(source: &str) -> Result<Self> {
        let path = Path::new(source);
        if store::is_built_in(source) || store::is_added(source) {
            Self::vendored(source)
        } else if path.is_dir() {
            Self::from_folder(path)
        } else if path.is_file() || source == "codex" {
            Self::export(&Codex::at(path)?)
        } else {
            bail!(
                "there is no schema folder or codex binary `{source}`, and {}",
                version::unknown(source)
            )
        }
    }

    /// The schema of a built-in or added version of codex.
    pub fn vendored(version: &str) -> Result<Self> {
        let bundle = store::file(version, FILE);
        let bundle = bundle.with_context(|| format!("no schema is vendored for {version}"))?;
        Self::read(version, &bundle)
            .with_context(|| format!("cannot read the schema of codex {version}"))
    }

    fn read(version: &str, bundle: &[u8]) -> Result<Self> {
        let stamp = store::file(version, "stamp.json").context("it has no stamp.json")?;
        Ok(Self {
            bundle: serde_json::from_slice(bundle)?,
            stamp: serde_json::from_slice(&stamp)?,
            compiled: Mutex::default(),
        })
    }

    /// The schema of `codex`, or of the built-in version that is nearest to it. It is loaded once.
    pub(crate) fn nearest(codex: Option<&str>) -> &'static Self {
        static LOADED: PerVersion<Schema> = PerVersion::new(FILE, Schema::read);
        LOADED.nearest(codex.unwrap_or_default())
    }

    /// Has codex export its schema.
    pub fn export(codex: &Codex) -> Result<Self> {
        let home = scratch()?;
        let export = |flags: &[&str]| {
            let out = home.path().join(format!("export{}", flags.len()));
            let mut command = codex.command(home.path());
            command.args(["app-server", "generate-json-schema", "--out"]).arg(&out).args(flags);
            let output = command.output()?;
            let stderr = String::from_utf8_lossy(&output.stderr);
            ensure!(output.status.success(), "codex exported no schema: {stderr}");
            Self::from_folder(&out)
        };
        let stable = export(&[])?.methods();
        let mut schema = export(&["--experimental"])?;
        let names = schema.methods().into_iter().map(|method| method.name);
        schema.stamp.experimental =
            names.filter(|name| stable.iter().all(|method| method.name != *name)).collect();
        schema.stamp.codex = Some(codex.version.to_string());
        Ok(schema)
    }

    /// Reads an export, a folder of upstream's committed schema, or a folder of `corpora/`.
    pub fn from_folder(folder: &Path) -> Result<Self> {
        fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
            let parsed = serde_json::from_reader(files::open(path)?);
            parsed.with_context(|| format!("cannot read {}", path.display()))
        }
        let candidates = [BUNDLE, &format!("json/{BUNDLE}"), FILE].map(|name| folder.join(name));
        let path = candidates.iter().find(|path| path.is_file());
        let path = path.with_context(|| format!("{} has no {BUNDLE}", folder.display()))?;
        let stamp = folder.join("stamp.json");
        let stamp = if stamp.is_file() { read(&stamp)? } else { Stamp::default() };
        let mut schema = Self { stamp, bundle: read(path)?, compiled: Mutex::default() };
        ensure!(!schema.methods().is_empty(), "{} defines no methods", path.display());
        // A `description` that is a string is prose. One that is an object is a field of that name.
        walk(&mut schema.bundle, &mut |value| {
            if let Value::Object(members) = value {
                members.retain(|key, member| !(key == "description" && member.is_string()));
            }
        });
        schema.bundle.sort_all_objects();
        schema.stamp.sha256 = schema.hash();
        Ok(schema)
    }

    /// The hash of the text that [`Schema::vendor`] writes.
    pub fn hash(&self) -> String {
        hex::encode(Sha256::digest(self.text()))
    }

    /// Writes `schema.json` and `stamp.json` into `folder`.
    pub fn vendor(&self, folder: &Path) -> Result<()> {
        files::write(&folder.join(FILE), self.text().as_bytes())?;
        files::write(
            &folder.join("stamp.json"),
            format!("{:#}\n", serde_json::json!(self.stamp)).as_bytes(),
        )
    }

    /// A definition, and the pointer to it. Most are nested under `v2`.
    pub fn definition(&self, name: &str) -> Option<(String, &Value)> {
        let pointers = [format!("/definitions/v2/{name}"), format!("/definitions/{name}")];
        pointers
            .into_iter()
            .find_map(|pointer| self.bundle.pointer(&pointer).map(|found| (pointer, found)))
    }

    /// The schema at `pointer`, with only the definitions that it needs. The rest would slow its compiling.
    fn part(&self, pointer: &str) -> Value {
        let mut part = serde_json::json!({ "allOf": [self.bundle.pointer(pointer)] });
        let mut open = vec!["/allOf".to_owned()];
        while let Some(at) = open.pop() {
            let mut targets = Vec::new();
            let added = part.pointer_mut(&at).expect("it was put there");
            walk(added, &mut |value| {
                targets.extend(
                    value["$ref"].as_str().and_then(|to| to.strip_prefix('#')).map(str::to_owned),
                )
            });
            for target in targets {
                if let (None, Some(found)) = (part.pointer(&target), self.bundle.pointer(&target)) {
                    *target.split('/').skip(1).fold(&mut part, |value, key| &mut value[key]) =
                        found.clone();
                    open.push(target);
                }
            }
        }
        part
    }

    /// One definition a line, which is small and still gives a readable diff.
    fn text(&self) -> String {
        fn write(value: &Value, is_table: bool) -> String {
            let members = match value {
                Value::Object(members) if is_table => members,
                _ => return value.to_string(),
            };
            let line = |(key, member): (&String, _)| {
                let member = write(member, key == "definitions" || key == "v2");
                format!("{}:{member}", Value::from(key.as_str()))
            };
            format!("{{\n{}\n}}", members.iter().map(line).collect::<Vec<_>>().join(",\n"))
        }
        write(&self.bundle, true) + "\n"
    }
}

/// The name of the definition that a `$ref` points to.
fn referenced(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}
