// The loop of a real app's driver: it says hello, and answers each command until stdin ends.

import { createInterface } from "node:readline";

export type Command = Record<"do" | "chat" | "text" | "with" | "thread" | "into", string> & { id: number };

/** Each returns what its `done` has beyond an id. */
export type Actions = Record<string, (command: Command) => Promise<object | void> | object | void>;

const say = (line: object): void => console.log(JSON.stringify(line));

export async function serve(hello: object, actions: Actions): Promise<void> {
  say({ conform: "hello", version: 1, ...hello });
  for await (const line of createInterface({ input: process.stdin })) {
    const command = JSON.parse(line) as Command;
    try {
      say({ conform: "done", id: command.id, ...(await actions[command.do](command)) });
    } catch (error) {
      say({ conform: "done", id: command.id, error: String(error) });
    }
  }
}
