// The part `typescript` of `just bench`. It is given a file of a server's frames, and their thread.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

const lib = new URL("../../target/package-projection/lib/", import.meta.url);
const { Store } = (await import(new URL("index.js", lib).href)) as typeof import("codex-projection");
const [file, threadId] = process.argv.slice(2);

const row = (figure: string, value: number, unit: string): void => console.log(`${figure.padEnd(48)} ${value.toFixed(2).padStart(12)} ${unit}`);
const frame = (method: string, params: object): string => JSON.stringify({ method, params: { threadId, ...params } });

function milliseconds(work: () => void): number {
  const began = performance.now();
  work();
  return performance.now() - began;
}

function started(): [InstanceType<typeof Store>, ReturnType<InstanceType<typeof Store>["connect"]>] {
  const store = new Store();
  const connection = store.connect();
  connection.receiveFrame(frame("thread/started", { thread: { id: threadId } }));
  return [store, connection];
}

const scripts = readdirSync(lib).filter((name) => name.endsWith(".js"));
row("typescript, all its scripts, gzipped", gzipSync(Buffer.concat(scripts.map((name) => readFileSync(new URL(name, lib))))).length / 1e3, "KB");
row("typescript, the first store", milliseconds(() => new Store()), "ms");

const bytes = readFileSync(file);
const lines = bytes.toString().trimEnd().split("\n");
// Deltas of two items in turn, which the reducer's short cut cannot take.
const mixed = lines.map((line, at) => (at % 2 ? line.replace('"itemId":"', '"itemId":"other-') : line));
const feed = (all: string[], each?: (store: InstanceType<typeof Store>) => void) => (): void => {
  const [store, connection] = started();
  if (each) store.subscribe(() => each(store));
  all.forEach(connection.receiveFrame);
  assert.ok(store.changes(threadId)!.version > all.length * 0.9);
};
const ways: Record<string, () => void> = {
  "bare JSON.parse": () => lines.forEach((line) => JSON.parse(line)),
  "bytes, 64 KiB at a time": () => {
    const [store, connection] = started();
    for (let at = 0; at < bytes.length; at += 1 << 16) connection.receiveBytes(bytes.subarray(at, at + (1 << 16)));
    assert.ok(store.changes(threadId)!.version > lines.length * 0.9);
  },
  "a frame at a time": feed(lines),
  "the same, of two items in turn": feed(mixed),
  "a snapshot after each frame": feed(lines, (store) => store.snapshot(threadId)),
};
const rounds = Array.from({ length: 5 }, () => Object.values(ways).map(milliseconds));
Object.keys(ways).forEach((way, at) => row(`typescript, ${way}`, lines.length / Math.min(...rounds.map((round) => round[at])), "k frames/s"));

for (const messages of [100, 100_000]) {
  const [store, connection] = started();
  const say = (n: number, text: string): void =>
    connection.receiveFrame(frame("item/completed", { turnId: `turn-${Math.floor(n / 10)}`, item: { type: "agentMessage", id: `message-${n}`, text } }));
  for (let n = 0; n < messages; n++) say(n, "Some words.");
  let { version } = store.snapshot(threadId)!;
  assert.equal(store.snapshot(threadId)!.messages.length, messages);
  const reads = { changes: () => (version = store.changes(threadId, version)!.version), snapshot: () => store.snapshot(threadId) };
  for (const [name, read] of Object.entries(reads)) {
    const times = Array.from({ length: 5001 }, (_, n) => milliseconds(() => (say(messages - 1, `Word ${n}.`), read())));
    row(`typescript, a change and ${name}, at ${messages}`, times.sort((a, b) => a - b)[2500] * 1e3, "µs");
  }
}
