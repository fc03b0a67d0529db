import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { RolloutSchema } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { RolloutState } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { admits, type ClusterProgress, decide, type Member, resumeRollout, startRollout } from "./decide.js";
import { type Plan, planOf, stageOf } from "./plan.js";

const minute = 60_000;
const canary = { name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } };

const alive = (): number => Number.POSITIVE_INFINITY;

function plan(rollout: Omit<MessageInitShape<typeof RolloutSchema>, "$typeName"> = {}): Plan {
  return planOf(create(RolloutSchema, { stages: [canary, { name: "rest" }], ...rollout }), false);
}

/** Names that start with c are canaries. */
function members(progresses: Record<string, ClusterProgress>, since = 0): Member[] {
  return Object.entries(progresses).map(([cluster, progress]) => ({
    cluster,
    progress,
    since,
    stage: cluster.startsWith("c") ? 0 : 1,
    healthy: true,
  }));
}

function step(
  of: Plan,
  progresses: Record<string, ClusterProgress>,
  now = 0,
  state = startRollout(0),
): RolloutState {
  return decide(of, state, members(progresses), { now, listeningSince: 0, informedAt: 0, heardAt: alive })
    .state;
}

test.each<[string, Record<string, ClusterProgress>, number, string, number]>([
  ["waits for an updating canary", { c1: "Ready", c2: "Updating", r: "Waiting" }, 0, "Progressing", 0],
  ["advances on Ready", { c1: "Ready", r: "Waiting" }, 0, "Progressing", 1],
  [
    "does not wait for the offline, paused or skipped",
    { c1: "Ready", c2: "Offline", c3: "Paused", c4: "Skipped", r: "Ready" },
    0,
    "Complete",
    1,
  ],
  ["halts on a failure", { c1: "Ready", c2: "Failed", r: "Waiting" }, 0, "Halted", 0],
  ["gives an update until the deadline", { c1: "Updating" }, 10 * minute - 1, "Progressing", 0],
  ["halts on an update past the deadline", { c1: "Ready", c2: "Updating" }, 10 * minute, "Halted", 0],
  ["does not pass on an offline canary", { c1: "Offline", r: "Waiting" }, minute, "Progressing", 0],
  ["halts on an offline canary at the deadline", { c1: "Offline", r: "Waiting" }, 10 * minute, "Halted", 0],
  ["halts on an unmatched canary at the deadline", { r: "Waiting" }, 10 * minute, "Halted", 0],
  ["does not pass a silent canary", { c1: "Ready", c2: "Silent", r: "Waiting" }, minute, "Progressing", 0],
  ["halts on a silent canary at the deadline", { c1: "Ready", c2: "Silent" }, 10 * minute, "Halted", 0],
  ["waits past the deadline for a sync window", { c1: "Blocked" }, 600 * minute, "Progressing", 0],
])("a rollout %s", (_name, progresses, now, phase, stage) => {
  expect(step(plan(), progresses, now)).toMatchObject({ phase, stage });
});

test("no deadline counts from before the hub's start", () => {
  const timing = { now: 60 * minute, listeningSince: 59 * minute, informedAt: 60 * minute, heardAt: alive };
  const decision = decide(plan(), startRollout(0), members({ c1: "Offline" }), timing);
  expect(decision).toMatchObject({ state: { phase: "Progressing" }, wakeAt: 69 * minute });
});

test("an update is not overdue for the time in which the hub could not hear of it", () => {
  const timing = { now: 60 * minute, listeningSince: 59 * minute, informedAt: 60 * minute, heardAt: alive };
  const decision = decide(plan(), startRollout(0), members({ c1: "Updating" }), timing);
  expect(decision).toMatchObject({ state: { phase: "Progressing" }, wakeAt: 69 * minute });
});

test("a soak that ran out while the hub was away ends only once the hub has heard from the clusters", () => {
  const soaked = plan({ soak: "5m" });
  const soaking = step(soaked, { c1: "Ready" });
  const stageAt = (now: number): number =>
    decide(soaked, soaking, members({ c1: "Ready" }), {
      now,
      listeningSince: 59 * minute,
      informedAt: 60 * minute,
      heardAt: alive,
    }).state.stage;
  expect([stageAt(60 * minute - 1), stageAt(60 * minute)]).toEqual([0, 1]);
});

test("a stage's own limit holds, and the last stage's also for a rollback", () => {
  const stages = [
    { ...canary, maxConcurrent: 1 },
    { name: "rest", maxConcurrent: 2 },
  ];
  const waiting = { c1: "Waiting", c2: "Waiting", c3: "Waiting" } as const;
  expect(step(plan({ stages }), waiting).admitted).toEqual(["c1"]);
  expect(step(planOf(create(RolloutSchema, { stages }), true), waiting).admitted).toEqual(["c1", "c2"]);
});

