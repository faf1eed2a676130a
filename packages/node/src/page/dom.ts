// These functions run in the page. They are sent there together, as text, so they can use only each other.

import type { Selectors } from "./settings.ts";

export type Name = keyof Selectors;
/** What each selector matches, visible or not. */
export type Matches = Record<Name, Element[]>;

export interface Screen {
  /** A description of each visible match. For a button, only if it can be pressed. */
  shown: Record<Name, string[]>;
  rows: { role: "user" | "agent"; text: string }[];
  /** Those that can be answered. A button is the index of its match, and there may be several. */
  cards: { index: number; text: string; accept: number[]; decline: number[]; option: number[]; hasOneButtonForBoth: boolean }[];
  /** For each of these, the index of its first visible match. */
  first: Record<"input" | "send" | "stop", number>;
  typed: string;
}

/** An element that holds a text. */
export interface Place {
  /** A selector for it. */
  path: string;
  /** The selectors that match it, or something around it. */
  within: Name[];
  isShown: boolean;
  /** It is in a side bar or a title. */
  isAside: boolean;
  /** The classes and marks of all that is around it. */
  marks: string[];
  /** A selector for the smallest box that has it and two buttons with words on them. */
  box?: string;
}

/** What it takes to tell a wrong selector from a wrong app. */
export interface Survey {
  /** For each text that was asked about. */
  places: Place[][];
  /** Whether those among them that are in rows are in different parts of the page. */
  isScattered: boolean[];
  /** An element that is both a user's and an agent's row, or that has the input in it. */
  overlap?: { names: Name[]; path: string };
  /** The transcript is longer than its box. */
  scrolls: boolean;
  /** It has a button before its first row, as for earlier messages. */
  hasButtonOnTop: boolean;
  controls: { path: string; isInputOrLabelled: boolean; within: Name[] }[];
}

/** What a page keeps between two calls. */
type Kept = Record<symbol, (Partial<Matches> & { isWatched?: boolean; hasChanged?: boolean }) | undefined>;

/** Like the next, it is sent by itself. */
export function watch(key: string): void {
  const kept = ((globalThis as Kept)[Symbol.for(key)] ??= {});
  if (!kept.isWatched) new MutationObserver(() => (kept.hasChanged = true)).observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  Object.assign(kept, { isWatched: true, hasChanged: false });
}

export function keep(all: Element[], [key, name]: string[]): void {
  ((globalThis as Kept)[Symbol.for(key)] ??= {})[name as Name] = all;
}

export function keptMatches(key: string, names: Name[], needsSame: boolean): Matches | null {
  const kept = (globalThis as Kept)[Symbol.for(key)];
  if (!kept?.isWatched || !document.body || (needsSame && kept.hasChanged)) return null;
  return Object.fromEntries(names.map((name) => [name, kept[name] ?? []])) as Matches;
}

/** Null if the page has changed since the selectors were matched. */
export function read(matches: Matches): Screen | null {
  if (Object.values(matches).some((all) => all.some((one) => !one.isConnected))) return null;
  const shown = shownOf(matches);
  const rows = [...shown.user, ...shown.agent].sort((a, b) => (a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1));
  const buttons = (card: Element, name: Name): number[] => shown[name].filter((one) => contains(card, one)).map((one) => matches[name].indexOf(one));
  const cards = shown.card.map((card) => ({
    index: matches.card.indexOf(card),
    text: textOf(card, []),
    accept: buttons(card, "accept"),
    decline: buttons(card, "decline"),
    option: buttons(card, "option"),
    hasOneButtonForBoth: shown.accept.some((one) => contains(card, one) && shown.decline.includes(one)),
  }));
  const first = (name: Name): number => matches[name].indexOf(shown[name][0]);
  const [input] = shown.input;
  return {
    shown: Object.fromEntries(Object.entries(shown).map(([name, all]) => [name, all.map(describe)])) as Screen["shown"],
    rows: rows.map((row) => ({ role: shown.user.includes(row) ? "user" : "agent", text: textOf(row, [...shown.ignore, ...shown.card]) })),
    cards: cards.filter(({ accept, decline }) => accept.length + decline.length > 0),
    first: { input: first("input"), send: first("send"), stop: first("stop") },
    typed: input ? ((input as HTMLInputElement).value ?? textOf(input, [])) : "",
  };
}

