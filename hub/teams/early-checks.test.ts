import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { TeamLimitsSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import { WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { visibleProblem } from "./early-checks.js";

const team = create(TeamLimitsSchema, {
  name: "shop",
  namespaces: ["shop", "shop-*"],
  clusterResources: [
    { group: "storage.k8s.io", kind: "*" },
    { group: "example.com", kind: "Tenant" },
  ],
  serviceAccount: { namespace: "shop", name: "deployer" },
});
const object = (apiVersion: string, kind: string, metadata: object = {}) => ({
  apiVersion,
  kind,
  metadata: { name: "x", ...metadata },
});
const own = object("v1", "ConfigMap", { namespace: "shop-eu" });
const executor = (name: string) => ({
  subject: { type: "ServiceAccount", serviceAccount: { namespace: "shop", name } },
});

test.each<[string, object, object, string?]>([
  ["a namespace that matches", own, {}],
  [
    "one that only begins alike",
    object("v1", "ConfigMap", { namespace: "shopping" }),
    {},
    "namespace shopping",
  ],
  ["no namespace", object("v1", "ConfigMap"), {}, "namespace default"],
  ["the default namespace", object("v1", "ConfigMap"), { defaultNamespace: "shop" }],
  ["its own Namespace", object("v1", "Namespace", { name: "shop-eu" }), {}],
  ["another Namespace", object("v1", "Namespace", { namespace: "shop" }), {}, "namespace x"],
  ["a listed cluster-scoped kind", object("storage.k8s.io/v1", "StorageClass"), {}],
  [
    "an unlisted one with a namespace",
    object("v1", "PersistentVolume", { namespace: "shop" }),
    {},
    "cluster-scoped",
  ],
  ["a custom kind that may be namespaced", object("example.com/v1", "Widget", { namespace: "shop" }), {}],
  ["a listed one that may not be", object("example.com/v1", "Tenant", { namespace: "x" }), {}],
  ["a namesake in another group", object("other.com/v1", "Tenant", { namespace: "x" }), {}, "namespace x"],
  ["a placeholder", object("v1", "ConfigMap", { namespace: "$".concat("{{ cluster.name }}") }), {}],
  ["a hook that never runs", object("v1", "Pod", { annotations: { "helm.sh/hook": "test" } }), {}],
  ["createNamespace", own, { createNamespace: true }, "namespace default"],
  ["a release elsewhere", own, { adoptReleases: [{ name: "a", namespace: "b" }] }, "namespace b"],
  ["the team's executor", own, { executor: executor("deployer") }],
  ["another executor", own, { executor: executor("root") }, "cannot name the executor shop/root"],
])("%s", (_name, manifest, options, problem) => {
  const spec = create(WorkSpecSchema, {
    ...options,
    workload: { manifests: [Buffer.from(JSON.stringify(manifest))] },
  });
  expect(visibleProblem(team, spec)).toEqual(problem && expect.stringContaining(problem));
});
