// The ways to read what a thread has had.

import type { Result, Turn } from "./protocol.ts";
import { on } from "./switches.ts";

export type Call = (method: string, params: object) => Promise<Result>;

const IS_PAGED = on("history-in-pages") || on("first-page-only") || on("summary-pages");

/** What a resume or a fork is to be sent, for history to be read after it. */
export const HISTORY_PARAMS = IS_PAGED || on("history-by-read") ? { excludeTurns: true } : {};

/** `loaded` is the result of a resume or a fork. */
export async function historyAfter(call: Call, threadId: string, loaded: Result): Promise<Turn[]> {
  if (IS_PAGED) return pages(call, threadId);
  return on("history-by-read") ? read(call, threadId) : (loaded.thread?.turns ?? []);
}

export async function read(call: Call, threadId: string): Promise<Turn[]> {
  return (await call("thread/read", { threadId, includeTurns: true })).thread?.turns ?? [];
}

async function pages(call: Call, threadId: string, cursor?: string): Promise<Turn[]> {
  const { data = [], nextCursor } = await call("thread/turns/list", { threadId, cursor, itemsView: on("summary-pages") ? undefined : "full" });
  return [...(nextCursor && !on("first-page-only") ? await pages(call, threadId, nextCursor) : []), ...data.reverse()];
}
