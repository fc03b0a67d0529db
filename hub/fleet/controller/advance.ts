import { equals } from "@bufbuild/protobuf";
import { RolloutStateSchema, type WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { hubAuthor } from "../../model/next-stamp.js";
import { rolloutOf, withRollout } from "../generations/history.js";
import type { Snapshot } from "../generations/snapshot.js";
import { awaitsRound, decide, type Timing } from "../rollout/decide.js";
import { blocksDeletion, type Observation } from "../status/cluster-progress.js";
import { haltFailures } from "../status/failures.js";

/**
 * How long a deleted WorkSet's record stays, so that a work that a lagging replica still writes is removed
 * too.
 */
const lingerMs = 3_600_000;

export interface Advance {
  /** Undefined for no write, and null to remove the record. */
  next?: WorkSetRecord | null;
  wakeAt: number;
  /** The clusters whose agents must be probed before the stage can pass. */
  unheard?: string[];
}

/**
 * The next record of a WorkSet without any command from a user: its rollout's progress, or the end of its
 * deletion.
 */
export function advance(
  snapshot: Snapshot,
  observed: ReadonlyMap<string, Observation>,
  timing: Timing,
): Advance {
  const { record, plan, epoch } = snapshot;
  const { now } = timing;
  const never = Number.POSITIVE_INFINITY;
  if (record.goneAt) {
    const end = Number(record.goneAt) + lingerMs;
    return now < end ? { wakeAt: end } : { next: null, wakeAt: never };
  }
  if (record.epoch !== epoch) return { wakeAt: never };
  if (record.tombstone) {
    const done = ![...observed.values()].some(blocksDeletion);
    return { next: done ? { ...record, goneAt: BigInt(now) } : undefined, wakeAt: never };
  }
  const rollout = rolloutOf(record);
  // The common case. Once a rollout without maxConcurrent is complete, no status can change it.
  const atRest =
    rollout.phase === "Complete" &&
    plan.stages.at(-1)?.maxConcurrent === never &&
    !hasOutdated(snapshot, observed);
  if (record.pause || (atRest && record.removableWorks.length === 0)) return { wakeAt: never };

  const all = [...observed.values()];
  const { state, wakeAt, unheard } = decide(
    plan,
    rollout,
    all.filter(({ selected }) => selected),
    timing,
  );
  const spent =
    record.removableWorks.length > 0 &&
    all.every(({ selected, work }) => selected || work?.desired?.deleting);
  if (!spent && equals(RolloutStateSchema, state, rollout)) return { wakeAt, unheard };
  const halts = state.phase === "Halted" && rollout.phase !== "Halted";
  const failures = halts ? haltFailures(snapshot, all, timing) : state.failures;
  const tidied = spent ? { ...record, removableWorks: [] } : record;
  return {
    next: withRollout(tidied, { ...state, failures }, { author: hubAuthor, epoch, now }),
    wakeAt,
    unheard,
  };
}

function hasOutdated({ plan, newest }: Snapshot, observed: ReadonlyMap<string, Observation>): boolean {
  return plan.hasRounds && newest.varies && [...observed.values()].some(awaitsRound);
}
