// The parts of codex's frames that this app reads.

export type Id = number | string;

export interface Item {
  type: string;
  id: string;
  text?: string;
  phase?: string | null;
  content?: { text?: string }[];
  status?: string;
  tool?: string;
  receiverThreadIds?: string[];
  agentThreadId?: string;
  command?: string;
  commandActions?: { command: string }[];
  processId?: string | null;
  aggregatedOutput?: string | null;
  changes?: { path: string }[];
  query?: string;
  review?: string;
}

export interface Failure {
  message: string;
  codexErrorInfo?: unknown;
}

export interface Turn {
  id: string;
  status: string;
  items: Item[];
  error?: Failure | null;
}

export interface Params {
  threadId?: string;
  turnId?: string;
  itemId?: string;
  turn?: Turn;
  item?: Item;
  delta?: string;
  error?: Failure;
  willRetry?: boolean;
  status?: { type: string };
  requestId?: Id;
  startedAtMs?: number;
  completedAtMs?: number;
  tokenUsage?: Record<"total" | "last", { totalTokens: number; inputTokens: number }>;
  rateLimits?: { primary?: unknown };
  permissions?: object;
  command?: string;
  message?: string;
  plan?: { step: string; status: string }[];
  questions?: { id: string; question: string; options?: { label: string }[] | null }[];
  availableDecisions?: unknown[];
  proposedExecpolicyAmendment?: string[] | null;
}

export interface Result {
  thread?: { id: string; turns: Turn[]; historyMode?: string };
  turn?: Turn;
  data?: Turn[];
  nextCursor?: string | null;
  approvalPolicy?: unknown;
}

export interface Frame {
  id?: Id;
  method?: string;
  params?: Params;
  result?: Result;
  error?: { code: number; message: string };
}
