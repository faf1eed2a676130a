//! Finds credentials by where they stand in a frame, and never by how they look.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, bytes};
use serde_json::Value;

use super::{holds_credential, names};
use crate::question::Question;
use crate::recording::rewrite::{Kind, Token};
use crate::{Body, Record, wire::likeness::is_delta};

/// A credential in the text of a token.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Credential {
    /// Its bytes.
    pub range: Range<usize>,
    /// Whether it is a secret wherever else it turns up. The value of `PATH` in an `env` is not.
    pub is_distinct: bool,
}

/// Follows the records of one session, and says where their credentials are.
#[derive(Default)]
pub struct Lookout {
    is_suspect: bool,
    /// The ids of the questions that are marked secret, by the id of their request.
    asked: HashMap<String, HashSet<String>>,
    /// Those of the request that this frame answers.
    answered: HashSet<String>,
    is_elicitation: bool,
    /// The client starts a program. A command of the model's is kept, as its prompt is.
    is_launch: bool,
    /// For each text in a `value`, the names or setting paths beside that. None if the frame is no JSON.
    named: Option<HashMap<String, Vec<String>>>,
    /// The last argument was a flag that takes a secret.
    is_after_flag: bool,
}

/// Finds the frames that need a closer look. A key could also be spelled with `\u` escapes.
static SUSPECT: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let others: &[&str] = &["token", "signature", "value", "questions", "answers", "action"];
    let lists = [names::CREDENTIALS, names::MAPS, names::SETTINGS, names::OPEN];
    let keys = [&lists.concat(), others].concat().join("|");
    bytes::Regex::new(&format!(r#""(?:{keys})"|/exec"|/spawn"|:\\?/|\\u00[4-7]"#))
        .expect("the pattern is valid")
});

impl Lookout {
    /// Moves on to the next record, and says whether it can hold a credential at all.
    pub fn enter(&mut self, record: &Record<'_>) -> bool {
        static NEEDS_TREE: LazyLock<bytes::Regex> = LazyLock::new(|| {
            bytes::Regex::new(r#""(?:value|questions|answers|mode)"|/exec"|/spawn""#)
                .expect("the pattern is valid")
        });
        let bytes: &[u8] = match &record.body {
            Body::Frame { bytes, .. } | Body::Stderr(bytes) => bytes,
            _ => &[],
        };
        self.is_suspect = !is_delta(bytes) && SUSPECT.is_match(bytes);
        if !self.is_suspect {
            return false;
        }
        let frame = match NEEDS_TREE.is_match(bytes) {
            true => serde_json::from_slice(bytes).ok(),
            false => Some(Value::Null),
        };
        self.named = frame.as_ref().map(|frame| {
            let mut named = HashMap::new();
            name_values(frame, None, &mut named);
            named
        });
        let (frame, is_cut) = (frame.unwrap_or_default(), self.named.is_none());
        // An answer under an id of the wrong type is as secret as any.
        let id = frame["id"].as_str().map_or_else(|| frame["id"].to_string(), str::to_owned);
        if let Some(questions) = frame["params"]["questions"].as_array() {
            let secret = questions.iter().filter(|question| question["isSecret"] == true);
            let secret = secret.filter_map(|question| Some(question["id"].as_str()?.to_owned()));
            let secret: HashSet<_> = secret.collect();
            match secret.is_empty() {
                true => self.asked.remove(&id),
                false => self.asked.insert(id.clone(), secret),
            };
        }
        self.answered = match is_cut {
            true => self.asked.values().flatten().cloned().collect(),
            false => self.asked.get(&id).cloned().unwrap_or_default(),
        };
        let question = frame["method"].as_str().and_then(Question::of_method);
        self.is_elicitation = question == Some(Question::Elicitation) || is_cut;
        self.is_launch = frame["method"] == "command/exec" || frame["method"] == "process/spawn";
        true
    }

    /// The credentials in the next token of that record, in order.
    pub fn find(&mut self, token: &Token<'_>) -> Vec<Credential> {
        let (text, is_after_flag) = (token.text, std::mem::take(&mut self.is_after_flag));
        let whole = |is_distinct| vec![Credential { range: 0..text.len(), is_distinct }];
        let has = |keys: &[&str]| token.path.iter().any(|key| keys.contains(&&**key));
        if holds_credential(token) {
            return whole(true);
        }
        // A tool's schema can describe an `env`, and holds none.
        if !self.is_suspect || token.kind != Kind::String || text.is_empty() || has(&["properties"])
        {
            return Vec::new();
        }
        if has(&["answers"]) && token.path.iter().any(|key| self.answered.contains(&**key)) {
            return whole(true);
        }
        if self.is_elicitation && token.path == ["params", "url"] {
            // The host stays, so that it is still an address for a client to open.
            let range = spans(&AFTER_HOST, text).next().unwrap_or(0..text.len());
            let rest = (!range.is_empty()).then_some(Credential { range, is_distinct: true });
            return user_in(text).chain(rest).collect();
        }

        let (mut paths, mut is_setting) = (vec![token.path.join(".")], has(names::SETTINGS));
        if let Some(value) = token.path.iter().position(|key| key == "value") {
            let Some(named) = &self.named else { return whole(false) };
            let (before, after) = (&token.path[..value], &token.path[value + 1..]);
            let names = named.get(text).into_iter().flatten();
            paths.extend(names.map(|name| [before, &[name.into()], after].concat().join(".")));
            is_setting |= paths.len() > 1;
        }
        let is_open =
            is_setting || has(names::OPEN) || token.path.starts_with(&FORM.map(Into::into));
        let mut is_argument = false;
        for path in &paths {
            let keys: Vec<_> = match is_setting {
                true => path.split('.').map(|key| key.trim_matches(['"', '\''])).collect(),
                false => token.path.iter().map(|key| &**key).collect(),
            };
            let Some((name, outer)) = keys.split_last() else { continue };
            let is_in_map = outer.iter().any(|key| names::MAPS.contains(key))
                || outer.ends_with(&["shell_environment_policy", "set"])
                || (outer.contains(&"requestHeaders") && *name == "value");
            if (is_in_map || is_open) && names::is_secret(name) {
                return whole(true);
            }
            // Only the request says which setting an `effectiveValue` is of.
            if is_in_map || *name == "effectiveValue" {
                return whole(looks_made_up(text));
            }
            is_argument |= names::ARGUMENTS.contains(name) && (is_setting || self.is_launch);
        }

        if is_argument && is_after_flag && !text.starts_with('-') {
            return whole(true);
        }
        if is_argument {
            self.is_after_flag =
                text.starts_with('-') && !text.contains('=') && names::is_secret(text);
            let setting = text.split_once(['=', ':']).filter(|(name, value)| {
                !name.contains(' ') && !value.trim().is_empty() && names::is_secret(name)
            });
            if let Some((_, value)) = setting {
                let range = text.len() - value.trim_start().len()..text.len();
                return vec![Credential { range, is_distinct: true }];
            }
        }
        let is_service = is_setting || names::SERVICES.contains(&token.key());
        match is_service || names::is_address(token.key()) || is_argument {
            true => in_address(text, is_service),
            false => Vec::new(),
        }
    }
}

/// What a user filled in for an elicitation.
const FORM: [&str; 2] = ["result", "content"];

static AFTER_HOST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[\w+.-]+://[^/?#]*[/?#]?((?s:.*))").expect("the pattern is valid")
});

