// The driver: `codex-conform check` runs this once for each case. It puts one prompt through a
// client, and writes down what that client's user would have seen.

import { writeFileSync } from "node:fs";
import { Client } from "./client.mts";

const { CONFORM_PROMPT: prompt, CONFORM_RESULT: result } = process.env;
if (!prompt || !result) throw new Error("run this with `codex-conform check -- …`");

// Use your own client here. It must start $CODEX_BIN as codex, and accept each approval.
const client = new Client();
await client.run(prompt);

// The status is completed, failed or interrupted. If your client throws, it is error, with the message as the text.
writeFileSync(result, JSON.stringify({ status: client.outcome, text: client.reply ?? "" }));
client.close();
