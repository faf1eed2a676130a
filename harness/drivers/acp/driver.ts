// A driver for codex-acp, which puts codex behind the Agent Client Protocol. It needs Node 22.18.
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { PROTOCOL_VERSION, type PromptResponse, client, ndJsonStream } from "@agentclientprotocol/sdk";

const { CODEX_BIN, CONFORM_PROMPT = "", CONFORM_RESULT = "" } = process.env;
const agent = spawn(process.execPath, [`${import.meta.dirname}/node_modules/.bin/codex-acp`], {
  env: { ...process.env, CODEX_PATH: CODEX_BIN },
  stdio: ["pipe", "pipe", "inherit"],
});
const output = Readable.toWeb(agent.stdout) as ReadableStream<Uint8Array>;

let text = "";
const status: string = await client({ name: "driver" })
  .onRequest("session/request_permission", ({ params: { options } }) => {
    const allow = options.find((option) => option.kind === "allow_once") ?? options[0];
    return { outcome: { outcome: "selected", optionId: allow.optionId } };
  })
  .onNotification("session/update", ({ params: { update } }) => {
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      text += update.content.text;
    }
  })
  .connectWith(ndJsonStream(Writable.toWeb(agent.stdin), output), async (acp) => {
    await acp.request("initialize", { protocolVersion: PROTOCOL_VERSION });
    const { sessionId } = await acp.request("session/new", { cwd: process.cwd(), mcpServers: [] });
    const prompt = [{ type: "text" as const, text: CONFORM_PROMPT }];
    const { stopReason } = await acp.request<PromptResponse>("session/prompt", { sessionId, prompt });
    return stopReason === "end_turn" ? "completed" : stopReason === "cancelled" ? "interrupted" : "failed";
  })
  .catch((error: unknown) => {
    console.error(error);
    return "error";
  });
writeFileSync(CONFORM_RESULT, JSON.stringify({ status, text }));
agent.kill();
