// The wrapper. packages/tests runs this in a project that has installed the package.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { CallError, type Session, Store } from "codex-projection";

const THREAD = "00000000-0000-7000-8000-000000000001";
const recording = (name: string): string => readFileSync(`${process.env.CORPUS}/${name}.jsonl`, "utf8");

interface Said {
  id?: number | string;
  method?: string;
  params?: Record<string, unknown>;
  result?: unknown;
  error?: { code: number };
}

function framesOf(name: string): { from: string; frame: Said }[] {
  const records = recording(name).trim().split("\n").map((line) => JSON.parse(line) as { from: string; frame?: Said });
  return records.flatMap(({ from, frame }) => (frame ? [{ from, frame }] : []));
}

/** A store with a thread, on a server that the test plays. */
async function connected() {
  const [store, sent] = [new Store(), [] as Said[]];
  const connection = store.connect((frame) => sent.push(JSON.parse(frame) as Said));
  const respond = (body: object): void => connection.receiveFrame({ id: sent.at(-1)!.id, ...body });
  const notify = (method: string, params: object): void => connection.receiveFrame({ method, params: { threadId: "T", turnId: "u", ...params } });
  const ready = store.initialize({ name: "test", version: "1" });
  respond({ result: {} });
  await ready;
  const started = store.startThread();
  respond({ result: { thread: { id: "T" } } });
  assert.equal(await started, "T");
  const say = (id: string, text: string): void => notify("item/completed", { item: { type: "agentMessage", id, text } });
  const ask = (id: number | string): void => connection.receiveFrame({ id, method: "item/commandExecution/requestApproval", params: { threadId: "T", turnId: "u", itemId: `c${id}` } });
  return { store, connection, sent, respond, notify, say, ask, begin: () => notify("turn/started", { turn: { id: "u" } }) };
}

const texts = (session?: Session): string[] => session?.messages.map((row) => row.text) ?? [];

void test("frames, their text and their bytes, cut anywhere, give one projection", () => {
  const frames = framesOf("concurrent-children");
  const projections = ["object", "text", "bytes"].map((form) => {
    const store = new Store();
    const { receiveFrame, sentFrame, receiveBytes, sentBytes, end } = store.connect();
    for (const [at, { from, frame }] of frames.entries()) {
      const [whole, piece] = from === "server" ? [receiveFrame, receiveBytes] : [sentFrame, sentBytes];
      const text = JSON.stringify(frame).replaceAll("Ants", "Änts 🐜\u2028");
      const bytes = new TextEncoder().encode(at === frames.length - 1 ? text : text + "\r\n");
      if (form === "bytes") for (let from = 0; from < bytes.length; from += 3) piece(bytes.subarray(from, from + 3));
      else whole(form === "text" ? text : (JSON.parse(text) as object));
    }
    end("dropped");
    return store.projection();
  });
  assert.ok(texts(projections[0].sessions[0]).some((text) => text.includes("Änts 🐜")));
  assert.equal(projections[0].sessions[0].threads[0].phase, "completed");
  assert.deepEqual(projections.slice(1), [projections[0], projections[0]]);
});

void test("what has not changed keeps its identity, and what was returned never changes", async () => {
  const { store, notify, say, begin } = await connected();
  let calls = 0;
  const unsubscribe = store.subscribe(() => calls++);
  begin();
  say("a", "One.");
  notify("item/agentMessage/delta", { itemId: "b", delta: "Two." });
  const [before, roots] = [store.snapshot("T")!, store.roots()];
  const copy = structuredClone(before);
  notify("future/thing", {});
  say("a", "One.");
  assert.ok(store.snapshot("T") === before && store.roots() === roots);
  assert.equal(calls, 3);

  unsubscribe();
  say("b", "Three.");
  const after = store.snapshot("T")!;
  assert.ok(after !== before && after.turns === before.turns && after.messages[0] === before.messages[0]);
  assert.deepEqual([before, texts(after), calls], [copy, ["One.", "Three."], 3]);
  assert.deepEqual(texts(store.changes("T", before.version)), ["Three."]);
  assert.deepEqual([store.snapshot("other"), store.snapshot(undefined), store.changes("other")], [undefined, undefined, undefined]);

  after.messages.reverse();
  say("c", "Four.");
  assert.deepEqual(texts(store.snapshot("T")), ["One.", "Three.", "Four."]);
});

void test("a child's id gives its session, which another session's change leaves alone", () => {
  const store = new Store();
  store.readRecording(recording("concurrent-children"));
  assert.equal(store.snapshot(store.snapshot(THREAD)!.threads[1].id), store.snapshot(THREAD));

  const watcher = new Store();
  const { receiveFrame } = watcher.connect();
  receiveFrame({ method: "thread/started", params: { thread: { id: "A" } } });
  const first = watcher.snapshot("A");
  receiveFrame({ method: "thread/started", params: { thread: { id: "B" } } });
  assert.ok(first && watcher.snapshot("A") === first);
  assert.deepEqual(watcher.roots(), ["A", "B"]);
});

