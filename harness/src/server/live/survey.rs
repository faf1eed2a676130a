//! Makes a version's survey, by putting some tens of thousands of requests to real codex.

use std::collections::{BTreeMap, HashSet};
use std::{path::Path, time::Duration};

use anyhow::{Context, Result};
use codex_projection::{Body, Header, Record, Recording, Side};
use futures_util::{StreamExt, TryStreamExt, stream};
use semver::Version;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Environment;
use super::normalize::scrub;
use super::probe::{Probe, made_sensible, requests, variations, with};
use crate::case::retime;
use crate::codex::param_site::{kind, place, spots_at, word};
use crate::codex::schema::{NO_SUCH_ID, Schema, Validator};
use crate::codex::survey::{FILE, Quirks, RequestRules, Survey, ThreadState, flaws};
use crate::codex::{Codex, INSTALL_FOLDER, version};
use crate::platform::files;
use crate::platform::terminal::Progress;
use crate::protocol::payload::walk;
use crate::protocol::{Method, Role, calls_out};

/// Aliases that neither the help nor the completions show.
const HIDDEN_FLAGS: [&str; 3] = ["--yolo", "--full-auto", "--session-source"];

/// How long the notifications that follow a response are waited for.
const QUIET: Duration = Duration::from_millis(200);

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
    let (codex, folder) =
        (Codex::install(version, INSTALL_FOLDER.as_ref())?, Path::new("corpora").join(version));
    files::write(
        &folder.join(FILE),
        survey(&codex, &Schema::from_folder(&folder)?, Reach::All).await?.as_bytes(),
    )
}

/// The text of the survey's file.
pub async fn survey(codex: &Codex, schema: &Schema, reach: Reach) -> Result<String> {
    let new_environment =
        async || Environment::new(codex, &Default::default(), &Default::default()).await;
    let (first, validator) = (new_environment().await?, Validator::new(schema));
    let mut survey = Survey { flags: flags(codex, &first)?, methods: BTreeMap::new() };
    // Codex reads a request before it minds the handshake. So this one tells what it can read, and does nothing.
    let mut reader = Probe::start(first.server(), None).await?;
    let mut all = requests(schema, &first.workspace().join("sample"));
    let served = choices(&reader.ask(&json!({ "method": "?" })).await?);
    let exported: HashSet<_> = all.iter().map(|places| places[0].1["method"].clone()).collect();
    let unexported = served.iter().filter(|method| !exported.contains(&json!(method)));
    all.extend(unexported.map(|method| {
        vec![("/params".into(), json!({ "id": 0, "method": method, "params": {} }))]
    }));

    let (progress, plain) =
        (Progress::new(all.len() as u64), Probe::start(first.server(), Some(false)).await?);
    let probes = Mutex::new((reader, plain));
    let learn = async |places: &Vec<(String, Value)>| {
        let method = places[0].1["method"].as_str().unwrap_or_default();
        let (mut quirks, is_initialize) =
            (Quirks::default(), Method::of(method) == Method::Initialize);
        let mut probes = probes.lock().await;
        let (reader, plain) = &mut *probes;
        // A valid `initialize` would be carried out, so it has a process that has had one.
        quirks.learn_shapes(if is_initialize { plain } else { reader }, &validator, places).await?;
        quirks.learn_experimental(plain, &first, places, schema, reach).await?;
        drop(probes);
        if !is_initialize && reach.has(&places[0].1) {
            // A method that changes the account or the settings must not change another one's answer.
            let own = new_environment().await?;
            quirks.learn_answers(&own, places, &first).await.context(method.to_owned())?;
            quirks = scrubbed(&quirks, &own, codex)?;
        }
        progress.step(method);
        anyhow::Ok((method.to_owned(), quirks))
    };
    survey.methods = stream::iter(&all).map(learn).buffer_unordered(AT_ONCE).try_collect().await?;
    let lines: Vec<_> = survey
        .methods
        .iter()
        .map(|(method, quirks)| format!("{}:{}", json!(method), json!(quirks)))
        .collect();
    Ok(format!(
        "{{\"flags\":{},\n\"methods\":{{\n{}\n}}}}\n",
        json!(survey.flags),
        lines.join(",\n")
    ))
}

