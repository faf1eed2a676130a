// Opens the pages that the command writes, in headless Chromium.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { type BrowserContextOptions, type Page, chromium } from "playwright-core";

const root = join(import.meta.dirname, "../../..");
export const binary = process.env.CONFORM ?? join(root, "target/debug/codex-conform");
export const folder = mkdtempSync(join(tmpdir(), "pages-"));
const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
// As in a reader's browser, a page may change its address only so often.
export const browser = await chromium.launch({ executablePath, ignoreDefaultArgs: ["--disable-ipc-flooding-protection"] });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

export const recorded = (name: string) => readFileSync(join(root, `corpora/0.142.5/${name}.jsonl`), "utf8");

/** Opens the page that a command writes. It must load nothing, and throw nothing. */
export async function open(command: string, args: string[], input = "", options: BrowserContextOptions = {}): Promise<Page> {
  const file = join(folder, "page.html");
  rmSync(file, { force: true });
  const offline = command === "check" ? ["--replay", "--codex-version", "0.142.5"] : [];
  spawnSync(binary, [command, ...offline, "--html", file, ...args], { cwd: folder, input });
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, offline: true, ...options });
  page.on("pageerror", (error) => assert.fail(error));
  page.on("request", (request) => assert.ok(request.url().startsWith("file:"), request.url()));
  page.setDefaultTimeout(15_000);
  await page.goto(pathToFileURL(file).href);
  await page.locator(command === "show" ? ".event" : ".toolbar").first().waitFor();
  return page;
}

export const focused = (page: Page) => page.evaluate(() => document.activeElement?.className || document.activeElement?.textContent);

/** Nothing sticks out at the side. */
export const fits = (page: Page) =>
  page.evaluate(() => [document.documentElement, ...document.querySelectorAll("dialog[open]")].every((box) => box.scrollWidth <= innerWidth));
