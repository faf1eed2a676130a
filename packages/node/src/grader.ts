import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { binaryPath } from "./binary.ts";
import type { Grade } from "./cases.ts";

/** A `check --test`, which takes a case's name on its stdin and prints the grade. It is started when it is needed. */
export class Grader {
  readonly #words: string[];
  readonly #cwd?: string;
  #check?: Check;
  /** Tests may run at once, and ask in turn. */
  #latest: Promise<unknown> = Promise.resolve();

  constructor(words: string[], cwd?: string) {
    this.#words = words;
    this.#cwd = cwd;
  }

  grade(name: string): Promise<Grade> {
    return this.#inTurn(async () => {
      if (!this.#check || this.#check.hasEnded) this.#check = new Check(this.#words, this.#cwd);
      return JSON.parse(await this.#check.ask(name)) as Grade;
    });
  }

  /** Without this, it ends with the end of this process. */
  close(): Promise<void> {
    return this.#inTurn(async () => this.#check?.end());
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#latest.then(work);
    this.#latest = result.catch(() => undefined);
    return result;
  }
}

class Check {
  hasEnded = false;
  readonly #child: ChildProcessWithoutNullStreams;
  /** It gives what went wrong. */
  readonly #ended: Promise<Error>;
  #onLine?: (line: string) => void;

  constructor(words: string[], cwd?: string) {
    const child = spawn(binaryPath(), words, { cwd });
    let stdout = "";
    let stderr = "";
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      stdout += text;
      if (!stdout.endsWith("\n")) return;
      this.#onLine?.(stdout);
      stdout = "";
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
    // `close` follows.
    child.stdin.on("error", () => undefined);
    this.#child = child;
    this.#ended = new Promise<Error>((resolve) => {
      child.on("error", resolve);
      child.on("close", (code, signal) => {
        if (code === 0 && stderr.includes("warning:")) console.warn(stderr.slice(stderr.indexOf("warning:")).trim());
        resolve(new Error(stderr || `codex-conform has ended (${signal ?? code})`));
      });
    }).finally(() => (this.hasEnded = true));
  }

  async ask(name: string): Promise<string> {
    this.#keepProcessAlive(true);
    const line = new Promise<string>((resolve) => (this.#onLine = resolve));
    this.#child.stdin.write(`${name}\n`);
    const reply = await Promise.race([line, this.#ended]);
    this.#keepProcessAlive(false);
    if (reply instanceof Error) throw reply;
    return reply;
  }

  async end(): Promise<void> {
    this.#keepProcessAlive(true);
    this.#child.stdin.end();
    await this.#ended;
  }

  /** A filter may leave out the last test, which would have ended it. */
  #keepProcessAlive(isKept: boolean): void {
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, ...([stdin, stdout, stderr] as unknown as Socket[])]) handle[isKept ? "ref" : "unref"]?.();
  }
}