impl Quirks {
    async fn learn_shapes(
        &mut self,
        probe: &mut Probe,
        validator: &Validator<'_>,
        places: &[(String, Value)],
    ) -> Result<()> {
        let is_read = |response: &Value| !message(response).starts_with("Invalid request");
        let mut seen = HashSet::new();
        for (pointer, valid) in places {
            let tag = valid.pointer(pointer).filter(|value| value.is_object()).and_then(word);
            if !seen.insert((place(valid, pointer), tag)) {
                continue;
            }
            let (mut open, mut read, mut unread) =
                (variations(valid, pointer), Vec::new(), Vec::new());
            let mut words = HashSet::new();
            while let Some(request) = open.pop() {
                let (response, flaws) = (probe.ask(&request).await?, flaws(validator, &request));
                let value = request.pointer(pointer);
                let is_alias =
                    value.and_then(Value::as_str).is_some_and(|word| words.contains(word));
                if is_read(&response) {
                    let spot = |at: &str| {
                        spots_at(&request, at).swap_remove(usize::from(is_alias && at == pointer))
                    };
                    self.accepts.extend(flaws.iter().map(|flaw| spot(&flaw.pointer)));
                    read.push(value.map_or("missing", kind));
                } else if flaws.is_empty() && !is_alias {
                    unread.push((
                        value.map_or("missing", kind),
                        spots_at(&request, pointer).swap_remove(0),
                    ));
                }
                // The refusal of a word lists those that codex takes, aliases too.
                if value.is_some_and(|value| value == "x") {
                    words.extend(choices(&response));
                    open.extend(
                        words.iter().filter_map(|word| with(valid, pointer, Some(json!(word)))),
                    );
                }
            }
            // With no string that codex takes, the form that it wants is unknown. So is what a list or an object lacked.
            let knows_form = read.iter().any(|kind| ["text", "path", "url", "uuid"].contains(kind));
            let is_telling = |kind: &str| {
                !["array", "object", "[]", "{}"].contains(&kind) && (kind != "text" || knows_form)
            };
            if !read.is_empty() {
                self.refuses.extend(
                    unread.into_iter().filter(|(kind, _)| is_telling(kind)).map(|(_, spot)| spot),
                );
            }
        }
        Ok(())
    }

    async fn learn_experimental(
        &mut self,
        probe: &mut Probe,
        environment: &Environment,
        places: &[(String, Value)],
        schema: &Schema,
        reach: Reach,
    ) -> Result<()> {
        let method = places[0].1["method"].as_str().unwrap_or_default();
        if schema.stamp.experimental.iter().any(|name| name == method) {
            self.experimental.insert(
                "/method set".into(),
                format!("{method} requires experimentalApi capability"),
            );
            return Ok(());
        }
        let config = std::fs::read(environment.home().join("config.toml"))?;
        for (pointer, request) in places.iter().filter(|(_, request)| reach.has(request)) {
            let response = probe.ask(request).await?;
            std::fs::write(environment.home().join("config.toml"), &config)?;
            // It names the member, or the variant: `thread/start.dynamicTools`, `askForApproval.granular`.
            let Some((what, _)) = message(&response).split_once(" requires experimentalApi") else {
                continue;
            };
            let is_named = |name: &str| {
                what.rsplit('.')
                    .next()
                    .is_some_and(|last| last.eq_ignore_ascii_case(&name.replace('_', "")))
            };
            let (value, mut spots) = (request.pointer(pointer), spots_at(request, pointer));
            if pointer.rsplit('/').next().is_some_and(is_named)
                && value.and_then(word).is_none_or(|word| !is_named(word))
            {
                spots.retain(|spot| {
                    ["false", "[]", "{}"].iter().any(|nothing| spot.ends_with(nothing))
                });
                spots.push(format!("{} set", place(request, pointer)));
            } else {
                spots.retain(|spot| {
                    spot.ends_with('\'') && value.and_then(word).is_some_and(is_named)
                });
            }
            self.experimental
                .extend(spots.into_iter().map(|spot| (spot, message(&response).into())));
        }
        Ok(())
    }

