import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { ObjectGroupSchema } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { objectLines } from "./object-lines.js";

const groups = [
  { title: "pre-apply hooks", objects: [{ kind: "Job", namespace: "shop", name: "migrate" }] },
  {
    title: "apply",
    objects: [
      {
        kind: "Deployment",
        namespace: "shop",
        name: "web",
        state: { text: "ApplyConflict" },
        detail: "kubectl",
      },
      { kind: "Gateway", name: "edge" },
      { kind: "Gateway", name: "edge" },
    ],
  },
].map((group) => create(ObjectGroupSchema, group));

test.each([
  [undefined, ["pre-apply hooks", "migrate", "apply", "web", "edge", "edge"]],
  ["shop/", ["pre-apply hooks", "migrate", "apply", "web"]],
  [" CONFLICT  kubectl ", ["apply", "web"]],
  ["job web", []],
])("the filter %j leaves the matching objects under their headings", (filter, expected) => {
  expect(objectLines(groups, filter).map(({ key, object }) => object?.name ?? key)).toEqual(expected);
});

test("objects of two API groups with one kind and name have keys of their own", () => {
  expect(new Set(objectLines(groups).map(({ key }) => key)).size).toBe(6);
});
