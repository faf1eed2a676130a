import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { binaryPath } from "./binary.ts";

/** A `codex` for one test. If nobody closes it, it goes when this process does. */
export interface Codex {
  /** The executable. Give it to your client as its path to codex. */
  readonly bin: string;
  /** Ends every process that was started from it, and removes its files. */
  close(): Promise<void>;
}

export interface CodexOptions {
  /** The context of a test in vitest or `node:test`. The codex is closed when that test ends. */
  test?: { onTestFinished(end: () => Promise<void>): unknown } | { after(end: () => Promise<void>): unknown };
  /** The version of codex; 0.142.5 by default. */
  version?: string;
  /** Any other flags for `shim`, such as `--pace` or `--codex`. */
  args?: readonly string[];
}

export interface LiveOptions extends CodexOptions {
  /** Overrides of codex's configuration, by dotted key. */
  config?: Record<string, unknown>;
}

type Worded = "say" | "trickle" | "delta" | "done" | "id" | "phase" | "summary" | "exec" | "patch" | "spawn" | "join" | "gate" | "fail";

/** One thing that the scripted model does, as in a scenario's `model`. */
export type Action =
  | { [Name in Worded]: Record<Name, string> }[Worded]
  | { think: string | readonly string[] }
  | { call: { tool: string; args?: unknown } }
  | { usage: number }
  | { item: unknown }
  | { event: unknown }
  | { headers: Record<string, string> }
  | { refuse: { status: number; body?: unknown } }
  | "cut";

type Lane = readonly (Action | readonly Action[])[];

/** The model's responses, in order. With sub-agents, a list for each: the first thread plays `main`. */
export type Model = Lane | { main: Lane; [lane: string]: Lane };

/** A stand-in for codex that plays a recording's file, a scenario's file, or a built-in scenario by name. */
export function replayedCodex(source: string, options: CodexOptions = {}): Promise<Codex> {
  return borrow(`--replay=${source}`, "", options);
}

/** Real codex, with no account, on a model that does what you list. The commands that it lists run for real. */
export function liveCodex(model: Model, options: LiveOptions = {}): Promise<Codex> {
  const scenario = { model: "main" in model ? model : { main: model }, config: options.config };
  return borrow("--live=-", JSON.stringify(scenario), options);
}

async function borrow(mode: string, input: string, { test, version, args = [] }: CodexOptions): Promise<Codex> {
  const lender = spawn(binaryPath(), ["shim", "--lend", mode, ...(version ? ["--codex-version", version] : []), ...args]);
  const [closed, complaints] = [once(lender, "close"), [] as string[]];
  const handles = [lender, ...(lender.stdio.slice(0, 3) as Socket[])];
  const close = async (): Promise<void> => {
    handles.forEach((handle) => handle.ref());
    lender.stdin.end();
    await closed;
  };
  if (test && "onTestFinished" in test) test.onTestFinished(close);
  else test?.after(close);

  lender.stderr.setEncoding("utf8").on("data", (text: string) => complaints.push(text));
  lender.stdin.on("error", () => {}).write(input + "\n"); // if it has exited, it says why
  const first = once(createInterface({ input: lender.stdout }), "line") as Promise<string[]>;
  const [line] = await Promise.race([first, closed.then(() => [])]);
  if (line === undefined) throw new Error(complaints.join("").trim());
  handles.forEach((handle) => handle.unref());
  return { bin: JSON.parse(line) as string, close };
}
