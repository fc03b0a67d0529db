import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { WorkRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { encodeJson, type JsonObject } from "../../shared/base/json.js";
import { imagesDigest, imagesKeyOf, openImageLists } from "./image-lists.js";
import { imagesOf } from "./manifest-images.js";

const pod = { containers: [{ image: "b:1" }, { image: "b:1" }], initContainers: [{ image: "a:1" }] };
const secret = { apiVersion: "v1", kind: "Secret", stringData: { image: "hunter2" } };

test.each<[string, JsonObject, string[]]>([
  [
    "a CronJob",
    { kind: "CronJob", spec: { jobTemplate: { spec: { template: { spec: pod } } } } },
    ["a:1", "b:1"],
  ],
  ["an image volume", { kind: "Pod", spec: { volumes: [{ image: { reference: "model:1" } }] } }, ["model:1"]],
  [
    "a custom resource",
    { kind: "Database", spec: { imageName: "db:1", backup: { image: "tool" } } },
    ["db:1", "tool"],
  ],
  [
    "labels",
    { kind: "Pod", metadata: { labels: { image: "a" } }, spec: { nodeSelector: { image: "a" } } },
    [],
  ],
  [
    "a hook",
    { kind: "Pod", metadata: { annotations: { "helm.sh/hook": "pre-install" } }, spec: pod },
    ["a:1", "b:1"],
  ],
  [
    "a hook that never runs",
    { kind: "Pod", metadata: { annotations: { "helm.sh/hook": "test" } }, spec: pod },
    [],
  ],
  ["a ConfigMap", { kind: "ConfigMap", data: { image: "logo.png" } }, []],
  ["a Secret", secret, []],
  ["a Secret inside another object", { kind: "Bundle", spec: { objects: [secret], image: "a" } }, ["a"]],
])("the images of %s", (_case, manifest, expected) => {
  expect(imagesOf(create(WorkSpecSchema, { workload: { manifests: [encodeJson(manifest)] } }))).toEqual(
    expected,
  );
});

const [one, two] = ["1".repeat(64), "2".repeat(64)];
const keyOf = (digest: string, stored = "") =>
  imagesKeyOf(create(WorkRecordSchema, { head: { digest }, imagesDigest: stored }));

test("different bundles with equal images share a key", () => {
  expect(keyOf(one, imagesDigest(one, ["a"]))).toBe(keyOf(two, imagesDigest(two, ["a"])));
  expect(keyOf(one, imagesDigest(one, ["a"]))).not.toBe(keyOf(two, imagesDigest(two, ["b"])));
});

test("a record that 0.1.0 stored, or gave a new spec, is known by its bundle", () => {
  expect([keyOf(two), keyOf(two, imagesDigest(one, ["a"]))]).toEqual([two, two]);
});

test("a lost bundle is not remembered as one without images, and any other failure is the search's", async () => {
  const failing = (code: "DataLoss" | "Unavailable") =>
    openImageLists({ get: () => Promise.reject(new SpokeworkError(code, "failed")) });
  const lists = failing("DataLoss");
  expect([await lists.read("key", one), lists.known("key")]).toEqual([undefined, undefined]);
  await expect(failing("Unavailable").read("key", one)).rejects.toThrow("failed");
});
