import type { ApplySetRecord, Removal } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import type { DocumentName } from "../../shared/work/document-ref.js";
import { type ClusterEntry, isSelected } from "../index/entries.js";
import type { ApplySets } from "./apply-sets.js";
import { findMember } from "./members.js";

// A work prunes nothing while a document of the same change is not stored yet, because that one may take the objects.

/** The document's set, if its present change has stored or pruned the document and no person has overruled that. */
function setChanging({ fleet, records }: ApplySets, document: DocumentName): ApplySetRecord | undefined {
  const member = findMember(fleet, document);
  if (!member || (member.deleted ? !member.membership.pruned : member.pinned)) return undefined;
  const record = records.get(member.membership.applySet);
  return record?.change === member.membership.change ? record : undefined;
}

function documentOf(cluster: ClusterEntry, name: string): DocumentName {
  return cluster.works.get(name)?.desired?.workSet
    ? { kind: "WorkSet", cluster: "", name }
    : { kind: "ManifestWork", cluster: cluster.name, name };
}

/** Whether a run that has changed the work, its WorkSet or its cluster has not finished, also if it was killed. */
export function awaitsRun(applySets: ApplySets, clusterName: string, work: string): boolean {
  const cluster = applySets.fleet.state.index.clusters.get(clusterName);
  if (!cluster) return false;
  const own = documentOf(cluster, work);
  const documents =
    own.kind === "WorkSet" ? [own, { kind: "Cluster", cluster: "", name: clusterName }] : [own];
  return documents.some((document) => setChanging(applySets, document)?.unfinished);
}

function reaches({ document, clusterSelector }: Removal, cluster: ClusterEntry): boolean {
  if (document?.kind === "WorkSet") return isSelected(cluster, clusterSelector);
  return (document?.cluster || document?.name) === cluster.name;
}

/** A document that the work's own change holds for approval, and that would change the work's cluster. */
export function heldSuccessor(
  applySets: ApplySets,
  clusterName: string,
  work: string,
): { applySet: string; name: string } | undefined {
  const cluster = applySets.fleet.state.index.clusters.get(clusterName);
  const record = cluster && setChanging(applySets, documentOf(cluster, work));
  if (!cluster || !record) return undefined;
  const { document } = record.held.find((each) => each.cause !== "Pruned" && reaches(each, cluster)) ?? {};
  return document && { applySet: record.name, name: document.name };
}
