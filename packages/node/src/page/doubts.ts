// Tells a selector that does not fit the page from a page that is wrong.

import { lettersOf, type Name, type Place, type Screen, type Survey } from "./dom.ts";
import type { PageSettings } from "./settings.ts";

/** What `check` says must be on the screen. */
export interface Due {
  busy: boolean | null;
  cards: number;
  asks: string[];
  /** A card is due that is not about a command. */
  hasOtherCard: boolean;
  messages: { role: "user" | "agent" | "any"; text: string }[];
  /** A sub-agent's text, which has been taken for the chat's own. */
  foreign: string | null;
}

export interface Moment {
  screen: Screen;
  survey: Survey;
}

/** The setting that it is about, and what to tell the user. */
export type Misfit = [Name, string];

const KEY_LETTERS = 40;
const LISTED = 4;
const CONTROLS_LISTED = 30;

/** The texts that a survey is to look for. Of each, it is a line that Markdown leaves alone. */
export function keysOf(due: Due): string[] {
  const texts = [...due.messages.map(({ text }) => text), ...due.asks, due.foreign ?? ""];
  return texts.map((text) => {
    const lines = text.split("\n").map((line) => lettersOf(line.replace(/^\s*(\d+\.|```.*)|\]\(.*?\)|<.*?>/g, "")));
    return (lines.find((line) => line.length >= 8) ?? lines.join("")).slice(0, KEY_LETTERS) || "\0";
  });
}

export class Doubts {
  readonly #settings: PageSettings;
  readonly #due: Due;
  readonly #now: Moment;
  /** Just before the first prompt. */
  readonly #before?: Moment;

  constructor(settings: PageSettings, due: Due, now: Moment, before?: Moment) {
    this.#settings = settings;
    this.#due = due;
    this.#now = now;
    this.#before = before;
  }

  /** In a plain turn or an approval, where whatever is due must be matched. */
  inSample(): Misfit[] {
    const rows = this.#messages().flatMap(({ role, text, places }): Misfit[] => {
      if (role === "any" || places.some((place) => isInRows(place, role))) return [];
      const where = places.length > 0 ? `${quote(text)} stands in:${list(places.map(({ path }) => path))}` : `${quote(text)} is nowhere on the page.`;
      if (this.#now.screen.shown[role].length === 0) return [this.#misfit(role, "matches nothing", where)];
      return places.length > 0 ? [this.#misfit(role, "misses a message", where)] : [];
    });
    const prompts = this.#messages().filter(({ role }) => role === "user");
    const inAgent = prompts.flatMap(({ places }) => places.filter((place) => isInRows(place, "agent")));
    const wide = inAgent.length > 0 ? [this.#misfit("agent", "matches too much", `It has the user's prompt, in:${list(inAgent.map(({ path }) => path))}`)] : [];
    return [...this.#tooWide(), ...wide, ...rows, ...this.#spinner(), ...this.#card()];
  }

  /** In a case that is about to fail. The selectors have fitted the samples, but this may be another kind of row or card. */
  inFailure(): Misfit[] {
    if (this.#due.foreign !== null) return this.#foreign();
    if (this.#due.messages.length > 0) return [...this.#tooWide(), ...this.#missing()];
    if (this.#now.screen.cards.length < this.#due.cards) return this.#otherCard();
    return this.#asks();
  }

  #messages(): (Due["messages"][number] & { places: Place[] })[] {
    return this.#due.messages.map((message, index) => ({ ...message, places: this.#now.survey.places[index] }));
  }

  #tooWide(): Misfit[] {
    const { overlap, isScattered } = this.#now.survey;
    if (overlap) return [this.#misfit(overlap.names[0], "matches too much", `It matches this, which is or has what \`${overlap.names[1]}\` matches:${list([overlap.path])}`)];
    return this.#messages().flatMap(({ role, text, places }, index) => {
      if (role === "any" || !isScattered[index]) return [];
      const paths = places.filter((place) => isInRows(place, role)).map(({ path }) => path);
      return [this.#misfit(role, "matches too much", `It finds ${quote(text)} outside the transcript too:${list(paths)}`)];
    });
  }

  #spinner(): Misfit[] {
    const { shown, cards } = this.#now.screen;
    const names = (["busy", "stop"] as const).filter((name) => this.#settings[name]);
    if (this.#due.busy && this.#due.cards + cards.length === 0) {
      return names.filter((name) => shown[name].length === 0).map((name) => this.#misfit(name, "matches nothing while a turn runs", this.#newControls()));
    }
    const [name] = names;
    const wasThere = shown[name].some((one) => this.#before?.screen.shown[name].includes(one));
    if (this.#due.busy !== false || !wasThere) return [];
    return [this.#misfit(name, "matches too much", `It matched this before the first prompt, and still does after the turn:${list(shown[name])}`)];
  }

  #card(): Misfit[] {
    const { shown, cards } = this.#now.screen;
    const [card] = cards;
    if (!this.#settings.card) return [];
    if (this.#due.cards === 0) {
      // One that stays after its answer is the app's fault.
      return card && this.#before?.screen.cards.length ? [this.#misfit("card", "matches too much", `It matched this before the first prompt:${list([shown.card[0]])}`)] : [];
    }
    const [asked = []] = this.#now.survey.places.slice(this.#due.messages.length, -1);
    const where = asked.length > 0 ? `The command stands, with buttons, in:${list(asked.map(({ box, path }) => box ?? path))}\n` : "";
    if (shown.card.length === 0) return [this.#misfit("card", "matches nothing during an approval", where + this.#newControls())];
    if (cards.length > 1) return [this.#misfit("card", "matches too much", `It matches ${cards.length} cards, for one approval:${list(cards.map(({ text }) => quote(text)))}`)];
    const buttons = (["accept", "decline"] as const).flatMap((name): Misfit[] => {
      const count = card?.[name].length ?? 0;
      if (count === 0) return [this.#misfit(name, "matches nothing inside `card`", this.#newControls())];
      const matched = this.#now.survey.controls.filter(({ within }) => within.includes(name) && within.includes("card"));
      const isWide = count > 1 || (name === "decline" && card.hasOneButtonForBoth);
      return isWide ? [this.#misfit(name, "matches too much", `It must match one button of its own, and matches:${listControls(matched)}`)] : [];
    });
    return [...buttons, ...this.#asks()];
  }

  /** The app is at fault for any text that is nowhere on the page. */
  #missing(): Misfit[] {
    const missing = this.#messages().filter(({ role, places }) => !places.some((place) => place.isShown && isInRows(place, role)));
    if (missing.length === 0) return [];
    const [{ role, text }] = missing;
    const name = role === "user" ? role : "agent";
    const elsewhere = missing.map(({ places }) => places.filter((place) => !place.isAside && !(place.isShown && isInRows(place, "any"))));
    if (elsewhere.every((places) => places.length > 0)) {
      return [this.#misfit(name, "misses a message", `${quote(text)} stands${elsewhere[0].some(({ isShown }) => isShown) ? "" : ", hidden,"} in:${list(elsewhere[0].map(({ path }) => path))}`)];
    }
    const { scrolls, hasButtonOnTop } = this.#now.survey;
    const isOldest = missing.every((one, index) => one.text === this.#due.messages[index].text);
    if (scrolls || (isOldest && hasButtonOnTop)) return [this.#misfit(name, "misses a message", `${quote(text)} may be out of sight: a page need not draw all of a long transcript.`)];
    const isTyped = missing.every((one) => one.role === "user" && lettersOf(this.#now.screen.typed).includes(lettersOf(one.text)));
    return isTyped ? [this.#misfit(name, "misses a message", `${quote(text)} is back in the input.`)] : [];
  }

  /** A sub-agent's text is set apart if it is in some box that none of the chat's own messages is in. */
  #foreign(): Misfit[] {
    const own = this.#messages().flatMap(({ role, places }) => (role === "agent" ? places.filter((place) => isInRows(place, role)) : []));
    const usual = new Set(own.flatMap(({ marks }) => marks));
    const places = (this.#now.survey.places.at(-1) ?? []).filter((place) => isInRows(place, "any"));
    if (places.length === 0 || places.some(({ marks }) => marks.every((mark) => usual.has(mark)))) return [];
    return [this.#misfit("agent", "matches too much", `It has a sub-agent's text. Narrow it, or name that box in \`ignore\`:${list(places.map(({ path }) => path))}`)];
  }

  #otherCard(): Misfit[] {
    const isAnswer = ({ isInputOrLabelled, within }: Survey["controls"][number]): boolean => isInputOrLabelled && !within.includes("stop") && !within.includes("user");
    if (!this.#due.hasOtherCard || !this.#added().some(isAnswer)) return [];
    return [this.#misfit("card", "may miss this kind of card, or `accept` and `decline` its buttons", this.#newControls())];
  }

  #asks(): Misfit[] {
    if (!this.#settings.can?.includes("asks")) return [];
    const all = this.#now.survey.places.slice(this.#due.messages.length, -1);
    const unnamed = all.filter((places) => !places.some(({ within }) => within.includes("card")));
    const beside = unnamed.flat().filter(({ isAside, isShown }) => isShown && !isAside);
    return beside.length > 0 ? [this.#misfit("card", "may match too little", `What it asks about stands outside it, in:${list(beside.map(({ path }) => path))}`)] : [];
  }

  #added(): Survey["controls"] {
    const old = new Set(this.#before?.survey.controls.map(({ path }) => path));
    return this.#now.survey.controls.filter(({ path }) => !old.has(path));
  }

  #newControls(): string {
    const added = this.#added();
    return added.length > 0 ? `Since the prompt, the page has these controls too:${listControls(added)}` : controlsOf(this.#now.survey);
  }

  #misfit(name: Name, what: string, detail: string): Misfit {
    return [name, misfit(this.#settings, name, what, detail)];
  }
}

export function misfit(settings: PageSettings, name: Name, what: string, detail: string): string {
  return `\`${name}\` (${settings[name]}) ${what}\n${detail.replace(/^/gm, "  ")}`;
}

export function controlsOf({ controls }: Survey): string {
  return controls.length > 0 ? `The page has these controls:${listControls(controls)}` : "The page has no controls.";
}

export function list(lines: string[], most = LISTED): string {
  const distinct = [...new Set(lines)];
  const more = distinct.length > most ? [`and ${distinct.length - most} more`] : [];
  return [...distinct.slice(0, most), ...more].map((line) => `\n  ${line}`).join("");
}

/** Fields come first, since a page may have many buttons. */
function listControls(controls: Survey["controls"]): string {
  const isField = (path: string): number => Number(/^(textarea|input)|textbox/.test(path));
  return list(controls.map(({ path }) => path).sort((a, b) => isField(b) - isField(a)), CONTROLS_LISTED);
}

function isInRows({ within }: Place, role: Due["messages"][number]["role"]): boolean {
  const isOwn = role === "any" ? within.includes("user") || within.includes("agent") : within.includes(role);
  return isOwn && !within.includes("ignore");
}

function quote(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}
