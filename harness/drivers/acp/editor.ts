// The least editor that can use codex-acp. It speaks ACP v2, since v1 has no way to take text back.

import { randomUUID } from "node:crypto";
import { PROTOCOL_VERSION, SessionUpdate, client, ndJsonStream } from "@agentclientprotocol/sdk/experimental/v2/unstable";
import { startAgent } from "./agent.ts";
import { Cards } from "./cards.ts";
import { Session } from "./session.ts";

interface Chat {
  session: Session;
  /** Unknown until codex-acp has made the session. */
  id?: string;
  /** Settles when the session can take a prompt. */
  ready: Promise<string>;
  /** Prompts that codex-acp has not yet taken or refused. */
  waiting: Set<{ text: string }>;
}

export class Editor {
  // In its default mode a model answers approvals, and the user sees no card.
  readonly #agent = startAgent({ INITIAL_AGENT_MODE: "workspace-write" });
  readonly #cards = new Cards();
  readonly #chats = new Map<string, Chat>();
  readonly #sessions = new Map<string, Session>();

  readonly #acp = client({ name: "driver" })
    .onRequest("session/request_permission", ({ params, signal }) => this.#cards.askPermission(params, this.#session(params.sessionId).tools, signal))
    .onRequest("elicitation/create", ({ params, signal }) => this.#cards.askForm(params, signal))
    .onNotification("session/update", ({ params }) => this.#update(params.sessionId, params.update))
    .connect(ndJsonStream(this.#agent.stdin, this.#agent.stdout)).agent;

  readonly #initialized = this.#acp.request("initialize", {
    protocolVersion: PROTOCOL_VERSION,
    info: { name: "driver", version: "1" },
    capabilities: { elicitation: { form: {} } },
  });

  /** During a turn, codex-acp steers with the prompt. */
  prompt(name: string, text: string): void {
    const chat = this.#chats.get(name) ?? this.#create(name);
    const prompt = { text };
    chat.waiting.add(prompt);
    chat.ready
      .then((sessionId) => this.#acp.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] }))
      .catch((error: unknown) => {
        // A refused prompt stays where the user can see it.
        chat.session.messages.set(randomUUID(), { role: "user", text });
        this.#showError(chat, error);
      })
      .finally(() => chat.waiting.delete(prompt));
  }

  open(name: string, id: string): void {
    const chat = { id, session: this.#session(id), ready: Promise.resolve(id), waiting: new Set<never>() };
    this.#chats.set(name, chat);
    this.#resume(chat, id);
  }

  reload(name: string): void {
    const chat = this.#chat(name);
    if (chat.id) this.#resume(chat, chat.id);
  }

  /** A fork comes with no history, so the editor then resumes it. */
  fork(name: string, into: string): void {
    const forked = this.#chat(name).ready.then((sessionId) => this.#acp.request("session/fork", { sessionId, cwd: process.cwd() }));
    const ready = forked.then(async ({ sessionId }) => {
      this.open(into, sessionId);
      return this.#chat(into).ready;
    });
    this.#chats.set(into, { session: new Session(), ready, waiting: new Set() });
    ready.catch((error: unknown) => this.#showError(this.#chat(into), error));
  }

  async list(): Promise<string[]> {
    await this.#initialized;
    const { sessions } = await this.#acp.request("session/list", {});
    return sessions.map(({ sessionId }) => sessionId);
  }

  /** codex-acp starts a new codex at its next request. */
  reconnect(): void {
    for (const [name, chat] of this.#chats) {
      if (chat.id) this.#resume(chat, chat.id);
      else this.#chats.delete(name);
    }
  }

  cancel(name: string): void {
    const chat = this.#chat(name);
    chat.ready
      .then(async (sessionId) => {
        await this.#acp.notify("session/cancel", { sessionId });
        chat.session.tools.cancel();
        // ACP has the client close the session's requests for permission when it cancels.
        for (const card of this.#cards.of([sessionId])) {
          if (card.kind === "permission") card.dismiss();
        }
      })
      .catch(console.error);
  }

  answer(name: string, isYes: boolean): "cancel" | undefined {
    const card = this.#cards.of(this.#family(this.#chat(name).id)).at(0);
    if (!card) throw new Error("there is no card");
    return card.answer(isYes);
  }

  look(name: string): object {
    const chat = this.#chats.get(name);
    if (!chat) return { busy: false, outcome: null, messages: [], cards: 0, asks: [], children: [], tools: [] };
    const family = this.#family(chat.id);
    const waiting = [...chat.waiting].map(({ text }) => ({ role: "user", text }));
    return {
      busy: chat.session.busy || waiting.length > 0,
      outcome: chat.session.outcome,
      messages: [...chat.session.messages.values(), ...waiting],
      cards: this.#cards.of(family).length,
      asks: this.#cards.of(family).map(({ text }) => text),
      tools: chat.session.tools.rows,
      error: chat.session.error,
      steps: chat.session.steps,
      children: family.slice(1).map((id) => this.#lookAtChild(id)),
    };
  }

  close(): Promise<void> {
    return this.#agent.close();
  }

  #create(name: string): Chat {
    const ready = this.#initialized.then(async () => {
      const { sessionId } = await this.#acp.request("session/new", { cwd: process.cwd() });
      chat.id = sessionId;
      chat.session = this.#session(sessionId);
      return sessionId;
    });
    const chat: Chat = { session: new Session(), ready, waiting: new Set() };
    this.#chats.set(name, chat);
    return chat;
  }

  #resume(chat: Chat, sessionId: string): void {
    chat.ready = this.#initialized
      .then(() => this.#acp.request("session/resume", { sessionId, cwd: process.cwd(), replayFrom: { type: "start" } }))
      .catch((error: unknown) => this.#showError(chat, error))
      .then(() => sessionId);
  }

  #update(sessionId: string, update: SessionUpdate): void {
    this.#session(sessionId).apply(update);
    if (SessionUpdate.isSubagentUpdate(update) && update.state) this.#session(update.sessionId).setState(update.state);
  }

  #showError(chat: Chat, error: unknown): void {
    console.error(error);
    chat.session.outcome = "error";
    chat.session.error = String(error);
  }

  #lookAtChild(id: string): object {
    const { busy, messages } = this.#session(id);
    return { busy, text: [...messages.values()].findLast(({ role }) => role === "agent")?.text };
  }

  /** The session's id, and then those of its descendants. */
  #family(id: string | undefined): string[] {
    const family = new Set(id ? [id] : []);
    for (const member of family) {
      for (const child of this.#session(member).children) family.add(child);
    }
    return [...family];
  }

  #session(id: string): Session {
    const session = this.#sessions.get(id) ?? new Session();
    this.#sessions.set(id, session);
    return session;
  }

  #chat(name: string): Chat {
    const chat = this.#chats.get(name);
    if (!chat) throw new Error(`there is no chat ${name}`);
    return chat;
  }
}
