import { createInterface } from "node:readline";
import { setImmediate } from "node:timers/promises";

/** How a turn ended. `error` means that your client raised one. */
export type Outcome = "completed" | "failed" | "interrupted" | "error";

export interface Message {
  /** Only `user` and `agent` are judged. */
  role: string;
  text: string;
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
}

const CAPABILITIES = ["messages", "children", "tokens", "streaming", "chats", "socket", "shared", "deadline", "rendered"] as const;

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
} as const;

type Name = keyof typeof ACTIONS;
type Command = { id: number; do: Name | "look" } & Record<"chat" | "text" | "thread", string> & { with: "accept" | "decline" };

/** Makes this process the driver of `app`, for `check --app` and `fuzz --app`. It exits when the case is over. */
export async function serveApp(app: App): Promise<never> {
  const stray = [...(app.can ?? [])].find((word) => !CAPABILITIES.includes(word));
  if (stray) throw new TypeError(`\`can\` has "${stray}", and must be a list of: ${CAPABILITIES.join(", ")}`);
  const say = (line: object): unknown => process.stdout.write(JSON.stringify(line) + "\n");
  const methods = (Object.keys(ACTIONS) as Name[]).filter((name) => name !== "send" && app[name]);
  const can = [...methods.map((name) => (name === "answer" ? "cards" : name)), ...(app.can ?? [])];
  say({ conform: "hello", version: 1, can, lagMs: app.lagMs, probe: app.probe });

  for await (const line of createInterface({ input: process.stdin })) {
    const command = JSON.parse(line) as Command;
    try {
      const view = command.do === "look" ? await app.look(command.chat) : await begin(app, command.do, command);
      say({ conform: "done", id: command.id, view, as: app.answersAs?.[command.with] });
    } catch (error) {
      console.error(error);
      say({ conform: "done", id: command.id, error: String(error) });
    }
  }
  await app.close?.();
  process.exit();
}

/** It fails only if the action cannot begin. A later error is the app's to show, and is logged. */
async function begin(app: App, name: Name, command: Command): Promise<undefined> {
  const action = Promise.resolve(Reflect.apply(app[name]!, app, ACTIONS[name].map((member) => command[member])));
  await Promise.race([action, setImmediate()]);
  action.catch(console.error);
}
