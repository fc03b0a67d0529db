import { describe, expect, test } from "vitest";
import { liveObject, open } from "../demo.js";
import { act, ask, checkLayout, confirm, link, main, reads, region, section } from "../page.js";

async function imageOf(cluster: string, name: string): Promise<string> {
  return (await liveObject(cluster, `deployment/${name}`, name)).spec.template.spec.containers[0].image;
}

describe("two clicks from the first screen", () => {
  test("show a conflict's field, its manager and the action that fixes it", async () => {
    const { page } = await open("/");
    const field = '.spec.template.spec.containers[name="gateway"].image';
    await link(region(page, "Failures"), "gateway").click();
    const diagnosis = region(page, "Diagnosis");
    await reads(diagnosis, "ApplyConflict Deployment gateway/gateway", `${field} is held by kubectl-set`);
    await checkLayout(page);

    await reads(await ask(page, "Force conflicts", diagnosis), `${field} (kubectl-set)`, "--force-conflicts");
    await checkLayout(page);
    expect(await imageOf("us-east", "gateway")).toMatch(/hotfix$/);
    await confirm(page, "Force conflicts", "work/gateway on us-east sync requested");
    await reads(main(page), "gateway Ready generation 1");
    expect(await imageOf("us-east", "gateway")).toMatch(/:1\.14\.2$/);
  });

  test("show a crashing pod's reason and the rollback, beside a retry", async () => {
    const { page } = await open("/");
    await link(region(page, "Failures"), "checkout").click();
    await reads(region(page, "Diagnosis"), "Deployment checkout/checkout", "CrashLoopBackOff", "exit code 1");
    await link(page, "Rollout of checkout").click();
    await reads(region(page, "Stages"), "Roll back to 1");

    await act(page, "Resume", ["Lets generation 2, which has halted, try again"], "resume requested");
    await act(page, "Roll back to 1", ["Changes Deployment checkout/checkout"], "as generation 3");
    await reads(main(page), "checkout Complete generation 3");
    expect(await imageOf("eu-canary", "checkout")).toMatch(/:4\.6\.0$/);
    await section(page, "Fleet").click();
    await region(page, "Failures").waitFor();
    expect(await region(page, "Failures").innerText()).not.toContain("checkout");
  });
});
