// Runs `codex-conform check` on the example app.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { stripTypeScriptTypes } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { needLaterCodex, needRealCodex } from "../../drivers/app/switches.ts";

export const root = join(import.meta.dirname, "../../..");
/** Whether to run the tests that take long. */
export const IS_WIDE = Boolean(process.env.WIDE);
export const binary = join(root, "target/debug/codex-conform");
const example = withoutTypes(join(root, "harness/drivers/app"));
export const app = ["node", join(example, "driver.mjs")];
export const agent = ["node", join(example, "agent.mjs")];
export const oneTurn = ["node", join(example, "one-turn.mjs")];

/** A copy of a folder as JavaScript. To strip the types takes most of the time of each start. */
function withoutTypes(source: string): string {
  const copy = mkdtempSync(join(tmpdir(), "codex-conform-example-"));
  process.on("exit", () => rmSync(copy, { recursive: true }));
  for (const name of readdirSync(source).filter((name) => name.endsWith(".ts"))) {
    const code = stripTypeScriptTypes(readFileSync(join(source, name), "utf8"));
    writeFileSync(join(copy, name.replace(/\.ts$/, ".mjs")), code.replaceAll('.ts";', '.mjs";'));
  }
  return copy;
}

export interface Case {
  name: string;
  verdict: string;
  rule: string;
  detail: string;
  finding: string | null;
  focus?: { frame: string };
  expected: string | null;
  scene?: { steps: string[]; acp?: string[]; view: { member: string; expected: string[]; actual: string[]; fault: string | null }[] };
}

export const isFailure = ({ verdict }: Case): boolean => ["fail", "hang", "crash"].includes(verdict);

/** A replay is quick and needs no network. It is of 0.142.5, unless `flags` say otherwise. */
export function onReplay(flags: string[]): string[] {
  return ["--replay", ...(flags.includes("--codex-version") ? [] : ["--codex-version", "0.142.5"]), ...flags];
}

export function check(flags: string[], driver: string[], switches: readonly string[] = [], env: object = {}): Promise<Case[]> {
  return checkOn(onReplay(flags), driver, switches, env);
}

/** It runs on real codex, unless `flags` say otherwise. */
export async function checkOn(flags: string[], driver: string[], switches: readonly string[] = [], env: object = {}): Promise<Case[]> {
  const folder = mkdtempSync(join(tmpdir(), "codex-conform-test-"));
  const report = join(folder, "report.json");
  try {
    const child = spawn(binary, ["check", ...flags, "--json", report, "--out", folder, "--", ...driver], {
      cwd: root,
      stdio: "ignore",
      env: { ...process.env, ...env, APP_SWITCHES: switches.join() },
    });
    await once(child, "exit");
    return (JSON.parse(readFileSync(report, "utf8")) as { cases: Case[] }).cases;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export const versionFor = (bug: string): string => (needLaterCodex.includes(bug) ? "0.177.3" : "0.142.5");

/** The verdicts of a bug on some app cases. Those that need a socket get one. */
export async function withBug(bug: string, names: string[]): Promise<Case[]> {
  const flags = ["--app", "--codex-version", versionFor(bug), "--timeout", "3"];
  const run = needRealCodex.includes(bug) ? checkOn : check;
  const cases = (await run([...flags, ...names], app, [bug])).filter(({ name }) => names.includes(name));
  const skipped = cases.filter(({ detail }) => detail.includes("`socket`")).map(({ name }) => name);
  const others = skipped.length > 0 ? await run([...flags, ...skipped], app, [bug, "socket"]) : [];
  return cases.map((one) => others.find(({ name }) => name === one.name) ?? one);
}

const described = (cases: Case[]): string[] => cases.map(({ name, verdict, detail }) => `${name}: ${verdict}: ${detail}`);

export function assertPasses(cases: Case[]): void {
  assert.notEqual(cases.length, 0);
  assert.deepEqual(described(cases.filter(({ verdict }) => verdict !== "pass")), []);
}

/** No case fails, and all pass but for those in `unjudged/NAME.txt`. `--test-update-snapshots` writes that file. */
export function assertVerdicts(context: TestContext, name: string, cases: Case[]): void {
  assert.deepEqual(described(cases.filter(isFailure)), []);
  const others = cases.filter(({ verdict }) => verdict !== "pass").map(({ name, verdict }) => `${verdict} ${name}\n`);
  context.assert.fileSnapshot(others.sort().join(""), join(import.meta.dirname, "unjudged", `${name}.txt`), { serializers: [String] });
}
