// The rows of a timeline, beside a track for each thread. Only those in view are in the document.
import { element } from "./dom.js";
import { fitted } from "./row-text.js";
import { markIn } from "./search.js";

/** @type {Record<string, string>} */
const ARROWS = { client: "→ ", server: "← " };
const SPARE_ROWS = 40;
const [WIDEST_TRACK, NARROWEST_TRACK] = [16, 2];
/** Under this width a row has two lines. */
const NARROW = 640;

/**
 * The colour of a lane, which differs from those beside it. Red is kept for failures.
 * @template {HTMLElement} Box
 * @param {Box} box
 * @param {number} lane
 */
export function tinted(box, lane) {
  box.style.setProperty("--hue", `${30 + ((185 + lane * 111) % 290)}`);
  return box;
}

/**
 * A track for each lane. If they do not all fit, one that has ended leaves its track to a later one.
 * @param {import("./dom.js").Data} data
 * @param {number} room
 */
function tracksOf({ lanes, events }, room) {
  if (lanes.length <= room) return lanes.map((_, lane) => lane);
  const last = lanes.map(() => -1);
  events.forEach(({ lane }, index) => lane === null || (last[lane] = index));
  const [tracks, busyUntil] = [lanes.map(() => -1), Array(room).fill(-1)];
  events.forEach(({ lane }, index) => {
    if (lane === null || tracks[lane] >= 0) return;
    const free = busyUntil.findIndex((end) => end < index);
    tracks[lane] = free < 0 ? lane % room : free;
    busyUntil[tracks[lane]] = Math.max(busyUntil[tracks[lane]], last[lane]);
  });
  return tracks;
}

export class Sheet {
  rows = element("div", "sheet");
  scroller = Object.assign(element("div", "scroller", this.rows), { role: "listbox", tabIndex: 0, ariaLabel: "Events" });
  ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  /** The events that have a row, in order. @type {number[]} */
  shown = [];
  /** For each event and for the end, how many rows come before it. @type {number[]} */
  before = [];
  selected = -1;
  height = 24;
  /** @type {number[]} */
  tracks = [];
  trackWidth = WIDEST_TRACK;

  /**
   * @param {import("./dom.js").Data} data
   * @param {import("./search.js").Search} search
   * @param {string} id
   */
  constructor(data, search, id) {
    this.data = data;
    this.search = search;
    this.id = id;
    this.spans = [...data.bands, ...data.approvals];
    this.isTimed = data.events.some((step) => step.t > 0);
    this.scroller.onscroll = () => this.draw();
    new ResizeObserver(() => this.measure()).observe(this.scroller);
  }

  /** @param {(step: import("./dom.js").Step) => boolean} passes */
  show(passes) {
    [this.shown, this.before] = [[], []];
    this.data.events.forEach((step, index) => {
      this.before.push(this.shown.length);
      if (passes(step)) this.shown.push(index);
    });
    this.before.push(this.shown.length);
    this.measure();
  }

  /** @param {number} index */
  has(index) {
    return index >= 0 && this.shown[this.before[index]] === index;
  }

  measure() {
    const width = this.scroller.clientWidth;
    if (!width) return;
    this.height = width < NARROW ? 42 : 24;
    this.scroller.classList.toggle("narrow", width < NARROW);
    this.tracks = tracksOf(this.data, Math.max(1, Math.floor(width / 3 / NARROWEST_TRACK)));
    const count = this.tracks.reduce((most, track) => Math.max(most, track + 1), 1);
    this.trackWidth = Math.min(WIDEST_TRACK, Math.floor(width / 3 / count));
    this.rows.style.cssText = `--row:${this.height}px;--tracks:${count * this.trackWidth}px;height:${this.shown.length * this.height}px`;
    this.reveal();
  }

  /** Brings the selected row into view: to the middle, if it is far off. */
  reveal() {
    const { scroller, height } = this;
    if (this.selected >= 0) {
      const [top, room] = [this.before[this.selected] * height, scroller.clientHeight];
      const near = Math.min(top, Math.max(scroller.scrollTop, top + height - room));
      scroller.scrollTop = Math.abs(near - scroller.scrollTop) > 3 * height ? top - room / 2 : near;
    }
    this.draw();
  }

  draw() {
    const { scroller, height, before } = this;
    const first = Math.max(0, Math.floor(scroller.scrollTop / height) - SPARE_ROWS);
    const end = Math.min(this.shown.length, first + 2 * SPARE_ROWS + Math.ceil(scroller.clientHeight / height));
    const bands = this.spans.filter(({ from, to }) => before[from] < end && (to === null || before[to] > first)).flatMap(({ lane, from, to, label }) => {
      const [top, bottom] = [Math.max(first, before[from]), Math.min(end, to === null ? end : before[to])];
      if (top >= bottom) return [];
      const band = this.onTrack(element("div", `band ${label}`), lane);
      Object.assign(band.style, { top: `${top * height}px`, height: `${(bottom - top) * height}px` });
      return [band];
    });
    const rows = this.shown.slice(first, end).map((index) => this.row(index));
    this.rows.replaceChildren(...bands.slice(0, 5000), ...rows.map(({ row }) => row));
    // Every width is read before any text is set, so that the page is laid out once.
    const widths = rows.map(({ text }) => text.clientWidth);
    if (rows.length) this.ruler.font = getComputedStyle(rows[0].text).font;
    rows.forEach(({ text, excerpt }, at) => text.append(...fitted(excerpt, widths[at], this.ruler)));
    scroller.setAttribute("aria-activedescendant", `${this.id}event-${this.selected}`);
  }

  /**
   * @param {HTMLElement} box
   * @param {number} lane
   */
  onTrack(box, lane) {
    Object.assign(tinted(box, lane).style, { left: `${this.tracks[lane] * this.trackWidth}px`, width: `${Math.max(2, this.trackWidth - 1)}px` });
    return box;
  }

  /** @param {number} index */
  row(index) {
    const { line, t, lane, from, title, words, trouble, outcome, asks, degraded } = this.data.events[index];
    const found = this.search.excerpt(index);
    const excerpt = found ?? { cut: this.data.sources[index][0] };
    const marks = { degraded, troubled: trouble.length, suspect: index === this.data.suspect, found, selected: index === this.selected };
    const classes = Object.entries(marks).flatMap(([name, isSet]) => (isSet ? [name] : []));
    const text = element("span", excerpt.cut[0] ? "text" : "text blank");
    const row = element(
      "div",
      ["event", from, ...classes].join(" "),
      ...(lane === null ? [] : [this.onTrack(element("span", "dot"), lane)]),
      element("span", "when", `${line}${this.isTimed ? `  ${(t / 1e6).toFixed(3)} s` : ""}`),
      tinted(element("span", "thread", lane === null ? "" : this.data.lanes[lane].name), lane ?? 0),
      element("span", "what", element("b", "", (ARROWS[from] ?? "") + title), " ", element("span", "words", words)),
      ...(outcome && asks ? [element("span", "approval", outcome.word)] : []),
      text,
    );
    Object.assign(row, { id: `${this.id}event-${index}`, role: "option", ariaSelected: `${marks.selected}`, title: trouble[0] ?? title });
    if (found) for (const part of row.querySelectorAll(".thread, .what, .approval")) markIn(part, this.search.pattern);
    row.dataset.index = `${index}`;
    row.style.top = `${this.before[index] * this.height}px`;
    return { row, text, excerpt };
  }
}
