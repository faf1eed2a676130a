// Generated from the Rust types by `UPDATE=1 cargo test the_types_are`. Do not edit.

/**
 * Everything that one client knows.
 */
export type Projection = { 
/**
 * One for each root thread, in the order they became known.
 */
sessions: Array<Session>, 
/**
 * What the reducer could not use.
 */
degraded: Array<Degraded>, };

/**
 * A root thread and all of its descendants. From [`Reducer::changes`](crate::Reducer::changes), it
 * holds only the rows that changed.
 */
export type Session = { 
/**
 * The root thread.
 */
thread: ThreadId, 
/**
 * The latest change: the cursor for the next read (CUR-1).
 */
version: Version, 
/**
 * A parent comes before its children.
 */
threads: Array<ThreadRow>, 
/**
 * In display order.
 */
turns: Array<TurnRow>, 
/**
 * In display order (MSG-2).
 */
messages: Array<MessageRow>, 
/**
 * In the order they were first asked.
 */
approvals: Array<ApprovalRow>, };

/**
 * A thread.
 */
export type ThreadRow = { 
/**
 * Codex's id.
 */
id: ThreadId, 
/**
 * The thread that spawned it; none for the root.
 */
parent: ThreadId | null, 
/**
 * The phase of its latest turn that is not rolled back.
 */
phase: Phase, 
/**
 * Its own latest `total.totalTokens`, if codex has given one (KID-9).
 */
tokens: number | null, 
/**
 * The name that somebody gave it.
 */
name: string | null, 
/**
 * Whether it is archived.
 */
archived: boolean, 
/**
 * Whether codex has unloaded it, so that it needs a resume before its next turn.
 */
closed: boolean, 
/**
 * The row's creation order.
 */
order: number, 
/**
 * The row's latest change.
 */
version: Version, };

/**
 * A turn. `thread` and `id` identify it together.
 */
export type TurnRow = { 
/**
 * Codex's id.
 */
id: TurnId, 
/**
 * Its thread.
 */
thread: ThreadId, 
/**
 * Where it stands.
 */
phase: Phase, 
/**
 * The message of the error that failed it.
 */
error: string | null, 
/**
 * Whether a rollback removed it from codex's history (MSG-6).
 */
rolledBack: boolean, 
/**
 * The steps of its latest plan (TURN-14).
 */
plan: Array<Step>, 
/**
 * All that it has changed in files, as one unified diff.
 */
diff: string | null, 
/**
 * The first key of display order.
 */
occurredAtMs: number, 
/**
 * The row's creation order, and the second key of display order.
 */
order: number, 
/**
 * The row's latest change.
 */
version: Version, };

/**
 * An item of any kind, or input that is not an item yet.
 */
export type MessageRow = { 
/**
 * The row's identity (MSG-1).
 */
id: MessageId, 
/**
 * Its thread.
 */
thread: ThreadId, 
/**
 * The child that it belongs to; none for the main agent (KID-2).
 */
ownerThreadId: ThreadId | null, 
/**
 * Its turn; none for input that no turn has taken.
 */
turn: TurnId | null, 
/**
 * Codex's id for the item; none if it has only had a position (`item-N`), or no echo.
 */
item: ItemId | null, 
/**
 * The `clientUserMessageId` of a user's message.
 */
clientId: ClientMessageId | null, 
/**
 * Codex's item type, known or not.
 */
kind: string, 
/**
 * Where it stands.
 */
status: Status, 
/**
 * What to show: a message's text, a command's output, a reasoning summary.
 */
text: string, 
/**
 * What a tool's row is about: its command, each of its files, its tool or its query (APR-11).
 */
subject: Array<string>, 
/**
 * The item's other members, as codex sent them.
 */
detail: { [key in string]: JsonValue }, 
/**
 * The first key of display order.
 */
occurredAtMs: number, 
/**
 * The row's creation order, and the second key of display order.
 */
order: number, 
/**
 * The row's latest change.
 */
version: Version, };

/**
 * A request of the server that waits on the user or on a tool.
 */
export type ApprovalRow = { 
/**
 * The row's identity.
 */
id: ApprovalId, 
/**
 * Its thread.
 */
thread: ThreadId, 
/**
 * Its turn, if the request names one.
 */
turn: TurnId | null, 
/**
 * The item or call that it is about, which need not have a row.
 */
item: ItemId | null, 
/**
 * The request's method.
 */
method: string, 
/**
 * The request's JSON-RPC id. Each process counts from 0, so this is no identity.
 */
requestId: RequestId, 
/**
 * Where it stands.
 */
state: ApprovalState, 
/**
 * What this client answered; none if it did not, whatever another client did (APR-2).
 */
decision: string | null, 
/**
 * Whether the request died with its server, so that only a new turn can ask again (APR-6).
 */
redrivable: boolean, 
/**
 * What it asks about: the command, or each file, question or permission (APR-11).
 */
subject: Array<string>, 
/**
 * The request's params.
 */
detail: JsonValue, 
/**
 * The row's creation order.
 */
order: number, 
/**
 * The row's latest change.
 */
version: Version, };

