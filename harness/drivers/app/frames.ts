// Applies codex's requests and notifications to the threads and the cards.

import { type Cards, isUnknown } from "./cards.ts";
import type { Frame, Item, Params } from "./protocol.ts";
import { on } from "./switches.ts";
import { Thread } from "./thread.ts";

const MOST_RETRIES = 5;

export class Frames {
  /** Every thread that has been heard of. A child may speak before its parent declares it. */
  threads = new Map<string, Thread>();
  /** The roots that the user has open. */
  roots = new Set<Thread>();
  latestTurn?: string;
  #cards: Cards;

  constructor(cards: Cards) {
    this.#cards = cards;
  }

  thread(id: string): Thread {
    const thread = this.threads.get(id) ?? Object.assign(new Thread(), { id });
    this.threads.set(id, thread);
    return thread;
  }

  apply(frame: Frame): void {
    const { id, method, params = {} } = frame;
    if (method === undefined) return;
    const isOthers = id !== undefined && params.threadId && !this.roots.has(this.thread(params.threadId).root);
    if (isOthers && on("refuses-others-requests")) return this.#cards.refuse(frame);
    if (on("id-zero-is-no-id") ? id : id !== undefined) return this.#cards.take(frame);
    if (on("dies-on-unknown-notification") && !/^(thread|turn|item(?!.*(patchUpdated|terminalInteraction))|account|remoteControl|serverRequest|error|\w*[wW]arning|deprecation)/.test(method)) throw new Error(`unknown ${method}`);
    if (on("dies-on-partial-limits") && params.rateLimits && !("primary" in params.rateLimits)) throw new Error("no primary limit");
    if (method === "serverRequest/resolved" && !on("ignores-resolved")) this.#cards.drop((card) => card.id === params.requestId);
    if (!params.threadId) return;
    if (on("drops-early-child-frames") && !this.roots.has(this.thread(params.threadId).root)) return;
    const thread = this.thread(params.threadId);
    this.#notify(method, params, thread);
    if (thread.parent && params.item && on("child-tools-in-parent")) thread.root.tools.take(params.turnId, params.item, method === "item/completed");
    for (const other of this.#mixedUp(method, thread)) this.#notify(method, params, other);
  }

  /** The threads that a bug gives this thread's frame to as well. */
  #mixedUp(method: string, thread: Thread): Thread[] {
    if (thread.parent) {
      const isTaken = method.startsWith("item/") ? on("child-text-in-parent") : method === "turn/completed" ? on("child-ends-parent") : method.includes("tokenUsage") && on("takes-child-tokens");
      return isTaken || (method === "turn/plan/updated" && on("takes-child-plan")) ? [thread.root] : [];
    }
    const isShared = this.roots.has(thread) ? on("chats-share-frames") && method.startsWith("item/") : on("strangers-are-own");
    return isShared ? [...this.roots].filter((root) => root !== thread) : [];
  }

  #notify(method: string, params: Params, thread: Thread): void {
    const { turn, item, error, tokenUsage } = params;
    if (method === "serverRequest/resolved" && on("resolved-is-end")) thread.end("completed");
    if (params.willRetry === false) thread.doomed = params.turnId;
    if (params.willRetry) thread.retryNotice = error?.message;
    if (params.willRetry && ++thread.retries > MOST_RETRIES && on("counts-retries")) thread.end("failed");
    if (method === "turn/started" && turn) {
      this.latestTurn = turn.id;
      const isIgnored = !thread.parent && !thread.isWaiting && (on("ignores-unasked-turns") || on("compaction-is-not-busy") || on("compaction-ends-at-response"));
      if (!isIgnored) thread.begin(turn.id);
    } else if (method === "turn/completed" && turn) {
      thread.complete(turn);
      this.#cards.drop((card) => card.params?.threadId === thread.id && !isUnknown(card));
    } else if (/^item\/reasoning\/.*Delta/.test(method) && on("reasoning-is-reply")) {
      thread.thoughts += params.delta ?? "";
    } else if (method === "turn/plan/updated" && on("activity-is-reply")) {
      thread.thoughts = JSON.stringify(params);
    } else if (method === "turn/plan/updated") {
      const steps = (params.plan ?? []).map(({ step, status }) => ({ text: step, done: on("started-step-is-done") ? status !== "pending" : status === "completed" }));
      thread.steps = on("plans-add-up") ? [...thread.steps, ...steps] : steps;
    } else if (method === "item/commandExecution/outputDelta") {
      thread.tools.stream(params);
    } else if (method === "item/agentMessage/delta") {
      thread.stream(params);
    } else if ((method === "item/started" || method === "item/completed") && item) {
      thread.take(params, item, method === "item/completed");
      this.#takeItem(item, thread, method === "item/completed");
    } else if (method === "thread/tokenUsage/updated" && tokenUsage) {
      const usage = tokenUsage[on("shows-last-tokens") ? "last" : "total"];
      thread.tokens = usage[on("shows-input-tokens") ? "inputTokens" : "totalTokens"] + (on("sums-tokens") ? (thread.tokens ?? 0) : 0);
    } else if (method === "error" && (on("ends-at-error") || (on("ends-at-last-retry") && error?.message.includes("5/5")))) {
      thread.end("failed");
    } else if (method === "thread/status/changed" && on("ends-at-idle") && params.status?.type === "idle" && thread.turn) {
      thread.end("completed");
    }
  }

  #takeItem(item: Item, thread: Thread, isWhole: boolean): void {
    if (on("dies-on-unknown-item") && !/Message|reasoning|command|file|Call|Activity|context|plan|Review/.test(item.type)) throw new Error(`unknown ${item.type}`);
    if (on("activity-is-reply") && item.type === "subAgentActivity") thread.thoughts = JSON.stringify(item);
    if (on("ends-at-failed-command") && (item.status === "failed" || item.status === "declined")) thread.end("failed");
    const isCompacted = isWhole && item.type === "contextCompaction";
    if (item.type === "contextCompaction") thread.isCompacting = !isWhole;
    if (isCompacted && on("waits-for-compacted")) thread.isWaiting = true;
    if (isCompacted && on("compaction-clears-transcript")) thread.rows = thread.rows.filter((row) => row.role === "user");
    if ((isCompacted && on("ends-at-compaction")) || (isWhole && item.phase === "final_answer" && on("ends-at-final-answer"))) thread.end("completed");

    const named = item.tool === "spawnAgent" ? (item.receiverThreadIds ?? []) : item.agentThreadId ? [item.agentThreadId] : [];
    for (const child of named.map((id) => this.thread(id)).filter((child) => !child.parent)) {
      if (!this.roots.has(child) && child !== thread.root) child.parent = thread;
      if (on("declared-is-running")) child.turn ??= "first";
      if (child.parent || on("parent-is-own-child")) thread.children.push(child);
    }
  }
}
