// Tests the suite itself: every bug fails under the right rule, and no correct app fails.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { bugs } from "../../drivers/app/switches.ts";
import { assertOpensOnItsFrame } from "./frames.ts";
import { type Case, app, assertPasses, assertVerdicts, binary, check, isFailure, oneTurn, root, withBug } from "./check.ts";

void describe("a bug fails its case under its rule, at its frame", { concurrency: 6 }, () => {
  for (const [bug, [rule, name]] of Object.entries(bugs)) {
    void test(bug, async () => {
      const [found] = await withBug(bug, [name]);
      assert.ok(isFailure(found) && found.rule === rule, `${found.verdict} ${found.rule}: ${found.detail}`);
      assertOpensOnItsFrame(bug, found);
    });
  }
});

void test("the example passes every case", async (context) => assertVerdicts(context, "example", await check(["--app"], app, ["socket", "reads-settings"])));

void test("behind a one-turn driver it passes every case too", async (context) => {
  assertVerdicts(context, "one-turn", await check(["--can", "all", "--repeat", "1"], oneTurn, ["reads-settings"]));
});

void test("the Python example passes, and so does the guide's smallest driver", async (context) => {
  const folder = join(root, "harness/drivers/python");
  const python = execFileSync("python3", ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" }).trim();
  assertVerdicts(context, "python", await check(["--app"], [python, "-B", join(folder, "app_driver.py")]));
  const [, smallest] = readFileSync(join(root, "docs/apps.md"), "utf8").split(/```(?:python)?\n/);
  assertVerdicts(context, "smallest", await check(["--app"], [python, "-B", "-c", smallest], [], { PYTHONPATH: folder }));
});

void test("a recording of several processes becomes a case that only the buggy app fails", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "codex-conform-test-"));
  context.after(() => rmSync(folder, { recursive: true }));
  const [sessions, scenario, began] = ["sessions", "doubled.yaml", "began"].map((name) => join(folder, name));
  // A recording shim stands between the app and the codex of each case but the first, which is plain-turn.
  const shim = `"${binary}" shim "$CODEX_HOME/bin" --codex "$CODEX_BIN" --record "${sessions}" && export CODEX_BIN="$CODEX_HOME/bin/codex"`;
  const recorded = ["sh", "-c", `if [ -e "${began}" ]; then ${shim}; fi; touch "${began}"; exec "$@"`, "sh", ...app];
  assertPasses(await check(["--app", "turn-after-restart"], recorded, ["asks-for-titles", "no-reset"]));
  execFileSync(binary, ["scenario", sessions, "-o", scenario]);

  const [found] = await check(["--app", "--timeout", "3", scenario], app, ["history-by-item-id"]);
  assert.deepEqual([found.verdict, found.rule], ["fail", "MSG-4"], found.detail);
  assertPasses(await check(["--app", scenario], app));
  assertPasses(await check(["--app", scenario], [binary, "driver", "--app"]));
});

void test("a recording with tools becomes a case that judges their rows and their card", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "codex-conform-test-"));
  context.after(() => rmSync(folder, { recursive: true }));
  const scenario = join(folder, "mine.yaml");
  execFileSync(binary, ["scenario", join(root, "corpora/0.142.5/patches-of-several-files.jsonl"), "-o", scenario]);

  assertPasses(await check(["--app", scenario], app));
  for (const [bug, rule] of [["names-first-file", "TOOL-1"], ["file-card-names-nothing", "APR-10"]]) {
    const [found] = await check(["--app", "--timeout", "3", scenario], app, [bug]);
    assert.deepEqual([found.verdict, found.rule], ["fail", rule], found.detail);
  }
});

async function onPlan(steps: string, switches: string, codex = "0.142.5"): Promise<Case[]> {
  const folder = mkdtempSync(join(tmpdir(), "codex-conform-test-"));
  writeFileSync(join(folder, "plan.yaml"), `title: A plan\nplan: { codex: ${codex}, steps: [${steps}] }`);
  const cases = check(["--app", "--codex-version", codex, join(folder, "plan.yaml")], app, switches.split(" ").filter(Boolean));
  return cases.finally(() => rmSync(folder, { recursive: true }));
}

/** Sessions on which a correct app is easily taken for a wrong one, the variations of that app, and its verdict if that is no pass. */
const TRAPS = [
  ["send, send second, drop, reconnect", "socket asks-for-titles"],
  ["send, send second, die, reconnect, send third, say third", "asks-for-titles"],
  ["send, end, send second, end second, send second, other-send", "process-per-turn", "inconclusive"],
  ["other-send, ask-question, open, look, other-accept, end", ""],
  ["other-send, open, look, ask-question, look, other-accept, end", ""],
  ["send, stop-unanswered, send, ask, stop", "stops-by-cancel"],
  ["send, die, reconnect, send second, drop, reconnect", "socket resumes-when-it-must"],
  ["send, end, send, die after 0, reconnect, send second", "resumes-when-it-must"],
  ["send, end, send, drop after 0, reconnect, end", "socket resumes-when-it-must"],
  ["other-send, fail, open, die, reconnect", "history-by-read starts-thread-early"],
  ["send, other-send second, end second, open second, drop, other-send second, reconnect", "socket history-by-read"],
  ["send, queue, queue, end", ""],
  ["send, queue, queue, end", "queues-in-codex"],
  ["send, end, archive", "process-per-turn"],
  ["newer-results, send, end, archive", ""],
  ["send, end, send second, other-send, steer", "unsubscribes"],
  ["agents-v2, other-send, open, spawn-undeclared main bee, report bee, end, ask bee, drop, reconnect", "socket"],
  ["agents-v2, other-send, ask-permissions, open, accept, spawn main ant, end, ask-permissions ant", "process-per-turn", "inconclusive"],
];

void describe("a generated session accuses no correct app", { concurrency: 4 }, () => {
  for (const [steps, switches, verdict = "pass"] of TRAPS) {
    void test(steps, async () => {
      const [found] = await onPlan(steps, switches);
      assert.equal(found.verdict, verdict, found.detail);
    });
  }
});

void test("a replay starts a queued prompt though a stop has got no response", async () => {
  assertPasses(await onPlan("send, stop-unanswered, send, queue, end", "queues-in-codex", "0.177.3"));
});

void test("a plan passes only if the app has been through all of it", async () => {
  for (const [steps, switches, verdict] of [
    ["send, steer-late", "never-resends", "pass"],
    ["send, steer-late, fail", "never-resends", "inconclusive"],
    ["send, steer-late, end, send, steer-late", "never-resends", "inconclusive"],
    ["send, steer-late, end, send, steer-late", "", "pass"],
  ]) {
    assert.equal((await onPlan(steps, switches)).at(-1)?.verdict, verdict, steps);
  }
});