void test("each command is written, and shows at once", async () => {
  const { store, sent, respond, begin, ask } = await connected();
  const accepted = store.send("T", "Cut \ud83d");
  assert.deepEqual(texts(store.snapshot("T")), ["Cut \ufffd"]);
  respond({ result: { turn: { id: "u" } } });
  assert.deepEqual(await accepted, { turn: { id: "u" } });
  begin();
  void store.steer("T", "More.");
  store.on("asked", (approval) => store.answer(approval, "accept"));
  ask("0");
  assert.deepEqual(sent.at(-1), { id: "0", result: { decision: "accept" } });
  assert.throws(() => store.answer(store.snapshot("T")!.approvals[0], "decline"), /not waiting for an answer/);
  void store.interrupt("T");
  assert.equal(store.snapshot("T")!.threads[0].phase, "interrupting");
  void [store.resume("T"), store.compact("T"), store.send("T", { input: [], model: "m" }), store.requestUnchecked("future/call")];
  const methods = "initialize initialized thread/start turn/start turn/steer - turn/interrupt thread/resume thread/compact/start turn/start future/call";
  assert.equal(sent.map(({ method }) => method ?? "-").join(" "), methods);
  assert.equal(sent.at(-2)!.params!.model, "m");
});

void test("a refusal and a lost connection reject, and an old connection counts no more", async () => {
  const { store, connection, respond, notify, begin, ask, sent } = await connected();
  const refused = store.request("model/list");
  respond({ error: { code: -32600, message: "no" } });
  await assert.rejects(refused, new CallError({ code: -32600, message: "no" }));
  const lost = store.send("T", "Go.");
  begin();
  notify("item/completed", { item: { type: "userMessage", id: "m", content: [{ type: "text", text: "Go." }] } });
  ask(0);
  connection.end("exited");
  await assert.rejects(lost, { code: null });
  assert.equal(store.snapshot("T")!.threads[0].phase, "canceled");
  assert.throws(() => store.send("T", "Again."), /no connection/);

  const again = store.connect((frame) => sent.push(JSON.parse(frame) as Said));
  void store.redrive(store.snapshot("T")!.approvals[0]);
  assert.equal(sent.at(-1)!.method, "thread/resume");
  again.receiveFrame({ id: sent.at(-1)!.id, result: { thread: { id: "T" } } });
  assert.deepEqual(sent.at(-1)!.params!.input, [{ type: "text", text: "Go." }]);
  const now = store.snapshot("T");
  notify("turn/started", { turn: { id: "late" } });
  connection.end("exited");
  assert.equal(store.snapshot("T"), now);
});

void test("a thread is listed, forked, undone, reviewed and archived", async () => {
  const { store, sent, respond, notify } = await connected();
  assert.throws(() => store.undo("T"), /no turn to undo/);
  notify("turn/completed", { turn: { id: "u", status: "completed" } });
  const page = store.list("next");
  respond({ result: { data: [{ id: "T", name: "Shelves" }], nextCursor: null } });
  assert.deepEqual([sent.at(-1)!.params, (await page).data[0].id], [{ cursor: "next" }, "T"]);
  assert.equal(store.snapshot("T")!.threads[0].name, "Shelves");
  const copy = store.fork("T");
  respond({ result: { thread: { id: "F" } } });
  assert.deepEqual([await copy, store.roots()], ["F", ["T", "F"]]);
  void [store.undo("T"), store.review("T", "Be kind."), store.archive("T")];
  assert.deepEqual(sent.slice(-3).map(({ method }) => method), ["thread/rollback", "review/start", "thread/archive"]);
  assert.deepEqual(sent.at(-2)!.params!.target, { type: "custom", instructions: "Be kind." });
});

void test("a message that codex will not queue is held until the turn ends", async () => {
  const { store, sent, respond, notify, begin } = await connected();
  const seen: (readonly string[])[] = [];
  begin();
  store.subscribe(() => seen.push(store.queued("T")));
  const taken = store.queue("T", "Next.");
  respond({ error: { code: -32600, message: "Invalid request: unknown variant" } });
  assert.equal(store.queued("T"), seen[0]);
  notify("turn/completed", { turn: { id: "u", status: "completed" } });
  assert.deepEqual([seen, sent.at(-1)!.method, texts(store.snapshot("T"))], [[["Next."], []], "turn/start", ["Next."]]);
  respond({ result: { turn: { id: "v" } } });
  assert.deepEqual(await taken, { turn: { id: "v" } });
});

void test("a refused resume rejects the message that needed it, and the next message tries again", async () => {
  const { store, sent, respond, notify } = await connected();
  notify("thread/closed", {});
  const refused = store.send("T", "One.");
  respond({ error: { code: -32600, message: "thread T already has an active writer" } });
  respond({ error: { code: -32600, message: "thread not found: T" } });
  await assert.rejects(refused, /active writer/);
  void store.send("T", "One.");
  respond({ result: { thread: { id: "T" } } });
  assert.deepEqual(sent.slice(-4).map(({ method }) => method), ["thread/resume", "turn/start", "thread/resume", "turn/start"]);
});

