// For each bug, the frame that sets it off in its case of switches.ts. A report must open there.

import assert from "node:assert/strict";
import type { bugs } from "../../drivers/app/switches.ts";
import type { Case } from "./check.ts";

const COMPLETED = "turn/completed (completed)";
const FAILED = "turn/completed (failed)";
const INTERRUPTED = "turn/completed (interrupted)";
const BREAK = "the end of the connection";
const ERROR = "an error notification";
/** The app stops a turn that it gives up on. */
const STOP = "the client's turn/interrupt";
const RESUMED = "the result of thread/resume";
const PAGE = "the result of thread/turns/list";
const MESSAGE = "item/completed (agentMessage)";
const MESSAGE_START = "item/started (agentMessage)";
const DELTA = "item/agentMessage/delta";
const ECHO = "item/started (userMessage)";
const TOKENS = "thread/tokenUsage/updated";
const APPROVAL = "item/commandExecution/requestApproval";
const COMPACTED = "item/completed (contextCompaction)";
const PLAN = "turn/plan/updated";
const FILE_APPROVAL = "item/fileChange/requestApproval";
const COMMAND = "item/completed (commandExecution)";
const LISTED = "the result of thread/list";
const UNDONE = "the result of thread/rollback";
const FAILURE = /^(an error notification|turn\/completed \(failed\))$/;
const TOOL = /^item\/(started|completed) \((commandExecution|fileChange|webSearch|mcpToolCall)\)$/;
const DECLARATION = /item\/(started|completed) \((collabAgentToolCall|subAgentActivity)\)$/;
/** Where the bug is set off by a text, and any of the frames that bring it will do. */
const TEXT = /^item\/(agentMessage\/delta|completed \(agentMessage\))$/;
const answerTo = (method: string): string => `the client's answer to ${method}`;

