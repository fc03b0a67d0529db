import { readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { configMap } from "../../../cli/demo/manifests.js";
import { eventually } from "../../support/eventually.js";
import { client, config, credential, deliver, demo, dir, open, tmp, uiWith } from "../demo.js";
import { button, checkLayout, diffHas, isLive, main, reads, region } from "../page.js";

/** The last screen stays, with its time, and nobody can act on it. */
async function isNotLive(page: Page, ...why: (string | RegExp)[]): Promise<void> {
  await reads(page.getByRole("alert").first(), ...why, "This screen is as it was at");
  await reads(page.getByRole("banner"), "Not live");
  await reads(region(page, "Objects"), "Ready");
  expect(await button(page, "Sync").isDisabled()).toBe(true);
}

describe("a screen says that it is not live", () => {
  test("from when its credential expires until the config has a new one", async () => {
    const path = await credential("erin", "--role", "editor");
    const { page } = await open("/works/eu-west/orders", { ui: await uiWith(path) });
    await isLive(page);
    renameSync(await credential("brief", "--role", "editor", "--ttl", "3s"), path);
    await isNotLive(page, "The credential is not accepted", /expired/);
    renameSync(await credential("renewed", "--role", "editor"), path);
    await reads(page.getByRole("banner"), /renewed \(editor\) .* Live$/);
    expect(await button(page, "Sync").isEnabled()).toBe(true);
  });

  test("while the hub restarts, and once spokework ui has ended", async () => {
    const work = await deliver("survivor", "1");
    const ui = await uiWith(config);
    const { page, allowErrors } = await open("/works/eu-west/survivor", { ui });
    await isLive(page);

    // The demo starts the hub again at once, unless it is frozen.
    process.kill(demo.pid, "SIGSTOP");
    try {
      process.kill(Number(readFileSync(join(dir, "run", "hub.pid"), "utf8")), "SIGKILL");
      await isNotLive(page, "The hub cannot be reached");
      await checkLayout(page);
    } finally {
      process.kill(demo.pid, "SIGCONT");
    }
    await isLive(page);
    expect(await page.getByRole("alert").count()).toBe(0);
    await eventually(() => client.apply({ ...work, manifests: [configMap("survivor", { value: "2" })] }));
    await reads(main(page), "generation 2");
    await diffHas(page, '+ value: "2"');

    allowErrors(/net::ERR_/);
    await ui.stop();
    await isNotLive(page, "spokework ui does not answer");
  });
});

test("the demo stops at Ctrl-C, and removes its files", async () => {
  expect(await demo.stop()).toBe(0);
  expect(demo.stderr()).not.toContain("Warning:");
  expect(readdirSync(tmp).filter((name) => name.startsWith("spokework-demo"))).toEqual([]);
});
