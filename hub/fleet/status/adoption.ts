import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { LabelSelector } from "../../../proto/gen/spokework/v1/spec_pb.js";
import { type ClusterEntry, isSelected } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { isNameTaken, isOutsideTeam, newestRevision } from "../../index/work-state.js";
import { mayBeOn } from "../../teams/record.js";

/** The directly applied work of the WorkSet's name, unless it is being deleted. */
function handMadeRevision(cluster: ClusterEntry, name: string, epoch: bigint): bigint | undefined {
  const work = cluster.works.get(name);
  return work && isNameTaken(cluster, name, epoch) && !work.desired?.deleting
    ? newestRevision(work)
    : undefined;
}

/** Whether `apply --adopt` was given for the cluster's directly applied work, as that work is now. */
export function mayAdopt(
  { name, adoptableWorks }: WorkSetRecord,
  cluster: ClusterEntry,
  epoch: bigint,
): boolean {
  return (
    Object.hasOwn(adoptableWorks, cluster.name) &&
    adoptableWorks[cluster.name] === handMadeRevision(cluster, name, epoch)
  );
}

/** The record's `adoptableWorks` after an apply. An earlier permission lasts until the rollout has used it. */
export function adoptableWorksOf(
  state: HubState,
  record: WorkSetRecord,
  selector: LabelSelector | undefined,
  adopts: (cluster: string) => boolean,
): Record<string, bigint> {
  const {
    index,
    store: { epoch },
  } = state;
  const permitted = (cluster: ClusterEntry): boolean =>
    (adopts(cluster.name) || (record.epoch === epoch && mayAdopt(record, cluster, epoch))) &&
    mayBeOn(state, record.team, cluster.name) &&
    !isOutsideTeam(cluster, record.name, record.team, epoch);
  return Object.fromEntries(
    index.sortedClusters().flatMap((cluster) => {
      const revision = handMadeRevision(cluster, record.name, epoch);
      return revision && isSelected(cluster, selector) && permitted(cluster)
        ? [[cluster.name, revision]]
        : [];
    }),
  );
}
