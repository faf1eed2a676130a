// A plan with each of these words catches a bug of the example app, and passes the correct app.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { bugs } from "../../drivers/app/switches.ts";
import { app, assertPasses, check, checkOn, isFailure } from "./check.ts";

/** A plan, and the bug that it catches. Those that wait for seconds come first. */
const PLANS: [string, keyof typeof bugs][] = [
  ["send, go-silent", "no-deadline"],
  ["send, end, die, reconnect-unanswered", "no-deadline-on-resume"],
  ["send, run, quiet, end", "stops-quiet-turn"],
  ["refuse-optional, send, end", "refused-request-loops"],
  ["exit-at-start", "start-failure-hangs"],
  ["send, end, die, skip-reconnect, send, end, send, end", "spins-after-death"],
  ["send, die, reconnect, send, die, skip-reconnect, send", "dead-after-turn-dies"],
  ["send-code, end", "escapes-the-prompt"],
  ["send, say-code, end", "escapes-twice"],
  ["send, say-markdown, end", "loses-line-ends"],
  ["send, stream-code, stream-code, finish, end", "escapes-twice"],
  ["send, ask-folder, accept, end", "grants-everything"],
  ["send, retry-often, end", "counts-retries"],
  ["send-often, end", "leaks-title-servers"],
  ["send, end, stray-ask", "refuses-others-requests"],
  ["older-results, send, end", "needs-service-tiers"],
  ["newer-results, send, end", "rejects-new-settings"],
  ["send, ask, reload, look, accept, end", "reload-loses-cards"],
  ["send, end, list, send, end, list", "list-adds-up"],
  ["send, end, archive", "list-keeps-archived"],
  ["send, say, end, fork second", "fork-starts-empty"],
  ["send, say, end, undo", "undo-keeps-rows"],
  ["send, end, review", "waits-for-reviewers-turn"],
  ["send, queue, queue, end, end", "queue-is-a-stack"],
];

const folder = mkdtempSync(join(tmpdir(), "codex-conform-test-"));
after(() => rmSync(folder, { recursive: true }));

function save(name: string, steps: string, codex = "0.142.5"): string {
  const file = join(folder, `${name}.yaml`);
  writeFileSync(file, `title: A plan\nplan: { codex: ${codex}, steps: [${steps}] }`);
  return file;
}

const files = PLANS.map(([steps], at) => save(`plan-${at}`, steps));

void describe("the words of a plan", { concurrency: 6 }, () => {
  void test("the correct app passes each plan", async () => {
    const cases = await check(["--app", ...files], app, ["reads-settings"]);
    assert.deepEqual(cases.filter(({ verdict }) => verdict !== "pass").map(({ name, detail }) => `${name}: ${detail}`), []);
    assert.equal(cases.filter(({ name }) => name.startsWith("plan-")).length, PLANS.length);
  });

  PLANS.forEach(([steps, bug], at) => {
    void test(`${steps} catches ${bug}`, async () => {
      const found = (await check(["--app", "--timeout", "2", files[at]], app, [bug])).find(({ name }) => name === `plan-${at}`);
      assert.ok(found && isFailure(found), JSON.stringify(found));
    });
  });
});

void test("on real codex, the correct app passes a reload at a card, and a fork's first turn", async () => {
  const plans = [save("reload", "send, ask, reload, accept", "0.177.3"), save("fork", "send, end, fork second, send second", "0.177.3")];
  assertPasses(await checkOn(["--app", "--repeat", "1", ...plans], app));
});
