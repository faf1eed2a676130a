//! Finds credentials by where they stand in a frame, and never by how they look.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes;
use serde_json::Value;

use super::in_text::{self, looks_random};
use super::{holds_credential, names};
use crate::question::Question;
use crate::recording::rewrite::{Kind, Token};
use crate::{Body, Record, wire::likeness::is_delta};

/// A credential in the text of a token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credential {
    /// Its bytes.
    pub range: Range<usize>,
    /// Whether it is a secret wherever else it turns up. The value of `PATH` in an `env` is not.
    pub is_distinct: bool,
}

/// Follows the records of one session, and says where their credentials are.
#[derive(Default)]
pub struct CredentialFinder {
    may_hold_one: bool,
    /// The ids of the questions that are marked secret, by the id of their request.
    asked: HashMap<String, HashSet<String>>,
    /// Those of the request that this frame answers.
    answered: HashSet<String>,
    is_elicitation: bool,
    /// The client starts a program. A command of the model's is kept, as its prompt is.
    is_launch: bool,
    /// A client that gets a member's name wrong sends its key all the same.
    is_login: bool,
    /// For each text in a `value`, the names or setting paths beside that. None if the frame is no JSON.
    named: Option<HashMap<String, Vec<String>>>,
    /// The last argument, if that was a flag.
    flag: Option<String>,
    /// The ids of the requests that read or write a file of credentials.
    opened: HashSet<String>,
    is_of_such_a_file: bool,
}

/// Finds the frames that need a closer look. A key could also be spelled with `\u` escapes.
static MAY_HOLD_ONE: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let others: &[&str] =
        &["token", "signature", "value", "questions", "answers", "action", "dataBase64"];
    let lists = [names::CREDENTIALS, names::MAPS, names::SETTINGS, names::OPEN];
    let keys = [&lists.concat(), others].concat().join("|");
    bytes::Regex::new(&format!(
        r#""(?:{keys})"|/login/start"|/exec"|/spawn"|/readFile"|:\\?/|\\u00[4-7]"#
    ))
    .expect("the pattern is valid")
});

impl CredentialFinder {
    /// Moves on to the next record, and says whether it can hold a credential at all.
    pub fn enter(&mut self, record: &Record<'_>) -> bool {
        static NEEDS_TREE: LazyLock<bytes::Regex> = LazyLock::new(|| {
            bytes::Regex::new(
                r#""(?:value|questions|answers|mode|dataBase64)"|/login/start"|/exec"|/spawn"|/readFile""#,
            )
            .expect("the pattern is valid")
        });
        let bytes: &[u8] = match &record.body {
            Body::Frame { bytes, .. } | Body::Stderr(bytes) => bytes,
            _ => &[],
        };
        self.may_hold_one = !is_delta(bytes) && MAY_HOLD_ONE.is_match(bytes);
        if !self.may_hold_one {
            return false;
        }
        let frame = if NEEDS_TREE.is_match(bytes) {
            serde_json::from_slice(bytes).ok()
        } else {
            Some(Value::Null)
        };
        self.named = frame.as_ref().map(|frame| {
            let mut named = HashMap::new();
            name_values(frame, None, &mut named);
            named
        });
        let frame = frame.unwrap_or_default();
        let is_cut = self.named.is_none();
        // An answer under an id of the wrong type is as secret as any.
        let id = frame["id"].as_str().map_or_else(|| frame["id"].to_string(), str::to_owned);
        self.follow_questions(&frame, &id, is_cut);
        self.follow_files(&frame, id);
        let question = frame["method"].as_str().and_then(Question::of_method);
        self.is_elicitation = question == Some(Question::Elicitation) || is_cut;
        self.is_login = frame["method"] == "account/login/start";
        self.is_launch = frame["method"] == "command/exec" || frame["method"] == "process/spawn";
        true
    }

    fn follow_questions(&mut self, frame: &Value, id: &str, is_cut: bool) {
        if let Some(questions) = frame["params"]["questions"].as_array() {
            let secret = questions.iter().filter(|question| question["isSecret"] == true);
            let secret = secret.filter_map(|question| Some(question["id"].as_str()?.to_owned()));
            let secret: HashSet<_> = secret.collect();
            if secret.is_empty() {
                self.asked.remove(id);
            } else {
                self.asked.insert(id.into(), secret);
            }
        }
        // A frame that cannot be read may answer any of them.
        self.answered = if is_cut {
            self.asked.values().flatten().cloned().collect()
        } else {
            self.asked.get(id).cloned().unwrap_or_default()
        };
    }

