import { timestampMs } from "@bufbuild/protobuf/wkt";
import type { FleetWorks } from "../../proto/gen/spokework/v1/fleet_pb.js";
import type { LabelSelector } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import type { ClusterRecord, PresenceRecord } from "../../proto/gen/spokework/v1/store_pb.js";
import { matchesSelector } from "../../shared/work/selector.js";
import { decodeValues } from "../../shared/workset/cluster-values.js";
import type { RenderedCluster } from "../../shared/workset/render.js";
import type { Desired, Reported } from "./summaries.js";

export interface WorkEntry {
  cluster: ClusterEntry;
  name: string;
  desired: Desired | undefined;
  reported: Reported | undefined;
  /** The store's position at the last change to `desired` or `reported`. */
  revision: number;
  /** The same for `desired` alone. */
  desiredRevision?: number;
  /** Cached by `statusSummaryOf`. */
  summary?: StatusSummary | null;
}

export interface ClusterEntry {
  name: string;
  /** Absent for a cluster that is being removed: its works no longer show. */
  record: ClusterRecord | undefined;
  presence: PresenceRecord | undefined;
  /** Includes works whose deletion has finished: see `isListed`. */
  works: ReadonlyMap<string, WorkEntry>;
  /** The store's position at the last change that shows on each of its works. */
  revision: number;
  /** Made when it is first read, and then kept up to date: see `status-summary.ts`. */
  tally?: ClusterTally;
}

export interface ClusterTally {
  /** How many of the cluster's works have each summary. */
  counts: Map<StatusSummary, number>;
  failed: Set<WorkEntry>;
}

export type Category = Exclude<keyof FleetWorks, "total" | `$${string}`>;

/** What fleet-wide counts and filters need of a work's status. Works with equal summaries share one object. */
export interface StatusSummary {
  category: Category;
  /** As the API shows them, without messages and times. */
  conditions: readonly Condition[];
  hasErrors: boolean;
}

export const workKey = (cluster: string, name: string): string => `${cluster}/${name}`;

export function labelsOf({ record }: ClusterEntry): Readonly<Record<string, string>> {
  return record?.policy?.labels ?? {};
}

export function clusterRevisionOf({ record }: ClusterEntry): bigint {
  return record?.policy?.specStamp?.revision ?? 0n;
}

export function lastSeenOf({ presence }: ClusterEntry): number {
  return presence?.lastSeen ? timestampMs(presence.lastSeen) : 0;
}

/** All that decides what a cluster gets from the WorkSet of this name. */
export function inputsOf(cluster: ClusterEntry, workSet: string): RenderedCluster {
  return {
    name: cluster.name,
    labels: labelsOf(cluster),
    values: decodeValues(cluster.record),
    capabilitiesDigest: cluster.presence?.capabilitiesDigest,
    heldCapabilitiesDigest: cluster.works.get(workSet)?.desired?.placement?.capabilitiesDigest,
  };
}

/** Whether the cluster is registered and its labels match. */
export function isSelected(cluster: ClusterEntry, selector: LabelSelector | undefined): boolean {
  return cluster.record !== undefined && matchesSelector(selector, labelsOf(cluster));
}