/**
 * A count of frames or values that the reducer could not use.
 */
export type Degraded = { 
/**
 * Why not.
 */
reason: Reason, 
/**
 * The frame's method. None if it had none, or if there were too many names to keep.
 */
method: string | null, 
/**
 * The unknown item type or turn status.
 */
value?: string, 
/**
 * How many times.
 */
count: number, };

/**
 * Where a turn stands (TURN-1). A thread has the phase of its latest turn.
 */
export type Phase = "idle" | "running" | "compacting" | "interrupting" | "completed" | "failed" | "canceled";

/**
 * Where a message stands.
 */
export type Status = "inProgress" | "completed" | "failed" | "declined" | "unfinished" | "undelivered";

/**
 * One step of a turn's plan.
 */
export type Step = { 
/**
 * What is to be done.
 */
text: string, 
/**
 * Codex's word, known or not: `pending`, `inProgress` or `completed`.
 */
status: string, };

/**
 * Where an approval stands (APR-1).
 */
export type ApprovalState = "pending" | "resolved" | "interrupted";

/**
 * Why something is degraded.
 */
export type Reason = "unknownMethod" | "unhandledRequest" | "unknownValue" | "malformed" | "foreignThread" | "gap";

/**
 * What to answer. Each becomes the reply shape of the request's own method.
 */
export type Decision = "accept" | "decline" | "cancel" | { "result": JsonValue };

/**
 * The `error` of a response.
 */
export type RpcError = { 
/**
 * 0 if the response had none.
 */
code: number, 
/**
 * Empty if the response had none.
 */
message: string, };

/**
 * Codex's id for a thread.
 */
export type ThreadId = string;

/**
 * Codex's id for a turn. Unique within a thread only: a fork copies its source's turns.
 */
export type TurnId = string;

/**
 * Codex's id for an item. Unique within a turn only.
 */
export type ItemId = string;

/**
 * The id of a row in `messages` (MSG-1).
 */
export type MessageId = string;

/**
 * The id of a row in `approvals` (APR-1).
 */
export type ApprovalId = string;

/**
 * The `clientUserMessageId` that a client gives its input.
 */
export type ClientMessageId = string;

/**
 * A JSON-RPC id of any JSON type. `0` and `"0"` differ (APR-7).
 *
 * It displays as JSON, ready to be put in a reply.
 */
export type RequestId = number | string;

/**
 * A position in one session's sequence of changes (CUR-1). `Version(0)` is before the first.
 */
export type Version = number;

export type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]: JsonValue } | null;

/**
 * All that the wrapper asks for, but for feeding.
 */
export type Order = { "prefix": string } | "open" | { "end": { exited: boolean, } } | "endRecording" | { "watch": string } | "roots" | "projection" | { "changes": { thread: ThreadId, after: Version, } } | { "queued": { thread: ThreadId, } } | { "initialize": { name: string, version: string, } } | "initialized" | { "send": { thread: ThreadId, text: string, } } | { "sendWith": { thread: ThreadId, params: JsonValue, } } | { "steer": { thread: ThreadId, text: string, } } | { "interrupt": { thread: ThreadId, } } | { "compact": { thread: ThreadId, } } | { "resume": { thread: ThreadId, } } | { "list": { cursor: string | null, } } | { "archive": { thread: ThreadId, } } | { "fork": { thread: ThreadId, } } | { "undo": { thread: ThreadId, } } | { "review": { thread: ThreadId, instructions: string, } } | { "queue": { thread: ThreadId, text: string, } } | { "answer": { thread: ThreadId, id: ApprovalId, decision: Decision, } } | { "redrive": { thread: ThreadId, id: ApprovalId, } } | { "request": { method: string, params: JsonValue, unchecked: boolean, } };

export type Reply = { 
/**
 * Whether any row did, or what is queued.
 */
changed: boolean, notices: Array<Notice>, 
/**
 * What was read, or the id of a request that was built.
 */
value: unknown, error: string | null, };

export type Notice = { "type": "write", frame: string, } | { "type": "send", frame: string, afterMs: number, } | { "type": "resolved", id: RequestId, result: string, } | { "type": "rejected", id: RequestId, error: RpcError | null, } | { "type": "notified", method: string, frame: string, } | { "type": "asked", row: ApprovalRow, } | { "type": "turnEnded", row: TurnRow, } | { "type": "degraded", row: Degraded, };
