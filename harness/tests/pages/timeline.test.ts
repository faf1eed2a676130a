// The page of `show --html`. `just test-pages` runs this.
import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { fits, focused, open, recorded } from "./browser.ts";

const line = (frame: object) => JSON.stringify({ proc: 1, conn: 1, from: "server", frame });
const row = (page: Page, text: string) => page.locator(".event", { hasText: text });
const selected = (page: Page) => page.locator(".event.selected").innerText();

/** `plain-turn`, with these lines in its turn. */
function around(more: string[]): string {
  const lines = recorded("plain-turn").trimEnd().split("\n");
  return lines.toSpliced(lines.findIndex((one) => one.includes("tokenUsage")), 0, more.join("\n")).join("\n");
}

/** Of 20,000 warnings, two are errors. */
const long = around(
  Array.from({ length: 20_000 }, (_, n) =>
    n % 7000 === 6999 ? line({ id: 900 + n, error: { code: 1, message: `oops ${n}` } }) : line({ method: "warning", params: { message: `note ${n}.` } }),
  ),
);

async function isInView(page: Page): Promise<boolean> {
  const [own, view] = await Promise.all([".event.selected", ".scroller"].map((name) => page.locator(name).boundingBox()));
  return !!own && !!view && own.y >= view.y && own.y + own.height <= view.y + view.height + 1;
}

test("each of many children has a track in view, in the order they were spawned", async () => {
  const [threadId, turnId] = [1, 2].map((n) => `00000000-0000-7000-8000-00000000000${n}`);
  const ids = Array.from({ length: 40 }, (_, n) => `child-${n}`);
  const spawn = (id: string) => ({ type: "collabAgentToolCall", id, tool: "spawnAgent", receiverThreadIds: [id] });
  const session = around([
    ...ids.toReversed().map((id) => line({ method: "turn/started", params: { threadId: id, turn: { id } } })),
    ...ids.map((id) => line({ method: "item/completed", params: { threadId, turnId, item: spawn(id) } })),
  ]);
  const page = await open("show", ["-"], session);
  assert.deepEqual(await page.locator(".lane b").allTextContents(), ["main", ...ids]);
  await page.keyboard.press("End");
  const lefts = await page.locator(".band.running").evaluateAll((boxes) => boxes.map((box) => box.getBoundingClientRect().left));
  assert.equal(new Set(lefts).size, 41);
  assert.ok(Math.max(...lefts) < 400);
  await page.locator(".lane", { hasText: "child-7 " }).click();
  assert.deepEqual(await page.locator(".event:not(.link) .thread").allTextContents(), ["child-7"]);
});

test("an approval's outcome is on its own row, whatever is filtered out", async () => {
  for (const filter of [[], ["--method", "requestApproval"], ["--method", "turn/start"]]) {
    const page = await open("show", ["reconnect-interrupted-approval", ...filter]);
    const outcomes = filter[1] === "turn/start" ? [] : ["interrupted", "resolved (accept)"];
    assert.deepEqual(await row(page, "requestApproval").locator(".approval").allTextContents(), outcomes);
    assert.equal(await page.locator(".approval").count(), outcomes.length);
    assert.equal(await page.locator(".band.completed").count(), filter.length ? 0 : 1);
  }
});

test("rows show the reply, the command and the diff", async () => {
  const command = await open("show", ["command-accepted"]);
  assert.match(await row(command, "item/completed agentMessage").innerText(), /It is made\./);
  assert.match(await row(command, "item/started commandExecution").innerText(), /tee marker/);
  const change = await open("show", ["file-accepted"]);
  await row(change, "requestApproval").first().click();
  const diff = JSON.parse(recorded("file-accepted").split("\n").find((one) => one.includes('"diff"')) ?? "").frame.params.item.changes[0].diff;
  assert.ok((await selected(change)).includes(diff.split("\n")[0]));
  assert.ok((await change.locator(".diff").innerText()).includes(diff.trim()));
});

test("a selected event shows its frame and what it changed", async () => {
  const page = await open("show", ["compaction-mid-turn"]);
  await row(page, "item/started contextCompaction").click();
  assert.match(await page.locator(".changes").innerText(), /turn running → compacting/);
  assert.equal(JSON.parse(await page.locator(".frame").innerText()).params.item.type, "contextCompaction");
});

