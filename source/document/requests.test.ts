import { describe, expect, test } from "vitest";
import { decodeJson, type JsonObject } from "../../shared/base/json.js";
import { parseDocuments } from "../manifest/read.js";
import { cluster, configMap, ocmWork, workSet, workWith } from "./documents.fixture.js";
import { type DocumentFlags, type Requests, toRequests } from "./requests.js";
import { specDocument } from "./write.js";

function requests(values: JsonObject[], flags: DocumentFlags = {}): Promise<Requests> {
  return toRequests(
    values.map((value, index) => ({ value, place: `f.yaml:${index + 1}` })),
    flags,
  );
}

const target = { name: "web", cluster: "edge-1" };
const id = { resource: "configmaps", namespace: "default", name: "a" };
const configured = (config: JsonObject): JsonObject =>
  workWith({ manifestConfigs: [{ resourceIdentifier: id, ...config }] });

describe("documents", () => {
  test("every field of an OCM ManifestWork arrives, and its namespace is the cluster", async () => {
    const { works, warnings } = await requests([ocmWork]);
    expect(works).toMatchObject([{ ...target, labels: { team: "shop" }, annotations: { note: "x" } }]);
    expect(specDocument(works[0]!.spec!)).toEqual(ocmWork.spec);
    expect(warnings).toEqual([]);
  });

  test("a strategy that names no type does not become a forced one", async () => {
    const { works } = await requests([configured({ updateStrategy: {} })]);
    expect(works[0]?.spec?.manifestConfigs[0]?.updateStrategy).toMatchObject({ type: "" });
  });

  test("what an OCM hub added is passed over, and so is the copy that holds the Secrets", async () => {
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "{}" };
    const exported = workWith(
      {},
      { uid: "u", resourceVersion: "1", finalizers: ["f"], creationTimestamp: null, annotations },
    );
    expect(await requests([{ ...exported, status: { anything: 1 } }])).toEqual(
      await requests([workWith({})]),
    );
  });

  test("plain manifests make one work beside the documents", async () => {
    const result = await requests([configMap("x"), workWith({}), cluster, configMap("y")], {
      name: "rest",
      cluster: "edge-1",
    });
    expect(result.works.map(({ name, spec }) => [name, spec?.workload?.manifests.length])).toEqual([
      ["web", 1],
      ["rest", 2],
    ]);
    expect(result.clusters).toMatchObject([{ name: "edge-1", spec: { values: { region: "eu" } } }]);
  });

  test("another project's kind Cluster is a plain manifest", async () => {
    const { works, clusters } = await requests(
      [{ ...cluster, apiVersion: "cluster.x-k8s.io/v1beta1" }],
      target,
    );
    expect([works.length, clusters.length]).toEqual([1, 0]);
  });

  test("a List among a work's manifests gives its items", async () => {
    const list = { apiVersion: "v1", kind: "List", items: [configMap("a"), configMap("b")] };
    const { works } = await requests([workWith({ workload: { manifests: [list] } })]);
    expect(works[0]?.spec?.workload?.manifests.map(decodeJson)).toEqual(list.items);
    const spec = { clusterSelector: {}, template: { workload: { manifests: [list] } } };
    const { workSets } = await requests([{ ...workSet, spec }]);
    expect(workSets[0]?.spec?.template?.workload?.manifests.map(decodeJson)).toEqual(list.items);
  });

  test("an identical document counts once, and a differing one is refused", async () => {
    expect((await requests([workWith({}), workWith({})])).works).toHaveLength(1);
    await expect(requests([workWith({}), workWith({ adopt: true })])).rejects.toThrow(
      /^f.yaml:2: .*duplicate.* f.yaml:1$/,
    );
  });

  test("a fault in a manifest of a ManifestWork names the manifest's line", async () => {
    const text =
      "apiVersion: spokework.dev/v1\nkind: ManifestWork\nspec:\n  workload:\n    manifests:\n    - apiVersion: v1\n      kind: Pod\n";
    await expect(toRequests(parseDocuments(text, "w.yaml").documents, target)).rejects.toThrow(
      /^w.yaml:6: Pod: metadata.name is missing$/,
    );
  });

  const selecting = (clusterSelector: JsonObject | null): JsonObject => ({
    ...workSet,
    spec: { ...(workSet.spec as JsonObject), clusterSelector },
  });
  test.each<[JsonObject, string]>([
    [
      workWith({ manifestConfig: [] }),
      'unknown field "manifestConfig" in spec; did you mean manifestConfigs?',
    ],
    [workWith({ default_namespace: "a" }), "did you mean defaultNamespace?"],
    [
      configured({ updateStrategy: { serverSideApply: { forse: true } } }),
      "in spec.manifestConfigs[0].updateStrategy.serverSideApply; did you mean force?",
    ],
    [workWith({ workload: { manifest: [] } }), "did you mean manifests?"],
    [{ ...workWith({}), specs: {} }, "did you mean spec?"],
    [
      { ...workWith({}), apiVersion: "work.open-cluster-management.io/v1", kind: "Manifestwork" },
      "did you mean ManifestWork?",
    ],
    [workWith({}, { label: {} }), "did you mean labels?"],
    [workWith({}, { name: "Web" }), 'name: "Web" must be'],
    [workWith({}, { namespace: null }), "names no cluster"],
    [
      workWith({}, { annotations: { "spokework.dev/actuation-mode": "Paused" } }),
      "has no effect on a ManifestWork",
    ],
    [workWith({ adopt: "true" }), "spec.adopt must be true or false, not a string"],
    [workWith({ syncWindows: {} }), "spec.syncWindows must be a list"],
    [workWith({ ignoreDifferences: [null] }), "spec.ignoreDifferences[0] is empty"],
    [workWith({ deleteOption: { ttlSecondsAfterFinished: 1.5 } }), "must be a whole number"],
    [workWith({ workload: null }), "no manifests"],
    [{ ...workWith({}), kind: "Manifestwork" }, "did you mean ManifestWork?"],
    [{ ...workWith({}), apiVersion: "spokework.dev/v2" }, "this version reads spokework.dev/v1"],
    [
      { ...cluster, metadata: { name: "edge-1", labels: { replicas: 3 } } },
      'metadata.labels["replicas"] must be a string, not a number; put it in quotes',
    ],
    [
      { ...cluster, metadata: { name: "a", namespace: "b" } },
      'unknown field "namespace" in the metadata of a Cluster',
    ],
    [selecting(null), "clusterSelector is missing"],
    [selecting({ matchLabels: null }), "spec.clusterSelector.matchLabels is empty"],
    [selecting({ tier: "edge" }), 'unknown field "tier" in spec.clusterSelector'],
    [selecting({ matchLabels: JSON.parse('{"__proto__":"x"}') }), "__proto__"],
  ])("mistake %# is refused with its place", async (document, message) => {
    const error = await requests([document]).catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: "InvalidArgument",
      message: expect.stringMatching(/^f.yaml:1: (?!f.yaml)/),
    });
    expect(error.message).toContain(message);
  });

  test.each<[JsonObject, RegExp]>([
    [
      workWith({ manifestConfigs: [{ resourceIdentifier: { ...id, resource: "ConfigMap" } }] }),
      /\[0\] matches no manifest/,
    ],
    [
      workWith({ manifestConfigs: [{ resourceIdentifier: { ...id, namespace: "shop" } }] }),
      /\[0\] matches no manifest/,
    ],
    [
      workWith({ manifestConfigs: [{ resourceIdentifier: id }, { resourceIdentifier: id }] }),
      /\[1\] has no effect/,
    ],
    [workWith({ deleteOption: { ttlSecondsAfterFinished: 5 } }), /no condition rule sets Complete/],
  ])("option %#, which OCM accepts and which does nothing, gets a warning", async (document, warning) => {
    expect((await requests([document])).warnings).toEqual([expect.stringMatching(warning)]);
  });
});

