// The pages of `show --html` and `check --html`, in headless Chromium. `just test-pages` runs this.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { type Page, chromium } from "playwright-core";

const root = join(import.meta.dirname, "../../..");
const binary = process.env.CONFORM ?? join(root, "target/debug/codex-conform");
const folder = mkdtempSync(join(tmpdir(), "pages-"));
const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

const recorded = (name: string) => readFileSync(join(root, `corpora/0.142.5/${name}.jsonl`), "utf8");

/** Opens the page that a command writes. It must load nothing, and throw nothing. */
async function open(command: string, args: string[], input = ""): Promise<Page> {
  const file = join(folder, "page.html");
  rmSync(file, { force: true });
  spawnSync(binary, [command, "--html", file, ...args], { cwd: folder, input });
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, offline: true });
  page.on("pageerror", (error) => assert.fail(error));
  page.on("request", (request) => assert.ok(request.url().startsWith("file:"), request.url()));
  await page.goto(pathToFileURL(file).href);
  return page;
}

test("each thread has a lane with its own band and its own text", async () => {
  const page = await open("show", ["concurrent-children"]);
  assert.equal(await page.locator(".lane", { hasText: "child of main" }).count(), 3);
  const lefts = (selector: string) =>
    page.locator(selector).evaluateAll((boxes) => new Set(boxes.map((box) => box.style.left)).size);
  assert.equal(await lefts(".band.running"), 4);
  assert.equal(await lefts(".event[title^='item/agentMessage/delta']"), 4);
});

test("a reconnect is marked, and each approval runs to its outcome", async () => {
  const page = await open("show", ["reconnect-interrupted-approval"]);
  assert.deepEqual(await page.locator(".approval").allTextContents(), ["interrupted", "resolved (accept)"]);
  assert.equal(await page.locator(".event.link", { hasText: "reconnects" }).count(), 1);
});

test("a selected event shows its frame and what it changed", async () => {
  const page = await open("show", ["compaction-mid-turn"]);
  await page.locator(".event", { hasText: "item/started contextCompaction" }).click();
  assert.match(await page.locator(".changes").innerText(), /turn running → compacting/);
  assert.equal(JSON.parse(await page.locator(".frame").innerText()).params.item.type, "contextCompaction");
  await page.keyboard.press("ArrowUp");
  assert.doesNotMatch(await page.locator(".selected").innerText(), /contextCompaction/);
});

test("recorded text stays text, and a degraded frame is marked", async () => {
  const hostile = "</script><!--<img src=x onerror=document.title='owned'><script>document.title='owned'</script>";
  const session = recorded("plain-turn").replaceAll("Hello ", hostile).replace('"warning"', `"${hostile}"`);
  const page = await open("show", ["-"], session);
  await page.locator(".event.degraded").click();
  assert.ok((await page.locator(".pane h3").innerText()).includes(hostile));
  assert.equal(await page.locator("img").count(), 0);
  assert.notEqual(await page.title(), "owned");
});

test("a long session is drawn only where it is in view", async () => {
  const lines = recorded("plain-turn").trimEnd().split("\n");
  const status = lines.findIndex((line) => line.includes("tokenUsage"));
  const session = lines.toSpliced(status, 0, Array(20_000).fill(lines[status]).join("\n")).join("\n");
  const page = await open("show", ["-"], session);
  assert.ok((await page.locator(".event").count()) < 1000);
  await page.locator(".scroller").evaluate((scroller) => scroller.scrollTo(0, scroller.scrollHeight));
  await page.locator(".event", { hasText: "turn/completed" }).waitFor();
});

test("a failure in the table of cases opens its timeline", async () => {
  writeFileSync(join(folder, "<b>wrong.yaml"), "title: <img src=x>\nfrom: plain-turn\ncheck: { rule: MSG-3, why: <i>Why, reply: Bye }");
  const page = await open("check", ["plain-turn", "<b>wrong.yaml", "--", binary, "driver"]);
  assert.deepEqual(await page.locator(".verdict").allTextContents(), ["fail", "pass"]);
  assert.equal(await page.locator(".event").count(), 0);
  await page.getByRole("link", { name: "<b>wrong" }).click();
  await page.locator(".event", { hasText: "turn/completed" }).click();
  assert.match(await page.locator(".failure > pre").innerText(), /<i>Why/);
  assert.equal(await page.locator("img, i").count(), 0);
});
