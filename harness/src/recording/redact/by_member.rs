//! What the member that holds a value says of it.

use std::sync::LazyLock;

use codex_projection::Record;
use codex_projection::recording::mask::{Credential, CredentialFinder};
use codex_projection::recording::rewrite::{Kind, Token};
use regex::bytes::Regex;

use super::by_name;
use super::detect::Span;
use super::pseudonym::{Category, is_harmless};

/// What the rest of a frame, and the frames before it, say of its members.
#[derive(Default)]
pub(super) struct Context {
    /// `serverName` is the machine beside an installation id. Elsewhere it is an MCP server.
    names_machine: bool,
    /// It finds what `record` masks, which another tool's or an older recording can still hold.
    finder: CredentialFinder,
}

pub(super) struct MemberSpan {
    pub span: Span,
    /// Its text gives as much away wherever else it stands.
    pub is_distinct: bool,
}

impl Context {
    /// Moves on to the next record.
    pub fn enter(&mut self, record: &Record<'_>) {
        static MACHINE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""installationId"|remoteControl/"#).expect("the pattern is valid")
        });
        self.names_machine = record.frame().is_some_and(|(_, bytes)| MACHINE.is_match(bytes));
        self.finder.enter(record);
    }

    /// What the next token's place gives away, in order.
    pub fn spans_of(&mut self, token: &Token<'_>) -> Vec<MemberSpan> {
        let mut spans = Vec::new();
        for Credential { range, is_distinct } in self.finder.find(token) {
            spans.push(MemberSpan { span: Span { range, kind: Category::Secret }, is_distinct });
        }
        if let Some(kind) = self.kind_of(token) {
            let span = Span { range: 0..token.text.len(), kind };
            spans = vec![MemberSpan { span, is_distinct: true }];
        }
        spans.retain(|one| !is_harmless(&token.text[one.span.range.clone()]));
        spans
    }

    fn kind_of(&self, token: &Token<'_>) -> Option<Category> {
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
            "cookie" | "Cookie" | "set-cookie" | "Set-Cookie" => Category::Secret,
            key if by_name::is_in_member(key, token.text) => Category::Secret,
            _ => return None,
        };
        Some(kind)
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
            (key == "id" || key.ends_with("Id") || key.ends_with("Ids"))
                && !is_free(token)
                && !token.text.contains(['@', '/', '\\'])
        }
        _ => false,
    }
}

/// Whether it is in a part whose members are a tool's or a user's to name, and so can be anything.
pub(super) fn is_free(token: &Token<'_>) -> bool {
    const FREE: [&str; 7] =
        ["arguments", "structuredContent", "_meta", "config", "metadata", "payload", "value"];
    let starts = |outer, inner| matches!(token.path, [first, second, ..] if first == outer && second == inner);
    token.path.iter().any(|key| FREE.contains(&&**key))
        || starts("error", "data")
        || starts("result", "content")
}