describe("flags", () => {
  test("fill what a document leaves open", async () => {
    const flags = {
      ...target,
      namespace: "shop",
      labels: { a: "b" },
      spec: { adopt: true },
      source: { revision: "r" },
    };
    const { works } = await requests([workWith({}, { name: null, namespace: null })], flags);
    expect(works).toMatchObject([
      {
        ...target,
        labels: { a: "b" },
        spec: { defaultNamespace: "shop", adopt: true, source: { revision: "r" } },
      },
    ]);
  });

  test("the checkout is the source only where nothing else is, and loses its credentials", async () => {
    const checkoutSource = { uri: "https://me:token@example.com/a.git", revision: "abc" };
    const sourceOf = async (document: JsonObject) =>
      (await requests([document], { checkoutSource })).works[0]?.spec?.source;
    expect(await sourceOf(workWith({}))).toMatchObject({ uri: "https://example.com/a.git", revision: "abc" });
    expect(await sourceOf(workWith({ source: { revision: "v1" } }))).toMatchObject({
      uri: "",
      revision: "v1",
    });
  });

  test.each<[JsonObject, DocumentFlags, RegExp]>([
    [workWith({}), { name: "other" }, /"web", but --name says "other"/],
    [workWith({}), { cluster: "edge-2" }, /"edge-1", but --cluster says "edge-2"/],
    [workWith({ defaultNamespace: "a" }), { namespace: "b" }, /--namespace says "b"/],
    [
      workWith({ createNamespace: false }),
      { spec: { createNamespace: true } },
      /--create-namespace is given/,
    ],
    [workWith({}, { labels: { a: "1" } }), { labels: { a: "" } }, /the label a/],
    [
      workWith({ source: { uri: "https://a" } }),
      { source: { uri: "https://me:token@b" } },
      /says "https:\/\/b"/,
    ],
    [workSet, { cluster: "edge-1" }, /--cluster does not apply to the WorkSet/],
    [cluster, { namespace: "shop" }, /only Cluster documents/],
    [configMap("a"), { cluster: "edge-1" }, /give --name/],
    [configMap("a"), { name: "web" }, /give --cluster/],
  ])("conflict or gap %# is an error", async (document, flags, message) => {
    await expect(requests([document], flags)).rejects.toThrow(message);
  });
});

