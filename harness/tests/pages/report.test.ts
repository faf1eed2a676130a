// The page of `check --html`. `just test-pages` runs this.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { BrowserContextOptions } from "playwright-core";
import { binary, fits, focused, folder, open } from "./browser.ts";

writeFileSync(join(folder, "<b>wrong.yaml"), "title: <img src=x>\nfrom: plain-turn\ncheck: { rule: MSG-3, why: <i>Why, reply: Bye }");
writeFileSync(join(folder, "known.txt"), "approval: it used to hang");

function report(options?: BrowserContextOptions) {
  const cases = ["plain-turn", "<b>wrong.yaml", "approval", "interrupt"];
  return open("check", [...cases, "--expected-failures", "known.txt", "--", binary, "driver"], "", options);
}

test("a stale entry is no pass, and a skipped case has its reason", async () => {
  const page = await report();
  assert.deepEqual(await page.locator(".verdict").allTextContents(), ["fail", "stale", "skipped", "pass"]);
  assert.equal(await page.locator(".verdict.pass").count(), 1);
  assert.match(await page.locator("#case-interrupt").innerText(), /needs --can interrupt/);
  await page.getByLabel("Failures only").check();
  assert.deepEqual(await page.locator(".verdict:visible").allTextContents(), ["fail", "stale"]);
  await page.getByRole("searchbox").fill("used to");
  assert.deepEqual(await page.locator(".verdict:visible").allTextContents(), ["stale"]);
});

test("a failure opens at the frame at fault, and Escape gives the focus back", async () => {
  const page = await report({ viewport: { width: 400, height: 700 } });
  assert.ok(await fits(page));
  assert.equal(await page.locator(".event").count(), 0);
  for (const key of ["n", "n", "n", "Enter"]) await page.keyboard.press(key);
  assert.match(await page.locator(".suspect.selected").innerText(), /item\/completed\s+agentMessage/);
  assert.match(await page.locator(".report").innerText(), /<i>Why/);
  assert.equal(await page.locator("img, i").count(), 0);
  assert.ok(await fits(page));
  await page.keyboard.press("Escape");
  assert.deepEqual([await page.locator("dialog").isVisible(), await focused(page)], [false, "<b>wrong"]);
  await page.waitForURL(/#$/);
  await page.keyboard.press("Enter");
  await page.locator(".suspect").waitFor();
});

test("an address leads to one case, or to one event of it", async () => {
  const page = await report();
  const file = page.url();
  await page.goto(`${file}#case-plain-turn`);
  assert.match(await page.locator("tr.selected").innerText(), /plain-turn/);
  const id = await page.locator("dialog").getAttribute("data-case");
  await page.goto(`${file}#${id}/line-4`);
  await page.reload();
  assert.match(await page.locator(".event.selected").innerText(), /initialize/);
});

test("a request that the client must not send is the frame at fault", async () => {
  const client = `echo '{"id":1,"method":"thread/start","params":{}}' | "$CODEX_BIN" app-server`;
  const page = await open("check", ["plain-turn", "--", "sh", "-c", client]);
  await page.getByRole("link", { name: "plain-turn" }).click();
  assert.match(await page.locator(".suspect").innerText(), /→ thread\/start/);
});
