// The example app as an agent of the Agent Client Protocol: `codex-conform check --acp -- node agent.ts`.
// With --plain it is an agent of another make: it has only ACP v1, ids of its own, and no sub-agents.

import { createInterface } from "node:readline";
import { App } from "./app.ts";
import { textOf } from "./cards.ts";
import { Menu } from "./menu.ts";
import type { Frame } from "./protocol.ts";
import type { Thread } from "./thread.ts";
import { Updates } from "./updates.ts";

interface Message {
  id?: number;
  method?: string;
  params: { protocolVersion: number; sessionId: string; prompt: { text: string }[] };
  result?: { outcome: { optionId?: string } };
}

const IS_PLAIN = process.argv.includes("--plain");
const PREFIX = IS_PLAIN ? "session-" : "";
/** The app does not say when it changes. */
const POLL_MS = 15;
const COMMANDS = [
  { type: "command", name: "compact", description: "Compact" },
  { type: "command", name: "review", description: "Review", input: { type: "text", hint: "instructions" } },
];

const app = new App();
const menu = new Menu(app);
/** What the editor has been told of each chat and each sub-agent. */
const told = new Map<Thread, Updates>();
/** Each card that the editor has been asked about, by the id of that request. */
const asked = new Map<number, { card: Frame; chat: Thread }>();
/** In v1, what ends the call of each chat's prompt. */
const prompts = new Map<Thread, () => void>();
const chats = new Map<string, Thread>();
/** Those that the editor has yet to load. */
const forks = new Map<string, Thread>();
let version = 1;
let nextId = 0;

const write = (message: object): void => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const idOf = (thread: Thread): string => PREFIX + thread.id;
const notify = (thread: Thread, update: object): void => write({ method: "session/update", params: { sessionId: idOf(thread), update } });
const newChat = (): Thread => app.chat(`chat-${nextId++}`);

/** The editor is then told all that the chat has. */
function attach(chat: Thread): { sessionId: string } {
  chats.set(idOf(chat), chat);
  told.set(chat, new Updates(chat, version));
  return { sessionId: idOf(chat) };
}

function tell(): void {
  for (const chat of chats.values()) {
    for (const thread of [chat, ...(IS_PLAIN ? [] : chat.descendants)]) {
      const updates = told.get(thread) ?? new Updates(thread, version);
      told.set(thread, updates);
      const state = updates.state();
      if (state && thread !== chat) notify(thread.parent!, { sessionUpdate: "subagent_update", sessionId: idOf(thread), state });
      for (const update of updates.take()) notify(thread, update);
      if (state && thread === chat && version === 2) notify(chat, { sessionUpdate: "state_update", ...state });
    }
    ask(chat);
    if (!chat.isBusy) prompts.get(chat)?.();
  }
}

function ask(chat: Thread): void {
  const cards = app.cardsOf(chat);
  for (const [id] of [...asked].filter(([, one]) => one.chat === chat && !cards.includes(one.card))) {
    asked.delete(id);
    write({ method: "$/cancel_request", params: { requestId: id } });
  }
  for (const card of cards.filter((card) => [...asked.values()].every((one) => one.card !== card))) {
    const id = nextId++;
    const thread = app.thread(card.params?.threadId);
    const title = textOf(card, thread.tools.all);
    const options = [{ optionId: "yes", name: "Yes", kind: "allow_once" }, { optionId: "no", name: "No", kind: "reject_once" }];
    asked.set(id, { card, chat });
    write({ id, method: "session/request_permission", params: { sessionId: idOf(IS_PLAIN ? chat : thread), options, title, toolCall: { toolCallId: `card-${id}`, title } } });
  }
}

function prompt({ sessionId, prompt: [{ text }] }: Message["params"]): object | Promise<object> {
  const chat = chats.get(sessionId)!;
  if (text === "/compact") app.compact(chat);
  else if (text.startsWith("/review ")) menu.review(chat, text.slice("/review ".length)).catch((error: unknown) => app.fail(chat, error));
  else if (chat.isBusy) app.steer(chat, text);
  else app.send(chat, text);
  tell();
  if (version === 2) return { messageId: `prompt-${nextId++}` };
  return new Promise((resolve, reject) =>
    prompts.set(chat, () => {
      prompts.delete(chat);
      if (chat.outcome === "failed" || chat.outcome === "error") reject(new Error(chat.error ?? ""));
      else resolve({ stopReason: chat.outcome === "interrupted" ? "cancelled" : "end_turn" });
    }),
  );
}

async function load({ sessionId }: Message["params"]): Promise<object> {
  const chat = chats.get(sessionId) ?? forks.get(sessionId) ?? newChat();
  if (!chat.id) app.open(chat, sessionId.slice(PREFIX.length));
  await (chats.delete(sessionId) ? app.reload(chat) : app.load(chat));
  attach(chat);
  tell();
  if (version === 2) notify(chat, { sessionUpdate: "replay_complete" });
  return {};
}

const methods: Record<string, ((params: Message["params"]) => unknown) | undefined> = {
  initialize({ protocolVersion }) {
    version = IS_PLAIN ? 1 : protocolVersion;
    const session = { list: {}, fork: {}, archive: {} };
    if (version === 1) return { protocolVersion: 1, agentCapabilities: { loadSession: true, sessionCapabilities: session } };
    return { protocolVersion: 2, info: { name: "example", version: "1" }, capabilities: { session } };
  },
  async "session/new"() {
    const chat = newChat();
    await app.load(chat);
    notify(chat, { sessionUpdate: "available_commands_update", availableCommands: COMMANDS });
    return attach(chat);
  },
  async "session/fork"({ sessionId }) {
    const copy = newChat();
    await menu.fork(chats.get(sessionId)!, copy);
    forks.set(idOf(copy), copy);
    return { sessionId: idOf(copy) };
  },
  "session/load": load,
  "session/resume": load,
  "session/prompt": prompt,
  "session/cancel": ({ sessionId }) => app.interrupt(chats.get(sessionId)!),
  "session/list": async () => ({ sessions: (await menu.list()).map((id) => ({ sessionId: PREFIX + id, cwd: process.cwd() })) }),
  "session/archive": ({ sessionId }) => menu.archive(chats.get(sessionId)!, [...chats.values()].at(-1)!),
};

async function take({ id, method, params, result }: Message): Promise<void> {
  const one = method ? undefined : asked.get(id!);
  // The editor cancels each request when its user presses stop. One that codex does not then end is asked again.
  if (one && !result?.outcome.optionId) asked.delete(id!);
  if (one && result?.outcome.optionId && app.cardsOf(one.chat).includes(one.card)) app.answer(one.chat, result.outcome.optionId === "yes", one.card);
  if (!method) return;
  try {
    if (!methods[method]) return write({ id, error: { code: -32601, message: "Method not found" } });
    const result = await methods[method](params);
    if (id !== undefined) write({ id, result: result ?? {} });
  } catch (error) {
    write({ id, error: { code: -32603, message: String(error) } });
  }
}

setInterval(tell, POLL_MS);
for await (const line of createInterface({ input: process.stdin })) void take(JSON.parse(line) as Message);
app.close();
process.exit();
