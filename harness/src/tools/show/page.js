// Draws each timeline from the JSON inside it. Recorded text goes only into `textContent`.

/**
 * @typedef {{ line: number, t: number, lane: number | null, from: string, title: string,
 *   summary: string, changes?: string[], degraded?: boolean }} Step
 * @typedef {{ lane: number, from: number, to: number | null, label: string }} Stretch
 * @typedef {{ codex: string | null, frames: number, events: Step[], bands: Stretch[],
 *   approvals: Stretch[], lanes: { id: string, name: string, role: string }[],
 *   sources: [string, string | null][] }} Data
 */

const ROW = 22;
const GUTTER = 110;
const NARROWEST_LANE = 200;
// Only this many rows either side of the view are in the document, so that a long session opens at once.
const MARGIN = 300;

/** @type {Record<string, string>} */
const ARROWS = { client: "→ ", server: "← " };

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return made;
}

/**
 * Shows the characters that would reorder the text around them.
 * @param {string} text
 */
function visible(text) {
  return text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (sign) => `\\u${sign.charCodeAt(0).toString(16)}`);
}

/** @param {string} frame */
function indented(frame) {
  try {
    // Parsing would round an integer of more digits.
    return /\d{16}/.test(frame) ? frame : JSON.stringify(JSON.parse(frame), null, 2);
  } catch {
    return frame;
  }
}

/**
 * @param {Data} data
 * @param {number} index
 */
function details(data, index) {
  const { title, line, changes, lane } = data.events[index];
  const [frame, deltas] = data.sources[index];
  const changed = (changes ?? ["Nothing."]).map((change) => element("li", "", change));
  return [
    element("h3", "", title),
    element("p", "", `Line ${line}${lane === null ? "" : `, on ${data.lanes[lane].name}`}`),
    element("h4", "", "What it changed"),
    element("ul", "changes", ...(deltas === null ? changed : [element("li", "", "It streamed the text below.")])),
    ...(deltas === null ? [] : [element("pre", "", deltas)]),
    ...(frame ? [element("h4", "", deltas === null ? "Frame" : "First frame"), element("pre", "frame", indented(frame))] : []),
  ];
}

/** @param {Data} data */
function legend(data) {
  const keys = ["running", "compacting", "interrupting", "completed", "failed", "canceled"].map((phase) =>
    element("span", `key ${phase}`, phase),
  );
  const facts = `codex ${data.codex ?? "of unknown version"}, ${data.frames} frames. → client, ← server.`;
  return element("p", "legend", facts, ...keys, element("span", "key asked", "approval"), element("span", "key degraded", "degraded"));
}

/** @param {HTMLElement} root */
function mount(root) {
  /** @type {Data} */
  const data = JSON.parse(root.textContent);
  const { events } = data;
  const columns = [{ name: "connection", role: "no thread", id: "" }, ...data.lanes];
  const head = element("div", "head");
  const sheet = element("div", "sheet");
  const scroller = element("div", "scroller", head, sheet);
  const pane = element("aside", "pane", element("p", "", "Select an event to see its frame and what it changed."));
  root.replaceChildren(legend(data), element("div", "split", scroller, pane));
  root.classList.add("mounted");
  scroller.tabIndex = 0;

  const width = Math.max(NARROWEST_LANE, Math.floor((scroller.clientWidth - GUTTER - 16) / columns.length));
  sheet.style.height = `${events.length * ROW}px`;
  head.style.width = sheet.style.width = `${GUTTER + columns.length * width}px`;
  /**
   * @param {HTMLElement} box
   * @param {number | null} lane
   * @param {number} row
   * @param {number} rows
   */
  const place = (box, lane, row, rows) => {
    box.style.cssText = `left:${GUTTER + ((lane ?? -1) + 1) * width}px;width:${width - 4}px;top:${row * ROW}px;height:${rows * ROW}px`;
    return box;
  };
  for (const [index, { name, role, id }] of columns.entries()) {
    const label = place(element("div", "lane", element("b", "", name), ` ${role}`), index - 1, 0, 1);
    label.title = id;
    head.append(label);
  }

  let selected = -1;
  let drawnAt = -Infinity;
  const isTimed = events.some((step) => step.t > 0);
  const draw = () => {
    drawnAt = Math.floor(scroller.scrollTop / ROW);
    const first = Math.max(0, drawnAt - MARGIN);
    const last = Math.min(events.length, drawnAt + MARGIN + Math.ceil(scroller.clientHeight / ROW));
    /**
     * @param {Stretch[]} stretches
     * @param {(stretch: Stretch) => HTMLElement} make
     */
    const stretched = (stretches, make) =>
      stretches
        .filter(({ from, to }) => from < last && (to ?? last) >= first)
        .map((stretch) => place(make(stretch), stretch.lane, stretch.from, Math.min(events.length, (stretch.to ?? Infinity) + 1) - stretch.from));
    const rows = events.slice(first, last).flatMap((step, offset) => {
      const index = first + offset;
      const classes = `event ${step.from}${step.degraded ? " degraded" : ""}${index === selected ? " selected" : ""}`;
      const title = element("b", "", (ARROWS[step.from] ?? "") + step.title);
      const box = place(element("button", classes, title, ` ${step.summary}`), step.lane, index, 1);
      box.title = `${step.title} ${step.summary}`;
      box.tabIndex = -1;
      box.onclick = () => select(index);
      if (step.from === "link") box.style.width = `${columns.length * width - 4}px`;
      const when = element("div", "when", `${step.line}${isTimed ? `  ${(step.t / 1e6).toFixed(3)} s` : ""}`);
      when.style.top = box.style.top;
      return [when, box];
    });
    sheet.replaceChildren(
      ...stretched(data.bands, ({ label }) => element("div", `band ${label}`)),
      ...rows,
      ...stretched(data.approvals, ({ label }) => element("div", "approval", element("span", "", label))),
    );
  };
  /** @param {number} index */
  const select = (index) => {
    if (!events[index]) return;
    selected = index;
    scroller.scrollTop = Math.min(index * ROW, Math.max(scroller.scrollTop, (index + 3) * ROW - scroller.clientHeight));
    pane.replaceChildren(...details(data, index));
    draw();
    scroller.focus({ preventScroll: true });
  };
  scroller.onscroll = () => {
    if (Math.abs(scroller.scrollTop / ROW - drawnAt) > MARGIN / 2) draw();
  };
  scroller.onkeydown = (event) => {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    select(selected + (event.key === "ArrowDown" ? 1 : -1));
  };
  draw();
}

// A failure's timeline is drawn when that failure is opened.
function mountShown() {
  for (const root of document.querySelectorAll(".timeline:not(.mounted)")) {
    const section = root.closest("section");
    if (root instanceof HTMLElement && (!section || location.hash === `#${section.id}`)) mount(root);
  }
}

addEventListener("hashchange", mountShown);
mountShown();
