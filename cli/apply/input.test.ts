import { expect, test } from "vitest";
import type { ApplyFlags } from "./batch.js";
import { readRequests } from "./input.js";

const example = (path: string) => [new URL(`../../examples/${path}`, import.meta.url).pathname];
const chart = { helm: "oci://registry.example/shop", chartVersion: "1.0.0", name: "shop" };

test.each<[ApplyFlags, string]>([
  [{}, "there is no input"],
  [{ filename: example("web"), set: ["a=b"] }, "--set has no effect without --helm"],
  [{ ...chart, allowRepository: ["oci://registry.example"] }, "has no effect without --restricted"],
  [{ ...chart, selector: " " }, "--selector is empty"],
  [{ kustomize: "" }, "--kustomize is empty"],
  [chart, "give --cluster, or --selector for a fleet"],
  [{ ...chart, name: undefined, cluster: "a" }, "give --name"],
  [{ ...chart, cluster: "a", set: ["a"] }, "must be KEY=VALUE"],
  [{ ...chart, cluster: "a", values: ["absent.yaml"] }, "absent.yaml: cannot be read"],
  [{ ...chart, cluster: "a", values: ["-", "-"] }, "stdin can be read only once"],
  [{ filename: example("fleet/storefront.yaml"), selector: "a=b" }, "a document names its own clusters"],
])("%j is refused", async (flags, message) => {
  await expect(readRequests(flags)).rejects.toThrow(message);
});

test("plain manifests and a chart make one WorkSet, which --adopt lets take over works", async () => {
  const requests = await readRequests({
    ...chart,
    filename: example("web"),
    selector: "tier=edge",
    adopt: true,
  });
  const [workSet] = requests.workSets;
  expect(workSet).toMatchObject({
    adopt: true,
    spec: { clusterSelector: { matchLabels: { tier: "edge" } }, template: { adopt: true } },
  });
  expect(workSet?.spec?.template?.workload?.manifests).not.toEqual([]);
  expect(requests.unrendered.get(workSet!)?.entries).toMatchObject([
    { helm: { chart: chart.helm, version: "1.0.0" } },
  ]);
});
