// One chat, which hapi calls a session. Each action makes the calls that the page makes for it.

import { randomUUID } from "node:crypto";
import { type Hub, waitFor } from "./hub.ts";
import { type Message, type Session, type View, cards, view } from "./page.ts";

/** How long the user waits for the page to offer a button. */
const PATIENCE_MS = 10_000;

interface Page {
  messages: Message[];
  page: { hasMore: boolean; nextBeforeAt: number; nextBeforeSeq: number };
}

/** The threads of the chats in the side bar, but for those that it marks as archived. */
export async function listThreads(hub: Hub): Promise<string[]> {
  const sessions = await hub.sessions();
  return sessions.flatMap(({ metadata }) => (metadata?.lifecycleState === "archived" ? [] : (metadata?.codexSessionId ?? [])));
}

export class Chat {
  private readonly hub: Hub;
  private id: string | undefined;
  /** The user does one thing after another. */
  private actions = Promise.resolve();
  /** Messages on their way to the hub. The page shows a spinner for them. */
  private sending = 0;
  private isForgotten = false;

  constructor(hub: Hub) {
    this.hub = hub;
  }

  async look(): Promise<View> {
    const isSending = this.sending > 0;
    if (!this.id) return { busy: isSending, messages: [], cards: 0, asks: [], tools: [], children: [] };
    const session = await this.session();
    const shown = view(session, await this.messages());
    return isSending ? { ...shown, busy: true } : shown;
  }

  send(text: string): void {
    this.sending += 1;
    this.begin(() => this.submit(text).finally(() => (this.sending -= 1)));
  }

  /** The message is queued first. Its row in the queue has a button to steer while a turn runs. */
  steer(text: string): void {
    this.begin(async () => {
      const localId = await this.submit(text);
      const queued = (await this.messages()).find((message) => message.localId === localId);
      const { agentState } = await this.session();
      if (queued && agentState?.steeringActive) this.click(`messages/${queued.id}/steer`);
    });
  }

  queue(text: string): void {
    this.begin(() => this.submit(text));
  }

  archive(): void {
    this.begin(async () => this.click("archive"));
  }

  forkOf(source: Chat): void {
    this.begin(async () => (this.id = (await this.hub.post<{ sessionId: string }>(`/sessions/${source.id}/fork`)).sessionId));
  }

  /** The hub has all that the page shows, and the page asks nothing of codex. A chat that is inactive, the user resumes. */
  reload(): void {
    this.begin(async () => (await this.session()).active || this.resume());
  }

  interrupt(): void {
    this.begin(async () => this.click("abort"));
  }

  /** Returns what the button says, where that is not what was asked for. */
  async answer(accepts: boolean): Promise<string | undefined> {
    const [card] = cards(await this.session());
    if (!card) throw new Error("there is no card");
    const path = `permissions/${encodeURIComponent(card.id)}`;
    const { questions } = card.arguments;
    if (questions) {
      if (!accepts) throw new Error("hapi's page has no button to decline a question");
      const answers = questions.map(({ id, options }) => [id, { answers: [options?.[0]?.label ?? "user_note: yes"] }]);
      this.click(`${path}/approve`, { answers: Object.fromEntries(answers) });
      return undefined;
    }
    if (accepts) {
      this.click(`${path}/approve`, { decision: "approved" });
      return undefined;
    }
    // For codex, the page's only way to say no is "Abort".
    this.click(`${path}/deny`, { decision: "abort" });
    return "cancel";
  }

  /** The page imports the thread from codex's home, and then resumes it. */
  open(thread: string): void {
    this.begin(async () => {
      const body = { sessionIds: [thread], machineId: this.hub.machine };
      const imported = await this.hub.post<{ hapiSessionIds?: string[]; error?: string }>("/codex/sync-session", body);
      if (!imported.hapiSessionIds) throw new Error(imported.error);
      this.id = imported.hapiSessionIds[0];
      await this.resume();
    });
  }

  /** hapi mends a dropped connection by itself. After a death it shows the chat as inactive, and the user resumes it. */
  reconnect(): void {
    this.begin(async () => {
      if (!this.id) return;
      if (await this.becomesInactive()) await this.resume();
    });
  }

  /** A chat outlives the page, the hub and the runner by design. Its own process is what the user has to end. */
  async close(): Promise<void> {
    if (!this.id) return;
    const { active, metadata } = await this.session();
    if (!active || !metadata?.hostPid) return;
    process.kill(metadata.hostPid, "SIGTERM");
    await this.becomesInactive();
  }

  /** What its user has begun goes no further. */
  forget(): void {
    this.isForgotten = true;
  }

  private becomesInactive(): Promise<boolean | undefined> {
    return waitFor(async () => this.isForgotten || !(await this.session()).active, PATIENCE_MS);
  }

  private begin(action: () => Promise<unknown>): void {
    this.actions = this.actions.then(() => this.isForgotten || action()).then(() => undefined, console.error);
  }

  /** The hub replies only once codex has, so nothing waits for it. */
  private click(path: string, body?: object): void {
    this.hub.post(`/sessions/${this.id}/${path}`, body).catch(console.error);
  }

  private async submit(text: string): Promise<string> {
    if (!this.id) await this.create();
    else if (!(await this.session()).active) await this.resume();
    const localId = randomUUID();
    await this.hub.post(`/sessions/${this.id}/messages`, { text, localId, deliveryMode: "queue" });
    return localId;
  }

  private async create(): Promise<void> {
    const body = { directory: process.cwd(), agent: "codex", permissionMode: "default" };
    const created = await this.hub.post<{ sessionId?: string; message?: string }>(`/machines/${this.hub.machine}/spawn`, body);
    if (!created.sessionId) throw new Error(created.message);
    this.id = created.sessionId;
  }

  private async resume(): Promise<void> {
    if (this.isForgotten) return;
    const resumed = await this.hub.post<{ sessionId: string }>(`/sessions/${this.id}/resume`);
    this.id = resumed.sessionId;
  }

  private async session(): Promise<Session> {
    const { session } = await this.hub.get<{ session: Session }>(`/sessions/${this.id}`);
    return session;
  }

  /** Every message, as if the user had scrolled to the top. */
  private async messages(): Promise<Message[]> {
    const all: Message[] = [];
    let before = "";
    for (;;) {
      const { messages, page } = await this.hub.get<Page>(`/sessions/${this.id}/messages?limit=200${before}`);
      all.unshift(...messages);
      if (!page.hasMore) return all;
      before = `&beforeAt=${page.nextBeforeAt}&beforeSeq=${page.nextBeforeSeq}`;
    }
  }
}
