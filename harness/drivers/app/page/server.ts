// Serves the example app's page, and gives each visit a codex of its own.

import { type ChildProcessByStdio, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import { stripTypeScriptTypes } from "node:module";
import { basename } from "node:path";
import type { Readable, Writable } from "node:stream";

const { CODEX_BIN, PORT, APP_SWITCHES = "" } = process.env;
// Anybody who can reach the page can run commands, so it is not for the user's own codex.
if (!CODEX_BIN) throw new Error("CODEX_BIN is not set: start this through driver.ts");

const read = (path: string, base = import.meta.url): string => readFileSync(new URL(path, base), "utf8");
const FILES: Record<string, (() => string) | undefined> = {
  "/": () => read("index.html").replace("{switches}", APP_SWITCHES),
  "/page.ts": () => stripTypeScriptTypes(read("page.ts")),
  "/chat.ts": () => stripTypeScriptTypes(read("chat.ts")),
  "/packages/projection/example/view.mts": () => stripTypeScriptTypes(read("../../../../packages/projection/example/view.mts")),
};
const servers = new Map<string, ChildProcessByStdio<Writable, Readable, null>>();

/** The response is its stdout, and ends when it does. */
function startCodex(response: ServerResponse): void {
  const id = randomUUID();
  const codex = spawn(CODEX_BIN!, ["app-server"], { stdio: ["pipe", "pipe", "ignore"] });
  servers.set(id, codex);
  codex.stdin.on("error", () => undefined);
  response.setHeader("location", `/codex/${id}`).flushHeaders();
  response.on("close", () => codex.stdin.end());
  codex.stdout.pipe(response);
}

createServer((request, response) => {
  const { pathname } = new URL(request.url ?? "", "http://127.0.0.1");
  const codex = servers.get(basename(pathname));
  if (pathname === "/codex") return startCodex(response);
  if (codex) return void request.on("end", () => response.end()).pipe(codex.stdin, { end: false });
  const text = pathname.startsWith("/lib/") ? read(basename(pathname), import.meta.resolve("codex-projection")) : FILES[pathname]?.();
  response.writeHead(text ? 200 : 404, { "content-type": pathname === "/" ? "text/html" : "text/javascript" }).end(text);
}).listen(Number(PORT), "127.0.0.1", () => console.log(`It is at http://127.0.0.1:${PORT}`));
