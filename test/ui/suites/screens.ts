import { describe, expect, test } from "vitest";
import { imageOf } from "../../../cli/demo/manifests.js";
import { eventually } from "../../support/eventually.js";
import { open } from "../demo.js";
import {
  button,
  checkLayout,
  diffHas,
  heading,
  link,
  lists,
  main,
  reads,
  region,
  row,
  searchbox,
  section,
} from "../page.js";

describe("the screen", () => {
  test("of the fleet says what is broken, where and since when", async () => {
    const { page } = await open("/");
    await reads(
      region(page, "Failures"),
      /ApplyConflict gateway us-east .* with kubectl-set \w+ ago/,
      /Failed checkout eu-canary .*CrashLoopBackOff.*? \w+ ago/,
    );
    await reads(region(page, "Works by state"), "2 failed", "1 paused", "3 out of touch");
    await reads(
      region(page, "Rollouts under way"),
      "checkout Halted canary",
      "catalog AwaitingPromotion canary",
    );
    await lists(region(page, "Offline clusters"), ["store-lyon"]);
    await reads(region(page, "Apply sets that need someone"), "settings Held");
    await checkLayout(page);

    await link(region(page, "Clusters by WorkSets"), "log-shipper on store-lyon: out of touch").click();
    await reads(region(page, "Objects"), /out of touch/);
    await page.goBack();
    await link(page, "2 failed").click();
    await lists(region(page, "Matches"), ["checkout", "gateway"]);
    await checkLayout(page);
  });

  test("of the clusters leads to why one is offline", async () => {
    const { page } = await open("/clusters");
    await reads(region(page, "Matches"), /eu-canary Connected .*1 failed .*ring=canary/);
    await checkLayout(page);
    await button(page, "OutOfTouch 1").click();
    await lists(region(page, "Matches"), ["store-lyon"]);
    await link(page, "store-lyon").click();
    await reads(region(page, "Diagnosis"), "last heard from", "spokework doctor");
    await lists(region(page, "Works"), ["log-shipper", "till", "trust-bundle"]);
    await checkLayout(page);
  });

  test("of a work has its objects by phase and wave, their conditions, and its last change", async () => {
    const { page } = await open("/works/eu-west/orders");
    const objects = region(page, "Objects");
    await reads(
      objects,
      /pre-apply hooks Job orders\/migrate Succeeded apply, wave 0 .*queue.* wave 1 .*orders\/orders/i,
    );
    await lists(region(page, "History"), ["2", "1"]);
    await diffHas(
      page,
      `- - image: ${imageOf("orders", "3.1.0")}`,
      `+ - image: ${imageOf("orders", "3.2.0")}`,
    );
    await button(objects, "Deployment orders/queue Ready").click();
    await reads(objects, /orders\/queue Ready Applied=True .*Ready=True/);
    await checkLayout(page);

    await searchbox(page, "Filter objects").fill("secret");
    await eventually(async () => expect(await objects.getByRole("button").allInnerTexts()).toHaveLength(1));
    await page.reload();
    await reads(objects, /wave 0 Secret orders\/database Ready$/i);
  });

  test("of a work can ask again for a diff that did not arrive", async () => {
    const { page, allowErrors } = await open("/works?name=orders");
    allowErrors(/net::ERR_FAILED/);
    await page.route(/DiffGenerations$/, (route) => route.abort(), { times: 1 });
    await link(page, "orders").click();
    await reads(page.getByRole("alert"), "The diff cannot be shown");
    await button(page, "Try again").click();
    await diffHas(page, '+ release: "3.2.0"');
  });

  test("of a rollout has its stages and the reason for a halt", async () => {
    const { page } = await open("/rollouts/checkout");
    await reads(
      region(page, "Stages"),
      "eu-canary failed in stage canary",
      /canary Halted .*1 failed europe Pending .* rest Pending/,
    );
    await reads(region(page, "Failures"), /eu-canary .*CrashLoopBackOff/);
    await lists(region(page, "Works"), ["checkout", "checkout", "checkout"]);
    await reads(region(page, "Diff"), "checkout:4.6.0", "checkout:fail");
    await checkLayout(page);
  });

  test("of a rollout follows the demo's releases", async () => {
    const { page } = await open("/rollouts/search");
    await reads(region(page, "History"), /\b([3-9]|\d\d) Complete admin/);
  });

  test("of the apply sets has the revision, a held removal and the command that approves it", async () => {
    const { page } = await open("/", { permissions: ["clipboard-read", "clipboard-write"] });
    await section(page, "Apply sets").click();
    await heading(page, "Apply sets").waitFor();
    const settings = region(page, "Apply set settings");
    await reads(settings, /Held .*settings\.git Revision b81d07e/, "prune work/redirects on eu-west");
    await checkLayout(page);
    await button(settings, "Copy").click();
    await button(settings, "Copied").waitFor();
    expect(await page.evaluate("navigator.clipboard.readText()")).toMatch(
      /^spokework approve applyset settings --revision b81d07e --config \S+$/,
    );
  });

  test("of activity has the events, and the audit log", async () => {
    const { page } = await open("/activity");
    await row(page, /^RolloutHalted the rollout of workset checkout/).waitFor();
    await checkLayout(page);
    await link(page, "work checkout failed on eu-canary").click();
    await link(region(page, "Details"), "Events").click();
    await reads(region(page, "Events"), "WorkFailed");
    expect(await searchbox(page, "Cluster").inputValue()).toBe("eu-canary");

    await button(page, "Audit log").click();
    await searchbox(page, "Cluster").fill("eu-west");
    await searchbox(page, "Name").fill("billing");
    await lists(region(page, "Audit log"), ["admin", "admin"]);
    await reads(region(page, "Audit log"), /PauseWork eu-west billing .*month-end close.* ApplyWork/);
    await checkLayout(page);
  });

  test("says that it is loading, that it has found nothing, or why the request is bad", async () => {
    const { page, goto } = await open("/no/such/page");
    await heading(page, "No such page").waitFor();

    let answer = (): void => undefined;
    const answered = new Promise<void>((resolve) => {
      answer = resolve;
    });
    await page.route(/WatchScreen$/, (route) => answered.then(() => route.continue()), { times: 1 });
    await section(page, "Works").click();
    await reads(main(page).getByRole("status"), "Loading…");
    await checkLayout(page);
    answer();

    await searchbox(page, "Search works").fill("no-such-work");
    await reads(region(page, "Matches"), "No work matches.");
    await searchbox(page, "Label").fill("a in (");
    await reads(page.getByRole("alert"), "Invalid request", "a in (");
    await checkLayout(page);
    for (const path of ["/works/eu-west/none", "/clusters/none", "/rollouts/none"]) {
      await goto(path);
      await reads(page.getByRole("alert"), "Not found", "none");
    }
  });
});
