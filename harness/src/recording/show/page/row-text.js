// As much of a text as fits in a row, and how much does not.
import { counted, element, visible } from "./dom.js";

/** More than any row has room for. */
const LONGEST_ROW = 400;
/** How much comes before a match, if the start of the text does not fit. The first that fits is taken. */
const LEADS = [24, 8, 0];

/** @param {string} text */
function onOneLine(text) {
  return visible(text.replace(/\n/g, "⏎").replace(/\s/g, " "));
}

/**
 * What fits of a text from `start` on: where that ends, and the words for what is left.
 * @param {import("./dom.js").Cut} cut
 * @param {number} start
 * @param {(text: string) => boolean} fits
 */
function stretchOf([text, missing], start, fits) {
  const signs = [...text.slice(start, start + LONGEST_ROW)];
  const length = text.slice(start).replace(/[\udc00-\udfff]/g, "").length + missing;
  /** @param {number} count */
  const first = (count) => signs.slice(0, count).join("");
  /** @param {number} count */
  const rest = (count) => (count < length ? `… +${counted(length - count)}` : "");
  let most = 0;
  let tooMany = signs.length + 1;
  for (let count = signs.length; tooMany - most > 1; count = (most + tooMany) >> 1) {
    if (fits((start ? "…" : "") + onOneLine(first(count)) + rest(count))) most = count;
    else tooMany = count;
  }
  return { start, end: start + first(most).length, rest: rest(most) };
}

/**
 * The stretch of a text that has the match.
 * @param {import("./dom.js").Cut} cut
 * @param {[start: number, end: number]} match
 * @param {(text: string) => boolean} fits
 */
function stretchAround(cut, [from, to], fits) {
  const starts = LEADS.map((lead) => Math.max(0, from - lead));
  for (const start of new Set(to < LONGEST_ROW ? [0, ...starts] : starts)) {
    const isInsideSign = /[\udc00-\udfff]/.test(cut[0][start]);
    const stretch = stretchOf(cut, isInsideSign ? start - 1 : start, fits);
    if (stretch.end >= to) return stretch;
  }
  // The match matters more than the count.
  return { start: from, end: to, rest: to < cut[0].length ? "…" : "" };
}

/**
 * @param {import("./search.js").Excerpt} excerpt
 * @param {number} width
 * @param {CanvasRenderingContext2D} ruler
 */
export function fitted({ cut, match }, width, ruler) {
  /** @param {string} text */
  const fits = (text) => ruler.measureText(text).width < width - 2;
  const { start, end, rest } = match ? stretchAround(cut, match, fits) : stretchOf(cut, 0, fits);
  /** @type {(from: number, to: number) => string} */
  const part = (from, to) => onOneLine(cut[0].slice(from, to));
  const parts = match ? [part(start, match[0]), element("mark", "", part(...match)), part(match[1], end)] : [part(start, end)];
  return [start ? "…" : "", element("bdi", "", ...parts), element("span", "missing", rest)];
}
