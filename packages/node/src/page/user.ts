// The user of a page: types, clicks and looks. Each `deadline` is a time by which `check` wants its reply.

import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import type { View } from "../app.ts";
import { lettersOf, type Name, type Screen } from "./dom.ts";
import { controlsOf, Doubts, type Due, keysOf, list, type Misfit, misfit, type Moment } from "./doubts.ts";
import { ScreenReader } from "./screen.ts";
import { Doubt, type PageSettings, type Start, type Steps } from "./settings.ts";

const POLL_MS = 100;
/** How long a button may take to appear, once the view that it goes with has. */
const BUTTON_MS = 3000;

/** The same for the input, on a page that has just loaded. */
const INPUT_MS = 15_000;

export class User {
  readonly #page: Page;
  readonly #settings: PageSettings;
  readonly #start: Start;
  readonly #screen: ScreenReader;
  /** Just before the first prompt. */
  #before?: Moment;
  #hasChat = false;
  #prompt = "";
  /** The index of the card that was answered last. */
  #answered?: number;
  /** The settings that have been called into doubt. */
  readonly #doubted = new Set<Name>();

  constructor(page: Page, settings: PageSettings, start: Start) {
    this.#page = page;
    this.#settings = settings;
    this.#start = start;
    this.#screen = new ScreenReader(page, settings);
  }

