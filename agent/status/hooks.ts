import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type { Operation } from "../../proto/gen/spokework/v1/report_pb.js";
import {
  type Condition,
  type HookStatus,
  HookStatusSchema,
  type ResourceError,
} from "../../proto/gen/spokework/v1/status_pb.js";
import { condition } from "../../shared/work/condition.js";
import { errorType } from "../../shared/work/resource-error.js";
import { describeObject } from "../kube/address.js";
import type { DesiredObject } from "../model/desired-object.js";
import { asReported, type Decision, type Hold, type Next } from "../plan/decision.js";
import { hasManifest } from "../plan/drift.js";
import { describeRun } from "../plan/hooks/failure.js";
import type { HookPlan } from "../plan/hooks/plan-hooks.js";
import { hasSucceeded, isOnFailure, type Run } from "../plan/hooks/sequence.js";

/** A work's hooks and dependencies, as a pass has planned them. */
export interface OperationView extends HookPlan {
  operation: Operation;
  awaited?: Next;
}

/** The first thing that keeps an operation from its end. */
export interface Obstacle {
  reason: string;
  message: string;
  error?: ResourceError;
  /** The work is not Applied either. Otherwise it is only not Ready. */
  holdsApplied: boolean;
}

function reported({ item, next }: Run): Next | undefined {
  return next && asReported({ item, next }).next;
}

function messageOf(next: Next | undefined): string {
  if (next?.is === "failed") return next.error.message;
  return next?.is === "waiting" ? next.message : "";
}

export function hookStatuses({ runs, operation, decisions }: OperationView): HookStatus[] {
  return runs.map((run) => {
    const { item, record, state } = run;
    const next = reported(run);
    const cleanUp = decisions.find((decision) => decision.item === item && decision.next.is === "failed");
    let shown = state === "running" ? "Running" : "Pending";
    if (state === "succeeded") shown = "Succeeded";
    else if (state === "failed" || next?.is === "failed") shown = "Failed";
    else if (operation.skipsHooks) shown = "Skipped";
    return create(HookStatusSchema, {
      resourceMeta: item.address,
      phase: item.desired.phase,
      state: shown,
      message: record?.failure?.message ?? messageOf(next ?? cleanUp?.next),
      startedAt: record?.startedAt ? timestampFromMs(Number(record.startedAt)) : undefined,
    });
  });
}

function obstacleFrom(subject: string, next: Next | undefined, holdsApplied: boolean): Obstacle {
  if (next?.is !== "failed") {
    const held = next?.is === "waiting" && ["Paused", "BlockedBySyncWindow"].includes(next.reason);
    const message = [subject, messageOf(next)].filter(Boolean).join(": ");
    return { reason: held ? next.reason : "WaitingForHook", message, holdsApplied };
  }
  const { message } = next.error;
  const error = message.includes(subject) ? next.error : { ...next.error, message: `${subject}: ${message}` };
  return { reason: errorType(error), message: error.message, error, holdsApplied };
}

/** `waits`: the generation is not enforced yet, or its deletion has not begun. */
export function obstacleOf(
  view: OperationView,
  waits: boolean,
  hold: Hold | undefined,
): Obstacle | undefined {
  const { operation, awaited, prerequisites, runs } = view;
  if (awaited?.is === "waiting")
    return { reason: awaited.reason, message: awaited.message, holdsApplied: true };
  const open = operation.skipsHooks ? [] : runs.filter((run) => !hasSucceeded(run) && !isOnFailure(run));
  const failed = open.find((run) => reported(run)?.is === "failed");
  if (waits && hold && !failed) return { reason: hold.reason, message: hold.message, holdsApplied: true };

  const missing = prerequisites.map(asReported).find(({ next }) => next.is === "failed");
  if (missing) return obstacleFrom(describeObject(missing.item.address), missing.next, true);
  const run = failed ?? open[0];
  if (!run) return waits ? { reason: "Progressing", message: "", holdsApplied: true } : undefined;
  const { phase } = run.item.desired;
  // Like an ordinary Job, an apply hook is applied once it exists.
  const unapplied =
    phase === "apply" &&
    (failed || open.some((each) => each.item.desired.phase === phase && each.state !== "running"));
  return obstacleFrom(
    describeRun(run.item.desired),
    reported(run),
    waits || phase === "pre-apply" || Boolean(unapplied),
  );
}

/** The work's conditions in the light of the obstacle. An object's own trouble is named first, as it may be the cause. */
export function withObstacle(
  conditions: readonly Condition[],
  obstacle: Obstacle | undefined,
  waits: boolean,
): Condition[] {
  if (!obstacle) return [...conditions];
  const { reason, message, error, holdsApplied } = obstacle;
  return conditions.map((each) => {
    const affected = each.type === "Ready" || (each.type === "Applied" && holdsApplied);
    if (!affected || !(waits || error || each.status === "True")) return each;
    return condition(each.type, error || each.type === "Ready" ? "False" : "Unknown", reason, message);
  });
}

/** The objects of a generation that waits, with what the enforced one knows of them. */
export function waitingObjects(
  objects: readonly DesiredObject[],
  known: readonly Decision[],
  { reason }: Obstacle,
): Decision[] {
  const byKey = new Map(known.map((decision) => [decision.item.key, decision]));
  const next: Next = {
    is: "waiting",
    reason: ["WaitingForDependency", "Paused", "BlockedBySyncWindow"].includes(reason)
      ? reason
      : "WaitingForHook",
    message: "this generation has not started",
  };
  return objects.map((desired) => {
    const { key, address } = desired;
    const before = byKey.get(key);
    const item = { live: undefined, sharers: [], ...before?.item, key, address, desired };
    const unchanged = before?.next.is === "done" && hasManifest(item.entry, desired);
    return { item, next: unchanged ? before.next : next };
  });
}
