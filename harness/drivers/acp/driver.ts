// A driver for codex-acp, which puts codex behind the Agent Client Protocol. It needs Node 22.18.
import { writeFileSync } from "node:fs";
import { PROTOCOL_VERSION, type PromptResponse, client, ndJsonStream } from "@agentclientprotocol/sdk";
import { startAgent } from "./agent.ts";

const { CONFORM_PROMPT = "", CONFORM_RESULT = "" } = process.env;
const agent = startAgent();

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
  .connectWith(ndJsonStream(agent.stdin, agent.stdout), async (acp) => {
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
await agent.close();
