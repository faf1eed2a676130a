// Turns what has changed in a thread into the updates of ACP.

import type { Row, Thread } from "./thread.ts";
import { drawn } from "./transcript.ts";

const STATUSES = { running: "in_progress", done: "completed", failed: "failed", declined: "failed", stopped: "failed" };
const REASONS = { completed: "end_turn", interrupted: "cancelled", failed: "error", error: "error" };

let nextId = 0;

export class Updates {
  readonly #thread: Thread;
  readonly #version: number;
  readonly #rows = new Map<Row, { id: string; text: string }>();
  /** The JSON that was last sent of each other thing. */
  readonly #sent = new Map<string, string>([["plan", "[]"]]);

  constructor(thread: Thread, version: number) {
    this.#thread = thread;
    this.#version = version;
  }

  /** None if it is as it was. */
  state(): object | undefined {
    const { hasSpinner, outcome, error } = this.#thread;
    const idle = { state: "idle", stopReason: outcome ? REASONS[outcome] : undefined, error: error ? { code: -32603, message: error } : undefined };
    const state = hasSpinner ? { state: "running" } : idle;
    const isNew = this.#isNew("state", state);
    // An editor forgets the plan when a turn begins.
    if (isNew && hasSpinner) this.#sent.set("plan", "[]");
    return isNew ? state : undefined;
  }

  take(): object[] {
    const { rows, tools, steps } = this.#thread;
    this.#followHistory();
    const updates = [...rows.flatMap((row) => this.#message(row)), ...this.#removed()];
    for (const [index, { status, text }] of tools.rows.entries()) {
      const isFirst = this.#version === 1 && !this.#sent.has(`tool-${index}`);
      const call = { toolCallId: `tool-${index}`, title: text, status: STATUSES[status] };
      if (this.#isNew(call.toolCallId, call)) updates.push({ sessionUpdate: isFirst ? "tool_call" : "tool_call_update", ...call });
    }
    const entries = steps.map(({ text, done }) => ({ content: text, priority: "medium", status: done ? "completed" : "pending" }));
    const plan = this.#version === 1 ? { sessionUpdate: "plan", entries } : { sessionUpdate: "plan_update", plan: { type: "items", planId: "steps", entries } };
    return this.#isNew("plan", entries) ? [...updates, plan] : updates;
  }

  /** History puts new rows in the place of those that it has too. */
  #followHistory(): void {
    const { rows } = this.#thread;
    const kept = new Set(rows);
    for (const [old, sent] of [...this.#rows].filter(([row]) => !kept.has(row))) {
      const twin = rows.find((row) => !this.#rows.has(row) && row.turn === old.turn && row.role === old.role && row.text.startsWith(old.text));
      if (twin && this.#rows.delete(old)) this.#rows.set(twin, sent);
    }
  }

  #message(row: Row): object[] {
    const text = drawn(row.text, row.role);
    const old = this.#rows.get(row) ?? { id: `row-${nextId++}`, text: "" };
    // The editor shows what its user has typed until codex has echoed it.
    if (old.text === text || (row.role === "user" && !row.turn)) return [];
    this.#rows.set(row, { id: old.id, text });
    const kind = row.role === "user" ? "user_message" : "agent_message";
    if (text.startsWith(old.text)) return [{ sessionUpdate: `${kind}_chunk`, messageId: old.id, content: { type: "text", text: text.slice(old.text.length) } }];
    return this.#version === 2 ? [{ sessionUpdate: kind, messageId: old.id, content: [{ type: "text", text }] }] : [];
  }

  #removed(): object[] {
    const kept = new Set(this.#thread.rows);
    const gone = [...this.#rows].filter(([row]) => !kept.has(row));
    for (const [row] of gone) this.#rows.delete(row);
    return this.#version === 2 ? gone.map(([{ role }, { id }]) => ({ sessionUpdate: role === "user" ? "user_message" : "agent_message", messageId: id, content: null })) : [];
  }

  #isNew(key: string, value: object): boolean {
    const [old, text] = [this.#sent.get(key), JSON.stringify(value)];
    this.#sent.set(key, text);
    return text !== old;
  }
}
