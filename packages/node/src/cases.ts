import { spawnSync } from "node:child_process";
import { binaryPath } from "./binary.ts";
import { Grader } from "./grader.ts";

export interface CheckOptions {
  /** The driver's command line, such as `["node", "conform/driver.mts"]`. */
  driver: readonly string[];
  /** Whether it is an app driver. */
  app?: boolean;
  /** The releases of codex, such as `"latest"` or `["0.142.5", "0.177.3"]`. By default it is the newest built-in one. */
  version?: string | readonly string[];
  /** Whether to play recordings in place of real codex, which the first case otherwise installs. */
  replay?: boolean;
  /** Any other words for `check`, such as cases, `--can` or `--expected-failures`. */
  args?: readonly string[];
  cwd?: string;
}

/** An expected failure is skipped, and one that passes is a failure. */
export interface Grade {
  grade: "pass" | "skip" | "fail";
  message: string;
}

/** `test` from vitest, or from `node:test`. */
type Register = (name: string, options: { timeout: number }, body: (context: { skip(why: string): unknown }) => Promise<void>) => unknown;

/** `check` gives up on a driver long before this. */
const TIMEOUT_MS = 3_600_000;

function words({ driver, app, version = [], replay, args = [] }: CheckOptions, own: string): string[] {
  const flags = [version].flat().map((one) => `--codex-version=${one}`);
  if (app) flags.push("--app");
  if (replay) flags.push("--replay");
  return ["check", own, ...flags, ...args, "--", ...driver];
}

/** The names of the cases that `check` would run. */
export function listCases(options: CheckOptions): string[] {
  const run = spawnSync(binaryPath(), words(options, "--tests"), { cwd: options.cwd, encoding: "utf8" });
  if (run.status !== 0) throw run.error ?? new Error(run.stderr);
  return JSON.parse(run.stdout) as string[];
}

/** Runs one of them. */
export async function runCase(name: string, options: CheckOptions): Promise<Grade> {
  const grader = new Grader(words(options, `--test=${name}`), options.cwd);
  return grader.grade(name).finally(() => grader.close());
}

/** Makes each case a test of its own. They share one `check`, which runs ahead while they come in order. */
export function testCases(test: Register, options: CheckOptions): void {
  const names = listCases(options);
  const grader = new Grader(words(options, "--test=-"), options.cwd);
  for (const name of names) {
    test(name, { timeout: TIMEOUT_MS }, async (context) => {
      const { grade, message } = await grader.grade(name);
      if (name === names.at(-1)) await grader.close();
      if (grade === "fail") throw new Error(message);
      if (grade === "skip") context.skip(message);
    });
  }
}
