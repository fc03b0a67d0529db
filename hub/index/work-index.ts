import type {
  ClusterRecord,
  PresenceRecord,
  StatusRecord,
  WorkRecord,
} from "../../proto/gen/spokework/v1/store_pb.js";
import { createListeners } from "../model/listeners.js";
import type { Store } from "../store/store.js";
import type { Table } from "../store/table.js";
import type { ClusterEntry, WorkEntry } from "./entries.js";
import { intern } from "./interning.js";
import { createObjectIndex, type ObjectIndex } from "./object-index.js";
import { updateSummary } from "./status-summary.js";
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
  worksWith: ObjectIndex["worksWith"];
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
    presence && [presence.outOfTouch, presence.fromBackup, presence.facts?.kubernetesError],
  ]);
}

const byName = (a: { name: string }, b: { name: string }): number => (a.name < b.name ? -1 : 1);

export function openIndex(store: Store, tables: Tables): WorkIndex {
  const clusters = new Map<string, OwnCluster>();
  const sorted = new WeakMap<Map<string, unknown>, readonly unknown[]>();
  const workListeners = createListeners<WorkEntry>();
  const clusterListeners = createListeners<ClusterEntry>();
  const objects = createObjectIndex();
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
    clusters.get(name) ?? {
      name,
      record: undefined,
      presence: undefined,
      works: new Map(),
      revision: 0,
      tally: undefined,
    };

  function keepClusterIfUsed(cluster: OwnCluster): void {
    keepIf(clusters, cluster, Boolean(cluster.record || cluster.presence || cluster.works.size > 0));
  }

  function setDesired(work: WorkEntry, desired: WorkEntry["desired"], revision: number): void {
    for (const digest of work.desired?.keptDigests ?? []) store.blobs.count(digest, -1);
    for (const digest of desired?.keptDigests ?? []) store.blobs.count(digest, 1);
    work.desired = desired;
    work.desiredRevision = desired ? revision : 0;
  }

  function setReported(work: WorkEntry, reported: WorkEntry["reported"]): void {
    if (work.reported?.blob) store.blobs.count(work.reported.blob, -1);
    if (reported?.blob) store.blobs.count(reported.blob, 1);
    objects.replace(work.name, work.reported?.objectNames, reported?.objectNames);
    work.reported = reported;
  }

  function countCapabilities({ presence }: ClusterEntry, change: 1 | -1): void {
    if (presence?.capabilitiesDigest) store.blobs.count(presence.capabilitiesDigest, change);
  }

  function changeWork<Value>(
    key: string,
    revision: number,
    value: Value | undefined,
    set: (work: WorkEntry, value: Value | undefined, revision: number) => void,
  ): void {
    const [clusterName = "", name = ""] = key.split("/");
    const cluster = clusterEntry(clusterName);
    const work: WorkEntry = cluster.works.get(name) ?? {
      cluster,
      name: intern(name),
      desired: undefined,
      reported: undefined,
      revision,
      desiredRevision: 0,
      summary: undefined,
    };
    // Collecting the records of a finished deletion is no change for watchers.
    const clearing = work.reported?.gone && !value;
    set(work, value, revision);
    if (!clearing) work.revision = Math.max(work.revision, revision);
    if (!work.desired && !work.reported) horizon = Math.max(horizon, work.revision);
    keepIf(cluster.works, work, Boolean(work.desired || work.reported));
    keepClusterIfUsed(cluster);
    updateSummary(work, store.epoch);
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
      for (const work of cluster.works.values()) updateSummary(work, store.epoch);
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
    changeWork(key, revision, record && desiredOf(record), setDesired),
  );
  follow(tables.statuses, (key, record, revision) =>
    changeWork(key, revision, record && reportedOf(record), setReported),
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
    worksWith: objects.worksWith,
    horizon: () => horizon,
    onWork: workListeners.add,
    followWorks(listener) {
      for (const { works } of clusters.values()) for (const work of works.values()) listener(work);
      workListeners.add(listener);
    },
    onCluster: clusterListeners.add,
  };
}
