// Loads the package in Chromium as it is, from the folder $PACKAGE, and runs the guide's lines for a browser.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename } from "node:path";
import { test } from "node:test";
import { browser, recorded } from "../../../harness/tests/pages/browser.ts";

const guide = readFileSync(new URL("../../../docs/typescript.md", import.meta.url), "utf8");
const PAGE = `<!doctype html><ul></ul><script type="module">
  import { Store } from "./index.js";
  const [store, socket] = [new Store(), new WebSocket("ws://" + location.host)];
  ${guide.split("```js\n")[1].split("```")[0]}
  socket.onopen = async () => {
    await store.initialize({ name: "page", version: "1" });
    const thread = await store.startThread();
    const item = (row) => Object.assign(document.createElement("li"), { textContent: row.text, className: row.status });
    store.subscribe(() => document.querySelector("ul").replaceChildren(...store.snapshot(thread).messages.map(item)));
    store.send(thread, "Say hello.");
  };
</script>`;

void test("a page shows a transcript, with no bundler", async (context) => {
  const server = createServer(({ url = "" }, response) => {
    const isScript = url.endsWith(".js");
    response.setHeader("content-type", isScript ? "text/javascript" : "text/html");
    response.end(isScript ? readFileSync(`${process.env.PACKAGE}/lib/${basename(url)}`) : PAGE);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => server.close());

  // The server's frames of a real turn, in the runs that follow each frame of the client.
  const runs: string[][] = [];
  for (const line of recorded("plain-turn").trim().split("\n")) {
    const { from, frame } = JSON.parse(line) as { from?: string; frame?: object };
    if (frame && from === "client") runs.push([]);
    else if (frame) runs.at(-1)!.push(JSON.stringify(frame));
  }
  const page = await browser.newPage();
  page.on("pageerror", (error) => assert.fail(error));
  await page.routeWebSocket(/./, (socket) =>
    socket.onMessage((message) => {
      const own = (JSON.parse(String(message)) as { params?: { clientUserMessageId?: string } }).params?.clientUserMessageId;
      for (const frame of runs.shift() ?? []) socket.send(frame.replace(/"clientId":"[^"]*"/, `"clientId":"${own}"`));
    }),
  );
  await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
  await page.locator("li.completed").nth(1).waitFor();
  assert.deepEqual(await page.locator("li").allTextContents(), ["Say hello.", "Hello from the model."]);
});
