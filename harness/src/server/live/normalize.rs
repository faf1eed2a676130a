//! Makes a live recording fit for the corpus: nothing of the machine, and the same ids each time.

use std::{collections::HashMap, path::Path, sync::LazyLock};

use codex_projection::{Recording, recording::rewrite::Kind};
use regex::{Captures, Regex};

use crate::protocol::Names;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static UUID: LazyLock<Regex> =
    LazyLock::new(|| pattern("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));

/// What varies inside longer strings, and what to put there.
static VARYING: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (
            r"sessions/\d{4}/\d\d/\d\d/rollout-[\dT-]{19}",
            "sessions/2000/01/01/rollout-2000-01-01T00-00-00",
        ),
        (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z", "2000-01-01T00:00:00.000000Z"),
        (r"127\.0\.0\.1:\d+", "127.0.0.1:1"),
        (r"codex-arg0\w+", "codex-arg0"),
    ]
    .map(|(source, fixed)| (pattern(source), fixed))
});

static PLATFORM: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([^)]*\) \S+"));

/// `paths` are those of this machine that codex may have named, each with its placeholder.
pub(super) fn scrub(recording: &mut Recording, paths: &[(&Path, &str)]) {
    let mut ids = HashMap::new();
    // Named ids first, because the order in which children appear is chance. They stay UUIDs,
    // because clients parse them.
    let mut rename = |id: &str| {
        let next = format!("00000000-0000-7000-8000-{:012}", ids.len() + 1);
        ids.entry(id.to_owned()).or_insert(next).clone()
    };
    for id in Names::in_recording(&recording.records).0.values() {
        rename(id);
    }

    let host = sysinfo::System::host_name().unwrap_or_default();
    let mut aliases = HashMap::new();
    for record in &mut recording.records {
        record.rewrite(|token| {
            let mut text = match token.key() {
                _ if token.kind == Kind::Number => return None,
                _ if token.kind == Kind::Key => token.text.to_owned(),
                "serverName" if token.text == host => "host".into(),
                "installationId" => return Some("00000000-0000-4000-8000-000000000000".into()),
                "accessToken" => return Some("[secret-1]".into()),
                "userAgent" => PLATFORM.replace(token.text, "(Linux; x86_64) unknown").into(),
                "processId" | "agentNickname" | "agent_nickname" => {
                    let next = aliases.len() + 1;
                    let number = aliases.entry(token.text.to_owned()).or_insert(next);
                    if token.key() == "processId" {
                        number.to_string()
                    } else {
                        format!("Agent {number}")
                    }
                }
                _ => token.text.to_owned(),
            };
            for (path, placeholder) in paths {
                text = text.replace(&*path.to_string_lossy(), placeholder);
            }
            for (varying, fixed) in VARYING.iter() {
                text = varying.replace_all(&text, *fixed).into();
            }
            let text = UUID.replace_all(&text, |found: &Captures<'_>| rename(&found[0]));
            if text == token.text { None } else { Some(text.into()) }
        });
    }
}
