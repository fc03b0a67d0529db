import { expect, test } from "vitest";
import { ClusterSpecSchema } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { RolloutSchema } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { decodeValues, normalizeValues } from "../../shared/workset/cluster-values.js";
import { resolve } from "../../shared/workset/substitution.js";
import { messageDocument, messageFromDocument } from "./message.js";

test("percentages and numbers are read, and written as they were", () => {
  const document = {
    stages: [{ name: "canary", maxConcurrent: "50%" }],
    maxConcurrent: 3,
    maxFailures: "10%",
  };
  const rollout = messageFromDocument(RolloutSchema, document, "rollout");
  expect(rollout).toMatchObject({
    stages: [{ maxConcurrentPercent: 50 }],
    maxConcurrent: 3,
    maxFailuresPercent: 10,
  });
  expect(messageDocument(RolloutSchema, rollout)).toEqual(document);
});

test.each([
  [{ maxConcurrent: "0%" }, "rollout.maxConcurrent must be a whole number, or a percentage from 1% to 100%"],
  [{ maxFailures: "101%" }, "a percentage from 0% to 100%"],
  [{ maxFailures: "2.5%" }, "a percentage from 0% to 100%"],
  [{ maxConcurrent: "3" }, "without quotes"],
  [{ maxConcurrentPercent: 5 }, 'unknown field "maxConcurrentPercent"'],
])("%j is refused", (document, message) => {
  expect(() => messageFromDocument(RolloutSchema, document, "rollout")).toThrow(message);
});

test("a cluster's values keep their types, and its strings stay where older programs read them", () => {
  const values = { port: "80", id: 2n ** 60n, off: false, db: { host: "a", port: 5432 }, "db.host": "b" };
  const spec = messageFromDocument(ClusterSpecSchema, { values }, "spec");
  expect(spec.values).toEqual({ port: "80", "db.host": "b" });
  expect(messageDocument(ClusterSpecSchema, spec)).toEqual({ values });
  const cluster = { name: "c", labels: {}, values: decodeValues(spec) };
  const found = ["db.host", "db.port", "off", "db.user", "port.length"].map((name) =>
    resolve(`cluster.values.${name}`, cluster),
  );
  expect(found).toEqual(["b", 5432, false, undefined, undefined]);
});

test.each([
  [{ values: {}, jsonValues: { a: "{" } }, 'spec.jsonValues["a"]: it is not valid JSON'],
  [{ values: { a: "1" }, jsonValues: { a: "1" } }, "spec.values has this key too"],
])("a caller's values %j are refused", (values, message) => {
  expect(() => normalizeValues(values)).toThrow(message);
});
