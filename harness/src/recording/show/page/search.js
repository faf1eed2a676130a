// Finds the events that have a text, and where they have it.
import { element } from "./dom.js";

/** @typedef {{ cut: import("./dom.js").Cut, match?: [start: number, end: number] }} Excerpt */

/** In one text. More would slow each key that is typed. */
const MOST_MARKS = 200;
/** So many events are searched at a time, which leaves the page free for the next key. */
const SLICE = 25_000;

/** @param {string} text */
function literal(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * Marks the matches in an element's text. One may span several of its nodes.
 * @param {Element} box
 * @param {RegExp | null} pattern
 */
export function markIn(box, pattern) {
  if (!pattern) return;
  const nodes = [];
  const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
  for (let start = 0; walker.nextNode(); ) {
    const node = /** @type {Text} */ (walker.currentNode);
    nodes.push({ node, start, end: start + node.length });
    start += node.length;
  }
  const matches = [];
  for (const match of box.textContent.matchAll(new RegExp(pattern, "gi"))) {
    if (matches.push({ from: match.index, to: match.index + match[0].length }) === MOST_MARKS) break;
  }
  // From the end, so that a mark does not move what is still to be marked.
  for (const { from, to } of matches.reverse()) {
    for (const { node, start, end } of nodes) {
      if (start >= to) break;
      if (end <= from) continue;
      const range = new Range();
      range.setStart(node, Math.max(from, start) - start);
      range.setEnd(node, Math.min(to, end) - start);
      range.surroundContents(element("mark", ""));
    }
  }
}

export class Search {
  wanted = "";
  /** None while nothing is wanted. @type {RegExp | null} */
  pattern = null;
  /** For a frame as the details show it, with white space round its signs. @type {RegExp | null} */
  indentedPattern = null;
  /** The events that match, whether or not a filter hides them. @type {number[]} */
  found = [];
  /** Those that are still to be tried. @type {number[]} */
  rest = [];
  /** For each event that has been tried, its labels and notes as one text. @type {(string | undefined)[]} */
  remarks = [];

  /** @param {import("./dom.js").Data} data */
  constructor(data) {
    this.data = data;
    this.remarks.length = data.events.length;
  }

  /**
   * It goes through the first events. `goOn` has the others.
   * @param {string} wanted
   */
  find(wanted) {
    // While a reader types on, only what has matched so far can match.
    const isNarrower = this.wanted && wanted.startsWith(this.wanted);
    this.rest = isNarrower ? this.found.concat(this.rest) : wanted ? this.data.events.map((_, index) => index) : [];
    this.found = [];
    this.wanted = wanted;
    if (!wanted) {
      this.pattern = this.indentedPattern = null;
      return;
    }
    this.pattern = new RegExp(literal(wanted).replace(/": ?/g, '": ?'), "i");
    const tokens = wanted.split(/\s*([{}[\],:])\s*/).filter((token) => token);
    this.indentedPattern = new RegExp(tokens.map(literal).join("\\s*"), "i");
    this.goOn();
  }

  goOn() {
    const { pattern, remarks, data } = this;
    for (const index of this.rest.splice(0, SLICE)) {
      const [[text], [frame]] = data.sources[index];
      const step = data.events[index];
      if (pattern?.test(frame) || pattern?.test(text) || pattern?.test((remarks[index] ??= [...this.labels(step), ...this.notes(step)].join("\n")))) this.found.push(index);
    }
  }

  /**
   * What an event's row shows beside its text.
   * @param {import("./dom.js").Step} step
   */
  labels({ title, words, lane, outcome, asks }) {
    return [`${title} ${words}`, lane === null ? "" : this.data.lanes[lane].name, outcome && asks ? outcome.word : ""];
  }

  /**
   * What only its details show.
   * @param {import("./dom.js").Step} step
   */
  notes({ trouble, changes }) {
    return [...trouble, ...(changes ?? [])];
  }

  /**
   * The text for an event's row, so that the row shows the match. None if the event has no match.
   * @param {number} index
   * @returns {Excerpt | undefined}
   */
  excerpt(index) {
    const { pattern } = this;
    if (!pattern) return undefined;
    const step = this.data.events[index];
    const [text, frame] = this.data.sources[index];
    if (!pattern.test(text[0]) && this.labels(step).some((label) => pattern.test(label))) return { cut: text };
    /** @type {import("./dom.js").Cut[]} */
    const cuts = [text, [this.notes(step).join("\n"), 0], frame];
    for (const cut of cuts) {
      const match = pattern.exec(cut[0]);
      if (match) return { cut, match: [match.index, match.index + match[0].length] };
    }
    return undefined;
  }

  /**
   * In a run, the line of the delta in which the first match starts.
   * @param {number} index
   */
  lineOf(index) {
    const start = this.pattern?.exec(this.data.sources[index][0][0])?.index;
    return start === undefined ? undefined : this.data.runs[index]?.find(([, end]) => end > start)?.[0];
  }
}
