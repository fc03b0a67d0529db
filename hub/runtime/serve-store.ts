import { messageOf } from "../../shared/base/errors.js";
import { deriveKey } from "../../shared/delivery/seal.js";
import { watchAcceptQueue } from "../../shared/net/accept-queue.js";
import type { Logger } from "../../shared/process/log.js";
import { startReclaiming } from "../admin/full-store.js";
import { startGarbageCollection } from "../admin/garbage-collection.js";
import { thisReplica } from "../admin/hub-replicas.js";
import { advanceRotation, switchIfReady } from "../admin/key-rotation.js";
import { deleteExpiredWorks } from "../admin/ttl.js";
import type { Metrics } from "../api/server/metrics.js";
import { type HubServer, startServer } from "../api/server/server.js";
import { adminService } from "../api/services/admin-service.js";
import { agentService } from "../api/services/agent-service.js";
import { applySetService } from "../api/services/apply-set-service.js";
import { clusterService } from "../api/services/cluster-service.js";
import { eventService } from "../api/services/event-service.js";
import { fleetService } from "../api/services/fleet-service.js";
import { identityService } from "../api/services/identity-service.js";
import { joinService } from "../api/services/join-service.js";
import { loginService } from "../api/services/login-service.js";
import { notifierService } from "../api/services/notifier-service.js";
import { overviewService } from "../api/services/overview-service.js";
import { renderService } from "../api/services/render-service.js";
import { teamService } from "../api/services/team-service.js";
import { workService } from "../api/services/work-service.js";
import { openApplySets } from "../applysets/apply-sets.js";
import { createAudit } from "../audit/audit-log.js";
import { clearSilentClones } from "../clusters/clone-alarm.js";
import { startLiveness } from "../clusters/liveness.js";
import { createDeliveryMetrics } from "../delivery/metrics.js";
import { openPreviews } from "../delivery/previews.js";
import { createReceiptChecks } from "../delivery/receipt-checks.js";
import { createSessions } from "../delivery/sessions.js";
import { openEventLog } from "../events/event-log.js";
import { startRecorder } from "../events/recorder.js";
import { startFleet } from "../fleet/controller/controller.js";
import { withdrawDisplacedWorks } from "../fleet/removal/name-taken.js";
import { openIdentity } from "../identity/identity.js";
import { keyringAt } from "../identity/keyring.js";
import type { HubKeys } from "../identity/keys.js";
import { natsAuthority } from "../identity/nats-endpoint.js";
import type { IdentityMemory } from "../identity/remembered-credentials.js";
import { openHubState } from "../index/hub-state.js";
import { startForgettingSignIns } from "../login/sign-in-records.js";
import type { HubOptions } from "../model/options.js";
import { openNotifiers } from "../notifiers/notifiers.js";
import { startSending } from "../notifiers/sender.js";
import { keyStoredRefusals } from "../reports/refused-digest.js";
import { openAuditStream } from "../store/audit-stream.js";
import type { Store } from "../store/store.js";
import { openPruneHolds } from "../works/prune-holds.js";
import { addStateMetrics } from "./state-metrics.js";

export interface HubDeps {
  options: HubOptions;
  keys: HubKeys;
  memory: IdentityMemory;
  metrics: Metrics;
  log: Logger;
  ready(): boolean;
}

/** Starts every part of the hub on one open store. All but the server stop when `store.signal` aborts. */
export async function serveStore(
  store: Store,
  { options, keys: newestKeys, memory, metrics, log, ready }: HubDeps,
): Promise<HubServer> {
  const replica = thisReplica(newestKeys, options);
  // Now, or this replica would start only to stop a moment later. A failure is met again by `advanceRotation`.
  await switchIfReady(store, replica).catch(() => store.signal.throwIfAborted());
  const keys = keyringAt(newestKeys, store.rotation);
  const { outOfTouchAfter } = options;
  const { registry } = metrics;
  const state = openHubState(store);
  const audit = createAudit(await openAuditStream(store), metrics.auditFailures, log);
  const identity = await openIdentity(store, memory, audit, log);

  const replicaKey = deriveKey(keys.secret, "replicas");
  const liveness = startLiveness({ state, key: replicaKey, outOfTouchAfter, log });
  const delivery = {
    state,
    secret: keys.secret,
    metrics: createDeliveryMetrics(registry),
    receiptChecks: createReceiptChecks(),
    outOfTouchAfter,
    log,
  };
  const sessions = createSessions(delivery, liveness, audit);
  clearSilentClones(state, liveness, outOfTouchAfter, log);
  const previews = openPreviews(state, sessions, replicaKey);
  const natsAccess = {
    natsUrls: options.advertiseNats,
    natsCa: await natsAuthority(options.natsCa, newestKeys),
    natsSystemRoots: !options.natsCa,
    natsPassword: keys.natsAgentPassword,
  };

  deleteExpiredWorks(state, audit, log);
  withdrawDisplacedWorks(state, log);
  startForgettingSignIns(identity.credentials, memory, store.signal, log);
  startGarbageCollection(state, registry, log);
  const acceptQueue = watchAcceptQueue();
  const fleet = startFleet(state, liveness, sessions, acceptQueue, audit, log);
  const events = openEventLog(store);
  const notifiers = openNotifiers(state, events);
  // After the fleet and the notifiers, or their blobs would count as unreferenced.
  await startReclaiming(state, audit.stream, registry, log);
  const holds = openPruneHolds(store);
  await keyStoredRefusals(state).catch((error: unknown) =>
    log.warn({ cause: messageOf(error) }, "cannot rewrite a status"),
  );
  advanceRotation(store, replica, audit, log);
  addStateMetrics(registry, fleet, sessions);
  const applySets = openApplySets(fleet, audit);
  startRecorder({ applySets, events, delayMs: options.eventDelay, registry, log });
  startSending(notifiers, registry, log);

  const deps = {
    ...delivery,
    options,
    keys,
    newestKeys,
    audit,
    identity,
    liveness,
    sessions,
    previews,
    holds,
    fleet,
    applySets,
    events,
    notifiers,
    natsAccess,
  };
  const services = [
    workService,
    clusterService,
    fleetService,
    renderService,
    applySetService,
    teamService,
    overviewService,
    eventService,
    notifierService,
    agentService,
    joinService,
    loginService,
    identityService,
    adminService,
  ].map((make) => make(deps));

  return startServer({
    options,
    keys,
    audit,
    identity,
    metrics,
    log,
    ready,
    state,
    applySets,
    services,
    acceptQueue,
  });
}
