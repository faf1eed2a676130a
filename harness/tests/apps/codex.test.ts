// The long tests on real codex: each bug is caught there too, no variation fails, and no verdict is flaky.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { availableParallelism } from "node:os";
import { describe, test } from "node:test";
import { bugs } from "../../drivers/app/switches.ts";
import { app, assertVerdicts, binary, type Case, checkOn, isFailure, versionFor } from "./check.ts";
import { mixtures } from "./variants.ts";

const RUNS = Number(process.env.RUNS ?? 20);

const onCodex = (flags: string[], driver: string[], switches: readonly string[]): Promise<Case[]> => checkOn(["--app", ...flags], driver, switches);

void describe("a bug fails its case under its rule", { concurrency: 3 }, () => {
  for (const [bug, [rule, name]] of Object.entries(bugs)) {
    void test(bug, async () => {
      const flags = ["--codex-version", versionFor(bug), "--timeout", "3", name];
      const run = async (...more: string[]): Promise<Case> => (await onCodex(flags, app, [bug, ...more])).find((one) => one.name === name)!;
      let found = await run();
      if (found.verdict === "skipped") found = await run("socket");
      assert.ok(isFailure(found) && found.rule === rule, `${found.verdict} ${found.rule}: ${found.detail}`);
    });
  }
});

void test("the variations pass, in two mixtures", async (context) => {
  assertVerdicts(context, "mixture-1-on-codex", await onCodex(["--repeat", "1"], app, mixtures[0]));
  assertVerdicts(context, "mixture-2-on-codex", await onCodex(["--repeat", "1"], app, mixtures[1]));
});

void test("with every core kept busy, each run gives the same verdicts", async (context) => {
  const spinners = Array.from({ length: availableParallelism() }, () => spawn(process.execPath, ["-e", "for (;;);"]));
  context.after(() => spinners.forEach((spinner) => spinner.kill()));
  for (let run = 1; run <= RUNS; run++) {
    const cases = await onCodex(["--repeat", "1"], ["env", "CONFORM_SOCKET=1", binary, "driver", "--app"], []);
    const others = cases.filter(({ verdict, detail }) => verdict !== "skipped" && (verdict !== "pass" || detail !== ""));
    assert.deepEqual(others.map(({ name, detail }) => `${name}: ${detail}`), []);
    context.diagnostic(`run ${run} passed`);
  }
});
