// Starts codex-acp, for both drivers.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";

export interface Agent {
  stdin: WritableStream<Uint8Array>;
  stdout: ReadableStream<Uint8Array>;
  /** Closes its stdin, as an editor does, so that it can end its codex. */
  close(): Promise<void>;
}

/** How long codex-acp has to exit by itself. */
const GRACE_MS = 3000;

export function startAgent(settings: Record<string, string> = {}): Agent {
  const child = spawn(process.execPath, [`${import.meta.dirname}/node_modules/.bin/codex-acp`], {
    env: { ...process.env, CODEX_PATH: process.env.CODEX_BIN, NO_BROWSER: "1", ...settings },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  return {
    stdin: Writable.toWeb(child.stdin),
    stdout: Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>,
    async close() {
      child.stdin.end();
      const timer = setTimeout(() => child.kill(), GRACE_MS);
      await exited;
      clearTimeout(timer);
    },
  };
}
