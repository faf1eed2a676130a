// Prints the projection of the recording on stdin: `codex-conform check --reducer -- node reduce.mts`.
// It reads as a UI would, with a snapshot after each change.

import { readFileSync } from "node:fs";
import { Store } from "codex-projection";

const store = new Store();
const snapshots = () => store.roots().map((root) => store.snapshot(root));
store.subscribe(snapshots);
for (const line of readFileSync(0, "utf8").split("\n")) store.readRecording(line + "\n", { more: true });
store.readRecording("");
console.log(JSON.stringify({ sessions: snapshots(), degraded: store.projection().degraded }));
