// What the screen shows of one chat. It is all read off the store's rows.

import type { Outcome, View } from "codex-conform";
import type { ApprovalRow, MessageRow, Phase, Session, TurnRow } from "codex-projection";

/** What the app knows of a chat, besides its rows. */
export interface Chat {
  thread?: string;
  /** Texts that wait for a connection or a thread. */
  unsent: string[];
  /** How many turns it had when the user asked for a compaction or a review. */
  askedAt?: number;
  /** Why an action failed, and how many turns it had then. */
  failure?: { reason: string; at: number };
  /** Its turn may still run, on a server that has fallen silent. */
  hasGivenUp?: boolean;
}

const OUTCOMES: Partial<Record<Phase, Outcome>> = { completed: "completed", failed: "failed", canceled: "interrupted" };
const ROLES: Record<string, string> = { userMessage: "user", agentMessage: "agent" };
const TOOLS = ["commandExecution", "fileChange", "webSearch", "mcpToolCall", "dynamicToolCall"];
const STATUSES = { inProgress: "running", completed: "done", failed: "failed", declined: "declined", unfinished: "stopped", undelivered: "stopped" } as const;

export const isRunning = (phase: Phase): boolean => phase !== "idle" && !OUTCOMES[phase];
export const turnsOf = (session?: Session): TurnRow[] => session?.turns.filter((turn) => turn.thread === session.thread) ?? [];
export const cardsOf = (session?: Session): ApprovalRow[] => session?.approvals.filter((row) => row.state === "pending" && row.decision === null) ?? [];

export function viewOf(chat: Chat, session: Session | undefined, queued: readonly string[]): View {
  const turns = turnsOf(session);
  const latest = turns.findLast((turn) => !turn.rolledBack);
  const phase = latest?.phase ?? "idle";
  const failure = chat.failure?.at === turns.length ? chat.failure : undefined;

  const undone = new Set<string | null>(turns.filter((turn) => turn.rolledBack).map((turn) => turn.id));
  const rowsOf = (thread?: string): MessageRow[] => session?.messages.filter((row) => row.thread === thread) ?? [];
  const rows = rowsOf(chat.thread).filter((row) => !undone.has(row.turn));
  const awaitsTurn = rows.some((row) => row.turn === null && row.status === "inProgress");
  const cards = cardsOf(session);
  return {
    busy: chat.unsent.length > 0 || chat.askedAt === turns.length || (!chat.hasGivenUp && (awaitsTurn || isRunning(phase))),
    outcome: failure ? "error" : (OUTCOMES[phase] ?? null),
    error: failure?.reason ?? (phase === "completed" ? null : (latest?.error ?? null)),
    steps: latest?.plan.map((step) => ({ text: step.text, done: step.status === "completed" })) ?? [],
    messages: [...rows.map((row) => ({ role: ROLES[row.kind] ?? row.kind, text: row.text })), ...[...chat.unsent, ...queued].map((text) => ({ role: "user", text }))],
    tools: rows.filter((row) => TOOLS.includes(row.kind)).map((row) => ({ status: STATUSES[row.status], text: row.subject.join("\n"), output: row.text })),
    cards: cards.length,
    asks: cards.map((card) => card.subject.join("\n")),
    children: (session?.threads.filter((row) => row.parent) ?? []).map((child) => ({
      busy: isRunning(child.phase),
      text: rowsOf(child.id).findLast((row) => row.kind === "agentMessage" && row.status === "completed")?.text,
    })),
    tokens: session?.threads[0].tokens,
  };
}
