//! Makes a version's survey, by putting some tens of thousands of requests to real codex.

mod answers;
mod experimental;
mod flags;
mod shapes;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use codex_projection::{Body, Header, Record, Recording, Side};
use futures_util::{StreamExt, TryStreamExt, stream};
use semver::Version;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Environment;
use super::normalize::scrub;
use super::probe::{Probe, Sample, requests};
use crate::case::retime;
use crate::codex::schema::{Schema, Validator};
use crate::codex::survey::{FILE, Quirks, RequestRules};
use crate::codex::{Codex, version};
use crate::platform::files;
use crate::platform::terminal::Progress;
use crate::protocol::payload::walk;
use crate::protocol::{Method, calls_out};

/// How many methods are tried at once. Most of the time goes to waiting.
const AT_ONCE: usize = 6;

/// Which methods codex is made to carry out. It only has to read the others.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// All but those that are known to call out. Read the new ones first.
    All,
    /// Those that a built-in survey has tried, since a new one could do anything.
    Vetted,
}

impl Reach {
    fn has(self, request: &Value) -> bool {
        let was_tried = |codex: &Version| {
            let methods = &RequestRules::nearest(&codex.to_string()).survey.methods;
            methods.contains_key(request["method"].as_str().unwrap_or_default())
        };
        !calls_out(request) && (self == Self::All || version::having(FILE).iter().any(was_tried))
    }
}

/// Surveys a version whose schema is in `corpora/`, and saves the result beside that.
#[tokio::main]
pub async fn save(version: &str) -> Result<()> {
    let codex = Codex::stored(version)?;
    let folder = Path::new("corpora").join(version);
    let text = survey(&codex, &Schema::from_folder(&folder)?, Reach::All).await?;
    files::write(&folder.join(FILE), text.as_bytes())
}

/// The text of the survey's file, which has a line for each method.
pub async fn survey(codex: &Codex, schema: &Schema, reach: Reach) -> Result<String> {
    let environment = empty_environment(codex).await?;
    let flags = flags::learn(codex, &environment)?;
    let mut reader = Probe::start(environment.server(), None).await?;
    let all = samples_by_method(schema, &environment, &mut reader).await?;
    let plain = Probe::start(environment.server(), Some(false)).await?;
    let surveyor = Surveyor {
        codex,
        schema,
        reach,
        validator: Validator::new(schema),
        environment: &environment,
        probes: Mutex::new(Probes { reader, plain }),
    };

    let progress = Progress::new(all.len() as u64);
    let learn = async |samples: &Vec<Sample>| {
        let method = samples[0].method();
        let quirks = surveyor.learn(samples).await?;
        progress.step(method);
        anyhow::Ok((method.to_owned(), quirks))
    };
    let methods: BTreeMap<_, _> =
        stream::iter(&all).map(learn).buffer_unordered(AT_ONCE).try_collect().await?;
    let lines: Vec<_> = methods
        .iter()
        .map(|(method, quirks)| format!("{}:{}", json!(method), json!(quirks)))
        .collect();
    Ok(format!("{{\"flags\":{},\n\"methods\":{{\n{}\n}}}}\n", json!(flags), lines.join(",\n")))
}

/// For each method of the schema, and each that codex serves besides.
async fn samples_by_method(
    schema: &Schema,
    environment: &Environment,
    probe: &mut Probe,
) -> Result<Vec<Vec<Sample>>> {
    let mut all = requests(schema, &environment.workspace().join("sample"));
    let exported: HashSet<_> = all.iter().map(|samples| samples[0].method().to_owned()).collect();
    for method in choices(&probe.ask(&json!({ "method": "?" })).await?) {
        if !exported.contains(&method) {
            let request = json!({ "id": 0, "method": method, "params": {} });
            all.push(vec![Sample { pointer: "/params".into(), request }]);
        }
    }
    Ok(all)
}

struct Surveyor<'a> {
    codex: &'a Codex,
    schema: &'a Schema,
    reach: Reach,
    validator: Validator<'a>,
    /// That of the probes.
    environment: &'a Environment,
    probes: Mutex<Probes>,
}

/// The processes that all methods share.
struct Probes {
    /// Codex reads a request before it minds the handshake. So one that has had none tells what it can
    /// read, and does nothing.
    reader: Probe,
    /// It has had a handshake without the experimental capability.
    plain: Probe,
}

impl Surveyor<'_> {
    async fn learn(&self, samples: &[Sample]) -> Result<Quirks> {
        let Self { codex, schema, reach, environment, .. } = *self;
        let method = samples[0].method();
        let is_initialize = Method::of(method) == Method::Initialize;
        let mut quirks = Quirks::default();

        let mut probes = self.probes.lock().await;
        // A valid `initialize` would be carried out, so it goes to a process that has had one.
        let reader = if is_initialize { &mut probes.plain } else { &mut probes.reader };
        shapes::learn(&mut quirks, reader, &self.validator, samples).await?;
        experimental::learn(&mut quirks, &mut probes.plain, environment, samples, schema, reach)
            .await?;
        drop(probes);
        if is_initialize || !reach.has(&samples[0].request) {
            return Ok(quirks);
        }

        // A method that changes the account or the settings must not change another one's answer.
        let own = empty_environment(codex).await?;
        answers::learn(&mut quirks, &own, samples, environment).await.context(method.to_owned())?;
        scrubbed(&quirks, &own, codex)
    }
}

async fn empty_environment(codex: &Codex) -> Result<Environment> {
    Environment::new(codex, &Default::default(), &Default::default()).await
}

/// Without what is this machine's, and with every time the same.
fn scrubbed(quirks: &Quirks, environment: &Environment, codex: &Codex) -> Result<Quirks> {
    let body = Body::frame(Side::Server, json!(quirks).to_string());
    let record = Record { t: 0, proc: 0, conn: 0, body };
    let mut recording = Recording { header: Header::new("survey"), records: vec![record] };
    scrub(&mut recording, &[(environment.folder(), "/scratch"), (&codex.path, "codex")]);
    retime(&mut recording, |_| 0);
    let mut quirks = recording.records[0].json().unwrap_or_default();
    walk(&mut quirks["example"][1], &mut |value| {
        if let Some(frame) = value.as_object_mut() {
            frame.remove("emittedAtMs");
        }
    });
    Ok(serde_json::from_value(quirks)?)
}

fn is_unreadable(response: &Value) -> bool {
    message(response).starts_with("Invalid request")
}

fn message(response: &Value) -> &str {
    response["error"]["message"].as_str().unwrap_or_default()
}

/// The words that the refusal of an unknown one lists.
fn choices(response: &Value) -> Vec<String> {
    let listed = message(response)
        .split_once("unknown variant")
        .and_then(|(_, rest)| rest.split_once("expected"));
    listed.iter().flat_map(|(_, list)| list.split('`').skip(1).step_by(2)).map(Into::into).collect()
}
