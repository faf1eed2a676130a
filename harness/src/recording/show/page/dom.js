// What every page is built from. Recorded text goes only into text nodes.

/**
 * @typedef {{ line: number, t: number, lane: number | null, from: string, title: string, words: string,
 *   isDiff: boolean, trouble: string[], outcome?: Outcome, asks?: boolean, changes?: string[],
 *   degraded?: boolean }} Step
 * @typedef {{ word: string, why: string, line: number | null }} Outcome
 * @typedef {[line: number, end: number]} Delta
 * @typedef {{ lane: number, from: number, to: number | null, label: string }} Span
 * @typedef {[start: string, missing: number]} Cut
 * @typedef {{ codex: string | null, frames: number, events: Step[], bands: Span[], approvals: Span[],
 *   lanes: { id: string, name: string, role: string }[], suspect: number | null, dropped: number,
 *   sources: [text: Cut, frame: Cut][], runs: Record<number, Delta[] | undefined> }} Data
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  for (const child of children) made.append(typeof child === "string" ? visible(child) : child);
  return made;
}

/**
 * Spells out the characters that would reorder the text around them, or show as boxes.
 * @param {string} text
 */
export function visible(text) {
  const unseen = /(?![\t\n\r])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
  return text.replace(unseen, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** @param {number} number */
export function counted(number) {
  return number.toLocaleString("en");
}

/**
 * The controls for finding something.
 * @param {string} purpose
 */
export function toolbar(purpose) {
  const search = Object.assign(element("input", ""), { type: "search", placeholder: `${purpose} (/)`, ariaLabel: purpose });
  const only = Object.assign(element("input", ""), { type: "checkbox" });
  const next = Object.assign(element("button", "", "Next failure"), { title: "n, or N for the one before" });
  const status = Object.assign(element("span", "status"), { role: "status" });
  const bar = element("div", "toolbar", search, next, element("label", "", only, " Failures only"), status);
  return { bar, search, only, next, status };
}

/**
 * Whether a key is for the page, and not for a text field or the browser.
 * @param {KeyboardEvent} event
 */
export function isShortcut(event) {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type === "search";
  return !isTyping && !event.ctrlKey && !event.metaKey && !event.altKey;
}
