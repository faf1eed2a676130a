// The app, and the page that it is open in, from one case to the next.

import { setTimeout as sleep } from "node:timers/promises";
import { setDeadline } from "../serve.ts";
import { Tabs } from "./browser.ts";
import { Doubt, type PageSettings, type Start, validate } from "./settings.ts";
import { AppProcess } from "./start.ts";
import { firstLineOf, User } from "./user.ts";

export class OpenApp {
  readonly #settings: PageSettings;
  readonly #scratch: string;
  readonly #tabs: Tabs;
  #process: AppProcess;
  /** None while the app is not running. */
  #start?: Start;
  /** None from a `reset` until the next command, by which time `check` has the codex of the next case ready. */
  #opening?: Promise<User>;

  constructor(settings: PageSettings, scratch: string) {
    this.#settings = settings;
    this.#scratch = scratch;
    this.#tabs = new Tabs(settings.browser, scratch);
    this.#process = new AppProcess(settings);
    this.#opening = this.#open();
    // The first command tells of it.
    this.#opening.catch(() => undefined);
  }

  async user(waitMs: number): Promise<User> {
    const user = await Promise.race([(this.#opening ??= this.#open()), sleep(waitMs, undefined, { ref: false })]);
    if (!user) throw new Doubt(`the app's page is not open after ${Math.round(waitMs / 1000)} s. Check \`url\`, or raise --timeout${this.#process.output}`);
    return user;
  }

  async reset(deadlineMs: number | null): Promise<void> {
    await this.#opening;
    this.#opening = undefined;
    const isSameDeadline = (process.env.CONFORM_DEADLINE_MS ?? "null") === String(deadlineMs);
    setDeadline(deadlineMs);
    if (this.#start) await this.#settings.reset?.(this.#start);
    await this.#tabs.closeAll();
    // An app that is running has read its deadline.
    if (this.#settings.reset && (isSameDeadline || !this.#settings.can?.includes("deadline"))) return;
    await this.#process.remove();
    this.#process = new AppProcess(this.#settings);
    this.#start = undefined;
  }

  stop(): void {
    this.#process.stop();
  }

  async #open(): Promise<User> {
    const settings = this.#settings;
    validate(settings);
    try {
      const start = (this.#start ??= await this.#process.start(this.#scratch, this.#tabs));
      const page = await (settings.page ? settings.page(start) : start.newPage());
      if (typeof page?.locator !== "function") throw new Doubt("`page` must return a page of Playwright");
      const response = settings.page ? undefined : await page.goto(start.url, { timeout: 0 });
      if (response && !response.ok()) throw new Doubt(`\`url\` (${start.url}) has the status ${response.status()}${this.#process.output}`);
      return new User(page, settings, start);
    } catch (error) {
      throw error instanceof Doubt ? error : new Doubt(`the app's page cannot be opened: ${firstLineOf(error)}${this.#process.output}`);
    }
  }
}
