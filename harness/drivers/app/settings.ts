// What the app asks codex besides its chats, and how strictly it reads each result.

import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "./connection.ts";
import { on } from "./switches.ts";

const SETTINGS = ["account/read", "model/list", "config/read", "skills/list", "thread/list"];
const LIMITS = "account/rateLimits/read";
const READS = on("reads-settings") || on("needs-service-tiers") || on("needs-session-id") || on("rejects-new-settings");
/** A closed list for each member that has one. */
const KNOWN_VALUES: Record<string, RegExp | undefined> = {
  source: /^(cli|vscode|exec|appServer|unknown)$/,
  approvalPolicy: /^(untrusted|on-request|on-failure|never)$/,
  planType: /^(free|plus|pro|team|enterprise)$/,
  model_verbosity: /^(low|medium|high)$/,
  scope: /^(user|repo|system|admin)$/,
  inputModalities: /^((text|image|audio),?)*$/,
};

/** A chat goes on without them. */
export async function readSettings(connection: Connection): Promise<void> {
  if (on("reads-settings") || on("refused-request-loops")) void readLimits(connection);
  if (READS) await Promise.allSettled(SETTINGS.map((method) => connection.call(method, {})));
}

async function readLimits(connection: Connection): Promise<void> {
  const isEndless = on("refused-request-loops");
  for (let tries = 0; connection.isOpen && (isEndless || tries < 3); tries++) {
    if (await connection.call(LIMITS, undefined).catch(() => undefined)) return;
    await sleep(isEndless ? 100 : 100 << tries);
  }
}

/** Throws as a decoder with generated types would. */
export function decode(method: string, result: object): void {
  const text = JSON.stringify(result);
  const need = (member: string): void => {
    if (!text.includes(`"${member}":`)) throw new Error(`missing field ${member} in the result of ${method}`);
  };
  if (on("needs-codex-home") && method === "initialize") need("codexHome");
  if (on("needs-session-id") && /^thread\/(start|resume)$/.test(method)) need("sessionId");
  if (on("needs-session-id") && method === "thread/list") need("backwardsCursor");
  if (on("needs-turn-times") && method === "turn/start") need("startedAt");
  if (on("needs-service-tiers") && method === "model/list") need("serviceTiers");
  if (!on("rejects-new-settings")) return;
  JSON.parse(text, (key, value: unknown) => {
    const word = typeof value === "string" ? value : Array.isArray(value) ? value.join() : undefined;
    if (word !== undefined && KNOWN_VALUES[key]?.test(word) === false) throw new Error(`unknown variant ${word} in the result of ${method}`);
    return value;
  });
}
