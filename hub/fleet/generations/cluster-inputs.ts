import type { Placement, WorkSetRevision } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { decodeValues } from "../../../shared/workset/cluster-values.js";
import { valuesDigest } from "../../../shared/workset/substitution.js";
import { type ClusterEntry, clusterRevisionOf, labelsOf } from "../../index/entries.js";

/** The digest of the cluster's labels and values that the revision reads. */
export function inputsDigest({ varies, reads }: WorkSetRevision, cluster: ClusterEntry): string {
  if (!varies) return "";
  const inputs = { name: cluster.name, labels: labelsOf(cluster), values: decodeValues(cluster.record) };
  // A revision of 0.1.0 does not say what it reads.
  const references = reads?.references ?? [
    ...Object.keys(inputs.labels).map((key) => `cluster.labels.${key}`),
    ...Object.keys(inputs.values).map((key) => `cluster.values.${key}`),
  ];
  return valuesDigest(references, inputs);
}

/** Whether the work was rendered from this revision with labels or values that have changed since. */
export function isOutdated(placement: Placement, revision: WorkSetRevision, cluster: ClusterEntry): boolean {
  return (
    revision.varies &&
    placement.clusterRevision < clusterRevisionOf(cluster) &&
    placement.inputsDigest !== inputsDigest(revision, cluster)
  );
}
