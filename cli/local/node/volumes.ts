// Kubernetes' own volume controller is not run: to reclaim a hostPath volume, it deletes that folder on this machine.
import type { JsonObject } from "../../../shared/base/json.js";
import type { Write } from "./api.js";
import { type Claim, type Metadata, pathOf, type StorageClass, type Volume } from "./objects.js";

export const driver = "simulate.spokework.dev";

/** A patch that fails if the object has changed since it was read. */
function patch(path: string, { resourceVersion }: Metadata, body: JsonObject, annotations = {}): Write {
  return { method: "PATCH", path, body: { ...body, metadata: { resourceVersion, annotations } } };
}

function isReservedFor({ spec: { claimRef } }: Volume, { metadata }: Claim): boolean {
  const sameName = claimRef?.name === metadata.name && claimRef.namespace === metadata.namespace;
  return sameName && (claimRef.uid ?? metadata.uid) === metadata.uid;
}

function fits({ metadata, spec }: Volume, claim: Claim): boolean {
  const labels = Object.entries(claim.spec.selector?.matchLabels ?? {});
  return (
    !metadata.deletionTimestamp &&
    (spec.storageClassName ?? "") === (claim.spec.storageClassName ?? "") &&
    spec.volumeMode === claim.spec.volumeMode &&
    claim.spec.accessModes.every((mode) => spec.accessModes.includes(mode)) &&
    labels.every(([key, value]) => metadata.labels?.[key] === value)
  );
}

function referenceTo({ metadata: { namespace = "", name, uid } }: Claim): JsonObject {
  return { apiVersion: "v1", kind: "PersistentVolumeClaim", namespace, name, uid };
}

function provision(claim: Claim, storageClass?: StorageClass): Write {
  const { accessModes, resources, storageClassName = "", volumeMode = "Filesystem" } = claim.spec;
  const name = `pvc-${claim.metadata.uid}`;
  const spec = {
    accessModes,
    storageClassName,
    volumeMode,
    capacity: { storage: resources.requests.storage },
    claimRef: referenceTo(claim),
    persistentVolumeReclaimPolicy: storageClass?.reclaimPolicy ?? "Delete",
    csi: { driver, volumeHandle: name },
  };
  return { method: "POST", path: "/api/v1/persistentvolumes", body: { metadata: { name }, spec } };
}

/** Binding takes three writes: the volume names the claim, the claim names the volume, and the claim is Bound. */
function bind(claim: Claim, volume: Volume): Write {
  const path = pathOf("persistentvolumeclaims", claim.metadata);
  const completed = "pv.kubernetes.io/bind-completed";
  if (!volume.spec.claimRef?.uid) {
    const spec = { claimRef: referenceTo(claim) };
    return patch(pathOf("persistentvolumes", volume.metadata), volume.metadata, { spec });
  }
  if (!claim.spec.volumeName || !claim.metadata.annotations?.[completed])
    return patch(
      path,
      claim.metadata,
      { spec: { volumeName: volume.metadata.name } },
      { [completed]: "yes" },
    );
  const { accessModes, capacity } = volume.spec;
  return patch(`${path}/status`, claim.metadata, { status: { phase: "Bound", accessModes, capacity } });
}

function claimWrite(claim: Claim, volumes: Volume[], classes: StorageClass[]): Write | undefined {
  if (claim.status.phase === "Bound" || claim.metadata.deletionTimestamp) return undefined;
  const { volumeName, storageClassName } = claim.spec;
  const candidates = volumes.filter(({ metadata }) => !volumeName || metadata.name === volumeName);
  const reserved = candidates.find((volume) => isReservedFor(volume, claim));
  if (reserved) return bind(claim, reserved);

  const storageClass = classes.find(({ metadata }) => metadata.name === storageClassName);
  const hasConsumer = claim.metadata.annotations?.["volume.kubernetes.io/selected-node"];
  if (storageClass?.volumeBindingMode === "WaitForFirstConsumer" && !hasConsumer && !volumeName)
    return undefined;
  const free = candidates.find((volume) => !volume.spec.claimRef && fits(volume, claim));
  if (free) return bind(claim, free);
  // A claim without a class was made before there was a default one.
  const provisions = storageClass
    ? storageClass.provisioner !== "kubernetes.io/no-provisioner"
    : storageClassName === undefined;
  return provisions && !volumeName ? provision(claim, storageClass) : undefined;
}

function volumeWrite({ metadata, spec, status }: Volume, claimUids: Set<string>): Write | undefined {
  const path = pathOf("persistentvolumes", metadata);
  const claimUid = spec.claimRef?.uid;
  let phase = "Available";
  if (claimUid) phase = claimUids.has(claimUid) ? "Bound" : "Released";
  if (phase !== status.phase) return patch(`${path}/status`, metadata, { status: { phase } });
  const reclaimed = phase === "Released" && spec.persistentVolumeReclaimPolicy === "Delete";
  if (!reclaimed || spec.csi?.driver !== driver || metadata.deletionTimestamp) return undefined;
  return { method: "DELETE", path, body: { preconditions: { uid: metadata.uid } } };
}

/** The next write for each claim and volume that needs one. */
export function planVolumes(claims: Claim[], volumes: Volume[], classes: StorageClass[]): Write[] {
  const claimUids = new Set(claims.map(({ metadata }) => metadata.uid));
  return [
    ...claims.flatMap((claim) => claimWrite(claim, volumes, classes) ?? []),
    ...volumes.flatMap((volume) => volumeWrite(volume, claimUids) ?? []),
  ];
}
