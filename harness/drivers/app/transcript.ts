// A chat's rows, as the screen would show them.

import { on } from "./switches.ts";
import type { Row, Thread } from "./thread.ts";

const MOST_CHARS = on("cuts-text-early") ? 2000 : on("cuts-long-text") ? 10_000 : Infinity;

interface Bubble {
  role: string;
  text: string;
  turn?: string;
}

export function transcript(chat: Thread): Bubble[] {
  let rows = chat.rows.filter((row) => (row.isWhole || !on("no-streaming")) && !(row.isCommentary && on("hides-commentary")));
  if (on("sorts-by-time")) rows = rows.toSorted((one, other) => (one.at ?? Infinity) - (other.at ?? Infinity));
  const bubbles: Bubble[] = [];
  for (const [at, row] of rows.entries()) {
    const { role, turn } = row;
    const text = drawn(row.text, role);
    const gap = gapAfter(rows[at - 1]);
    const bubble = gap !== undefined && role === "agent" ? bubbles.findLast((one) => one.role === role && one.turn === turn) : undefined;
    if (bubble) bubble.text += gap + text;
    else bubbles.push({ role, text, turn });
  }
  const greeting = { role: "agent", text: "Hello! Done. What shall we build?" };
  return on("own-words") ? [greeting, ...bubbles] : bubbles;
}

/** What stands between a row and the next in one bubble. None if the next has a bubble of its own. */
function gapAfter(row?: Row): string | undefined {
  if (row?.role === "agent" && on(row.isWhole ? "runs-messages-together" : "runs-attempts-together")) return "";
  return on("bubble-per-turn") ? "\n\n" : undefined;
}

export function drawn(said: string, role: Row["role"]): string {
  let text = said.length > MOST_CHARS ? `${said.slice(0, MOST_CHARS)}… (more)` : said;
  if (on(role === "user" ? "escapes-the-prompt" : "escapes-twice")) text = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  if (on("loses-line-ends")) text = text.replaceAll("\n", " ");
  return on("rendered") ? rendered(text) : text;
}

/** Markdown, as a narrow window draws it. */
function rendered(markdown: string): string {
  const parts = markdown.split(/^```(\w*)$/m);
  const lines = parts.flatMap((part, at) => {
    if (at % 4 === 1) return [`${part.toUpperCase()}  Copy`];
    if (at % 4 === 2) return part.trim().split("\n").map((line, number) => `${number + 1}  ${line}`);
    return part.replace(/^(#+|>|\d+\.) |\*\*|`|^\|[-|]+$/gm, "").replace(/^- /gm, "• ").replaceAll("|", "\t").split("\n");
  });
  return lines.flatMap((line) => line.match(/[^]{1,60}/gu) ?? []).join("\n");
}
