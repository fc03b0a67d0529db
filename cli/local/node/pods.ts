import { isDeepStrictEqual } from "node:util";
import { valueAt } from "../../../shared/base/json.js";
import type { Collection, NodeApi } from "./api.js";
import { findMissingConfig, type KeysOf } from "./missing-config.js";
import { type Pod, pathOf, timestamp } from "./objects.js";
import { hasEnded, stepPod } from "./pod-status.js";
import { nodeIP, nodeName } from "./registration.js";

/** For tests that stand a local process in for a pod. Without them, every probe passes. */
export interface PodProcesses {
  /** Asked again and again while the pod's containers run. */
  probe(pod: Pod): Promise<boolean>;
  stop(pod: Pod): Promise<void>;
}

const probeEveryMs = 250;
const configRetryMs = 2000;

/** Gives a function that reconciles one pod by its UID, and says in how many milliseconds to do so again. */
export function podReconciler(
  api: NodeApi,
  pods: Collection<Pod>,
  processes?: PodProcesses,
): (uid: string) => Promise<number | undefined> {
  /** By pod. The watch may not yet show an address that was just given out. */
  const addresses = new Map<string, string>();
  /** By pod, the last mount failure that an Event told of. */
  const reportedFailures = new Map<string, string>();

  function addressOf({ metadata, spec, status }: Pod): string {
    if (spec.hostNetwork) return nodeIP;
    const known = status.podIP ?? addresses.get(metadata.uid);
    if (known) return known;
    const taken = new Set([
      ...addresses.values(),
      ...[...pods.items.values()].map((pod) => pod.status.podIP),
    ]);
    for (let index = 0; ; index++) {
      const address = `10.244.${Math.floor(index / 250)}.${(index % 250) + 2}`;
      if (taken.has(address)) continue;
      addresses.set(metadata.uid, address);
      return address;
    }
  }

  function keysIn(namespace?: string): KeysOf {
    return async (kind, name) => {
      const found = await api.get(pathOf(`${kind.toLowerCase()}s`, { namespace, name }));
      return found && ["data", "binaryData"].flatMap((field) => Object.keys(valueAt(found, field) ?? {}));
    };
  }

  async function reportMountFailure({ metadata }: Pod, message: string): Promise<void> {
    const { name, namespace = "", uid } = metadata;
    if (reportedFailures.get(uid) === message) return;
    const now = timestamp(Date.now());
    const event = {
      metadata: { generateName: `${name}.` },
      involvedObject: { apiVersion: "v1", kind: "Pod", name, namespace, uid },
      source: { component: "kubelet", host: nodeName },
      type: "Warning",
      reason: "FailedMount",
      message,
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    };
    await api.write({ method: "POST", path: `/api/v1/namespaces/${namespace}/events`, body: event });
    reportedFailures.set(uid, message);
  }

  async function advance(pod: Pod): Promise<number | undefined> {
    const { metadata } = pod;
    const missing = metadata.deletionTimestamp
      ? { env: new Map<string, string>() }
      : await findMissingConfig(pod, keysIn(metadata.namespace));
    const probed = processes && pod.status.phase === "Running" && !metadata.deletionTimestamp;
    const probesPass = probed ? await processes.probe(pod) : !processes;
    const now = Date.now();
    const { status, changesAt } = stepPod(pod, {
      now,
      hostIP: nodeIP,
      podIP: addressOf(pod),
      missing,
      probesPass,
    });
    // As with a kubelet, a final status means that nothing of the pod runs.
    if (hasEnded(status)) await processes?.stop(pod);
    if (!isDeepStrictEqual(status, pod.status))
      await api.write({
        method: "PUT",
        path: `${pathOf("pods", metadata)}/status`,
        body: { ...pod, status },
      });
    if (missing.volume) await reportMountFailure(pod, missing.volume);

    const waits = [
      ...(changesAt === undefined ? [] : [changesAt - now]),
      ...(missing.volume || missing.env.size > 0 ? [configRetryMs] : []),
      ...(probed ? [probeEveryMs] : []),
    ];
    return waits.length > 0 ? Math.min(...waits) : undefined;
  }

  return async (uid) => {
    const pod = pods.items.get(uid);
    if (!pod) {
      addresses.delete(uid);
      reportedFailures.delete(uid);
      return undefined;
    }
    // A deleted pod first gets its final status, which the Job controller waits for.
    if (!hasEnded(pod.status)) return advance(pod);
    await processes?.stop(pod);
    if (pod.metadata.deletionGracePeriodSeconds) {
      const body = { gracePeriodSeconds: 0, preconditions: { uid } };
      await api.write({ method: "DELETE", path: pathOf("pods", pod.metadata), body });
    }
    return undefined;
  };
}
