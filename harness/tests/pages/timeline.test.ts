// The page of `show --html`. `just test-pages` runs this.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { binary, fits, focused, folder, open, recorded } from "./browser.ts";

const line = (frame: object) => JSON.stringify({ proc: 1, conn: 1, from: "server", frame });
const row = (page: Page, text: string) => page.locator(".event", { hasText: text });
const selected = (page: Page) => page.locator(".event.selected").innerText();
const status = (page: Page) => page.getByRole("status").innerText();
const hash = (page: Page) => page.evaluate(() => location.hash);
const [threadId, turnId] = [1, 2].map((n) => `00000000-0000-7000-8000-00000000000${n}`);
const delta = (itemId: string, delta: string) => line({ method: "item/commandExecution/outputDelta", params: { threadId, turnId, itemId, delta } });
const warning = (message: string) => line({ method: "warning", params: { message } });

/** The number of the first line that has a text. */
const lineOf = (session: string, text: string) => session.split("\n").findIndex((one) => one.includes(text)) + 1;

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

/** Whether the first `part` in `box` is drawn inside it, and so is neither cut off nor scrolled away. */
function isInside(page: Page, box: string, part: string): Promise<boolean> {
  return page.locator(box).evaluate((outer, name) => {
    const own = outer.querySelector(name)?.getBoundingClientRect();
    const room = outer.getBoundingClientRect();
    return !!own && own.left >= room.left - 1 && own.right <= room.right + 1 && own.top >= room.top - 1 && own.bottom <= room.bottom + 1;
  }, part);
}

