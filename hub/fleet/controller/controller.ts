import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import type { WorkSet } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import { type WorkSetRecord, WorkSetRecordSchema } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import type { AcceptQueue } from "../../../shared/net/accept-queue.js";
import type { Logger } from "../../../shared/process/log.js";
import type { Audit } from "../../audit/audit-log.js";
import type { Liveness } from "../../clusters/liveness.js";
import type { Sessions } from "../../delivery/sessions.js";
import type { HubState } from "../../index/hub-state.js";
import { createListeners } from "../../model/listeners.js";
import type { Table } from "../../store/table.js";
import { blobsOf } from "../../works/history.js";
import { entryOf } from "../generations/history.js";
import { createRenderCache, type RenderCache } from "../generations/render-cache.js";
import type { Snapshot } from "../generations/snapshot.js";
import { hasDeadline, type Timing } from "../rollout/decide.js";
import { workSetView } from "../status/work-set-view.js";
import { observedPartOf } from "./observations.js";
import { type Reconciler, startReconciler } from "./reconciler.js";

/** The WorkSet controller, with one reconciler for each WorkSet. It runs until the store closes. */
export interface Fleet {
  state: HubState;
  workSets: Table<WorkSetRecord>;
  renderCache: RenderCache;
  /** Undefined for a WorkSet that does not exist, or whose deletion has finished. */
  view(name: string, brief?: boolean): WorkSet | undefined;
  /** Calls the listener when a WorkSet's view may have changed. Returns a function that unsubscribes. */
  onChange(listener: (name: string) => void): () => void;
}

export function existing(name: string, record: WorkSetRecord | undefined): WorkSetRecord {
  if (!record || record.goneAt) throw new SpokeworkError("NotFound", `there is no workset ${name}`);
  return record;
}

export function startFleet(
  state: HubState,
  liveness: Liveness,
  sessions: Sessions,
  acceptQueue: AcceptQueue,
  audit: Audit,
  log: Logger,
): Fleet {
  const { store, index } = state;
  const workSets = store.table("worksets", WorkSetRecordSchema);
  const renderCache = createRenderCache(store.blobs);
  const reconcilers = new Map<string, Reconciler>();
  /**
   * Cached brief views: the fleet's status shows every WorkSet, and most are unchanged since the last call.
   */
  const briefs = new WeakMap<Snapshot, { version: number; view: WorkSet }>();
  const listeners = createListeners<string>();
  const timing = (): Timing => ({ now: Date.now(), ...liveness.listening(), heardAt: liveness.heardAt });
  const deps = {
    state,
    workSets,
    renderCache,
    audit,
    log,
    changed: listeners.emit,
    timing,
    probe: (cluster: string) => sessions.of(cluster)?.probe(),
    busy: new Set<string>(),
    writing: pLimit(96),
    giveWay: acceptQueue.drained,
  };

  function follow(name: string, record: WorkSetRecord | undefined): void {
    const reconciler = reconcilers.get(name);
    if (!reconciler && record) reconcilers.set(name, startReconciler(name, deps));
    if (!record) reconcilers.delete(name);
    reconciler?.wake();
  }

  store.blobs.addReferences(() =>
    workSets
      .values()
      .flatMap(({ revisions, goneAt }) => (goneAt ? [] : revisions.map(entryOf).flatMap(blobsOf))),
  );
  for (const record of workSets.values()) follow(record.name, record);
  workSets.onChange(follow);
  state.teams.onChange((team) => {
    for (const record of workSets.values()) if (record.team === team) reconcilers.get(record.name)?.wake();
  });
  index.onWork((work) => reconcilers.get(work.name)?.wake(work.cluster.name));
  const observedAs = new WeakMap(
    Array.from(index.clusters.values(), (cluster) => [cluster, observedPartOf(cluster)]),
  );
  index.onCluster((cluster) => {
    const part = observedPartOf(cluster);
    const isNews = !isDeepStrictEqual(part, observedAs.get(cluster));
    observedAs.set(cluster, part);
    // A new session still wakes them, because a stage may be waiting to hear from that agent.
    for (const reconciler of reconcilers.values()) reconciler.wake(isNews ? cluster.name : undefined);
  });

  return {
    state,
    workSets,
    renderCache,
    view(name, brief) {
      const record = workSets.get(name);
      const observations = reconcilers.get(name)?.observations;
      if (!record || record.goneAt || !observations) return undefined;
      const snapshot = observations.refresh(record);
      if (!brief) return workSetView(snapshot, observations.tally, timing());
      const kept = briefs.get(snapshot);
      if (kept?.version === observations.version()) return kept.view;
      const view = workSetView(snapshot, observations.tally, timing(), brief);
      // Time alone changes a view only where a cluster can run past its deadline.
      const timeless =
        !Number.isFinite(snapshot.plan.deadlineMs) ||
        ![...observations.tally.others.values()].some(hasDeadline);
      if (timeless) briefs.set(snapshot, { version: observations.version(), view });
      return view;
    },
    onChange: listeners.add,
  };
}
