import { create } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ClusterFactsSchema } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { PresenceRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import type { Held } from "../../shared/delivery/digests.js";
import { condition } from "../../shared/work/condition.js";
import { shownConditions } from "../index/conditions.js";
import { entry, epoch, stamp } from "../index/work.fixture.js";
import { heldAfter, pendingFor } from "./pending.js";

const held = (more: Partial<Held> = {}): Held => ({
  name: "web",
  specStamp: stamp(5),
  digest: "a",
  gone: false,
  handMade: false,
  ...more,
});
const newer = { specStamp: stamp(6) };

test.each([
  ["what it holds", entry({}, {}), held(), "nothing"],
  ["a work that it lacks", entry({}, {}), undefined, "bundle"],
  ["a work that it asks for again", entry({}, {}), held({ specStamp: undefined, digest: "" }), "bundle"],
  ["new content", entry({ ...newer, digest: "b" }, {}), held(), "bundle"],
  ["a tombstone of content that it has", entry({ ...newer, deleting: true }, {}), held(), "head"],
  [
    "content that it refused, signed anew",
    entry(newer, { errorTypes: ["SignatureInvalid"] }),
    held(),
    "bundle",
  ],
  ["content that it has just deleted", entry(newer, { gone: true }), held(), "bundle"],
  [
    "content that it is deleting",
    entry(newer, { conditions: [condition("Ready", "False", "Deleting")] }),
    held(),
    "bundle",
  ],
  ["a sync", entry({ syncStamp: stamp(7) }, {}), held(), "head"],
  ["a pause", entry({ pauseStamp: stamp(7) }, {}), held(), "pause"],
  ["a restored, older copy", entry({ specStamp: stamp(4), syncStamp: stamp(7) }, {}), held(), "nothing"],
  [
    "a WorkSet's, over its own",
    entry({ ...newer, workSet: "web" }, null),
    held({ handMade: true }),
    "nothing",
  ],
  [
    "a WorkSet's, over its own that has gone since",
    entry({ ...newer, workSet: "web", digest: "b" }, { gone: true }),
    held({ handMade: true }),
    "bundle",
  ],
  ["an unclaimed work", entry(null, {}), held(), "nothing"],
  [
    "a finished deletion that it has forgotten",
    entry({ deleting: true }, { gone: true }),
    undefined,
    "nothing",
  ],
])("for %s, what an agent is sent", (_case, work, holding, expected) => {
  expect(pendingFor(work, holding, epoch)).toBe(expected);
});

test("once the pending delivery has been sent, nothing is pending", () => {
  const any = fc.option(
    fc.tuple(fc.nat(3), fc.constantFrom(9n, epoch, 11n)).map(([revision, of]) => stamp(revision, of)),
    { nil: undefined },
  );
  const registers = fc.record({
    specStamp: any,
    pauseStamp: any,
    syncStamp: any,
    digest: fc.constantFrom("a", "b"),
  });
  const property = fc.property(registers, fc.option(registers, { nil: undefined }), (desired, holds) => {
    const [work, before] = [entry(desired, {}), holds && held(holds)];
    const sent = pendingFor(work, before, epoch);
    if (sent !== "nothing")
      expect(pendingFor(work, heldAfter(work, before, sent, epoch), epoch)).toBe("nothing");
  });
  fc.assert(property, { seed: 3, numRuns: 2000 });
});

test("an agent that knows no hooks is sent a pause and a delete of that generation, and no more", () => {
  const [older, upgraded] = [create(ClusterFactsSchema), create(ClusterFactsSchema, { runsHooks: true })];
  const hooked = { ...newer, digest: "b", hasHooks: true };
  const sent = (desired: object, facts = older) =>
    pendingFor(entry({ ...hooked, ...desired }, {}), held(), epoch, facts);
  expect([sent({}), sent({ pauseStamp: stamp(7) }), sent({ deleting: true })]).toEqual([
    "nothing",
    "pause",
    "bundle",
  ]);
  expect(sent({}, upgraded)).toBe("bundle");
  const presence = create(PresenceRecordSchema, { facts: older });
  expect(shownConditions(entry(hooked, {}, { presence }), epoch)[0]?.reason).toBe("AgentTooOld");
});
