// The tool calls of one session, with the terminals that they show.

import { SessionUpdate, ToolCallContent, type ToolCallUpdate } from "@agentclientprotocol/sdk/experimental/v2/unstable";

interface Row {
  status: string;
  text: string;
  output?: string;
}

/** ACP has no word for a call that was declined. */
const STATUSES: Record<string, string | undefined> = { completed: "done", failed: "failed", cancelled: "stopped" };

export class Tools {
  readonly #calls = new Map<string, ToolCallUpdate>();
  readonly #terminals = new Map<string, Buffer>();

  apply(update: SessionUpdate): void {
    if (SessionUpdate.isToolCallUpdate(update)) this.#calls.set(update.toolCallId, { ...this.#calls.get(update.toolCallId), ...update });
    if (SessionUpdate.isTerminalUpdate(update) && update.output) this.#terminals.set(update.terminalId, Buffer.from(update.output.data, "base64"));
    if (SessionUpdate.isTerminalOutputChunk(update)) {
      const before = this.#terminals.get(update.terminalId) ?? Buffer.of();
      this.#terminals.set(update.terminalId, Buffer.concat([before, Buffer.from(update.data, "base64")]));
    }
  }

  /** ACP has the client do this when it cancels. */
  cancel(): void {
    for (const call of this.#calls.values()) {
      if (!STATUSES[call.status ?? ""]) call.status = "cancelled";
    }
  }

  get rows(): Row[] {
    return [...this.#calls.values()].map((call) => ({ status: STATUSES[call.status ?? ""] ?? "running", text: textOf(call), output: this.#outputOf(call) }));
  }

  /** A request for permission may leave out what an earlier update has said of its call. */
  describe(call: ToolCallUpdate): string {
    return textOf({ ...this.#calls.get(call.toolCallId), ...call });
  }

  #outputOf({ content }: ToolCallUpdate): string | undefined {
    const terminal = content?.find(ToolCallContent.isTerminal);
    return terminal && (this.#terminals.get(terminal.terminalId)?.toString() ?? "");
  }
}

function textOf({ title, content, locations }: ToolCallUpdate): string {
  const changes = (content ?? []).filter(ToolCallContent.isDiff).flatMap((diff) => diff.changes);
  const paths = [...changes, ...(locations ?? [])].flatMap((place) => ("path" in place ? String(place.path) : []));
  return [title, ...new Set(paths)].join(" ");
}
