// One event in full: what is wrong with it, its outcome, its text, what it changed, and its frame.
import { counted, element } from "./dom.js";
import { markIn } from "./search.js";

/** @param {string} frame */
function indented(frame) {
  try {
    // Parsing would round an integer of more digits.
    return /[:,[]\s*-?\d{16}/.test(frame) ? frame : JSON.stringify(JSON.parse(frame), null, 2);
  } catch {
    return frame;
  }
}

/**
 * Right-to-left text would pull the quotes and commas beside it out of their places.
 * @param {string} json
 */
function isolated(json) {
  if (!/[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/.test(json)) return [json];
  const parts = json.split(/"((?:[^"\\\n]|\\.)*)"/);
  return parts.length > 20_000 ? [json] : parts.flatMap((part, at) => (at % 2 ? ['"', element("bdi", "", part), '"'] : [part]));
}

/** @param {string} diff */
function coloured(diff) {
  /** @type {Record<string, string>} */
  const classes = { "+": "added", "-": "removed" };
  const lines = diff.split(/(?<=\n)/);
  return lines.length > 20_000 ? [diff] : lines.map((line) => element("span", classes[line[0]] ?? "", line));
}

/**
 * The text of a run, with a box round the piece of one delta.
 * @param {string} text
 * @param {import("./dom.js").Delta[]} deltas
 * @param {number} at
 */
function withDelta(text, deltas, at) {
  const start = deltas[at - 1][1];
  const end = deltas[at][1];
  return [text.slice(0, start), element("span", "delta", text.slice(start, end)), text.slice(end)];
}

/** @param {number} missing */
function more(missing) {
  return missing ? [element("p", "missing", `${counted(missing)} more characters are only in the recording.`)] : [];
}

export class Pane {
  box = Object.assign(element("aside", "pane"), { hidden: true, tabIndex: 0, ariaLabel: "The selected event" });
  close = element("button", "close", "Close");

  /**
   * @param {import("./dom.js").Data} data
   * @param {import("./search.js").Search} search
   * @param {import("./address.js").Address} address
   */
  constructor(data, search, address) {
    this.data = data;
    this.search = search;
    this.address = address;
  }

  /**
   * @param {number} index
   * @param {number} line That of the event, or of one of its deltas.
   */
  show(index, line) {
    const { title, changes, trouble, outcome } = this.data.events[index];
    const [[, textMissing], [frame, frameMissing]] = this.data.sources[index];
    const isRun = index in this.data.runs;
    const changed = (changes ?? [isRun ? "It streamed the text above." : "Nothing."]).map((change) => element("li", "", change));
    this.box.replaceChildren(
      this.close,
      element("h3", "", title),
      this.place(index, line),
      ...trouble.map((what) => element("p", "trouble", what)),
      ...(outcome ? [this.outcome(outcome)] : []),
      ...this.text(index, line),
      ...more(textMissing),
      element("h4", "", "What it changed"),
      element("ul", "changes", ...changed),
      ...(frame ? [element("h4", "", isRun ? "First frame" : "Frame"), element("pre", "frame", ...isolated(indented(frame)))] : []),
      ...more(frameMissing),
    );
    this.box.hidden = false;
    for (const part of this.box.querySelectorAll("h3, .trouble, .outcome, .said, .diff, .changes")) markIn(part, this.search.pattern);
    for (const part of this.box.querySelectorAll(".frame")) markIn(part, this.search.indentedPattern);
    this.reveal(this.box.querySelector(".delta mark") ?? this.box.querySelector(".delta") ?? this.box.querySelector("mark"));
  }

  /** @param {number} line That an address named, and that no event has. */
  sayAbsent(line) {
    this.close.after(element("p", "missing", `Line ${line} is not in this timeline. This is the nearest event.`));
  }

  /**
   * Scrolls only the pane. `scrollIntoView` would move a report too.
   * @param {Element | null} part
   */
  reveal(part) {
    const { box } = this;
    box.scrollTop = 0;
    if (!part) return;
    const top = part.getBoundingClientRect().top - box.getBoundingClientRect().top;
    if (top > box.clientHeight * 0.8) box.scrollTop = top - box.clientHeight / 2;
  }

  /**
   * @param {string} words
   * @param {number} line
   */
  link(words, line) {
    return Object.assign(element("a", "", words), { href: this.address.of(line) });
  }

  /**
   * @param {number} index
   * @param {number} line
   */
  place(index, line) {
    const { lane } = this.data.events[index];
    const deltas = this.data.runs[index] ?? [];
    const place = element("p", "place", Object.assign(this.link(`Line ${line}`, line), { title: "The address of this event" }));
    if (deltas.length > 1) {
      const at = deltas.findIndex(([own]) => own === line);
      place.append(`, delta ${counted(at + 1)} of ${counted(deltas.length)} in lines ${deltas[0][0]} to ${deltas.at(-1)?.[0]}`);
    }
    if (lane !== null) place.append(element("span", "", `, on ${this.data.lanes[lane].name}`));
    return place;
  }

  /** @param {import("./dom.js").Outcome} outcome */
  outcome({ word, why, line }) {
    const decided = line === null ? [] : [" See ", this.link(`line ${line}`, line), "."];
    return element("p", "outcome", "Outcome: ", element("b", "", word), `. ${why}`, ...decided);
  }

  /**
   * @param {number} index
   * @param {number} line
   */
  text(index, line) {
    const [[text]] = this.data.sources[index];
    if (!text) return [];
    if (this.data.events[index].isDiff) return [element("pre", "diff", ...coloured(text))];
    const deltas = this.data.runs[index] ?? [];
    const at = deltas.findIndex(([own]) => own === line);
    // The first line is the address of the whole run.
    return [element("pre", "said", ...(at > 0 ? withDelta(text, deltas, at) : [text]))];
  }
}
