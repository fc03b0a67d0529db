import { create } from "@bufbuild/protobuf";
import { MembershipSchema, type MemberWrite } from "../../proto/gen/spokework/v1/membership_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { type DocumentName, documentTitle, isToStore } from "../../shared/work/document-ref.js";
import { mayInherit } from "../../shared/work/team-limits.js";
import { type Admit, type Member, stateOf } from "../model/membership.js";
import { type ApplySets, requireRun } from "./apply-sets.js";

interface Write {
  member?: MemberWrite;
  takeOver: boolean;
  validateOnly: boolean;
}

/** Whether the writer would take the document from an apply set, which it may only with `takeOver`. */
export function checkOwner(
  document: DocumentName,
  member: Member | undefined,
  writer: string | undefined,
  takeOver: boolean,
): boolean {
  if (!member || member.deleted || member.membership.applySet === writer) return false;
  if (member.membership.takenOver && writer === undefined) return false;
  if (takeOver) return true;
  const owner = member.membership.applySet;
  throw new SpokeworkError(
    "FailedPrecondition",
    `${documentTitle(document)} belongs to the apply set ${owner}: change it there, or add --take-over`,
  );
}

/** The team of the apply set whose run the write is part of; "" for none. */
export function teamOfRun({ records }: ApplySets, { member }: Pick<Write, "member">): string {
  return (member && records.get(member.applySet)?.team) ?? "";
}

/** The rules of apply sets for one apply, whether it is direct or part of a run. */
export function admitWrite(applySets: ApplySets, document: DocumentName, write: Write): Admit {
  const { epoch } = applySets.fleet.state.store;
  return (member, team = "") => {
    const setTeam = teamOfRun(applySets, write);
    if (setTeam && setTeam !== team) {
      const why = `the apply set ${write.member?.applySet} holds only what belongs to team ${setTeam}`;
      throw new SpokeworkError("FailedPrecondition", `${documentTitle(document)}: ${why}`);
    }
    const takesOver = checkOwner(document, member, write.member?.applySet, write.takeOver);
    if (!write.member) {
      // The set must know of it, or its next run would take the document back and undo this apply.
      const stays =
        member &&
        !member.deleted &&
        mayInherit(applySets.records.get(member.membership.applySet)?.team ?? "", team);
      const kept = stays ? { ...member.membership, takenOver: true } : undefined;
      return { skip: false, takesOver, membership: () => kept };
    }
    if (write.validateOnly) return { skip: false, takesOver, membership: () => member?.membership };
    const { applySet, run, fingerprint, adopts } = write.member;
    const { change } = requireRun(applySets, applySet, run);
    return {
      skip: !isToStore(stateOf(member, applySet, fingerprint, epoch)) && adopts.length === 0,
      takesOver,
      membership: (generation) =>
        create(MembershipSchema, { applySet, fingerprint, generation, epoch, run, change }),
    };
  };
}