describe("workload.from", () => {
  const from = [{ helm: { chart: "../chart" } }];
  const work = workWith({ workload: { from } });
  const set = { ...workSet, spec: { clusterSelector: {}, template: { workload: { from } } } };
  const inFile = (value: JsonObject, file: string) => ({ value, file, place: `${file}:1` });

  test("is kept for rendering, with the folder that its paths start from", async () => {
    const requests = await toRequests([
      inFile(work, "a/w.yaml"),
      inFile(work, "a/copy.yaml"),
      inFile(set, "b/s.yaml"),
    ]);
    expect([...requests.unrendered]).toEqual([
      [requests.works[0], { entries: from, base: "a", place: "a/w.yaml:1" }],
      [requests.workSets[0], { entries: from, base: "b", place: "b/s.yaml:1" }],
    ]);
  });

  test("makes the same document in another folder a different one", async () => {
    await expect(toRequests([inFile(work, "a/w.yaml"), inFile(work, "b/w.yaml")])).rejects.toThrow(
      "a duplicate that differs",
    );
  });

  test.each([
    [{ form: from }, 's.yaml:1: unknown field "form" in spec.template.workload; did you mean from?'],
    [{ from: [{ helm: {} }] }, "s.yaml:1: spec.template.workload.from[0].helm.chart is required"],
  ])("names the place of %j", async (workload, message) => {
    const value = { ...set, spec: { clusterSelector: {}, template: { workload } } } as JsonObject;
    await expect(toRequests([inFile(value, "s.yaml")])).rejects.toThrow(message);
  });
});
