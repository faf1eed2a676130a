// The app driver for codex-acp: `codex-conform check --app -- node app-driver.ts`. It needs Node 22.18.
// Read editor.ts next, then session.ts and cards.ts.

import { createInterface } from "node:readline";
import { Editor } from "./editor.ts";

type Command = Record<"do" | "chat" | "text" | "with" | "thread", string> & { id: number };

const editor = new Editor();
const say = (line: object): void => console.log(JSON.stringify(line));

/** Each returns what its `done` has beyond an id. */
const actions: Record<string, (command: Command) => object | void> = {
  look: ({ chat }) => ({ view: editor.look(chat) }),
  send: ({ chat, text }) => editor.prompt(chat, text),
  steer: ({ chat, text }) => editor.prompt(chat, text),
  compact: ({ chat }) => editor.prompt(chat, "/compact"),
  interrupt: ({ chat }) => editor.cancel(chat),
  answer: (command) => ({ as: editor.answer(command.chat, command.with === "accept") }),
  open: ({ chat, thread }) => editor.open(chat, thread),
  reconnect: () => editor.reconnect(),
};

// It has no `tokens`, since ACP tells how full the context is, and not the thread's total.
const can = ["messages", "streaming", "cards", "children", "chats", "steer", "compact", "interrupt", "open", "reconnect"];
// codex-acp refuses a checkpoint at once, while earlier frames still wait in its queue.
say({ conform: "hello", version: 1, can, lagMs: 200 });

for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line) as Command;
  try {
    say({ conform: "done", id: command.id, ...actions[command.do](command) });
  } catch (error) {
    say({ conform: "done", id: command.id, error: String(error) });
  }
}
await editor.close();
process.exit();
