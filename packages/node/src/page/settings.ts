import type { Page } from "playwright-core";
import type { View } from "../app.ts";

/** What the user does: a selector to click, or any code. A list is done in order. */
export type Steps = Step | readonly Step[];
type Step = string | ((page: Page, start: Start) => unknown);

/** A copy of the app that no other case is using. */
export interface Start {
  /** With its port filled in. Empty if the settings have none. */
  url: string;
  /** An empty folder, which the app has for `HOME`. */
  home: string;
  /** All that the app must be started with. It leads to the codex of the case. */
  env: Record<string, string>;
  /** Opens an empty tab, with no cookies. */
  newPage(): Promise<Page>;
}

/** Playwright's selectors: CSS, `button:has-text("Allow")` and the like. Only what is visible counts. */
export interface Selectors {
  /** The box that a prompt is typed in. */
  input: string;
  /** The button that sends it, if Enter does not. */
  send?: string;
  /** The button that stops a turn. The chat is busy while it can be pressed. */
  stop?: string;
  /** A spinner, if that and not `stop` tells when the chat is busy. */
  busy?: string;
  /** Each message of the user, in the transcript. */
  user: string;
  /** Each message of the agent. */
  agent: string;
  /** What stands inside those and is no message, such as the box of a sub-agent. */
  ignore?: string;
  /** Each request for approval. Leave it out if the app accepts them all by itself. */
  card?: string;
  /** The button in a card that says yes, for this once. */
  accept?: string;
  /** The one that says no. */
  decline?: string;
  /** In a card that asks a question, an option to click before `accept`. A radio button needs none. */
  option?: string;
}

/** In `command`, `url`, `env` and `files`, `{port}` is a free port, `{port2}` another, and `{home}` the app's home. */
export interface PageSettings extends Selectors {
  /** Starts the app, in a shell. Several run side by side. */
  command?: string | readonly string[];
  /** Where the app then is, or a pattern for the address that it prints. With a fixed port, the cases run one after another. */
  url?: string | RegExp;
  env?: Record<string, string | undefined>;
  /** Texts to put in the home first, by their paths in it. */
  files?: Record<string, string>;
  /** Opens the app in another way than by going to `url`: to log in, or to start Electron. */
  page?(start: Start): Page | Promise<Page>;
  /**
   * Has the app end its codex and forget every chat. It then stays up for the next case, which gets a new page.
   * Without this, `command` is started again in an empty home.
   */
  reset?(start: Start): unknown;
  /** The path or name of a Chromium, Chrome or Edge. By default it is `$CONFORM_BROWSER`, or one on `PATH`. */
  browser?: string;
  /** Leads from the first page to an empty chat that asks for approvals. */
  newChat?: Steps;
  /** Gets back to the chat after codex has died. `[]` if the user need do nothing. */
  reconnect?: Steps;
  /** Loads the chat again while codex is well. */
  reload?: Steps;
  compact?: Steps;
  undo?: Steps;
  /** Opens a thread that exists already, by codex's id. */
  open?(page: Page, thread: string, start: Start): unknown;
  /** What becomes of a message that is sent during a turn. */
  duringTurn?: "steer" | "queue";
  /** More words for the hello. `asks` takes the text of each card, and the other members come from `look`. */
  can?: readonly (typeof CAPABILITIES)[number][];
  /** More members of the view. */
  look?(page: Page): Partial<View> | Promise<Partial<View>>;
  /** How long after reading a frame the app has drawn it. By default it is 300 ms. */
  lagMs?: number;
  /** If the only button that says yes does so for the whole session. */
  acceptsForSession?: boolean;
}

const CAPABILITIES = ["streaming", "asks", "shared", "socket", "deadline", "children", "tokens", "tools", "error", "steps"] as const;
export const SELECTORS = ["input", "send", "stop", "busy", "user", "agent", "ignore", "card", "accept", "decline", "option"] as const;
export const STEPS = ["reconnect", "reload", "compact", "undo"] as const;
const OTHERS = ["command", "url", "env", "files", "page", "reset", "browser", "newChat", "open", "duringTurn", "can", "look", "lagMs", "acceptsForSession"];

/** The settings do not fit the app, or may not. That is never held against the app. */
export class Doubt extends Error {}

/** A driver in JavaScript has no types to tell of these. */
export function validate(settings: PageSettings): void {
  const known: readonly string[] = [...SELECTORS, ...STEPS, ...OTHERS];
  const unknown = Object.keys(settings).find((name) => !known.includes(name));
  if (unknown) throw new Doubt(`there is no setting \`${unknown}\`; there are: ${known.join(", ")}`);

  const hasCards = Boolean(settings.card ?? settings.accept ?? settings.decline);
  const needed = ["input", "user", "agent", settings.busy ? "busy" : "stop", ...(hasCards ? (["card", "accept", "decline"] as const) : [])] as const;
  const missing = needed.find((name) => !settings[name]);
  if (missing) throw new Doubt(`the setting \`${missing}\` is missing`);
  const odd = SELECTORS.find((name) => settings[name] !== undefined && typeof settings[name] !== "string");
  if (odd) throw new Doubt(`\`${odd}\` must be a selector, as a string`);
  if (!settings.page && !(settings.command && settings.url)) throw new Doubt("the settings need `command` and `url`, or else `page`");
  if (![undefined, "steer", "queue"].includes(settings.duringTurn)) throw new Doubt('`duringTurn` must be "steer" or "queue"');
  const stray = [...(settings.can ?? [])].find((word) => !CAPABILITIES.includes(word));
  if (stray) throw new Doubt(`\`can\` has "${stray}", and must be a list of: ${CAPABILITIES.join(", ")}`);
}
