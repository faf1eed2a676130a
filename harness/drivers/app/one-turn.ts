// The same app behind a one-turn driver: `codex-conform check --can all -- node one-turn.ts`.

import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { App } from "./app.ts";
import { on } from "./switches.ts";
import { drawn } from "./transcript.ts";

const { CONFORM_TASK: task, CONFORM_PROMPT = "", CONFORM_FOLLOW_UP = "", CONFORM_THREAD = "", CONFORM_RESULT = "" } = process.env;
const app = new App();
const chat = app.chat("main");

async function until(isSo: () => boolean): Promise<void> {
  for (; !isSo(); await sleep(2)) {
    if (app.cardsOf(chat).length > 0) app.answer(chat, true);
  }
}

if (task === "rejoin") app.open(chat, CONFORM_THREAD);
else app.send(chat, CONFORM_PROMPT);
await until(() => chat.turn !== undefined || chat.outcome !== null);
if (task === "interrupt") app.interrupt(chat);
if (task === "steer") app.steer(chat, CONFORM_FOLLOW_UP);
await until(() => !chat.isBusy);
if (task === "resume") await app.reload(chat);

const replies = chat.rows.filter((row) => row.role === "agent").map((row) => row.text);
const text = task === "resume" || on("child-text-in-parent") ? replies.join("\n") : chat.reply;
writeFileSync(CONFORM_RESULT, JSON.stringify({ status: on("always-error") ? "error" : chat.outcome, text: text && drawn(text, "agent") }));
app.close();
