// One chat: codex's terminal UI in a window of its own, and the keys that its user presses.

import { copyFileSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { type Screen, isPaused, outcomeOf, read } from "./screen.ts";
import { Terminal } from "./terminal.ts";

const { CODEX_HOME = "", CODEX_URL = "" } = process.env;
const ENTER = "\r";
const ESCAPE = "\x1b[27u";
const KEEP_MODEL = "2";
const F6 = "\x1b[17~";

export class Window {
  readonly #terminal: Terminal;
  /** The user does one thing at a time. */
  #doing = Promise.resolve();
  #logged = "";

  constructor(codex: string, thread?: string) {
    // Its home is apart from the server's, and `check` removes both.
    const home = mkdtempSync(join(CODEX_HOME, "tui-"));
    copyFileSync(join(import.meta.dirname, "config.toml"), join(home, "config.toml"));
    const args = [...(thread ? ["resume", thread] : []), "--remote", CODEX_URL, "--no-alt-screen"];
    this.#terminal = new Terminal(codex, args, { ...process.env, HOME: home, CODEX_HOME: home });
  }

  send(text: string): void {
    if (this.#terminal.hasExited) throw new Error("the terminal UI has exited");
    this.#do(() => this.#submit(text));
  }

  /** Enters the text while a turn may be running. */
  async enter(text: string): Promise<void> {
    const { card } = await this.#screen();
    if (card) throw new Error("a card covers the text box");
    this.#do(() => this.#submit(text));
  }

  interrupt(): void {
    this.#terminal.press(ESCAPE);
  }

  /** It returns "cancel" if the card's only way to say no stops the turn. */
  async answer(isYes: boolean): Promise<"cancel" | undefined> {
    const { card } = await this.#screen();
    if (!card) throw new Error("there is no card");
    const key = isYes ? acceptKey(card) : declineKey(card);
    this.#terminal.press(key ?? ESCAPE);
    return key ? undefined : "cancel";
  }

  async look(): Promise<object> {
    await this.#log();
    const { rows, isWorking, card, draft } = await this.#screen();
    const messages = rows.filter(({ role }) => ["user", "agent", "plan"].includes(role));
    // Text that it could not send stays in the box.
    if (draft) messages.push({ role: "user", text: draft });
    return {
      busy: (isWorking || card !== undefined) && !this.#terminal.hasExited,
      outcome: outcomeOf(rows),
      messages,
      cards: card ? 1 : 0,
    };
  }

  close(): Promise<void> {
    return this.#terminal.close();
  }

  #do(action: () => Promise<void>): void {
    this.#doing = this.#doing.then(action).catch(console.error);
  }

  async #submit(text: string): Promise<void> {
    await this.#type(text);
    this.#terminal.press(ENTER);
    await this.#until((screen) => !screen.draft || isPaused(screen));
  }

  async #type(text: string): Promise<void> {
    await this.#until(({ isReady, offersModel }) => isReady || offersModel === true);
    const { hasMenu, offersModel } = await this.#screen();
    if (offersModel) this.#terminal.press(KEEP_MODEL);
    if (hasMenu) this.#terminal.press(ESCAPE);
    await this.#until(({ isReady, draft }) => isReady && draft !== undefined);
    this.#terminal.paste(text);
    await this.#until(({ draft }) => Boolean(draft));
  }

  /** A failure shows the end of stderr, which is then the latest screen. */
  async #log(): Promise<void> {
    const { title, lines } = await this.#terminal.display();
    const texts = lines.map(({ text }) => text.replace(/(.)\1{20,}/g, "$1$1$1")).filter((text) => text !== "");
    const screen = [`--- the screen, with the title "${title}"`, ...texts.slice(-30)].join("\n");
    if (screen !== this.#logged) console.error(screen);
    this.#logged = screen;
  }

  #until(isSo: (screen: Screen) => boolean): Promise<void> {
    return this.#terminal.until((display) => isSo(read(display)));
  }

  async #screen(): Promise<Screen> {
    return read(await this.#terminal.display());
  }
}

/** The key that says yes this once. That need not be the first button. */
function acceptKey(card: string[]): string {
  return card.find((text) => /^[› ]+\d\. Yes, proceed/.test(text))?.match(/\d/)?.[0] ?? ENTER;
}

/** The key that says no and lets the turn go on, if the card has one. */
function declineKey(card: string[]): string | undefined {
  if (card.some((text) => text.includes("f6 to decline"))) return F6;
  const button = card.find((text) => /^[› ]+\d\. No, /.test(text) && !text.includes("differently"));
  return button?.match(/\d/)?.[0];
}
