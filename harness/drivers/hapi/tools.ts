// The cards that hapi's page draws for tool calls.
import type { Entry, Message, Request, Session } from "./page.ts";

export interface Input {
  command?: string;
  changes?: Record<string, unknown>;
  plan?: string | { step: string; status: string }[];
  message?: string;
  questions?: { id: string; question: string; options?: { label: string }[] | null }[];
}

export interface ToolRow {
  status: string;
  text: string;
  output?: string;
}

interface Call {
  name: string;
  input: Input;
  result?: Extract<Entry, { type: "tool-call-result" }>;
}

/** The others are a plan, or belong to a sub-agent's card. */
const TOOLS = /^(CodexBash|CodexPatch|mcp__)/;

export function toolRows(session: Session, messages: Message[]): ToolRow[] {
  const requests = Object.entries(session.agentState?.completedRequests ?? {});
  const calls = [...callsOf(messages)].filter(([, { name }]) => TOOLS.test(name));
  return calls.map(([id, call]) => {
    const [, request] = requests.find(([key, { toolCallId }]) => (toolCallId ?? key) === id) ?? [];
    return { status: statusOf(call, request), text: textOf(call), output: call.result?.output?.stdout };
  });
}

/** The buttons stand on the card of the request's own call, if the chat has one. */
export function askOf(request: Request & { id: string }, messages: Message[]): string {
  return textOf(callsOf(messages).get(request.toolCallId ?? request.id) ?? { name: request.tool, input: request.arguments });
}

function callsOf(messages: Message[]): Map<string, Call> {
  const calls = new Map<string, Call>();
  for (const { data } of messages.map((message) => message.content.content)) {
    if (data?.type === "tool-call") calls.set(data.callId, { ...calls.get(data.callId), name: data.name, input: data.input });
    if (data?.type === "tool-call-result") Object.assign(calls.get(data.callId) ?? {}, { result: data });
  }
  return calls;
}

/** A card spins until its result has come. Beside a tick, it says so if the user has refused it. */
function statusOf({ result }: Call, request?: Request): string {
  if (!result) return "running";
  if (request?.status === "denied" || request?.status === "canceled") return "declined";
  return result.is_error ? "failed" : "done";
}

/** With what a click on the card shows. */
function textOf({ name, input }: Call): string {
  return input.command ?? (input.changes ? Object.keys(input.changes).join(" ") : `${name} ${JSON.stringify(input)}`);
}
