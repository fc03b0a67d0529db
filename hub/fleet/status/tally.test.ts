import fc from "fast-check";
import { expect, test } from "vitest";
import { condition } from "../../../shared/work/condition.js";
import { healthy } from "../../index/work.fixture.js";
import { epoch, withGeneration } from "../controller/world.fixture.js";
import { snapshotOf } from "../generations/snapshot.js";
import type { Observation } from "./cluster-progress.js";
import { createTally } from "./tally.js";
import { workSetView } from "./work-set-view.js";

const stages = [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } }];
const snapshot = snapshotOf(withGeneration(undefined, { stages }, 0), epoch);
const timing = { now: 3_600_000, listeningSince: 0, informedAt: 0, heardAt: () => 0 };
const unavailable = healthy.map((each) =>
  each.type === "Available" ? condition(each.type, "False", "Missing") : each,
);

const fields = fc.record({
  selected: fc.constantFrom(true, true, false),
  stage: fc.nat(1),
  progress: fc.constantFrom(...(["Ready", "Ready", "Ready", "Updating", "Failed", "Offline"] as const)),
  since: fc.constantFrom(0, timing.now),
  finished: fc.constantFrom(false, false, true),
  conditions: fc.constantFrom(healthy, healthy, unavailable, undefined),
});
const change = fc.tuple(fc.constantFrom(..."abcde"), fc.option(fields));

test("after any changes, a WorkSet's view from its tally equals the one from reading every cluster", () => {
  let counted = 0;
  const property = fc.property(fc.array(change, { maxLength: 30, size: "max" }), (changes) => {
    const tally = createTally();
    const all = new Map<string, Observation>();
    for (const [cluster, given] of changes) {
      const cause = given?.progress === "Ready" ? undefined : { reason: "Invalid", message: "no" };
      const observation = given && {
        ...given,
        cluster,
        cause,
        work: undefined,
        current: true,
        healthy: true,
      };
      tally.set(cluster, observation ?? undefined);
      if (observation) all.set(cluster, observation);
      else all.delete(cluster);
    }
    counted += all.size - tally.others.size;
    const scan = { all, others: all, healthy: new Map() };
    expect(workSetView(snapshot, tally, timing)).toEqual(workSetView(snapshot, scan, timing));
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
  expect(counted).toBeGreaterThan(200);
});
