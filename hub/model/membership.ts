import { isDeepStrictEqual } from "node:util";
import { create } from "@bufbuild/protobuf";
import {
  type ChartRelease,
  type Fingerprint,
  type MemberOf,
  MemberOfSchema,
  type Membership,
} from "../../proto/gen/spokework/v1/membership_pb.js";
import type { Generation } from "../../proto/gen/spokework/v1/work_pb.js";

/** A work, a WorkSet or a cluster that an apply set has stored. */
export interface Member {
  membership: Membership;
  generation: number;
  /** It was deleted or pruned, so it no longer belongs to the set. A work that its TTL removed still does. */
  deleted: boolean;
  /** Why the set must not apply it again until its document changes. */
  pinned: "" | "RolledBack" | "TakenOver" | "Expired";
  paused: boolean;
  signed: boolean;
}

/** What an apply may do to a record, as far as apply sets go. */
export interface Admission {
  /** Another run has stored the same document meanwhile, so nothing is to be written. */
  skip: boolean;
  takesOver: boolean;
  /** The record's membership once this generation has the applied content. */
  membership(generation: number): Membership | undefined;
}

/** Throws if the apply is refused. Call it inside the record's compare-and-swap, with the team after the apply. */
export type Admit = (member: Member | undefined, team?: string) => Admission;

/** Returns the same record if it has that membership already. */
export function withMembership<Stored extends { membership?: Membership }>(
  record: Stored,
  membership: Membership | undefined,
): Stored {
  return isDeepStrictEqual(record.membership, membership) ? record : { ...record, membership };
}

export function memberOf(member: Member | undefined): MemberOf | undefined {
  if (!member || member.deleted) return undefined;
  return create(MemberOfSchema, { applySet: member.membership.applySet, pinned: member.pinned });
}

export function releasesOf(membership: Membership | undefined): ChartRelease[] {
  return membership?.fingerprint?.releases ?? [];
}

export function hasRelease(releases: readonly ChartRelease[], { name, namespace }: ChartRelease): boolean {
  return releases.some((each) => each.name === name && each.namespace === namespace);
}

/** Whether the newest generation has other content than the one that the set stored, which only a rollback does. */
export function isRolledBack(history: readonly Generation[], stored: number): boolean {
  function originOf(generation: number): number {
    const earlier = history.find((each) => each.generation === generation)?.rollbackOf;
    return earlier ? originOf(earlier) : generation;
  }
  return originOf(history.at(-1)?.generation ?? stored) !== originOf(stored);
}

/** A file that only one of the two has read is no change: clusters come and go without a commit. */
function hasSameContent(stored: Fingerprint | undefined, given: Fingerprint | undefined): boolean {
  if (!stored || stored.digest !== given?.digest) return false;
  return Object.entries(given.selectedFiles).every(
    ([key, digest]) => (stored.selectedFiles[key] ?? digest) === digest,
  );
}

/** How a document compares with what the set has stored; see DocumentPlan.state. */
export function stateOf(
  member: Member | undefined,
  applySet: string,
  given: Fingerprint | undefined,
  epoch: bigint,
): string {
  if (member?.membership.applySet !== applySet || member.deleted) return "New";
  const { fingerprint } = member.membership;
  if (!hasSameContent(fingerprint, given)) return "Changed";
  if (member.pinned) return member.pinned;
  const sameContext = given?.contextDigest === fingerprint?.contextDigest;
  // After a restore, even the same content has something to override.
  return sameContext && member.membership.epoch === epoch ? "Unchanged" : "Outdated";
}
