// A thread's rows for commands, file changes, searches and tool calls.

import { basename } from "node:path";
import type { Item, Params, Turn } from "./protocol.ts";
import { on } from "./switches.ts";

type Status = "running" | "done" | "failed" | "declined" | "stopped";

export interface Tool {
  turn?: string;
  item: Item;
  status: Status;
  output: string;
}

interface ToolRow {
  status: Status;
  text: string;
  output?: string;
}

const KINDS = ["commandExecution", "fileChange", "webSearch", "mcpToolCall", "dynamicToolCall"];
const STATUSES: Record<string, Status | undefined> = {
  inProgress: "running",
  failed: on("failed-tool-is-done") ? "done" : "failed",
  declined: on("declined-tool-is-done") ? "done" : on("declined-is-failed") ? "failed" : "declined",
};

export class Tools {
  all: Tool[] = [];

  take(turn: string | undefined, item: Item, isWhole: boolean): void {
    if (!isShown(item)) return;
    const old = this.#find(turn, item);
    if (old && isWhole && on("late-end-is-ignored") && old.status !== "running") return;
    const streamed = old?.output ?? "";
    const whole = item.aggregatedOutput ?? "";
    const keepsStreamed = on("output-only-from-deltas") || (on("keeps-streamed-output") && streamed !== "");
    const output = keepsStreamed ? streamed : on("appends-whole-output") ? streamed + whole : whole;
    const tool = { turn, item, status: isWhole ? statusOf(item) : "running", output };
    if (old && !on("row-for-start-and-end")) Object.assign(old, tool);
    else this.all.push(tool);
  }

  stream({ turnId, itemId, delta }: Params): void {
    const tool = this.all.findLast(({ turn, item }) => turn === turnId && item.id === itemId);
    if (tool?.status === "running") tool.output += delta ?? "";
  }

  /** Codex may never complete an item whose turn has ended. */
  stop(hasDied: boolean): void {
    if (hasDied ? on("tool-survives-death") : on("tool-spins-after-stop")) return;
    const runsOn = ({ item }: Tool): boolean => on("commands-run-on") && !hasDied && typeof item.processId === "string";
    for (const tool of this.all.filter((tool) => tool.status === "running" && !runsOn(tool))) tool.status = on("stopped-tool-is-done") ? "done" : "stopped";
  }

  merge(turns: Turn[]): void {
    if (on("history-has-no-tools")) return;
    for (const turn of turns) {
      // Its server may have died unheard, and history need not have the command.
      const ranOn = this.all.filter((tool) => on("commands-run-on") && tool.turn === turn.id && tool.status === "running");
      for (const tool of turn.status === "inProgress" ? [] : ranOn) tool.status = "stopped";
      for (const item of turn.items.filter(isShown)) {
        const old = on("history-doubles-tools") ? undefined : this.#find(turn.id, item);
        const isCutOff = item.status === "inProgress" && turn.status !== "inProgress";
        const status = isCutOff ? "stopped" : statusOf(item);
        const tool = { turn: turn.id, item, status, output: item.aggregatedOutput ?? "" };
        if (!old) this.all.push(tool);
        else if (!on("history-ends-no-tool")) Object.assign(old, tool);
      }
    }
  }

  /** As the screen would show them. */
  get rows(): ToolRow[] {
    const tools = this.all.filter(({ status }) => !on("tools-at-their-end") || ["done", "failed", "declined"].includes(status));
    const rows = tools.flatMap(({ item, status, output }) => {
      const names = namesOf(item).slice(0, on("names-first-file") ? 1 : Infinity);
      return (on("row-for-each-file") ? names : [names.join(", ")]).map((text) => ({ status, text, output: folded(output) }));
    });
    return on("newest-tool-first") ? rows.toReversed() : rows;
  }

  #find(turn: string | undefined, item: Item): Tool | undefined {
    const isSame = (old: Item): boolean => (on("tools-keyed-by-text") ? namesOf(old).join() === namesOf(item).join() : old.id === item.id);
    return this.all.findLast((old) => old.turn === turn && isSame(old.item));
  }
}

function isShown({ type }: Item): boolean {
  if (type === "collabAgentToolCall" || type === "imageView") return on("rows-for-other-items");
  return KINDS.includes(type) && !(on("drops-mcp-calls") && type === "mcpToolCall");
}

const statusOf = (item: Item): Status => STATUSES[item.status ?? ""] ?? "done";

export function namesOf(item: Item): string[] {
  const files = item.changes?.map(({ path }) => (on("short-tool-names") ? basename(path) : path));
  const script = item.commandActions?.[0]?.command;
  const command = script && on("short-tool-names") ? `Ran \`${script.slice(0, 30)}…\`` : item.command;
  return files ?? [command ?? item.query ?? item.tool ?? item.type];
}

function folded(output: string): string | undefined {
  if (on("hides-output")) return undefined;
  const lines = output.split("\n");
  return on("folds-output") && lines.length > 5 ? [`… ${lines.length - 4} more lines`, ...lines.slice(-4)].join("\n") : output;
}
