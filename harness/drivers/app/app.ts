// A chat app without its screen: what its buttons do.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Cards, isUnknown } from "./cards.ts";
import { Connection, Refusal } from "./connection.ts";
import { Deadline } from "./deadline.ts";
import { Frames } from "./frames.ts";
import { type Call, HISTORY_PARAMS, historyAfter, read } from "./history.ts";
import type { Frame, Result } from "./protocol.ts";
import { on } from "./switches.ts";
import { type Outcome, type Row, Thread } from "./thread.ts";

const QUIET_MS = 1500;

export class App {
  #chats = new Map<string, Thread>();
  #cards = new Cards((frame) => this.#connection?.send(frame));
  #frames = new Frames(this.#cards);
  #connection?: Connection;
  /** For each chat, its start or resume on this connection. */
  #loads = new Map<Thread, Promise<void>>();
  #returned = new Map<Thread, string>();
  #dead: Frame[] = [];
  #deadline = new Deadline(() => this.#giveUp());
  #quiet?: NodeJS.Timeout;
  /** Until the user reconnects. */
  #isLost = false;
  /** What a bug leaves the app in, for good. */
  #isDead = false;
  #isClosing = false;
  readonly call: Call = async (method, params) => {
    const connection = this.#connect();
    await connection.ready;
    return connection.call(method, params);
  };

  #spare = on("starts-thread-early") ? this.call("thread/start", {}) : undefined;

  constructor() {
    this.#spare?.catch(() => undefined);
  }

  chat(name: string): Thread {
    const thread = this.#chats.get(name) ?? new Thread();
    this.#chats.set(name, thread);
    this.#frames.roots.add(thread);
    return thread;
  }

  /** Any that has been heard of. */
  thread(id = ""): Thread {
    return this.#frames.thread(id);
  }

  cardsOf(chat: Thread): Frame[] {
    if (on("chats-share-cards")) return this.#cards.open;
    const threads = [chat, ...(on("drops-child-cards") ? [] : chat.descendants)];
    const own = this.#cards.open.filter((card) => isUnknown(card) || threads.some((thread) => thread.id === card.params?.threadId));
    return on("newest-card-first") ? own.toReversed() : own;
  }

