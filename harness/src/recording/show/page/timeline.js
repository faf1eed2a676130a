// Makes each timeline from the JSON inside it, and lets a reader move through it.
import { counted, element, isShortcut, toolbar } from "./dom.js";
import { details } from "./pane.js";
import { Sheet, tinted } from "./sheet.js";

/** @param {import("./dom.js").Data} data */
function legend(data) {
  const phases = ["running", "compacting", "interrupting", "completed", "failed", "canceled", "asked"];
  const keys = phases.flatMap((phase) => [" ", element("span", "key", element("span", `swatch ${phase}`), phase)]);
  const dropped = data.dropped ? ` --method or --thread has left out ${counted(data.dropped)} events.` : "";
  const facts = `codex ${data.codex ?? "of unknown version"}, ${counted(data.frames)} frames.${dropped} → client, ← server.`;
  const help = "Keys: ↑ ↓, PageUp, PageDown, Home and End move; Enter goes to the details, and Escape closes them; / searches; n and N go to the next and the previous failure.";
  return element("details", "legend", element("summary", "", facts), element("p", "", ...keys), element("p", "", help));
}

class Explorer {
  tools = toolbar("Search the events");
  pane = Object.assign(element("aside", "pane"), { hidden: true, tabIndex: 0, ariaLabel: "The selected event" });
  /** The only lane that is shown. @type {number | null} */
  lane = null;
  /** The events in view that the search has found. @type {number[]} */
  matches = [];

  /** @param {HTMLElement} root */
  constructor(root) {
    /** @type {import("./dom.js").Data} */
    this.data = JSON.parse(root.textContent);
    this.root = root;
    this.address = `#${root.dataset.address}line-`;
    this.sheet = new Sheet(this.data, root.dataset.address ?? "");
    const lanes = element("div", "lanes");
    this.data.lanes.forEach((_, lane) => lanes.append(this.chip(lane)));
    root.replaceChildren(legend(this.data), this.tools.bar, lanes, element("div", "split", this.sheet.scroller, this.pane));

    const { search, only, next } = this.tools;
    only.onchange = () => this.narrow();
    next.onclick = () => this.toFailure(1);
    next.disabled = !this.data.events.some((step) => step.trouble.length);
    search.oninput = () => {
      this.search();
      this.step(this.matches, 1, this.sheet.selected - 1);
    };
    search.onkeydown = (event) => {
      if (event.key === "Enter") this.step(this.matches, event.shiftKey ? -1 : 1);
    };
    this.sheet.rows.onclick = ({ target }) => {
      const row = /** @type {HTMLElement | null} */ (/** @type {Element} */ (target).closest(".event"));
      if (row) this.select(Number(row.dataset.index));
    };
    addEventListener("keydown", (event) => this.root.clientWidth && this.press(event));
    addEventListener("hashchange", () => this.follow());
    this.narrow();
    if (!this.follow() && this.data.suspect !== null) this.select(this.data.suspect);
  }

  /** @param {number} lane */
  chip(lane) {
    const { name, role, id } = this.data.lanes[lane];
    const chip = tinted(element("button", "lane", element("b", "", name), ` ${role}`), lane);
    // One stop for Tab, however many threads there are. The arrows go on from there.
    Object.assign(chip, { title: `${id}: show this thread alone`, ariaPressed: "false", tabIndex: lane ? -1 : 0 });
    chip.onkeydown = ({ key }) => {
      const other = { ArrowLeft: chip.previousSibling, ArrowRight: chip.nextSibling }[key];
      if (other instanceof HTMLElement) other.focus();
    };
    chip.onclick = () => {
      this.lane = this.lane === lane ? null : lane;
      this.narrow();
    };
    return chip;
  }

  narrow() {
    const { lane, tools } = this;
    this.root.querySelectorAll(".lane").forEach((chip, own) => (chip.ariaPressed = `${own === lane}`));
    this.sheet.show((step) => (lane === null || step.lane === lane || step.from === "link") && (!tools.only.checked || step.trouble.length > 0));
    if (!this.sheet.shown.includes(this.sheet.selected)) this.pane.hidden = true;
    this.search();
  }

