import { sleep } from "../../shared/base/backoff.js";
import { isWrite } from "../plan/decision.js";
import { nextBatch } from "../plan/steps.js";
import type { Work } from "../state/work.js";
import type { Context } from "./context.js";
import { finishDeletion } from "./finish-deletion.js";
import { observe } from "./observe.js";
import { advanceOperation } from "./operation.js";
import { planWork, type WorkPlan } from "./plan-work.js";
import { report, reportStateUnwritable } from "./report.js";
import { runSteps } from "./run-steps.js";
import { advanceSync } from "./sync-request.js";

/** A pass runs this many steps, or a quarter of a large work, and then reports and lets other works go. */
const stepsPerPass = 500;
/** A batch counts as at least this many steps, which bounds the number of plans in a pass. */
const leastBatchCost = 10;
/** Retries start for this long. Then the work is planned again, as something else may have come up. */
const retryBatchMs = 500;
/** A report gets this head start on storing the rest of the state, which the cluster itself could show again. */
const reportLeadMs = 10;
const notLeadingRetryMs = 1000;
const syncRecheckMs = 10_000;

/** In how many milliseconds the work needs a pass although no event comes, if it does. */
function requeueAfter(
  { observed }: Work,
  { decisions, input, windowChangesAt, sync, hooks }: WorkPlan,
  now: number,
): number | undefined {
  const never = Number.POSITIVE_INFINITY;
  const earliest = decisions.reduce(
    (time, { next }) => Math.min(time, ("until" in next ? next.until : undefined) ?? never),
    Math.min(
      windowChangesAt ?? never,
      observed.retireAgainAt ?? never,
      observed.recheckHoldersAt ?? never,
      observed.resolved?.unresolved?.attempt.retryAt ?? never,
      observed.waiting?.unresolved?.attempt.retryAt ?? never,
      (hooks?.awaited?.is === "waiting" && hooks.awaited.until) || never,
      sync ? input.now + syncRecheckMs : never,
    ),
  );
  return earliest === never ? undefined : Math.max(1, earliest - now);
}

/**
 * One pass over a work, and the only path from any event to a write: observe, plan, execute and record until
 * nothing is due, then report. Returns in how many milliseconds the work wants its next pass.
 */
export async function reconcile(context: Context, name: string): Promise<number | undefined> {
  // Other works prune only once this one has been observed, and one of those prunes may be of a webhook that
  // keeps the deletion of its namesake from being stored.
  const recreated = context.deleted.has(name) && context.works.get(name);
  if (recreated) await observe(context, recreated);
  await finishDeletion(context, name);
  const work = context.works.get(name);
  if (!work) return undefined;
  for (let spent = 0; ; ) {
    const { version } = work.desired;
    const items = await observe(context, work);
    // No await may come between this check and the plan, or old items could be planned under a new generation.
    if (!items || work.desired.version !== version) return 0;

    const plan = planWork(context, work, items);
    if (plan.hooks && (await advanceOperation(context, work, plan))) continue;
    const { batch, retrying } = nextBatch(plan.decisions);
    // What has been done is reported before retries, which may be slow.
    const finished = batch.length === 0 || (retrying && spent > 0);
    if (finished && advanceSync(context, work, plan)) continue;
    const size = Math.max(items.length, work.observed.resolved?.objects.length ?? 0);
    const budget = Math.max(stepsPerPass, Math.ceil(size / 4)) - spent;
    const notLeading = batch.some(isWrite) && !context.gate.leading();

    try {
      if (!finished && budget > 0 && !notLeading) {
        await runSteps(context, work, plan, batch.slice(0, budget), retrying ? retryBatchMs : undefined);
        spent += Math.max(batch.length, leastBatchCost);
        continue;
      }

      if (!(await report(context, work, plan))) return 0;
      if (batch.length > 0) return notLeading ? notLeadingRetryMs : 0;
      if (spent > 0) {
        context.yieldSlot(name);
        await sleep(reportLeadMs);
      }
      if (context.works.get(name) === work) await work.saver.flush();
      return requeueAfter(work, plan, context.now());
    } catch (error) {
      reportStateUnwritable(context, work, plan, error);
      throw error;
    }
  }
}
