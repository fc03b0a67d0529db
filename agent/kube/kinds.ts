import type { Address } from "./address.js";

type Kind = Pick<Address, "group" | "kind">;

/** A test for kinds that are written as `group/Kind`, such as `apps/Deployment` or `/Pod`. */
export function oneOf(...kinds: string[]): (address: Kind) => boolean {
  const set = new Set(kinds);
  return ({ group, kind }) => set.has(`${group}/${kind}`);
}

export function isCustom({ group }: Kind): boolean {
  return group.includes(".") && !/^(\w+|rbac\.authorization|flowcontrol\.apiserver)\.k8s\.io$/.test(group);
}

export const runsToAnEnd = oneOf("batch/Job", "/Pod");

/** Creating such an object may start something. Any other can be written twice without harm. */
export function isTask(address: Kind): boolean {
  return runsToAnEnd(address) || isCustom(address);
}

/** Webhook configurations, admission policies and their bindings. */
export function isAdmissionConfig({ group }: Kind): boolean {
  return group === "admissionregistration.k8s.io";
}

export const isQuota = oneOf("/ResourceQuota");
export const isLimitRange = oneOf("/LimitRange");

/** What exists in order to refuse or change the writes of other objects. */
export function isRestriction(address: Kind): boolean {
  return isAdmissionConfig(address) || isQuota(address) || isLimitRange(address);
}

export const isService = oneOf("/Service");
export const isPriorityClass = oneOf("scheduling.k8s.io/PriorityClass");
export const isRole = oneOf("rbac.authorization.k8s.io/Role", "rbac.authorization.k8s.io/ClusterRole");
export const isBinding = oneOf(
  "rbac.authorization.k8s.io/RoleBinding",
  "rbac.authorization.k8s.io/ClusterRoleBinding",
);

/** Kubernetes' own kinds that are pods or make them. */
export const isWorkload = oneOf(
  "/Pod",
  "/ReplicationController",
  "apps/DaemonSet",
  "apps/Deployment",
  "apps/ReplicaSet",
  "apps/StatefulSet",
  "batch/CronJob",
  "batch/Job",
);

/** What a pod names, directly or through another of these, and cannot start without. */
export const isPodDependency = oneOf(
  "/ConfigMap",
  "/PersistentVolume",
  "/PersistentVolumeClaim",
  "/Secret",
  "/ServiceAccount",
  // Each of these two owns a Secret, by default of its own name, which is deleted with it.
  "bitnami.com/SealedSecret",
  "external-secrets.io/ExternalSecret",
  "k8s.cni.cncf.io/NetworkAttachmentDefinition",
  "node.k8s.io/RuntimeClass",
  "resource.k8s.io/ResourceClaim",
  "resource.k8s.io/ResourceClaimTemplate",
  "scheduling.k8s.io/PriorityClass",
  "secrets-store.csi.x-k8s.io/SecretProviderClass",
  "storage.k8s.io/StorageClass",
);
