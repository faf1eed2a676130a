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

const example = (bugs: string) => ["env", `APP_SWITCHES=${bugs}`, process.execPath, join(import.meta.dirname, "../../drivers/app/driver.ts")];

test("the findings come first, and one opens with its cause, its row and its command in sight", async () => {
  const cases = ["resumed-twice", "turn-after-restart", "long-history", "unknown-request"];
  const args = ["--app", "--timeout", "3", ...cases, "--", ...example("history-by-item-id,ignores-unknown-requests")];
  const page = await open("check", args, "", { viewport: { width: 1280, height: 720 } });
  const findings = page.locator(".findings h2 a");
  assert.match((await findings.allInnerTexts()).join("\n"), /^after the result of thread\/resume, .*\nthe client never answered \S+$/);
  const [list, table] = await Promise.all([".findings", ".cases"].map((selector) => page.locator(selector).boundingBox()));
  assert.ok(list && table && list.y < table.y);

  await findings.last().click();
  assert.match(await page.locator("dialog[open] .trouble").first().innerText(), /never answered this/);
  assert.equal(await page.locator("dialog[open] .view").count(), 0);
  await page.keyboard.press("Escape");

  await page.getByRole("row").getByRole("link", { name: "resumed-twice" }).click();
  const dialog = page.locator("dialog[open]");
  assert.match(await dialog.locator(".suspect.selected").innerText(), /←.*thread\/resume/s);
  assert.match(await dialog.locator(".differences .fail").innerText(), /^messages\s+no further row\s+user: "Speak twice."/);
  assert.match(await dialog.locator(".repeat").innerText(), /check --app resumed-twice /);
  for (const selector of [".suspect", ".differences .fail", ".repeat"]) {
    const isInSight = await dialog.locator(selector).evaluate((element) => {
      const { left, top, bottom } = element.getBoundingClientRect();
      return [top + 2, bottom - 2].every((y) => element.contains(document.elementFromPoint(left + 60, y)));
    });
    assert.ok(isInSight, selector);
  }
});
