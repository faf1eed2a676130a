// Measures `fuzz` on the example app: which bugs it finds, how soon, and that it accuses no correct app.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, test } from "node:test";
import { bugs } from "../../drivers/app/switches.ts";
import { app, oneTurn, onReplay, root } from "./check.ts";
import { groups, mixtures } from "./variants.ts";

const SEED = Number(process.env.SEED ?? 1);
const SECONDS = 60;
const LEAST_SHARE = 0.8;

const binary = join(root, "target/release/codex-conform");

interface Run {
  code: number;
  /** The session that failed first, if the run was to end there. */
  session?: number;
  text: string;
}

async function fuzz(flags: string[], driver: string[], switches: readonly string[], endsAtFailure = false): Promise<Run> {
  const out = join(root, "target/fuzz-findings", switches.slice(0, 3).join("+") || "plain");
  const child = spawn(binary, ["fuzz", "--out", out, ...onReplay(flags), "--", ...driver], { env: { ...process.env, APP_SWITCHES: switches.join() } });
  const run: Run = { code: 0, text: "" };
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on("line", (line) => {
      run.text += line.startsWith("[") ? "" : `${line}\n`;
      const failed = /^session (\d+) fails/.exec(line);
      if (endsAtFailure && failed && child.kill()) run.session ??= Number(failed[1]);
    });
  }
  [run.code] = (await once(child, "close")) as [number];
  return run;
}

void test("power: most bugs are found in a minute", async () => {
  const cases = execFileSync(binary, ["check", ...onReplay(["--app", "--list"])], { encoding: "utf8" }).split("\n");
  const flags = ["--app", "--seed", `${SEED}`, "--timeout", "2", "--codex-version", "0.142.5"];
  const found: { seconds: number; session: number; transport: string[] }[] = [];
  const [stdio, socket] = [[], ["socket"]];
  for (const [bug, [, name]] of Object.entries(bugs)) {
    // A bug that takes a dropped connection is one of an app on a socket.
    const transport = cases.some((line) => line.startsWith(`${name} `) && /needs .*socket/.test(line)) ? socket : stdio;
    const began = performance.now();
    const { session } = await fuzz([...flags, "--time", `${SECONDS}`], app, [bug, ...transport], true);
    const seconds = (performance.now() - began) / 1000;
    if (session !== undefined) found.push({ seconds, session, transport });
    console.log(`${bug}: ${session === undefined ? "missed" : `${seconds.toFixed(1)} s, in session ${session}`}`);
  }
  const [all, times] = [Object.keys(bugs).length, found.map(({ seconds }) => seconds).sort((a, b) => a - b)];
  console.log(`found ${times.length} of ${all}; the median is ${times[times.length >> 1].toFixed(1)} s`);
  assert.ok(times.length >= all * LEAST_SHARE);

  // A failure shows a bug only if the same session passes without it.
  for (const own of [stdio, socket]) {
    const runs = Math.max(1, ...found.filter(({ transport }) => transport === own).map(({ session }) => session));
    const { code, text } = await fuzz([...flags, "--runs", `${runs}`], app, own);
    assert.equal(code, 0, text);
  }
});

void test("power: one turn is enough to find a garbled character", async () => {
  const { code, text } = await fuzz(["--seed", `${SEED}`], oneTurn, ["decodes-each-read"]);
  assert.equal(code, 1, text);
  assert.match(text, /writes end inside the characters of the reply/);
});

void test("power: one turn is enough to find a decoder that needs a newer member", async () => {
  const { code, text } = await fuzz(["plain-turn", "--seed", `${SEED}`], oneTurn, ["needs-codex-home"]);
  assert.equal(code, 1, text);
  assert.match(text, /the result of initialize lacks what older releases lack/);
});

void describe("soundness", () => {
  const apps: [readonly string[], number, string][] = [
    [[], 250, "0.142.5"],
    [["socket"], 250, "0.142.5"],
    [["socket"], 250, "0.177.3"],
    ...groups.map((some, at): [string[], number, string] => [some, 125, at % 2 ? "0.177.3" : "0.142.5"]),
    [mixtures[0], 125, "0.177.3"],
    [mixtures[1], 125, "0.142.5"],
  ];
  apps.forEach(([switches, runs, codex], at) => {
    void test(`soundness: ${runs} sessions on ${codex} find nothing with [${switches.join(", ")}]`, async () => {
      const { code, text } = await fuzz(["--app", "--seed", `${SEED + at}`, "--runs", `${runs}`, "--codex-version", codex], app, switches);
      console.log(text.split("\n").filter((line) => /findings|warning|verdict/.test(line)).join("\n"));
      assert.equal(code, 0, text);
    });
  });
});
