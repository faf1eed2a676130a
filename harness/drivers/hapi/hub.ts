// Starts hapi's hub and runner in a scratch home, and calls the REST API that its page calls.

import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, symlinkSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Session } from "./page.ts";

// The package's own launcher passes no signal on, so the binary is started directly.
const BINARY = join(import.meta.dirname, `node_modules/@twsxtd/hapi-${process.platform}-${process.arch}/bin/hapi`);
// hapi unpacks 175 MB of tools into each new home. The first case does that here, for all the others.
const TOOLS = join(import.meta.dirname, "node_modules/.cache/hapi-runtime");
const START_MS = 60_000;
const POLL_MS = 100;

export class Hub {
  /** The runner's id. The runner starts a process for each chat, and that starts codex. */
  machine = "";
  url = "";
  /** What the user logs in with. */
  readonly accessToken = randomUUID();
  private readonly home = scratchHome();
  private readonly processes: ChildProcess[] = [];
  private token = "";
  /** The ids of the chats of earlier cases. */
  private readonly forgotten = new Set<string>();

  async start(): Promise<void> {
    const port = await freePort();
    const { accessToken } = this;
    this.url = `http://127.0.0.1:${port}`;
    const env = {
      ...inherited(),
      HOME: this.home,
      HAPI_HOME: join(this.home, "hapi"),
      HAPI_LISTEN_HOST: "127.0.0.1",
      HAPI_LISTEN_PORT: String(port),
      HAPI_API_URL: this.url,
      CLI_API_TOKEN: accessToken,
      HAPI_IOS_PUSH: "off",
      HAPI_ANDROID_PUSH: "off",
      HAPI_DISABLE_VERSION_HANDOFF: "1",
      HAPI_RUNNER_WEBHOOK_TIMEOUT_MS: String(START_MS),
    };

    this.run(["hub", "--no-relay"], env);
    const signIn = () => this.post<{ token: string }>("/auth", { accessToken }).catch(() => undefined);
    const user = await waitFor(signIn, START_MS);
    if (!user) throw new Error("hapi's hub did not start");
    this.token = user.token;

    this.run(["runner", "start-sync"], env);
    const machine = await waitFor(() => this.readyMachine(), START_MS);
    if (!machine) throw new Error("hapi's runner did not start");
    this.machine = machine;
  }

  get<T>(path: string): Promise<T> {
    return this.call("GET", path);
  }

  post<T>(path: string, body: object = {}): Promise<T> {
    return this.call("POST", path, JSON.stringify(body));
  }

  /** The chats of this case. */
  async sessions(): Promise<(Session & { id: string })[]> {
    const { sessions } = await this.get<{ sessions: { id: string }[] }>("/sessions");
    const own = sessions.filter(({ id }) => !this.forgotten.has(id));
    return Promise.all(own.map(async ({ id }) => ({ ...(await this.get<{ session: Session }>(`/sessions/${id}`)).session, id })));
  }

  /** Kills each chat's process, and with it the connection to its codex. The hub and the runner stay. */
  async forgetChats(): Promise<void> {
    for (const { id, active, metadata } of await this.sessions()) {
      this.forgotten.add(id);
      try {
        if (active && metadata?.hostPid) process.kill(metadata.hostPid, "SIGKILL");
      } catch {
        // It has ended, and the hub has yet to notice.
      }
    }
  }

  stop(): void {
    for (const child of this.processes) child.kill("SIGKILL");
  }

  private run(args: string[], env: NodeJS.ProcessEnv): void {
    this.processes.push(spawn(BINARY, args, { env, cwd: this.home, stdio: ["ignore", "ignore", "inherit"] }));
  }

  private async readyMachine(): Promise<string | undefined> {
    const { machines } = await this.get<{ machines: { id: string }[] }>("/machines");
    if (machines.length === 0) return undefined;
    // The page asks this before it offers a new chat. It fails until the runner takes calls.
    const { id } = machines[0];
    return this.get(`/machines/${id}/agent-availability`).then(
      () => id,
      () => undefined,
    );
  }

  private async call<T>(method: string, path: string, body?: string): Promise<T> {
    const headers = { authorization: `Bearer ${this.token}`, "content-type": "application/json" };
    const response = await fetch(`${this.url}/api${path}`, { method, headers, body });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return (await response.json()) as T;
  }
}

/** Asks until there is an answer, or the time is up. */
export async function waitFor<T>(ask: () => Promise<T | undefined>, limitMs: number): Promise<T | undefined> {
  const deadline = Date.now() + limitMs;
  while (Date.now() < deadline) {
    const answer = await ask();
    if (answer) return answer;
    await sleep(POLL_MS);
  }
  return undefined;
}

/** It is inside the driver's own folder, which `check` removes even if it has killed the driver. */
function scratchHome(): string {
  const { CONFORM_SCRATCH } = process.env;
  if (!CONFORM_SCRATCH) throw new Error("CONFORM_SCRATCH is not set: run this driver with `codex-conform check --app`");
  const home = mkdtempSync(join(CONFORM_SCRATCH, "home-"));
  mkdirSync(TOOLS, { recursive: true });
  mkdirSync(join(home, "hapi"));
  symlinkSync(TOOLS, join(home, "hapi/runtime"));
  return home;
}

/** Only what leads to codex is passed on. Other variables could turn on a relay or a chat bot. */
function inherited(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => /^(PATH$|CODEX_|CONFORM_)/.test(name)));
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
