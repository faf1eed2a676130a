// An app driver for hapi: `codex-conform check --app -- node driver.ts`. It needs Node 22.18.
// Read hub.ts, chat.ts, page.ts and tools.ts next.

import { type Actions, serve } from "../serve.ts";
import { Chat, listThreads } from "./chat.ts";
import { Hub } from "./hub.ts";

const hub = new Hub();
const chats = new Map<string, Chat>();

function chat(name: string): Chat {
  const found = chats.get(name) ?? new Chat(hub);
  chats.set(name, found);
  return found;
}

const actions: Actions = {
  look: async (command) => ({ view: await chat(command.chat).look() }),
  send: (command) => chat(command.chat).send(command.text),
  steer: (command) => chat(command.chat).steer(command.text),
  interrupt: (command) => chat(command.chat).interrupt(),
  compact: (command) => chat(command.chat).send("/compact"),
  answer: async (command) => ({ as: await chat(command.chat).answer(command.with === "accept") }),
  open: (command) => chat(command.chat).open(command.thread),
  reconnect: () => chats.forEach((each) => each.reconnect()),
  reload: (command) => chat(command.chat).reload(),
  list: async () => ({ threads: await listThreads(hub) }),
  archive: (command) => chat(command.chat).archive(),
  fork: (command) => chat(command.into).forkOf(chat(command.chat)),
  queue: (command) => chat(command.chat).queue(command.text),
  reset: () => {
    chats.forEach((each) => each.forget());
    chats.clear();
    return hub.forgetChats();
  },
};

process.on("exit", () => hub.stop());
process.on("SIGINT", () => process.exit(1));
process.on("SIGTERM", () => process.exit(1));
await hub.start();

// It is `shared`, since codex's terminal UI can join the server of any chat.
// With codex, it can neither take a turn back nor ask for a review.
const members = ["messages", "cards", "asks", "children", "tools", "error", "steps"];
const can = [...members, "interrupt", "reconnect", "steer", "compact", "open", "shared", "reload", "list", "archive", "fork", "queue", "reset"];
// A frame passes through the chat's process and the hub before the page has it.
await serve({ can, lagMs: 300 }, actions);
await Promise.allSettled([...chats.values()].map((each) => each.close()));
process.exit();
