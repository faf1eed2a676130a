// The app driver: `codex-conform check --app -- node driver.ts`. It needs Node 22.18.

import { createInterface } from "node:readline";
import { App } from "./app.ts";
import { SHOWS_UNKNOWN, textOf } from "./cards.ts";
import { LAG_MS } from "./connection.ts";
import { setDeadline } from "./deadline.ts";
import { Menu } from "./menu.ts";
import { on } from "./switches.ts";
import type { Thread } from "./thread.ts";
import { drawn, transcript } from "./transcript.ts";

type Command = Record<"do" | "chat" | "text" | "with" | "thread" | "into", string> & { id: number; deadlineMs: number | null };

let app = new App();
let menu = new Menu(app);
/** The chat that was sent a prompt last. */
let latestChat = "";
const say = (line: object): void => console.log(JSON.stringify(line));

function look(name: string): object {
  const chat = app.chat(name);
  const latest = (rows: typeof chat.rows): string | undefined => rows.findLast((row) => row.role === "agent" && row.isWhole && row.turn !== "error")?.text;
  const cards = app.cardsOf(chat).slice(0, on("one-card-at-a-time") || on("newest-card-first") ? 1 : Infinity);
  return {
    busy: chat.hasSpinner,
    outcome: on("no-outcome") ? undefined : on("always-error") ? "error" : chat.outcome,
    reply: chat.reply && drawn(chat.reply, "agent"),
    messages: transcript(chat),
    cards: cards.length,
    asks: cards.map((card) => textOf(card, app.thread(card.params?.threadId).tools.all)),
    children: chat.descendants.map((child) => ({ busy: child.isBusy, text: latest(child.rows) })),
    tokens: chat.tokens,
    tools: chat.tools.rows,
    error: chat.error,
    steps: chat.steps,
  };
}

/** What the button for a choice says, if that is more than the choice. */
const buttons: Record<string, string | undefined> = {
  accept: on("accept-button-is-for-session") ? "acceptForSession" : undefined,
  decline: on("decline-button-cancels") ? "cancel" : undefined,
};

/** `done` does not wait for it. If it fails, the chat shows why. */
function begin(name: string, action: (chat: Thread) => Promise<void>): void {
  const chat = app.chat(name);
  action(chat).catch((error: unknown) => app.fail(chat, error));
}

const actions: Record<string, (command: Command) => void> = {
  send: ({ chat, text }) => app.send(app.chat((latestChat = chat)), text),
  steer: ({ chat, text }) => app.steer(app.chat(chat), text),
  interrupt: ({ chat }) => app.interrupt(app.chat(chat)),
  compact: ({ chat }) => app.compact(app.chat(chat)),
  answer: (command) => app.answer(app.chat(command.chat), command.with === "accept"),
  open: ({ chat, thread }) => app.open(app.chat(chat), thread),
  reconnect: () => app.reconnect(),
  reload: ({ chat }) => begin(chat, (chat) => app.reload(chat)),
  archive: ({ chat }) => begin(chat, (chat) => menu.archive(chat, app.chat(latestChat))),
  fork: ({ chat, into }) => begin(into, (copy) => menu.fork(app.chat(chat), copy)),
  undo: ({ chat }) => begin(chat, (chat) => menu.undo(chat)),
  review: ({ chat, text }) => begin(chat, (chat) => menu.review(chat, text)),
  queue: ({ chat, text }) => app.queue(app.chat(chat), text),
};

function reset({ deadlineMs }: Command): void {
  app.close();
  setDeadline(deadlineMs);
  app = new App();
  menu = new Menu(app);
}

if (!on("no-reset")) actions.reset = reset;

const optional = { messages: !on("reply-only"), streaming: !on("no-streaming"), cards: !on("no-cards"), asks: !on("no-cards"), socket: on("socket"), rendered: on("rendered") };
const can = ["children", "tokens", "chats", "shared", "deadline", "tools", "error", "steps", "list", ...Object.keys(actions), ...Object.entries(optional).flatMap(([name, has]) => (has ? name : []))];
say({ conform: "hello", version: 1, can, lagMs: on("applies-late") ? LAG_MS : undefined, probe: !SHOWS_UNKNOWN });

for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line) as Command;
  if (on("logs-on-stdout")) console.log(`doing ${line}\n{"level":"info"}`);
  try {
    if (command.do === "list") say({ conform: "done", id: command.id, threads: await menu.list() });
    else say({ conform: "done", id: command.id, as: buttons[command.with], view: command.do === "look" ? look(command.chat) : actions[command.do](command) });
  } catch (error) {
    say({ conform: "done", id: command.id, error: String(error) });
  }
}
app.close();
process.exit();
