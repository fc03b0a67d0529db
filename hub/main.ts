import { once } from "node:events";
import { backoffMs, sleep } from "../shared/base/backoff.js";
import { hasCode, messageOf } from "../shared/base/errors.js";
import { connectNatsWithRetry, type Nats } from "../shared/nats/connect.js";
import { createLogger } from "../shared/process/log.js";
import { startOpsServer } from "../shared/process/ops-server.js";
import { keepNewObjectsYoung, limitHeapGrowth } from "../shared/process/v8-flags.js";
import { describeReplica, thisReplica } from "./admin/hub-replicas.js";
import { createMetrics } from "./api/server/metrics.js";
import { storeKeysOf } from "./identity/keyring.js";
import { loadKeys } from "./identity/keys.js";
import { hubNatsEndpoint } from "./identity/nats-endpoint.js";
import { loadIdentityMemory } from "./identity/remembered-credentials.js";
import { type WatchedKeys, watchKeys } from "./identity/watch-keys.js";
import { addGauge } from "./model/metrics.js";
import type { HubOptions } from "./model/options.js";
import { type HubDeps, serveStore } from "./runtime/serve-store.js";
import { openStore, type Store } from "./store/store.js";

/** Serves until the signal aborts. It waits for NATS, and starts over when its store or its keys are replaced. */
export async function runHub(options: HubOptions, signal: AbortSignal): Promise<void> {
  keepNewObjectsYoung();
  const log = createLogger("hub", options.logLevel);
  const firstKeys = await loadKeys(options.keys);
  const metrics = createMetrics();
  let serving: Store | undefined;
  const ready = (): boolean =>
    Boolean(serving && !signal.aborted && !serving.signal.aborted && serving.answers());
  const memory = loadIdentityMemory(options.keys, log);
  const deps: Omit<HubDeps, "keys"> = { options, memory, metrics, log, ready };
  addGauge(metrics.registry, "ready", "1 while this replica can serve.", () => Number(ready()));
  // Before the store opens, so that a hub that waits for NATS passes its liveness probe.
  const ops = options.httpListen
    ? await startOpsServer(options.httpListen, { ready, metrics: () => metrics.registry.metrics() })
    : undefined;
  const lasting = new Set(metrics.registry.getMetricsAsArray().map(({ name }) => name));

  async function serve(nats: Nats, { keys, replaced }: WatchedKeys): Promise<void> {
    const replica = describeReplica(thisReplica(keys, options));
    const replicas = options.natsReplicas;
    const store = await openStore({ nats, ...storeKeysOf(keys), replicas, replica, log, signal });
    try {
      const server = await serveStore(store, { ...deps, keys });
      serving = store;
      // Not earlier: while the store is being read, garbage collection would find little to free.
      limitHeapGrowth();
      log.info({ address: server.address, epoch: Number(store.epoch) }, "serving");
      const over = AbortSignal.any([signal, replaced, store.signal]);
      if (!over.aborted) await once(over, "abort");
      if (!signal.aborted && store.signal.aborted) log.warn(messageOf(store.signal.reason));
      await server.stop();
    } finally {
      serving = undefined;
      store.close();
      for (const { name } of metrics.registry.getMetricsAsArray()) {
        if (!lasting.has(name)) metrics.registry.removeSingleMetric(name);
      }
    }
  }

  const waiting = (cause: string): void => log.warn({ cause }, "waiting for the store");
  const stopped = new AbortController();
  const newestKeys = watchKeys(options.keys, firstKeys, stopped.signal, log);
  let watched = newestKeys();
  let nats: Nats | undefined;
  try {
    for (let failures = 0; !signal.aborted; failures++) {
      // Other keys trust other CAs for NATS.
      if (watched.replaced.aborted) await nats?.close();
      if (!nats || nats.connection.isClosed()) {
        watched = newestKeys();
        const endpoint = await hubNatsEndpoint(options, watched.keys);
        const outdated = AbortSignal.any([signal, watched.replaced]);
        nats = await connectNatsWithRetry(endpoint, "spokework hub", outdated, waiting);
      }
      try {
        if (nats) await serve(nats, watched);
        failures = 0;
      } catch (error) {
        if (!hasCode(error, "Unavailable", "ResourceExhausted")) throw error;
        waiting(error.message);
        await sleep(backoffMs(failures, 2000), signal);
      }
    }
  } finally {
    stopped.abort();
    await nats?.close();
    await ops?.stop();
  }
}
