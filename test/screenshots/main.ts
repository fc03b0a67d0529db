// Takes the README's picture of the web view. With a folder, it puts every screen there instead, to look through.
import { join } from "node:path";
import type { Page } from "playwright-core";
import { packageRoot } from "../../shared/process/version.js";
import { launchBrowser, type OpenView, openView, servingUi } from "../support/browser.js";
import { startCommand } from "../support/running-command.js";

const screens: Record<string, { path: string; click?: string }> = {
  fleet: { path: "/" },
  works: { path: "/works" },
  "no-match": { path: "/works?text=nothing" },
  clusters: { path: "/clusters" },
  cluster: { path: "/clusters/store-lyon" },
  conflict: { path: "/works/us-east/gateway" },
  dialog: { path: "/works/us-east/gateway", click: "Force conflicts" },
  "hooks-and-diff": { path: "/works/eu-west/orders" },
  "not-found": { path: "/works/eu-west/nothing" },
  rollout: { path: "/rollouts/checkout" },
  "apply-sets": { path: "/apply-sets" },
  events: { path: "/activity" },
  audit: { path: "/activity?log=audit" },
};

const sizes = { wide: { width: 1280, height: 800 }, narrow: { width: 390, height: 800 } };

async function settled(page: Page): Promise<void> {
  await page.getByText("Live", { exact: true }).waitFor();
  await page.getByText(/^(Comparing|Asking the hub).*…$/).waitFor({ state: "detached" });
}

async function takeAll({ page, goto }: OpenView, folder: string): Promise<void> {
  for (const [name, { path, click }] of Object.entries(screens)) {
    for (const [width, size] of Object.entries(sizes)) {
      await page.setViewportSize(size);
      await goto(path);
      if (click) await page.getByRole("button", { name: click }).first().click();
      await settled(page);
      for (const colorScheme of ["light", "dark"] as const) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({
          path: join(folder, `${name}-${width}-${colorScheme}.png`),
          fullPage: !click,
        });
      }
    }
  }
}

const [folder] = process.argv.slice(2);
const browser = await launchBrowser();
const demo = startCommand(["demo", "--ui", "--no-open"]);
try {
  const [ui] = await Promise.all([servingUi(demo), demo.prints(/The fleet is ready/)]);
  const view = await openView(browser, ui, { viewport: sizes.wide, colorScheme: "light" });
  await settled(view.page);
  if (folder) await takeAll(view, folder);
  else await view.page.screenshot({ path: join(packageRoot, "docs", "images", "fleet.png"), fullPage: true });
  await view.close();
} finally {
  await browser.close();
  await demo.stop();
}
