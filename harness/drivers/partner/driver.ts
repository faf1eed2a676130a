// The driver of codex-partner's page: `just check-partner`.

import { servePage } from "codex-conform/page";

await servePage({
  command: `"${process.argv[2]}" --host 127.0.0.1 --port {port}`,
  url: "http://127.0.0.1:{port}",
  // With no bus it starts codex as its child, and not as a service of systemd.
  env: { CODEX_DASHBOARD_AUTH: "none", CODEX_DASHBOARD_DATA: "{home}/data", XDG_RUNTIME_DIR: "{home}", DBUS_SESSION_BUS_ADDRESS: undefined },
  // A new chat accepts all approvals by itself.
  newChat: [(page) => page.selectOption("#language-select", "en"), "#new-task", "#permission-toggle.active", (page) => page.locator("#permission-toggle:not(.active)").waitFor()],
  input: "#message-input",
  stop: "#send-codex.stop-mode",
  user: ".message.user .message-content",
  agent: ".message.assistant .message-content",
  card: ".approval-card",
  accept: '[data-approval-decision="accept"]',
  decline: ".approval-action.danger",
  reconnect: [],
});