test("maxFailures counts over all stages", () => {
  const lenient = plan({ maxFailures: 1 });
  const second = step(lenient, { c1: "Ready", c2: "Failed", r: "Waiting" });
  expect(second).toMatchObject({ phase: "Progressing", stage: 1 });
  expect(step(lenient, { c1: "Ready", c2: "Failed", r: "Failed" }, 0, second).phase).toBe("Halted");
});

test("a halt lasts until it is resumed, which gives new deadlines", () => {
  const halted = step(plan(), { c1: "Updating" }, 10 * minute);
  expect(step(plan(), { c1: "Ready" }, 11 * minute, halted).phase).toBe("Halted");
  const resumed = resumeRollout(halted, 12 * minute);
  expect(step(plan(), { c1: "Updating" }, 21 * minute, resumed).phase).toBe("Progressing");
});

test("a soak starts again when a cluster loses its health", () => {
  const soaked = plan({ soak: "5m" });
  let state = step(soaked, { c1: "Ready" });
  state = step(soaked, { c1: "Updating" }, 3 * minute, state);
  state = step(soaked, { c1: "Ready" }, 4 * minute, state);
  expect(step(soaked, { c1: "Ready" }, 9 * minute - 1, state)).toMatchObject({ phase: "Soaking", stage: 0 });
  expect(step(soaked, { c1: "Ready" }, 9 * minute, state).stage).toBe(1);
});

test("a manual stage waits for promotion without a deadline, and one promotion passes one stage", () => {
  const manual = plan({
    stages: [
      { ...canary, manualPromotion: true },
      { name: "rest", manualPromotion: true },
    ],
  });
  const all = { c1: "Ready", r: "Ready" } as const;
  const waiting = step(manual, all, 600 * minute);
  expect(waiting).toMatchObject({ phase: "AwaitingPromotion", stage: 0 });
  const next = step(manual, all, 601 * minute, { ...waiting, promoted: true });
  expect(next).toMatchObject({ phase: "AwaitingPromotion", stage: 1 });
});

test("a cluster that goes offline in mid-update keeps its slot until the deadline", () => {
  const serial = plan({ maxConcurrent: 1 });
  const first = step(serial, { c1: "Waiting", c2: "Waiting" });
  expect(first.admitted).toEqual(["c1"]);
  expect(step(serial, { c1: "Offline", c2: "Waiting" }, minute, first).admitted).toEqual(["c1"]);
  expect(step(serial, { c1: "Offline", c2: "Waiting" }, 10 * minute, first).admitted).toEqual(["c2"]);
});

test("a broken cluster gets a new generation before a healthy one", () => {
  const fleet = members({ c1: "Waiting", c2: "Waiting" }).map((one) => ({
    ...one,
    healthy: one.cluster === "c1",
  }));
  const { state } = decide(plan({ maxConcurrent: 1 }), startRollout(0), fleet, {
    now: 0,
    listeningSince: 0,
    informedAt: 0,
    heardAt: alive,
  });
  expect(state.admitted).toEqual(["c2"]);
});

test("an offline cluster is given the work in advance only where no halt or limit could come between", () => {
  const offline: Member = { cluster: "c1", stage: 0, progress: "Offline", since: 0, healthy: false };
  const complete = { ...startRollout(0), phase: "Complete" };
  const limited = plan({ stages: [canary, { name: "rest", maxConcurrent: 5 }] });
  expect(admits(planOf(undefined, false), startRollout(0), offline)).toBe(true);
  expect(admits(plan(), startRollout(0), offline)).toBe(false);
  expect(admits(plan(), complete, offline)).toBe(true);
  expect(admits(limited, complete, offline)).toBe(false);
});

test("clusters that no stage selects go last, and it is no fault when there are none", () => {
  const only = plan({ stages: [canary] });
  expect([stageOf(only, { ring: "canary" }), stageOf(only, {})]).toEqual([0, 1]);
  expect(step(only, { c1: "Ready" }).phase).toBe("Complete");
});

test("without a rollout nothing halts", () => {
  expect(step(planOf(undefined, false), { c1: "Failed" }, 600 * minute).phase).toBe("Progressing");
});

