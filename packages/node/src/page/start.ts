// Starts the user's app: in a home of its own, on a port of its own.

import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer, type Server } from "node:net";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import type { Tabs } from "./browser.ts";
import { Doubt, type PageSettings, type Start } from "./settings.ts";

const PORT = /\{port\d*\}/g;
const POLL_MS = 100;
/** Of the end of what the app has printed. */
const KEPT_CHARS = 100_000;
const SHOWN_CHARS = 1500;

export class AppProcess {
  readonly #settings: PageSettings;
  readonly #children: ChildProcess[] = [];
  readonly #locks: Server[] = [];
  #home?: string;
  #output = "";
  #failure?: string;

  constructor(settings: PageSettings) {
    this.#settings = settings;
  }

  /** Whether two copies can run at once. */
  static hasOwnPort({ url, command, env }: PageSettings): boolean {
    return url === undefined || JSON.stringify(typeof url === "string" ? url : [command, env]).includes("{port");
  }

  /** The end of what it has printed. */
  get output(): string {
    return this.#output.trim() ? `\nThe app has printed:\n${stripVTControlCharacters(this.#output).slice(-SHOWN_CHARS).trim().replace(/^/gm, "  ")}` : "";
  }

  /** It returns once the app answers at its address. */
  async start(scratch: string, tabs: Tabs): Promise<Start> {
    const { command = [], url = "", env = {}, files = {} } = this.#settings;
    const home = (this.#home = join(scratch, "user"));
    const places = new Map([["{home}", home]]);
    for (const name of new Set(JSON.stringify([command, url, env, files, "{port}"]).match(PORT))) places.set(name, String(await reservePort(this.#locks)));
    const fill = (text: string): string => text.replace(/\{\w+\}/g, (name) => places.get(name) ?? name);

    mkdirSync(home, { recursive: true });
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(home, path)), { recursive: true });
      writeFileSync(join(home, path), fill(text));
    }
    const start: Start = { url: typeof url === "string" ? fill(url) : "", home, env: environment({ PORT: "{port}", ...env }, home, fill), newPage: () => tabs.open() };
    if (start.url && !URL.canParse(start.url)) throw new Doubt(`\`url\` is ${JSON.stringify(url)}, and must be like http://127.0.0.1:{port}`);
    const commands = [command].flat();
    // That copy would be on the user's own codex and account.
    if (commands.length > 0 && start.url && (await listens(start.url))) throw new Doubt(`something listens at ${start.url} already; stop it, or put {port} in \`url\``);
    for (const line of commands) this.#run(fill(line), start.env);
    while (commands.length > 0 && url && !(start.url && (await answers(start.url)))) {
      if (url instanceof RegExp) start.url = url.exec(stripVTControlCharacters(this.#output))?.[0] ?? start.url;
      if (this.#failure) throw new Doubt(`${this.#failure}, and nothing answers at ${start.url || String(url)}${this.output}`);
      await sleep(POLL_MS);
    }
    return start;
  }

  /** `check` ends whatever these have started. */
  stop(): void {
    for (const child of this.#children) signal(child, "SIGTERM");
  }

  /** Ends it with what it has started, and removes its home, so that the next start is like the first. */
  async remove(): Promise<void> {
    const running = this.#children.filter(({ exitCode, signalCode }) => exitCode === null && signalCode === null);
    const exits = running.map((child) => once(child, "exit"));
    for (const child of this.#children) signal(child, "SIGKILL");
    await Promise.all(exits);
    for (const lock of this.#locks) lock.close();
    if (this.#home) rmSync(this.#home, { recursive: true, force: true, maxRetries: 3 });
  }

  #run(line: string, env: Start["env"]): void {
    // Its stdin stays open, since some development servers end with that.
    const child = spawn(line, { shell: true, env, detached: process.platform !== "win32" });
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string) => {
        this.#output = (this.#output + text).slice(-KEPT_CHARS);
        process.stderr.write(text);
      });
    }
    child.on("error", (error) => (this.#failure = `\`command\` cannot start: ${error.message}`));
    // With 0, it may have left a server behind.
    child.on("close", (code, signal) => code === 0 || (this.#failure = `\`command\` has ended (${signal ?? `exit code ${code}`})`));
    this.#children.push(child);
  }
}

/** To a shell and all that it has started. */
function signal({ pid }: ChildProcess, name: NodeJS.Signals): void {
  if (pid === undefined) return;
  try {
    if (process.platform === "win32") spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"]);
    else process.kill(-pid, name);
  } catch {
    // They have all ended.
  }
}

/** The app then reads and writes none of its user's own chats and settings. */
function environment(own: NonNullable<PageSettings["env"]>, home: string, fill: (text: string) => string): Start["env"] {
  const folders = { HOME: home, USERPROFILE: home, APPDATA: join(home, "AppData", "Roaming"), LOCALAPPDATA: join(home, "AppData", "Local") };
  const inherited = Object.entries(process.env).filter(([name]) => !/^XDG_\w+_HOME$/.test(name));
  const filled = Object.entries(own).map(([name, value]) => [name, value && fill(value)]);
  const all = { ...Object.fromEntries(inherited), ...folders, CODEX_PATH: process.env.CODEX_BIN, BROWSER: "none", ...Object.fromEntries(filled) };
  return Object.fromEntries(Object.entries(all).filter((entry): entry is [string, string] => typeof entry[1] === "string"));
}

/**
 * Another case could take a port that is merely free, before the app does. So each case holds a second port for as long
 * as it runs, which stands for the first. Both are below those that a system hands out.
 */
async function reservePort(locks: Server[]): Promise<number> {
  for (;;) {
    const port = 20_000 + 10 * randomInt(1000);
    const lock = await listen(port - 10_000);
    const trial = lock && (await listen(port));
    if (trial) {
      locks.push(lock);
      return once(trial.close(), "close").then(() => port);
    }
    lock?.close();
  }
}

async function listen(port: number): Promise<Server | undefined> {
  const server = createServer().unref().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
    return server;
  } catch (error) {
    if (["EADDRINUSE", "EACCES"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

async function listens(url: string): Promise<boolean> {
  const { hostname, port, protocol } = new URL(url);
  const socket = connect(Number(port || (protocol === "https:" ? 443 : 80)), hostname.replace(/^\[|\]$/g, ""));
  return once(socket, "connect").then(() => true, () => false).finally(() => socket.destroy());
}

/** A proxy in front of the app listens before the app does. A certificate of its own is the browser's to take. */
async function answers(url: string): Promise<boolean> {
  if (url.startsWith("https:")) return listens(url);
  return fetch(url, { redirect: "manual" }).then(({ status }) => status < 500, () => false);
}