    /// The model of `stage` refuses everything, so each turn here fails.
    async fn learn_answers(
        &mut self,
        environment: &Environment,
        places: &[(String, Value)],
        sampled: &Environment,
    ) -> Result<()> {
        let [from, to] = [sampled, environment]
            .map(|environment| environment.workspace().to_string_lossy().into_owned());
        let moved = |request: &Value| {
            serde_json::from_str::<Value>(&request.to_string().replace(&from, &to))
        };
        let least = moved(&places[0].1)?;
        let aimed = |ids: &[Value; 2]| made_sensible(&least, ids, &environment.workspace());
        let may_have_thread = places.iter().any(|(pointer, _)| pointer == "/params/threadId");
        let (has_thread, method) =
            (least["params"].get("threadId").is_some(), Method::of_frame(&least));
        let mut saved = Default::default();
        if may_have_thread {
            saved = Probe::start(environment.server(), Some(true))
                .await?
                .thread(json!({}), true)
                .await?;
        }
        let mut probe = Probe::start(environment.server(), Some(true)).await?;
        let ready = probe.thread(json!({}), has_thread).await?;
        let mut trials = Vec::new();
        if places.iter().any(|(pointer, _)| pointer == "/params/cursor") {
            let mut request = aimed(&ready)?;
            request["params"]["cursor"] = json!("x");
            trials.push((format!("{:?}", ThreadState::BadCursor), request));
        }
        if may_have_thread {
            let none = |id: &str| [json!(id), json!(NO_SUCH_ID)];
            for (state, ids) in [
                (ThreadState::Malformed, none("x")),
                (ThreadState::Unknown, none(NO_SUCH_ID)),
                (ThreadState::Unloaded, saved),
            ] {
                let mut request = aimed(&ids)?;
                request["params"]["threadId"] = ids[0].clone();
                trials.push((format!("{state:?}"), request));
            }
        }
        if has_thread {
            let switches = places
                .iter()
                .filter(|(pointer, request)| request.pointer(pointer) == Some(&json!(true)));
            let switches: Vec<_> = switches
                .filter_map(|(at, _)| at.strip_prefix("/params/").filter(|key| !key.contains('/')))
                .collect();
            for (state, is_ephemeral) in
                [(ThreadState::Fresh, false), (ThreadState::Ephemeral, true)]
            {
                for switch in [None].into_iter().chain(switches.iter().map(Some)) {
                    let mut request = aimed(
                        &probe.thread(json!({ "ephemeral": is_ephemeral }), is_ephemeral).await?,
                    )?;
                    switch.iter().for_each(|key| request["params"][key] = json!(true));
                    trials.push((
                        format!("{state:?} {}", switch.unwrap_or(&"")).trim_end().into(),
                        request,
                    ));
                }
            }
        }

        probe.until(QUIET, |_| false).await;
        let mut request = aimed(&ready)?;
        let mut response = probe.ask(&request).await?;
        // Some methods want one of their optional members.
        let fuller = places
            .iter()
            .filter(|(pointer, _)| pointer.matches('/').count() > 1 && !method.drives());
        for (_, fuller) in fuller.filter(|_| response.get("error").is_some()).collect::<Vec<_>>() {
            let fuller = made_sensible(&moved(fuller)?, &ready, &environment.workspace())?;
            let second = probe.ask(&fuller).await?;
            // With another code, it has got past the check that stopped the least.
            let is_unread = message(&second).starts_with("Invalid request");
            if second["error"]["code"] != response["error"]["code"] && !is_unread {
                let members = request["params"]
                    .as_object()
                    .into_iter()
                    .flat_map(|params| params.keys().cloned());
                let members: Vec<_> = members.collect();
                let has_more =
                    fuller["params"].as_object().is_some_and(|own| own.len() > members.len());
                self.too_little = has_more.then(|| (members, response["error"].take()));
                (request, response) = (fuller, second);
                break;
            }
        }
        if response.get("error").is_some() {
            probe.received = vec![response.clone()];
        }
        if method.starts_turn() && response.get("result").is_some() {
            probe.end_of_turn(&ready[0]).await?;
        }
        probe.until(QUIET, |_| false).await;
        probe.received.retain(|frame| Method::of_frame(frame).role() != Role::Noise);
        self.example = Some((request["params"].clone(), std::mem::take(&mut probe.received)));
        for (key, request) in trials {
            let is_implied =
                key.split_once(' ').is_some_and(|(plain, _)| self.errors.contains_key(plain));
            // A refusal that any thread gets says nothing of this one.
            let is_open = key.starts_with("Fresh") || key.starts_with("Ephemeral");
            let thread = request["params"]["threadId"].as_str().filter(|_| is_open);
            let mut usual = response["error"].clone();
            if let (Some(own), Some(ready), true) = (thread, ready[0].as_str(), usual.is_object()) {
                usual["message"] = message(&response).replace(ready, own).into();
            }
            let answer = probe.ask(&request).await?;
            let error =
                answer.get("error").filter(|error| !is_implied && **error != usual).cloned();
            self.errors.extend(error.map(|error| (key, error)));
        }
        Ok(())
    }
}

