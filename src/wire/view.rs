//! Borrowed views of the payloads that the reducer reads. Every field is optional and no enum is
//! closed (UNK-3). Each view names the schema definitions that it stands for, so that a test can
//! check its fields and `drift` can say which changes touch the reducer.

use std::marker::PhantomData;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::tolerant::{Members, Read, Text, members, present};
use crate::{RequestId, surface::FieldRead};

macro_rules! views {
    ($(
        $(#[$doc:meta])*
        $name:ident of $definitions:tt { $($field:ident: $type:ty = $wire:literal,)+ }
    )*) => {
        $(
            $(#[$doc])*
            #[derive(Default)]
            pub(crate) struct $name<'a> {
                $(pub $field: Option<$type>,)+
                /// A view of numbers alone borrows nothing.
                pub frame: PhantomData<&'a RawValue>,
            }

            impl<'a> Read<'a> for $name<'a> {
                const JSON_TYPE: Option<&'static str> = Some("object");

                fn read(raw: &'a RawValue) -> Option<Self> {
                    let mut view = Self::default();
                    // Through `dyn`, all views share one parser, which keeps the npm package small.
                    let keep: &mut dyn FnMut(&str, &'a RawValue) =
                        &mut |key, value| view.keep(key, value);
                    members(raw.get(), keep).ok()?;
                    Some(view)
                }
            }

            impl<'de: 'a, 'a> Deserialize<'de> for $name<'a> {
                fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
                    let mut view = Self::default();
                    json.deserialize_map(Members(|key: &str, value: &'de RawValue| {
                        view.keep(key, value)
                    }))?;
                    Ok(view)
                }
            }

            impl<'a> $name<'a> {
                /// Reads `raw`. If it is no object, every field is absent.
                #[allow(dead_code, reason = "some views are only ever fields of others")]
                pub fn of(raw: &'a RawValue) -> Self {
                    Self::read(raw).unwrap_or_default()
                }

                fn keep(&mut self, key: &str, value: &'a RawValue) {
                    match key {
                        $($wire => self.$field = Read::read(value),)+
                        _ => {}
                    }
                }
            }
        )*

        #[allow(clippy::extra_unused_lifetimes, reason = "the fields' types name it")]
        pub(crate) fn fields_read<'a>() -> Vec<FieldRead> {
            vec![$($(FieldRead {
                definitions: &$definitions,
                field: $wire,
                json_type: <$type as Read<'a>>::JSON_TYPE,
            },)+)*]
        }
    };
}

