// One connection to codex: frames in and out, and the responses to its requests.

import { setTimeout as sleep } from "node:timers/promises";
import type { Frame, Result } from "./protocol.ts";
import { reach, type Server } from "./server.ts";
import { decode, readSettings } from "./settings.ts";
import { on } from "./switches.ts";

export const LAG_MS = 120;
const OVERLOADED = -32001;
const MESSAGE_FIELDS = /^(type|id|text|phase|memoryCitation|delivery|moderation|questions|startedAtMs|completedAtMs)$/;
const STATUSES = /^(inProgress|completed|failed|interrupted|notLoaded|idle|active|systemError)$/;

/** Codex has said no. Any other error means that nobody knows what it did. */
export class Refusal extends Error {}

export class Connection {
  readonly ready: Promise<void>;
  isOpen = true;
  isInitialized = false;
  #server: Server;
  #calls = new Map<unknown, (response: Frame | Error) => void>();
  #nextId = 1;
  #closed = Promise.withResolvers<void>();

  constructor(onFrame: (frame: Frame) => void, onClose: () => void) {
    const soon = (work: () => void): void => void (on("applies-late") ? setTimeout(work, LAG_MS) : work());
    const hear = (line: string): void => {
      if (on("short-lines-only") && line.length > 65536) return;
      if (on("dies-on-unknown-error") && /"codexErrorInfo":\{?"(?!other|context|responseStream)/.test(line)) throw new Error("unknown error code");
      let frame: Frame | null;
      try {
        frame = JSON.parse(line) as Frame | null;
      } catch (error) {
        if (on("dies-on-other-lines")) throw error;
        return;
      }
      if (on("dies-on-unknown-field") && hasUnknownField(frame)) throw new Error("unknown field");
      if (on("dies-on-unknown-value") && hasUnknownValue(frame, line)) throw new Error("unknown variant");
      const settle = frame?.method === undefined || on("one-id-space") ? this.#calls.get(frame?.id) : undefined;
      if (on("deaf-until-response") && frame?.method && this.#calls.size > 0) return;
      if (on("exit-before-reading") && frame?.method === "turn/completed") return void setTimeout(() => this.isOpen && onFrame(frame), 100);
      soon(() => void (frame && (settle ?? onFrame)(frame)));
    };
    const closed = (): void =>
      soon(() => {
        if (!this.isOpen) return;
        this.isOpen = false;
        if (on("start-failure-hangs") && !this.isInitialized) return;
        onClose();
        this.#closed.resolve();
        if (on("calls-survive-death")) return;
        for (const settle of this.#calls.values()) settle(new Error("the connection to codex is lost"));
      });

    this.#server = reach(hear, closed);
    this.ready = this.#server.opened.then(async () => {
      if (on("no-initialize")) return;
      await this.call("initialize", { clientInfo: { name: "example-app", version: "1" }, capabilities: { experimentalApi: true } });
      this.send({ method: "initialized" });
      this.isInitialized = true;
      await readSettings(this);
    });
    this.ready.catch(() => undefined);
  }

  send(frame: object): void {
    if (this.isOpen) this.#server.write(JSON.stringify(frame));
  }

  async call(method: string, params: object | undefined, tries = 5): Promise<Result> {
    const id = this.#nextId++;
    const response = await new Promise<Frame | Error>((resolve) => {
      if (!this.isOpen) resolve(new Error("the connection to codex is lost"));
      this.#calls.set(id, (response) => {
        if (!(response instanceof Error) && response.result) decode(method, response.result);
        resolve(response);
      });
      this.send({ id, method, params });
    });
    this.#calls.delete(id);
    if (response instanceof Error) throw response;
    if (response.error?.code === OVERLOADED && tries > 1 && !on("never-resends")) {
      await sleep(20);
      if (on("retries-twice")) setTimeout(() => this.send({ id: -id, method, params }), 90);
      return this.call(method, params, tries - 1);
    }
    if (response.error) throw new Refusal(response.error.message);
    return response.result ?? {};
  }

  /** Closes it, and waits until its server has gone. */
  end(): Promise<void> {
    this.close();
    return this.#closed.promise;
  }

  close(): void {
    this.#server.end();
  }
}

function hasUnknownField(frame: Frame | null): boolean {
  const item = frame?.params?.item;
  return item?.type === "agentMessage" && Object.keys(item).some((key) => !MESSAGE_FIELDS.test(key));
}

function hasUnknownValue(frame: Frame | null, line: string): boolean {
  const status = frame?.params?.turn?.status ?? frame?.params?.status?.type;
  return !STATUSES.test(status ?? "idle") || /"phase":"(?!commentary|final_answer)/.test(line);
}
