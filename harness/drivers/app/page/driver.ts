// The driver of the example app's page: `just check-page`.

import { servePage } from "codex-conform/page";

await servePage({
  command: `node "${import.meta.dirname}/server.ts"`,
  url: "http://127.0.0.1:{port}",
  input: "textarea",
  stop: "#stop",
  user: ".message.user",
  agent: ".message.agent",
  card: ".card",
  accept: ".accept",
  decline: ".decline",
  reconnect: async (page) => void (await page.locator("#reconnect:visible").click({ timeout: 1000 }).catch(() => undefined)),
  reload: (page) => page.reload(),
  open: (page, thread, { url }) => page.goto(`${url}/?thread=${thread}`),
  duringTurn: "steer",
  can: ["streaming", "asks", "shared"],
  lagMs: 100,
});