test("each of many children has a track in view, in the order they were spawned", async () => {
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
    const outcomes = filter[1] === "turn/start" ? [] : ["died with its server", "accepted"];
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
  await page.getByLabel("Failures only").uncheck();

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

test("a turn that history reports as failed is a failure, once", async () => {
  const turns = [{ id: "old", items: [], status: "failed", error: { message: "It broke." } }];
  const read = (id: number) => [
    JSON.stringify({ proc: 1, conn: 1, from: "client", frame: { id, method: "thread/turns/list", params: { threadId } } }),
    line({ id, result: { data: turns } }),
  ];
  const page = await open("show", ["-"], around([...read(90), ...read(91)]));
  assert.match(await status(page), /failures: 1$/);
  await page.keyboard.press("n");
  assert.match(await selected(page), /#90\s+turns: 1, failed: 1\s+It broke\./);
  assert.equal(await page.locator(".trouble").innerText(), "History says that the turn old failed.");

  const live = recorded("plain-turn").replace(/("turn\/completed".*"status":)"completed"/, '$1"failed"').trimEnd();
  const twice = await open("show", ["-"], [live, ...read(90)].join("\n").replace('"old"', `"${turnId}"`));
  assert.deepEqual(await twice.locator(".troubled b").allTextContents(), ["← turn/completed"]);
});

for (const width of [1400, 400]) {
  test(`a search shows the word in the row and in the details, at ${width} px`, async () => {
    const filler = "Lorem 🙂 ipsum dolor.\n".repeat(300);
    const session = around([
      warning(`${filler}a Walrus ${filler}`),
      ...[filler, "an arm", "adi", `llo ${filler}`].map((piece) => delta("a", piece)),
      line({ method: "warning", params: { message: "Plain.", filler, more: { animal: "okapi", legs: 4 } } }),
    ]);
    const page = await open("show", ["-"], session, { viewport: { width, height: 800 } });
    for (const word of ["walrus", "armadillo", "okapi", '"okapi","legs"']) {
      await page.getByRole("searchbox").fill(word);
      for (const box of [".selected .text", ".pane"]) {
        const marked = await page.locator(`${box} mark`).allTextContents();
        assert.ok(marked.join("").toLowerCase().replace(/\s/g, "").startsWith(word), `${word} in ${box}: ${marked}`);
        assert.ok(await isInside(page, box, "mark"), `${word} in ${box}`);
      }
      assert.ok(await isInside(page, ".pane", ".place"), word);
    }
    await page.getByRole("searchbox").fill("tokenUsage/up");
    assert.deepEqual(await page.locator(".selected mark").allTextContents(), ["tokenUsage/up"]);
    await page.getByRole("searchbox").fill("");
    assert.equal(await page.locator("mark").count(), 0);
  });
}

test("a search says when a filter hides matches", async () => {
  const session = around([warning("okapi"), warning("okapi"), line({ method: "error", params: { threadId, turnId, error: { message: "okapi" }, willRetry: true } })]);
  const page = await open("show", ["-"], session);
  await page.getByLabel("Failures only").check();
  await page.getByRole("searchbox").fill("okapi");
  assert.equal(await status(page), "1 of 1 found; the filter hides 2 more");
  await page.getByRole("searchbox").fill("Hello from");
  assert.match(await status(page), /^0 found; the filter hides \d$/);
  await page.getByRole("button", { name: "Show them" }).click();
  assert.match(await selected(page), /Hello from/);
  await page.getByRole("searchbox").fill("okapi");
  await page.locator(".lane").click();
  assert.match(await status(page), /1 found; the filter hides 2 more$/);

  const part = await open("show", ["-", "--method", "turn/"], session);
  await part.getByRole("searchbox").fill("okapi");
  assert.match(await status(part), /^0 found.*--method or --thread has left out \d+ events$/);
});

test("an address names a delta inside a run, also where runs take turns", async () => {
  const session = around([delta("a", "\x1b[1m🙂 ant "), delta("b", "bee "), delta("a", "\x1b[0mape "), delta("b", "boar "), delta("a", "asp ")]);
  const page = await open("show", ["-"], session);
  const file = page.url();
  for (const [piece, run] of [["ape ", /ant ape asp/], ["boar ", /bee boar/], ["asp ", /ant ape asp/]] as const) {
    const number = lineOf(session, `${piece}"`);
    await page.goto(`${file}#line-${number}`);
    await page.reload();
    assert.match(await selected(page), run);
    assert.equal(await page.locator(".delta").textContent(), piece);
    assert.match(await page.locator(".place").innerText(), new RegExp(`^Line ${number}, delta`));
    assert.equal(await hash(page), `#line-${number}`);
  }
  await page.getByRole("searchbox").fill("boar");
  assert.equal(await hash(page), `#line-${lineOf(session, "boar ")}`);
});

test("the address follows every way of moving", async () => {
  const page = await open("show", ["-"], long);
  const file = page.url();
  const moves = {
    click: () => row(page, "note 1.").click(),
    key: () => page.keyboard.press("ArrowDown"),
    failure: () => page.keyboard.press("n"),
    search: () => page.getByRole("searchbox").fill("note 77."),
  };
  const onScreen = async () => `#line-${parseInt(await page.locator(".selected .when").innerText())}`;
  for (const [name, move] of Object.entries(moves)) {
    await move();
    assert.equal(await hash(page), await onScreen(), name);
  }
  await page.getByLabel("Failures only").check();
  assert.equal(await hash(page), "");
  await page.getByLabel("Failures only").uncheck();
  assert.equal(await hash(page), await onScreen());

  await page.goto(`${file}#line-999999`);
  await page.getByText("Line 999999 is not in this timeline.").waitFor();
  assert.equal(await hash(page), await onScreen());
  await page.goto(`${file}#line-x`);
  await page.locator(".selected").waitFor({ state: "detached" });
  assert.equal(await hash(page), "");
});

test("the address is right after more moves than a browser lets it follow", async () => {
  const page = await open("show", ["plain-turn", "--method", "turn/"]);
  await page.evaluate(() => {
    for (let n = 0; n < 300; n++) dispatchEvent(new KeyboardEvent("keydown", { key: n % 2 ? "Home" : "ArrowDown" }));
    dispatchEvent(new KeyboardEvent("keydown", { key: "End" }));
  });
  await page.waitForURL(new RegExp(`#line-${lineOf(recorded("plain-turn"), "turn/completed")}$`));
});

test("in a report, the address names the event of a case that is opened again", async () => {
  writeFileSync(join(folder, "wrong.yaml"), "title: Wrong\nfrom: plain-turn\ncheck: { rule: MSG-3, why: Why, reply: Bye }");
  const page = await open("check", ["wrong.yaml", "--", binary, "driver"]);
  const file = page.url().split("#")[0];
  for (let time = 0; time < 2; time++) {
    await page.goto(`${file}#case-wrong`);
    await page.waitForURL(/#case-wrong\/line-\d+$/);
    assert.equal(await hash(page), `#case-wrong/line-${parseInt(await page.locator(".event.selected .when").innerText())}`);
    await page.keyboard.press("Escape");
    await page.waitForURL(/#$/);
  }
});

test("an approval's details give its outcome, and lead to what decided it", async () => {
  const page = await open("show", ["reconnect-resent-approval"]);
  assert.deepEqual(await page.locator(".approval").allTextContents(), ["accepted", "accepted", "accepted"]);
  await row(page, "requestApproval").first().click();
  assert.match(await page.locator(".outcome").innerText(), /^Outcome: accepted\. This client answered it\./);
  await page.locator(".outcome a").click();
  await page.locator(".selected", { hasText: '{"decision":"accept"}' }).waitFor();

  const stopped = await open("show", ["user-input-interrupted"]);
  await row(stopped, "requestUserInput").click();
  assert.match(await stopped.locator(".outcome").innerText(), /^Outcome: never answered\. Its turn ended first\./);
});

test("no colour code or control character shows as a box", async () => {
  const stderr = JSON.stringify({ proc: 1, event: "stderr", text: "\x1b[31mERROR\x1b[0m at \x07\x00\x7f\x85." });
  const page = await open("show", ["-"], around([stderr, delta("a", "3 \x1b[3"), delta("a", "2mpassed\x1b[0m"), line({ method: "odd\x1b" })]));
  await page.getByRole("searchbox").fill("3 passed");
  assert.equal(await page.locator(".said").innerText(), "3 passed");
  await row(page, "ERROR").click();
  assert.equal(await page.locator(".said").innerText(), "ERROR at \\u0007\\u0000\\u007f\\u0085.");
  assert.doesNotMatch(await page.locator(".timeline").innerText(), /(?![\t\n])\p{Cc}/u);
});
