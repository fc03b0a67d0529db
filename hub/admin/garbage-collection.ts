import { timestampMs } from "@bufbuild/protobuf/wkt";
import { Counter, type Registry } from "prom-client";
import type { Logger } from "../../shared/process/log.js";
import { stampTime } from "../../shared/work/stamp.js";
import { clearRemovedCluster } from "../clusters/register.js";
import { type WorkEntry, workKey } from "../index/entries.js";
import type { HubState } from "../index/hub-state.js";
import { clearInternedValues } from "../index/interning.js";
import { goneForMs, isGone } from "../index/work-state.js";
import { every } from "../model/every.js";
import { metric } from "../model/metrics.js";

const intervalMs = 10 * 60_000;

/** Removes the records of finished deletions and of removed clusters, and old removal markers. */
export async function sweep(state: HubState, now: number): Promise<void> {
  const { store, index } = state;
  await store.catchUp();
  const deletedAt = ({ cluster, name, reported }: WorkEntry): number => {
    const at = state.works.get(workKey(cluster.name, name))?.head?.tombstone?.at;
    return Math.max(stampTime(reported?.specStamp), at ? timestampMs(at) : 0);
  };
  const done = (work: WorkEntry): boolean =>
    isGone(work, store.epoch) &&
    now - deletedAt(work) > goneForMs &&
    // Without the record of an expired work, its WorkSet or apply set would create it again.
    !(work.desired?.expired && (work.desired.workSet || work.desired.applySet));
  for (const cluster of index.sortedClusters()) {
    if (!cluster.record) await clearRemovedCluster(state, cluster.name);
    for (const work of [...cluster.works.values()].filter(done)) {
      const key = workKey(cluster.name, work.name);
      // In this order, or the work would show as deleting in between.
      await state.works.update(key, () => (done(work) ? null : undefined));
      await state.statuses.update(key, () => (done(work) && !work.desired ? null : undefined));
    }
  }
  await store.records.forgetRemovals(now);
}

/** Every replica runs this. Each step is a compare-and-swap, so it takes effect once. */
export function startGarbageCollection(state: HubState, registry: Registry, log: Logger): void {
  const { store } = state;
  const help = "Bundles and large statuses removed because nothing named them.";
  const collected = new Counter(metric(registry, "collected_blobs_total", help));
  every(intervalMs, store.signal, log, "collect garbage in the store", async () => {
    clearInternedValues();
    await sweep(state, Date.now());
    collected.inc(await store.blobs.collect());
  });
}
