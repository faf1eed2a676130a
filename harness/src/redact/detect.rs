//! Finds what is not to be shared: by its shape, by the member that holds it, or because it was
//! found elsewhere in the recording.

use std::{collections::BTreeMap, ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use codex_projection::{
    Record,
    recording::{
        mask::holds_credential,
        rewrite::{Kind as TokenKind, Token},
    },
};
use regex::{Regex, RegexSet};

use super::pseudonym::{Kind, is_harmless};

/// Where a pattern has a group, only that is replaced. `~` stands for the start of a word, which
/// an escape such as `\n` may stand before in a frame that is not JSON.
const SHAPES: &[(Kind, &str)] = &[
    (
        Kind::Secret,
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?s:.*?)-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|(?:[A-Za-z0-9+/=\s]|\\[nr])*[A-Za-z0-9+/=])",
    ),
    (Kind::Secret, r"(sk-(?:proj|svcacct|admin|ant)-[A-Za-z0-9_-]{8,})"),
    (Kind::Secret, r"~(sk-[A-Za-z0-9_-]{20,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,})"),
    (
        Kind::Secret,
        r"(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{20,}|glpat-[A-Za-z0-9_-]{20,})",
    ),
    (
        Kind::Secret,
        r"~((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{35}|xox[abprs]-[A-Za-z0-9-]{10,}|(?:npm|hf)_[A-Za-z0-9]{30,})",
    ),
    (Kind::Secret, r"(eyJ[A-Za-z0-9_-]{5,}\.[A-Za-z0-9_-]{2,}\.[A-Za-z0-9_-]*)"),
    (
        Kind::Secret,
        r#"(?i-u:authorization)\\?["']?[ \t]*[:=][ \t]*\\?["']?(?i-u:bearer|basic|token) +([A-Za-z0-9._~+/=-]{4,})"#,
    ),
    (
        Kind::Secret,
        r"(?i-u:bearer) +([A-Za-z0-9._~+/=-]{16,}|[A-Za-z._~+/=-]*[0-9][A-Za-z0-9._~+/=-]{5,})",
    ),
    (
        Kind::Secret,
        r#"(?i-u:api[_-]?key|access[_-]?key|secret(?:[_-]?key)?|token|passw(?:or)?d)\\?["']?[ \t]*[:=][ \t]*\\?["']?([A-Za-z0-9._~+/=!@#%^*-]{20,}|[A-Za-z._~+/!@#%^*-]*[0-9][A-Za-z0-9._~+/=!@#%^*-]{5,}|[A-Za-z._~+/!@#%^*-]{5,}[0-9][A-Za-z0-9._~+/=!@#%^*-]*)"#,
    ),
    (Kind::Secret, r"://[^\s/:@\x22]*:([^\s/@\x22]+)@"),
    (Kind::Email, r"(?:\\[nrt])?([\w.%+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,})"),
    (
        Kind::User,
        r#"(?:^|[^A-Za-z0-9._-]|\\[nrt]|/mnt/[a-z]|/var|/Data|-[A-Z])/(?:home|Users)/([\w][\w.@-]*[\w]|\w)"#,
    ),
    (
        Kind::User,
        r#"[A-Za-z]:(?:\\+|/)(?i-u:Users)(?:\\+|/)(?:([\w.-]+(?: [\w.-]+)+)[\\/]|([\w.-]*\w))"#,
    ),
    (
        Kind::Host,
        r"(?:://|@)((?:[A-Za-z0-9-]+\.)+(?:local|lan|internal|corp|home|localdomain|ts\.net))(?-u:\b)",
    ),
    (
        Kind::Host,
        r"~([A-Za-z0-9]+[-.][A-Za-z0-9.-]+\.(?:local|lan|internal|corp|localdomain|ts\.net))(?:$|[^A-Za-z0-9._-]|\.(?:$|\s))",
    ),
];

/// Too common as words to be sought outside the place where they were found.
const ORDINARY: &[&str] = &[
    "admin", "app", "code", "codex", "dev", "home", "main", "node", "root", "runner", "server",
    "test", "ubuntu", "work",
];

