// The app driver: `codex-conform check --app` runs this, and acts as the user.
// It sends a command as a line of JSON, and gets a line back.

import { createInterface } from "node:readline";
import { Client } from "./client.mts";

// Use your own app's store here. It must start $CODEX_BIN as codex, and accept each approval.
let client = new Client();

// Each word that you add to `can`, such as "messages" or "cards", unlocks more cases.
// With the npm package, `serveApp` from "codex-conform" does all of this loop, with types.
console.log(JSON.stringify({ conform: "hello", version: 1, can: ["reset"] }));

for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line) as { id: number; do: string; text: string };
  let view: object | undefined;
  if (command.do === "send") void client.run(command.text); // never wait for codex here
  if (command.do === "look") view = { busy: client.busy, outcome: client.outcome, reply: client.reply };
  if (command.do === "reset") {
    // The next case begins: end codex, and forget every chat. If you cannot, take "reset" out of `can`.
    client.close();
    client = new Client();
  }
  console.log(JSON.stringify({ conform: "done", id: command.id, view }));
}
client.close();
