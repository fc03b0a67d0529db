import pLimit from "p-limit";
import type {
  ApplySetInput,
  ApplySetRecord,
  FinishApplySetRequest,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { type DocumentName, documentTitle } from "../../shared/work/document-ref.js";
import type { CallContext } from "../model/call-context.js";
import { type ApplySets, requireRun } from "./apply-sets.js";
import { membersOf, updateMembership } from "./members.js";
import { isHeld, type Plan, planRun } from "./plan.js";
import { pruneMembers } from "./prune.js";
import { beginStep, finishStep, isSameRecord, newRecord } from "./steps.js";

/** Plans on the set's record, and stores the step's result if the record is still that one. */
async function planAndUpdate(
  { fleet, records }: ApplySets,
  name: string,
  input: ApplySetInput,
  step: (record: ApplySetRecord, plan: Plan) => ApplySetRecord,
): Promise<{ record: ApplySetRecord; plan: Plan }> {
  // Each try that fails has lost to another write, so one of the writers always gets on.
  for (;;) {
    const stored = records.get(name);
    const before = stored ?? newRecord(name, Date.now());
    const plan = await planRun(fleet, before, input);
    const record = step(before, plan);
    if (isSameRecord(record, stored)) return { record, plan };
    const after = await records.update(name, (current) => (current === stored ? record : undefined));
    if (isSameRecord(record, after)) return { record, plan };
  }
}

/**
 * A write of the run that was ended may have passed its check and still be on its way. Writing to every member makes
 * its compare-and-swap fail, after which it checks again. Returns whether anything was written.
 */
async function fenceMembers(
  { fleet }: ApplySets,
  { name, supersedingRun }: ApplySetRecord,
): Promise<boolean> {
  const stale = membersOf(fleet, name).filter(({ membership }) => membership.run < supersedingRun);
  await pLimit(32).map(stale, ({ document }) =>
    updateMembership(fleet, name, document, (membership) =>
      membership.run < supersedingRun ? { ...membership, run: supersedingRun } : membership,
    ),
  );
  return stale.length > 0;
}

export async function beginRun(
  applySets: ApplySets,
  name: string,
  input: ApplySetInput,
): Promise<{ run: bigint; record: ApplySetRecord; plan: Plan }> {
  const begun = await planAndUpdate(applySets, name, input, (record, plan) =>
    beginStep(record, input, plan, Date.now()),
  );
  if (begun.plan.older || begun.plan.unrelated) return { ...begun, run: 0n };
  const { run } = begun.record;
  if (!(await fenceMembers(applySets, begun.record))) return { ...begun, run };
  // The other run's last writes may have come first.
  const again = await planAndUpdate(applySets, name, input, (record, plan) => {
    requireRun(applySets, name, run);
    return record.unfinished ? beginStep(record, input, plan, Date.now()) : record;
  });
  return { ...again, run };
}

export async function finishRun(
  applySets: ApplySets,
  { name, run, prunes, input: given }: FinishApplySetRequest,
  context: CallContext,
): Promise<{ pruned: DocumentName[]; released: DocumentName[] }> {
  const { fleet } = applySets;
  const input = given as ApplySetInput;
  const record = requireRun(applySets, name, run);
  const plan = await planRun(fleet, record, input);
  if (plan.inputDigest !== record.inputDigest)
    throw new SpokeworkError("Aborted", `another run of applyset ${name} has begun`);
  // Nothing is pruned while a document that may take its objects is missing.
  const unstored = plan.documents.findIndex(({ state }) => state === "New" || state === "Changed");
  if (unstored >= 0) {
    const title = documentTitle(input.documents[unstored]?.ref);
    throw new SpokeworkError("Aborted", `${title} is not stored as applyset ${name} has it`);
  }

  const allowed = new Set(
    plan.removals
      .filter((removal) => removal.cause === "Pruned" && !isHeld(removal, input.allowRemoval))
      .map(({ document }) => documentTitle(document)),
  );
  const wanted = prunes.flatMap(({ document, signature }) =>
    document && allowed.has(documentTitle(document)) ? [{ document, signature }] : [],
  );
  const pruned = await pruneMembers(applySets, { name, run, context }, wanted);
  await pLimit(32).map(plan.released, (document) =>
    updateMembership(fleet, name, document, () => void requireRun(applySets, name, run)),
  );
  await planAndUpdate(applySets, name, input, (current, after) => {
    requireRun(applySets, name, run);
    return finishStep(current, input, after, context.caller.name, Date.now());
  });
  return { pruned, released: plan.released };
}
