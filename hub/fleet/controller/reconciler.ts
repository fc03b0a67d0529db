import type { LimitFunction } from "p-limit";
import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { backoffMs, sleep } from "../../../shared/base/backoff.js";
import { messageOf } from "../../../shared/base/errors.js";
import type { Logger } from "../../../shared/process/log.js";
import type { Audit, AuditChange } from "../../audit/audit-log.js";
import { hubAuthor } from "../../model/next-stamp.js";
import { entryOf, newestOf, rolloutOf } from "../generations/history.js";
import { nextAction } from "../placement/next-action.js";
import type { Timing } from "../rollout/decide.js";
import { type Advance, advance } from "./advance.js";
import { createObservations, type Observations } from "./observations.js";
import { checkRender, type PlaceDeps, placeWork } from "./place-work.js";

export interface ReconcilerDeps extends PlaceDeps {
  audit: Audit;
  log: Logger;
  timing(): Timing;
  /** Asks the cluster's agent to answer, if its session is with this replica. */
  probe(cluster: string): void;
  /** Bounds the writes of all WorkSets together. */
  writing: LimitFunction;
  /** Resolves when the hub has nothing more urgent to do than to write works. */
  giveWay(): Promise<void>;
  /** The WorkSets that are reconciling, or in the interval after it. */
  busy: Set<string>;
  /** Called when the WorkSet's status may have changed. */
  changed(name: string): void;
}

/** Advances one WorkSet's rollout and writes its works. Every replica runs one, and there is no leader. */
export interface Reconciler {
  observations: Observations;
  /** Call when the WorkSet's record has changed, or with a cluster whose state has. */
  wake(cluster?: string): void;
}

/** Events that come closer together than this share one decision. */
const minIntervalMs = 20;
/**
 * A decision reads every cluster. Idling ten times as long keeps all WorkSets together to a tenth of the CPU.
 */
const idlePerBusyMs = 10;
/** The longest interval grows with the fleet, as the cost of a decision does. */
const maxIntervalMs = (clusters: number): number => Math.max(500, clusters / 2);
/** Fewer than all that the hub allows, so that one large WorkSet does not hold up the others. */
const writesAtOnce = 48;

/** The audit entry for a halt, a completion or an automatic rollback. Other steps of a rollout get none. */
function auditEntry(before: WorkSetRecord, after: WorkSetRecord): AuditChange | undefined {
  const { name } = after;
  const newest = newestOf(after);
  const { phase, message } = rolloutOf(after);
  const rolledBack = after.sequence !== before.sequence;
  if (!rolledBack && (phase === rolloutOf(before).phase || !["Halted", "Complete"].includes(phase)))
    return undefined;
  const detail =
    `generation=${entryOf(newest).generation} ${rolledBack ? newest.rollbackCause : message}`.trim();
  return { author: hubAuthor, action: rolledBack ? "RollbackWorkSet" : `Rollout${phase}`, name, detail };
}

export function startReconciler(name: string, deps: ReconcilerDeps): Reconciler {
  const { state, workSets, audit, log } = deps;
  const { signal } = state.store;
  const observations: Observations = createObservations(state, (snapshot, target): void => {
    if (nextAction(snapshot, target) || observations.needsCheck(snapshot, target))
      enqueue(target.cluster.name);
  });
  // Only names wait, because a promise for each work of a large fleet would take more memory than the index.
  const queued = new Set<string>();
  const placing = new Set<string>();
  let failures = 0;
  let dirty = false;
  let running = false;
  let spentMs = 0;
  let timer: NodeJS.Timeout | undefined;

  function wake(cluster?: string): void {
    if (cluster !== undefined) observations.invalidate(cluster);
    dirty = true;
    if (!running) void run();
  }

  async function backOff(error: unknown, cluster?: string): Promise<void> {
    if (!signal.aborted)
      log.warn({ workSet: name, cluster, cause: messageOf(error) }, "cannot reconcile a WorkSet");
    await sleep(backoffMs(++failures, 5000), signal);
  }

  async function run(): Promise<void> {
    running = true;
    deps.busy.add(name);
    // Leave the store's listener first, so that the rest of its batch is indexed.
    await sleep(0, signal);
    while (dirty && !signal.aborted) {
      dirty = false;
      await reconcile().catch(async (error: unknown) => {
        dirty = true;
        await backOff(error);
      });
      deps.changed(name);
      await sleep(
        Math.min(
          maxIntervalMs(state.index.clusters.size),
          Math.max(minIntervalMs, spentMs * idlePerBusyMs * deps.busy.size),
        ),
        signal,
      );
    }
    deps.busy.delete(name);
    running = false;
  }

  function advanced(record: WorkSetRecord | undefined): Advance | undefined {
    const start = performance.now();
    const result = record && advance(observations.refresh(record), observations.tally.all, deps.timing());
    spentMs = performance.now() - start;
    return result;
  }

  async function reconcile(): Promise<void> {
    const { next, wakeAt = Number.POSITIVE_INFINITY, unheard = [] } = advanced(workSets.get(name)) ?? {};
    for (const cluster of unheard) deps.probe(cluster);
    clearTimeout(timer);
    // A timer cannot be set for weeks, and a clock may jump.
    if (Number.isFinite(wakeAt)) timer = setTimeout(wake, Math.min(wakeAt - Date.now() + 1, 60_000)).unref();
    if (next === undefined) return;
    // The compare-and-swap protects only the record, so fetch the latest statuses too.
    await state.store.catchUp();
    let entry: AuditChange | undefined;
    await audit.track(
      (begin) =>
        workSets.update(name, (record) => {
          const after = advanced(record)?.next;
          entry = record && after ? auditEntry(record, after) : undefined;
          if (entry) begin(entry);
          return after;
        }),
      () => entry,
    );
    failures = 0;
  }

  function enqueue(cluster: string): void {
    if (placing.has(cluster)) return;
    queued.add(cluster);
    if (placing.size < writesAtOnce) void placeQueued();
  }

  async function placeQueued(): Promise<void> {
    for (const cluster of queued) {
      queued.delete(cluster);
      placing.add(cluster);
      await deps.writing(place, cluster).catch((error: unknown) => backOff(error, cluster));
      placing.delete(cluster);
      wake(cluster);
    }
  }

  async function place(cluster: string): Promise<void> {
    await deps.giveWay();
    await checkRender(deps, observations, name, cluster);
    if (await placeWork(deps, observations, name, cluster)) failures = 0;
  }

  wake();
  return { observations, wake };
}
