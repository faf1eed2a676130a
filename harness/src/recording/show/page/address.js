// The part of the page's address that names a line of a timeline.

// Safari allows 100 changes of the address in 10 s, and Chromium 200. Past the first 50, one waits
// for a pause, which allows 40 more.
const PERIOD_MS = 10_000;
const AT_ONCE = 50;
const PAUSE_MS = 250;
/** When the latest changes were made. @type {number[]} */
let changeTimes = [];

/** Whether the address may change now. If so, that change is counted. */
function takeChange() {
  const now = performance.now();
  changeTimes = changeTimes.filter((time) => now - time < PERIOD_MS);
  if (changeTimes.length >= AT_ONCE) return false;
  changeTimes.push(now);
  return true;
}

export class Address {
  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    this.start = `#${root.dataset.address}`;
  }

  /** @param {number | null} line None for the timeline as a whole. */
  of(line) {
    return line === null ? this.start.replace(/\/$/, "") : `${this.start}line-${line}`;
  }

  /** The line that it names, if any. */
  line() {
    if (!location.hash.startsWith(this.start)) return undefined;
    const digits = /^line-(\d+)$/.exec(location.hash.slice(this.start.length));
    return digits ? Number(digits[1]) : undefined;
  }

  /** @param {number | null} line */
  replace(line) {
    clearTimeout(this.timer);
    const from = location.hash;
    if ((from || "#") === this.of(line)) return;
    const change = () => {
      // The reader may have left since.
      if (this.root.clientWidth && location.hash === from) history.replaceState(null, "", this.of(line));
    };
    if (takeChange()) change();
    else this.timer = setTimeout(change, PAUSE_MS);
  }

  /**
   * Has the browser's Back lead to a line.
   * @param {number} line
   */
  remember(line) {
    this.replace(line);
    if (takeChange()) history.pushState(null, "", this.of(line));
  }
}
