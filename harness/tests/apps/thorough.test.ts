// The long tests of the suite itself: no case is empty, no variation fails, and no verdict is flaky.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { availableParallelism } from "node:os";
import { describe, test } from "node:test";
import { bugs } from "../../drivers/app/switches.ts";
import { app, assertVerdicts, binary, type Case, check, isFailure, oneTurn, onReplay, withBug } from "./check.ts";
import { groups, mixtures } from "./variants.ts";
import * as witnesses from "./witnesses.ts";

const RUNS = 20;

type Run = (bug: string, names: string[]) => Promise<Case[]>;

function listed(...flags: string[]): string[] {
  const lines = execFileSync(binary, ["check", "--list", ...onReplay(flags)], { encoding: "utf8" }).trim().split("\n");
  return lines.filter((line) => !line.includes("no app case")).map((line) => line.split(" ")[0]);
}

function describeWitnesses(kind: string, cases: string[], tables: object[], others: string[], run: Run): void {
  const entries = tables.flatMap((table) => Object.entries(table as Record<string, string>));
  const rows = entries.map(([bug, names]) => [bug, names.split(" ")] as const);
  void describe(`every ${kind} case is failed by a bug`, { concurrency: 4 }, () => {
    void test("each has a witness", () => {
      const covered = [...others, ...rows.flatMap(([, names]) => names)];
      assert.deepEqual(cases.filter((name) => !covered.includes(name)), []);
    });
    for (const [bug, names] of rows) {
      void test(`${kind}, ${bug}`, async () => {
        const failed = (await run(bug, names)).filter(isFailure).map(({ name }) => name);
        assert.deepEqual(names.filter((name) => !failed.includes(name)), []);
      });
    }
  });
}

const own = Object.values(bugs).map(([, name]) => name);
describeWitnesses("app", listed("--app"), [witnesses.both, witnesses.app], own, withBug);
describeWitnesses("one-turn", listed(), [witnesses.both, witnesses.oneTurn], [], (bug, names) =>
  check(["--can", "all", "--codex-version", "0.142.5", "--timeout", "3", ...names], oneTurn, [bug]),
);

groups.forEach((some, at) => {
  void test(`no case fails with ${some.join(", ")}`, async (context) => assertVerdicts(context, `group-${at + 1}`, await check(["--app", "--repeat", "1"], app, some)));
});

void test("the variations pass, in two mixtures", async (context) => {
  assertVerdicts(context, "mixture-1", await check(["--app", "--repeat", "1", "--codex-version", "0.177.3"], app, mixtures[0]));
  assertVerdicts(context, "mixture-2", await check(["--app", "--repeat", "1"], app, mixtures[1]));
});

void test("with every core kept busy, each run gives the same verdicts", async (context) => {
  const spinners = Array.from({ length: availableParallelism() }, () => spawn(process.execPath, ["-e", "for (;;);"]));
  context.after(() => spinners.forEach((spinner) => spinner.kill()));
  for (let run = 1; run <= RUNS; run++) {
    assertVerdicts(context, "example", await check(["--app"], app, ["socket", "reads-settings"]));
    context.diagnostic(`run ${run} passed`);
  }
});
