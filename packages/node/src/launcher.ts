#!/usr/bin/env node
// The command `codex-conform`: it runs the executable, and ends as that does.

import { spawn } from "node:child_process";
import { constants } from "node:os";
import { binaryPath } from "./binary.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

function launch(binary: string, words: string[]): void {
  const isWindows = process.platform === "win32";
  const isUnderNpx = process.env.npm_lifecycle_event === "npx" && /^"?codex-conform\b/.test(process.env.npm_lifecycle_script ?? "");
  // Where Node can turn into the program, even SIGKILL reaches it.
  if (!isWindows && !isUnderNpx) process.execve?.(binary, [binary, ...words], process.env);

  const child = spawn(binary, words, { stdio: "inherit" }).on("error", fail);
  // On Windows the console tells the child too, and `kill` would end it before it has cleaned up.
  for (const signal of SIGNALS) process.on(signal, () => isWindows || child.kill(signal));
  // npx runs this in a shell, and some shells die of a signal without passing it on.
  const parent = process.ppid;
  if (isUnderNpx) setInterval(() => process.ppid === parent || child.killed || child.kill(), 100).unref();
  child.on("exit", (code, signal) => {
    process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
  });
}

function fail(error: unknown): never {
  console.error(`error: ${(error as Error).message}`);
  process.exit(2);
}

try {
  launch(binaryPath(), process.argv.slice(2));
} catch (error) {
  fail(error);
}