fn spans<'a>(regex: &'a Regex, text: &'a str) -> impl Iterator<Item = Range<usize>> {
    regex.captures_iter(text).filter_map(|found| Some(found.iter().flatten().nth(1)?.range()))
}

/// The password of an address, or the user's name if that is a token.
fn user_in(address: &str) -> impl Iterator<Item = Credential> {
    static USER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"://(?:[^/?#:@\s]*:([^/?#\s]+)|([^/?#:@\s]{16,}))@")
            .expect("the pattern is valid")
    });
    let is_distinct = |range: &Range<usize>| looks_made_up(&address[range.clone()]);
    spans(&USER, address)
        .take(1)
        .map(move |range| Credential { is_distinct: is_distinct(&range), range })
}

fn in_address(text: &str, is_service: bool) -> Vec<Credential> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[?&#]([^?&#=\s]+)=([^&#\s]+)").expect("the pattern is valid")
    });
    let mut found: Vec<_> = user_in(text).collect();
    let start = found.first().map(|user| user.range.end).or(text.find("://")).unwrap_or(text.len());
    for parameter in PARAMETER.captures_iter(&text[start..]) {
        let Some(value) = parameter.get(2) else { continue };
        let is_named = names::is_secret(&parameter[1]) || ["key", "code"].contains(&&parameter[1]);
        if is_named || is_service {
            let range = start + value.start()..start + value.end();
            found
                .push(Credential { range, is_distinct: is_named || looks_made_up(value.as_str()) });
        }
    }
    found
}

/// Whether it is unlike any word, path, version or id that the rest of a session could need.
fn looks_made_up(text: &str) -> bool {
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric());
    !text.starts_with('/')
        && runs.filter(|run| run.len() > 12).any(|run| run.contains(|c: char| c.is_ascii_digit()))
}

/// Notes each text in a `value` under the `keyPath`, `name` or `key` beside it.
fn name_values(json: &Value, name: Option<&str>, named: &mut HashMap<String, Vec<String>>) {
    match json {
        Value::String(text) => name
            .into_iter()
            .for_each(|name| named.entry(text.clone()).or_default().push(name.into())),
        Value::Array(elements) => elements.iter().for_each(|inner| name_values(inner, name, named)),
        Value::Object(members) => {
            let own = ["keyPath", "name", "key"].iter().find_map(|key| members.get(*key)?.as_str());
            for (key, inner) in members {
                name_values(inner, name.or(own.filter(|_| key == "value")), named);
            }
        }
        _ => {}
    }
}
