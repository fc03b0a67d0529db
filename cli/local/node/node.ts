import { setMaxListeners } from "node:events";
import { appendFile } from "node:fs/promises";
import { join } from "node:path";
import { createQueue } from "../../../agent/controller/queue.js";
import { messageOf } from "../../../shared/base/errors.js";
import type { Login } from "../kubeconfig.js";
import type { Site } from "../site.js";
import { connect, type Write } from "./api.js";
import { type Claim, type Pod, pathOf, type Service, type StorageClass, type Volume } from "./objects.js";
import { type PodProcesses, podReconciler } from "./pods.js";
import { nodeIP, nodeName, registerNode } from "./registration.js";
import { planVolumes } from "./volumes.js";

/** `helm install --wait` waits for a load balancer's address. One of a named class is its own controller's. */
function planLoadBalancers(services: Service[]): Write[] {
  return services
    .filter(({ spec }) => spec.type === "LoadBalancer" && !spec.loadBalancerClass)
    .filter(({ status }) => !status.loadBalancer?.ingress?.length)
    .map(({ metadata }) => ({
      method: "PATCH",
      path: `${pathOf("services", metadata)}/status`,
      body: { status: { loadBalancer: { ingress: [{ ip: nodeIP }] } } },
    }));
}

/**
 * Writes what a kubelet, a volume provisioner and a load balancer would, without running anything. It lives in this
 * process until the site closes, and works from watches, so it costs nothing while nothing changes.
 */
export async function startSimulatedNode(site: Site, login: Login, processes?: PodProcesses): Promise<void> {
  // Every watch and request listens to the signal, which Node would report as a leak.
  const signal = AbortSignal.any([site.signal]);
  setMaxListeners(0, signal);
  const api = await connect(login, signal);
  await registerNode(api);

  function logFailure(_key: string, error: unknown): void {
    if (signal.aborted) return;
    const line = `${new Date().toISOString()} ${messageOf(error)}\n`;
    appendFile(join(site.dir, "logs", `node-${login.name}.log`), line, { mode: 0o600 }).catch(
      () => undefined,
    );
  }

  const podQueue = createQueue(8, (uid) => reconcilePod(uid), logFailure);
  const pods = api.watch<Pod>("/api/v1/pods", podQueue.add, { fieldSelector: `spec.nodeName=${nodeName}` });
  const reconcilePod = podReconciler(api, pods, processes);

  // Claims compete for volumes, so everything but pods is planned together, under one key.
  const clusterQueue = createQueue(1, reconcileCluster, logFailure);
  const changed = (): void => clusterQueue.add("cluster");
  const claims = api.watch<Claim>("/api/v1/persistentvolumeclaims", changed);
  const volumes = api.watch<Volume>("/api/v1/persistentvolumes", changed);
  const classes = api.watch<StorageClass>("/apis/storage.k8s.io/v1/storageclasses", changed);
  const services = api.watch<Service>("/api/v1/services", changed);

  async function reconcileCluster(): Promise<number | undefined> {
    // Before the claims are listed, every volume would look released.
    if (![claims, volumes, classes].every(({ listed }) => listed)) return 100;
    const writes = [
      ...planVolumes([...claims.items.values()], [...volumes.items.values()], [...classes.items.values()]),
      ...planLoadBalancers([...services.items.values()]),
    ];
    const results = await Promise.allSettled(writes.map(api.write));
    for (const result of results) if (result.status === "rejected") throw result.reason;
    return undefined;
  }

  signal.addEventListener("abort", () => void Promise.all([podQueue.stop(), clusterQueue.stop()]));
}
