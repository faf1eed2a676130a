// Tests the page driver on the example app's page, in Chromium. With WIDE=1 it takes every case, and all that page's bugs.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { bugs } from "../../drivers/app/switches.ts";
import { assertPasses, assertVerdicts, binary, type Case, check, IS_WIDE, isFailure, onReplay, root } from "./check.ts";

const source = join(root, "harness/drivers/app/page");
const page = ["node", join(source, "driver.ts")];
const ALL_BUGS = [...readFileSync(join(source, "chat.ts"), "utf8").matchAll(/\bon\("([\w-]+)"\)/g)].map(([, name]) => name as keyof typeof bugs);

// In the checkout, so that its drivers find the package.
mkdirSync(join(root, "target"), { recursive: true });
const folder = mkdtempSync(join(root, "target/page-"));
after(() => rmSync(folder, { recursive: true }));

/** Runs `check` with the example's settings, and then these. */
function withSettings(settings: string, flags = ["plain-turn"], APP_SWITCHES = ""): Promise<{ code: unknown; printed: string; cases: Case[]; html: string }> {
  const own = mkdtempSync(join(folder, "run-"));
  const [driver, json, html] = ["driver.mts", "report.json", "report.html"].map((name) => join(own, name));
  writeFileSync(driver, readFileSync(page[1], "utf8").replace("${import.meta.dirname}", source).replace(/\}\);\n$/, `...{ ${settings} } });`));
  const words = ["check", ...onReplay(["--app", "--timeout", "4", "--json", json, "--html", html, "--out", own, ...flags]), "--", "node", driver];
  return new Promise((resolve) =>
    execFile(binary, words, { env: { ...process.env, APP_SWITCHES } }, (error, stdout, stderr) => {
      const { cases } = JSON.parse(readFileSync(json, "utf8")) as { cases: Case[] };
      resolve({ code: error?.code ?? 0, printed: stdout + stderr, cases, html: readFileSync(html, "utf8") });
    }),
  );
}

void test("the page passes", async (context) => {
  if (IS_WIDE) return assertVerdicts(context, "page", await check(["--app", "--codex-version", "0.177.3", "--repeat", "1"], page));
  assertPasses(await check(["--app", "command-declined", "interrupt", "resumed-twice"], page));
});

void describe("a bug fails its case under its rule, with a screenshot", { concurrency: 2 }, () => {
  for (const bug of IS_WIDE ? new Set(ALL_BUGS) : (["spinner-stays-on-failure"] as const)) {
    const [rule, name] = bugs[bug];
    void test(bug, async () => {
      const { cases, html, printed } = await withSettings("", [name], bug);
      const found = cases.find((one) => one.name === name)!;
      assert.ok(isFailure(found) && found.rule === rule, printed);
      assert.match(html, /<li id="finding-.*?<img class="screenshot" src="data:image\/jpeg;base64,\/9j\//);
    });
  }
});

const MISFITS: [string, ...RegExp[]][] = [
  ['agent: ".bubble", card: ".approval"', /`agent` \(\.bubble\) matches nothing\n.*"Hello.*" stands in:\n.*div\.message\.agent/, /`card` \(\.approval\) matches nothing during an approval\n.*\n.*div\.card/],
];
const MORE_MISFITS: typeof MISFITS = [
  ['input: "input"', /`input` \(input\) matches nothing\n.*controls:\n +textarea/],
  ['input: "textarea, header"', /`input` .* matches too much/],
  ['user: ".message"', /`user` \(\.message\) matches too much/],
  ['agent: "#transcript"', /`agent` \(#transcript\) matches too much/],
  ['agent: "header"', /`agent` \(header\) misses a message/],
  ['stop: "#halt"', /`stop` \(#halt\) matches nothing while a turn runs\n.*\n +button#stop/],
  ['busy: "header"', /`busy` \(header\) matches too much/],
  ['accept: ".card button"', /`accept` .* matches too much/],
  ['decline: ".no"', /`decline` \(\.no\) matches nothing inside `card`/, /button\.decline:has-text\("Deny"\)/],
  ['user: "div["', /`user` \(div\[\) is no selector/],
  ['newChat: "#new"', /`newChat` cannot click #new/],
  ['send: "header"', /`input` .* still has the prompt/],
  ['url: "http://127.0.0.1:{port}/chat"', /`url` .* has the status 404\n.*\n +It is at http/],
  ['inputs: "textarea"', /there is no setting `inputs`/],
  ['command: "echo no such script; exit 3"', /`command` has ended \(exit code 3\).*\n.*\n +no such script/],
  ['browser: "no-such-browser"', /there is no browser no-such-browser/],
  // The prompt stands in a title too, which has the class of a row.
  ['user: ".user", async page({ newPage, url }) { const page = await newPage(); await page.goto(url); await page.evaluate(() => document.addEventListener("input", ({ target }) => Object.assign(document.querySelector("header"), { className: "user", textContent: target.value }))); return page; }', /`user` \(\.user\) matches too much\n.*outside the transcript/],
];

void describe("a setting that does not fit is reported as that, and is no finding", { concurrency: 2 }, () => {
  for (const [settings, ...patterns] of IS_WIDE ? [...MISFITS, ...MORE_MISFITS] : MISFITS) {
    void test(settings.slice(0, 60), async () => {
      const { code, printed, cases } = await withSettings(settings);
      assert.equal(code, 2, printed);
      assert.deepEqual(cases.filter(isFailure), []);
      for (const pattern of patterns) assert.match(printed, pattern);
    });
  }
});

/** Settings that change the page as it is drawn. `change` is given each element that matches. */
const restyled = (selector: string, change: string): string => `async page({ newPage, url }) {
  const page = await newPage();
  await page.addInitScript(() => new MutationObserver(() => document.querySelectorAll(${JSON.stringify(selector)}).forEach(${change})).observe(document, { childList: true, subtree: true }));
  await page.goto(url);
  return page;
}`;

void describe("what the samples did not have may be drawn in another way, and accuses nobody", { concurrency: 2, skip: !IS_WIDE }, () => {
  const rows = [
    ["two-messages", restyled(".agent + .agent", '(row) => (row.className = "later")'), /`agent` .* misses a message/],
    ["user-input-answered", restyled(".card", '(card) => card.textContent.includes("?") && (card.className = "form")'), /`card` .* may miss this kind of card/],
    ["concurrent-children", 'agent: ".message.agent, .child"', /`agent` .* matches too much\n.*sub-agent's text/],
  ] as const;
  for (const [name, settings, pattern] of rows) {
    void test(name, async () => {
      const { cases, printed } = await withSettings(settings, [name]);
      assert.equal(cases[0].verdict, "inconclusive", printed);
      assert.match(cases[0].detail, pattern);
    });
  }
});

void test("an address that the app prints is taken from there", { skip: !IS_WIDE }, async () => {
  assertPasses((await withSettings("url: /http:\\S+/")).cases);
});

void test("with a fixed port, the cases run one after another", { skip: !IS_WIDE }, async () => {
  assertPasses((await withSettings('url: "http://127.0.0.1:9871", env: { PORT: "9871" }', ["approval", "interrupt", "failed-turn"])).cases);
});
