// What the app knows of one thread: its rows, its turn and its children.

import type { Item, Params, Turn } from "./protocol.ts";
import { on } from "./switches.ts";
import { Tools } from "./tools.ts";

export type Outcome = "completed" | "failed" | "interrupted" | "error";

export interface Row {
  role: "user" | "agent" | "plan";
  text: string;
  /** None for input that codex has not echoed. */
  turn?: string;
  item?: string;
  isWhole: boolean;
  isCommentary?: boolean;
  isSteer?: boolean;
  isRefused?: boolean;
  /** The turn whose error it tells of. */
  errorOf?: string;
  at?: number;
  firstDelta?: string;
}

export class Thread {
  id = "";
  parent?: Thread;
  children: Thread[] = [];
  rows: Row[] = [];
  tools = new Tools();
  error: string | null = null;
  steps: { text: string; done: boolean }[] = [];
  /** The ids of its turns, oldest first. */
  turns: string[] = [];
  /** Codex keeps its history in pages, and takes thread/revert for it. */
  isPaginated = false;
  /** The turn that is running, and the latest of all. */
  turn?: string;
  latest?: string;
  /** The user has asked for a turn that has not begun. */
  isWaiting = false;
  isStopping = false;
  isCompacting = false;
  approvalPolicy?: unknown;
  retries = 0;
  retryNotice?: string;
  /** What the user has done in the running turn, for after its end. */
  putOff: (() => void)[] = [];
  /** A turn that has had a fatal error. History may call it completed. */
  doomed?: string;
  outcome: Outcome | null = null;
  /** What a bug takes for the reply. */
  thoughts = "";
  tokens: number | null = null;
  #ended = new Set<string>();
  #syncedAt = 0;

  get isBusy(): boolean {
    return this.turn !== undefined || this.isWaiting;
  }

  get hasSpinner(): boolean {
    if (this.isCompacting && on("waits-for-compaction-item")) return true;
    if (this.turn === undefined) return this.isWaiting && !on("busy-late");
    return this.turn !== this.doomed || !on("idle-at-fatal-error");
  }

  get root(): Thread {
    return this.parent?.root ?? this;
  }

  get descendants(): Thread[] {
    if (on("no-grandchildren")) return this.children;
    return this.children.flatMap((child) => (child === this.root ? [child] : [child, ...child.descendants]));
  }

  /** The answer of the latest turn. */
  get reply(): string | undefined {
    const rows = this.rows.filter((row) => row.turn === this.latest && row.isWhole && row.text);
    if (on("first-message-is-reply")) return rows.find((row) => row.role !== "user")?.text;
    if (this.thoughts) return this.thoughts + (on("reasoning-is-reply") ? (rows.at(-1)?.text ?? "") : "");
    const answer = rows.findLast((row) => row.role === "agent" && (!row.isCommentary || on("commentary-is-reply")));
    return (answer ?? rows.findLast((row) => row.role === "plan"))?.text;
  }

