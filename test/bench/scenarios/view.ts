import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import type { Browser, Page } from "playwright-core";
import { packageRoot } from "../../../shared/process/version.js";
import { launchBrowser, openView, type RunningUi, startUi } from "../../support/browser.js";
import { drawn, heapMeter, scrollObjects } from "../in-page.js";
import { percentile, range, timed } from "../measure.js";
import type { Run } from "../scenario.js";
import {
  largeFleet,
  type SimulatedFleet,
  sum,
  whileStatusesChange,
  withSimulatedFleet,
} from "../simulated-fleet.js";
import { configMaps } from "../spoke.js";

const viewport = { width: 1280, height: 800 };
/** The background's changes leave these two works alone. */
const probe = { cluster: "edge-0", name: "probe" };
const large = { cluster: "edge-1", name: "large" };

/** The targets hold for every round, so they are set against the slowest. */
function recordTimes(run: Run, label: string, times: number[], target: number): void {
  run.record(`Web view: ${label}, p50`, percentile(times, 50), "ms");
  run.record(`Web view: ${label}, slowest`, percentile(times, 100), "ms", target);
}

/** From opening the link, in a new profile with an empty cache, until the grid is drawn. */
async function firstScreens(run: Run, browser: Browser, ui: RunningUi): Promise<void> {
  const times = [];
  for (const _ of range(run.size(5, 1))) {
    const page = await browser.newPage({ viewport });
    const link = await ui.newLink();
    // Making a profile keeps Chromium busy for a moment, and a user's browser is running already.
    await delay(run.size(1500, 0));
    times.push(
      await timed(async () => {
        await page.goto(link, { waitUntil: "commit" });
        await drawn(page, ".grid tbody", "edge-");
      }),
    );
    await page.close();
  }
  recordTimes(run, "the first screen", times, 1500);
}

async function openSection(page: Page, name: "Fleet" | "Works"): Promise<void> {
  await page.getByRole("navigation").getByRole("link", { name }).click();
  await drawn(page, "h1", name);
}

/** From the last key until the matches are drawn. */
async function search(page: Page, text: string, expected: string): Promise<number> {
  await page.locator("search input").focus();
  await page.keyboard.press("Control+A");
  return timed(() => Promise.all([drawn(page, ".rows tbody", expected), page.keyboard.insertText(text)]));
}

async function searches(run: Run, page: Page, { clusters, works }: SimulatedFleet): Promise<void> {
  await openSection(page, "Works");
  const times = [];
  for (const round of range(run.size(10, 1))) {
    // Searches with one match and with many take turns, so that no page can pass for the next.
    const word = round % 2 === 0 ? works.at(-1 - round)! : clusters.at(-round)!;
    for (const text of [probe.name, word]) {
      await delay(run.size(500, 0));
      times.push(await search(page, text, text));
    }
  }
  recordTimes(run, "a search", times, 300);
}

/** From the call that pauses or resumes a work until the screen shows it. */
async function changes(run: Run, page: Page, { env }: SimulatedFleet): Promise<void> {
  const times: number[] = [];
  async function measure(selector: string, paused: string, resumed: string): Promise<void> {
    for (const _ of range(run.size(5, 1))) {
      await delay(run.size(700, 0));
      times.push(await timed(() => Promise.all([drawn(page, selector, paused), env.client.pause(probe)])));
      await delay(run.size(700, 0));
      times.push(await timed(() => Promise.all([drawn(page, selector, resumed), env.client.resume(probe)])));
    }
  }
  await openSection(page, "Fleet");
  await measure('.totals a[href="/works?state=paused"]', "1 paused", "0 paused");
  await openSection(page, "Works");
  await search(page, probe.name, probe.name);
  await measure(".facets", "paused 1", "ready 1");
  await page.getByRole("link", { name: probe.name }).click();
  await measure(".conditions", "Paused=True", "Paused=False");
  recordTimes(run, "a change shows", times, 1000);
}

async function scrolling(run: Run, page: Page): Promise<void> {
  await openSection(page, "Works");
  await search(page, large.name, large.name);
  const opening = await timed(async () => {
    await page.getByRole("link", { name: large.name }).click();
    await drawn(page, ".objects", "ConfigMap");
  });
  const gaps = await scrollObjects(page, run.size(600, 5));
  run.record("Web view: a work of 10,000 objects opens", opening, "ms");
  run.record("Web view: scrolling it, time between frames, p50", percentile(gaps, 50), "ms");
  // At 60 Hz, no two frames in a row are dropped.
  run.record("Web view: scrolling it, time between frames, p95", percentile(gaps, 95), "ms", 34);
}

/** One tab that is never reloaded: it is used as above, and then left on the two busiest screens in turn. */
async function tenMinutes(run: Run, page: Page, fleet: SimulatedFleet): Promise<void> {
  const end = performance.now() + run.size(600_000, 0);
  const heapNow = await heapMeter(page);
  const heaps = [heapNow()];
  const sampler = setInterval(() => heaps.push(heapNow()), 1000);
  try {
    await searches(run, page, fleet);
    await changes(run, page, fleet);
    await scrolling(run, page);
    for (let turn = 0; performance.now() < end; turn++) {
      await openSection(page, turn % 2 === 0 ? "Fleet" : "Works");
      await delay(Math.min(180_000, Math.max(0, end - performance.now())));
      await drawn(page, ".link-status", "Live");
    }
  } finally {
    clearInterval(sampler);
  }
  run.record(
    "Web view: the tab's heap in 10 minutes, peak",
    Math.max(...(await Promise.all(heaps))),
    "MB",
    150,
  );
}

function scriptKilobytes(): number {
  const folder = join(packageRoot, "dist", "ui", "assets");
  const scripts = readdirSync(folder).filter((name) => name.endsWith(".js"));
  return sum(scripts.map((name) => gzipSync(readFileSync(join(folder, name))).length)) / 1000;
}

/** Chromium on `spokework ui`, with 100,000 works and 500 status changes a second. */
export function view(run: Run): Promise<void> {
  run.record("Web view: scripts, compressed", scriptKilobytes(), "KB", 300);
  return withSimulatedFleet(run, largeFleet(run), async (fleet) => {
    const { env } = fleet;
    await env.client.apply({ ...probe, manifests: configMaps(probe.name, 3) }, { wait: true });
    const manifests = configMaps(large.name, run.size(10_000, 100), 16);
    await env.client.apply({ ...large, manifests }, { wait: true, timeoutMs: 120_000 });
    const [browser, ui] = await Promise.all([launchBrowser(), startUi(env.config)]);
    try {
      const stored = await whileStatusesChange(run, fleet, async () => {
        await delay(run.size(5000, 0));
        await firstScreens(run, browser, ui);
        // Closing it fails the run if the page has asked another host for anything.
        const opened = await openView(browser, ui, { viewport });
        await tenMinutes(run, opened.page, fleet);
        await opened.close();
      });
      run.record("Web view: status changes stored a second meanwhile", stored, "");
    } finally {
      await Promise.all([browser.close(), ui.stop()]);
    }
  });
}