test("a stage passes only once its Ready clusters have been heard since the end of its soak", () => {
  const soaked = plan({ soak: "5m" });
  const fleet = { c1: "Ready", c2: "Ready" } as const;
  const soaking = step(soaked, fleet);
  const whenHeardAt = (time: number) =>
    decide(soaked, soaking, members(fleet), {
      now: 6 * minute,
      listeningSince: 0,
      informedAt: 0,
      heardAt: (cluster) => (cluster === "c2" ? time : 6 * minute),
    });
  expect(whenHeardAt(5 * minute - 1)).toMatchObject({ state: { stage: 0 }, unheard: ["c2"] });
  expect(whenHeardAt(5 * minute).state.stage).toBe(1);
});

const waiting = (names: string): Record<string, ClusterProgress> =>
  Object.fromEntries(names.split(" ").map((name) => [name, "Waiting"]));

test.each<[string, Parameters<typeof plan>[0], number]>([
  ["of all clusters, rounded down", { maxConcurrentPercent: 40 }, 3],
  ["at least one", { maxConcurrentPercent: 1 }, 1],
  ["of its own stage", { stages: [{ ...canary, maxConcurrentPercent: 50 }, { name: "rest" }] }, 2],
  [
    "below a stage's number",
    { maxConcurrentPercent: 100, stages: [{ ...canary, maxConcurrent: 1 }, { name: "rest" }] },
    1,
  ],
])("a percentage as maxConcurrent is %s", (_name, rollout, expected) => {
  expect(step(plan(rollout), waiting("c1 c2 c3 c4 r1 r2 r3 r4")).admitted).toHaveLength(expected);
});

test("a percentage as maxFailures is of the stages so far, so it does not excuse a small canary stage", () => {
  const tolerant = plan({ maxFailuresPercent: 25 });
  expect(step(tolerant, { c1: "Ready", c2: "Failed", ...waiting("r1 r2 r3 r4 r5 r6") }).phase).toBe("Halted");
  expect(step(tolerant, { c1: "Ready", r1: "Failed", r2: "Ready", r3: "Ready" }).phase).toBe("Complete");
  expect(step(tolerant, { c1: "Ready", r1: "Failed", r2: "Failed", r3: "Ready" }).phase).toBe("Halted");
});

/** Only the clusters in `changed` have had other values. */
function later(
  state: Partial<RolloutState>,
  progresses: Record<string, ClusterProgress>,
  changed: string,
  now: number,
) {
  const gated = plan({ stages: [{ ...canary, manualPromotion: true }, { name: "rest" }] });
  const all = members(progresses).map((member) =>
    changed.includes(member.cluster)
      ? { ...member, outdatedAt: member.progress === "Ready" || member.progress === "Failed" ? undefined : 0 }
      : { ...member, untouched: true },
  );
  const timing = { now, listeningSince: 0, informedAt: 0, heardAt: alive };
  const next = decide(gated, { ...startRollout(0), ...state }, all, timing).state;
  const admitted = all.filter((member) => member.progress === "Waiting" && admits(gated, next, member));
  return `${next.phase} in ${next.stage}, round ${next.round}, for [${admitted.map(({ cluster }) => cluster)}]`;
}

const complete = { phase: "Complete", stage: 1 };

test.each<[string, Parameters<typeof later>, string]>([
  ["waits for more changes", [complete, waiting("c r"), "c r", 999], "Complete in 1, round 0, for []"],
  [
    "starts at the first stage",
    [complete, waiting("c r"), "c r", 1000],
    "Progressing in 0, round 1, for [c]",
  ],
  [
    "does not start for a cluster that is away",
    [complete, { c: "Offline" }, "c", 1000],
    "Complete in 1, round 0, for []",
  ],
  [
    "skips a stage without changes",
    [{ round: 1 }, { c: "Ready", r: "Waiting" }, "r", 0],
    "Progressing in 1, round 1, for [r]",
  ],
  [
    "ignores older failures",
    [{ round: 1 }, { c: "Failed", r: "Waiting" }, "r", 0],
    "Progressing in 1, round 1, for [r]",
  ],
  [
    "halts on its own failures",
    [{ round: 1 }, { c: "Failed", r: "Waiting" }, "c r", 0],
    "Halted in 0, round 1, for []",
  ],
  [
    "awaits promotion for later changes",
    [{ round: 1 }, { c: "Ready", r: "Waiting" }, "c r", 0],
    "AwaitingPromotion in 0, round 1, for []",
  ],
  [
    "needs no promotion without them",
    [{ round: 1 }, { c: "Ready", r: "Ready" }, "c", 0],
    "Complete in 1, round 1, for []",
  ],
])("a round for changed clusters %s", (_name, input, expected) => {
  expect(later(...input)).toBe(expected);
});
