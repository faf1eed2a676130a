// One event in full: what is wrong with it, its text, what it changed, and its frame.
import { counted, element } from "./dom.js";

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
 * @param {import("./dom.js").Data} data
 * @param {number} index
 * @param {string} address
 */
export function details(data, index, address) {
  const { title, line, changes, lane, trouble, isDiff, deltas } = data.events[index];
  const [[text, textMissing], [frame, frameMissing]] = data.sources[index];
  const lines = deltas && deltas[1] > line ? `Lines ${line} to ${deltas[1]}` : `Line ${line}`;
  const link = Object.assign(element("a", "", lines), { href: address, title: "The address of this event" });
  /** @param {number} missing */
  const more = (missing) => (missing ? [element("p", "missing", `${counted(missing)} more characters are only in the recording.`)] : []);
  const changed = (changes ?? [deltas ? "It streamed the text above." : "Nothing."]).map((change) => element("li", "", change));
  return [
    element("h3", "", title),
    element("p", "", link, lane === null ? "" : `, on ${data.lanes[lane].name}`),
    ...trouble.map((what) => element("p", "trouble", what)),
    ...(text ? [element("pre", isDiff ? "diff" : "said", ...(isDiff ? coloured(text) : [text])), ...more(textMissing)] : []),
    element("h4", "", "What it changed"),
    element("ul", "changes", ...changed),
    ...(frame ? [element("h4", "", deltas ? "First frame" : "Frame"), element("pre", "frame", ...isolated(indented(frame)))] : []),
    ...more(frameMissing),
  ];
}
