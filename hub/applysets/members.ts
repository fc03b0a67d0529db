import type { Membership } from "../../proto/gen/spokework/v1/membership_pb.js";
import type { DocumentName } from "../../shared/work/document-ref.js";
import { clusterMember } from "../clusters/member.js";
import type { Fleet } from "../fleet/controller/controller.js";
import { workSetMember } from "../fleet/generations/member.js";
import { workKey } from "../index/entries.js";
import { type Member, withMembership } from "../model/membership.js";
import { mayBeOn } from "../teams/record.js";
import { workMember } from "../works/member.js";

export interface NamedMember extends Member {
  document: DocumentName;
}

export function findMember(
  { state, workSets }: Fleet,
  { kind, cluster, name }: DocumentName,
): Member | undefined {
  if (kind === "Cluster") return clusterMember(state.clusters.get(name));
  if (kind === "WorkSet") return workSetMember(workSets.get(name));
  return state.clusters.get(cluster) && workMember(state.works.get(workKey(cluster, name)));
}

/** Everything whose record names the set, also what is being deleted. */
export function membersOf(fleet: Fleet, applySet: string): NamedMember[] {
  const clusters = fleet.state.index.sortedClusters();
  const documents: DocumentName[] = [
    ...clusters.map(({ name }) => ({ kind: "Cluster", cluster: "", name })),
    ...fleet.workSets
      .keys()
      .sort()
      .map((name) => ({ kind: "WorkSet", cluster: "", name })),
  ];
  for (const { name: cluster, works } of clusters)
    for (const { name, desired } of works.values())
      if (desired?.applySet === applySet) documents.push({ kind: "ManifestWork", cluster, name });
  return documents.flatMap((document) => {
    const member = findMember(fleet, document);
    return member?.membership.applySet === applySet ? [{ ...member, document }] : [];
  });
}

/** Changes the membership alone, if the record still names the set. */
export async function updateMembership(
  { state, workSets }: Fleet,
  applySet: string,
  { kind, cluster, name }: DocumentName,
  change: (membership: Membership) => Membership | undefined,
): Promise<void> {
  function step<Stored extends { membership?: Membership }>(record: Stored | undefined): Stored | undefined {
    if (record?.membership?.applySet !== applySet) return undefined;
    const next = withMembership(record, change(record.membership));
    return next === record ? undefined : next;
  }
  if (kind === "Cluster") await state.clusters.update(name, step);
  else if (kind === "WorkSet") await workSets.update(name, step);
  else await state.works.update(workKey(cluster, name), step);
}

/** A team's apply set prunes nothing on a cluster that the team has lost. */
export function isWithinTeam({ state }: Fleet, team: string, { cluster }: DocumentName): boolean {
  return cluster === "" || mayBeOn(state, team, cluster);
}