  async look(): Promise<Omit<View, "busy"> & { busy: boolean | null }> {
    const { shown, rows, cards } = await this.#screen.read();
    const isBusy = shown[this.#settings.busy ? "busy" : "stop"].length > 0;
    // A card may take the place of the spinner.
    const busy = isBusy || (cards.length > 0 ? null : false);
    return { busy, messages: rows, cards: cards.length, asks: cards.map(({ text }) => text), ...(await this.#settings.look?.(this.#page)) };
  }

  async send(text: string, deadline: number): Promise<void> {
    if (!this.#hasChat) await this.takeSteps("newChat", this.#settings.newChat ?? [], deadline);
    this.#hasChat = true;
    const screen = await this.#screen.waitFor(({ shown }) => shown.input.length === 1, Math.min(deadline, Date.now() + INPUT_MS));
    const { input } = screen.shown;
    if (input.length > 1) throw this.#doubt("input", "matches too much", `It matches:${list(input)}`);
    // The selector has matched before, so the app has taken the input away.
    if (input.length === 0 && this.#before) throw new Error("the page has no input");
    if (input.length === 0) throw this.#doubt("input", "matches nothing", `${controlsOf(await this.#screen.survey())}\nIf a click leads to the chat, name it in \`newChat\`.`);
    const isFirst = !this.#before;
    this.#before ??= { screen, survey: await this.#screen.survey() };

    const box = this.#page.locator(this.#settings.input).nth(screen.first.input);
    // A rich editor makes its own of a blank line, and in another way for each way to put one in.
    if (text.includes("\n") && !input[0].startsWith("textarea")) throw this.#doubt("input", "is no textarea", "A prompt of several lines cannot be typed in it exactly.");
    await box.fill(text, { timeout: timeTo(deadline) }).catch((error: unknown) => {
      throw isFirst ? this.#doubt("input", "cannot be typed in", firstLineOf(error)) : new Error("the input is disabled");
    });
    this.#prompt = text;
    if (this.#settings.send) await this.#press("send", deadline);
    else await this.#page.keyboard.press("Enter");
  }

  stop(deadline: number): Promise<void> {
    return this.#press("stop", deadline);
  }

  /** To accept a question is to give it any answer. */
  async answer(button: "accept" | "decline", deadline: number): Promise<void> {
    const soon = Math.min(deadline, Date.now() + BUTTON_MS);
    const [asked] = (await this.#screen.read()).cards;
    if (asked && button === "accept") await this.#fillIn(asked, deadline);
    const [card] = (await this.#screen.waitFor(({ cards }) => cards[0]?.[button].length > 0, soon)).cards;
    if (!card?.[button].length) throw this.#doubt(card ? button : "card", "matches nothing in this card", controlsOf(await this.#screen.survey()));
    await this.#click(button, card[button][0], deadline);
    this.#answered = card.index;
  }

  async open(thread: string, deadline: number): Promise<void> {
    this.#hasChat = true;
    await this.takeSteps("open", (page, start) => this.#settings.open?.(page, thread, start), deadline);
  }

  async takeSteps(name: string, steps: Steps, deadline: number): Promise<void> {
    for (const step of [steps].flat()) {
      this.#page.setDefaultTimeout(timeTo(deadline));
      try {
        await (typeof step === "string" ? this.#page.locator(`${step} >> visible=true`).first().click() : step(this.#page, this.#start));
      } catch (error) {
        const what = typeof step === "string" ? `cannot click ${step}` : "has failed";
        throw new Doubt(`\`${name}\` ${what}: ${firstLineOf(error)}\n${controlsOf(await this.#screen.survey()).replace(/^/gm, "  ")}`);
      }
    }
  }

  /** Says how the settings do not fit a sample, once the page has had until `deadline`. Each is named once. */
  async checkSettings(due: Due, deadline: number): Promise<string | undefined> {
    for (;;) {
      const now = await this.#moment(due);
      const all = this.#unsent(now.screen) ?? new Doubts(this.#settings, due, now, this.#before).inSample();
      const misfits = all.filter(([name], index) => !this.#doubted.has(name) && all.findIndex(([other]) => other === name) === index);
      if (misfits.length === 0) return undefined;
      if (Date.now() > deadline) {
        for (const [name] of misfits) this.#doubted.add(name);
        return misfits.map(([, text]) => text).join("\n");
      }
      await sleep(POLL_MS);
    }
  }

  /** For a case that is about to fail. */
  async inspect(due: Due, deadline: number): Promise<{ doubt?: string; screenshot?: string; text: string }> {
    const now = await this.#moment(due);
    const [first] = this.#unanswered(due, now) ?? new Doubts(this.#settings, due, now, this.#before).inFailure();
    const picture = await this.#page.screenshot({ type: "jpeg", quality: 75, scale: "css", timeout: timeTo(deadline) }).catch(() => undefined);
    const texts = await Promise.all(this.#page.frames().map((frame) => frame.evaluate(allText).catch(() => "")));
    return { doubt: first?.[1], screenshot: picture?.toString("base64"), text: texts.join("\n") };
  }

  async #moment(due: Due): Promise<Moment> {
    return { screen: await this.#screen.read(), survey: await this.#screen.survey(keysOf(due)) };
  }

  #unsent({ typed, rows }: Screen): Misfit[] | undefined {
    if (!this.#prompt || !lettersOf(typed).includes(lettersOf(this.#prompt)) || rows.some(({ role }) => role === "user")) return undefined;
    const advice = this.#settings.send ? "A click on `send` has not sent it." : "If Enter does not send it, name the button in `send`.";
    return [["input", misfit(this.#settings, "input", "still has the prompt", `${advice}\n${controlsOf(this.#before!.survey)}`)]];
  }

  #unanswered({ hasOtherCard, cards }: Due, { screen, survey }: Moment): Misfit[] | undefined {
    if (!hasOtherCard || cards > 0 || !screen.cards.some(({ index }) => index === this.#answered)) return undefined;
    return [["option", `a card is still up after its button was clicked. If it needs a choice first, name one in \`option\`\n  ${controlsOf(survey)}`]];
  }

  async #press(name: "send" | "stop", deadline: number): Promise<void> {
    const screen = await this.#screen.waitFor(({ shown }) => shown[name].length > 0, Math.min(deadline, Date.now() + BUTTON_MS));
    if (screen.first[name] < 0) throw this.#doubt(name, "matches nothing that can be pressed", controlsOf(await this.#screen.survey()));
    await this.#click(name, screen.first[name], deadline);
  }

  async #click(name: Name, index: number, deadline: number): Promise<void> {
    const button = this.#page.locator(this.#settings[name]!).nth(index);
    await button.click({ timeout: timeTo(deadline) }).catch((error: unknown) => {
      throw this.#doubt(name, "cannot be clicked", firstLineOf(error));
    });
  }

  /** A field that cannot be filled shows as an `accept` that cannot be pressed. */
  async #fillIn({ index, option: [option = -1] }: Screen["cards"][number], deadline: number): Promise<void> {
    const card = this.#page.locator(this.#settings.card!).nth(index);
    const options = { timeout: Math.min(BUTTON_MS, timeTo(deadline)) };
    if (option >= 0) return this.#click("option", option, deadline);
    const radios = card.getByRole("radio");
    if ((await radios.count()) > 0) {
      if ((await card.getByRole("radio", { checked: true }).count()) === 0) await radios.first().click(options).catch(() => undefined);
      return;
    }
    for (const field of await card.getByRole("textbox").all()) await field.fill("yes", options).catch(() => undefined);
  }

  #doubt(name: Name, what: string, detail: string): Doubt {
    // What has been said of a sample is not said again.
    return new Doubt(this.#doubted.has(name) ? "" : misfit(this.#settings, name, what, detail));
  }
}

/** It runs in the page. */
function allText(): string {
  const fields = document.querySelectorAll<HTMLInputElement>("input:not([type=password], [type=hidden]), textarea");
  return [document.body.innerText, ...[...fields].map(({ value }) => value)].join("\n");
}

/** To Playwright, 0 is no limit. */
function timeTo(deadline: number): number {
  return Math.max(1, deadline - Date.now());
}

export function firstLineOf(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).split("\n")[0];
}