export const frames: Record<keyof typeof bugs, string | RegExp> = {
  "never-idle": COMPLETED,
  "spinner-stays-on-failure": FAILED,
  "spinner-stays-on-stop": INTERRUPTED,
  "waits-for-open-items": COMPLETED,
  "waits-for-stop-response": /^turn\/completed/,
  "stop-is-final": /^(the (result|refusal) of|the client's) turn\/interrupt$/,
  "ends-at-failed-command": "item/completed (commandExecution)",
  "failure-is-success": FAILED,
  "foreign-stop-is-success": INTERRUPTED,
  "ends-at-idle": "thread/status/changed (idle)",
  "ends-at-error": ERROR,
  "ends-at-last-retry": ERROR,
  "ends-at-final-answer": MESSAGE,
  "resolved-is-end": "serverRequest/resolved",
  "spinner-survives-death": BREAK,
  "death-is-success": BREAK,
  "outcome-survives-death": BREAK,
  "history-ends-no-turn": RESUMED,
  "calls-survive-death": BREAK,
  // It is the order of these two that sets it off.
  "deaf-until-response": /^(turn\/completed \(completed\)|the result of turn\/start)$/,
  "turn-from-response": "the result of turn/start",
  "ignores-unasked-turns": "turn/started",
  "strangers-are-own": /^another thread's (turn|item)\//,
  // The last before the silence.
  "no-deadline": /^item\/completed/,
  "deadline-counts-cards": STOP,
  "deadline-from-send": STOP,
  "ends-at-compaction": COMPACTED,
  "waits-for-compacted": COMPACTED,
  "compaction-is-not-busy": /thread\/compact\/start$|^turn\/started$/,
  "compaction-ends-at-response": /^(the result of thread\/compact\/start|turn\/started)$/,
  "compaction-clears-transcript": COMPACTED,
  "appends-completed-text": MESSAGE,
  "only-deltas": MESSAGE,
  "keeps-streamed-text": MESSAGE,
  "reasoning-is-reply": /^item\/reasoning\/\w+Delta$/,
  "joins-attempts": MESSAGE_START,
  "history-by-item-id": RESUMED,
  "history-drops-equal-texts": RESUMED,
  "history-ignored": RESUMED,
  "first-page-only": PAGE,
  "summary-pages": PAGE,
  "echo-doubles": ECHO,
  "steer-echo-doubles": ECHO,
  "cuts-the-prompt": "the client's turn/start",
  "refused-input-vanishes": "the refusal of turn/steer",
  "syncs-by-time": /^item\/(started|completed) \(agentMessage\)$/,
  "sorts-by-time": /^item\/(started|completed) \(agentMessage\)$/,
  "chats-share-frames": /^item\/(started|completed) \((user|agent)Message\)$/,
  "commentary-is-reply": MESSAGE,
  "first-message-is-reply": MESSAGE,
  "history-has-no-phases": RESUMED,
  "drops-plans": "item/completed (plan)",
  "sums-tokens": TOKENS,
  "shows-last-tokens": TOKENS,
  "shows-input-tokens": TOKENS,
  "takes-child-tokens": `a child's ${TOKENS}`,
  "child-text-in-parent": /^a child's item\/(agentMessage\/delta|\w+ \((user|agent)Message\))$/,
  "child-ends-parent": `a child's ${COMPLETED}`,
  "drops-early-child-frames": /^a child's (item\/|turn\/)/,
  "declared-is-running": DECLARATION,
  "no-grandchildren": new RegExp(`^a child's ${DECLARATION.source}`),
  "parent-is-own-child": new RegExp(`^a child's ${DECLARATION.source}`),
  "ignores-resolved": "serverRequest/resolved",
  "resent-card-doubles": APPROVAL,
  "no-child-resume": RESUMED,
  "card-survives-death": BREAK,
  "answers-dead-id": /^the client's answer/,
  "decline-accepts": answerTo(APPROVAL),
  "decline-grants": answerTo("item/permissions/requestApproval"),
  "answers-by-position": answerTo("item/tool/requestUserInput"),
  "ids-are-numbers": /^the client's answer/,
  "one-answer-shape": answerTo("item/permissions/requestApproval"),
  "card-closes-only-on-answer": /^(serverRequest\/resolved|turn\/completed \(interrupted\))$/,
  "drops-child-cards": `a child's ${APPROVAL}`,
  "chats-share-cards": APPROVAL,
  "new-card-replaces-old": /requestApproval$/,
  "approves-unasked": answerTo(APPROVAL),
  "id-zero-is-no-id": APPROVAL,
  "dies-on-unknown-notification": "future/thing",
  "approves-unknown-requests": /^the client's answer to /,
  "ignores-unknown-requests": "attestation/generate",
  "dies-on-unknown-item": "item/started (hologram)",
  "dies-on-unknown-error": FAILURE,
  "activity-is-reply": /\(subAgentActivity\)$/,
  // Each of these has an unknown field, and the session does not show which one the app dies of.
  "dies-on-unknown-field": /^the result of turn\/start$|\(agentMessage\)$/,
  "dies-on-unknown-value": /^item\/(started|completed) \(agentMessage\)$/,
  "dies-on-odd-decisions": APPROVAL,
  "dies-on-partial-limits": "account/rateLimits/updated",
  "splits-at-u2028": TEXT,
  "decodes-each-read": TEXT,
  "short-lines-only": TEXT,
  // The first frame that it loses is the one that it waits for.
  "one-frame-a-read": /^the result of /,
  "exit-before-reading": COMPLETED,
  "bounded-queue": APPROVAL,
  "one-id-space": APPROVAL,
  "stderr-undrained": "the server's stderr",
  "refusal-hangs": "the refusal of turn/start",
  "resume-loops": "the client's thread/resume",
  "dies-on-other-lines": "a line that is no frame",
  // No frame sets it off. The user closes the app in the middle of a message.
  "leaves-server": DELTA,
  "no-initialize": "the client's thread/start",
  "retries-twice": "the client's turn/start",
  "resends-after-death": "the client's turn/start",
  "no-resume": "the client's turn/start",
  "new-thread-after-death": "the client's turn/start",
  "aims-at-returned-turn": "the client's turn/interrupt",
  "aims-at-first-turn": "the client's turn/interrupt",
  "aims-at-latest-turn": /^the client's turn\/(steer|interrupt)$/,
  "always-error": COMPLETED,
  "counts-retries": ERROR,
  "start-failure-hangs": BREAK,
  "deadline-from-retry": STOP,
  "no-deadline-on-resume": "the client's thread/resume",
  "stops-quiet-turn": STOP,
  "spins-after-death": BREAK,
  "dead-after-turn-dies": BREAK,
  // The last before the silence, or what came of the stop at the deadline.
  "dead-after-deadline": /^(item\/|turn\/completed|the result of turn\/interrupt)/,
  "abandons-silent-turn": /^(item\/|turn\/completed|the result of turn\/start)/,
  "waits-for-compaction-item": "item/started (contextCompaction)",
  "runs-attempts-together": /^item\/(started|completed) \(agentMessage\)$/,
  "repeats-first-delta": MESSAGE,
  "sends-first-line": "the client's turn/start",
  "sends-an-object": "the client's turn/start",
  // An app may put a steer off until its turn ends, so only there is it lost.
  "drops-steer": COMPLETED,
  "runs-messages-together": /^item\/(started|completed) \(agentMessage\)$/,
  "escapes-twice": TEXT,
  "escapes-the-prompt": /^item\/(started|completed) \(userMessage\)$/,
  "loses-line-ends": TEXT,
  "accept-is-for-session": answerTo(APPROVAL),
  "accept-amends-policy": answerTo(APPROVAL),
  "decline-is-cancel": answerTo(APPROVAL),
  "grants-everything": answerTo("item/permissions/requestApproval"),
  "grants-for-session": answerTo("item/permissions/requestApproval"),
  "unknown-card-answers-nothing": "item/teleport/requestApproval",
  "refuses-others-requests": answerTo(APPROVAL),
  "needs-codex-home": "the result of initialize",
  "needs-session-id": "the result of thread/start",
  "needs-turn-times": "the result of turn/start",
  "needs-service-tiers": "the result of model/list",
  "rejects-new-settings": "the result of account/read",
  "cuts-text-early": TEXT,
  "refused-request-loops": "the client's account/rateLimits/read",
  "closes-only-stdin": /^(item\/agentMessage\/delta|the end of the connection)$/,
  // The greeting of the server that is one too many.
  "leaks-title-servers": "the client's initialize",
  "keeps-old-server": "the client's initialize",
  "error-has-no-reason": FAILURE,
  "error-stays": COMPLETED,
  "retry-is-an-error": COMPLETED,
  "history-has-no-errors": RESUMED,
  "plans-add-up": PLAN,
  "started-step-is-done": PLAN,
  "old-plan-stays": "turn/started",
  "takes-child-plan": `a child's ${PLAN}`,
  "file-card-names-nothing": FILE_APPROVAL,
  "card-names-first-change": FILE_APPROVAL,
  "cards-name-nothing": APPROVAL,
  "row-for-start-and-end": COMMAND,
  "tools-keyed-by-text": /^item\/(started|completed) \(commandExecution\)$/,
  "newest-tool-first": TOOL,
  "names-first-file": "item/completed (fileChange)",
  "drops-mcp-calls": "item/completed (mcpToolCall)",
  "history-doubles-tools": RESUMED,
  "history-has-no-tools": RESUMED,
  "child-tools-in-parent": /^a child's item\/(started|completed) \((webSearch|fileChange)\)$/,
  "tool-spins-after-stop": INTERRUPTED,
  "tool-survives-death": BREAK,
  "stopped-tool-is-done": /^(turn\/completed \(interrupted\)|item\/completed \(fileChange\))$/,
  "failed-tool-is-done": "item/completed (mcpToolCall)",
  "declined-tool-is-done": COMMAND,
  "late-end-is-ignored": COMMAND,
  "history-ends-no-tool": RESUMED,
  "appends-whole-output": COMMAND,
  "output-only-from-deltas": COMMAND,
  "reload-leaves-old-server": "the client's thread/resume",
  // It is the one that codex refused.
  "remembers-the-lock": "the client's thread/resume",
  "reload-loses-cards": APPROVAL,
  "ignores-thread-closed": "the client's turn/start",
  "never-subscribes-again": "the client's turn/start",
  // No frame sets these two off. The report opens on the last before the user acts.
  "archives-only-locally": COMPLETED,
  "undoes-only-locally": COMPLETED,
  "archives-latest-chat": "the client's thread/archive",
  "list-keeps-archived": LISTED,
  "list-adds-up": LISTED,
  "fork-keeps-the-id": /^(the result of thread\/fork|the client's turn\/start)$/,
  "fork-starts-empty": "the result of thread/fork",
  "fork-shares-rows": /^item\/(started|completed) \((user|agent)Message\)$/,
  "undoes-two-turns": "the client's thread/rollback",
  "undo-keeps-rows": UNDONE,
  "undo-keeps-prompt": UNDONE,
  "undo-keeps-error": UNDONE,
  "undo-keeps-tools": UNDONE,
  "review-drops-instructions": "the client's review/start",
  "review-stands-twice": /^item\/(started|completed) \((agentMessage|exitedReviewMode)\)$/,
  "waits-for-reviewers-turn": COMPLETED,
  "queue-steers": "the client's turn/steer",
  "queue-is-a-stack": "the client's turn/start",
  "queue-holds-one": /^(the client's turn\/start|turn\/completed \(completed\))$/,
};

export function assertOpensOnItsFrame(bug: string, { focus }: Case): void {
  const wanted = frames[bug as keyof typeof bugs];
  if (typeof wanted === "string") assert.equal(focus?.frame, wanted);
  else assert.match(focus?.frame ?? "", wanted);
}
