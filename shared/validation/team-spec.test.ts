import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { TeamSpecSchema } from "../../proto/gen/spokework/v1/team_pb.js";
import { checkTeamSpec } from "./team-spec.js";

const check = (spec: object): void => checkTeamSpec(create(TeamSpecSchema, { clusterSelector: {}, ...spec }));

test("namespaces and kinds may hold *", () => {
  const spec = { namespaces: ["*", "shop-*"], clusterResources: [{ group: "*", kind: "Cluster*" }] };
  expect(() => check(spec)).not.toThrow();
});

test.each([
  [{ clusterSelector: undefined }, "write clusterSelector: {}"],
  [{ namespaces: ["shop", "Shop"] }, "spec.namespaces[1]"],
  [{ namespaces: [""] }, "spec.namespaces[0]"],
  [{ namespaces: Array(2000).fill("a".repeat(20)) }, "32 KiB"],
  [{ clusterResources: [{ group: "storage.k8s.io/v1", kind: "StorageClass" }] }, "without its version"],
  [{ clusterResources: [{ kind: "persistentvolumes" }] }, "such as ClusterRole"],
  [{ clusterResources: [{ kind: "Namespace" }] }, "in spec.namespaces"],
])("mistake %# is refused with its place", (spec, message) => {
  expect(() => check(spec)).toThrow(message);
});
