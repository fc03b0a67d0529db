import { describe, expect, test } from "vitest";
import { configMap } from "../../../cli/demo/manifests.js";
import { client, liveObject, open } from "../demo.js";
import { act, ask, button, main, reads, region } from "../page.js";

function release(name: string, value: string): Promise<unknown> {
  const canary = {
    name: "canary",
    clusterSelector: { matchLabels: { ring: "canary" } },
    manualPromotion: true,
  };
  const spec = {
    clusterSelector: { matchLabels: { tier: "cloud" } },
    rollout: { stages: [canary, { name: "rest" }] },
  };
  return client.workSets.apply({ name, manifests: [configMap(name, { value })], spec });
}

describe("a rollout", () => {
  test("is paused, resumed and promoted", async () => {
    await release("banner", "1");
    const { page } = await open("/rollouts/banner");
    await reads(region(page, "Stages"), "canary AwaitingPromotion");

    await act(page, "Pause", ["Holds the rollout", "spokework pause workset banner"], "pause requested");
    await button(page, "Promote").first().waitFor({ state: "detached" });
    expect((await client.workSets.get("banner")).pause).toBeDefined();
    await act(page, "Resume", ["Ends the pause on 3 clusters"], "resume requested");

    expect(await liveObject("us-east", "configmap/banner")).toBeUndefined();
    await act(
      page,
      "Promote",
      ["goes on to stage rest, of 2 clusters", "--stage canary"],
      "promoted past stage canary",
    );
    await reads(main(page), "banner Complete");
    expect((await liveObject("us-east", "configmap/banner")).data).toEqual({ value: "1" });
  });

  test("is not promoted if another generation has reached the canary since the click", async () => {
    await release("footer", "1");
    const { page, allowErrors } = await open("/rollouts/footer");
    allowErrors(/status of 409/);
    const dialog = await ask(page, "Promote");
    await release("footer", "2");
    await reads(main(page), "AwaitingPromotion generation 2");
    await button(dialog, "Promote").click();
    await reads(dialog.getByRole("alert"), /generation 2.* 1/);
    expect((await client.workSets.get("footer")).status?.phase).toBe("AwaitingPromotion");
  });
});
