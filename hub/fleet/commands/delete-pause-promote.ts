import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type { DeleteWorkSetRequest } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { TombstoneSchema } from "../../../proto/gen/spokework/v1/head_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { quote } from "../../../shared/base/suggest.js";
import { nextPause } from "../../model/next-pause.js";
import type { Writer } from "../../model/next-stamp.js";
import { newestOf, nextSequence, rolloutOf } from "../generations/history.js";
import { snapshotOf } from "../generations/snapshot.js";
import { resumeRollout } from "../rollout/decide.js";
import { stageAt } from "../rollout/plan.js";
import { checkSignedSelector } from "./validate.js";

// Each step returns the WorkSet's next record, or undefined for no write.

export function deleteSetStep(
  record: WorkSetRecord,
  { orphan, skipHooks, signature }: DeleteWorkSetRequest,
  { author, epoch, now }: Writer,
): WorkSetRecord | undefined {
  checkSignedSelector(signature, newestOf(record).clusterSelector);
  const repeated = record.tombstone?.orphan === orphan && record.tombstone.skipHooks === skipHooks;
  if (repeated && !signature && record.epoch === epoch) return undefined;
  const tombstone = create(TombstoneSchema, {
    by: author,
    at: timestampFromMs(now),
    orphan,
    skipHooks,
    signature,
  });
  return { ...record, tombstone, epoch, sequence: nextSequence(record, now) };
}

export function pauseSetStep(
  record: WorkSetRecord,
  reason: string,
  writer: Writer,
): WorkSetRecord | undefined {
  const register = nextPause(writer, record, undefined, reason);
  return register && { ...record, ...register };
}

export function resumeSetStep(record: WorkSetRecord, writer: Writer): WorkSetRecord | undefined {
  const rollout = rolloutOf(record);
  const halted = rollout.phase === "Halted";
  const register = nextPause(writer, record, undefined, undefined);
  // If the WorkSet is both paused and halted, one resume only ends the pause: it must not spread the failed
  // generation.
  if (halted === (record.pause !== undefined)) return register && { ...record, ...register };
  return { ...record, ...register, rollout: resumeRollout(rollout, writer.now) };
}

export function stageName(record: WorkSetRecord): string {
  return stageAt(snapshotOf(record, record.epoch).plan, rolloutOf(record).stage).name;
}

export function promoteStep(
  record: WorkSetRecord,
  expectedStage: string,
  { epoch, now }: Writer,
): WorkSetRecord {
  const rollout = rolloutOf(record);
  const stage = stageName(record);
  const refuse = (cause: string): SpokeworkError =>
    new SpokeworkError("FailedPrecondition", `cannot promote workset ${record.name}: ${cause}`);
  if (record.tombstone) throw refuse("it is being deleted");
  if (record.pause) throw refuse("it is paused");
  if (record.epoch !== epoch) throw refuse("the store was restored; apply it again");
  if (rollout.phase === "Complete") throw refuse("its rollout is complete");
  if (rollout.phase === "Halted")
    throw refuse(`it has halted (${rollout.message}); resume it or roll it back`);
  if (expectedStage && expectedStage !== stage)
    throw refuse(`it is in stage ${stage}, not ${quote(expectedStage)}`);
  if (rollout.phase === "Progressing") throw refuse(`stage ${stage} is not Ready yet`);
  return { ...record, rollout: { ...rollout, promoted: true, since: BigInt(now) } };
}
