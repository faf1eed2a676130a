// One chat on codex-projection, without its screen. Of the example app's bugs, it has those that it asks `on` about.

import type { View } from "codex-conform";
import { type ApprovalRow, type Decision, type Session, Store } from "codex-projection";
import { cardsOf, type Chat as Known, isRunning, turnsOf, viewOf } from "../../../../packages/projection/example/view.mts";
import type { bugs } from "../switches.ts";

interface History {
  thread: { turns: { items: { id: string; text?: string }[] }[] };
}

const chosen = document.documentElement.dataset.switches?.split(",") ?? [];
const on = (name: keyof typeof bugs): boolean => chosen.includes(name);

export class Chat {
  /** Codex has exited, and the user has yet to reconnect. */
  isLost = false;
  readonly #store = new Store();
  readonly #known: Known;
  readonly #onChange: () => void;
  #ready?: Promise<unknown>;
  /** What a bug shows besides the store's rows, or in their place. */
  readonly #extra: NonNullable<View["messages"]>[number][] = [];
  readonly #streamed = new Map<string, string>();
  #stale?: { busy: boolean; cards: ApprovalRow[] };

  constructor(thread: string | undefined, onChange: () => void) {
    this.#known = { thread, unsent: [] };
    this.#onChange = onChange;
    this.#store.subscribe(onChange);
    // It has no tools of its own.
    this.#store.on("asked", (request) => request.method === "item/tool/call" && this.#store.answer(request, "decline"));
    this.#store.onNotification<{ itemId: string; delta: string }>("item/agentMessage/delta", ({ itemId, delta }) => {
      this.#streamed.set(itemId, (this.#streamed.get(itemId) ?? "") + delta);
      onChange();
    });
    if (thread) this.reconnect();
  }

  get thread(): string | undefined {
    return this.#known.thread;
  }

  get cards(): ApprovalRow[] {
    if (this.#stale && on("card-survives-death")) return this.#stale.cards;
    return cardsOf(this.#session).filter((card) => card.thread === this.thread || !on("drops-child-cards"));
  }

  get view(): View {
    const view = viewOf(this.#known, this.#withBugs(this.#session), []);
    const isStuck =
      (on("never-idle") && view.outcome !== null) ||
      (on("spinner-stays-on-failure") && view.outcome === "failed") ||
      (on("spinner-stays-on-stop") && view.outcome === "interrupted") ||
      (on("spinner-survives-death") && this.#stale?.busy === true);
    return { ...view, busy: view.busy || isStuck, messages: [...(view.messages ?? []), ...this.#extra] };
  }

  send(text: string): void {
    if (this.view.busy && this.thread) return void this.#store.steer(this.thread, text);
    if (on("echo-doubles")) this.#extra.push({ role: "user", text });
    this.#known.unsent.push(text);
    void this.#act(async () => {
      this.#known.thread ??= await this.#store.startThread();
      await this.#store.send(this.#known.thread, this.#known.unsent.shift()!);
    });
  }

  stop(): void {
    void this.#store.interrupt(this.thread!);
  }

  answer(card: ApprovalRow, decision: Decision): void {
    this.#store.answer(card, on("decline-accepts") ? "accept" : decision);
  }

  reconnect(): void {
    void this.#act(() => Promise.resolve());
  }

  get #session(): Session | undefined {
    return this.#store.snapshot(this.thread);
  }

  #withBugs(session: Session | undefined): Session | undefined {
    const messages = session?.messages.map((row) => {
      if (row.kind !== "agentMessage") return row;
      const streamed = [...this.#streamed].find(([item]) => row.id.endsWith(item))?.[1] ?? "";
      const text = on("keeps-streamed-text") ? streamed || row.text : on("appends-completed-text") && row.status === "completed" ? streamed + row.text : row.text;
      return { ...row, text: on("escapes-twice") ? text.replaceAll("&", "&amp;").replaceAll("<", "&lt;") : text, thread: on("child-text-in-parent") ? session.thread : row.thread };
    });
    return session && { ...session, messages: messages ?? [] };
  }

  /** If it fails, the chat shows why until its next turn. */
  async #act(action: () => Promise<unknown>): Promise<void> {
    this.#known.failure = undefined;
    this.isLost = false;
    this.#onChange();
    try {
      await (this.#ready ??= this.#connect());
      await action();
    } catch (error) {
      Object.assign(this.#known, { unsent: [], failure: { reason: String(error), at: turnsOf(this.#session).length } });
    }
    this.#onChange();
  }

  async #connect(): Promise<void> {
    const { body, headers } = await fetch("/codex");
    let sent: Promise<unknown> = Promise.resolve();
    const post = (frame: string) => (): Promise<unknown> => fetch(headers.get("location")!, { method: "POST", body: `${frame}\n` });
    const connection = this.#store.connect((frame) => (sent = sent.then(post(frame))));
    void body!.pipeTo(new WritableStream({ write: connection.receiveBytes })).finally(() => {
      this.#stale = { busy: this.view.busy, cards: this.cards };
      this.#ready = undefined;
      this.isLost = true;
      connection.end("exited");
    });
    await this.#store.initialize({ name: "example-page", version: "1" });
    if (this.thread) await this.#resume(this.thread);
  }

  /** A sub-agent's open request comes back only if that sub-agent is resumed too. */
  async #resume(thread: string): Promise<void> {
    const history = (await this.#store.resume(thread)) as unknown as History;
    for (const child of this.#session?.threads ?? []) if (child.parent && isRunning(child.phase)) void this.#store.resume(child.id);
    if (!on("history-by-item-id") || this.#streamed.size === 0) return;
    const items = history.thread.turns.flatMap((turn) => turn.items);
    this.#extra.push(...items.flatMap(({ id, text }) => (text && !this.#streamed.has(id) ? { role: "agent", text } : [])));
  }
}
