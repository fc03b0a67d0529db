import { describe, expect, test } from "vitest";
import { chartFiles, configMap, type Files, project } from "../../test/render/project.js";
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

describe("a folder of documents", () => {
  const workSet = (name: string, ...from: object[]) => ({
    apiVersion: "spokework.dev/v1",
    kind: "WorkSet",
    metadata: { name },
    spec: { clusterSelector: {}, template: { workload: { from } } },
  });
  const valuesFiles = ["values/all.yaml", "${{ cluster.name }}.values.yaml"];
  const repository: Files = {
    "shop.yaml": workSet(
      "shop",
      { helm: { chart: "charts/shop", valuesFiles } },
      { kustomize: "overlays/${{ cluster.labels.ring }}" },
      { path: "manifests" },
    ),
    ...chartFiles("charts/shop", {
      "values.yaml": "a: 1",
      "templates/a.yaml": "apiVersion: spokework.dev/v1\n{{",
    }),
    ...chartFiles("charts/unused", { "values.yaml": "a: 1" }),
    ...chartFiles("charts/beside", { "fleet.yaml": workSet("beside", { helm: { chart: "." } }) }),
    "values/all.yaml": "password: ENC[needs no key]",
    "edge-1.values.yaml": "a: 2",
    "overlays/canary/kustomization.yaml": { resources: ["../../base"] },
    "base/Kustomization": { resources: ["a.yaml"] },
    "base/a.yaml": configMap("a"),
    "manifests/b.yaml": configMap("b", "text: 'apiVersion: spokework.dev/v1'"),
  };
  const read = (more: Files, flags: ApplyFlags = {}) =>
    readRequests({ filename: [project({ ...repository, ...more }).root], ...flags });

  test("may hold charts, overlays and all else that `from` names, and documents among them", async () => {
    const { works, workSets } = await read({});
    expect([works, workSets.map(({ name }) => name)]).toEqual([[], ["beside", "shop"]]);
  });

  test("is refused if a document in a chart's folder is broken", async () => {
    await expect(
      read({ "charts/beside/fleet.yaml": "apiVersion: spokework.dev/v1\nkind: [" }),
    ).rejects.toThrow(/fleet.yaml:\d+:\d+: syntax error/);
  });

  test("is refused if a kustomization could be hiding plain manifests from their work", async () => {
    await expect(read({ "plain.yaml": configMap("c") }, { name: "plain", selector: "a=b" })).rejects.toThrow(
      "base has a kustomization.yaml",
    );
  });
});
