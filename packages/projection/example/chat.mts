// A chat app on codex-projection, with `check --app` as its user:
//
//   codex-conform check --app -- node chat.mts            it starts codex
//   codex-conform check --app -- node chat.mts --socket   it connects to one that listens

import { spawn } from "node:child_process";
import { serveApp, type View } from "codex-conform";
import { type Session, Store } from "codex-projection";
import { cardsOf, type Chat, isRunning, turnsOf, viewOf } from "./view.mts";

const isOnSocket = process.argv.includes("--socket");
const deadlineMs = Number(process.env.CONFORM_DEADLINE_MS ?? 600_000);

const store = new Store();
const chats = new Map<string, Chat>();
let link: { ready: Promise<unknown>; close(): void } | undefined;
let silence: NodeJS.Timeout | undefined;

// This app has no tools of its own, and a call of one is no question for its user.
store.on("asked", (request) => request.method === "item/tool/call" && store.answer(request, "decline"));

const chatOf = (name: string): Chat => chats.get(name) ?? chats.set(name, { unsent: [] }).get(name)!;
const sessionOf = (chat: Chat): Session | undefined => store.snapshot(chat.thread);
const look = (chat: Chat): View => viewOf(chat, sessionOf(chat), chat.thread ? store.queued(chat.thread) : []);
const countTurns = (chat: Chat): number => turnsOf(sessionOf(chat)).length;
const threadOf = async (chat: Chat): Promise<string> => (chat.thread ??= await store.startThread());

function connect(): NonNullable<typeof link> {
  const codex = isOnSocket ? undefined : spawn(process.env.CODEX_BIN ?? "codex", ["app-server"], { stdio: ["pipe", "pipe", "ignore"] });
  const socket = isOnSocket ? new WebSocket(process.env.CODEX_URL!) : undefined;
  const connection = store.connect((frame) => (waitForSilence(), codex ? codex.stdin.write(frame + "\n") : socket?.send(frame)));
  const end = (): void => {
    if (link !== own) return;
    link = undefined;
    for (const chat of chats.values()) chat.askedAt = undefined;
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
  if (chat.thread && !sessionOf(chat)?.threads[0].archived) await store.resume(chat.thread);
  chat.hasGivenUp = false;
  for (const child of sessionOf(chat)?.threads ?? []) if (child.parent && isRunning(child.phase)) void store.resume(child.id);
}

/** Gives up on a server that says nothing while it is awaited. Time with a card open does not count. */
function waitForSilence(): void {
  clearTimeout(silence);
  silence = setTimeout(() => {
    const views = [...chats.values()].map((chat) => ({ chat, ...look(chat) }));
    const stuck = views.filter(({ busy, cards }) => busy && cards === 0);
    for (const { chat } of stuck) Object.assign(chat, { hasGivenUp: true, failure: { reason: "codex is silent", at: countTurns(chat) } });
    if (stuck.length > 0) link?.close();
  }, deadlineMs);
}

/** Does something once there is a connection. If that fails, the chat shows an error until its next turn. */
async function act(name: string, action: (chat: Chat) => Promise<unknown>): Promise<void> {
  const chat = chatOf(name);
  chat.failure = undefined;
  try {
    await (link ??= connect()).ready;
    await action(chat);
  } catch (error) {
    Object.assign(chat, { unsent: [], askedAt: undefined, failure: { reason: String(error), at: countTurns(chat) } });
  }
}

/** Starts a turn that has no input, and so no row to show that it is awaited. */
function begin(name: string, start: (thread: string) => Promise<unknown>): Promise<void> {
  chatOf(name).askedAt = countTurns(chatOf(name));
  return act(name, async (chat) => start(await threadOf(chat)));
}

async function list(cursor: string | null = null): Promise<string[]> {
  await (link ??= connect()).ready;
  const { data, nextCursor } = await store.list(cursor);
  return [...data.map((thread) => thread.id), ...(nextCursor ? await list(nextCursor) : [])];
}

await serveApp({
  can: ["messages", "streaming", "children", "tokens", "tools", "asks", "error", "steps", "chats", "shared", "deadline", ...(isOnSocket ? (["socket"] as const) : [])],
  look: (name) => look(chatOf(name)),
  send(name, text) {
    chatOf(name).unsent.push(text);
    return act(name, async (chat) => store.send(await threadOf(chat), chat.unsent.shift()!));
  },
  queue: (name, text) => act(name, (chat) => store.queue(chat.thread!, text)),
  compact: (name) => begin(name, (thread) => store.compact(thread)),
  review: (name, text) => begin(name, (thread) => store.review(thread, text)),
  open: (name, thread) => act(name, (chat) => rejoin(Object.assign(chat, { thread }))),
  reload: (name) => act(name, rejoin),
  fork: (name, into) => act(into, async (copy) => (copy.thread = await store.fork(chatOf(name).thread!))),
  undo: (name) => act(name, (chat) => store.undo(chat.thread!)),
  archive: (name) => act(name, (chat) => store.archive(chat.thread!)),
  list: () => list(),
  steer: (name, text) => void store.steer(chatOf(name).thread!, text),
  interrupt: (name) => void store.interrupt(chatOf(name).thread!),
  answer: (name, decision) => store.answer(cardsOf(sessionOf(chatOf(name)))[0], decision),
  reconnect: () => (link ??= connect()).ready,
  close: () => link?.close(),
});
