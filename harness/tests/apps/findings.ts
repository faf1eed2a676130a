// Holds the findings of an app with several bugs to what each of those bugs does alone.

import assert from "node:assert/strict";
import { bugs } from "../../drivers/app/switches.ts";
import { app, type Case, check, isFailure } from "./check.ts";

export type Bug = keyof typeof bugs;

/** `names` are the cases to run, or none for all. */
export function failures(some: Bug[], names: string[]): Promise<Case[]> {
  return check(["--app", "--repeat", "1", "--timeout", "3", ...names], app, some).then((cases) => cases.filter(isFailure));
}

/**
 * No finding has the cases of two bugs, each bug has a finding, and there are at most two a bug.
 * `own` has the cases that each bug fails. One that several fail may count for any of them.
 */
export function assertGrouped(failed: Case[], own: Map<Bug, string[]>): void {
  const suspects = (name: string): Bug[] => [...own].filter(([, names]) => names.includes(name)).map(([bug]) => bug);
  const findings = new Map<string | null, string[]>();
  for (const { name, finding } of failed) findings.set(finding, [...(findings.get(finding) ?? []), name]);
  const told = [...findings.values()].map((names) => names.join(" ")).join("\n");

  assert.ok(!findings.has(null), "a failure has no finding");
  const shown = new Set<Bug>();
  for (const names of findings.values()) {
    const causes = [...own.keys()].filter((bug) => names.every((name) => suspects(name).length === 0 || suspects(name).includes(bug)));
    assert.ok(causes.length > 0, `no one bug fails all of ${names.join(" ")}`);
    for (const bug of causes) shown.add(bug);
  }
  assert.deepEqual([...own.keys()].filter((bug) => !shown.has(bug)), [], told);
  assert.ok(findings.size <= 2 * own.size, told);
}
