import type { Registry } from "prom-client";
import { ignoring, messageOf } from "../../shared/base/errors.js";
import type { Logger } from "../../shared/process/log.js";
import { workKey } from "../index/entries.js";
import type { HubState } from "../index/hub-state.js";
import { every } from "../model/every.js";
import { addGauge } from "../model/metrics.js";
import type { AuditStream } from "../store/audit-stream.js";
import { releasedRecord } from "../works/write.js";

const measureMs = 10_000;
/** With less than this left, NATS refuses even a pause. */
const minFreeBytes = 2048;

async function releaseDeletedWorks(state: HubState): Promise<void> {
  for (const cluster of state.index.sortedClusters().filter(({ record }) => record)) {
    for (const { name, desired } of [...cluster.works.values()]) {
      if (!desired?.deleting || desired.keptDigests.length === 0) continue;
      await state.works.update(workKey(cluster.name, name), (record) => {
        if (!record?.head?.tombstone) return undefined;
        const next = releasedRecord(state, { cluster: cluster.name, name, author: "" }, record);
        return next.keptDigests.length < record.keptDigests.length ? next : undefined;
      });
    }
  }
}

const usageGauges = [
  ["store_used_bytes", "usedBytes", "The size of one copy of the store."],
  ["store_capacity_bytes", "capacityBytes", "The size at which NATS refuses every write."],
  ["store_content_limit_bytes", "contentLimitBytes", "The size at which the hub refuses new content."],
] as const;

/**
 * Watches the store's size. While the store is nearly full, frees at once what would otherwise be kept for a
 * day.
 */
export async function startReclaiming(
  state: HubState,
  audit: AuditStream,
  registry: Registry,
  log: Logger,
): Promise<void> {
  const { reserve, blobs, signal, position } = state.store;
  let running: Promise<void> = Promise.resolve();
  let lastTried = "";

  async function reclaim(): Promise<void> {
    const storeState = `${position()} ${reserve.usage().usedBytes}`;
    if (storeState === lastTried) return;
    await releaseDeletedWorks(state).catch(ignoring("ResourceExhausted"));
    await blobs.collect({ atOnce: true });
    const { usedBytes, capacityBytes } = await reserve.measure();
    const dropped = await audit.dropOldest(usedBytes + minFreeBytes - capacityBytes);
    if (dropped > 0) log.warn({ dropped }, "the store is full: dropped the oldest audit entries");
    lastTried = storeState;
  }

  function queueReclaim(): Promise<void> {
    running = running.then(reclaim).catch((error: unknown) => {
      if (!signal.aborted) log.warn({ cause: messageOf(error) }, "cannot free room in the store");
    });
    return running;
  }

  async function check(): Promise<void> {
    await reserve.measure();
    if (reserve.isLow()) await queueReclaim();
  }

  for (const [name, field, help] of usageGauges) addGauge(registry, name, help, () => reserve.usage()[field]);
  reserve.onShortage(queueReclaim);
  await check().catch((error: unknown) => log.warn({ cause: messageOf(error) }, "cannot measure the store"));
  every(measureMs, signal, log, "measure the store", check);
}