pub(super) struct Span {
    pub range: Range<usize>,
    pub kind: Kind,
}

/// The shapes compiled, and a set that says which of them are worth running.
static BUILT_IN: LazyLock<(Vec<(Kind, Regex)>, RegexSet)> = LazyLock::new(|| {
    let compile = |(kind, shape): &(Kind, &str)| {
        let shape = shape
            .strip_prefix('~')
            .map_or(shape.to_string(), |rest| format!(r"(?:(?-u:\b)|\\[nrt]){rest}"));
        (*kind, Regex::new(&shape).expect("the pattern is valid"))
    };
    let shapes: Vec<_> = SHAPES.iter().map(compile).collect();
    let set = RegexSet::new(shapes.iter().map(|(_, regex)| regex.as_str()));
    (shapes, set.expect("the patterns are valid"))
});

pub(super) struct Detector<'a> {
    own: &'a [Regex],
    /// Values that one place gave away, to be found in every other.
    learned: AhoCorasick,
    learned_kinds: Vec<Kind>,
}

impl<'a> Detector<'a> {
    /// Reads `records`, and changes none.
    pub fn learn(records: &mut [Record<'_>], own: &'a [Regex]) -> Result<Self> {
        let mut detector =
            Self { own, learned: AhoCorasick::new([""; 0])?, learned_kinds: Vec::new() };
        let mut values = BTreeMap::new();
        for record in records {
            let names_machine = names_machine(record);
            record.rewrite(|token| {
                let whole = kind_by_key(&token, names_machine)
                    .map(|kind| Span { range: 0..token.text.len(), kind });
                let spans = if token.kind == TokenKind::String || token.kind == TokenKind::Prose {
                    detector.find(token.text)
                } else {
                    Vec::new()
                };
                for Span { range, kind } in whole.into_iter().chain(spans) {
                    let value = &token.text[range];
                    let is_telling = match kind {
                        Kind::User | Kind::Host => value.len() >= 3 && !ORDINARY.contains(&value),
                        Kind::Secret | Kind::Installation | Kind::Account => value.len() >= 8,
                        Kind::Email | Kind::Plan | Kind::Own => false,
                    };
                    if is_telling && value.len() <= 4096 {
                        values.entry(value.to_owned()).or_insert(kind);
                        // A machine goes by its short name too.
                        let short = value
                            .split_once('.')
                            .filter(|(short, _)| kind == Kind::Host && is_distinctive(short));
                        values.extend(short.map(|(short, _)| (short.to_owned(), kind)));
                    }
                }
                None
            });
        }
        detector.learned =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values.keys())?;
        detector.learned_kinds = values.into_values().collect();
        Ok(detector)
    }

    /// In order, and with no overlap.
    pub fn find(&self, text: &str) -> Vec<Span> {
        let mut spans = Vec::new();
        let (shapes, set) = &*BUILT_IN;
        let likely = set.is_match(text).then(|| set.matches(text)).into_iter().flatten();
        let likely = likely.map(|index| (shapes[index].0, &shapes[index].1));
        for (kind, regex) in likely.chain(self.own.iter().map(|regex| (Kind::Own, regex))) {
            let found = regex
                .captures_iter(text)
                .filter_map(|groups| groups.iter().flatten().nth(1).or(groups.get(0)));
            spans.extend(found.map(|found| Span { range: found.range(), kind }));
        }
        for found in self.learned.find_iter(text) {
            let kind = self.learned_kinds[found.pattern()];
            let neighbours =
                [text[..found.start()].chars().next_back(), text[found.end()..].chars().next()];
            if kind == Kind::Secret || !neighbours.into_iter().flatten().any(char::is_alphanumeric)
            {
                spans.push(Span { range: found.range(), kind });
            }
        }
        spans.retain(|span| !is_harmless(&text[span.range.clone()]));
        spans.sort_by_key(|span| (span.range.start, usize::MAX - span.range.end, span.kind));
        spans.dedup_by(|later, earlier| {
            let overlaps = later.range.start < earlier.range.end;
            earlier.range.end =
                if overlaps { earlier.range.end.max(later.range.end) } else { earlier.range.end };
            overlaps
        });
        if spans.is_empty() { spans } else { around_pseudonyms(text, spans) }
    }
}

