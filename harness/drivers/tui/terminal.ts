// A program in a pty, and the terminal that it draws on.

import { EventEmitter, once } from "node:events";
import pty from "@lydell/node-pty";
import xterm from "@xterm/headless";

export interface Line {
  text: string;
  /** The style of the first character after a row's mark. */
  isBold: boolean;
  isDim: boolean;
}

export interface Display {
  title: string;
  /** All that the user could scroll to. */
  lines: Line[];
}

/** It is wide, so that few lines wrap. */
const SIZE = { cols: 200, rows: 60 };
const MARK_WIDTH = 2;

export class Terminal {
  hasExited = false;
  #title = "";
  readonly #emulator = new xterm.Terminal({ ...SIZE, scrollback: 100_000, allowProposedApi: true });
  readonly #events = new EventEmitter();
  readonly #program: pty.IPty;

  constructor(file: string, args: string[], env: NodeJS.ProcessEnv) {
    this.#program = pty.spawn(file, args, { ...SIZE, name: "xterm-256color", env });
    this.#program.onData((data) => this.#emulator.write(data, () => this.#events.emit("change")));
    this.#program.onExit(() => {
      this.hasExited = true;
      this.#events.emit("change");
    });
    this.#emulator.onTitleChange((title) => (this.#title = title));
    // The program asks where the cursor is, and the emulator answers.
    this.#emulator.onData((data) => this.press(data));
  }

  async display(): Promise<Display> {
    // A frame that is half drawn is not yet on a real screen.
    while (this.#emulator.modes.synchronizedOutputMode && !this.hasExited) await this.#change();
    const buffer = this.#emulator.buffer.active;
    const lines: Line[] = [];
    for (let y = 0; y < buffer.length; y++) {
      const line = buffer.getLine(y);
      const cell = line?.getCell(MARK_WIDTH);
      if (!line || !cell) continue;
      lines.push({ text: line.translateToString(true).trimEnd(), isBold: cell.isBold() !== 0, isDim: cell.isDim() !== 0 });
    }
    return { title: this.#title, lines };
  }

  async until(isSo: (display: Display) => boolean): Promise<void> {
    while (!isSo(await this.display())) {
      if (this.hasExited) throw new Error("the program has exited");
      await this.#change();
    }
  }

  press(keys: string): void {
    if (!this.hasExited) this.#program.write(keys);
  }

  paste(text: string): void {
    this.press(`\x1b[200~${text}\x1b[201~`);
  }

  /** Closes the window, which sends SIGHUP. */
  async close(): Promise<void> {
    this.#program.kill();
    while (!this.hasExited) await this.#change();
  }

  async #change(): Promise<void> {
    await once(this.#events, "change");
  }
}