void test("a message that waits for a resume keeps its row when the connection is replaced", async () => {
  const { store, notify } = await connected();
  notify("thread/closed", {});
  const lost = store.send("T", "One.");
  const written: string[] = [];
  store.connect((frame) => written.push(frame));
  await assert.rejects(lost, { code: null });
  assert.deepEqual([written, texts(store.snapshot("T"))], [[], ["One."]]);
});

void test("a write that throws or rejects drops the connection", async () => {
  const cause = new Error("closed");
  const throwing = (): never => {
    throw cause;
  };
  for (const write of [throwing, () => Promise.reject(cause)]) {
    const store = new Store();
    const seen: boolean[] = [];
    store.subscribe(() => seen.push(store.isConnected));
    store.connect(write);
    await assert.rejects(store.initialize({ name: "test", version: "1" }), { code: null, cause });
    assert.deepEqual(seen, [true, false]);
  }
});

void test("a prompt stands before the rows of its sub-agents, whatever this machine's clock says", () => {
  const store = new Store();
  const { receiveFrame, sentFrame } = store.connect();
  for (const { from, frame } of framesOf("child-approval")) (from === "server" ? receiveFrame : sentFrame)(frame);
  const { messages } = store.snapshot(THREAD)!;
  assert.ok(messages.some((row) => row.ownerThreadId));
  assert.deepEqual([messages[0].kind, messages[0].ownerThreadId], ["userMessage", null]);
});

void test("it refuses an unknown request, and sends again what codex had no room for", async (context) => {
  const { store, connection, sent, respond } = await connected();
  context.mock.timers.enable({ apis: ["setTimeout"] });
  connection.receiveFrame({ id: 9, method: "future/question" });
  assert.deepEqual([sent.at(-1)!.id, sent.at(-1)!.error?.code], [9, -32601]);
  const listed = store.request("model/list");
  respond({ error: { code: -32001, message: "overloaded" } });
  const count = sent.length;
  context.mock.timers.tick(100);
  assert.deepEqual(sent.slice(count).map(({ method }) => method), ["model/list"]);
  respond({ result: { data: [] } });
  assert.deepEqual(await listed, { data: [] });
});

void test("events and watched notifications reach their listeners", async () => {
  const { store, connection, notify, begin, say } = await connected();
  const heard: unknown[] = [];
  store.on("turnEnded", (turn) => heard.push(turn.phase));
  store.on("degraded", (row) => heard.push(row.reason));
  store.onNotification<{ n: number }>("thread/tokenUsage/updated", ({ n }) => heard.push(n));
  begin();
  say("a", "thread/tokenUsage/updated");
  notify("thread/tokenUsage/updated", { n: 7 });
  connection.receiveBytes(new Uint8Array([0xff, 0xfe, 10]));
  notify("turn/completed", { turn: { id: "u", status: "completed" } });
  assert.deepEqual(heard, [7, "malformed", "completed"]);
});

void test("bad input throws, and the store goes on", async () => {
  const { store, connection, sent, begin, say } = await connected();
  const [count, circular] = [sent.length, {} as Record<string, unknown>];
  circular.self = circular;
  const mistakes: [() => unknown, RegExp][] = [
    [() => connection.receiveBytes(undefined as never), /expected a string or bytes/],
    [() => connection.receiveFrame(new Blob([]) as never), /Blob/],
    [() => connection.receiveFrame(circular), /circular/],
    [() => connection.end("closed" as never), /"exited" or "dropped"/],
    [() => store.send(7 as never, "Go."), /send: an argument is wrong/],
    [() => store.send("T", {} as never), /a list `input`/],
    [() => store.interrupt("T"), /no running turn/],
    [() => store.answer({ thread: "T", id: "none" }, "accept"), /not waiting/],
    [() => store.answer({ thread: "T", id: "none" }, "yes" as never), /unknown variant `yes`/],
    [() => store.request("future/call"), /requestUnchecked/],
    [() => store.changes("T", -1), /-1/],
    [() => store.on("change" as never, () => {}), /no event change/],
    [() => store.readRecording(recording("plain-turn")), /only a new store/],
  ];
  for (const [mistake, message] of mistakes) assert.throws(mistake, message);
  connection.receiveFrame("[".repeat(100_000));
  begin();
  say("a", "x".repeat(12 << 20));
  say("b", "Still here.");
  assert.deepEqual([texts(store.snapshot("T")).map((text) => text.length), sent.length], [[12 << 20, 11], count]);

  const reader = new Store();
  assert.throws(() => reader.readRecording("hello\n"), /line 1: not a codex-conform recording/);
  reader.readRecording("\ufeff" + recording("plain-turn").replaceAll("\n", "\r\n"));
  assert.deepEqual(texts(reader.snapshot(THREAD)), ["Say hello.", "Hello from the model."]);
});
