// The page driver: `codex-conform check --app` runs this once for each case. It starts your app, and uses it in a browser.
// A selector that does not fit is reported with what the page has, so a first guess will do.

import { servePage } from "codex-conform/page";

await servePage({
  command: "npm start -- --port {port}", // it must start the codex on PATH, or $CODEX_BIN
  url: "http://127.0.0.1:{port}",
  newChat: [], // what to click first, such as 'button:has-text("New chat")'
  input: "textarea", // Enter sends it
  stop: 'button:has-text("Stop")', // the chat is busy while this can be pressed
  user: ".message.user", // each message of the user
  agent: ".message.agent", // each message of the agent, and no tool's row
  card: ".approval", // each request for approval; with the next two, leave it out if there are none
  accept: 'button:has-text("Allow")',
  decline: 'button:has-text("Deny")',
  // reconnect: [], // what to click after codex has died, if anything; it unlocks the cases about that
});
