// Makes each timeline from the JSON inside it, and lets a reader move through it.
import { Address } from "./address.js";
import { counted, element, isShortcut, toolbar } from "./dom.js";
import { Pane } from "./pane.js";
import { Search } from "./search.js";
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

/**
 * The next of `events` in a direction. It starts again at the end.
 * @param {number[]} events
 * @param {number} direction
 * @param {number} from
 */
function following(events, direction, from) {
  const next = direction > 0 ? events.find((index) => index > from) : events.findLast((index) => index < from);
  return next ?? events.at(direction > 0 ? 0 : -1);
}

/**
 * The event that has a line. The deltas of several runs can take turns.
 * @param {import("./dom.js").Data} data
 * @param {number} line
 */
function eventAt({ events, runs }, line) {
  const index = events.findIndex((step, at) => step.line === line || runs[at]?.some(([own]) => own === line));
  return index < 0 ? undefined : index;
}

class Explorer {
  tools = toolbar("Search the events");
  unhide = Object.assign(element("button", "", "Show them"), { hidden: true });
  /** The only lane that is shown. @type {number | null} */
  lane = null;
  /** The events in view that the search has found. @type {number[]} */
  matches = [];
  /** The line of the selected event, or of one of its deltas. */
  line = 0;

  /** @param {HTMLElement} root */
  constructor(root) {
    /** @type {import("./dom.js").Data} */
    this.data = JSON.parse(root.textContent);
    this.root = root;
    this.address = new Address(root);
    this.search = new Search(this.data);
    this.sheet = new Sheet(this.data, this.search, root.dataset.address ?? "");
    this.pane = new Pane(this.data, this.search, this.address);
    this.tools.bar.append(this.unhide);
    const lanes = element("div", "lanes");
    this.data.lanes.forEach((_, lane) => lanes.append(this.chip(lane)));
    root.replaceChildren(legend(this.data), this.tools.bar, lanes, element("div", "split", this.sheet.scroller, this.pane.box));

    const { search, only, next } = this.tools;
    only.onchange = () => this.narrow();
    next.onclick = () => this.toFailure(1);
    next.disabled = !this.data.events.some((step) => step.trouble.length);
    search.oninput = () => this.find();
    search.onkeydown = (event) => {
      if (event.key === "Enter") this.toMatch(event.shiftKey ? -1 : 1);
    };
    this.unhide.onclick = () => {
      this.dropFilters();
      search.focus();
      this.find();
    };
    this.pane.close.onclick = () => this.close();
    this.sheet.rows.onclick = ({ target }) => {
      const row = /** @type {HTMLElement | null} */ (/** @type {Element} */ (target).closest(".event"));
      if (row) this.select(Number(row.dataset.index));
    };
    addEventListener("keydown", (event) => this.root.clientWidth && this.press(event));
    addEventListener("hashchange", () => this.follow());
    this.sheet.show(() => true);
    this.count();
    this.follow();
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
    if (!this.sheet.has(this.sheet.selected)) this.pane.box.hidden = true;
    this.matches = this.search.found.filter((index) => this.sheet.has(index));
    this.count();
    this.address.replace(this.lineOnScreen());
  }

  dropFilters() {
    this.lane = null;
    this.tools.only.checked = false;
    this.narrow();
  }

  /** None if no event is selected, or if a filter hides it. */
  lineOnScreen() {
    return this.sheet.has(this.sheet.selected) ? this.line : null;
  }

  find() {
    this.search.find(this.tools.search.value);
    this.showFound();
  }

  /** Once the search is through. Until then it goes on between keys. */
  showFound() {
    const { search, sheet } = this;
    clearTimeout(this.searching);
    if (search.rest.length) {
      this.tools.status.textContent = "searching…";
      this.searching = setTimeout(() => {
        search.goOn();
        this.showFound();
      });
      return;
    }
    this.matches = search.found.filter((index) => sheet.has(index));
    if (this.matches.length) return this.toMatch(1, sheet.selected - 1);
    // The marks of the search before must go.
    if (!this.pane.box.hidden) this.pane.show(sheet.selected, this.line);
    sheet.draw();
    this.count();
  }

