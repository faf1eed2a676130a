//! Whether an object of a log is a frame, by its members.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use codex_projection::{Frame, surface::Direction};
use regex::Regex;
use serde_json::value::RawValue;

use super::method;
use super::time::Time;
use crate::protocol::payload::ENVELOPE;

pub(super) const RECORDING: &str = "a recording already, and needs no import";
const EXEC: &str = "the output of `codex exec --json`, and not traffic of `codex app-server`";
const ROLLOUT: &str = "a rollout file of codex, and not traffic of `codex app-server`";

/// What loggers add when they spread a frame's members among their own.
const LOGGERS: [&str; 19] = [
    "level",
    "time",
    "ts",
    "t",
    "timestamp",
    "@timestamp",
    "pid",
    "hostname",
    "name",
    "logger",
    "target",
    "service",
    "msg",
    "message",
    "dir",
    "direction",
    "from",
    "seq",
    "v",
];

/// Where an event of an app's own keeps the name of a method.
const NAMES: [&str; 7] = ["method", "type", "event", "kind", "name", "msg", "message"];

/// An object's members, in their order.
pub(super) struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'a> Members<'a> {
    pub fn of(json: &'a [u8]) -> Option<Self> {
        let mut members =
            Vec::from_iter(serde_json::from_slice::<BTreeMap<_, &RawValue>>(json).ok()?);
        members.sort_by_key(|(_, value)| value.get().as_ptr());
        Some(Self(members))
    }

    pub fn get(&self, key: &str) -> Option<&'a RawValue> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| *value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn string(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.get(key)?.get()).ok()
    }

    /// It has nothing but what a frame has, though it may be a faulty one.
    pub fn is_envelope(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|(key, _)| ENVELOPE.contains(&&**key))
    }

    /// The other kind of file that such an object belongs in.
    pub fn other_format(&self) -> Option<&'static str> {
        const ROLLED: [&str; 5] =
            ["session_meta", "response_item", "event_msg", "turn_context", "compacted"];
        let is_event =
            |kind: &str| ["thread.", "turn.", "item."].iter().any(|start| kind.starts_with(start));
        // What `codex exec --json` printed before it had such types.
        let is_old_event = || {
            self.0.len() == 2
                && self.has("id")
                && self.get("msg").is_some_and(|event| event.get().starts_with("{\"type\""))
        };
        match self.string("type") {
            _ if self.string("format").is_some_and(|format| format == "codex-conform") => {
                Some(RECORDING)
            }
            Some(kind) if self.has("payload") && ROLLED.contains(&&*kind) => Some(ROLLOUT),
            Some(kind)
                if is_event(&kind)
                    && !["msg", "frame", "data", "payload"].iter().any(|key| self.has(key)) =>
            {
                Some(EXEC)
            }
            _ if is_old_event() => Some(EXEC),
            _ => None,
        }
    }

    /// The frame whose members these are, beside a logger's. It takes a payload to be one, since a
    /// logger's own lines can have a `method` or an `id` too.
    pub fn spread(&self, json: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let is_whole = match Frame::parse(json).ok()? {
            Frame::Response { outcome: Ok(result), .. } => result.get().starts_with('{'),
            Frame::Response { .. } => {
                self.get("error").and_then(|error| Members::of(error.get().as_bytes()))?.has("code")
            }
            frame => {
                let name = frame.method()?;
                let asks = matches!(frame, Frame::Request { .. });
                let needs_none = || {
                    method::fields(name)
                        .is_some_and(|fields| !fields.iter().any(|(_, is_needed)| *is_needed))
                };
                match method::direction(name) {
                    Some(direction) => {
                        is_request(direction) == asks && (self.has("params") || needs_none())
                    }
                    None => self.has("params") && name.contains('/'),
                }
            }
        };
        let is_time = |key: &str| self.get(key).and_then(|own| Time::of_member(key, own)).is_some();
        let is_own = |key: &str| !LOGGERS.contains(&key) && !is_time(key);
        if !is_whole {
            None
        } else if self.0.iter().all(|(key, _)| is_own(key)) {
            Some(json.into())
        } else {
            Some(self.only(is_own).into_bytes().into())
        }
    }

    /// The method that one of its members names, and that member.
    pub fn named(&self) -> Option<(String, &'static str)> {
        let is_method = |name: &String| match name.contains('/') {
            true => method::direction(name).is_some() || self.has("threadId"),
            // `error` and `warning` are methods too.
            false => self.has("threadId") && method::direction(name).is_some(),
        };
        NAMES.into_iter().find_map(|key| Some((self.string(key).filter(is_method)?, key)))
    }

    /// The frame of an event that has lost its envelope, as in `{type, …params}`. `key` is the member
    /// that names its method. It takes all the params that the method needs to be one.
    pub fn flattened(&self, name: &str, key: &str) -> Option<Vec<u8>> {
        let fields = method::fields(name).unwrap_or_default();
        let has_field = |key: &str| fields.iter().any(|(field, _)| field == key);
        let asks = method::direction(name).is_some_and(is_request);
        let id = ["id", "requestId", "rpcId"]
            .into_iter()
            .find(|key| asks && self.has(key) && !has_field(key));
        // Older releases sent no times.
        let needed =
            fields.iter().filter(|(field, is_needed)| *is_needed && !field.ends_with("AtMs"));
        let is_whole = |params: &Members<'_>| needed.clone().all(|(field, _)| params.has(field));
        let holds_params = |json: &&RawValue| {
            Members::of(json.get().as_bytes())
                .is_some_and(|inner| is_whole(&inner) && !inner.is_envelope())
        };
        let is_param = |own: &str| {
            own != key && Some(own) != id && (has_field(own) || !LOGGERS.contains(&own))
        };
        let params = match ["params", "payload", "data"]
            .iter()
            .filter_map(|key| self.get(key))
            .find(holds_params)
        {
            Some(params) => params.get().into(),
            None if is_whole(self)
                && (self.has("threadId") || fields.iter().any(|(field, _)| self.has(field))) =>
            {
                self.only(is_param)
            }
            None => return None,
        };
        let id = if asks { format!("\"id\":{},", self.get(id?)?) } else { String::new() };
        Some(format!(r#"{{{id}"method":{},"params":{params}}}"#, serde_json::json!(name)).into())
    }

    fn only(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let wanted = self.0.iter().filter(|(key, _)| is_wanted(key));
        let members: Vec<_> =
            wanted.map(|(key, value)| format!("{}:{value}", serde_json::json!(key))).collect();
        format!("{{{}}}", members.join(","))
    }
}

fn is_request(direction: Direction) -> bool {
    matches!(direction, Direction::ClientRequest | Direction::ServerRequest)
}

/// JSON that is spread over lines, on one. A line break is never inside a string.
pub(super) fn on_one_line(json: &[u8]) -> Vec<u8> {
    json.split(|byte| *byte == b'\n').flat_map(<[u8]>::trim_ascii).copied().collect()
}

/// The frame of a line that has its members as fields, as in `id=1 method=a params={…}` or
/// `response #1 {…}`. `prefix` is the line up to `payload`.
pub(super) fn of_fields(prefix: &str, payload: &[u8]) -> Option<Vec<u8>> {
    static FIELDS: LazyLock<Regex> = LazyLock::new(|| {
        let id = r#"(?:id=(?:(-?[0-9]+)|["']?([^\s"']+)["']?) +)?"#;
        let method = r#"(?:method=["']?([^\s"']+)["']? +)?"#;
        let pattern = format!(r#"(?:^|\s){method}{id}{method}(params|result|error)=["']?$"#);
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let numbered = numbered_as_fields(prefix, payload);
    let prefix = numbered.as_deref().unwrap_or(prefix);
    // This look costs far less than the pattern.
    if !prefix.trim_end_matches(['"', '\'']).ends_with('=') {
        return None;
    }
    let fields = FIELDS.captures(prefix)?;
    let text = |group| fields.get(group).map(|found| found.as_str());
    let id = text(2).map(str::to_owned).or(text(3).map(|id| serde_json::json!(id).to_string()));
    let key = text(5)?;
    let name = text(1).or(text(4));
    let method = match key {
        "params" => {
            let fits =
                name.and_then(method::direction).is_none_or(|own| is_request(own) == id.is_some());
            if !fits {
                return None;
            }
            format!("\"method\":{},", serde_json::json!(name?))
        }
        _ if id.is_some() => String::new(),
        _ => return None,
    };
    let id = id.map(|id| format!("\"id\":{id},")).unwrap_or_default();
    Some([format!("{{{id}{method}\"{key}\":").as_bytes(), payload, b"}"].concat())
}

/// `id=1 result=` for `response #1`, and the like for a request.
fn numbered_as_fields(prefix: &str, payload: &[u8]) -> Option<String> {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i-u:request #([0-9]+):? ([\w/]+)|response #([0-9]+)(?::? [\w/]+)?):? $";
        Regex::new(pattern).expect("the pattern is valid")
    });
    if !prefix.contains('#') {
        return None;
    }
    let found = NUMBERED.captures(prefix)?;
    if Members::of(payload)?.is_envelope() {
        return None;
    }
    Some(match found.get(3) {
        Some(id) => format!("id={} result=", id.as_str()),
        None => format!("id={} method={} params=", &found[1], &found[2]),
    })
}
