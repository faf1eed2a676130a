// Reads a page through the user's selectors.

import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import * as dom from "./dom.ts";
import { Doubt, SELECTORS, type Selectors } from "./settings.ts";

const FUNCTIONS = Object.values(dom).filter((one) => typeof one === "function").join("\n");
/** Where the page keeps the matches between two calls. */
const KEY = "codex-conform";
/** To match takes far longer than to read, so it waits for a change. One inside a shadow root goes unnoticed for so long. */
const MATCH_MS = 1000;
const TRIES = 20;
const POLL_MS = 50;

export class ScreenReader {
  readonly #page: Page;
  readonly #selectors: Selectors;
  #matchedAt = 0;

  constructor(page: Page, selectors: Selectors) {
    this.#page = page;
    this.#selectors = selectors;
  }

  read(): Promise<dom.Screen> {
    return this.#call("read");
  }

  survey(keys: string[] = []): Promise<dom.Survey> {
    return this.#call("survey", keys);
  }

  /** The first screen that `isIt` takes, or else the last one before `deadline`. */
  async waitFor(isIt: (screen: dom.Screen) => boolean, deadline: number): Promise<dom.Screen> {
    for (;;) {
      const screen = await this.read();
      if (isIt(screen) || Date.now() > deadline) return screen;
      await sleep(POLL_MS);
    }
  }

  /** The page may be drawn again, or loaded again, in the middle of this. */
  async #call<T>(name: "read" | "survey", argument?: unknown): Promise<T> {
    const script = (needsSame: boolean): string => `(() => { ${FUNCTIONS}
      const matches = keptMatches("${KEY}", ${JSON.stringify(SELECTORS)}, ${needsSame});
      return matches && ${name}(matches, ${JSON.stringify(argument)}); })()`;
    let failure: unknown = new Error("the page never stood still");
    for (let tries = 0; tries < TRIES; tries++) {
      try {
        const isRecent = tries === 0 && Date.now() - this.#matchedAt < MATCH_MS;
        if (!isRecent) await this.#matchAll();
        const result = await this.#page.evaluate<T | null>(script(isRecent));
        if (result) return result;
      } catch (error) {
        if (error instanceof Doubt || this.#page.isClosed()) throw error;
        failure = error;
        await sleep(POLL_MS);
      }
    }
    throw failure;
  }

  async #matchAll(): Promise<void> {
    this.#matchedAt = Date.now();
    await Promise.all([this.#page.evaluate(dom.watch, KEY), ...SELECTORS.map((one) => this.#match(one))]);
  }

  async #match(name: dom.Name): Promise<void> {
    const selector = this.#selectors[name];
    if (!selector) return;
    try {
      await this.#page.locator(selector).evaluateAll(dom.keep, [KEY, name]);
    } catch (error) {
      const [line] = String(error).split("\n");
      if (/selector|engine/i.test(line)) throw new Doubt(`\`${name}\` (${selector}) is no selector: ${line}`);
      throw error;
    }
  }
}
