import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { GetRotationResponseSchema, RotationStage } from "../../proto/gen/spokework/v1/rotation_pb.js";
import { blockers, headline, rotationSteps } from "./rotation-steps.js";

type Status = Omit<MessageInitShape<typeof GetRotationResponseSchema>, "$typeName">;

const unrotated = { name: "old" };
const started = { name: "one", rotation: 1, rotating: true };
const finished = { name: "two", rotation: 1 };
const statusOf = (change: Status) =>
  create(GetRotationResponseSchema, {
    replica: started,
    replicas: [started],
    stage: RotationStage.RESEALED,
    ...change,
  });
const credential = (role: string, keyKnown: boolean): Status => ({
  credentials: [{ claims: { id: "1", name: "x", role }, keyKnown }],
});

test.each<[string, Status, string[], string[]]>([
  ["nothing", {}, [], []],
  ["a replica without the keys", { replicas: [started, unrotated] }, ["replicas"], ["replicas"]],
  [
    "keys from another copy of the folder",
    { replicas: [started, { ...started, secretFingerprint: "other" }] },
    ["replicas"],
    ["replicas"],
  ],
  ["a hub of 0.1.0", { replicas: [started, {}] }, ["replicas"], ["replicas"]],
  ["a store that has not switched", { stage: RotationStage.UNSPECIFIED }, ["store"], ["store"]],
  ["a store that is not marked resealed", { stage: RotationStage.SWITCHED }, ["store"], ["store"]],
  ["a late record", { previousRecords: 1 }, ["store"], ["store"]],
  ["a late blob", { previousBlobs: 1 }, ["store"], ["store"]],
  ["NATS's old certificate", { natsError: "unable to verify" }, ["NATS"], ["NATS"]],
  ["an offline cluster", credential("agent", true), [], []],
  ["an offline cluster whose key is unknown", credential("agent", false), ["agents"], []],
  ["an agent of 0.1.0", { oldAgents: ["x"] }, [], []],
  ["an operator", credential("editor", true), ["operators"], []],
])("with %s in the way", (_what, change, waiting, despiteForce) => {
  const steps = rotationSteps(statusOf(change));
  expect([false, true].map((force) => blockers(steps, force).map(({ what }) => what))).toEqual([
    waiting,
    despiteForce,
  ]);
});

test.each<[Status, string]>([
  [{ replica: unrotated, replicas: [unrotated] }, "No hub has been given new keys"],
  [{ replica: unrotated, replicas: [unrotated, started] }, "under way"],
  [{}, "ready for `spokework rotation finish`"],
  [{ replica: finished, replicas: [finished, started] }, "the previous keys still work"],
  [{ replica: finished, replicas: [finished], ...credential("editor", true) }, "is finished."],
])("the headline of %j has %s", (change, expected) => {
  expect(headline(statusOf(change))).toContain(expected);
});
