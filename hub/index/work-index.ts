import type {
  ClusterRecord,
  PresenceRecord,
  StatusRecord,
  WorkRecord,
} from "../../proto/gen/spokework/v1/store_pb.js";
import { sameStamp } from "../../shared/work/stamp.js";
import { createListeners } from "../model/listeners.js";
import type { Store } from "../store/store.js";
import type { Table } from "../store/table.js";
import type { ClusterEntry, WorkEntry } from "./entries.js";
import { desiredOf, reportedOf } from "./summaries.js";

export interface Tables {
  works: Table<WorkRecord>;
  statuses: Table<StatusRecord>;
  clusters: Table<ClusterRecord>;
  presence: Table<PresenceRecord>;
}

/** A summary of every work and cluster. Entries are updated in place. */
export interface WorkIndex {
  clusters: ReadonlyMap<string, ClusterEntry>;
  work(cluster: string, name: string): WorkEntry | undefined;
  /** By name. */
  sortedClusters(): readonly ClusterEntry[];
  sortedWorks(cluster: ClusterEntry): readonly WorkEntry[];
  /**
   * A watch cannot resume from before this position, because a work that it may have seen has since left the
   * index.
   */
  horizon(): number;
  /** Calls the listener for each change that may show on a work, including changes to its cluster. */
  onWork(listener: (work: WorkEntry) => void): () => void;
  /** Calls the listener for every work now, and then as `onWork` does. */
  followWorks(listener: (work: WorkEntry) => void): void;
  onCluster(listener: (cluster: ClusterEntry) => void): () => void;
}

type OwnCluster = ClusterEntry & { works: Map<string, WorkEntry> };

/** The fields of a cluster that show on its works, or that works are filtered by. */
function visibleFieldsOf({ record, presence }: ClusterEntry): string {
  return JSON.stringify([
    record && (record.policy?.labels ?? {}),
    `${record?.policy?.pauseStamp?.revision} ${presence?.held?.acknowledgedPauseStamp?.revision}`,
    presence && [presence.outOfTouch, presence.facts?.kubernetesError],
  ]);
}

const byName = (a: { name: string }, b: { name: string }): number => (a.name < b.name ? -1 : 1);

export function openIndex(store: Store, tables: Tables): WorkIndex {
  const clusters = new Map<string, OwnCluster>();
  const sorted = new WeakMap<Map<string, unknown>, readonly unknown[]>();
  const workListeners = createListeners<WorkEntry>();
  const clusterListeners = createListeners<ClusterEntry>();
  let horizon = 0;

  function inOrder<Entry extends { name: string }>(entries: Map<string, Entry>): readonly Entry[] {
    if (!sorted.has(entries)) sorted.set(entries, [...entries.values()].sort(byName));
    return sorted.get(entries) as readonly Entry[];
  }

  /** Adds the entry to the map, or removes it. */
  function keepIf<Entry extends { name: string }>(
    entries: Map<string, Entry>,
    entry: Entry,
    kept: boolean,
  ): void {
    if (kept === entries.has(entry.name)) return;
    if (kept) entries.set(entry.name, entry);
    else entries.delete(entry.name);
    sorted.delete(entries);
  }

  const clusterEntry = (name: string): OwnCluster =>
    clusters.get(name) ?? { name, record: undefined, presence: undefined, works: new Map(), revision: 0 };

  function keepClusterIfUsed(cluster: OwnCluster): void {
    keepIf(clusters, cluster, Boolean(cluster.record || cluster.presence || cluster.works.size > 0));
  }

  function count({ desired, reported }: WorkEntry, change: 1 | -1): void {
    for (const digest of desired?.keptDigests ?? []) store.blobs.count(digest, change);
    if (reported?.blob) store.blobs.count(reported.blob, change);
  }

  function countCapabilities({ presence }: ClusterEntry, change: 1 | -1): void {
    if (presence?.capabilitiesDigest) store.blobs.count(presence.capabilitiesDigest, change);
  }

  function changeWork(
    key: string,
    revision: number,
    change: Pick<WorkEntry, "desired"> | Pick<WorkEntry, "reported">,
  ): void {
    const [clusterName = "", name = ""] = key.split("/");
    const cluster = clusterEntry(clusterName);
    const work: WorkEntry = cluster.works.get(name) ?? {
      cluster,
      name,
      desired: undefined,
      reported: undefined,
      revision,
      summary: undefined,
    };
    // Collecting the records of a finished deletion is no change for watchers.
    const clearing = work.reported?.gone && !Object.values(change)[0];
    count(work, -1);
    count(Object.assign(work, change), 1);
    // One object for both saves memory.
    if (work.reported && sameStamp(work.desired?.specStamp, work.reported.specStamp))
      work.reported.specStamp = work.desired?.specStamp;
    if (!clearing) work.revision = Math.max(work.revision, revision);
    if (!work.desired && !work.reported) horizon = Math.max(horizon, work.revision);
    keepIf(cluster.works, work, Boolean(work.desired || work.reported));
    keepClusterIfUsed(cluster);
    work.summary = undefined;
    cluster.summaryCounts = undefined;
    workListeners.emit(work);
  }

  function changeCluster(name: string, revision: number, change: Partial<ClusterEntry>): void {
    const cluster = clusterEntry(name);
    const before = visibleFieldsOf(cluster);
    countCapabilities(cluster, -1);
    keepClusterIfUsed(Object.assign(cluster, change) as typeof cluster);
    countCapabilities(cluster, 1);
    if (visibleFieldsOf(cluster) !== before) {
      cluster.revision = Math.max(cluster.revision, revision);
      for (const work of cluster.works.values()) work.summary = undefined;
      cluster.summaryCounts = undefined;
      for (const work of cluster.works.values()) workListeners.emit(work);
    }
    clusterListeners.emit(cluster);
  }

  function follow<Value>(table: Table<Value>, take: Parameters<Table<Value>["onChange"]>[0]): void {
    for (const key of table.keys()) take(key, table.get(key), table.revision(key));
    table.onChange(take);
  }

  follow(tables.clusters, (name, record, revision) => changeCluster(name, revision, { record }));
  follow(tables.presence, (name, presence, revision) => changeCluster(name, revision, { presence }));
  follow(tables.works, (key, record, revision) =>
    changeWork(key, revision, { desired: record && desiredOf(record, revision) }),
  );
  follow(tables.statuses, (key, record, revision) =>
    changeWork(key, revision, { reported: record && reportedOf(record) }),
  );
  for (const table of ["works", "statuses"]) {
    for (const { revision } of store.records.rows(table).removed.values())
      horizon = Math.max(horizon, revision);
  }

  return {
    clusters,
    work: (cluster, name) => clusters.get(cluster)?.works.get(name),
    sortedClusters: () => inOrder(clusters),
    sortedWorks: (cluster) => inOrder(cluster.works as Map<string, WorkEntry>),
    horizon: () => horizon,
    onWork: workListeners.add,
    followWorks(listener) {
      for (const { works } of clusters.values()) for (const work of works.values()) listener(work);
      workListeners.add(listener);
    },
    onCluster: clusterListeners.add,
  };
}
