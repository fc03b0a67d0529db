import { createHash } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import {
  type ApplySetDocument,
  type Removal,
  RemovalSchema,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { type DocumentName, documentTitle } from "../../shared/work/document-ref.js";
import { matchesSelector } from "../../shared/work/selector.js";
import { decodeValues, normalizeValues } from "../../shared/workset/cluster-values.js";
import type { Fleet } from "../fleet/controller/controller.js";
import { newestOf } from "../fleet/generations/history.js";
import { itemsOf, lossesToLabels } from "../fleet/removal/object-removal.js";
import { liveUid } from "../fleet/removal/work-removal.js";
import { labelsOf } from "../index/entries.js";

const itemsShown = 20;

export function removalOf(
  document: DocumentName | undefined,
  cause: string,
  items: readonly string[],
  heldBecause: string,
): Removal {
  const sorted = items.toSorted();
  return create(RemovalSchema, {
    document: document && { kind: document.kind, cluster: document.cluster, name: document.name },
    cause,
    items: sorted.slice(0, itemsShown),
    itemCount: sorted.length,
    itemsDigest: createHash("sha256").update(JSON.stringify(sorted)).digest("base64url"),
    heldBecause,
  });
}

/** Equal for two removals of exactly the same things. */
export function removalId({ document, cause, itemsDigest }: Removal): string {
  return `${documentTitle(document)} ${cause} ${itemsDigest}`;
}

function heldRemoval(document: ApplySetDocument, cause: string, items: string[], because: string): Removal[] {
  const { ref, clusterSelector } = document;
  return items.length > 0 ? [{ ...removalOf(ref, cause, items, because), clusterSelector }] : [];
}

const throughLabels = "a cluster's labels or values remove it";

/** The works, and the objects of works, that a Cluster document would take from its cluster. */
export async function removalsByLabels(fleet: Fleet, document: ApplySetDocument): Promise<Removal[]> {
  const { ref, labels, clusterSpec } = document;
  const cluster = fleet.state.index.clusters.get(ref?.name ?? "");
  if (!cluster?.record) return [];
  const works = fleet.workSets.values().filter((record) => {
    const { clusterSelector } = newestOf(record);
    const leaves =
      matchesSelector(clusterSelector, labelsOf(cluster)) && !matchesSelector(clusterSelector, labels);
    return leaves && !record.tombstone && liveUid(fleet.state, cluster, record.name);
  });
  const values = decodeValues(normalizeValues(clusterSpec));
  const objects = (await lossesToLabels(fleet, { name: cluster.name, labels, values })).flatMap(itemsOf);
  const items = [...works.map(({ name }) => `work/${name} on ${cluster.name}`), ...objects];
  return heldRemoval(document, "Labels", items, throughLabels);
}

/** The works that a WorkSet's new selector would remove. `relabelled` has the labels that are stored before it. */
export function removalsBySelector(
  { state, workSets }: Fleet,
  document: ApplySetDocument,
  relabelled: ReadonlyMap<string, Record<string, string>>,
): Removal[] {
  const record = workSets.get(document.ref?.name ?? "");
  if (!record || record.goneAt) return [];
  const unmatched = state.index
    .sortedClusters()
    .filter((cluster) => liveUid(state, cluster, record.name))
    .map((cluster) => ({ name: cluster.name, labels: relabelled.get(cluster.name) ?? labelsOf(cluster) }))
    .filter(({ labels }) => !matchesSelector(document.clusterSelector, labels));
  // The permission also removes the works that were Unmatched before, so the list must have them.
  const narrows = unmatched.some(({ labels }) => matchesSelector(newestOf(record).clusterSelector, labels));
  const needsPermission = narrows || document.lostObjects.length > 0;
  const items = needsPermission ? unmatched.map(({ name }) => `work/${record.name} on ${name}`) : [];
  return [
    ...heldRemoval(document, "Selector", items, "a selector removes it"),
    ...heldRemoval(document, "Labels", document.lostObjects, throughLabels),
  ];
}

export function removalsByReleaseName(
  document: ApplySetDocument,
  releases: Iterable<string> = [],
): Removal[] {
  const because = "a release's name changes, which replaces its objects";
  return heldRemoval(document, "ReleaseName", [...releases], because);
}
