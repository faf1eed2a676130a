// What real screens do is no bug: each habit passes the cases that it bears on, on real codex.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { app, assertPasses, check, checkOn } from "./check.ts";

/** The switches of the example, and the cases. */
const HABITS = {
  "busy-late idle-at-fatal-error no-outcome": "exit-after-error compaction-manual started-before-response exit-at-initialize",
  "rendered bubble-per-turn": "code-in-reply code-in-prompt fix-a-test stop-in-code-block two-messages retry-then-success u2028",
  "rendered reply-only cuts-long-text": "code-in-reply long-line-70k",
  "cuts-long-text one-card-at-a-time error-rows": "long-line-70k two-cards short-prompt-fails",
  "newest-card-first": "two-cards",
  "unknown-cards": "unknown-request unhandled-requests",
  "decline-button-cancels accept-button-is-for-session": "command-declined file-declined command-accepted",
  "puts-off-actions": "steer steer-mid-message",
  "needs-reconnect": "send-after-death send-after-death-in-turn send-after-deadline",
  "restarts-at-deadline listens": "send-after-deadline app-closes three-restarts",
  "process-per-turn reads-settings": "six-turns optional-requests-refused newer-account older-models",
  "folds-output row-for-each-file short-tool-names": "command-streams-output patches-of-several-files tools-after-a-restart",
  "hides-output tools-at-their-end declined-is-failed": "failed-command command-declined death-during-a-command",
  "commands-run-on rows-for-other-items hides-plan-at-end": "stop-during-a-command childs-tools plan-makes-progress",
  "reload-restarts-server unsubscribes": "reload-then-send back-to-the-first-chat",
  "reload-starts-afresh resumes-at-refusal": "reload-mid-message restored-by-another",
};

void describe("a habit passes", { concurrency: 3 }, () => {
  for (const [switches, names] of Object.entries(HABITS)) {
    const flags = ["--app", "--codex-version", "0.142.5", "--repeat", "1", ...names.split(" ")];
    void test(switches, async () => assertPasses(await checkOn(flags, app, switches.split(" "))));
  }
});

void test("an app that ends its server after a turn is not blamed for what follows at once", async () => {
  const names = ["child-v2", "turn-for-a-goal", "turn-for-a-tool-output", "turn-from-the-queue"];
  for (const switches of [["process-per-turn"], ["process-per-turn", "listens"]]) {
    const cases = await check(["--app", "--codex-version", "0.177.3", ...names], app, switches);
    assert.deepEqual(cases.map(({ verdict }) => verdict), names.map(() => "inconclusive"));
  }
});

void test("an app that ends the running turn to reload is not blamed", async () => {
  for (const ways of [[], ["stops-by-cancel"], ["reload-restarts-server"]]) {
    const cases = await checkOn(["--app", "--repeat", "1", "reload-with-a-card-open", "reload-mid-message"], app, ["reload-stops-the-turn", ...ways]);
    assert.deepEqual(cases.map(({ verdict }) => verdict), ["inconclusive", "inconclusive"], ways.join());
  }
});

void test("an app with no button to decline a question is not blamed", async () => {
  const [found] = await check(["--app", "elicitation-canceled"], app, ["questions-have-no-decline"]);
  assert.equal(found.verdict, "inconclusive", found.detail);
});

void test("only an app on a shared server may leave the call of a tool unanswered", async () => {
  const alone = ["sh", "-c", `"$@" | sed -u 's/"shared",//'`, "sh", ...app];
  for (const [driver, verdict] of [[app, "inconclusive"], [alone, "hang"]] as const) {
    const [found] = await check(["--app", "--timeout", "2", "dynamic-tool-call"], driver, ["ignores-unknown-requests"]);
    assert.equal(found.verdict, verdict, found.detail);
  }
});

void test("a prompt may stay in its box while codex refuses the thread", async () => {
  assertPasses(await checkOn(["--app", "--repeat", "1", "held-by-another-process"], app, ["keeps-unsent-input"]));
});

void test("a row may keep the output that was streamed", async () => {
  assertPasses(await check(["--app", "burst", "command-streams-output"], app, ["keeps-streamed-output"]));
});

void describe("a habit hides no bug", { concurrency: 4 }, () => {
  for (const [switches, name, rule] of [
    ["rendered escapes-twice", "code-in-reply", "MSG-10"],
    ["rendered runs-attempts-together", "retry-then-success", "MSG-3"],
    ["rendered runs-messages-together", "two-messages", "MSG-8"],
    ["rendered appends-completed-text", "code-in-reply", "MSG-3"],
    ["one-card-at-a-time new-card-replaces-old", "two-cards", "APR-9"],
    ["accept-button-is-for-session accept-amends-policy", "command-accepted", "APR-7"],
    ["no-cards grants-everything", "permissions-granted", "APR-7"],
    ["folds-output output-only-from-deltas", "failed-command", "TOOL-3"],
    ["row-for-each-file row-for-start-and-end", "patches-of-several-files", "TOOL-1"],
    ["short-tool-names tool-spins-after-stop", "stop-at-a-file-card", "TOOL-2"],
    ["commands-run-on tool-survives-death", "death-during-a-command", "TOOL-2"],
  ]) {
    void test(switches, async () => {
      const [found] = await check(["--app", "--timeout", "3", name], app, switches.split(" "));
      assert.deepEqual([found.verdict, found.rule], ["fail", rule], found.detail);
    });
  }
});

void test("a case about an optional response is skipped for an app that never asks", async () => {
  const [found] = await check(["--app", "newer-account"], app);
  assert.deepEqual([found.verdict, found.detail], ["skipped", "the client never sends account/read"]);
});

void test("an app that shows the probe as a card is told what to put in its hello", async () => {
  const unsaid = ["sh", "-c", `"$@" | sed -u 's/,"probe":false//'`, "sh", ...app];
  const [found] = await check(["--app", "--timeout", "3", "plain-turn"], unsaid, ["unknown-cards"]);
  assert.match(found.detail, /put "probe": false in the hello/);
});

void test("a member that the driver does not claim may hold anything", async () => {
  const unclaimed = `s/"tools","error","steps",//; s/"view":{/&"tools":3,"error":{},"steps":"two",/; s/,"tools":\\[\\].*}}$/}}/`;
  assertPasses(await check(["--app", "plain-turn"], ["sh", "-c", `"$@" | sed -u '${unclaimed}'`, "sh", ...app]));
});

void test("a case with a new value is skipped for an app that sends it back", async () => {
  const [found] = await checkOn(["--app", "--codex-version", "0.142.5", "--timeout", "3", "newer-thread-settings"], app, ["repeats-thread-settings"]);
  assert.deepEqual([found.verdict, found.detail], ["skipped", 'the client sends "on-second-thought" back, which only a later codex would take']);
});