test("text that is cut says how much is missing", async () => {
  const page = await open("show", ["-"], around([line({ method: "warning", params: { message: "é".repeat(100_500) } })]));
  await row(page, "éé").click();
  const [, shown, missing] = /(é+)… \+([\d,]+)/.exec(await selected(page)) ?? [];
  assert.equal(shown.length + Number(missing.replace(",", "")), 100_500);
  assert.ok(await page.locator(".selected .text").evaluate((box) => box.scrollWidth <= box.clientWidth));
  assert.match(await page.locator(".pane .missing").first().innerText(), /^500 more/);
});

test("right-to-left text has its full stop at its left", async () => {
  const page = await open("show", ["-"], around([line({ method: "warning", params: { message: "שלום עולם." } })]));
  await row(page, "שלום").click();
  for (const place of [".selected bdi", ".said", ".frame bdi:has-text('שלום')"]) {
    const [first, last] = await page.locator(place).evaluate((box) =>
      [0, 9].map((at) => {
        const range = document.createRange();
        range.setStart(box.firstChild as Node, at);
        range.setEnd(box.firstChild as Node, at + 1);
        return range.getBoundingClientRect().left;
      }),
    );
    assert.ok(last < first - 30, place);
  }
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

test("a frame that lint has an error for is a failure", async () => {
  const page = await open("show", ["-"], recorded("command-accepted").replace('"decision":"accept"', '"decision":"yes"'));
  await page.getByRole("button", { name: "Next failure" }).click();
  assert.match(await page.locator(".trouble").innerText(), /The client is at fault \(APR-7\)/);
});

test("a long session can be searched, filtered and linked to, by keyboard", async () => {
  const page = await open("show", ["-"], long);
  assert.ok((await page.locator(".event").count()) < 300);
  for (const [key, text] of [["n", /oops 6999/], ["n", /oops 13999/], ["ArrowDown", /note 14000/], ["N", /oops 13999/], ["End", /turn\/completed/]] as const) {
    await page.keyboard.press(key);
    assert.match(await selected(page), text);
    assert.ok(await isInView(page), key);
  }
  await page.keyboard.press("Enter");
  assert.equal(await focused(page), "pane");
  await page.keyboard.press("Escape");
  assert.deepEqual([await page.locator(".pane").isVisible(), await focused(page)], [false, "scroller"]);

  await page.keyboard.type("/NOTE 1234");
  await page.keyboard.press("Enter");
  assert.match(await selected(page), /note 12340\./);
  assert.equal(await page.getByRole("status").innerText(), "2 of 11 found");
  const address = await page.locator(".pane a").evaluate((link: HTMLAnchorElement) => link.href);
  await page.waitForURL(address);
  await page.getByLabel("Failures only").check();
  assert.equal(await page.locator(".event").count(), 2);

  await page.reload();
  assert.match(await selected(page), /note 12340\./);
  assert.ok(await isInView(page));
});

test("it works at 400 px, and in dark mode", async () => {
  const page = await open("show", ["concurrent-children"], "", { viewport: { width: 400, height: 700 }, colorScheme: "dark" });
  await page.keyboard.press("End");
  assert.ok((await fits(page)) && (await isInView(page)));
  const shades = await page.locator("body").evaluate((body) => [getComputedStyle(body).backgroundColor, getComputedStyle(body).color]);
  const [paper, ink] = shades.map((shade) => Number(/\d+/.exec(shade)));
  assert.ok(paper < 50 && ink > 200);
});

test("a faulty delta has a row of its own", async () => {
  const page = await open("show", ["-"], recorded("plain-turn").replace(/"turnId":"[^"]*",("itemId":"[^"]*","delta":"the )/, "$1"));
  await page.keyboard.press("n");
  assert.equal(JSON.parse(await page.locator(".frame").innerText()).params.delta, "the ");
});

test("Back undoes a jump to a failure", async () => {
  const page = await open("show", ["-"], long);
  await page.keyboard.press("n");
  await page.keyboard.press("n");
  await page.goBack();
  await page.locator(".event.selected", { hasText: "oops 6999" }).waitFor();
});
