// The driver of hapi's own page, in a browser: `just check-hapi-page`.

import { servePage } from "codex-conform/page";
import { Hub } from "./hub.ts";

const hub = new Hub();
let starting: Promise<void> | undefined;
process.on("exit", () => hub.stop());

await servePage({
  // The form for a new chat takes a dozen clicks, so the hub is asked for one.
  async page({ newPage, home }) {
    const [page] = await Promise.all([newPage(), (starting ??= hub.start())]);
    const { sessionId } = await hub.post<{ sessionId: string }>(`/machines/${hub.machine}/spawn`, { directory: home, agent: "codex", permissionMode: "default" });
    await page.goto(`${hub.url}/sessions/${sessionId}?token=${hub.accessToken}`);
    return page;
  },
  reset: () => hub.forgetChats(),
  input: '[data-testid="rich-composer-input"]',
  stop: 'button[aria-label="Abort"]',
  user: '[data-hapi-message-role="user"]',
  agent: '[data-hapi-message-role="assistant"] .aui-md',
  card: '[data-hapi-message-role="assistant"]',
  accept: "role=button[name=/^(Yes|Allow|Submit)$/]",
  decline: "role=button[name=/^(Abort|Deny)$/]",
  option: "button[aria-pressed]",
  // It mends a dropped connection by itself, and resumes a dead chat at the next prompt.
  reconnect: [],
  duringTurn: "queue",
  can: ["shared"],
});
