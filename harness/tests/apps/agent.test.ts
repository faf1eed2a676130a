// Tests `--acp` on the example app. With WIDE=1 it takes every case, and more bugs.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { bugs } from "../../drivers/app/switches.ts";
import { agent, assertPasses, assertVerdicts, binary, check, IS_WIDE, isFailure, onReplay } from "./check.ts";

const plain = [...agent, "--plain"];
const CASES = ["command-declined", "failed-turn", "interrupt", "resumed-twice", "reload", "fork", "two-chats-apart", "review", "exit-at-initialize", "exit-after-error"];
const ONLY_V2 = ["final-text-differs", "turn-for-a-goal", "steer-mid-message", "concurrent-children", "list-of-chats"];
const BUGS = ["spinner-stays-on-failure", "failed-tool-is-done"] as const;
const MORE_BUGS = [
  ...(["never-idle", "ends-at-error", "spinner-survives-death", "appends-completed-text", "drops-child-cards", "decline-accepts", "escapes-twice"] as const),
  ...(["child-ends-parent", "drops-mcp-calls", "cards-name-nothing", "plans-add-up", "error-has-no-reason", "fork-starts-empty"] as const),
  ...(["ignores-unknown-requests", "first-page-only", "failure-is-success", "leaves-server"] as const),
];

void test("over v2 the example passes", async (context) => {
  if (IS_WIDE) return assertVerdicts(context, "agent", await check(["--acp", "--repeat", "1"], agent));
  assertPasses(await check(["--acp", ...CASES, ...ONLY_V2], agent));
});

void test("over v1, and with ids of its own, it passes what can be said there", async (context) => {
  if (IS_WIDE) return assertVerdicts(context, "agent-v1", await check(["--acp", "--repeat", "1"], plain));
  const cases = await check(["--acp", ...CASES, ...ONLY_V2.filter((name) => name !== "concurrent-children"), "grandchild"], plain);
  const skipped = cases.filter(({ verdict }) => verdict === "skipped");
  assertPasses(cases.filter((one) => !skipped.includes(one)));
  assert.deepEqual(Object.fromEntries(skipped.map(({ name, detail }) => [name, detail])), {
    "final-text-differs": "ACP v1 has no way to take back text that has been streamed",
    "list-of-chats": "it needs `list`, which the agent has not offered over ACP v1",
    "steer-mid-message": "it needs `steer`, which ACP v1 cannot say",
    "turn-for-a-goal": "ACP v1 has no way to tell of a turn that no prompt began",
  });
});

void test("an agent that accepts all by itself is not judged on cards", async () => {
  const cases = await check(["--acp", "approval", "command-declined"], agent, ["no-cards"]);
  assert.deepEqual(cases.map(({ verdict, detail }) => `${verdict} ${detail}`), ["pass ", "skipped it needs `cards`, which the agent has not offered over ACP v2"]);
});

void describe("a bug fails its case under its rule", { concurrency: 2 }, () => {
  for (const bug of IS_WIDE ? [...BUGS, ...MORE_BUGS] : BUGS) {
    const [rule, name] = bugs[bug];
    void test(bug, async () => {
      const found = (await check(["--acp", "--timeout", "3", name], agent, [bug])).find((one) => one.name === name)!;
      assert.ok(isFailure(found) && found.rule === rule, `${found.verdict} ${found.rule}: ${found.detail}`);
      assert.match(found.scene?.acp?.join("\n") ?? "", /^(<-|->) \{/);
    });
  }
});

void test("`fuzz` finds a bug, and accuses no correct agent", (context) => {
  const folder = mkdtempSync(join(tmpdir(), "codex-conform-test-"));
  context.after(() => rmSync(folder, { recursive: true }));
  const fuzz = (runs: number, driver: string[], APP_SWITCHES = ""): string => {
    const flags = onReplay(["--acp", "--seed", "1", "--timeout", "3", "--runs", String(runs), "--out", folder]);
    return spawnSync(binary, ["fuzz", ...flags, "--", ...driver], { encoding: "utf8", env: { ...process.env, APP_SWITCHES } }).stdout;
  };
  assert.match(fuzz(IS_WIDE ? 150 : 4, agent), /findings: 0; sessions that passed: [1-9]/);
  if (!IS_WIDE) return;
  assert.match(fuzz(150, plain), /findings: 0; sessions that passed: [1-9]/);
  assert.match(fuzz(10, agent, "spinner-stays-on-failure"), /repeat: codex-conform check --acp /);
});
