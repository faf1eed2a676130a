import { setImmediate } from "node:timers/promises";
import { serve, setDeadline } from "./serve.ts";

/** How a turn ended. `error` means that your client raised one. */
export type Outcome = "completed" | "failed" | "interrupted" | "error";

export interface Message {
  /** Only `user` and `agent` are judged. */
  role: string;
  text: string;
}

/** The row of a command, a file change, a search or a tool call. */
export interface Tool {
  status: "running" | "done" | "failed" | "declined" | "stopped";
  /** It names the command, the tool, the query or each file. */
  text: string;
  /** Leave it out while your screen hides it. */
  output?: string | null;
}

export interface Step {
  text: string;
  done: boolean;
}

/** What the user of one chat sees. */
export interface View {
  /** A turn is under way, or waits on a card. From `send` until the turn starts, it may be either. */
  busy: boolean;
  /** That of the latest turn, or null before the first has ended. Leave it out if your screen does not show it. */
  outcome?: Outcome | null;
  /** The latest turn's answer. An app that has `messages` may leave it out. */
  reply?: string | null;
  /** The transcript, in order. Add `messages` to `can`. */
  messages?: readonly Message[];
  /** How many requests the user could answer now. It goes with `answer`. */
  cards?: number;
  /** Each sub-agent, with its latest message. Add `children` to `can`. */
  children?: readonly { busy: boolean; text?: string | null }[];
  /** The thread's latest total. Add `tokens` to `can`. */
  tokens?: number | null;
  /** The chat's own, in order. Add `tools` to `can`. */
  tools?: readonly Tool[];
  /** The text of each card that `cards` counts. Add `asks` to `can`. */
  asks?: readonly string[];
  /** Why the latest turn failed, or null. Add `error` to `can`. */
  error?: string | null;
  /** The latest turn's plan. Add `steps` to `can`. */
  steps?: readonly Step[];
}

const CAPABILITIES = ["messages", "children", "tokens", "tools", "asks", "error", "steps", "streaming", "chats", "socket", "shared", "deadline", "rendered"] as const;

/** What no method shows. */
export type Capability = (typeof CAPABILITIES)[number];

/**
 * An app with no screen. The first use of a chat's name makes a new chat. Each optional method unlocks more cases.
 * An action may be async, and is not waited for: `check` holds codex's answers back while it looks.
 */
export interface App {
  can?: readonly Capability[];
  /** How long after reading a frame the app shows it, if that is over 50 ms. */
  lagMs?: number;
  /** False if the app would show a request that it does not know to its user. `check` then sends none of its own. */
  probe?: boolean;
  /** What the app's only button for a decision says, if that is more than the decision. */
  answersAs?: { accept?: "acceptForSession"; decline?: "cancel" };
  send(chat: string, text: string): unknown;
  look(chat: string): View | Promise<View>;
  /** Answers the oldest card. Without this, the app accepts each approval by itself. */
  answer?(chat: string, decision: "accept" | "decline"): unknown;
  interrupt?(chat: string): unknown;
  /** The server has died or the connection has dropped, and the user gets back to every chat. */
  reconnect?(): unknown;
  steer?(chat: string, text: string): unknown;
  compact?(chat: string): unknown;
  /** Opens a thread that exists already, by codex's id. */
  open?(chat: string, thread: string): unknown;
  /** Reloads the chat while its server is well. */
  reload?(chat: string): unknown;
  /** Codex's ids for the threads in the list of chats. This one is waited for. */
  list?(): readonly string[] | Promise<readonly string[]>;
  archive?(chat: string): unknown;
  /** `into` is the name of the new chat. */
  fork?(chat: string, into: string): unknown;
  /** Takes back the latest turn. */
  undo?(chat: string): unknown;
  review?(chat: string, instructions: string): unknown;
  /** Sends a message during a turn, to be run after it. */
  queue?(chat: string, text: string): unknown;
  /**
   * Ends the app's servers and forgets every chat, so that this process can have the next case too. It is waited for.
   * `deadlineMs` is that case's `CONFORM_DEADLINE_MS`, and the variable has been set to it.
   */
  reset?(deadlineMs: number | null): unknown;
  /** The user closes the app. This one is waited for. */
  close?(): unknown;
}

/** The members of each command that are its method's arguments. */
const ACTIONS = {
  send: ["chat", "text"],
  answer: ["chat", "with"],
  interrupt: ["chat"],
  reconnect: [],
  steer: ["chat", "text"],
  compact: ["chat"],
  open: ["chat", "thread"],
  reload: ["chat"],
  list: [],
  archive: ["chat"],
  fork: ["chat", "into"],
  undo: ["chat"],
  review: ["chat", "text"],
  queue: ["chat", "text"],
  reset: [],
} as const;

type Name = keyof typeof ACTIONS;
type Command = { do: Name | "look" } & Record<"chat" | "text" | "thread" | "into", string> & { with: "accept" | "decline"; deadlineMs: number | null };

/** Makes this process the driver of `app`, for `check --app` and `fuzz --app`. It exits at the end of its stdin. */
export async function serveApp(app: App): Promise<never> {
  const stray = [...(app.can ?? [])].find((word) => !CAPABILITIES.includes(word));
  if (stray) throw new TypeError(`\`can\` has "${stray}", and must be a list of: ${CAPABILITIES.join(", ")}`);
  const methods = (Object.keys(ACTIONS) as Name[]).filter((name) => name !== "send" && typeof app[name] === "function");
  const can = [...methods.map((name) => (name === "answer" ? "cards" : name)), ...(app.can ?? [])];
  await serve({ can, lagMs: app.lagMs, probe: app.probe }, (command: Command) => carryOut(app, command));
  await app.close?.();
  process.exit();
}

/** Returns what its `done` has beyond an id. */
async function carryOut(app: App, command: Command): Promise<object> {
  if (command.do === "look") return { view: await app.look(command.chat) };
  if (command.do === "list") return { threads: await app.list?.() };
  if (command.do === "reset") {
    setDeadline(command.deadlineMs);
    await app.reset?.(command.deadlineMs);
    return {};
  }
  await begin(app, command.do, command);
  return { as: app.answersAs?.[command.with] };
}

/** It fails only if the action cannot begin. A later error is the app's to show, and is logged. */
async function begin(app: App, name: Name, command: Command): Promise<void> {
  const action = Promise.resolve(Reflect.apply(app[name]!, app, ACTIONS[name].map((member) => command[member])));
  await Promise.race([action, setImmediate()]);
  action.catch(console.error);
}
