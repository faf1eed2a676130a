// A chat app on codex-projection, with `check --app` as its user:
//
//   codex-conform check --app -- node chat.mts            it starts codex
//   codex-conform check --app -- node chat.mts --socket   it connects to one that listens

import { spawn } from "node:child_process";
import { type Outcome, serveApp, type View } from "codex-conform";
import { type Phase, Store } from "codex-projection";

interface Chat {
  thread?: string;
  /** Texts that wait for a connection or a thread. */
  unsent: string[];
  /** How many turns it had when the user asked for compaction, and when an action failed. */
  compactsAt?: number;
  failedAt?: number;
  /** Its turn may still run, on a server that has fallen silent. */
  hasGivenUp?: boolean;
}

const isOnSocket = process.argv.includes("--socket");
const deadlineMs = Number(process.env.CONFORM_DEADLINE_MS ?? 600_000);
const OUTCOMES: Partial<Record<Phase, Outcome>> = { completed: "completed", failed: "failed", canceled: "interrupted" };
const ROLES: Record<string, string> = { userMessage: "user", agentMessage: "agent" };

const [store, chats, tokens] = [new Store(), new Map<string, Chat>(), new Map<string, number>()];
let link: { ready: Promise<unknown>; close(): void } | undefined;
let silence: NodeJS.Timeout | undefined;

type Usage = { threadId: string; tokenUsage?: { total?: { totalTokens: number } } };
store.onNotification<Usage>("thread/tokenUsage/updated", ({ threadId, tokenUsage }) => tokenUsage?.total && tokens.set(threadId, tokenUsage.total.totalTokens));

const chatOf = (name: string): Chat => chats.get(name) ?? chats.set(name, { unsent: [] }).get(name)!;
const sessionOf = (chat: Chat) => (chat.thread ? store.snapshot(chat.thread) : undefined);
const turnsOf = (chat: Chat) => sessionOf(chat)?.turns.filter((turn) => turn.thread === chat.thread && !turn.rolledBack) ?? [];
const cardsOf = (chat: Chat) => sessionOf(chat)?.approvals.filter((row) => row.state === "pending" && row.decision === null) ?? [];
const isRunning = (phase: Phase): boolean => phase !== "idle" && !OUTCOMES[phase];

function connect(): NonNullable<typeof link> {
  const codex = isOnSocket ? undefined : spawn(process.env.CODEX_BIN ?? "codex", ["app-server"], { stdio: ["pipe", "pipe", "ignore"] });
  const socket = isOnSocket ? new WebSocket(process.env.CODEX_URL!) : undefined;
  const connection = store.connect((frame) => (waitForSilence(), codex ? codex.stdin.write(frame + "\n") : socket?.send(frame)));
  const end = (): void => {
    if (link !== own) return;
    link = undefined;
    for (const chat of chats.values()) chat.compactsAt = undefined;
    connection.end(codex ? "exited" : "dropped");
  };
  codex?.on("close", end).stdin.on("error", () => {});
  codex?.stdout.on("data", connection.receiveBytes).on("data", waitForSilence);
  socket?.addEventListener("message", ({ data }) => (connection.receiveFrame(data as string), waitForSilence()));
  socket?.addEventListener("close", end);

  const opened = socket && new Promise((resolve, reject) => Object.assign(socket, { onopen: resolve, onerror: reject }));
  const ready = Promise.resolve(opened).then(async () => {
    await store.initialize({ name: "example-chat", version: "1" });
    await Promise.allSettled([...chats.values()].map(rejoin));
  });
  const own = { ready, close: () => (end(), codex?.stdin.end(), socket?.close()) };
  return own;
}

/** A sub-agent's open request comes back only if that sub-agent is resumed too. */
async function rejoin(chat: Chat): Promise<void> {
  if (chat.thread) await store.resume(chat.thread);
  chat.hasGivenUp = false;
  for (const child of sessionOf(chat)?.threads ?? []) if (child.parent && isRunning(child.phase)) void store.resume(child.id);
}

/** Gives up on a server that says nothing while it is awaited. Time with a card open does not count. */
function waitForSilence(): void {
  clearTimeout(silence);
  silence = setTimeout(() => {
    const stuck = [...chats.values()].filter((chat) => look(chat).busy && cardsOf(chat).length === 0);
    for (const chat of stuck) Object.assign(chat, { hasGivenUp: true, failedAt: turnsOf(chat).length });
    if (stuck.length > 0) link?.close();
  }, deadlineMs);
}

/** Does something once there is a connection. If that fails, the chat shows an error until its next turn. */
async function act(chat: Chat, action: () => Promise<unknown>): Promise<void> {
  chat.failedAt = undefined;
  try {
    await (link ??= connect()).ready;
    await action();
  } catch {
    Object.assign(chat, { unsent: [], compactsAt: undefined, failedAt: turnsOf(chat).length });
  }
}

function look(chat: Chat): View {
  const [session, turns] = [sessionOf(chat), turnsOf(chat)];
  const rowsOf = (thread?: string) => session?.messages.filter((row) => row.thread === thread) ?? [];
  const [rows, phase] = [rowsOf(chat.thread), turns.at(-1)?.phase ?? "idle"];
  const awaitsTurn = rows.some((row) => row.turn === null && row.status === "inProgress");
  return {
    busy: chat.unsent.length > 0 || chat.compactsAt === turns.length || (!chat.hasGivenUp && (awaitsTurn || isRunning(phase))),
    outcome: chat.failedAt === turns.length ? "error" : (OUTCOMES[phase] ?? null),
    messages: [...rows.map((row) => ({ role: ROLES[row.kind] ?? row.kind, text: row.text })), ...chat.unsent.map((text) => ({ role: "user", text }))],
    cards: cardsOf(chat).length,
    children: (session?.threads.filter((row) => row.parent) ?? []).map((child) => ({
      busy: isRunning(child.phase),
      text: rowsOf(child.id).findLast((row) => row.kind === "agentMessage" && row.status === "completed")?.text,
    })),
    tokens: tokens.get(chat.thread ?? ""),
  };
}

await serveApp({
  can: ["messages", "streaming", "children", "tokens", "chats", "shared", "deadline", ...(isOnSocket ? (["socket"] as const) : [])],
  look: (name) => look(chatOf(name)),
  send(name, text) {
    const chat = chatOf(name);
    chat.unsent.push(text);
    return act(chat, async () => store.send((chat.thread ??= await store.startThread()), chat.unsent.shift()!));
  },
  compact(name) {
    const chat = chatOf(name);
    chat.compactsAt = turnsOf(chat).length;
    return act(chat, async () => store.compact((chat.thread ??= await store.startThread())));
  },
  open: (name, thread) => act(chatOf(name), () => rejoin(Object.assign(chatOf(name), { thread }))),
  steer: (name, text) => void store.steer(chatOf(name).thread!, text),
  interrupt: (name) => void store.interrupt(chatOf(name).thread!),
  answer: (name, decision) => store.answer(cardsOf(chatOf(name))[0], decision),
  reconnect: () => (link ??= connect()).ready,
  close: () => link?.close(),
});
