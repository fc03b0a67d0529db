// The parts of Kubernetes' objects that the simulated node reads and writes. Times are RFC 3339 text.

export type Metadata = {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
};

export type Reference = { name: string; optional?: boolean; key?: string; items?: { key: string }[] };

export type Container = {
  name: string;
  image: string;
  imagePullPolicy?: string;
  /** `Always` makes an init container a sidecar. */
  restartPolicy?: string;
  env?: { valueFrom?: { secretKeyRef?: Reference; configMapKeyRef?: Reference } }[];
  envFrom?: { secretRef?: Reference; configMapRef?: Reference }[];
  volumeMounts?: { name: string }[];
};

export type PodVolume = {
  name: string;
  configMap?: Reference;
  secret?: Omit<Reference, "name"> & { secretName: string };
  projected?: { sources?: { secret?: Reference; configMap?: Reference }[] };
};

export type Terminated = {
  exitCode: number;
  reason: string;
  message?: string;
  startedAt: string;
  finishedAt: string;
};

export type ContainerState = {
  waiting?: { reason: string; message?: string };
  running?: { startedAt: string };
  terminated?: Terminated;
};

export type ContainerStatus = {
  name: string;
  image: string;
  imageID: string;
  ready: boolean;
  started: boolean;
  restartCount: number;
  state: ContainerState;
  lastState: ContainerState;
};

export type PodCondition = {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastProbeTime?: string | null;
  lastTransitionTime?: string;
};

export type PodStatus = {
  phase?: string;
  reason?: string;
  message?: string;
  startTime?: string;
  hostIP?: string;
  hostIPs?: { ip: string }[];
  podIP?: string;
  podIPs?: { ip: string }[];
  conditions?: PodCondition[];
  initContainerStatuses?: ContainerStatus[];
  containerStatuses?: ContainerStatus[];
};

export type Pod = {
  metadata: Metadata;
  spec: {
    restartPolicy: string;
    containers: Container[];
    initContainers?: Container[];
    volumes?: PodVolume[];
    readinessGates?: { conditionType: string }[];
    activeDeadlineSeconds?: number;
    hostNetwork?: boolean;
  };
  status: PodStatus;
};

type Storage = { storageClassName?: string; accessModes: string[]; volumeMode?: string };

export type Claim = {
  metadata: Metadata;
  spec: Storage & {
    volumeName?: string;
    selector?: { matchLabels?: Record<string, string> };
    resources: { requests: { storage: string } };
  };
  status: { phase?: string };
};

export type Volume = {
  metadata: Metadata;
  spec: Storage & {
    capacity: { storage: string };
    claimRef?: { namespace?: string; name: string; uid?: string };
    persistentVolumeReclaimPolicy?: string;
    csi?: { driver: string };
  };
  status: { phase?: string };
};

export type StorageClass = {
  metadata: Metadata;
  provisioner: string;
  reclaimPolicy?: string;
  volumeBindingMode?: string;
};

export type Service = {
  metadata: Metadata;
  spec: { type?: string; loadBalancerClass?: string };
  status: { loadBalancer?: { ingress?: { ip?: string }[] } };
};

/** A time as the API server stores it, in whole seconds. */
export function timestamp(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, "Z");
}

/** The path of an object of the core group. */
export function pathOf(resource: string, { namespace, name }: Pick<Metadata, "namespace" | "name">): string {
  return `/api/v1${namespace ? `/namespaces/${namespace}` : ""}/${resource}/${encodeURIComponent(name)}`;
}
