import { create } from "@bufbuild/protobuf";
import { type AppliedOnce, AppliedOnceSchema } from "../../../proto/gen/spokework/v1/report_pb.js";
import type { Condition, ResourceError } from "../../../proto/gen/spokework/v1/status_pb.js";
import { textAt } from "../../../shared/base/json.js";
import { condition, findCondition, isTrue } from "../../../shared/work/condition.js";
import { readiness } from "../../health/readiness.js";
import { isDefinition } from "../../kube/address.js";
import { isTask, runsToAnEnd } from "../../kube/kinds.js";
import { type LiveObject, wholeObject } from "../../live/live-object.js";
import type { HookRun } from "../../model/hook-runs.js";
import type { Item } from "../../model/item.js";
import { isMarkOf } from "../../model/once-mark.js";

/** A hook's run, with what is known of its object. */
export interface HookItem extends Item {
  desired: HookRun;
}

export type RunState = "pending" | "uncertain" | "running" | "succeeded" | "failed";

/** Why a run has failed, as far as its own object shows. */
export interface Failure {
  reason: "Failed" | "DeadlineExceeded" | "Deleted";
  message: string;
}

export function stateOf({ address, live }: HookItem, record: AppliedOnce | undefined): RunState {
  if (!record) return "pending";
  if (record.failure) return "failed";
  if (!record.unconfirmed) return isTrue(record.outcome, "Ready") ? "succeeded" : "running";
  // Only the very object that was to be updated can show, by lacking the mark, that the write did not happen.
  return !isTask(address) || (live && live.uid === record.targetUid) ? "pending" : "uncertain";
}

export function deadlineOf({ hook }: HookRun, { startedAt }: AppliedOnce): number {
  return Number(startedAt) + hook.deadlineMs;
}

/** Helm waits only for Jobs and Pods. Argo CD waits for every hook to be healthy. */
function isAwaited({ hook, address }: HookRun): boolean {
  return hook.tool !== "Helm" || runsToAnEnd(address) || isDefinition(address);
}

function readyOf({ address, observed }: HookItem, subject: LiveObject): Condition {
  if (!runsToAnEnd(address)) return findCondition(observed?.outcome, "Ready") ?? subject.ready;
  const object = wholeObject(subject);
  // A finished Job that is being collected keeps its outcome.
  const own = subject.terminating ? readiness({ ...object, metadata: {} }) : subject.ready;
  const ready = own.reason === "InProgress" ? (findCondition(observed?.outcome, "Ready") ?? own) : own;
  // A Pod that is merely up, or that is being restarted, has not ended.
  const ended = address.kind !== "Pod" || ["Succeeded", "Failed"].includes(textAt(object, "status", "phase"));
  return ended && ready.reason !== "Terminating"
    ? ready
    : condition("Ready", "False", "InProgress", ready.message);
}

export function withOutcome(record: AppliedOnce, failure?: ResourceError): AppliedOnce {
  const ready = failure ? condition("Ready", "False", "Failed") : condition("Ready", "True", "Ready");
  return { ...record, outcome: [ready], failure };
}

/** The run's own object: the live one, or the one that has just been deleted. */
export function subjectOf(item: HookItem, record: AppliedOnce | undefined): LiveObject | undefined {
  const { live, last, entry, desired } = item;
  const candidate = live ?? (record?.unconfirmed === false && last?.uid === entry?.uid ? last : undefined);
  return candidate && isMarkOf(candidate.appliedOnce, item, desired) ? candidate : undefined;
}

/**
 * What the object adds to the run's record, if anything. Without a record the mark is that of a try before
 * `--rerun`, unless records may be missing.
 */
export function observeRun(
  item: HookItem,
  known: AppliedOnce | undefined,
  { now, uncertain }: { now: number; uncertain: boolean },
): { record: AppliedOnce; failure?: Failure } | undefined {
  const { desired, live } = item;
  if (known?.outcome.length || item.fault) return undefined;
  const record = create(AppliedOnceSchema, {
    digest: desired.digest,
    startedAt: known?.startedAt || BigInt(now),
  });
  if (!known && desired.createOnly && live) return { record: withOutcome({ ...record, startedAt: 0n }) };
  const subject = known || uncertain ? subjectOf(item, known) : undefined;
  if (!subject && known?.unconfirmed !== false) return undefined;

  const ready = subject && readyOf(item, subject);
  if (!isAwaited(desired) || ready?.status === "True") return { record: withOutcome(record) };
  const fails = (reason: Failure["reason"], message: string) => ({ record, failure: { reason, message } });
  if (ready?.reason === "Failed") return fails("Failed", ready.message);
  if (live === null || (live && !subject))
    return fails("Deleted", "it was deleted or replaced before it was seen to finish");
  if (live && now >= deadlineOf(desired, record))
    return fails(
      "DeadlineExceeded",
      `it did not finish within ${desired.hook.deadlineMs / 1000}s: ${ready?.message}`,
    );
  return known?.startedAt ? undefined : { record };
}
