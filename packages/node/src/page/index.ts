// The page driver. `open-app` has `start` run the app, and `user` acts in its page, which `screen` reads through `dom`.
// `doubts` keeps a wrong selector from being taken for a bug.

import { serve } from "../serve.ts";
import type { Due } from "./doubts.ts";
import { OpenApp } from "./open-app.ts";
import { Doubt, type PageSettings, STEPS, validate } from "./settings.ts";
import { AppProcess } from "./start.ts";
import type { User } from "./user.ts";

export type { PageSettings, Selectors, Start, Steps } from "./settings.ts";

type Command = { waitMs: number } & (
  | { do: "look" | "interrupt" | (typeof STEPS)[number] }
  | { do: "send" | "steer" | "queue"; text: string }
  | { do: "answer"; with: "accept" | "decline" }
  | { do: "open"; thread: string }
  | { do: "reset"; deadlineMs: number | null }
  | { do: "inspect"; for: "sample" | "failure"; due: Due }
);

const LAG_MS = 300;
/** Of the time that `check` waits for a reply, so much goes to waiting for the page. */
const SHARE = 0.7;

/** Makes this process the driver of a web page, for `check --app` and `fuzz --app`. It exits at the end of its stdin. */
export async function servePage(settings: PageSettings): Promise<never> {
  const scratch = process.env.CONFORM_SCRATCH;
  if (!scratch) throw new Error("this is a driver; run it with: codex-conform check --app -- node FILE");
  const app = new OpenApp(settings, scratch);
  const hello = { can: capabilities(settings), lagMs: settings.lagMs ?? LAG_MS, parallel: AppProcess.hasOwnPort(settings), closes: false };
  await serve(hello, async (command: Command) => {
    const waitMs = command.waitMs * SHARE;
    const deadline = Date.now() + waitMs;
    try {
      if (command.do === "reset") return await app.reset(command.deadlineMs).then(() => ({}));
      return await carryOut(await app.user(waitMs), settings, command, deadline);
    } catch (error) {
      if (error instanceof Doubt) return { doubt: error.message };
      throw error;
    }
  });
  app.stop();
  process.exit();
}

function capabilities(settings: PageSettings): string[] {
  // What `page` has started by itself, only `reset` can end.
  const reset = settings.reset ?? settings.command;
  const own = { reset, interrupt: settings.stop, cards: settings.card, open: settings.open, steer: settings.duringTurn === "steer", queue: settings.duringTurn === "queue" };
  const words = ["inspect", "messages", "rendered", ...Object.keys(own).filter((word) => own[word as keyof typeof own]), ...STEPS.filter((name) => settings[name])];
  try {
    validate(settings);
    return [...words, ...(settings.can ?? [])];
  } catch {
    // The first command tells of it.
    return words;
  }
}

async function carryOut(user: User, settings: PageSettings, command: Exclude<Command, { do: "reset" }>, deadline: number): Promise<object> {
  switch (command.do) {
    case "look":
      return { view: await user.look() };
    case "inspect":
      return command.for === "sample" ? { doubt: await user.checkSettings(command.due, deadline) } : user.inspect(command.due, deadline);
    case "answer":
      await user.answer(command.with, deadline);
      // A selector does not say whether its button also stops the turn.
      return { as: command.with === "decline" ? "cancel" : settings.acceptsForSession ? "acceptForSession" : undefined };
    case "send":
    case "steer":
    case "queue":
      await user.send(command.text, deadline);
      return {};
    case "interrupt":
      await user.stop(deadline);
      return {};
    case "open":
      await user.open(command.thread, deadline);
      return {};
    default:
      await user.takeSteps(command.do, settings[command.do] ?? [], deadline);
      return {};
  }
}