  begin(turn: string): void {
    if (this.#ended.has(turn)) return;
    if (turn !== this.latest && !on("old-plan-stays")) this.steps = [];
    if (!this.turns.includes(turn)) this.turns.push(turn);
    [this.turn, this.latest, this.isWaiting] = [turn, turn, false];
  }

  /** Forgets what history has, to be built again from that. */
  clear(): void {
    [this.rows, this.tools, this.steps] = [[], new Tools(), []];
  }

  undo(turn: string): void {
    this.turns = this.turns.filter((other) => other !== turn);
    [this.latest, this.outcome, this.steps] = [this.turns.at(-1), null, []];
    if (!on("undo-keeps-error")) this.error = null;
    if (on("undo-keeps-rows")) return;
    this.rows = this.rows.filter((row) => (row.turn !== turn && row.errorOf !== turn) || (row.role === "user" && on("undo-keeps-prompt")));
    if (!on("undo-keeps-tools")) this.tools.all = this.tools.all.filter((tool) => tool.turn !== turn);
  }

  end(outcome: Outcome, why?: string): void {
    if (this.turn) this.#ended.add(this.turn);
    [this.turn, this.outcome, this.isStopping] = [undefined, outcome, false];
    if (why || !on("error-stays")) this.error = why && on("error-has-no-reason") ? "Something went wrong." : (why ?? null);
    if (on("hides-plan-at-end")) this.steps = [];
    this.tools.stop(outcome === "error");
    if (on("drops-cut-text")) this.rows = this.rows.filter((row) => row.isWhole);
    if (why && on("error-rows")) this.rows.push({ role: "agent", text: `Error: ${why}`, turn: "error", errorOf: this.latest, isWhole: true, isCommentary: true });
  }

  complete(turn: Turn): void {
    const outcome = turn.id === this.doomed ? "failed" : outcomeOf(turn);
    const isOpen = this.rows.some((row) => row.turn === turn.id && !row.isWhole);
    if (this.#ended.has(turn.id) || on("never-idle") || (on("waits-for-open-items") && isOpen)) return;
    if (on("waits-for-reviewers-turn") && this.turn !== undefined && this.turn !== turn.id) return;
    if (on("spinner-stays-on-failure") && outcome === "failed") return void (this.error = turn.error?.message ?? null);
    if (on("spinner-stays-on-stop") && outcome === "interrupted") return;
    if (on("waits-for-stop-response") && this.isStopping) return;
    const isHidden = outcome === "failed" ? on("failure-is-success") : on("foreign-stop-is-success") && !this.isStopping;
    this.#ended.add(turn.id);
    this.end(isHidden ? "completed" : outcome, turn.error?.message ?? (on("retry-is-an-error") ? this.retryNotice : undefined));
  }

  stream({ turnId, itemId, delta }: Params): void {
    const row = this.#find(turnId, itemId);
    if (!row || row.isWhole) return;
    row.firstDelta ??= delta;
    row.text += delta ?? "";
  }

  take(params: Params, item: Item, isWhole: boolean): void {
    this.tools.take(params.turnId, item, isWhole);
    const row = rowOf(item, params.turnId, isWhole);
    if (!row) return;
    row.at = params.startedAtMs ?? params.completedAtMs;
    const old = this.#find(row.turn, row.item) ?? (row.role === "user" ? this.#typed(row.text) : undefined);
    if (!old) {
      if (on("syncs-by-time") && row.role !== "user" && (row.at ?? 0) <= this.#syncedAt) return;
      if (row.role !== "user" && !isWhole) this.#syncedAt = row.at ?? 0;
      this.rows.push(on("only-deltas") && row.role === "agent" ? { ...row, text: "" } : row);
    } else if (row.role === "user") {
      Object.assign(old, row);
    } else if (isWhole) {
      const isKept = on("only-deltas") || (on("keeps-streamed-text") && old.text);
      const stale = on("appends-completed-text") ? old.text : on("repeats-first-delta") ? (old.firstDelta ?? "") : "";
      Object.assign(old, row, { text: isKept ? old.text : stale + row.text });
    } else if (!on("joins-attempts")) {
      Object.assign(old, row);
    }
  }

  /** History has other ids than the same items had live, so rows are matched by turn and text. */
  merge(turns: Turn[]): void {
    let own = this.rows;
    const merged = turns.flatMap((turn) => {
      const rows = turn.items.flatMap((item) => rowOf(on("history-has-no-phases") ? { ...item, phase: null } : item, turn.id, true) ?? []).filter((row) => row.text);
      for (const row of rows) {
        const isSame = (old: Row): boolean =>
          on("history-by-item-id") ? old.item === row.item : (old.turn ?? turn.id) === turn.id && old.role === row.role && !old.isRefused && (old.isWhole ? old.text === row.text : row.text.startsWith(old.text));
        const twin = own.find((old) => old.isWhole && isSame(old)) ?? own.find(isSame);
        own = own.filter((old) => old !== twin);
      }
      const rest = own.filter((old) => old.turn === turn.id);
      own = own.filter((old) => old.turn !== turn.id);
      return [...rows, ...rest];
    });
    const isFirst = (row: Row, at: number): boolean => merged.findIndex((other) => other.text === row.text) === at;
    if (!on("history-ignored")) this.rows = [...(on("history-drops-equal-texts") ? merged.filter(isFirst) : merged), ...own];

    this.tools.merge(turns);
    this.turns = [...new Set([...turns.map(({ id }) => id), ...this.turns])];
    const last = turns.at(-1);
    if (last?.status === "inProgress") this.begin(last.id);
    else if (last && !this.#ended.has(last.id) && !on("history-ends-no-turn")) {
      this.begin(last.id);
      this.complete(on("history-has-no-errors") ? { ...last, error: null } : last);
    }
  }

  #find(turn?: string, item?: string): Row | undefined {
    return this.rows.findLast((row) => row.item === item && row.turn === turn);
  }

  /** The row that the user typed, and that this is the echo of. */
  #typed(text: string): Row | undefined {
    const row = this.rows.find((row) => row.turn === undefined && !row.isRefused && row.text === text);
    return on("echo-doubles") || (on("steer-echo-doubles") && row?.isSteer) ? undefined : row;
  }
}

function outcomeOf({ status }: Turn): Outcome {
  return status === "completed" || status === "interrupted" ? status : "failed";
}

function rowOf(item: Item, turn: string | undefined, isWhole: boolean): Row | undefined {
  const row = { turn, item: item.id, text: item.text ?? "", isWhole };
  if (item.type === "userMessage") return { ...row, role: "user", text: item.content?.map((part) => part.text ?? "").join("") ?? "", isWhole: true };
  if (item.type === "agentMessage") return { ...row, role: "agent", isCommentary: item.phase === "commentary" };
  if (item.type === "exitedReviewMode" && on("review-stands-twice")) return { ...row, role: "agent", text: item.review ?? "" };
  return item.type === "plan" && !on("drops-plans") ? { ...row, role: "plan" } : undefined;
}