views! {
    Error of ["JSONRPCErrorError"] {
        code: i64 = "code",
        message: Text<'a> = "message",
    }

    Initialized of ["InitializeResponse"] {
        user_agent: Text<'a> = "userAgent",
    }

    /// The params of every notification that is about one thread.
    Notice of [
        "TurnStartedNotification", "TurnCompletedNotification", "ErrorNotification",
        "ItemStartedNotification", "ItemCompletedNotification", "AgentMessageDeltaNotification",
        "PlanDeltaNotification", "CommandExecutionOutputDeltaNotification",
        "FileChangeOutputDeltaNotification", "ReasoningSummaryTextDeltaNotification",
        "ReasoningTextDeltaNotification", "ServerRequestResolvedNotification",
        "ThreadClosedNotification", "ThreadArchivedNotification", "ThreadUnarchivedNotification",
        "ThreadNameUpdatedNotification", "ThreadTokenUsageUpdatedNotification",
        "TurnPlanUpdatedNotification", "TurnDiffUpdatedNotification"
    ] {
        thread: Text<'a> = "threadId",
        turn_id: Text<'a> = "turnId",
        turn: Turn<'a> = "turn",
        item_id: Text<'a> = "itemId",
        item: &'a RawValue = "item",
        delta: Text<'a> = "delta",
        summary_index: i64 = "summaryIndex",
        content_index: i64 = "contentIndex",
        started_at_ms: i64 = "startedAtMs",
        completed_at_ms: i64 = "completedAtMs",
        error: TurnError<'a> = "error",
        will_retry: bool = "willRetry",
        request: RequestId = "requestId",
        name: Text<'a> = "threadName",
        usage: Usage<'a> = "tokenUsage",
        plan: Vec<Step<'a>> = "plan",
        diff: Text<'a> = "diff",
    }

    Usage of ["ThreadTokenUsage"] {
        total: Tokens<'a> = "total",
    }

    Tokens of ["TokenUsageBreakdown"] {
        count: i64 = "totalTokens",
    }

    Step of ["TurnPlanStep"] {
        text: Text<'a> = "step",
        status: Text<'a> = "status",
    }

    /// The params of a request that waits on the user or on a tool.
    Question of [
        "CommandExecutionRequestApprovalParams", "FileChangeRequestApprovalParams",
        "PermissionsRequestApprovalParams", "ToolRequestUserInputParams",
        "McpServerElicitationRequestParams", "DynamicToolCallParams", "ExecCommandApprovalParams",
        "ApplyPatchApprovalParams"
    ] {
        thread: Text<'a> = "threadId",
        conversation: Text<'a> = "conversationId",
        turn: Text<'a> = "turnId",
        item: Text<'a> = "itemId",
        call: Text<'a> = "callId",
        command: &'a RawValue = "command",
        network: Network<'a> = "networkApprovalContext",
        file_changes: &'a RawValue = "fileChanges",
        permissions: Permissions<'a> = "permissions",
        questions: Vec<UserQuestion<'a>> = "questions",
        message: Text<'a> = "message",
        tool: Text<'a> = "tool",
    }

    UserQuestion of ["ToolRequestUserInputQuestion"] {
        question: Text<'a> = "question",
    }

    Permissions of ["RequestPermissionProfile"] {
        network: Network<'a> = "network",
        files: FileAccess<'a> = "fileSystem",
    }

    Network of ["AdditionalNetworkPermissions", "NetworkApprovalContext"] {
        enabled: bool = "enabled",
        host: Text<'a> = "host",
    }

    FileAccess of ["AdditionalFileSystemPermissions"] {
        read: Vec<Text<'a>> = "read",
        write: Vec<Text<'a>> = "write",
        entries: Vec<FileEntry<'a>> = "entries",
    }

    FileEntry of ["FileSystemSandboxEntry"] {
        access: Text<'a> = "access",
        place: Place<'a> = "path",
    }

    Place of ["FileSystemPath"] {
        path: Text<'a> = "path",
        pattern: Text<'a> = "pattern",
        special: SpecialPlace<'a> = "value",
    }

    SpecialPlace of ["FileSystemSpecialPath"] {
        kind: Text<'a> = "kind",
    }

    /// The client's answer to a [`Question`].
    Answer of [
        "CommandExecutionRequestApprovalResponse", "FileChangeRequestApprovalResponse",
        "PermissionsRequestApprovalResponse", "McpServerElicitationRequestResponse",
        "ExecCommandApprovalResponse", "ApplyPatchApprovalResponse"
    ] {
        decision: &'a RawValue = "decision",
        action: &'a RawValue = "action",
        permissions: &'a RawValue = "permissions",
    }

    /// The params of the client's requests.
    Call of [
        "TurnStartParams", "TurnSteerParams", "TurnInterruptParams", "ThreadResumeParams",
        "ThreadReadParams", "ThreadTurnsListParams", "ThreadResumeInitialTurnsPageParams",
        "ThreadItemsListParams", "ThreadRevertParams"
    ] {
        thread: Text<'a> = "threadId",
        turn: Text<'a> = "turnId",
        input: &'a RawValue = "input",
        client_id: Text<'a> = "clientUserMessageId",
        exclude_turns: bool = "excludeTurns",
        include_turns: bool = "includeTurns",
        cursor: Text<'a> = "cursor",
        sort_direction: Text<'a> = "sortDirection",
        first_page: &'a RawValue = "initialTurnsPage",
        before_turn: Text<'a> = "beforeTurnId",
    }

    /// Whatever carries a thread.
    WithThread of [
        "ThreadStartResponse", "ThreadResumeResponse", "ThreadForkResponse", "ThreadReadResponse",
        "ThreadRollbackResponse", "ThreadStartedNotification"
    ] {
        thread: Thread<'a> = "thread",
        first_page: TurnPage<'a> = "initialTurnsPage",
    }

    /// The result of a request that gives codex input.
    Accepted of ["TurnStartResponse", "TurnSteerResponse", "ReviewStartResponse"] {
        turn: Turn<'a> = "turn",
        turn_id: Text<'a> = "turnId",
        review_thread: Text<'a> = "reviewThreadId",
    }

    ThreadPage of ["ThreadListResponse"] {
        threads: Vec<Thread<'a>> = "data",
    }

    TurnPage of ["ThreadTurnsListResponse", "TurnsPage"] {
        turns: Vec<Turn<'a>> = "data",
    }

    ItemPage of ["ThreadItemsListResponse"] {
        entries: Vec<ItemEntry<'a>> = "data",
    }

    ItemEntry of ["ThreadItemEntry"] {
        turn: Text<'a> = "turnId",
        item: &'a RawValue = "item",
    }

    Thread of ["Thread"] {
        id: Text<'a> = "id",
        parent: Text<'a> = "parentThreadId",
        name: Text<'a> = "name",
        history_mode: Text<'a> = "historyMode",
        created_at: i64 = "createdAt",
        status: ThreadStatus<'a> = "status",
        turns: Vec<Turn<'a>> = "turns",
    }

    ThreadStatus of ["ThreadStatus"] {
        kind: Text<'a> = "type",
    }

    Turn of ["Turn"] {
        id: Text<'a> = "id",
        status: Text<'a> = "status",
        error: TurnError<'a> = "error",
        started_at: i64 = "startedAt",
        items: Vec<&'a RawValue> = "items",
    }

    TurnError of ["TurnError"] {
        message: Text<'a> = "message",
    }

    Item of ["ThreadItem"] {
        kind: Text<'a> = "type",
        id: Text<'a> = "id",
        status: Text<'a> = "status",
        started_at_ms: i64 = "startedAtMs",
        client_id: Text<'a> = "clientId",
        content: &'a RawValue = "content",
        text: Text<'a> = "text",
        summary: Vec<Text<'a>> = "summary",
        output: Text<'a> = "aggregatedOutput",
        review: Text<'a> = "review",
        prompt: Text<'a> = "prompt",
        tool: Text<'a> = "tool",
        receivers: Vec<Text<'a>> = "receiverThreadIds",
        agent_thread: Text<'a> = "agentThreadId",
        command: Text<'a> = "command",
        changes: Vec<FileChange<'a>> = "changes",
        query: Text<'a> = "query",
        action: SearchAction<'a> = "action",
        path: Text<'a> = "path",
        revised_prompt: Text<'a> = "revisedPrompt",
    }

    FileChange of ["FileUpdateChange"] {
        path: Text<'a> = "path",
        kind: ChangeKind<'a> = "kind",
    }

    ChangeKind of ["PatchChangeKind"] {
        moved_to: Text<'a> = "move_path",
    }

    SearchAction of ["WebSearchAction"] {
        url: Text<'a> = "url",
    }

    Input of ["UserInput"] {
        text: Text<'a> = "text",
    }
}

/// A notification about an item, with its params read in the same pass as its envelope.
#[derive(Deserialize)]
pub(crate) struct ItemNotification<'a> {
    pub method: &'a str,
    #[serde(borrow)]
    pub params: Notice<'a>,
    #[serde(default, borrow, deserialize_with = "present")]
    id: Option<&'a RawValue>,
}

impl<'a> ItemNotification<'a> {
    /// None for any other frame, and for one that is laid out otherwise than codex does it.
    pub fn of(bytes: &'a [u8]) -> Option<Self> {
        bytes.starts_with(br#"{"method":"item/"#).then_some(())?;
        serde_json::from_str(str::from_utf8(bytes).ok()?)
            .ok()
            .filter(|read: &Self| read.id.is_none())
    }
}