/** `keys` are texts as `lettersOf` gives them. */
export function survey(matches: Matches, keys: string[]): Survey {
  const shown = shownOf(matches);
  const within = (element: Element): Name[] => (Object.keys(shown) as Name[]).filter((name) => shown[name].some((one) => contains(one, element)));
  const rows = [...shown.user, ...shown.agent];
  const holders = keys.map((key) => holdersOf(document.body, key));
  const isControl = (one: Element): boolean => one.matches("button, input, textarea, select, [contenteditable=true], [role=button], [role=radio], [role=textbox]");
  const controls = descendantsOf(document.body).filter((one) => isControl(one) && isShown(one) && isEnabled(one));
  const labelled = controls.filter((one) => one.matches("input, textarea, select") || /\p{L}/u.test(textOf(one, [])));
  const placeOf = (element: Element): Place => {
    const around = lineageOf(element).find((outer) => labelled.filter((one) => contains(outer, one)).length > 1);
    return { path: pathOf(element), within: within(element), isShown: isShown(element), isAside: isAside(element), marks: lineageOf(element).flatMap(marksOf), box: around && pathOf(around) };
  };
  const box = rows.length > 0 ? lineageOf(rows[0]).slice(1).find(isScroller) : undefined;
  const isOnTop = (one: Element): boolean => rows.every((row) => one.compareDocumentPosition(row) === Node.DOCUMENT_POSITION_FOLLOWING);
  return {
    hasButtonOnTop: labelled.some((one) => box !== undefined && contains(box, one) && !isAside(one) && isOnTop(one)),
    places: holders.map((all) => all.map(placeOf)),
    isScattered: holders.map((all) => isScattered(rows.filter((row) => all.some((one) => contains(row, one))), shown.input[0])),
    overlap: overlapOf(shown),
    scrolls: rows.some((row) => lineageOf(row).slice(1).some((outer) => isScroller(outer) && outer.scrollHeight > outer.clientHeight + 1)),
    controls: controls.map((one) => ({ path: controlOf(one), isInputOrLabelled: labelled.includes(one) && !isAside(one), within: within(one) })),
  };
}

/** Of matches that are inside each other, the outer one counts. */
export function shownOf(matches: Matches): Matches {
  const entries = Object.entries(matches).map(([name, all]) => {
    const isButton = ["send", "stop", "accept", "decline"].includes(name);
    // A spinner or a stop button may only fade out. A row or a card may be fading in.
    const mayFade = name === "busy" || name === "stop";
    const visible = new Set(all.filter((one) => isShown(one, mayFade) && (!isButton || isEnabled(one))));
    return [name, [...visible].filter((one) => !lineageOf(one).slice(1).some((outer) => visible.has(outer)))];
  });
  return Object.fromEntries(entries) as Matches;
}

export function isShown(element: Element, needsOpacity = false): boolean {
  if (getComputedStyle(element).display === "contents") return element.parentElement !== null && isShown(element.parentElement, needsOpacity);
  const { width, height } = element.getBoundingClientRect();
  // A text that is only for a screen reader has a box of one pixel.
  return (width > 1 || height > 1) && width * height > 0 && element.checkVisibility({ visibilityProperty: true, opacityProperty: needsOpacity });
}

export function isEnabled(element: Element): boolean {
  return !element.matches(":disabled") && !element.closest("[aria-disabled=true], [inert]");
}

export function isAside(element: Element): boolean {
  return lineageOf(element).some((one) => one.matches("nav, aside, header, [role=navigation], [role=banner]"));
}

export function isScroller(element: Element): boolean {
  return element === document.scrollingElement || ["auto", "scroll"].includes(getComputedStyle(element).overflowY);
}

