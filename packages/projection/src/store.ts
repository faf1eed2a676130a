import type { ApprovalRow, Decision, Degraded, JsonValue, Notice, Order, Projection, Reply, Session, TurnRow } from "./generated.ts";
import { type Kind, Module } from "./module.ts";
import { Mirror } from "./snapshot.ts";

/** Any piece of a stream. */
export type Chunk = string | Uint8Array | ArrayBuffer;
/** One whole frame: its text, or what that parses to. */
export type Frame = Chunk | object;
type Params = Record<string, unknown>;
type Write = (frame: string) => unknown;

interface Link {
  write?: Write;
  /** What `write` threw, if that ended it. */
  failure?: { cause: unknown };
}

/** One connection to codex. Its functions need no `this`, and do nothing once the store has a newer one. */
export interface Connection {
  /** From codex's stdout, cut anywhere. */
  receiveBytes(chunk: Chunk): void;
  /** A message from a WebSocket, say. */
  receiveFrame(frame: Frame): void;
  /** What your own code wrote to codex. The store knows of its own commands already. */
  sentBytes(chunk: Chunk): void;
  sentFrame(frame: Frame): void;
  /** `exited` if codex has gone, and `dropped` if only the connection has, or you cannot tell. */
  end(how: "exited" | "dropped"): void;
}

export interface StoreEvents {
  /** A request waits for the user: it is new, or came again after a reconnect. */
  asked: ApprovalRow;
  /** It comes once for each turn. */
  turnEnded: TurnRow;
  /** Something could not be used. Log it. */
  degraded: Degraded;
}

/** A thread as `thread/list` describes it. It has more members than these, as codex sent them. */
export interface ListedThread {
  id: string;
  name?: string | null;
  /** The start of its first message. */
  preview: string;
  /** In seconds. */
  updatedAt: number;
}

/** Why a request has no result. */
export class CallError extends Error {
  override name = "CallError";
  /** Codex's code for its refusal. Null if the connection was lost first. */
  readonly code: number | null;

  constructor(error: { code: number; message: string } | null, options?: { cause?: unknown }) {
    super(error?.message ?? "the connection to codex was lost", options);
    this.code = error?.code ?? null;
  }
}

/**
 * All that one client knows of its threads. Feed it through a `Connection`, and read it with `snapshot` or `changes`.
 *
 * A command throws if it cannot be sent. Otherwise it shows in the rows at once, and returns a promise of codex's
 * response, which is not the end of a turn. That promise is safe to ignore.
 *
 * If a thread was closed, or the connection is new, the store resumes the thread before its next turn or undo.
 */
export class Store {
  #module = new Module();
  #link?: Link;
  #source?: "connection" | "recording" | "closed recording";
  #calls = new Map<unknown, { resolve(result: never): void; reject(error: CallError): void }>();
  #listeners = new Map<string, Set<{ listener: (value: never) => void }>>();
  /** Each under its root, and under any other thread that it was asked for by. */
  #mirrors = new Map<string, Mirror>();
  /** Those that no change has come after. */
  #fresh = new Set<Mirror>();
  #roots: readonly string[] = [];
  #queued = new Map<string, readonly string[]>();

  constructor() {
    this.#order({ prefix: `${Date.now().toString(36)}-${Math.random().toString(36).slice(2)}` });
  }

