import type { PodProcesses } from "../../cli/local/node/pods.js";
import type { Site } from "../../cli/local/site.js";
import type { TestCluster } from "./control-plane.js";
import { eventually } from "./eventually.js";
import { kubeletFor } from "./pod.js";

export interface LocalPods extends PodProcesses {
  /** Resolves once every pod has been probed again, and the result stored. */
  probed(): Promise<void>;
}

/** Has the simulated node run the charts' pods as local processes, and report what their readiness probes say. */
export function localPods(site: Site, cluster: () => TestCluster): LocalPods {
  /** By running pod, how many probes have begun. */
  const probes = new Map<string, number>();
  return {
    async probe(pod: any) {
      const kubelet = kubeletFor(site, cluster());
      const { name } = pod.metadata;
      if (!probes.has(name)) await kubelet.start(pod);
      probes.set(name, (probes.get(name) ?? 0) + 1);
      return kubelet.passes(pod, pod.spec.containers[0].readinessProbe);
    },
    async stop({ metadata: { name } }) {
      if (probes.delete(name)) await site.server(name).hold();
    },
    async probed() {
      const before = [...probes];
      await eventually(() => before.every(([name, count]) => (probes.get(name) ?? Infinity) >= count + 2));
    },
  };
}
