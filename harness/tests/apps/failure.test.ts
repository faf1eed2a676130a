// What the failure of an app says, and how a user waives its rule.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test, type TestContext } from "node:test";
import { app, check, withBug } from "./check.ts";

function fileWith(context: TestContext, text: string): string {
  const folder = mkdtempSync(join(tmpdir(), "codex-conform-test-"));
  context.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "known.txt"), text);
  return join(folder, "known.txt");
}

void describe("a failure", { concurrency: 4 }, () => {
  void test("has what another client did among its steps", async () => {
    const [answered] = await withBug("ignores-resolved", ["two-clients-one-approval"]);
    assert.equal(answered.scene?.steps.at(-1), "Another client accepts a request");
    const [away] = await withBug("history-ignored", ["turn-started-while-away"]);
    assert.match(away.scene!.steps.join("\n"), /The connection drops\n(.*\n)*Another client sends .*\n(.*\n)*The user reconnects/);
  });

  for (const [bug, name, wanted, shown] of [
    ["escapes-twice", "code-in-reply", /`i <= len`/, /`i &lt;= len`/],
    ["cuts-text-early", "long-line-70k", /^agent: "…[\d.]{80}…"$/, /^agent: "…[\d.]+… \(more\)"$/],
    ["first-page-only", "long-history", /^user: "Prompt 01\."$/, /^user: "Prompt \d\d\."$/],
  ] as const) {
    void test(`shows where the two sides part, with ${bug}`, async () => {
      const [found] = await withBug(bug, [name]);
      const { expected, actual } = found.scene!.view.find(({ fault }) => fault)!;
      const only = (own: string[], other: string[]): string[] => own.filter((line) => !other.includes(line));
      assert.match(only(expected, actual)[0], wanted);
      assert.match(only(actual, expected)[0], shown);
    });
  }

  void test("is excused by a waiver of its rule, which hides no other bug and is written back as it was", async (context) => {
    const text = "TOK-1: we show the tokens of the last turn\n";
    const known = fileWith(context, text);
    const flags = ["--app", "--timeout", "2", "--expected-failures", known];
    const [waived] = await check([...flags, "--write-expected-failures", known, "token-totals"], app, ["shows-last-tokens"]);
    assert.deepEqual([waived.verdict, waived.rule, waived.expected], ["fail", "TOK-1", "we show the tokens of the last turn"]);
    assert.equal(readFileSync(known, "utf8"), text);

    // The tokens are wrong from the first turn on, and the transcript only after the restart.
    const [other] = await check([...flags, "resumed-twice"], app, ["shows-input-tokens", "history-by-item-id"]);
    assert.deepEqual([other.verdict, other.rule, other.expected], ["fail", "MSG-4", null]);
  });

  void test("says that a text is cut, and that an app has not come back", async () => {
    assert.match((await withBug("cuts-text-early", ["long-line-70k"]))[0].detail, /cut after 2000 characters/);
    const gone = ["sh", "-c", `sed -u 's/"reconnect"/"look"/' | "$@"`, "sh", ...app];
    const [found] = await check(["--app", "--timeout", "3", "turn-after-restart"], gone, ["spins-after-death"]);
    assert.match(found.detail, /has not connected to codex again/);
  });

  void test("is waived with its whole finding, whatever rules its other cases name", async (context) => {
    const flags = ["--app", "--timeout", "2", "--expected-failures", fileWith(context, "TURN-2: it stays\n")];
    const cases = await check([...flags, "failed-turn", "compaction-fails-turn", "usage-limit"], app, ["spinner-stays-on-failure"]);
    assert.deepEqual(cases.map(({ rule, expected }) => `${rule} ${expected}`).sort(), ["CMP-2 it stays", "TURN-2 it stays", "TURN-2 it stays"]);
  });

  void test("on the wire is waived too, and hides no wrong view", async (context) => {
    const flags = ["--app", "--timeout", "2", "--expected-failures", fileWith(context, "APR-7: our button means always\n"), "command-accepted"];
    const [waived] = await check(flags, app, ["accept-is-for-session"]);
    assert.deepEqual([waived.rule, waived.expected], ["APR-7", "our button means always"]);
    const [other] = await check(flags, app, ["accept-is-for-session", "appends-completed-text"]);
    assert.deepEqual([other.rule, other.expected], ["MSG-3", null]);
  });
});
