import type { WorkSetRecord, WorkSetRevision } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { TeamRecord } from "../../../proto/gen/spokework/v1/team_pb.js";
import { type ClusterEntry, labelsOf } from "../../index/entries.js";
import { hasCluster } from "../../teams/record.js";
import { type Plan, planOf } from "../rollout/plan.js";
import { newestOf } from "./history.js";

/** One version of a WorkSet's record, with what is derived from it. */
export interface Snapshot {
  record: WorkSetRecord;
  newest: WorkSetRevision;
  plan: Plan;
  epoch: bigint;
  /** The record of the WorkSet's team. */
  team?: TeamRecord;
}

export function snapshotOf(record: WorkSetRecord, epoch: bigint, team?: TeamRecord): Snapshot {
  const newest = newestOf(record);
  // Only the rollback itself skips the stages. Later changes to clusters do not.
  const expedited = newest.expedited && !record.rollout?.round;
  return { record, newest, plan: planOf(newest.rollout, expedited), epoch, team };
}

/** Whether the WorkSet's team, if it has one, has the cluster. */
export function isWithinTeam({ record, team }: Snapshot, cluster: ClusterEntry): boolean {
  return record.team === "" || hasCluster(team, labelsOf(cluster));
}
