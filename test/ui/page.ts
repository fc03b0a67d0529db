import type { Locator, Page } from "playwright-core";
import { expect } from "vitest";
import { checkAccessibility } from "../support/browser.js";
import { eventually } from "../support/eventually.js";

type Scope = Page | Locator;

const named =
  (role: Parameters<Page["getByRole"]>[0]) =>
  (scope: Scope, name: string | RegExp): Locator =>
    scope.getByRole(role, { name, exact: true });

export const button = named("button");
export const link = named("link");
export const region = named("region");
export const row = named("row");
export const searchbox = named("searchbox");
export const heading = named("heading");

export const main = (page: Page): Locator => page.getByRole("main");

export const section = (page: Page, name: string): Locator => link(page.getByRole("navigation"), name);

/** Waits until the text that an element shows has all of these. */
export function reads(element: Locator, ...expected: (string | RegExp)[]): Promise<void> {
  return eventually(async () => {
    const text = (await element.innerText()).replace(/\s+/g, " ");
    for (const each of expected) expect(text).toMatch(each);
  });
}

/** Waits until the screen has its content, and says that it is live. */
export const isLive = (page: Page): Promise<void> => reads(page.getByRole("banner"), /Live$/);

/** Waits until the first column of a panel's table is this. */
export function lists(panel: Locator, expected: string[]): Promise<void> {
  return eventually(async () => {
    const rows = await panel.getByRole("row").allInnerTexts();
    expect(rows.slice(1).map((text) => text.trim().split(/\s/)[0])).toEqual(expected);
  });
}

/** Waits until the diff has these lines, each with its sign. */
export async function diffHas(page: Page, ...lines: string[]): Promise<void> {
  for (const line of lines) await named("cell")(region(page, "Diff"), line).waitFor();
}

/** Checks what is on the screen with axe-core, and that a phone shows it without scrolling sideways. */
export async function checkLayout(page: Page): Promise<void> {
  await checkAccessibility(page);
  const wide = page.viewportSize()!;
  await page.setViewportSize({ width: 360, height: 740 });
  const overflows = await page.evaluate<number[]>(
    '[...document.querySelectorAll("html, dialog")].map((box) => box.scrollWidth - box.clientWidth)',
  );
  expect(Math.max(...overflows), `sideways scrolling at ${page.url()}`).toBe(0);
  await page.setViewportSize(wide);
}

/** Clicks an action's first button, and gives the dialog once it has the equal command. */
export async function ask(page: Page, label: string, scope: Scope = page): Promise<Locator> {
  await button(scope, label).first().click();
  const dialog = page.getByRole("dialog");
  await reads(dialog, "The same in a terminal");
  return dialog;
}

/** Confirms the open dialog, and waits until the page reports this outcome. */
export async function confirm(page: Page, label: string, outcome: string): Promise<void> {
  const dialog = page.getByRole("dialog");
  await button(dialog, label).click();
  await page.getByRole("status").getByText(outcome).waitFor();
  await dialog.waitFor({ state: "detached" });
}

/** Takes an action whose dialog must say these things, and must be accessible. */
export async function act(
  page: Page,
  label: string,
  says: (string | RegExp)[],
  outcome: string,
): Promise<void> {
  await reads(await ask(page, label), ...says);
  await checkLayout(page);
  await confirm(page, label, outcome);
}
