// Notices that codex has been silent for too long.

import type { Frame } from "./protocol.ts";
import { on } from "./switches.ts";

let deadlineMs = Number(process.env.CONFORM_DEADLINE_MS ?? 0);

/** For each app that is made from now on. */
export function setDeadline(ms: number | null): void {
  deadlineMs = ms ?? 0;
}

export class Deadline {
  readonly #ms = deadlineMs;
  #timer?: NodeJS.Timeout;
  #hasRetried = false;
  #onExpiry: () => void;

  constructor(onExpiry: () => void) {
    this.#onExpiry = onExpiry;
  }

  /** Starts it again, at a frame of codex, at a prompt or at anything else that the user does. It does not run while a card is open. */
  restart(event: Frame | "send" | "other", hasCard: boolean): void {
    if (!this.#ms || on("no-deadline") || (on("deadline-from-send") && event !== "send")) return;
    if (this.#hasRetried && on("deadline-from-retry")) return;
    this.#hasRetried = typeof event === "object" && event.params?.willRetry === true;
    this.stop();
    if (!hasCard || on("deadline-counts-cards")) this.#timer = setTimeout(this.#onExpiry, this.#ms);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }
}
