// How long a timeline takes over each key of a search: node timeline.ts PAGE

import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** One that nearly every event has, one that few have, and one that none has. */
const SEARCHES = ["thread", "msg_00007", "nowhere"];

const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1400, height: 800 } });
await page.goto(pathToFileURL(process.argv[2]).href, { timeout: 0 });
await page.locator(".event").first().waitFor({ timeout: 0 });

const keys = await page.getByRole("searchbox").evaluate(type, SEARCHES);
const summary = (times: number[]): number[] => [times.sort((one, other) => one - other)[times.length >> 1], Math.max(...times)];
console.log(JSON.stringify([summary(keys.map(({ drawn }) => drawn)), summary(keys.map(({ found }) => found))]));
await browser.close();

/** It runs in the page. Each search is typed and then deleted, and each key gives the time until it is drawn, and until all is found. */
async function type(box: HTMLInputElement, searches: string[]): Promise<{ drawn: number; found: number }[]> {
  const frame = (): Promise<unknown> => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const keys = [];
  for (const search of searches) {
    const starts = [...search].map((_, end) => search.slice(0, end + 1));
    for (const text of [...starts, ...starts.toReversed().slice(1), ""]) {
      const began = performance.now();
      box.value = text;
      box.dispatchEvent(new Event("input"));
      await frame();
      const drawn = performance.now() - began;
      while (document.querySelector("[role=status]")?.textContent === "searching…") await frame();
      keys.push({ drawn, found: performance.now() - began });
    }
  }
  return keys;
}
