import pLimit from "p-limit";
import { messageOf } from "../../shared/base/errors.js";
import { execute } from "../execute/execute.js";
import { requestsPerWork } from "../execute/gate.js";
import type { StepResult } from "../execute/result.js";
import { unavailable } from "../kube/api-error.js";
import { writes } from "../model/item.js";
import type { Decision } from "../plan/decision.js";
import { needsIntent } from "../plan/once/apply-once.js";
import { clearsTheWay, mayHaveBeenBlocked } from "../plan/order/blockers-first.js";
import { isApply, type Step, stepOf } from "../plan/steps.js";
import { StateRefusedError } from "../state/saver.js";
import { storeFirst } from "../state/store-first.js";
import { specOf, type Work } from "../state/work.js";
import { accessFor } from "./cluster-access.js";
import type { Context } from "./context.js";
import { handOver } from "./hand-over.js";
import type { WorkPlan } from "./plan-work.js";
import { recordSuccess } from "./record.js";

/** Whether the plan's writes may still be sent. */
export function isCurrent(context: Context, work: Work, { version, windowChangesAt }: WorkPlan): boolean {
  const inWindow = windowChangesAt === undefined || context.now() < windowChangesAt;
  return context.gate.leading() && work.desired.version === version && inWindow;
}

async function send(context: Context, work: Work, plan: WorkPlan, step: Step): Promise<StepResult> {
  const { key, sharers } = step.item;
  // Another work may have come to share the object since the plan, and then it must not be removed as planned.
  const open = (): boolean =>
    isCurrent(context, work, plan) &&
    (isApply(step) || context.works.sharers(work.name, key).length === sharers.length);
  try {
    if (step.action === "release") await handOver(context.works, work, step);
    const cluster = accessFor(context, work, specOf(work, step.item), open, () =>
      context.yieldSlot(work.name),
    );
    return await execute(cluster, step);
  } catch (error) {
    return { is: "failed", error: unavailable(messageOf(error)), refused: false };
  }
}

/** Executes one step and records its result. Returns false if its write is known not to have happened. */
async function runStep(context: Context, work: Work, plan: WorkPlan, step: Step): Promise<boolean> {
  const { action, item } = step;
  const { gate, cache, log } = context;
  if (writes(action) && !isCurrent(context, work, plan)) return false;
  const lastError = (writes(action) ? item.failedWrite : item.failedRead)?.error;
  if (lastError?.cause.case === "unavailable" && !gate.admitsRetry(item.address, writes(action))) {
    if (isCurrent(context, work, plan)) work.attempts.failed(item, action, lastError, context.now());
    return false;
  }

  const { version } = work.desired;
  const updateCache = cache.beginRequest(item.address);
  const result = await send(context, work, plan, step);
  if (result.is === "held") return false;
  const fields = { work: work.name, generation: work.desired.head.generation, object: item.key };
  if (result.is === "stale" || result.is === "failed") {
    const error = result.is === "failed" ? result.error : undefined;
    const inDoubt = result.is === "failed" && !result.refused;
    if (error && error.message !== (item.failedWrite ?? item.failedRead)?.error?.message)
      log.warn({ ...fields, action }, error.message);
    // It says nothing about a manifest that came meanwhile, and must neither fail that nor justify a re-creation.
    if (work.desired.version === version) work.attempts.failed(item, action, error, context.now());
    if (!error || inDoubt) updateCache(undefined);
    return inDoubt;
  }

  recordSuccess(work, plan.input, step, result, { now: context.now(), updateCache });
  if (action === "release" && item.neededByAgent === true)
    log.warn(fields, "left in place, because the agent needs it in order to run");
  if (writes(action)) log.debug(fields, action);
  return true;
}

/** Records the intent of each write that must happen at most once. Returns those steps with their digests. */
function recordIntents(
  { ledger }: Context,
  { name, inventory }: Work,
  steps: readonly Step[],
): Map<Step, string> {
  const intents = new Map<Step, string>();
  for (const step of steps) {
    if (!isApply(step) || !needsIntent(step.item, step.desired, inventory.once.records)) continue;
    inventory.once.intend(step.desired.digest, step.item.live?.uid);
    intents.set(step, step.desired.digest);
  }
  if (intents.size > 0 && !ledger.onceWorks.has(name)) {
    ledger.onceWorks.add(name);
    ledger.saver.touch();
  }
  return intents;
}

/** Stores what must be stored before these steps. Returns why the cluster refuses that, if the steps may run even so. */
async function storeAhead(
  { ledger, recordStaleState }: Context,
  work: Work,
  steps: readonly Step[],
): Promise<string | undefined> {
  if (!steps.some(({ action }) => writes(action))) return undefined;
  const creates = steps.flatMap(({ action, item }) => (action === "create" ? item.key : []));
  const savers = work.writeAhead.isStored(creates) ? [ledger.saver] : [work.saver, ledger.saver];
  if (await storeFirst(savers)) return undefined;
  const cause = work.saver.refusal() || ledger.saver.refusal();
  // A work that has shipped nothing cannot be what refuses the state.
  if (!work.inventory.hasWritten()) throw new StateRefusedError(cause);
  await recordStaleState();
  return cause;
}

/** Runs a batch of steps concurrently. After `lastsMs`, no more of them start. */
export async function runSteps(
  context: Context,
  work: Work,
  plan: WorkPlan,
  batch: readonly Decision[],
  lastsMs = Number.POSITIVE_INFINITY,
): Promise<void> {
  const { attempts, inventory } = work;
  const { input, sync } = plan;
  const mayForce = ({ item }: Decision): boolean =>
    sync?.request.forceConflicts === true && !sync.progress.done.has(item.key);
  const steps = batch.flatMap((decision) => stepOf(decision, input, mayForce(decision)) ?? []);
  const removing = steps.flatMap(({ action, item }) =>
    action === "delete" || action === "release" ? item : [],
  );
  attempts.setRemoving(removing.map(({ key }) => key));
  const unsent = recordIntents(context, work, steps);
  try {
    const refusal = await storeAhead(context, work, steps);
    const endsAt = performance.now() + lastsMs;
    await pLimit(requestsPerWork).map(steps, async (step) => {
      if (performance.now() > endsAt) return;
      // Without its stored intent, an apply-once write could happen twice.
      if (refusal !== undefined && unsent.has(step))
        attempts.failed(step.item, step.action, unavailable(refusal), context.now());
      else if (await runStep(context, work, plan, step)) unsent.delete(step);
    });
    if (steps.some((step) => clearsTheWay(step) && !attempts.failedWrites.has(step.item.key)))
      attempts.retryWrites(mayHaveBeenBlocked);
  } finally {
    for (const digest of unsent.values()) inventory.once.withdraw(digest);
    attempts.setRemoving([]);
    for (const { address } of removing) context.cache.notifyOthers(address, work.name);
  }
}
