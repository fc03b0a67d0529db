import { describe, expect, test } from "vitest";
import { configMap } from "../../../cli/demo/manifests.js";
import { eventually } from "../../support/eventually.js";
import { annotated, job } from "../../support/objects.js";
import { client, deliver, liveObject, open } from "../demo.js";
import { act, ask, button, checkLayout, confirm, diffHas, lists, main, reads, region } from "../page.js";

describe("a work", () => {
  test("is paused with a reason, resumed and synced", async () => {
    const work = await deliver("held", "1");
    const { page } = await open("/works/eu-west/held");
    const dialog = await ask(page, "Pause");
    await dialog.getByRole("textbox", { name: "Reason" }).fill("it's $HOME");
    await reads(dialog, "Pause work held on eu-west?", "writes nothing", "--reason 'it'\\''s $HOME'");
    await checkLayout(page);
    await confirm(page, "Pause", "work/held on eu-west pause requested");
    await reads(region(page, "Conditions"), "Paused=True");
    expect((await client.get(work)).pause).toMatchObject({ reason: "it's $HOME" });
    expect(await button(page, "Sync").count()).toBe(0);

    await act(page, "Resume", ["spokework resume work held --cluster eu-west"], "resume requested");
    await reads(region(page, "Conditions"), "Paused=False");
    expect((await client.get(work)).sync).toBeUndefined();
    await act(page, "Sync", ["spokework sync work held --cluster eu-west"], "sync requested");
    expect((await client.get(work)).sync).toMatchObject({ forceConflicts: false, rerun: false });
  });

  test("shows the diff of any two generations, and is rolled back to any", async () => {
    await deliver("steps", "first");
    await deliver("steps", "second");
    const manifests = [configMap("steps", { value: "third" }), configMap("extra", {})];
    await deliver("steps", "", { manifests });
    const { page } = await open("/works/eu-west/steps");
    const diff = region(page, "Diff");
    await diffHas(page, "- value: second", "+ value: third", "+ name: extra");
    await diff.getByRole("combobox", { name: "From generation" }).selectOption("1");
    await diff.getByRole("combobox", { name: "To generation" }).selectOption("2");
    await page.waitForURL(/from=1&to=2/);
    await page.reload();
    await diffHas(page, "- value: first", "+ value: second");

    const says = [
      /Deletes.*: ConfigMap default\/extra/,
      "Changes ConfigMap default/steps",
      "--to-generation 1",
    ];
    await act(page, "Roll back to 1", says, "rolled back to generation 1, as generation 4");
    await lists(region(page, "History"), ["4", "3", "2", "1"]);
    await eventually(async () => {
      expect((await liveObject("eu-west", "configmap/steps")).data).toEqual({ value: "first" });
      expect(await liveObject("eu-west", "configmap/extra")).toBeUndefined();
    });
  });

  test("runs a failed hook again, or goes on without it", async () => {
    const hook = annotated(job("check", "check:fail", { backoffLimit: 0 }), {
      "spokework.dev/hook": "pre-apply",
    });
    await client.apply({ cluster: "eu-west", name: "hooked", manifests: [hook, configMap("hooked", {})] });
    const { page } = await open("/works/eu-west/hooked");
    await reads(region(page, "Diagnosis"), "HookFailed");
    const first = (await liveObject("eu-west", "job/check")).metadata.uid;
    await act(
      page,
      "Run again",
      ["runs again the hooks that have failed: Job default/check"],
      "sync requested",
    );
    await eventually(async () => {
      const { metadata, status } = await liveObject("eu-west", "job/check");
      return metadata.uid !== first && status.failed === 1;
    });
    await act(page, "Skip hooks", ["--skip-hooks"], "sync requested");
    await reads(region(page, "Objects"), "ConfigMap default/hooked Ready");
  });

  test("that changes while a dialog is open refuses the action", async () => {
    await deliver("raced", "1");
    await deliver("raced", "2");
    const { page, allowErrors } = await open("/works/eu-west/raced");
    allowErrors(/status of 409/);
    const dialog = await ask(page, "Roll back to 1");
    const work = await deliver("raced", "3");
    await reads(main(page), "generation 3");
    await button(dialog, "Roll back to 1").click();
    await reads(dialog.getByRole("alert"), /generation 3.* 2/);
    expect(await button(dialog, "Roll back to 1").isDisabled()).toBe(true);
    await checkLayout(page);
    await button(dialog, "Close").click();
    expect((await client.get(work)).generation).toBe(3);
  });

  test("that has changed by the time of the click offers no confirmation", async () => {
    await deliver("overtaken", "1");
    const { page, allowErrors } = await open("/works/eu-west/overtaken");
    allowErrors(/status of 409/);
    await page.route(/PlanAction$/, (route) => deliver("overtaken", "2").then(() => route.continue()));
    await button(page, "Sync").click();
    const dialog = page.getByRole("dialog");
    await reads(dialog.getByRole("alert"), "is at generation 2, not 1");
    expect(await button(dialog, "Sync").isDisabled()).toBe(true);
  });

  test("that is deleted while open says so, and its dialog cannot act on a new one of that name", async () => {
    const work = await deliver("doomed", "1");
    const { page, allowErrors } = await open("/works/eu-west/doomed");
    allowErrors(/status of 409/);
    const dialog = await ask(page, "Pause");
    await client.delete(work, { wait: true });
    await reads(main(page), "Not found");
    expect(await main(page).innerText()).not.toMatch(/Ready|Sync/);

    await deliver("doomed", "again");
    await reads(main(page), "Ready generation 1");
    await button(dialog, "Pause").click();
    await reads(dialog.getByRole("alert"), /deleted/);
    expect((await client.get(work)).pause).toBeUndefined();
  });
});
