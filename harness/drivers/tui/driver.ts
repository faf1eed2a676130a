// The app driver for codex's terminal UI: `codex-conform check --app -- node driver.ts PATH`. It needs Node 22.18.
// PATH is the real codex binary. Read window.ts next, then screen.ts and terminal.ts.

import { type Actions, serve } from "../serve.ts";
import { Window } from "./window.ts";

const codex = process.argv.at(2);
if (!codex) throw new Error("usage: node driver.ts PATH, where PATH is the real codex binary");
if (!process.env.CODEX_HOME) throw new Error("run this driver with `codex-conform check --app`");

const windows = new Map<string, Window>();

const windowOf = (chat: string, thread?: string): Window => {
  const window = windows.get(chat) ?? new Window(codex, thread);
  windows.set(chat, window);
  return window;
};

const actions: Actions = {
  look: async ({ chat }) => ({ view: (await windows.get(chat)?.look()) ?? { busy: false, messages: [], cards: 0 } }),
  send: ({ chat, text }) => windowOf(chat).send(text),
  steer: ({ chat, text }) => windowOf(chat).enter(text),
  compact: ({ chat }) => windowOf(chat).send("/compact"),
  interrupt: ({ chat }) => windowOf(chat).interrupt(),
  answer: async (command) => ({ as: await windowOf(command.chat).answer(command.with === "accept") }),
  open: ({ chat, thread }) => void windowOf(chat, thread),
  // The terminal UI reconnects by itself.
  reconnect: () => {},
};

const can = ["socket", "messages", "cards", "steer", "compact", "interrupt", "open", "reconnect", "rendered"];
await serve({ can, probe: false, lagMs: 300 }, actions);
await Promise.all([...windows.values()].map((window) => window.close()));
process.exit();