/// Without what is this machine's, and with every time the same.
fn scrubbed(quirks: &Quirks, environment: &Environment, codex: &Codex) -> Result<Quirks> {
    let record = Record {
        t: 0,
        proc: 0,
        conn: 0,
        body: Body::frame(Side::Server, json!(quirks).to_string()),
    };
    let mut recording = Recording { header: Header::new("survey"), records: vec![record] };
    scrub(&mut recording, &[(environment.folder(), "/scratch"), (&codex.path, "codex")]);
    retime(&mut recording, |_| 0);
    let mut quirks = recording.records[0].json().unwrap_or_default();
    walk(&mut quirks["example"][1], &mut |value| {
        _ = value.as_object_mut().map(|frame| frame.remove("emittedAtMs"))
    });
    Ok(serde_json::from_value(quirks)?)
}

/// The candidates are in the shell's completions. Codex's answer to each, alone, tells the rest.
fn flags(codex: &Codex, environment: &Environment) -> Result<[BTreeMap<String, bool>; 2]> {
    let run = |words: &[&str]| codex.command(&environment.home()).args(words).output();
    let script = String::from_utf8(run(&["completion", "bash"])?.stdout)?;
    let mut flags = [BTreeMap::new(), BTreeMap::new()];
    for (flags, before) in flags.iter_mut().zip([&[][..], &["app-server"]]) {
        let label = format!(
            " codex{})",
            before.iter().map(|word| format!("__{}", word.replace('-', "__"))).collect::<String>()
        );
        let line = script
            .lines()
            .skip_while(|line| !line.ends_with(&label))
            .nth(1)
            .context("the completions have changed")?;
        for flag in line.split([' ', '"']).filter(|word| word.starts_with('-')).chain(HIDDEN_FLAGS)
        {
            // With a flag that does not exist after it, nothing is run.
            let stderr =
                String::from_utf8(run(&[before, &[flag, "--no-such-flag"]].concat())?.stderr)?;
            let takes_value =
                run(&[before, &[&format!("{flag}=x"), "--no-such-flag"]].concat())?.stderr;
            let takes_value = flag.starts_with("--")
                && !String::from_utf8(takes_value)?.contains("unexpected value");
            let wants_value = run(&[before, &[flag, "--help"]].concat())?.status.code() == Some(2);
            if !stderr.contains(&format!("unexpected argument '{flag}'")) {
                flags.insert(flag.into(), takes_value || wants_value);
            }
        }
    }
    Ok(flags)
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