export function textOf(element: Element, omitted: Element[]): string {
  // A row that is out of sight may be drawn only once it is in sight, and has no `innerText` until then.
  const drawn = (one: Element): string => (one as HTMLElement).innerText || one.shadowRoot?.textContent || one.textContent || "";
  const inner = omitted.filter((one) => one !== element && contains(element, one));
  return inner.reduce((text, one) => text.replace(drawn(one).trim() || "\n", "\n"), drawn(element));
}

export function lettersOf(text: string): string {
  return text.replace(/[^\p{L}\p{N}]/gu, "");
}

/** The innermost elements that have all of `key`. */
export function holdersOf(element: Element, key: string): Element[] {
  if (element.matches("script, style, template, textarea, [contenteditable=true]")) return [];
  const inner = childrenOf(element).flatMap((child) => holdersOf(child, key));
  if (inner.length > 0) return inner;
  const hasOwn = lettersOf(element.textContent ?? "").includes(key) && !childrenOf(element).some((child) => lettersOf(child.textContent ?? "").includes(key));
  return hasOwn ? [element] : [];
}

/** Rows of one transcript have one parent, or a common ancestor that ends before the input. */
export function isScattered(rows: Element[], input: Element | undefined): boolean {
  if (rows.every((row) => row.parentElement === rows[0].parentElement)) return false;
  const common = lineageOf(rows[0]).find((outer) => rows.every((row) => contains(outer, row)));
  return rows.some(isAside) !== rows.every(isAside) || (common !== undefined && input !== undefined && contains(common, input));
}

export function overlapOf(shown: Matches): Survey["overlap"] {
  const pairs: [Name, Name][] = [["user", "agent"], ["agent", "user"], ["user", "input"], ["agent", "input"]];
  for (const names of pairs) {
    const outer = shown[names[0]].find((one) => shown[names[1]].some((inner) => contains(one, inner)));
    if (outer) return { names, path: pathOf(outer) };
  }
  return undefined;
}

/** The element, and then all that is around it. */
export function lineageOf(element: Element): Element[] {
  const lineage = [];
  for (let one: Element | null = element; one; one = one.parentElement ?? (one.parentNode as ShadowRoot | null)?.host ?? null) lineage.push(one);
  return lineage;
}

export function contains(outer: Element, inner: Element): boolean {
  return outer.contains(inner) || (inner.getRootNode() !== document && lineageOf(inner).includes(outer));
}

export function childrenOf(element: Element): Element[] {
  return [...element.children, ...(element.shadowRoot?.children ?? [])];
}

export function descendantsOf(element: Element): Element[] {
  return childrenOf(element).flatMap((child) => [child, ...descendantsOf(child)]);
}

/** What a selector could go by, the best first. A value with a digit is likely one row's own. */
export function marksOf(element: Element): string[] {
  const isPlain = (word: string): boolean => /^[a-z][a-z_ -]{0,39}$/i.test(word);
  const isTelling = ({ name, value }: Attr): boolean => /^(data-|role$|aria-label$|name$|title$|type$)/.test(name) && isPlain(value) && value !== element.localName;
  const attributes = [...element.attributes].filter(isTelling).map(({ name, value }) => `[${name}="${value}"]`);
  const classes = [...element.classList].filter(isPlain).map((name) => `.${name}`);
  return [...(isPlain(element.id) ? [`#${element.id}`] : []), ...attributes, ...classes];
}

export function describe(element: Element): string {
  return element.localName + marksOf(element).slice(0, 3).join("");
}

export function pathOf(element: Element): string {
  const marked = lineageOf(element).filter((one) => one === element || marksOf(one).length > 0);
  return marked.slice(0, 5).reverse().map(describe).join(" ");
}

export function controlOf(element: Element): string {
  const label = textOf(element, []).trim().replace(/\s+/g, " ").slice(0, 30);
  const isField = element.matches("input, textarea, select, [contenteditable=true]");
  return label && !isField ? `${describe(element)}:has-text(${JSON.stringify(label)})` : describe(element);
}
