import type { ApplySets } from "./apply-sets.js";
import { findMember } from "./members.js";

/**
 * Whether the work must not prune yet, because a run that has changed it, its WorkSet or its cluster has not
 * finished. A document that the run has yet to store may take the objects. This outlasts a run that was killed.
 */
export function awaitsRun({ fleet, records }: ApplySets, cluster: string, name: string): boolean {
  const work = fleet.state.index.clusters.get(cluster)?.works.get(name);
  const documents = work?.desired?.workSet
    ? [
        { kind: "WorkSet", cluster: "", name },
        { kind: "Cluster", cluster: "", name: cluster },
      ]
    : [{ kind: "ManifestWork", cluster, name }];
  return documents.some((document) => {
    const member = findMember(fleet, document);
    const record = member && records.get(member.membership.applySet);
    return record?.unfinished && member?.membership.change === record.change && !member.pinned;
  });
}
