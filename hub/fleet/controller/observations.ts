import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { type ClusterEntry, workKey } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { isOutOfTouch } from "../../index/work-state.js";
import { entryOf } from "../generations/history.js";
import { type Snapshot, snapshotOf } from "../generations/snapshot.js";
import type { Target } from "../placement/next-action.js";
import { hasDeadline } from "../rollout/decide.js";
import { observe, type RenderFault, renderAttempt } from "../status/cluster-progress.js";
import { createTally, type Tally } from "../status/tally.js";

/** One WorkSet's cached observation of each cluster. An event recomputes only the cluster that it concerns. */
export interface Observations {
  /** Marks the cluster's observation as stale. */
  invalidate(cluster: string): void;
  /** Recomputes the stale observations, or all of them if the record has changed. */
  refresh(record: WorkSetRecord): Snapshot;
  /** As of the last `refresh`: the clusters that match or hold the work. */
  tally: Tally;
  /** Incremented whenever `tally` may have changed. */
  version(): number;
  /** Observes one cluster now, bypassing the cache. Undefined if the cluster has been removed. */
  target(snapshot: Snapshot, cluster: string): Target | undefined;
  snapshotFor(record: WorkSetRecord): Snapshot;
  setFault(cluster: string, fault: RenderFault): void;
  /** Whether the cluster waits for the newest generation, and may turn out to lack a value or a variant. */
  needsCheck(snapshot: Snapshot, target: Target): boolean;
  setChecked(cluster: string, attempt: string): void;
}

/**
 * All of a cluster, apart from its works, that an observation or an action may depend on. It stays equal when one
 * session replaces another, so a fleet that reconnects is not observed again.
 */
export function observedPartOf(cluster: ClusterEntry): unknown[] {
  const { record, presence } = cluster;
  if (!presence) return [record];
  const { replica, outOfTouch, fromBackup, lastSeen, facts, held, capabilitiesDigest } = presence;
  return [
    record,
    replica !== "",
    isOutOfTouch(cluster) && lastSeen,
    outOfTouch,
    fromBackup,
    facts,
    held,
    capabilitiesDigest,
  ];
}

/** `onObserved` is called for each cluster that `refresh` recomputes. */
export function createObservations(
  state: HubState,
  onObserved: (snapshot: Snapshot, target: Target) => void,
): Observations {
  const { index, store } = state;
  const tally = createTally();
  const faults = new Map<string, RenderFault[]>();
  const checked = new Map<string, string>();
  const stale = new Set<string>();
  let latest: Snapshot | undefined;
  let refreshed: Snapshot | undefined;
  let version = 0;

  function snapshotFor(record: WorkSetRecord): Snapshot {
    const team = record.team ? state.teams.get(record.team) : undefined;
    if (latest?.record !== record || latest.team !== team) latest = snapshotOf(record, store.epoch, team);
    return latest;
  }

  function target(snapshot: Snapshot, name: string): Target | undefined {
    const cluster = index.clusters.get(name);
    if (!cluster?.record) return undefined;
    const own = faults.get(name) ?? [];
    const workUid = (): string | undefined => state.works.get(workKey(name, snapshot.record.name))?.head?.uid;
    return { cluster, faults: own, workUid, observed: observe(snapshot, cluster, own, Date.now()) };
  }

  function observeCluster(snapshot: Snapshot, name: string): void {
    const found = target(snapshot, name);
    const before = tally.all.get(name);
    version++;
    // Going from Updating to Silent, or back, does not restart the deadline.
    if (
      found &&
      before &&
      (before.progress === found.observed.progress || [before, found.observed].every(hasDeadline))
    )
      found.observed.since = before.since;
    tally.set(name, found?.observed.selected || found?.observed.work ? found.observed : undefined);
    if (found) onObserved(snapshot, found);
    else for (const known of [faults, checked]) known.delete(name);
  }

  return {
    tally,
    version: () => version,
    target,
    snapshotFor,
    invalidate: (cluster) => void stale.add(cluster),
    setFault(cluster, fault) {
      // Three, because a cluster can be given the newest generation, the one that it has, or the stable one.
      faults.set(
        cluster,
        [fault, ...(faults.get(cluster) ?? []).filter(({ attempt }) => attempt !== fault.attempt)].slice(
          0,
          3,
        ),
      );
      stale.add(cluster);
    },
    needsCheck: ({ newest }, { cluster, observed: { selected, current, finished, outdatedAt } }) =>
      selected &&
      !current &&
      !finished &&
      (newest.sourceDigest !== "" || outdatedAt !== undefined) &&
      checked.get(cluster.name) !== renderAttempt(newest, cluster),
    setChecked: (cluster, attempt) => void checked.set(cluster, attempt),
    refresh(record) {
      const snapshot = snapshotFor(record);
      if (refreshed?.record.uid !== record.uid) for (const known of [faults, checked]) known.clear();
      if (refreshed && entryOf(refreshed.newest).generation !== entryOf(snapshot.newest).generation)
        tally.clear();
      if (refreshed !== snapshot) for (const name of index.clusters.keys()) stale.add(name);
      refreshed = snapshot;
      for (const name of stale) observeCluster(snapshot, name);
      stale.clear();
      return snapshot;
    },
  };
}
