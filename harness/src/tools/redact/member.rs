//! What the member that holds a value says of it.

use std::{collections::HashSet, sync::LazyLock};

use codex_projection::Record;
use codex_projection::recording::mask::holds_credential;
use codex_projection::recording::rewrite::{Kind, Token};
use regex::{Regex, bytes::RegexSet};

use super::pseudonym::{Category, is_harmless};

/// The end of a name that a secret goes by.
const SECRET_NAME: &str =
    "(?i-u:passw(or)?d|[_-]pass|secret|(api|secret|access|private)[_-]?key|token|cookie)";

static SECRET_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{SECRET_NAME}$")).expect("the pattern is valid"));

/// What the rest of a frame, and the frames before it, say of its members.
#[derive(Default)]
pub(super) struct Context {
    /// `serverName` is the machine beside an installation id. Elsewhere it is an MCP server.
    names_machine: bool,
    /// It has a `value` for a setting with the name of a secret.
    sets_secret: bool,
    secret_questions: HashSet<String>,
}

impl Context {
    /// Moves on to the next record.
    pub fn enter(&mut self, record: &Record<'_>) {
        static SIGNS: LazyLock<RegexSet> = LazyLock::new(|| {
            let setting = format!(r#""(keyPath|name|key)": ?"[^"]*{SECRET_NAME}""#);
            RegexSet::new([r#""installationId"|remoteControl/"#, &setting, r#""isSecret": ?true"#])
                .expect("the patterns are valid")
        });
        let signs = record.frame().filter(|(_, bytes)| SIGNS.is_match(bytes));
        let signs = signs.map(|(_, bytes)| SIGNS.matches(bytes));
        let has = |sign| signs.as_ref().is_some_and(|signs| signs.matched(sign));
        (self.names_machine, self.sets_secret) = (has(0), has(1));
        if let Some(frame) = has(2).then(|| record.json()).flatten() {
            let questions = frame["params"]["questions"].as_array().into_iter().flatten();
            let secret = questions.filter(|question| question["isSecret"] == true);
            self.secret_questions
                .extend(secret.filter_map(|question| question["id"].as_str().map(Into::into)));
        }
    }

    /// The kind of a value that its member gives away.
    pub fn kind_of(&self, token: &Token<'_>) -> Option<Category> {
        let kind = match token.key() {
            _ if token.kind != Kind::String => return None,
            "threadId" | "turnId" | "itemId" | "method" | "delta" => return None,
            "serverName" if self.names_machine => Category::Host,
            "hostname" | "hostName" | "deviceName" => Category::Host,
            "installationId" | "installation_id" => Category::Installation,
            "email" => Category::Email,
            "planType" | "chatgptPlanType" => Category::Plan,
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
            | "balance" => Category::Account,
            "id" | "name" | "displayName"
                if token.path.iter().any(|key| key == "account" || key == "organization") =>
            {
                Category::Account
            }
            "value" if self.sets_secret => Category::Secret,
            "answers" if token.path.iter().any(|key| self.secret_questions.contains(&**key)) => {
                Category::Secret
            }
            key if holds_credential(token) || SECRET_KEY.is_match(key) => Category::Secret,
            _ => return None,
        };
        (!is_harmless(token.text)).then_some(kind)
    }
}

/// Whether the reducer or a replay goes by this token, so that it has to stay as it is.
pub(super) fn is_structure(token: &Token<'_>) -> bool {
    let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphabetic());
    match (token.kind, token.key()) {
        // The keys of `answers` are the ids of questions.
        (Kind::Key, key) => is_word(token.text) || key == "answers",
        (Kind::String, "method") => token.path.len() == 1,
        (Kind::String, "type" | "status" | "kind" | "phase" | "tool" | "decision" | "action") => {
            is_word(token.text)
        }
        (Kind::String, key) => {
            // A tool's own arguments and results can keep anything under such a name.
            let is_free = token
                .path
                .iter()
                .any(|key| matches!(&**key, "arguments" | "structuredContent" | "_meta"));
            (key == "id" || key.ends_with("Id") || key.ends_with("Ids"))
                && !is_free
                && !token.text.contains(['@', '/', '\\'])
        }
        _ => false,
    }
}
