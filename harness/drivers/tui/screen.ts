// Reads the screen of codex's terminal UI. All that depends on its looks is here.

import type { Display, Line } from "./terminal.ts";

export type Outcome = "completed" | "interrupted" | "failed";

export interface Row {
  role: "user" | "agent" | "plan" | "other" | Outcome;
  text: string;
}

export interface Screen {
  rows: Row[];
  /** The first line in the box where the user types. There is no box while a card is up. */
  draft?: string;
  /** It takes Enter. It does not while it starts or reconnects. */
  isReady: boolean;
  isWorking: boolean;
  /** The lines of the card that is up. */
  card?: string[];
  /** A menu of its own is up, such as the one after a plan. Codex has not asked for it, so it is no card. */
  hasMenu?: boolean;
  /** As it starts, it offers a newer model. */
  offersModel?: boolean;
}

const BORDER = /^─{20,}$/;
const CARD_HINT = /enter to (confirm|submit)/i;
const CARD_TITLE = /^ {2}(Would you like to|Do you want to|Question \d|Field \d)/;
/** The spinner stands at most this many lines above the text box. */
const STATUS_LINES = 12;

export function read({ title, lines: all }: Display): Screen {
  const lines = all.slice(0, all.findLastIndex(({ text }) => text !== "") + 1);
  const texts = lines.map(({ text }) => text);
  const isWorking = /Working|Thinking|Waiting/.test(title);
  if (texts.some((text) => text.endsWith("2. Use existing model"))) {
    return { rows: [], isReady: false, isWorking, offersModel: true };
  }
  if (texts.slice(-3).some((text) => CARD_HINT.test(text))) {
    const top = texts.findLastIndex((text) => CARD_TITLE.test(text));
    return { rows: rowsOf(lines.slice(0, top)), isReady: true, isWorking, card: texts.slice(top) };
  }
  if (texts.at(-1)?.includes("esc back")) {
    const top = texts.findLastIndex((text) => text.startsWith("› "));
    return { rows: rowsOf(lines.slice(0, top)), isReady: true, isWorking, hasMenu: true };
  }
  const bottom = texts.findLastIndex((text) => BORDER.test(text));
  const top = texts.slice(0, bottom).findLastIndex((text) => BORDER.test(text));
  if (top < 0) return { rows: rowsOf(lines), isReady: false, isWorking };
  const typed = lines[top + 1];
  const status = texts.slice(Math.max(0, top - STATUS_LINES)).join("\n");
  return {
    rows: rowsOf(lines.slice(0, top)),
    // The hint in an empty box is dim.
    draft: typed.isDim ? "" : typed.text.slice(2),
    isReady: title !== "" && !title.includes("Starting") && !status.includes("Reconnecting to server"),
    isWorking: isWorking || status.includes("esc to interrupt"),
  };
}

/** It has lost its thread, and Enter does nothing. */
export function isPaused({ rows }: Screen): boolean {
  return rows.some(({ text }) => text.startsWith("This conversation is unavailable."));
}

/** How the latest turn ended, by the last such row after the user's. */
export function outcomeOf(rows: Row[]): Outcome | null {
  const role = rows.findLast(({ role }) => !["agent", "plan", "other"].includes(role))?.role;
  return role === "completed" || role === "interrupted" || role === "failed" ? role : null;
}

/** A row begins with a mark in the first column, and goes on in indented lines. */
function rowsOf(lines: Line[]): Row[] {
  const rows: Row[] = [];
  for (const line of lines) {
    const text = line.text.slice(2);
    const latest = rows.at(-1);
    if (/^\S/.test(line.text)) rows.push({ role: roleOf(line), text });
    else if (line.isDim && text.startsWith("Worked for ")) rows.push({ role: "completed", text });
    else if (latest) latest.text += `\n${text}`;
  }
  return rows.map(({ role, text }) => ({ role, text: text.trim() }));
}

function roleOf({ text, isDim, isBold }: Line): Row["role"] {
  if (text.startsWith("› ")) return "user";
  if (text === "• Proposed Plan") return "plan";
  if (text.startsWith("■ Conversation interrupted")) return "interrupted";
  if (text.startsWith("■ ")) return "failed";
  if (/^• #+ /.test(text)) return "agent";
  // Tools and reasoning have the agent's mark too. A tool's title is bold, as only a heading is besides, and reasoning is dim.
  return text.startsWith("• ") && !isBold && !isDim ? "agent" : "other";
}