  send(chat: Thread, text: string): void {
    if (this.#isDead || (this.#isLost && on("needs-reconnect"))) throw new Error("there is no connection");
    if (this.#isLost && on("spins-after-death")) return void (chat.isWaiting = true);
    if (on("leaks-title-servers")) new Connection(() => undefined, () => undefined);
    const isFirst = !chat.id;
    void this.#submit(chat, this.#type(chat, text)).then(() => (isFirst && on("asks-for-titles") ? this.#askForTitle(text) : undefined));
  }

  steer(chat: Thread, text: string): void {
    const row = Object.assign(this.#type(chat, text), { isSteer: true });
    if (on("drops-steer")) return;
    if (on("puts-off-actions") && chat.isBusy) return void chat.putOff.push(() => void this.#submit(chat, row));
    const input = [{ type: "text", text }];
    const call = on("steers-by-start") || on("aims-at-returned-turn") ? this.call("turn/start", { threadId: chat.id, input }) : this.call("turn/steer", { threadId: chat.id, input, expectedTurnId: this.#aim(chat) });
    call.then(
      ({ turn }) => turn && this.#returned.set(chat, turn.id),
      (error: unknown) => (error instanceof Refusal && !chat.isBusy && !on("never-resends") && !on("refused-input-vanishes") ? this.#submit(chat, row) : this.#refused(chat, row)),
    );
  }

  interrupt(chat: Thread): void {
    const card = this.#cards.open.find((card) => card.params?.threadId === chat.id && card.method?.includes("commandExecution"));
    chat.isStopping = true;
    if (on("stop-is-final")) setImmediate(() => chat.end("interrupted"));
    for (const child of chat.descendants.filter((child) => child.turn && on("stops-children-too"))) {
      this.call("turn/interrupt", { threadId: child.id, turnId: child.turn }).catch(() => undefined);
    }
    if (card && on("stops-by-cancel")) return this.#cards.reply(card, { decision: "cancel" });
    this.call("turn/interrupt", { threadId: chat.id, turnId: this.#aim(chat) }).then(
      () => on("waits-for-stop-response") && chat.end("interrupted"),
      () => (chat.isStopping = false),
    );
  }

  compact(chat: Thread): void {
    if (on("puts-off-actions") && chat.isBusy) return void chat.putOff.push(() => this.compact(chat));
    chat.isWaiting = !on("compaction-is-not-busy");
    this.#arm("other");
    this.load(chat)
      .then(() => this.call("thread/compact/start", { threadId: chat.id }))
      .then(() => on("compaction-ends-at-response") && (chat.isWaiting = false))
      .catch((error: unknown) => this.fail(chat, error));
  }

  answer(chat: Thread, isYes: boolean, card = this.cardsOf(chat).at(0)): void {
    if (!card) throw new Error("there is no card");
    const isQuestion = !card.method?.endsWith("requestApproval");
    if (on("questions-have-no-decline") && isQuestion && !isYes) throw new Error("the form has no such button");
    this.#cards.answer(card, isYes);
    this.#arm("other");
  }

  open(chat: Thread, id: string): void {
    this.#adopt(chat, id);
    this.load(chat).catch((error: unknown) => this.fail(chat, error));
  }

  async reload(chat: Thread): Promise<void> {
    const isAtRest = [...this.#frames.threads.values()].every((thread) => !thread.isBusy);
    const old = this.#connection;
    if (on("reload-restarts-server") && (isAtRest || on("reload-stops-the-turn"))) await old?.end();
    else if (on("reload-stops-the-turn") && chat.turn) this.interrupt(chat);
    if (on("reload-leaves-old-server")) [this.#connection, this.#loads] = [undefined, new Map<Thread, Promise<void>>()];
    if (on("reload-starts-afresh")) chat.clear();
    if (on("reload-loses-cards")) this.#cards.ignored.push(...this.#cards.open.splice(0));
    if (!on("remembers-the-lock") || chat.outcome !== "error") this.#loads.delete(chat);
    await this.load(chat);
  }

  /** The message waits in the app, unless it is to go to codex's own queue and codex has one. */
  queue(chat: Thread, text: string): void {
    if (on("queue-steers")) return this.steer(chat, text);
    const hold = (): void => void chat.putOff[on("queue-is-a-stack") ? "unshift" : "push"](() => void this.#submit(chat, this.#type(chat, text)));
    if (on("queue-holds-one")) chat.putOff.length = 0;
    if (!on("queues-in-codex")) return hold();
    this.call("thread/queue/add", { threadId: chat.id, clientUserMessageId: randomUUID(), input: [{ type: "text", text }] }).catch(hold);
  }

  reconnect(): void {
    this.#isLost = false;
    if (on("keeps-old-server")) return this.#reconnectTwice();
    if (!this.#connection?.isOpen) this.#restore();
  }

  /** Once by itself and once for its user, with no end to the first. */
  #reconnectTwice(): void {
    this.#restore();
    void Promise.allSettled(this.#loads.values()).then(() => {
      this.#connection = undefined;
      this.#loads.clear();
      this.#restore();
    });
  }

  #restore(): void {
    void this.#connect().ready.then(() => this.#dead.splice(0).forEach((card) => this.#cards.answer(card, false)), () => undefined);
    for (const chat of [...this.#chats.values()].filter((chat) => chat.id)) {
      const isAtRest = [chat, ...chat.descendants].every((thread) => !thread.isBusy);
      const lost = on("resends-after-death") && chat.outcome === "error" ? chat.rows.findLast((row) => row.role === "user") : undefined;
      if (lost) void this.#submit(chat, lost);
      else if (on("new-thread-after-death")) chat.id = "";
      else if (isAtRest && on("resumes-when-it-must")) read(this.call, chat.id).then((turns) => (turns.at(-1)?.status === "inProgress" ? this.load(chat) : chat.merge(turns))).catch(() => undefined);
      else this.load(chat).catch((error: unknown) => error instanceof Refusal && this.fail(chat, error));
    }
  }

  close(): void {
    this.#isClosing = true;
    this.#deadline.stop();
    clearTimeout(this.#quiet);
    this.#connection?.close();
  }

  #type(chat: Thread, text: string): Row {
    const row: Row = { role: "user", text, isWhole: true };
    if (!on("input-at-echo")) chat.rows.push(row);
    return row;
  }

  async #submit(chat: Thread, row: Row): Promise<void> {
    chat.isWaiting = true;
    this.#arm("send");
    let isLoaded = false;
    try {
      await this.load(chat);
      isLoaded = true;
      const text = promptOf(row);
      const start = (): Promise<Result> => this.call("turn/start", { threadId: chat.id, input: [{ type: "text", text }], approvalPolicy: chat.approvalPolicy });
      const { turn } = await start().catch(async (error: unknown) => {
        if (!on("resumes-at-refusal") || !String(error).includes("not found")) throw error;
        await this.#resume(chat);
        return start();
      });
      if (turn && on("turn-from-response")) chat.turn = turn.id;
    } catch (error) {
      if (error instanceof Refusal && on("refusal-hangs")) return;
      if (on("keeps-unsent-input") && !isLoaded) chat.rows = chat.rows.filter((other) => other !== row);
      else if (error instanceof Refusal) this.#refused(chat, row);
      if (chat.isWaiting) this.fail(chat, error);
    }
  }

  #refused(chat: Thread, row: Row): void {
    chat.rows = chat.rows.filter((other) => other !== row);
    if (!on("refused-input-vanishes")) chat.rows.push({ ...row, isRefused: true });
  }

  fail(chat: Thread, error: unknown): void {
    chat.isWaiting = false;
    chat.end("error", String(error));
  }

  #aim(chat: Thread): string | undefined {
    if (on("aims-at-latest-turn")) return this.#frames.latestTurn;
    if (on("aims-at-first-turn")) return chat.rows[0]?.turn;
    return (on("aims-at-returned-turn") ? this.#returned.get(chat) : undefined) ?? chat.turn;
  }

  /** Starts the chat's thread, or resumes it if this connection has not. */
  load(chat: Thread): Promise<void> {
    const load = this.#loads.get(chat) ?? (chat.id ? this.#resume(chat) : this.#start(chat));
    this.#loads.set(chat, load);
    if (on("unsubscribes") || on("never-subscribes-again")) this.#leaveOthers(chat);
    return load;
  }

  /** For a thread that a request has made, and that this connection therefore has. */
  takeOver(chat: Thread, id: string): void {
    this.#adopt(chat, id);
    this.#loads.set(chat, Promise.resolve());
  }

  #leaveOthers(own: Thread): void {
    for (const chat of [...this.#loads.keys()].filter((chat) => chat !== own && chat.id && chat.children.length === 0 && !chat.isBusy)) {
      this.call("thread/unsubscribe", { threadId: chat.id }).catch(() => undefined);
      if (!on("never-subscribes-again")) this.#loads.delete(chat);
    }
  }

  async #start(chat: Thread): Promise<void> {
    const starting = this.#spare ?? this.call("thread/start", {});
    this.#spare = undefined;
    const { thread, approvalPolicy } = await starting;
    if (on("repeats-thread-settings")) chat.approvalPolicy = approvalPolicy;
    chat.isPaginated = thread?.historyMode === "paginated";
    this.#adopt(chat, thread?.id ?? "");
  }

  #adopt(chat: Thread, id: string): void {
    chat.id = id;
    this.#frames.threads.set(id, chat);
  }

  async #resume(chat: Thread): Promise<void> {
    if (on("no-resume")) return;
    const resumed = await this.call("thread/resume", { threadId: chat.id, ...HISTORY_PARAMS }).catch(async (error: unknown) => {
      while (on("resume-loops")) await Promise.all([this.call("thread/resume", { threadId: chat.id }).catch(() => undefined), sleep(10)]);
      throw error;
    });
    chat.isPaginated = resumed.thread?.historyMode === "paginated";
    chat.merge(await historyAfter(this.call, chat.id, resumed));
    // A child's open request comes back only with a resume of that child.
    const running = on("no-child-resume") ? [] : chat.descendants.filter((child) => child.isBusy);
    await Promise.allSettled(running.map((child) => this.#resume(child)));
  }

  async #askForTitle(text: string): Promise<void> {
    const input = [{ type: "text", text: `Give a title for: ${text}` }];
    const ask = ({ thread }: { thread?: { id: string } }): Promise<unknown> => this.call("turn/start", { threadId: thread?.id, input });
    if (this.#connection?.isOpen) await this.call("thread/start", { ephemeral: true }).then(ask).catch(() => undefined);
  }

  #connect(): Connection {
    // Its server would be that of the next case.
    if (this.#connection && (this.#connection.isOpen || this.#isClosing)) return this.#connection;
    const onFrame = (frame: Frame): void => {
      this.#frames.apply(frame);
      this.#arm(frame);
      const isUnloaded = (frame.method === "thread/closed" || frame.method === "thread/archived") && !on("ignores-thread-closed") && !on("resumes-at-refusal");
      if (isUnloaded) this.#loads.delete(this.#frames.thread(frame.params?.threadId ?? ""));
      if (on("unsubscribes")) this.#returnIfActive(frame);
      if (on("stops-quiet-turn")) this.#stopIfQuiet(frame);
      for (const chat of [...this.#chats.values()].filter((chat) => !chat.isBusy && chat.outcome === "completed")) chat.putOff.shift()?.();
      const isAtRest = [...this.#chats.values()].every((chat) => chat.id !== "" && !chat.isBusy);
      if (on("process-per-turn") && frame.method === "turn/completed" && isAtRest) this.#connection?.close();
    };
    return (this.#connection = new Connection(onFrame, () => this.#lose()));
  }

  /** A child's exit ends its turns. After a socket has closed they may be running still. */
  #lose(): void {
    this.#loads.clear();
    this.#isLost = !on("process-per-turn") && !on("restarts-at-deadline");
    this.#isDead ||= on("dead-after-turn-dies") && [...this.#chats.values()].some((chat) => chat.isBusy);
    if (on("answers-dead-id")) this.#dead = this.#cards.open;
    if (!on("card-survives-death") && !on("resent-card-doubles")) this.#cards.open = [];
    if (!on("socket")) this.#frames.threads.forEach((thread) => thread.tools.stop(true));
    for (const thread of [...this.#frames.threads.values()].filter((thread) => thread.turn && !on("socket"))) {
      if (!on("spinner-survives-death")) thread.end(outcomeAtDeath(thread), "codex has exited");
    }
    // Codex may have accepted what the user asked for, and died before the turn began.
    for (const chat of [...this.#chats.values()].filter((chat) => chat.isWaiting && !on("calls-survive-death"))) this.fail(chat, "codex has gone");
    if (on("reconnects-unasked") && !this.#isClosing) setTimeout(() => this.reconnect(), 10);
  }

  #arm(event: Frame | "send" | "other"): void {
    this.#deadline.restart(event, this.#cards.open.length > 0);
  }

  /** Codex may still be running the turn, and would take the next prompt into it. */
  #giveUp(): void {
    const busy = [...this.#chats.values()].filter((chat) => chat.isBusy && (chat.turn || !on("no-deadline-on-resume")));
    for (const chat of busy) {
      if (on("restarts-at-deadline") && !on("socket")) this.#connection?.close();
      else if (chat.turn && !on("abandons-silent-turn")) this.interrupt(chat);
      this.fail(chat, "codex says nothing");
      this.#isDead ||= on("dead-after-deadline");
    }
  }

  /** Codex tells every client of a thread's status, so a chat that was left can be taken up again. */
  #returnIfActive({ method, params }: Frame): void {
    const chat = [...this.#chats.values()].find(({ id }) => id === params?.threadId);
    const isActive = method === "thread/status/changed" && params?.status?.type === "active";
    if (chat && isActive && !this.#loads.has(chat)) this.load(chat).catch((error: unknown) => this.fail(chat, error));
  }

  #stopIfQuiet({ method, params }: Frame): void {
    const chat = this.#frames.threads.get(params?.threadId ?? "");
    if (!chat || !method?.startsWith("item/")) return;
    clearTimeout(this.#quiet);
    if (method === "item/completed" && params?.item?.type === "commandExecution") this.#quiet = setTimeout(() => chat.turn && this.interrupt(chat), QUIET_MS);
  }
}

function promptOf(row: Row): string {
  if (on("sends-an-object")) return Object.prototype.toString.call(row);
  if (on("sends-first-line")) return row.text.split("\n")[0];
  return on("cuts-the-prompt") ? row.text.slice(0, 8) : row.text;
}

function outcomeAtDeath(thread: Thread): Outcome {
  return on("death-is-success") ? "completed" : ((on("outcome-survives-death") ? thread.outcome : null) ?? "error");
}
