import { create, equals } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  ApplySetErrorSchema,
  type ApplySetInput,
  type ApplySetRecord,
  ApplySetRecordSchema,
  type Hold,
  HoldSchema,
  type Removal,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import { isToStore } from "../../shared/work/document-ref.js";
import { isHeld, type Plan } from "./plan.js";

// Each step is a pure function from the set's record to the next.

export function newRecord(name: string, now: number): ApplySetRecord {
  return create(ApplySetRecordSchema, { name, createdAt: timestampFromMs(now) });
}

export function isSameRecord(a: ApplySetRecord, b: ApplySetRecord | undefined): boolean {
  return b !== undefined && equals(ApplySetRecordSchema, a, b);
}

/** The holds are stored before any document is, so a run that is killed leaves them in force. */
function withHolds(record: ApplySetRecord, { removals, stillHeld }: Plan): ApplySetRecord {
  const held = [...removals.filter(({ heldBecause }) => heldBecause), ...stillHeld];
  const approver = record.approvedBy || record.unrelated?.approvedBy || "";
  const approvedBy = held.length > 0 && held.every(({ approved }) => approved) ? approver : "";
  return { ...record, held, approvedBy, unrelated: undefined };
}

/** The record with a new run, which ends every other. */
export function withNewRun(record: ApplySetRecord, now: number): ApplySetRecord {
  const clock = BigInt(now);
  const run = clock > record.run ? clock : record.run + 1n;
  const continues = record.unfinished || record.held.length > 0;
  return {
    ...record,
    run,
    unfinished: true,
    supersedingRun: record.unfinished ? run : record.supersedingRun,
    change: continues ? record.change : run,
  };
}

export function beginStep(
  record: ApplySetRecord,
  input: ApplySetInput,
  plan: Plan,
  now: number,
): ApplySetRecord {
  const { revision, inputDigest, removals, epoch, storeLost } = plan;
  if (plan.older) return record;
  if (plan.unrelated) {
    const unrelated = create(HoldSchema, { revision, unrelated: true, storeLost, removals });
    return { ...record, unrelated, unrelatedEpoch: epoch, lastError: undefined };
  }
  const joins = record.unfinished && record.inputDigest === inputDigest && record.epoch === epoch;
  const running = joins ? record : withNewRun(record, now);
  // A set does not lose its order to a run at the same revision that has no repository.
  const hasHistory = input.hasHistory || (record.hasHistory && record.revision === revision);
  return { ...withHolds(running, plan), revision, inputDigest, hasHistory, epoch };
}

/** `plan` is of the members as they are after the run. */
export function finishStep(
  record: ApplySetRecord,
  input: ApplySetInput,
  plan: Plan,
  author: string,
  now: number,
): ApplySetRecord {
  return {
    ...withHolds(record, plan),
    unfinished: false,
    lastError: undefined,
    appliedUri: input.uri,
    appliedRevision: plan.revision,
    appliedAt: timestampFromMs(now),
    appliedBy: author,
  };
}

/** Whether a run would change neither a member nor the set's own record. */
export function isIdle(record: ApplySetRecord, input: ApplySetInput, plan: Plan): boolean {
  if (plan.older) return true;
  if (plan.unrelated) return isSameRecord(beginStep(record, input, plan, 0), record);
  const settled = {
    ...withHolds(record, plan),
    unfinished: false,
    lastError: undefined,
    appliedRevision: plan.revision,
    epoch: plan.epoch,
  };
  return (
    isSameRecord(settled, record) &&
    plan.released.length === 0 &&
    !plan.documents.some(({ state }) => isToStore(state)) &&
    !plan.removals.some((removal) => removal.cause === "Pruned" && !isHeld(removal, input.allowRemoval))
  );
}

const messageCharacters = 2000;

export function errorStep(
  record: ApplySetRecord,
  revision: string,
  message: string,
  now: number,
): ApplySetRecord {
  const error = {
    revision: revision.slice(0, 200).toWellFormed(),
    message: message.slice(0, messageCharacters).toWellFormed(),
  };
  if (record.lastError?.revision === error.revision && record.lastError.message === error.message)
    return record;
  return { ...record, lastError: create(ApplySetErrorSchema, { ...error, since: timestampFromMs(now) }) };
}

/** What waits for approval. An unrelated revision hides the removals of the one before, and a restore hides both. */
export function holdOf(record: ApplySetRecord, epoch: bigint): Hold | undefined {
  const { unrelated, held, revision, approvedBy } = record;
  if (unrelated && record.unrelatedEpoch === epoch) return unrelated;
  if (held.length === 0 || record.epoch !== epoch) return undefined;
  return create(HoldSchema, { revision, removals: held, approvedBy });
}

const shortestRevision = 7;

export function approveStep(
  record: ApplySetRecord,
  revision: string,
  author: string,
  epoch: bigint,
): ApplySetRecord {
  const hold = holdOf(record, epoch);
  if (!hold) throw new SpokeworkError("FailedPrecondition", `applyset ${record.name} holds nothing`);
  const abbreviates = revision.length >= shortestRevision && hold.revision.startsWith(revision);
  if (hold.revision !== revision && !abbreviates) {
    throw new SpokeworkError(
      "Aborted",
      `applyset ${record.name} holds revision ${hold.revision}, not ${quote(revision)}: read what that one removes`,
    );
  }
  const removals = hold.removals.map((removal): Removal => ({ ...removal, approved: true }));
  return hold.unrelated
    ? { ...record, unrelated: { ...hold, removals, approvedBy: author } }
    : { ...record, held: removals, approvedBy: author };
}