  /**
   * Begins a connection, and drops the one before. `write` sends one frame, which has no line end. If it throws or rejects, the connection has dropped.
   * With no `write`, the store only watches a client of your own, and sends nothing.
   */
  connect(write?: Write): Connection {
    if (write !== undefined && typeof write !== "function") throw new TypeError("`connect` takes a function that sends a frame");
    if ((this.#source ??= "connection") !== "connection") throw new Error("this store has read a recording; make a new one");
    const link: Link = (this.#link = { write });
    this.#take({ ...this.#module.order("open"), changed: true });
    const feed = (kind: Kind, read: (input: Frame) => string | Uint8Array) => (input: Frame) => {
      if (this.#link === link) this.#take(this.#module.call(kind, read(input)));
    };
    return {
      receiveBytes: feed("serverBytes", readChunk),
      receiveFrame: feed("serverFrame", readFrame),
      sentBytes: feed("clientBytes", readChunk),
      sentFrame: feed("clientFrame", readFrame),
      end: (how) => {
        if (how !== "exited" && how !== "dropped") throw new TypeError('a connection ends as "exited" or "dropped"');
        this.#end(link, how === "exited");
      },
    };
  }

  /** Feeds a new store a file of `codex-conform record`, whole or, with `more`, in pieces. */
  readRecording(chunk: Chunk, { more = false } = {}): void {
    const input = readChunk(chunk);
    if ((this.#source ??= "recording") !== "recording") throw new Error("only a new store can read a recording");
    try {
      this.#take(this.#module.call("recording", input));
      if (!more) this.#order("endRecording");
      this.#source = more ? "recording" : "closed recording";
    } catch (error) {
      // What came before the bad line stays, and must not be taken for part of another file.
      this.#source = this.roots().length > 0 ? "closed recording" : undefined;
      throw error;
    }
  }

  /** Calls `listener` after each chunk, frame or command that changed a row. It needs no `this`, and returns what ends that. */
  readonly subscribe = (listener: () => void): (() => void) => this.#listen("changed", listener);

  on<Name extends keyof StoreEvents>(name: Name, listener: (row: StoreEvents[Name]) => void): () => void {
    if (!["asked", "turnEnded", "degraded"].includes(name)) throw new TypeError(`there is no event ${name}; try onNotification`);
    return this.#listen(name, listener);
  }

  /** For what makes no row, such as `account/rateLimits/updated`. The params are as codex sent them, and unchecked. */
  onNotification<T = JsonValue>(method: string, listener: (params: T) => void): () => void {
    this.#order({ watch: method });
    return this.#listen(`notified ${method}`, listener);
  }

  /** The session that `thread` is part of. The session, each list and each row stay the same objects until they change. */
  snapshot(thread: string | null | undefined): Session | undefined {
    if (thread === null || thread === undefined) return undefined;
    const mirror = this.#mirrors.get(thread) ?? this.#newMirror(thread);
    if (mirror && !this.#fresh.has(mirror)) mirror.merge(this.changes(thread, mirror.session?.version)!);
    if (mirror) this.#fresh.add(mirror);
    return mirror?.session;
  }

  /** That session with only the rows that changed after a version. Its own `version` is the one to pass next. */
  changes(thread: string, after = 0): Session | undefined {
    return (this.#order({ changes: { thread, after } }) as Session | null) ?? undefined;
  }

  /** The texts that `queue` was given for a thread, until each has a row. It stays the same list until it changes. */
  queued(thread: string): readonly string[] {
    const texts = this.#order({ queued: { thread } }) as string[];
    const before = this.#queued.get(thread);
    if (before?.length === texts.length && before.every((text, index) => text === texts[index])) return before;
    this.#queued.set(thread, texts);
    return texts;
  }

  /** Whether there is a connection to send on. `subscribe` tells when that changes. */
  get isConnected(): boolean {
    return this.#link?.write !== undefined;
  }

  /** The root threads, in the order they became known. It stays the same list until there is a new one. It needs no `this`. */
  readonly roots = (): readonly string[] => {
    const roots = this.#order("roots") as string[];
    return roots.length === this.#roots.length ? this.#roots : (this.#roots = roots);
  };

  /** A new copy of everything, as `codex-conform reduce` prints it. */
  projection(): Projection {
    return this.#order("projection") as Projection;
  }

  /** The handshake, which comes first on each connection. */
  initialize(client: { name: string; version: string }): Promise<JsonValue> {
    const link = this.#link;
    return this.#request({ initialize: client }, (result: JsonValue) => (link === this.#link && link?.write && this.#order("initialized"), result));
  }

  /** Resolves to the id of a new thread. */
  startThread(params: Params = {}): Promise<string> {
    if (typeof params !== "object") throw new TypeError("`startThread` takes an object, such as { cwd }");
    const request = { method: "thread/start", params: params as JsonValue, unchecked: false };
    return this.#request({ request }, threadOf);
  }

  /** Starts a turn with a text, or with any params of `turn/start`. If a turn is running, codex adds it to that one. */
  send(thread: string, input: string | (Params & { input: readonly unknown[] })): Promise<JsonValue> {
    if (typeof input === "string") return this.#request({ send: { thread, text: input } });
    if (!Array.isArray(input?.input)) throw new TypeError("`send` takes a text, or params that have a list `input`");
    return this.#request({ sendWith: { thread, params: input as JsonValue } });
  }

  /** Adds a text to the running turn. */
  steer(thread: string, text: string): Promise<JsonValue> {
    return this.#request({ steer: { thread, text } });
  }

  /** Stops the running turn. Its sub-agents go on. */
  interrupt(thread: string): Promise<JsonValue> {
    return this.#request({ interrupt: { thread } });
  }

  /** Compacts the context, in a turn of its own. */
  compact(thread: string): Promise<JsonValue> {
    return this.#request({ compact: { thread } });
  }

  /** Loads a thread's history and follows it. After a reconnect, this brings its rows up to date. */
  resume(thread: string): Promise<JsonValue> {
    return this.#request({ resume: { thread } });
  }

  /** Sends a text for a turn of its own, after the running one. Where codex has no queue, the store holds it until then. */
  queue(thread: string, text: string): Promise<JsonValue> {
    const response = this.#request<JsonValue>({ queue: { thread, text } });
    // It has left `queued`, and may have changed no row.
    response.catch(() => this.#tell("changed", undefined));
    return response;
  }

  /** Starts a review with these instructions, as a turn of the thread. */
  review(thread: string, instructions: string): Promise<JsonValue> {
    return this.#request({ review: { thread, instructions } });
  }

  /** Takes back the latest turn, which is then `rolledBack`. Files stay as they are. */
  undo(thread: string): Promise<JsonValue> {
    return this.#request({ undo: { thread } });
  }

  /** Resolves to the id of a new thread, which has a copy of the history. */
  fork(thread: string): Promise<string> {
    return this.#request({ fork: { thread } }, threadOf);
  }

  /** Archives a thread. That stops its turn. */
  archive(thread: string): Promise<JsonValue> {
    return this.#request({ archive: { thread } });
  }

  /** Resolves to a page of the threads that are not archived, newest first. Pass its `nextCursor` for the next. */
  list(cursor: string | null = null): Promise<{ data: ListedThread[]; nextCursor: string | null }> {
    return this.#request({ list: { cursor } });
  }

  /** Answers in the shape that the request's method wants. It throws if the request no longer waits. */
  answer({ thread, id }: Pick<ApprovalRow, "thread" | "id">, decision: Decision): void {
    this.#take(this.#command({ answer: { thread, id, decision } }));
  }

  /** For an approval that is `redrivable`, sends the input of its turn again. */
  redrive({ thread, id }: Pick<ApprovalRow, "thread" | "id">): Promise<JsonValue> {
    return this.#request({ redrive: { thread, id } });
  }

  /** Any other request that codex 0.142.5 has. The result is as codex sent it, and unchecked. */
  request<T = JsonValue>(method: string, params: Params | null = {}): Promise<T> {
    return this.#request({ request: { method, params: params as JsonValue, unchecked: false } });
  }

  /** Any request at all, such as one that only a newer codex has. */
  requestUnchecked<T = JsonValue>(method: string, params: Params | null = {}): Promise<T> {
    return this.#request({ request: { method, params: params as JsonValue, unchecked: true } });
  }

  #end(link: Link, exited: boolean): void {
    if (this.#link !== link) return;
    link.write = undefined;
    this.#take({ ...this.#module.order({ end: { exited } }), changed: true });
  }

  #write(frame: string): void {
    const link = this.#link;
    const fail = (cause: unknown): void => {
      if (!link?.write) return;
      link.failure = { cause };
      this.#end(link, false);
    };
    try {
      const written = link?.write?.(frame);
      if (written instanceof Promise) written.catch(fail);
    } catch (error) {
      fail(error);
    }
  }

  #newMirror(thread: string): Mirror | undefined {
    const root = this.changes(thread, Number.MAX_SAFE_INTEGER)?.thread;
    if (root === undefined) return undefined;
    const mirror = this.#mirrors.get(root) ?? new Mirror();
    this.#mirrors.set(root, mirror).set(thread, mirror);
    return mirror;
  }

  #command(order: Order): Reply {
    if (!this.#link?.write) throw new Error("there is no connection to send on: it has ended, or `connect` was given no function", this.#link?.failure);
    return this.#module.order(order);
  }

  #request<T, Result = T>(order: Order, read = (result: Result): T => result as unknown as T): Promise<T> {
    const reply = this.#command(order);
    // Before the frame is written, since its response may come at once.
    const response = new Promise<Result>((resolve, reject) => reply.error ?? this.#calls.set(reply.value, { resolve, reject })).then(read);
    response.catch(() => {});
    this.#take(reply);
    return response;
  }

  #order(order: Order): unknown {
    return this.#take(this.#module.order(order));
  }

  #take({ changed, notices, value, error }: Reply): unknown {
    if (changed && this.#fresh.size > 0) this.#fresh.clear();
    for (const notice of notices) this.#heed(notice);
    if (changed) this.#tell("changed", undefined);
    if (error !== null) throw new Error(error);
    return value;
  }

  #heed(notice: Notice): void {
    const link = this.#link;
    switch (notice.type) {
      case "write":
        return this.#write(notice.frame);
      case "send": {
        const send = (): void => {
          if (link !== this.#link || !link?.write) return;
          const reply = this.#module.call("clientFrame", notice.frame);
          this.#write(notice.frame);
          this.#take(reply);
        };
        return notice.afterMs > 0 ? void setTimeout(send, notice.afterMs) : send();
      }
      case "resolved":
      case "rejected": {
        const call = this.#calls.get(notice.id);
        this.#calls.delete(notice.id);
        return notice.type === "resolved" ? call?.resolve(JSON.parse(notice.result) as never) : call?.reject(new CallError(notice.error, link?.failure));
      }
      case "notified":
        return this.#tell(`notified ${notice.method}`, (JSON.parse(notice.frame) as { params: unknown }).params);
      default:
        return this.#tell(notice.type, notice.row);
    }
  }

  #listen(name: string, listener: (value: never) => void): () => void {
    if (typeof listener !== "function") throw new TypeError("a listener is a function");
    const entries = this.#listeners.get(name) ?? new Set();
    const entry = { listener };
    this.#listeners.set(name, entries.add(entry));
    return () => void entries.delete(entry);
  }

  #tell(name: string, value: unknown): void {
    const entries = this.#listeners.get(name);
    if (entries) for (const entry of [...entries]) if (entries.has(entry)) guarded(() => entry.listener(value as never));
  }
}

/** As with an event listener, an error of the user's code is reported as uncaught, and costs the store nothing. */
function guarded(call: () => void): void {
  try {
    call();
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
  }
}

const threadOf = (result: { thread: { id: string } }): string => result.thread.id;

const isBuffer = (input: unknown): input is ArrayBuffer => Object.prototype.toString.call(input) === "[object ArrayBuffer]";

function readChunk(chunk: unknown): string | Uint8Array {
  if (typeof chunk === "string") return chunk;
  if (ArrayBuffer.isView(chunk)) return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  if (isBuffer(chunk)) return new Uint8Array(chunk);
  throw new TypeError(`expected a string or bytes, and got ${Object.prototype.toString.call(chunk)}`);
}

/** A `Blob` or a `MessageEvent` is refused, and not taken for an empty object. */
function readFrame(frame: unknown): string | Uint8Array {
  return typeof frame === "object" && Object.prototype.toString.call(frame) === "[object Object]" ? JSON.stringify(frame) : readChunk(frame);
}
