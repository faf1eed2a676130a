// A tiny client of `codex app-server`, with one chat. It is here so that the driver runs from the
// start: once the driver uses your own client, delete this file.

import { spawn } from "node:child_process";

type Item = { type: string; text?: string; phase?: string | null };
type Params = { threadId?: string; turn?: { status: string }; item?: Item };
type Frame = { id?: number | string; method?: string; params?: Params; result?: { thread?: { id: string } } };

const APPROVALS = ["item/commandExecution/requestApproval", "item/fileChange/requestApproval"];

export class Client {
  /** Whether a turn is under way. */
  busy = false;
  /** How the latest turn ended: completed, failed, interrupted or error. */
  outcome: string | null = null;
  /** The latest turn's answer. */
  reply: string | null = null;

  #codex;
  #calls = new Map<Frame["id"], (response: Frame) => void>();
  #serial = 0;
  #thread?: string;
  #hasExited = false;
  #onEnd = (): void => {};

  constructor(codex = process.env.CODEX_BIN ?? "codex") {
    this.#codex = spawn(codex, ["app-server"], { stdio: ["pipe", "pipe", "inherit"] });
    // Only a line feed ends a frame. `readline` would also cut at U+2028, which a reply may hold.
    let rest = "";
    this.#codex.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = chunk.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      lines.forEach((line) => this.#hear(line));
    });
    this.#codex.stdin.on("error", () => {}); // `close` follows
    this.#codex.on("close", () => {
      this.#hasExited = true;
      this.#calls.forEach((settle) => settle({}));
      if (this.busy) this.#end("error");
    });
  }

  /** Sends a prompt, and resolves when its turn has ended. */
  async run(text: string): Promise<void> {
    [this.busy, this.reply] = [true, null];
    const ended = new Promise<void>((resolve) => (this.#onEnd = resolve));
    try {
      if (!this.#thread) {
        await this.#call("initialize", { clientInfo: { name: "starter", version: "1" } });
        this.#write({ method: "initialized" });
        this.#thread = (await this.#call("thread/start", {})).thread?.id;
      }
      await this.#call("turn/start", { threadId: this.#thread, input: [{ type: "text", text }] });
    } catch {
      if (this.busy) this.#end("error");
    }
    await ended;
  }

  /** Codex exits when its stdin closes. */
  close(): void {
    this.#codex.stdin.end();
  }

  async #call(method: string, params: object): Promise<NonNullable<Frame["result"]>> {
    const id = ++this.#serial;
    this.#write({ id, method, params });
    const response = this.#hasExited ? {} : await new Promise<Frame>((settle) => this.#calls.set(id, settle));
    this.#calls.delete(id);
    if (!response.result) throw new Error(`${method} failed`);
    return response.result;
  }

  #write(frame: object): void {
    this.#codex.stdin.write(JSON.stringify(frame) + "\n");
  }

  #hear(line: string): void {
    let frame: Frame;
    try {
      frame = JSON.parse(line) as Frame;
    } catch {
      return;
    }
    const { id, method, params } = frame;
    if (method === undefined) this.#calls.get(id)?.(frame);
    else if (id === undefined) this.#follow(method, params ?? {});
    else if (APPROVALS.includes(method)) this.#write({ id, result: { decision: "accept" } });
    else this.#write({ id, error: { code: -32601, message: "not handled" } }); // codex waits for an answer
  }

  #follow(method: string, { threadId, turn, item }: Params): void {
    if (threadId !== this.#thread) return; // a sub-agent's
    if (method === "turn/started") {
      [this.busy, this.reply] = [true, null];
    } else if (method === "turn/completed" && this.busy) {
      this.#end(turn?.status === "completed" || turn?.status === "interrupted" ? turn.status : "failed");
    } else if (method === "item/completed" && (item?.type === "agentMessage" || item?.type === "plan")) {
      if (item.phase !== "commentary") this.reply = item.text ?? null;
    }
  }

  #end(outcome: string): void {
    [this.busy, this.outcome] = [false, outcome];
    this.#onEnd();
  }
}
