import { sameStamp } from "../../shared/work/stamp.js";
import type { Item } from "../model/item.js";
import { asReported, type Decision, failsWith, isBusy, waitsFor } from "../plan/decision.js";
import { equalsManifest } from "../plan/drift.js";
import { runsToRetry } from "../plan/hooks/plan-hooks.js";
import { hasSucceeded, isOnFailure } from "../plan/hooks/sequence.js";
import { toRerun } from "../plan/once/evidence.js";
import { completeKey } from "../state/once-records.js";
import type { Work } from "../state/work.js";
import type { Context } from "./context.js";
import type { WorkPlan } from "./plan-work.js";
import { recordExpectedValues } from "./record.js";

/** How long a sync waits for a wave or a passing failure before its rights lapse. */
const syncLastsMs = 10 * 60_000;

/**
 * Has the applied objects verified again whose values are not literally the manifest's.
 * The answer to their last apply may have come from a mutating webhook that has since changed or gone.
 */
function requestVerification(work: Work, decisions: readonly Decision[]): void {
  for (const { item, next } of decisions) {
    const { desired, live } = item;
    const applied = next.is === "done" && next.reason === "Applied";
    if (applied && desired && live && !equalsManifest(desired, live)) recordExpectedValues(work, item, "");
  }
}

/** Forgets that the object has run, so that the next plan applies it. */
function forgetRun({ cache }: Context, { inventory }: Work, { key, desired, entry }: Item): void {
  inventory.once.withdraw(completeKey(key));
  if (entry) inventory.set(key, { ...entry, lastApply: undefined });
  if (!desired) return;
  inventory.once.withdraw(desired.digest);
  cache.forgetLast(desired.address);
}

/** Lets the failed hooks run again. Returns whether the rerun is theirs, and so not that of apply-once objects. */
function rerunHooks({ desired, inventory }: Work, { hooks }: WorkPlan): boolean {
  if (!hooks) return false;
  const runs = hooks.operation.skipsHooks ? [] : runsToRetry(hooks.runs);
  for (const { item } of runs) inventory.once.withdraw(item.desired.digest);
  if (runs.length > 0) desired.advance({ ...hooks.operation, uncertain: false });
  return runs.length > 0 || desired.waits;
}

function hasHooksToCome({ hooks }: WorkPlan): boolean {
  if (!hooks || hooks.operation.skipsHooks) return false;
  const open = hooks.runs.filter((run) => !hasSucceeded(run) && !isOnFailure(run));
  return open.length > 0 && !open.some(({ state }) => state === "failed");
}

/**
 * Takes a sync request through its stages, each once the plan has no steps left: verify, rerun, finish.
 * Returns whether it changed something, so that the work must be planned again.
 */
export function advanceSync(context: Context, work: Work, plan: WorkPlan): boolean {
  if (!plan.sync || !context.confirmed) return false;
  const { request, progress } = plan.sync;
  const { hold, now } = plan.input;
  const decisions = plan.decisions.map(asReported);
  const inTime = Math.abs(now - progress.since) < syncLastsMs;
  if (inTime && decisions.some(isBusy)) return false;

  if (!progress.verified) {
    progress.verified = true;
    requestVerification(work, decisions);
    return true;
  }

  const unavailable = decisions.some((decision) => failsWith(decision, "unavailable"));
  const unread = unavailable && decisions.some(({ item }) => item.desired && item.live === undefined);
  if (request.rerun && !hold && !unread && !sameStamp(request.stamp, work.inventory.once.rerunStamp)) {
    for (const item of rerunHooks(work, plan) ? [] : toRerun(plan.objects.map(asReported))) {
      forgetRun(context, work, item);
      progress.done.delete(item.key);
    }
    work.inventory.once.finishRerun(request.stamp);
    return true;
  }

  const failed = decisions.some(({ next }) => next.is === "failed");
  const wavesToCome =
    !failed &&
    (hasHooksToCome(plan) ||
      plan.hooks?.awaited ||
      decisions.some((decision) => waitsFor(decision, "WaitingForWave")));
  // The sync may have deleted an object in order to create it again.
  const recreating = decisions.some((decision) => decision.item.desired && waitsFor(decision, "Terminating"));
  // It is answered now, although its rights last for the waves to come.
  if (!unavailable) work.desired.acknowledgeSync(request);
  if (!hold && inTime && (unavailable || recreating || wavesToCome)) return false;
  work.desired.finishSync(request);
  return true;
}
