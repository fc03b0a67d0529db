import type { WorkSetRecord, WorkSetRevision } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { ResourceMeta } from "../../../proto/gen/spokework/v1/status_pb.js";
import { type ClusterEntry, inputsOf } from "../../index/entries.js";
import type { Fleet } from "../controller/controller.js";
import { entryOf, revisionAt } from "../generations/history.js";
import { objectId } from "../generations/object-ids.js";
import { snapshotOf } from "../generations/snapshot.js";
import { observe, ownedWork, placementOf } from "../status/cluster-progress.js";

/** The generations that the WorkSet has yet to write to the cluster's work, whatever holds them back. */
function comingRevisions(record: WorkSetRecord, cluster: ClusterEntry, epoch: bigint): WorkSetRevision[] {
  if (record.tombstone) return [];
  const snapshot = snapshotOf(record, epoch);
  const { selected, finished, current, work } = observe(snapshot, cluster, [], 0);
  if (!selected || finished) return [];
  const placement = work?.desired?.deleting === false ? placementOf(snapshot, cluster) : undefined;
  // A cluster without the work may get the stable generation first.
  const stable = placement ? undefined : revisionAt(record, record.stableGeneration);
  return [...(current ? [] : [snapshot.newest]), ...(stable ? [stable] : [])];
}

/**
 * For each object that a work is about to prune, by index: another WorkSet that is going to list it on this
 * cluster. The pending generations are read before the first await, so each write is either pending here or
 * already in the index.
 */
export async function successorsOf(
  { state, workSets, renderCache }: Fleet,
  clusterName: string,
  work: string,
  leaving: readonly ResourceMeta[],
): Promise<Record<number, string>> {
  const cluster = state.index.clusters.get(clusterName);
  if (!cluster?.record || leaving.length === 0) return {};

  const coming = workSets
    .values()
    .filter(({ name }) => name !== work)
    .flatMap((record) =>
      comingRevisions(record, cluster, state.store.epoch).map((revision) => ({
        record,
        revision,
        inputs: inputsOf(cluster, record.name),
      })),
    );
  const successors: Record<number, string> = {};
  for (const { record, revision, inputs } of coming) {
    const listed = await renderCache.objectIds(entryOf(revision), inputs);
    for (const [index, object] of leaving.entries())
      if (listed.has(objectId(object))) successors[index] = record.name;
  }
  return successors;
}

/** Those of the named works whose WorkSet has yet to write its newest generation, or its deletion, to the cluster. */
export function pendingWrites(
  { state, workSets }: Fleet,
  clusterName: string,
  names: readonly string[],
): { pendingUpdates: string[]; pendingDeletes: string[] } {
  const { epoch } = state.store;
  const cluster = state.index.clusters.get(clusterName);
  const pending = (test: (record: WorkSetRecord, cluster: ClusterEntry) => boolean): string[] =>
    names.filter((name) => {
      const record = workSets.get(name);
      return cluster?.record && record && !record.goneAt && test(record, cluster);
    });
  return {
    pendingUpdates: pending((record, at) => comingRevisions(record, at, epoch).length > 0),
    pendingDeletes: pending(
      (record, at) =>
        record.tombstone !== undefined && ownedWork(at, record.name, epoch)?.desired?.deleting === false,
    ),
  };
}
