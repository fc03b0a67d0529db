import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { LabelSelector } from "../../../proto/gen/spokework/v1/spec_pb.js";
import type { ClusterRecord } from "../../../proto/gen/spokework/v1/store_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { matchesSelector } from "../../../shared/work/selector.js";
import { type ClusterEntry, labelsOf, workKey } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import type { Fleet } from "../controller/controller.js";
import { newestOf } from "../generations/history.js";
import { ownedWork } from "../status/cluster-progress.js";

export function someOf(names: readonly string[], thing: string): string {
  const shown = names.toSorted().slice(0, 5).join(", ") + (names.length > 5 ? ", …" : "");
  return `${names.length} ${thing}${names.length === 1 ? "" : "s"} (${shown})`;
}

/** The uid of the WorkSet's work on the cluster, unless there is none or it is being deleted. */
export function liveUid(state: HubState, cluster: ClusterEntry, name: string): string | undefined {
  const work = ownedWork(cluster, name, state.store.epoch);
  return work && !work.desired?.deleting
    ? state.works.get(workKey(cluster.name, name))?.head?.uid
    : undefined;
}

export function removalRefusal(what: string): SpokeworkError {
  return new SpokeworkError("FailedPrecondition", `${what}; if that is meant, add --allow-removal`);
}

/** The uids of the works that may be removed under this selector. Throws if a removal lacks `allowRemoval`. */
export function removableBySelector(
  state: HubState,
  record: WorkSetRecord,
  selector: LabelSelector | undefined,
  allowRemoval: boolean,
): string[] {
  const before = record.revisions.at(-1)?.clusterSelector;
  const allowedBefore = new Set(record.epoch === state.store.epoch ? record.removableWorks : []);
  const removable: string[] = [];
  const losing: string[] = [];
  for (const cluster of state.index.sortedClusters()) {
    const uid = matchesSelector(selector, labelsOf(cluster))
      ? undefined
      : liveUid(state, cluster, record.name);
    if (!uid) continue;
    if (allowRemoval) removable.push(uid);
    else if (before && matchesSelector(before, labelsOf(cluster))) losing.push(cluster.name);
    else if (allowedBefore.has(uid)) removable.push(uid);
  }
  if (losing.length > 0)
    throw removalRefusal(`this would remove the work ${record.name} from ${someOf(losing, "cluster")}`);
  return removable;
}

/**
 * The cluster's next record, listing the works that its new labels remove. Throws if that lacks
 * `allowRemoval`.
 */
export function reviewLabels(
  { state, workSets }: Fleet,
  name: string,
  next: ClusterRecord,
  allowRemoval: boolean,
): ClusterRecord {
  const cluster = state.index.clusters.get(name);
  if (!cluster?.record) return next;
  const allowedBefore =
    cluster.record.policy?.specStamp?.epoch === state.store.epoch ? next.removableWorks : [];
  const removableWorks: string[] = [];
  const lost: string[] = [];
  for (const record of workSets.values()) {
    const { clusterSelector } = newestOf(record);
    const uid = matchesSelector(clusterSelector, next.policy?.labels ?? {})
      ? undefined
      : liveUid(state, cluster, record.name);
    if (!uid || record.tombstone) continue;
    const matched = matchesSelector(clusterSelector, labelsOf(cluster));
    if (matched) lost.push(record.name);
    if (matched || allowedBefore.includes(uid)) removableWorks.push(uid);
  }
  if (lost.length > 0 && !allowRemoval) {
    throw removalRefusal(`these labels would remove ${someOf(lost, "work")} from 1 cluster (${name})`);
  }
  return { ...next, removableWorks, allowsRemoval: allowRemoval };
}