    fn follow_files(&mut self, frame: &Value, id: String) {
        if let Some(path) = frame["params"]["path"].as_str() {
            if names::is_private_file(path) {
                self.opened.insert(id.clone());
            } else {
                self.opened.remove(&id);
            }
        }
        self.is_of_such_a_file = self.opened.contains(&id);
    }

    /// The credentials in the next token of that record, in order.
    pub fn find(&mut self, token: &Token<'_>) -> Vec<Credential> {
        let text = token.text;
        let flag = self.flag.take();
        let whole = |is_distinct| vec![Credential { range: 0..text.len(), is_distinct }];
        let has = |keys: &[&str]| token.path.iter().any(|key| keys.contains(&&**key));
        if holds_credential(token) {
            return whole(true);
        }
        if self.may_hold_one && token.kind == Kind::Prose {
            return in_text::addresses(text, false);
        }
        // A tool's schema can describe an `env`, and holds none.
        if !self.may_hold_one
            || token.kind != Kind::String
            || text.is_empty()
            || has(&["properties"])
        {
            return Vec::new();
        }
        if has(&["answers"]) && token.path.iter().any(|key| self.answered.contains(&**key)) {
            return whole(true);
        }
        if self.is_login && (token.key() == "key" || names::is_secret(token.key())) {
            return whole(true);
        }
        if self.is_of_such_a_file && token.key() == "dataBase64" {
            return whole(false);
        }
        if self.is_elicitation && token.path == ["params", "url"] {
            return in_text::beside_host(text);
        }

        self.find_by_name(token, flag)
    }

    /// Those that the name of a setting, of a variable or of the `flag` before the token gives away.
    fn find_by_name(&mut self, token: &Token<'_>, flag: Option<String>) -> Vec<Credential> {
        let text = token.text;
        let whole = |is_distinct| vec![Credential { range: 0..text.len(), is_distinct }];
        let has = |keys: &[&str]| token.path.iter().any(|key| keys.contains(&&**key));
        let mut paths = vec![token.path.join(".")];
        let mut is_setting = has(names::SETTINGS);
        if let Some(value) = token.path.iter().position(|key| key == "value") {
            let Some(named) = &self.named else { return whole(false) };
            let before = &token.path[..value];
            let after = &token.path[value + 1..];
            let names = named.get(text).into_iter().flatten();
            paths.extend(names.map(|name| [before, &[name.into()], after].concat().join(".")));
            is_setting |= paths.len() > 1;
        }
        let is_open =
            is_setting || has(names::OPEN) || token.path.starts_with(&FORM.map(Into::into));
        let mut is_argument = false;
        for path in &paths {
            let keys: Vec<_> = if is_setting {
                path.split('.').map(|key| key.trim_matches(['"', '\''])).collect()
            } else {
                token.path.iter().map(|key| &**key).collect()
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
                return whole(looks_random(text));
            }
            is_argument |= names::ARGUMENTS.contains(name) && (is_setting || self.is_launch);
        }

        let is_service = is_setting || names::SERVICES.contains(&token.key());
        let is_for = |flag: &str| {
            names::is_secret(flag) || (["-u", "--user"].contains(&flag) && text.contains(':'))
        };
        if is_argument && flag.as_deref().is_some_and(is_for) && !text.starts_with('-') {
            return whole(true);
        } else if is_argument {
            self.flag = Some(text)
                .filter(|text| text.starts_with('-') && !text.contains(['=', ' ']))
                .map(Into::into);
            return in_text::without_overlap(
                [in_text::argument(text), in_text::addresses(text, is_service)].concat(),
            );
        }
        if is_service || names::is_address(token.key()) {
            in_text::addresses(text, is_service)
        } else {
            Vec::new()
        }
    }
}

/// What a user filled in for an elicitation.
const FORM: [&str; 2] = ["result", "content"];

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
                let name = if key == "value" { name.or(own) } else { name };
                name_values(inner, name, named);
            }
        }
        _ => {}
    }
}
