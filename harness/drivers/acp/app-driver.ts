// The app driver for codex-acp: `codex-conform check --app -- node app-driver.ts`. It needs Node 22.18.
// Read editor.ts next, then session.ts, tools.ts and cards.ts.

import { type Actions, serve } from "../serve.ts";
import { Editor } from "./editor.ts";

const editor = new Editor();

const actions: Actions = {
  look: ({ chat }) => ({ view: editor.look(chat) }),
  send: ({ chat, text }) => editor.prompt(chat, text),
  steer: ({ chat, text }) => editor.prompt(chat, text),
  compact: ({ chat }) => editor.prompt(chat, "/compact"),
  interrupt: ({ chat }) => editor.cancel(chat),
  answer: (command) => ({ as: editor.answer(command.chat, command.with === "accept") }),
  open: ({ chat, thread }) => editor.open(chat, thread),
  reconnect: () => editor.reconnect(),
  reload: ({ chat }) => editor.reload(chat),
  list: async () => ({ threads: await editor.list() }),
  fork: ({ chat, into }) => editor.fork(chat, into),
  review: ({ chat, text }) => editor.prompt(chat, `/review ${text}`),
};

// It has no `tokens`, since ACP tells how full the context is, and not the thread's total. It has no queue.
// It takes a turn back only over ACP v1, and archives only for one editor.
const members = ["messages", "streaming", "cards", "asks", "children", "tools", "error", "steps"];
const can = [...members, "chats", "steer", "compact", "interrupt", "open", "reconnect", "reload", "list", "fork", "review"];
// codex-acp refuses a checkpoint at once, while earlier frames still wait in its queue.
await serve({ can, lagMs: 200 }, actions);
await editor.close();
process.exit();
