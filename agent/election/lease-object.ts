import { type JsonObject, textAt, valueAt } from "../../shared/base/json.js";
import { collectionPath } from "../kube/address.js";

export const leaseName = "spokework-agent";
/** A standby takes the Lease once it has not changed for this long. */
export const leaseDurationMs = 10_000;
export const leaseRequestMs = 3000;

export function leasesIn(namespace: string): string {
  return collectionPath({ group: "coordination.k8s.io", version: "v1", resource: "leases", namespace });
}

export function holderOf(lease: JsonObject | undefined): string {
  return textAt(lease, "spec", "holderIdentity");
}

export function transitionsOf(lease: JsonObject | undefined): number {
  return Number(valueAt(lease, "spec", "leaseTransitions") ?? 0);
}

export function renewedAtOf(lease: JsonObject | undefined): bigint {
  return BigInt(Math.max(0, Date.parse(textAt(lease, "spec", "renewTime")) || 0));
}

/** Tells the next leader that the agent's Secrets may be older than what this one did on the cluster. */
const staleStateAnnotation = "spokework.dev/stale-state";

export function showsStaleState(lease: JsonObject | undefined): boolean {
  return textAt(lease, "metadata", "annotations", staleStateAnnotation) !== "";
}

export function withStaleState(metadata: JsonObject, stale: boolean): JsonObject {
  const { [staleStateAnnotation]: _before, ...others } = (metadata.annotations ?? {}) as JsonObject;
  return { ...metadata, annotations: stale ? { ...others, [staleStateAnnotation]: "true" } : others };
}