  search() {
    const { value } = this.tools.search;
    const wanted = new RegExp(value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/": ?/g, '": ?'), "i");
    this.matches = (value ? this.sheet.shown : []).filter((index) => {
      const [{ title, words, trouble, changes, lane }, [[text], [frame]]] = [this.data.events[index], this.data.sources[index]];
      return [`${title} ${words}`, lane === null ? "" : this.data.lanes[lane].name, text, frame, ...trouble, ...(changes ?? [])].some((part) => wanted.test(part));
    });
    this.sheet.found = new Set(this.matches);
    this.sheet.draw();
    this.count();
  }

  count() {
    const [{ shown, selected }, { matches }] = [this.sheet, this];
    const at = matches.includes(selected) ? `${counted(matches.indexOf(selected) + 1)} of ` : "";
    const failures = shown.filter((index) => this.data.events[index].trouble.length).length;
    this.tools.status.textContent = this.tools.search.value
      ? `${at}${counted(matches.length)} found${matches.length ? "" : " in what the page holds"}`
      : `events: ${counted(shown.length)}; failures: ${counted(failures)}`;
  }

  /**
   * Selects the next of `events` in a direction, and starts again at the end.
   * @param {number[]} events
   * @param {number} direction
   */
  step(events, direction, from = this.sheet.selected) {
    const next = direction > 0 ? events.find((index) => index > from) : events.findLast((index) => index < from);
    this.select(next ?? events.at(direction > 0 ? 0 : -1));
  }

  /** @param {number} direction */
  toFailure(direction) {
    const from = this.sheet.selected;
    this.step(this.sheet.shown.filter((index) => this.data.events[index].trouble.length), direction);
    if (from < 0 || from === this.sheet.selected) return;
    // So that the browser's Back undoes the jump.
    history.replaceState(null, "", this.addressOf(from));
    history.pushState(null, "", this.addressOf(this.sheet.selected));
  }

  /** @param {number} index */
  addressOf(index) {
    return `${this.address}${this.data.events[index].line}`;
  }

  /** @param {number | undefined} index */
  select(index) {
    if (index === undefined) return;
    const address = this.addressOf(index);
    const close = Object.assign(element("button", "close", "Close"), { onclick: () => this.close() });
    this.pane.replaceChildren(close, ...details(this.data, index, address));
    Object.assign(this.pane, { hidden: false, scrollTop: 0 });
    this.sheet.selected = index;
    this.sheet.measure();
    this.count();
    // A browser lets a page change its address only so often.
    clearTimeout(this.timer);
    const from = location.hash;
    this.timer = setTimeout(() => this.root.clientWidth && location.hash === from && history.replaceState(null, "", address), 100);
  }

  close() {
    this.pane.hidden = true;
    this.sheet.scroller.focus();
  }

  /** Selects the event that the address names, and says if it names one. */
  follow() {
    clearTimeout(this.timer);
    if (!location.hash.startsWith(this.address) || !this.data.events.length) return false;
    const line = Number(location.hash.slice(this.address.length));
    const index = Math.max(0, this.data.events.findLastIndex((step) => step.line <= line));
    if (!this.sheet.shown.includes(index)) {
      [this.lane, this.tools.only.checked] = [null, false];
      this.narrow();
    }
    this.select(index);
    return true;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    // In a report, Escape closes the whole case.
    if (event.key === "Escape" && !this.root.closest("dialog")) return this.close();
    if (!isShortcut(event)) return;
    const { shown, before, selected, scroller, height } = this.sheet;
    const at = selected < 0 ? -1 : before[selected] - (shown[before[selected]] === selected ? 0 : 0.5);
    const page = Math.max(1, Math.floor(scroller.clientHeight / height) - 1);
    /** @type {Record<string, number>} */
    const rows = { ArrowDown: Math.floor(at + 1), ArrowUp: Math.ceil(at - 1), PageDown: Math.floor(at + page), PageUp: Math.ceil(at - page), Home: 0, End: shown.length };
    // These scroll by the same keys.
    const isReading = event.target instanceof Element && event.target.closest(".pane, .report");
    if (event.key === "/") this.tools.search.focus();
    else if (event.key === "Enter" && event.target === scroller) {
      this.select(selected < 0 ? shown[0] : selected);
      this.pane.focus();
    } else if (event.key === "n" || event.key === "N") {
      this.toFailure(event.key === "n" ? 1 : -1);
      scroller.focus();
    } else if (event.key in rows && !isReading) {
      this.select(shown[Math.max(0, Math.min(shown.length - 1, rows[event.key]))]);
      scroller.focus();
    } else return;
    event.preventDefault();
  }
}

// A failure's timeline is made when that failure is opened.
const opened = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (!(target instanceof HTMLElement) || !target.clientWidth) continue;
    opened.unobserve(target);
    requestAnimationFrame(() => new Explorer(target));
  }
});
for (const root of document.querySelectorAll(".timeline")) opened.observe(root);