  failures() {
    return this.sheet.shown.filter((index) => this.data.events[index].trouble.length);
  }

  count() {
    const { matches, sheet, tools } = this;
    const hidden = this.search.found.length - matches.length;
    this.unhide.hidden = !hidden;
    if (!tools.search.value) {
      tools.status.textContent = `events: ${counted(sheet.shown.length)}; failures: ${counted(this.failures().length)}`;
      return;
    }
    const at = matches.indexOf(sheet.selected);
    let status = `${at < 0 ? "" : `${counted(at + 1)} of `}${counted(matches.length)} found`;
    if (hidden) status += `; the filter hides ${counted(hidden)}${matches.length ? " more" : ""}`;
    else if (!matches.length) status += " in what the page holds";
    if (this.data.dropped) status += `; --method or --thread has left out ${counted(this.data.dropped)} events`;
    tools.status.textContent = status;
  }

  /** @param {number} direction */
  toMatch(direction, from = this.sheet.selected) {
    const index = following(this.matches, direction, from);
    if (index !== undefined) this.select(index, this.search.lineOf(index));
  }

  /** @param {number} direction */
  toFailure(direction) {
    const index = following(this.failures(), direction, this.sheet.selected);
    const from = this.lineOnScreen();
    // So that the browser's Back undoes the jump.
    if (from !== null && index !== undefined && index !== this.sheet.selected) this.address.remember(from);
    this.select(index);
  }

  /**
   * @param {number | undefined} index
   * @param {number} [line] That of one of its deltas.
   */
  select(index, line) {
    if (index === undefined) return;
    this.line = line ?? this.data.events[index].line;
    this.pane.show(index, this.line);
    this.sheet.selected = index;
    this.sheet.measure();
    this.count();
    this.address.replace(this.line);
  }

  deselect() {
    this.pane.box.hidden = true;
    this.sheet.selected = -1;
    this.sheet.draw();
    this.count();
    this.address.replace(null);
  }

  close() {
    this.pane.box.hidden = true;
    this.sheet.scroller.focus();
  }

  /** Selects the event that the address names. If it names none, that is the one at which a case failed. */
  follow() {
    // Another case of the report is open.
    if (!this.root.clientWidth) return;
    const { events, suspect } = this.data;
    const line = this.address.line() ?? events[suspect ?? -1]?.line;
    if (line === undefined || !events.length) return this.deselect();
    const own = eventAt(this.data, line);
    const index = own ?? Math.max(0, events.findLastIndex((step) => step.line < line));
    if (!this.sheet.has(index)) this.dropFilters();
    this.select(index, own === undefined ? undefined : line);
    if (own === undefined) this.pane.sayAbsent(line);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    // In a report, Escape closes the whole case.
    if (event.key === "Escape" && !this.root.closest("dialog")) return this.close();
    if (!isShortcut(event)) return;
    const { shown, before, selected, scroller, height } = this.sheet;
    const at = selected < 0 ? -1 : before[selected] - (this.sheet.has(selected) ? 0 : 0.5);
    const page = Math.max(1, Math.floor(scroller.clientHeight / height) - 1);
    /** @type {Record<string, number>} */
    const rows = { ArrowDown: Math.floor(at + 1), ArrowUp: Math.ceil(at - 1), PageDown: Math.floor(at + page), PageUp: Math.ceil(at - page), Home: 0, End: shown.length };
    // These scroll by the same keys.
    const isReading = event.target instanceof Element && event.target.closest(".pane, .report");
    if (event.key === "/") this.tools.search.focus();
    else if (event.key === "Enter" && event.target === scroller) {
      if (this.sheet.has(selected)) this.select(selected, this.line);
      else this.select(following(shown, 1, selected));
      this.pane.box.focus();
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
