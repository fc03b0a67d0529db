import { listAt, textAt } from "../../../shared/base/json.js";
import type { NodeApi } from "./api.js";
import { timestamp } from "./objects.js";
import { driver } from "./volumes.js";

export const nodeName = "simulated";
/** From the range that is reserved for documentation, so it is no machine's address. */
export const nodeIP = "192.0.2.1";

const architecture = process.arch === "x64" ? "amd64" : process.arch;

const labels = {
  "kubernetes.io/hostname": nodeName,
  "kubernetes.io/os": "linux",
  "kubernetes.io/arch": architecture,
  "node-role.kubernetes.io/control-plane": "",
  "topology.kubernetes.io/region": "local",
  "topology.kubernetes.io/zone": "local",
};

/** Nothing runs, so no request should keep a pod from being scheduled. */
const capacity = { cpu: "1000", memory: "4Ti", "ephemeral-storage": "100Ti", pods: "1000" };

/** Creates the node and the default storage class. Labels, taints and classes that the user has set stay. */
export async function registerNode(api: NodeApi): Promise<void> {
  const path = `/api/v1/nodes/${nodeName}`;
  const now = timestamp(Date.now());
  const ready = { type: "Ready", status: "True", reason: "KubeletReady", message: "No container runs here" };
  const status = {
    capacity,
    allocatable: capacity,
    addresses: [
      { type: "InternalIP", address: nodeIP },
      { type: "Hostname", address: nodeName },
    ],
    conditions: [{ ...ready, lastHeartbeatTime: now, lastTransitionTime: now }],
    nodeInfo: {
      operatingSystem: "linux",
      architecture,
      kubeletVersion: textAt(await api.get("/version"), "gitVersion"),
    },
  };
  await api.write({
    method: "POST",
    path: "/api/v1/nodes",
    body: { metadata: { name: nodeName, labels }, status },
  });
  // Admission taints a new node. The controller that would lift the taint also wants heartbeats, so it is not run.
  const taints = listAt(await api.get(path), "spec", "taints").filter(
    (taint) => textAt(taint, "key") !== "node.kubernetes.io/not-ready",
  );
  await api.write({ method: "PATCH", path, body: { spec: { taints } } });

  const classes = "/apis/storage.k8s.io/v1/storageclasses";
  const isDefault = "storageclass.kubernetes.io/is-default-class";
  const existing = listAt(await api.get(classes), "items");
  if (existing.some((each) => textAt(each, "metadata", "annotations", isDefault) === "true")) return;
  const metadata = { name: "standard", annotations: { [isDefault]: "true" } };
  await api.write({ method: "POST", path: classes, body: { metadata, provisioner: driver } });
}
