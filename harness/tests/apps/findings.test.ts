// Tests the findings of the example app with two or three bugs: on a few cases, and with WIDE=1 on all.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { IS_WIDE } from "./check.ts";
import { assertGrouped, type Bug, failures } from "./findings.ts";

/** For each bug, cases that it fails, and that the other bugs of its mixture do not. */
const SAMPLES: Partial<Record<Bug, string>>[] = [
  // One symptom, with three triggers.
  {
    "spinner-stays-on-failure": "failed-turn usage-limit compaction-fails",
    "spinner-stays-on-stop": "interrupt command-interrupted stopped-by-another",
    "spinner-survives-death": "server-exit-mid-turn server-killed-mid-message exit-after-error",
  },
  // Two errors, of which each quotes what it has met.
  {
    "dies-on-unknown-item": "unknown-item web-search image-view",
    "dies-on-unknown-notification": "unknown-notification model-rerouted",
    "history-by-item-id": "resumed-twice turn-after-restart snapshot-renumbers-and-omits",
  },
  // One rule and one symptom.
  { "splits-at-u2028": "u2028 line-separator-in-text", "short-lines-only": "long-line-70k", "only-deltas": "no-deltas" },
  { "decline-accepts": "command-declined file-declined", "decline-grants": "permissions-declined" },
];

void describe("each bug of a few is one finding", { concurrency: 2 }, () => {
  for (const sample of SAMPLES) {
    const own = new Map(Object.entries(sample).map(([bug, names]) => [bug as Bug, names.split(" ")]));
    void test([...own.keys()].join(", "), async () => {
      const names = [...own.values()].flat();
      const failed = await failures([...own.keys()], names);
      assert.equal(failed.length, names.length);
      assertGrouped(failed, own);
      assert.equal(new Set(failed.map(({ finding }) => finding)).size, own.size);
    });
  }
});

/** Bugs that fail a few cases each, so that none keeps another from showing. Each pair of a row is tried, and the three together. */
const TRIPLES: Bug[][] = [
  ["spinner-stays-on-failure", "spinner-stays-on-stop", "spinner-survives-death"],
  ["history-by-item-id", "child-ends-parent", "dies-on-unknown-item"],
  ["history-ignored", "only-deltas", "syncs-by-time"],
  ["ends-at-error", "ends-at-compaction", "ends-at-idle"],
  ["child-text-in-parent", "ignores-resolved", "one-answer-shape"],
  ["failure-is-success", "death-is-success", "foreign-stop-is-success"],
  ["ignores-unknown-requests", "steer-echo-doubles", "drops-plans"],
  ["decline-accepts", "card-survives-death", "sums-tokens"],
];

void describe("on every case, a bug is one finding or two", { skip: !IS_WIDE }, () => {
  const namesOf = async (bug: Bug): Promise<[Bug, string[]]> => {
    const failed = await failures([bug], []);
    const own: [Bug, string[]] = [bug, failed.map(({ name }) => name)];
    assertGrouped(failed, new Map([own]));
    return own;
  };
  for (const bug of ["never-idle", "echo-doubles", "appends-completed-text"] as const) {
    void test(bug, async () => void (await namesOf(bug)));
  }
  for (const triple of TRIPLES) {
    void test(triple.join(", "), async () => {
      const alone: [Bug, string[]][] = [];
      for (const bug of triple) alone.push(await namesOf(bug));
      for (const leftOut of [undefined, ...triple]) {
        const own = new Map(alone.filter(([bug]) => bug !== leftOut));
        assertGrouped(await failures([...own.keys()], []), own);
      }
    });
  }
});
