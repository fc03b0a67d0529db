import type { Rollout, RolloutStage } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { LabelSelector } from "../../../proto/gen/spokework/v1/spec_pb.js";
import { parseDuration } from "../../../shared/base/duration.js";
import { matchesSelector } from "../../../shared/work/selector.js";

export interface Stage {
  name: string;
  selector?: LabelSelector;
  /** Infinity without a limit. */
  maxConcurrent: number;
  /** Raises `maxConcurrent` to a percentage of the stage's own clusters, or of all. */
  share?: { percent: number; of: "stage" | "all" };
  soakMs: number;
  manualPromotion: boolean;
  /** The stage was added for the clusters that no other selects, so it may be empty. */
  implicit: boolean;
}

/** A rollout with its defaults filled in. */
export interface Plan {
  /** Never empty; the last one selects every cluster. */
  stages: Stage[];
  maxFailures: number;
  maxFailuresPercent: number;
  deadlineMs: number;
  halts: boolean;
  /** The WorkSet has a `rollout`, so changes to its clusters wait for a round. */
  hasRounds: boolean;
}

/** A stage's own limit replaces the rollout's. */
function limitOf(
  rollout: Rollout | undefined,
  own: RolloutStage | undefined,
): Pick<Stage, "maxConcurrent" | "share"> {
  const isOwn = own !== undefined && (own.maxConcurrent !== undefined || own.maxConcurrentPercent > 0);
  const { maxConcurrent, maxConcurrentPercent: percent } = (isOwn ? own : rollout) ?? {};
  if (percent) return { maxConcurrent: 1, share: { percent, of: isOwn ? "stage" : "all" } };
  return { maxConcurrent: maxConcurrent || Number.POSITIVE_INFINITY };
}

export function planOf(rollout: Rollout | undefined, expedited: boolean): Plan {
  const stage = (name: string, own?: RolloutStage): Stage => {
    const soak = own?.soak || rollout?.soak;
    return {
      name,
      ...limitOf(rollout, own),
      soakMs: soak && !expedited ? parseDuration(soak) : 0,
      manualPromotion: false,
      implicit: false,
    };
  };
  const written = expedited ? [] : (rollout?.stages ?? []);
  const stages = written.map(
    (own): Stage => ({
      ...stage(own.name, own),
      selector: own.clusterSelector,
      manualPromotion: own.manualPromotion,
    }),
  );
  if (stages.length === 0) stages.push(stage("all", rollout?.stages.at(-1)));
  else if (stages.at(-1)?.selector) stages.push({ ...stage("(others)"), implicit: true });
  return {
    stages,
    maxFailures: rollout?.maxFailures ?? 0,
    maxFailuresPercent: rollout?.maxFailuresPercent ?? 0,
    deadlineMs: rollout ? parseDuration(rollout.progressDeadline || "10m") : Number.POSITIVE_INFINITY,
    halts: rollout !== undefined && !expedited,
    hasRounds: rollout !== undefined,
  };
}

export function stageOf(plan: Plan, labels: Readonly<Record<string, string>>): number {
  return plan.stages.findIndex(({ selector }) => matchesSelector(selector, labels));
}

export function stageAt(plan: Plan, index: number): Stage {
  const stage = plan.stages[index];
  if (!stage) throw new Error(`the rollout has no stage ${index}`);
  return stage;
}

const percentOf = (percent: number, count: number): number => Math.floor((percent * count) / 100);

/** How many of these clusters may be updating at once while the rollout is in this stage. */
export function concurrencyAt(plan: Plan, index: number, clusters: readonly { stage: number }[]): number {
  const { maxConcurrent, share } = stageAt(plan, index);
  if (!share) return maxConcurrent;
  const counted = share.of === "all" ? clusters : clusters.filter(({ stage }) => stage === index);
  return Math.max(maxConcurrent, percentOf(share.percent, counted.length));
}

/** How many may fail, of the clusters in the stages so far. */
export function toleratedFailures(plan: Plan, clusters: number): number {
  return plan.maxFailures + percentOf(plan.maxFailuresPercent, clusters);
}
