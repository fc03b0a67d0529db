import pLimit from "p-limit";
import type { ApplySetRecord, Hold } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import type { DocumentName } from "../../shared/work/document-ref.js";
import type { CallContext } from "../model/call-context.js";
import { type ApplySets, existingSet, requireRun } from "./apply-sets.js";
import { findMember, membersOf, updateMembership } from "./members.js";
import { pruneMembers } from "./prune.js";
import { approveStep, holdOf, withNewRun } from "./steps.js";

/** Whether the hub can do all that is held: it has neither the held documents nor a key to sign a deletion with. */
function needsNoClient({ fleet }: ApplySets, { held, unrelated, unfinished }: ApplySetRecord): boolean {
  if (unrelated || unfinished) return false;
  return held.every(
    ({ cause, document }) => cause === "Pruned" && document && !findMember(fleet, document)?.signed,
  );
}

export async function approve(
  applySets: ApplySets,
  name: string,
  revision: string,
  context: CallContext,
): Promise<{ approved: Hold | undefined; pruned: DocumentName[] }> {
  const { records } = applySets;
  const { epoch } = applySets.fleet.state.store;
  let prunesNow = false;
  const stored = await records.update(name, (current) => {
    const next = approveStep(existingSet(name, current), revision, context.caller.name, epoch);
    prunesNow = needsNoClient(applySets, next);
    return prunesNow ? { ...withNewRun(next, Date.now()), inputDigest: "" } : next;
  });
  const record = existingSet(name, stored);
  const approved = holdOf(record, epoch);
  if (!prunesNow) return { approved, pruned: [] };
  const { run, held } = record;
  const prunes = held.flatMap(({ document }) => (document ? [{ document }] : []));
  const pruned = await pruneMembers(applySets, { name, run, context }, prunes);
  await records.update(name, (current) =>
    current?.run === run ? { ...current, unfinished: false, held: [], approvedBy: "" } : undefined,
  );
  return { approved, pruned };
}

/** The members go first, so that none names a set that does not exist. */
export async function deleteApplySet(applySets: ApplySets, name: string): Promise<void> {
  const { fleet, records } = applySets;
  const stored = await records.update(name, (current) => ({
    ...withNewRun(existingSet(name, current), Date.now()),
    inputDigest: "",
  }));
  const record = existingSet(name, stored);
  await pLimit(32).map(membersOf(fleet, name), ({ document }) =>
    updateMembership(fleet, name, document, () => void requireRun(applySets, name, record.run)),
  );
  await records.update(name, () => requireRun(applySets, name, record.run) && null);
}
