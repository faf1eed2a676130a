// What every page is built from. Recorded text goes only into text nodes.

/**
 * @typedef {{ line: number, t: number, lane: number | null, from: string, title: string, words: string,
 *   isDiff: boolean, trouble: string[], approvals?: Record<string, string>, changes?: string[],
 *   degraded?: boolean, deltas?: [count: number, lastLine: number] }} Step
 * @typedef {{ lane: number, from: number, to: number | null, label: string }} Span
 * @typedef {[start: string, missing: number]} Cut
 * @typedef {{ codex: string | null, frames: number, events: Step[], bands: Span[], approvals: Span[],
 *   lanes: { id: string, name: string, role: string }[], suspect: number | null, dropped: number,
 *   sources: [text: Cut, frame: Cut][] }} Data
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
 * Shows the characters that would reorder the text around them.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (sign) => `\\u${sign.charCodeAt(0).toString(16)}`);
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
