import type { WorkSetRecord, WorkSetRevision } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { Membership } from "../../../proto/gen/spokework/v1/membership_pb.js";
import type { ResourceMeta } from "../../../proto/gen/spokework/v1/status_pb.js";
import { unpackBundle } from "../../../shared/work/bundle.js";
import { mayInherit, nameShownTo } from "../../../shared/work/team-limits.js";
import { type ClusterEntry, inputsOf, isSelected, workKey } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { isWithheld, presentTeamOf } from "../../index/work-state.js";
import type { Fleet } from "../controller/controller.js";
import { entryOf, revisionAt } from "../generations/history.js";
import { workSetMember } from "../generations/member.js";
import { objectId, possibleIds } from "../generations/object-ids.js";
import { snapshotOf } from "../generations/snapshot.js";
import { observe, ownedWork, placementOf } from "../status/cluster-progress.js";

/** The generations that the WorkSet has yet to write to the cluster's work, whatever holds them back. */
function comingRevisions(
  { store, teams }: HubState,
  record: WorkSetRecord,
  cluster: ClusterEntry,
): WorkSetRevision[] {
  if (record.tombstone) return [];
  const snapshot = snapshotOf(record, store.epoch, teams.get(record.team));
  const { selected, finished, current, work } = observe(snapshot, cluster, [], 0);
  if (!selected || finished) return [];
  const placement = work?.desired?.deleting === false ? placementOf(snapshot, cluster) : undefined;
  // A cluster without the work may get the stable generation first.
  const stable = placement ? undefined : revisionAt(record, record.stableGeneration);
  return [...(current ? [] : [snapshot.newest]), ...(stable ? [stable] : [])];
}

/** The generation that the WorkSet's document still asks for, after it was rolled back. */
function rolledBackTaker(record: WorkSetRecord, cluster: ClusterEntry): WorkSetRevision[] {
  const member = workSetMember(record);
  const stored =
    member?.pinned === "RolledBack" && !member.deleted && revisionAt(record, member.membership.generation);
  return stored && isSelected(cluster, stored.clusterSelector) ? [stored] : [];
}

/** Whether an apply set has stored the WorkSet in the change that changed or pruned the work, or since. */
function isSameChange(work: Membership | undefined, { membership }: WorkSetRecord): boolean {
  return work !== undefined && membership?.applySet === work.applySet && membership.change >= work.change;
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

  const own = cluster.works.get(work)?.desired?.workSet
    ? workSets.get(work)
    : state.works.get(workKey(clusterName, work));
  const holder = presentTeamOf(cluster.works.get(work), state.store.epoch) ?? "";
  const coming = workSets
    .values()
    .filter(({ name, team }) => name !== work && mayInherit(team, holder))
    .flatMap((record) => {
      const sameChange = isSameChange(own?.membership, record);
      return [
        ...comingRevisions(state, record, cluster),
        ...(sameChange ? rolledBackTaker(record, cluster) : []),
      ].map((revision) => ({ record, revision, sameChange, inputs: inputsOf(cluster, record.name) }));
    });
  // The agent knows nothing of a generation that it is too old for.
  const withheld = [...cluster.works.values()].flatMap((other) =>
    other.name !== work &&
    other.desired &&
    mayInherit(other.desired.team, holder) &&
    isWithheld(other, cluster.presence?.facts)
      ? [{ name: nameShownTo(holder, other.name, other.desired.team), digest: other.desired.digest }]
      : [],
  );
  const successors: Record<number, string> = {};
  function add(name: string, lists: (id: string) => boolean): void {
    for (const [index, object] of leaving.entries()) if (lists(objectId(object))) successors[index] = name;
  }
  for (const { record, revision, sameChange, inputs } of coming) {
    const listed = await renderCache.objectIds(entryOf(revision), inputs);
    // Until it is rendered for some cluster, nobody knows which objects it takes.
    const unknown =
      sameChange &&
      revision.sourceDigest !== "" &&
      !(await renderCache.load(entryOf(revision))).variants?.assignments.size;
    add(nameShownTo(holder, record.name, record.team), (id) => unknown || listed.has(id));
  }
  for (const { name, digest } of withheld) {
    const listed = possibleIds(unpackBundle(await state.store.blobs.get(digest)));
    add(name, (id) => listed.has(id));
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
    pendingUpdates: pending((record, at) => comingRevisions(state, record, at).length > 0),
    pendingDeletes: pending(
      (record, at) =>
        record.tombstone !== undefined && ownedWork(at, record.name, epoch)?.desired?.deleting === false,
    ),
  };
}