/// The parts of `spans` that are outside every pseudonym.
fn around_pseudonyms(text: &str, spans: Vec<Span>) -> Vec<Span> {
    let taken: Vec<_> = PSEUDONYM.find_iter(text).map(|found| found.range()).collect();
    let mut parts = Vec::new();
    for Span { mut range, kind } in spans {
        let from = taken.partition_point(|other| other.end <= range.start);
        for other in taken[from..].iter().take_while(|other| other.start < range.end) {
            parts.push(Span { range: range.start..other.start, kind });
            range.start = other.end;
        }
        parts.push(Span { range, kind });
    }
    parts.retain(|part| !part.range.is_empty());
    parts
}

/// What is inside a pseudonym is not replaced again, whatever pattern it fits.
static PSEUDONYM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[(masked|(secret|redacted)-\d+)\]|person\d+@example\.invalid")
        .expect("the pattern is valid")
});

fn is_distinctive(short: &str) -> bool {
    short.len() >= 8 || short.contains('-')
}

/// `serverName` is the machine beside an installation id. Elsewhere it is an MCP server.
pub(super) fn names_machine(record: &Record<'_>) -> bool {
    let holds = |bytes, text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    record.frame().is_some_and(|(_, bytes)| {
        holds(bytes, "\"serverName\"")
            && (holds(bytes, "\"installationId\"") || holds(bytes, "remoteControl/"))
    })
}

/// The kind of a value that its member gives away.
pub(super) fn kind_by_key(token: &Token<'_>, names_machine: bool) -> Option<Kind> {
    static SECRET_KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(passw(or)?d|secret|api[_-]?key|(secret|access|private)[_-]?key|[_-]token|cookie)$").expect("the pattern is valid")
    });
    let kind = match token.key() {
        _ if token.kind != TokenKind::String => return None,
        "threadId" | "turnId" | "itemId" | "method" | "delta" => return None,
        "serverName" if names_machine => Kind::Host,
        "hostname" | "hostName" | "deviceName" => Kind::Host,
        "installationId" | "installation_id" => Kind::Installation,
        "email" => Kind::Email,
        "planType" | "chatgptPlanType" => Kind::Plan,
        "accountId"
        | "chatgptAccountId"
        | "previousAccountId"
        | "account_id"
        | "userId"
        | "accountUserId"
        | "organizationId"
        | "workspaceId"
        | "forced_chatgpt_workspace_id"
        | "workspaceName"
        | "balance" => Kind::Account,
        "id" | "name" | "displayName"
            if token.path.iter().any(|key| key == "account" || key == "organization") =>
        {
            Kind::Account
        }
        key if holds_credential(token) || SECRET_KEY.is_match(key) => Kind::Secret,
        _ => return None,
    };
    (!is_harmless(token.text)).then_some(kind)
}

/// Whether the reducer or a replay goes by this token, so that it has to stay as it is.
pub(super) fn is_structure(token: &Token<'_>) -> bool {
    let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphabetic());
    match (token.kind, token.key()) {
        (TokenKind::Key, _) => is_word(token.text),
        (TokenKind::String, "method") => token.path.len() == 1,
        (
            TokenKind::String,
            "type" | "status" | "kind" | "phase" | "tool" | "decision" | "action",
        ) => is_word(token.text),
        (TokenKind::String, key) => {
            // A tool's own arguments and results can keep anything under such a name.
            let is_free = token
                .path
                .iter()
                .any(|key| matches!(&**key, "arguments" | "structuredContent" | "_meta"));
            (key == "id" || key.ends_with("Id") || key.ends_with("Ids"))
                && !is_free
                && !token.text.contains('@')
        }
        _ => false,
    }
}
