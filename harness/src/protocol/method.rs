//! The one table of the methods that the harness knows by name, and of what each is for.

use std::fmt;

use codex_projection::surface::{self, Direction};

/// What a method is for. Requests with the role `Start`, `Resume` or `Input` can stand in for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Start,
    Resume,
    Input,
    /// Any other request that makes a thread go on.
    Drive,
    /// It asks for a thread's history, and changes nothing.
    Read,
    /// A request of the server, whose answer changes what the client sees next.
    Decide,
    /// A notification that only streams a piece of an item.
    Stream,
    /// A notification that says nothing of why a step failed.
    Chatter,
    /// A notification about the machine or the model, and not about what was asked.
    Noise,
    /// A request of the server that a person must think about. It is no approval.
    Question,
    Other,
}

macro_rules! table {
    ($($role:ident: $($variant:ident $name:literal),*;)*) => {
        /// A method. `Delta` is any other that streams, and `Unlisted` any other at all.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method { $($($variant,)*)* Delta, Unlisted }

        impl Method {
            pub fn of(method: &str) -> Self {
                match method {
                    $($($name => Self::$variant,)*)*
                    _ if method.ends_with("/delta") || method.ends_with("Delta") => Self::Delta,
                    _ => Self::Unlisted,
                }
            }

            pub fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)*)* _ => "" }
            }

            pub fn role(self) -> Role {
                match self { $($(Self::$variant)|* => Role::$role,)* Self::Delta => Role::Stream, _ => Role::Other }
            }
        }
    };
}

table! {
    Start: ThreadStart "thread/start";
    Resume: ThreadResume "thread/resume";
    Input: TurnStart "turn/start", TurnSteer "turn/steer", QueueAdd "thread/queue/add";
    Drive: ThreadFork "thread/fork", TurnInterrupt "turn/interrupt", Compact "thread/compact/start",
        Review "review/start", Shell "thread/shellCommand", Rollback "thread/rollback", Revert "thread/revert";
    Read: ThreadRead "thread/read", TurnsList "thread/turns/list", ItemsList "thread/items/list";
    Decide: CommandApproval "item/commandExecution/requestApproval", FileApproval "item/fileChange/requestApproval";
    Stream: MessageDelta "item/agentMessage/delta", OutputDelta "item/commandExecution/outputDelta";
    Chatter: RateLimits "account/rateLimits/updated", TokenUsage "thread/tokenUsage/updated",
        StatusChanged "thread/status/changed";
    Noise: Warning "warning", ConfigWarning "configWarning", Deprecation "deprecationNotice";
    Question: UserInput "item/tool/requestUserInput", Elicitation "mcpServer/elicitation/request";
    Other: Initialize "initialize", Login "account/login/start", ThreadList "thread/list",
        LoadedList "thread/loaded/list", Archive "thread/archive", Unarchive "thread/unarchive", Delete "thread/delete",
        SetName "thread/name/set", UpdateMetadata "thread/metadata/update", UpdateSettings "thread/settings/update",
        Unsubscribe "thread/unsubscribe", Exec "command/exec",
        QueueList "thread/queue/list", QueueUpdate "thread/queue/update", QueueDelete "thread/queue/delete",
        QueueReorder "thread/queue/reorder", QueueStart "thread/queue/start", QueueChanged "thread/queue/changed",
        Closed "thread/closed", Archived "thread/archived", PlanUpdated "turn/plan/updated",
        ThreadStarted "thread/started", TurnStarted "turn/started",
        TurnCompleted "turn/completed", ItemStarted "item/started", ItemCompleted "item/completed",
        ToolCall "item/tool/call", Probe "conform/checkpoint", Resolved "serverRequest/resolved", Error "error", TokenRefresh "account/chatgptAuthTokens/refresh";
}

impl Method {
    /// The method of a frame that is a JSON tree.
    pub fn of_frame(frame: &serde_json::Value) -> Self {
        Self::of(frame["method"].as_str().unwrap_or_default())
    }

    /// Whether it is a request that makes the server go on, so that a replay waits for it.
    pub fn drives(self) -> bool {
        matches!(self.role(), Role::Start | Role::Resume | Role::Input | Role::Drive)
    }

    /// Whether a turn follows if it is accepted on an idle thread.
    pub fn starts_turn(self) -> bool {
        matches!(
            self,
            Self::TurnStart | Self::QueueAdd | Self::Compact | Self::Review | Self::Shell
        )
    }

    /// Whether it is a request that takes turns out of a thread.
    pub fn undoes(self) -> bool {
        matches!(self, Self::Rollback | Self::Revert)
    }

    /// Whether it is a notification that the server has unloaded a thread.
    pub fn unloads(self) -> bool {
        matches!(self, Self::Closed | Self::Archived)
    }

    /// Whether it is a notification that a client builds its view of a turn from, and no mere piece of an item.
    pub fn tells_of_a_turn(self) -> bool {
        use Method::*;
        matches!(self, TurnStarted | TurnCompleted | ItemStarted | ItemCompleted | Error | Resolved)
    }

    pub fn streams(self) -> bool {
        self.role() == Role::Stream
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Whether a request of the server is for a person. A call of the client's own tool is not.
pub fn is_card(method: &str) -> bool {
    surface::is_wired(Direction::ServerRequest, method) && Method::of(method) != Method::ToolCall
}

/// Whether codex would reach beyond this machine for `request`, or change the machine itself.
pub fn calls_out(request: &serde_json::Value) -> bool {
    const NEVER: [&str; 13] = [
        "account/bedrock/",
        "account/gatewayOAuth/login",
        "account/gcp/",
        "environment/add",
        "feedback/",
        "marketplace/",
        "mcpServer/oauth/",
        "plugin/share/",
        "remoteControl/enable",
        "remoteControl/pairing/",
        "thread/realtime/start",
        "userVerification/",
        "windowsSandbox/setup",
    ];
    let method = request["method"].as_str().unwrap_or_default();
    let is_offline = |kind: &str| ["apiKey", "chatgptAuthTokens"].contains(&kind);
    if Method::of(method) == Method::Login {
        return !request["params"]["type"].as_str().is_none_or(is_offline);
    }
    NEVER.iter().any(|start| method.starts_with(start))
}

/// Nothing in the schema links a request to its result. Most go from `XParams` to `XResponse`;
/// these do not.
pub const IRREGULAR_RESULTS: &[(&str, &str)] = &[
    ("account/gatewayOAuth/cancel", "GatewayOAuthCancelResponse"),
    ("account/logout", "LogoutAccountResponse"),
    ("account/rateLimits/read", "GetAccountRateLimitsResponse"),
    ("account/securitySetup/read", "GetAccountSecuritySetupResponse"),
    ("account/usage/read", "GetAccountTokenUsageResponse"),
    ("account/workspaceMessages/read", "GetWorkspaceMessagesResponse"),
    ("accountSession/list", "AccountSessionsResponse"),
    ("config/batchWrite", "ConfigWriteResponse"),
    ("config/mcpServer/reload", "McpServerRefreshResponse"),
    ("config/value/write", "ConfigWriteResponse"),
    ("configRequirements/read", "ConfigRequirementsReadResponse"),
    ("externalAgentConfig/import/readHistories", "ExternalAgentConfigImportHistoriesReadResponse"),
    ("memory/reset", "MemoryResetResponse"),
    ("remoteControl/status/read", "RemoteControlStatusReadResponse"),
    ("rollout/compress", "RolloutCompressResponse"),
    ("windowsSandbox/readiness", "WindowsSandboxReadinessResponse"),
];
