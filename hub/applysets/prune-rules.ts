import type { ApplySetDocument } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import type { DocumentName } from "../../shared/work/document-ref.js";
import type { NamedMember } from "./members.js";
import { hasRelease, releaseRenamed, releasesOf } from "./removals.js";

/** A member that the input no longer has, and what its prune is judged on. */
export interface PruneFacts {
  member: NamedMember;
  /** How many works and WorkSets the set has, and how many of them are to be pruned. */
  members: number;
  pruned: number;
  /** Why an earlier run held this prune. */
  heldBefore: string | undefined;
  documents: readonly ApplySetDocument[];
  newDocuments: readonly ApplySetDocument[];
  /** Some document is held, and so is not stored. */
  holdsDocument: boolean;
  epoch: bigint;
}

type Rule = (facts: PruneFacts) => string | false | undefined;

export function mayShareCluster(a: DocumentName | undefined, b: DocumentName | undefined): boolean {
  return !a?.cluster || !b?.cluster || a.cluster === b.cluster;
}

const takerMayBeHeld = "a held document may take its objects";

/** Otherwise the documents that were added meanwhile could bring it under the limit. */
const heldBefore: Rule = ({ heldBefore }) => heldBefore !== takerMayBeHeld && heldBefore;

const everyMember: Rule = ({ members, pruned }) => pruned === members && "it would remove every member";

const manyMembers: Rule = ({ members, pruned }) =>
  pruned > 1 && pruned * 5 > members && `it would remove ${pruned} of ${members} members`;

/** A release is named after its document by default, so renaming the document renames the release. */
const renamedRelease: Rule = ({ member, documents, newDocuments }) => {
  const releasesIn = (list: readonly ApplySetDocument[]) =>
    list.filter(({ ref }) => mayShareCluster(ref, member.document)).flatMap(releasesOf);
  const renamed = releasesOf(member.membership).some(
    (release) =>
      !hasRelease(releasesIn(documents), release) &&
      releasesIn(newDocuments).some(({ chart }) => chart === release.chart),
  );
  return renamed && releaseRenamed;
};

/** The backup does not know whether another set has taken the member over since. */
const restored: Rule = ({ member, epoch }) =>
  member.membership.epoch !== epoch && "the hub's store was restored since it was applied";

const heldTaker: Rule = ({ holdsDocument }) => holdsDocument && takerMayBeHeld;

/** The first rule that answers gives the reason. */
const reasonsToHold = [heldBefore, everyMember, manyMembers, renamedRelease, restored, heldTaker];

/** Why the prune needs approval; empty if it does not. */
export function reasonToHold(facts: PruneFacts): string {
  for (const rule of reasonsToHold) {
    const reason = rule(facts);
    if (reason) return reason;
  }
  return "";
}
