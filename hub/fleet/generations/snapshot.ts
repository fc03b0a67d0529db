import type { WorkSetRecord, WorkSetRevision } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { type Plan, planOf } from "../rollout/plan.js";
import { newestOf } from "./history.js";

/** One version of a WorkSet's record, with what is derived from it. */
export interface Snapshot {
  record: WorkSetRecord;
  newest: WorkSetRevision;
  plan: Plan;
  epoch: bigint;
}

export function snapshotOf(record: WorkSetRecord, epoch: bigint): Snapshot {
  const newest = newestOf(record);
  // Only the rollback itself skips the stages. Later changes to clusters do not.
  const expedited = newest.expedited && !record.rollout?.round;
  return { record, newest, plan: planOf(newest.rollout, expedited), epoch };
}
