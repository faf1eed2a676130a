// What hapi's page shows, given what its hub holds. The page has no outcome, no streamed text and no total of tokens.
import { type Input, type ToolRow, askOf, toolRows } from "./tools.ts";

export interface Session {
  active: boolean;
  thinking: boolean;
  metadata: { hostPid?: number; codexSessionId?: string; lifecycleState?: string } | null;
  agentState: { requests?: Record<string, Request>; completedRequests?: Record<string, Request>; steeringActive?: boolean } | null;
}

export interface Message {
  id: string;
  localId: string | null;
  /** Null while a user's message waits in the queue. */
  invokedAt?: number | null;
  content: { role: string; content: { text?: string; data?: Entry } };
}

export interface Request {
  tool: string;
  toolCallId?: string;
  status?: string;
  arguments: Input;
}

export type Entry =
  | { type: "message"; id?: string; message: string }
  | { type: "tool-call"; callId: string; name: string; input: Input }
  | { type: "tool-call-result"; callId: string; is_error?: boolean; output?: { stdout?: string } | null }
  | { type: "agent-run-update"; agentId: string; status: string; summary?: string | null }
  | { type: "agent-run-trace"; agentId: string; message: Entry };

export interface View {
  busy: boolean;
  messages: Row[];
  cards: number;
  asks: string[];
  tools: ToolRow[];
  error?: string;
  steps?: { text: string; done: boolean }[];
  children: Child[];
}

interface Row {
  role: string;
  text: string;
}

interface Child {
  busy: boolean;
  text: string;
}

export function view(session: Session, messages: Message[]): View {
  const children = childrenOf(messages);
  return {
    // The stop button also stands while only a sub-agent runs.
    busy: session.thinking || children.some((child) => child.busy),
    messages: [...transcript(messages), ...queue(messages)],
    cards: cards(session).length,
    asks: cards(session).map((card) => askOf(card, messages)),
    tools: toolRows(session, messages),
    children,
    ...latestTurn(messages),
  };
}

/** An error and a plan are rows of the transcript. Those that count stand after the latest prompt, and an error after the latest reply too. */
function latestTurn(messages: Message[]): Pick<View, "error" | "steps"> {
  const start = messages.findLastIndex((message) => message.content.role === "user" && !isQueued(message));
  const entries = messages.slice(start + 1).flatMap((message) => message.content.content.data ?? []);
  const said = entries.findLast((entry) => entry.type === "message");
  const plan = entries.filter((entry) => entry.type === "tool-call").findLast(({ name }) => name === "update_plan")?.input.plan;
  return {
    error: said?.message.startsWith("Codex error: ") ? said.message : undefined,
    steps: Array.isArray(plan) ? plan.map(({ step, status }) => ({ text: step, done: status === "completed" })) : [],
  };
}

/** The open requests, oldest first. The page has one card for each tool call, and disables them in a chat that is not active. */
export function cards(session: Session): (Request & { id: string })[] {
  if (!session.active) return [];
  const byCall = new Map<string, Request & { id: string }>();
  for (const [id, request] of Object.entries(session.agentState?.requests ?? {})) {
    if (session.agentState?.completedRequests?.[id]) continue;
    byCall.set(request.toolCallId ?? id, { ...request, id });
  }
  return [...byCall.values()];
}

function isQueued(message: Message): boolean {
  return message.content.role === "user" && message.invokedAt === null;
}

/** A later message with the same id takes the place of the earlier one. */
function transcript(messages: Message[]): Row[] {
  const rows = new Map<string, Row>();
  for (const message of messages) {
    if (isQueued(message)) continue;
    const { text, data } = message.content.content;
    if (message.content.role === "user") {
      rows.set(message.id, { role: "user", text: text ?? "" });
    } else if (data?.type === "message") {
      // hapi's own notices have no id, and are not drawn as the agent's.
      rows.set(data.id ?? message.id, { role: data.id ? "agent" : "notice", text: data.message });
    } else if (data?.type === "tool-call" && data.name === "ExitPlanMode") {
      rows.set(data.callId, { role: "plan", text: data.input.plan as string });
    }
  }
  return [...rows.values()];
}

/** Queued input stands in a bar under the transcript. */
function queue(messages: Message[]): Row[] {
  return messages.filter(isQueued).map((message) => ({ role: "user", text: message.content.content.text ?? "" }));
}

/** Each sub-agent has a card, which opens to show its messages. */
function childrenOf(messages: Message[]): Child[] {
  const children = new Map<string, Child>();
  for (const message of messages) {
    const { data } = message.content.content;
    if (data?.type !== "agent-run-update" && data?.type !== "agent-run-trace") continue;
    const child = children.get(data.agentId) ?? { busy: true, text: "" };
    children.set(data.agentId, child);
    if (data.type === "agent-run-update") {
      child.busy = data.status === "running";
      child.text ||= data.summary ?? "";
    } else if (data.message.type === "message") {
      child.text += `\n${data.message.message}`;
    }
  }
  return [...children.values()];
}
