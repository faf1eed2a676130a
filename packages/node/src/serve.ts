import { createInterface } from "node:readline";

export interface Hello {
  can: readonly string[];
  lagMs?: number;
  probe?: boolean;
  parallel?: boolean;
  closes?: boolean;
}

/** Answers each command of `check` until its stdin ends. `carryOut` returns what a `done` has beyond an id. */
export async function serve<Command>(hello: Hello, carryOut: (command: Command) => Promise<object>): Promise<void> {
  const say = (line: object): unknown => process.stdout.write(JSON.stringify(line) + "\n");
  say({ conform: "hello", version: 1, ...hello });
  for await (const line of createInterface({ input: process.stdin })) {
    const command = JSON.parse(line) as Command & { id: number };
    try {
      say({ conform: "done", id: command.id, ...(await carryOut(command)) });
    } catch (error) {
      console.error(error);
      say({ conform: "done", id: command.id, error: String(error) });
    }
  }
}

/** For what is started after a `reset`, and reads the variable. */
export function setDeadline(deadlineMs: number | null): void {
  if (deadlineMs === null) delete process.env.CONFORM_DEADLINE_MS;
  else process.env.CONFORM_DEADLINE_MS = String(deadlineMs);
}
