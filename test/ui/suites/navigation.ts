import type { Locator, Page } from "playwright-core";
import { describe, expect, onTestFinished, test } from "vitest";
import { configMap } from "../../../cli/demo/manifests.js";
import { eventually } from "../../support/eventually.js";
import { browser, client, deliver, demo, open } from "../demo.js";
import {
  button,
  checkLayout,
  heading,
  isLive,
  link,
  lists,
  main,
  reads,
  region,
  searchbox,
} from "../page.js";

const queryOf = (page: Page): object => Object.fromEntries(new URL(page.url()).searchParams);

const hasFocus = (element: Locator): Promise<boolean> =>
  element.evaluate((node) => node === node.ownerDocument.activeElement);

async function tabTo(page: Page, element: Locator): Promise<void> {
  for (let presses = 0; presses < 60 && !(await hasFocus(element)); presses++)
    await page.keyboard.press("Tab");
  expect(await hasFocus(element), `Tab reaches ${element}`).toBe(true);
}

describe("the address", () => {
  test("keeps a search and its facets through a reload, Back and Forward", async () => {
    const { page } = await open("/works");
    const matches = region(page, "Matches");
    const all = ["checkout", "checkout", "checkout"];
    await searchbox(page, "Search works").pressSequentially("check");
    await lists(matches, all);
    await button(page, "CrashLoopBackOff 1").click();
    await lists(matches, ["checkout"]);
    expect(queryOf(page)).toEqual({ text: "check", error: "CrashLoopBackOff" });

    await page.reload();
    await lists(matches, ["checkout"]);
    expect(await searchbox(page, "Search works").inputValue()).toBe("check");
    await page.goBack();
    await lists(matches, all);
    await page.goForward();
    await button(page, "Remove Error: CrashLoopBackOff").click();
    await lists(matches, all);
    expect(queryOf(page)).toEqual({ text: "check" });
  });

  test("keeps a condition, a label and an image", async () => {
    const { page } = await open("/works");
    for (const [filter, value] of [
      ["Condition", "Paused=True"],
      ["Label", "app=billing"],
    ] as const) {
      const facets = page.getByRole("group", { name: filter });
      await button(facets, /^\d+ more$/).click();
      await button(facets, `${value} 1`).click();
      await lists(region(page, "Matches"), ["billing"]);
      expect(queryOf(page)).toEqual({ [filter.toLowerCase()]: value });
      await page.goBack();
    }
    await searchbox(page, "Image").fill("*/queue:7.4*");
    await lists(region(page, "Matches"), ["orders"]);
    expect(queryOf(page)).toEqual({ image: "*/queue:7.4*" });
  });

  test("keeps the page of a long list", async () => {
    const names = Array.from({ length: 52 }, (_, index) => `shelf-${10 + index}`);
    await Promise.all(
      names.map((name) => client.apply({ cluster: "store-lyon", name, manifests: [configMap(name, {})] })),
    );
    const { page } = await open("/works?text=shelf");
    await lists(region(page, "Matches"), names.slice(0, 50));
    await button(page, "Next works").click();
    await lists(region(page, "Matches"), names.slice(50));
    await page.reload();
    await reads(region(page, "Matches"), "51–52 of 52 works");
  });

  test("of a work opens in a new tab, also with a name that looks like a file's", async () => {
    await deliver("app.v1.js", "1");
    const { page } = await open("/");
    expect(page.url()).toBe(`${demo.origin}/`);
    const tab = await page.context().newPage();
    await tab.goto("/works/eu-west/app.v1.js");
    await reads(region(tab, "Objects"), "app.v1.js Ready");
    expect(await tab.title()).toBe("app.v1.js · Spokework");
  });

  test("with a used secret works only in the browser that used it", async () => {
    const { page, allowErrors, goto } = await open("/");
    allowErrors(/status of 401/);
    const used = await demo.newLink();
    await goto(`/clusters${new URL(used).hash}`);
    await isLive(page);
    await goto(used);
    await region(page, "Failures").waitFor();

    const other = await browser.newPage();
    onTestFinished(() => other.close());
    await other.goto(used);
    await reads(other.getByRole("alert"), "This browser needs a new link", "press Enter");
    expect(await main(other).innerText()).not.toContain("gateway");
    await checkLayout(other);
    await other.goto(await demo.newLink());
    await reads(region(other, "Failures"), "gateway");
  });
});

describe("the keyboard alone", () => {
  test("reaches a work, leaves a dialog and confirms one", async () => {
    const work = await deliver("keyboard", "1");
    const { page } = await open("/works?name=keyboard");
    const { keyboard } = page;
    await isLive(page);
    await keyboard.press("Tab");
    expect(await hasFocus(link(page, "Skip to the content"))).toBe(true);
    await keyboard.press("Enter");
    await tabTo(page, link(page, "keyboard"));
    await keyboard.press("Enter");
    await heading(page, "keyboard").waitFor();
    await isLive(page);

    const [pause, dialog] = [button(main(page), "Pause"), page.getByRole("dialog")];
    await tabTo(page, pause);
    await keyboard.press("Enter");
    await dialog.waitFor();
    await keyboard.press("Escape");
    await dialog.waitFor({ state: "detached" });
    expect(await hasFocus(pause)).toBe(true);
    expect((await client.get(work)).pause).toBeUndefined();

    await keyboard.press("Enter");
    await dialog.waitFor();
    await keyboard.type("typed");
    await reads(dialog, "--reason typed");
    await keyboard.press("Enter");
    await eventually(async () => (await client.get(work)).pause?.reason === "typed");
  });

  test("moves in the grid with the arrows", async () => {
    const { page } = await open("/");
    const grid = region(page, "Clusters by WorkSets");
    await tabTo(page, link(grid, "eu-canary"));
    for (const key of ["ArrowRight", "ArrowDown"]) await page.keyboard.press(key);
    expect(await hasFocus(link(grid, "checkout on us-east: ready"))).toBe(true);
    await page.keyboard.press("Enter");
    await page.waitForURL("/works/us-east/checkout");
  });
});
