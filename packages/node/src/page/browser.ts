// Finds Playwright and a browser, and opens a tab.

import { existsSync, mkdirSync } from "node:fs";
import nodeModule from "node:module";
import { delimiter, join } from "node:path";
import type { Browser, BrowserType, Page } from "playwright-core";
import { Doubt } from "./settings.ts";

/** The first two start in half the time. */
const NAMES = ["chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser", "google-chrome-stable", "google-chrome", "chrome", "microsoft-edge", "msedge"];
/** Playwright knows where these are installed on macOS and Windows. */
const CHANNELS = ["chrome", "msedge"];

/** One browser for all the cases of this process. It starts with the first tab. */
export class Tabs {
  readonly #setting?: string;
  readonly #scratch: string;
  #browser?: Promise<Browser>;

  constructor(setting: string | undefined, scratch: string) {
    this.#setting = setting ?? process.env.CONFORM_BROWSER;
    this.#scratch = scratch;
  }

  /** It shares no cookies and no storage with any other. */
  async open(): Promise<Page> {
    const browser = await (this.#browser ??= this.#start());
    const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, locale: "en-US", reducedMotion: "reduce", ignoreHTTPSErrors: true, serviceWorkers: "block" });
    await context.addInitScript(endAnimations);
    return context.newPage();
  }

  async closeAll(): Promise<void> {
    const browser = await this.#browser;
    await Promise.all(browser?.contexts().map((context) => context.close()) ?? []);
  }

  async #start(): Promise<Browser> {
    // Playwright takes long to load.
    nodeModule.enableCompileCache?.();
    // A driver that is killed leaves the browser's profile behind, and `check` removes this folder.
    const temporary = join(this.#scratch, "tmp");
    mkdirSync(temporary, { recursive: true });
    Object.assign(process.env, { TMPDIR: temporary, TEMP: temporary });
    return launch(await chromium(), this.#setting);
  }
}

/** It runs in the page. With no GPU, one spinner can take a whole core. */
function endAnimations(): void {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("*, ::before, ::after { animation-iteration-count: 1 !important; caret-color: transparent !important; backdrop-filter: none !important; }");
  document.adoptedStyleSheets.push(sheet);
}

async function chromium(): Promise<BrowserType> {
  for (const name of ["playwright-core", "playwright"]) {
    try {
      return ((await import(name)) as { chromium: BrowserType }).chromium;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ERR_MODULE_NOT_FOUND") throw error;
    }
  }
  throw new Doubt("the page driver needs Playwright: npm install --save-dev playwright-core");
}

async function launch(type: BrowserType, wanted: string | undefined): ReturnType<BrowserType["launch"]> {
  // A page that draws with WebGL would take most of a machine that has no GPU.
  const args = ["--disable-3d-apis", "--disable-gpu"];
  if (wanted) {
    const executablePath = onPath(wanted) ?? wanted;
    if (!existsSync(executablePath)) throw new Doubt(`there is no browser ${wanted}`);
    return type.launch({ executablePath, args });
  }
  const executablePath = [...NAMES.map(onPath), type.executablePath()].find((path) => path && existsSync(path));
  if (executablePath) return type.launch({ executablePath, args });
  for (const channel of CHANNELS) {
    const browser = await type.launch({ channel, args }).catch(() => undefined);
    if (browser) return browser;
  }
  throw new Doubt(`no browser is on PATH, as ${NAMES.join(", ")}. Name one in \`browser\` or CONFORM_BROWSER, or run: npx playwright-core install chromium`);
}

function onPath(name: string): string | undefined {
  const file = process.platform === "win32" && !name.endsWith(".exe") ? `${name}.exe` : name;
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, file)).find((path) => existsSync(path));
}
