// The ways to reach codex: a child's stdio, a child that listens, or a server that is there already.

import { spawn } from "node:child_process";
import { StringDecoder } from "node:string_decoder";
import { on } from "./switches.ts";

const BIN = process.env.CODEX_BIN ?? "codex";

export interface Server {
  opened: Promise<unknown>;
  write(text: string): void;
  end(): void;
}

type Hear = (line: string) => void;

export function reach(hear: Hear, closed: () => void): Server {
  if (on("socket")) return onSocket(Promise.resolve(process.env.CODEX_URL ?? ""), hear, closed);
  return on("listens") || on("closes-only-stdin") ? listening(hear, closed) : onStdio(hear, closed);
}

function onSocket(url: Promise<string>, hear: Hear, closed: () => void): Server {
  let socket: WebSocket | undefined;
  const opened = url.then((url) => {
    const own = (socket = new WebSocket(url));
    own.onmessage = (event) => hear(String(event.data));
    own.onclose = closed;
    return new Promise((resolve, reject) => ([own.onopen, own.onerror] = [resolve, reject]));
  });
  return { opened, write: (text) => socket?.send(text), end: () => socket?.close() };
}

/** Such a server does not end with its stdin. */
function listening(hear: Hear, closed: () => void): Server {
  const codex = spawn(BIN, ["app-server", "--listen", "ws://127.0.0.1:0"]);
  const url = new Promise<string>((resolve, reject) => {
    codex.stderr.on("data", (bytes: Buffer) => /ws:\/\/\S+/.exec(bytes.toString())?.forEach((found) => resolve(found)));
    codex.on("exit", reject);
  });
  const stop = (): void => void (on("closes-only-stdin") ? codex.stdin.end() : codex.kill());
  const socket = onSocket(url, hear, () => [stop(), closed()]);
  url.catch(closed);
  return { ...socket, end: () => [socket.end(), stop()] };
}

function onStdio(hear: Hear, closed: () => void): Server {
  const codex = on("leaves-server") ? spawn("sh", ["-c", `(cat; sleep 60) | "$0" app-server`, BIN]) : spawn(BIN, ["app-server"]);
  if (!on("stderr-undrained")) codex.stderr.resume();
  const decoder = new StringDecoder();
  let rest = "";
  let backlog = 0;
  codex.stdout.on("data", (bytes: Buffer) => {
    const lines = (on("decodes-each-read") ? bytes.toString() : decoder.write(bytes)).split(on("splits-at-u2028") ? /[\n\u2028]/ : "\n");
    lines[0] = (on("one-frame-a-read") ? "" : rest) + lines[0];
    rest = lines.pop() ?? "";
    lines.filter(() => !on("bounded-queue") || backlog++ < 1000).forEach(hear);
  });
  // Unlike the exit, this comes after the last byte.
  codex.stdout.on("close", closed);
  codex.on("error", closed);
  codex.stdin.on("error", () => undefined);
  return { opened: Promise.resolve(), write: (text) => codex.stdin.write(`${text}\n`), end: () => codex.stdin.end() };
}
