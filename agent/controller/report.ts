import { messageOf } from "../../shared/base/errors.js";
import { isTrue } from "../../shared/work/condition.js";
import { unavailable } from "../kube/api-error.js";
import { isAt } from "../model/operation.js";
import { asReported, type Decision, isBusy } from "../plan/decision.js";
import { pauseOf } from "../plan/pause-and-windows.js";
import type { Work } from "../state/work.js";
import { buildReport } from "../status/report.js";
import type { Context } from "./context.js";
import { noteOutcome, wakeDependencies } from "./dependencies.js";
import { finishDeletion, retire } from "./finish-deletion.js";
import type { WorkPlan } from "./plan-work.js";
import { retireReleases } from "./retire-releases.js";

/** The watch by label misses an object without our label, and the arrival of one that the work waits for. */
function needsWatchByName({ item, next }: Decision): boolean {
  if (item.live) return !item.live.labelled;
  const awaited = next.is === "waiting" ? !next.busy : item.desired?.options.strategy === "ReadOnly";
  return item.live === null && awaited;
}

/** Stores what the report relies on, and reports. Returns false if that takes another pass. */
export async function report(context: Context, work: Work, plan: WorkPlan): Promise<boolean> {
  const { desired, saver } = work;
  const pause = pauseOf(desired.head, context.ledger.policy);
  const deleted =
    desired.head.tombstone &&
    !desired.refusedSpec &&
    work.inventory.entries.size === 0 &&
    (!desired.operation || isAt(desired.operation, "done")) &&
    !pause &&
    context.started;
  const mustStore = deleted || !work.writeAhead.isStored() || saver.refusal();
  await Promise.all([mustStore && saver.flush(), pause && context.ledger.saver.flush()]);
  if (pause) await context.gate.settle();
  if (desired.version !== plan.version) return false;
  if (deleted) {
    retire(context, work);
    wakeDependencies(context, work);
    await finishDeletion(context, work.name);
    return true;
  }

  const decisions = plan.decisions.map(asReported);
  context.cache.followByName(
    work.name,
    decisions.filter(needsWatchByName).map(({ item }) => item.address),
  );
  const built = buildReport(work, { decisions, hooks: plan.hooks, hold: plan.input.hold, pause });
  await retireReleases(context, work, plan, built);
  if (desired.version !== plan.version) return false;
  const hasTtl = desired.spec?.deleteOption?.ttlSecondsAfterFinished !== undefined;
  if (hasTtl && !desired.expirable && isTrue(built.status?.conditions, "Complete")) {
    // The hub answers this report with an unsigned delete, which a restarted agent must accept too.
    desired.allowExpiry();
    return false;
  }
  work.attempts.noteFailing(decisions.filter(({ next }) => next.is === "failed").length);
  noteOutcome(context, work, built.status?.conditions);
  context.reporter.report(built);
  return true;
}

/** A work whose state cannot be stored cannot go on, and its status must not look like progress. */
export function reportStateUnwritable(context: Context, work: Work, plan: WorkPlan, error: unknown): void {
  const { desired } = work;
  if (desired.version !== plan.version || context.works.get(work.name) !== work) return;
  const next = { is: "failed", error: unavailable(messageOf(error)) } as const;
  const decisions = plan.decisions.map((decision) => (isBusy(decision) ? { ...decision, next } : decision));
  const hooks = plan.hooks && {
    ...plan.hooks,
    runs: plan.hooks.runs.map((run) => (run.next?.is === "step" ? { ...run, next } : run)),
  };
  const built = buildReport(work, { decisions, hooks, pause: pauseOf(desired.head, context.ledger.policy) });
  // It must not acknowledge a pause, or its end, that a restart could forget.
  context.reporter.report({ ...built, pauseStamp: desired.storedPauseStamp });
}
