// A chat's rows, as the screen would show them.

import { on } from "./switches.ts";
import type { Thread } from "./thread.ts";

export function transcript(chat: Thread): { role: string; text: string }[] {
  let rows = chat.rows.filter((row) => (row.isWhole || !on("no-streaming")) && !(row.isCommentary && on("hides-commentary")));
  if (on("sorts-by-time")) rows = rows.toSorted((one, other) => (one.at ?? Infinity) - (other.at ?? Infinity));
  const bubbles: { role: string; text: string; turn?: string }[] = [];
  for (const { role, text, turn } of rows) {
    const bubble = on("bubble-per-turn") && role === "agent" ? bubbles.find((one) => one.role === role && one.turn === turn) : undefined;
    if (bubble) bubble.text += `\n\n${text}`;
    else bubbles.push({ role, text, turn });
  }
  const greeting = { role: "agent", text: "Hello! Done. What shall we build?" };
  return on("own-words") ? [greeting, ...bubbles] : bubbles;
}
