import type { KeyObject } from "node:crypto";
import { once } from "node:events";
import { sleep, waitAtMost } from "../../shared/base/backoff.js";
import { messageOf } from "../../shared/base/errors.js";
import { textAt } from "../../shared/base/json.js";
import type { Logger } from "../../shared/process/log.js";
import { keepNewObjectsYoung, limitHeapGrowth } from "../../shared/process/v8-flags.js";
import type { Context } from "../controller/context.js";
import { createAgentGuard } from "../controller/needed-by-agent.js";
import { createQueue } from "../controller/queue.js";
import { reconcile } from "../controller/reconcile.js";
import type { Lease } from "../election/lease.js";
import { createGate } from "../execute/gate.js";
import { createIntake } from "../intake/intake.js";
import { watchCapabilities } from "../kube/capabilities.js";
import type { KubeClient } from "../kube/client.js";
import { createDiscovery } from "../kube/discovery.js";
import { obtainCredentials } from "../link/credentials.js";
import { startLink } from "../link/link.js";
import { createLiveCache } from "../live/live-cache.js";
import { createStartup } from "../restore/startup.js";
import { keepState } from "../restore/state-keeper.js";
import { Works } from "../state/works.js";
import { readinessRefiner } from "../status/refine-readiness.js";
import { loadState, loadWorks } from "./load-state.js";
import type { LeaderStats } from "./metrics.js";
import type { AgentOptions } from "./options.js";

export interface LeaderParts {
  options: AgentOptions;
  id: string;
  token?: string;
  trustedKeys: KeyObject[];
  client: KubeClient;
  lease: Lease;
  log: Logger;
  /** Gives the metrics and the readiness probe their source. */
  exposeStats(read: () => LeaderStats): void;
}

const worksAtOnce = 16;
const stopWaitMs = 5000;
const discoveryWaitMs = 1000;

/** Runs the agent while it holds the Lease. */
export async function lead(
  { options, id, token, trustedKeys, client, lease, log: rootLog, exposeStats }: LeaderParts,
  signal: AbortSignal,
): Promise<void> {
  keepNewObjectsYoung();
  limitHeapGrowth();
  exposeStats(() => ({ hubConnected: false, works: 0, objectsFailing: 0, messages: {} }));
  let onCapabilities = (): void => undefined;
  const capabilities = watchCapabilities(client, {
    mayWatch: options.namespaces === undefined,
    onChange: () => onCapabilities(),
    signal,
  });
  const stored = await loadState(client, lease, options, rootLog, signal);
  if (!stored) return;
  const { store, records, ledger, identity, clusterUids } = stored;
  const credentials = await obtainCredentials({
    store: identity,
    hub: options.hub,
    token,
    log: rootLog,
    signal,
  }).catch((error) => {
    if (!signal.aborted) throw error;
  });
  if (!credentials) return;

  // So that a cluster can be rendered for as soon as it shows as connected.
  await Promise.race([capabilities.firstTry, sleep(discoveryWaitMs, signal)]);

  const log = rootLog.child({ cluster: credentials.cluster });
  /** A pass may have stored what was refused, and the next leader should not wait for the hub in vain. */
  function clearStaleState(): void {
    if (lease.showsStaleState()) void lease.recordStaleState();
  }
  const queue = createQueue(
    worksAtOnce,
    (work) => reconcile(context, work).finally(clearStaleState),
    (work, error) => log.warn({ work }, messageOf(error)),
  );
  store.lingerWhile(queue.isBusy);
  const discovery = createDiscovery(client);
  const context: Context = {
    discovery,
    store,
    ledger,
    log,
    cache: createLiveCache({
      client,
      perNamespace: options.namespaces !== undefined,
      changed: queue.add,
      kindGone: discovery.forget,
    }),
    now: Date.now,
    agentGuard: createAgentGuard(client, options),
    gate: createGate(client, () => !signal.aborted && lease.writable() && !store.suspended(), lease.expired),
    refineReadiness: readinessRefiner(client, queue.add, signal),
    trust: { cluster: credentials.cluster, keys: trustedKeys, labels: options.clusterLabels },
    namespaces: options.namespaces,
    ownNamespace: options.namespace,
    reporter: {
      report: (report) => startup.report(report),
      heartbeatNow: () => link.heartbeatNow(),
      caughtUp: (question) => link.caughtUp(question),
    },
    works: new Works(store),
    deleted: new Map(),
    started: false,
    confirmed: false,
    clusterUids,
    recordStaleState: lease.recordStaleState,
    enqueue: queue.add,
    yieldSlot: queue.yieldSlot,
  };
  const startup = createStartup(context, (report) => link.report(report), lease.showsStaleState());
  loadWorks(context, records);
  lease.onRestored(store.suspend);
  lease.onResuming(() => {
    if (lease.expired()) startup.afterLapse(signal);
    return store.lookForRestore();
  });
  let kubernetesVersion = "";
  const stateRefusal = (): string =>
    [ledger, ...context.works.values()].map(({ saver }) => saver.refusal()).find(Boolean) ?? "";
  lease.trackStaleState(() => startup.isStale() || stateRefusal() !== "");
  const local = createIntake(
    context,
    () => ({
      kubernetesVersion,
      kubernetesError: lease.fault(),
      stateError: lease.refusal() || stateRefusal(),
      capabilities: capabilities.current(),
    }),
    signal,
  );
  const link = startLink({ credentials, local, leader: id, lease, recaller: startup, log });

  onCapabilities = link.heartbeatNow;
  const readVersion = async (): Promise<void> => {
    const found = textAt((await client.send({ method: "GET", path: "/version" })).body, "gitVersion");
    if (found && kubernetesVersion && found !== kubernetesVersion) capabilities.refresh();
    kubernetesVersion = found || kubernetesVersion;
    link.heartbeatNow();
  };
  const versionTimer = setInterval(readVersion, 3_600_000);
  void readVersion();
  lease.onChange(() => {
    link.heartbeatNow();
    for (const work of context.works.keys()) queue.add(work);
  });
  exposeStats(() => ({
    hubConnected: link.connected(),
    works: context.works.size,
    objectsFailing: [...context.works.values()].reduce((sum, work) => sum + work.attempts.failing, 0),
    messages: { ...link.counters() },
  }));

  keepState(context, client, options.namespace, identity.saver, signal);
  void startup.run(signal);

  if (!signal.aborted) await once(signal, "abort");
  clearInterval(versionTimer);
  // The passes in progress get a little time to finish, and to store what they did.
  const flushAll = (): Promise<unknown> =>
    Promise.allSettled([ledger, ...context.works.values()].map(({ saver }) => saver.flush()));
  await waitAtMost(stopWaitMs, queue.stop().then(flushAll));
  context.cache.stop();
  credentials.stop();
  await link.stop();
}
