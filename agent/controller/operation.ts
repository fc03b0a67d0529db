import pLimit from "p-limit";
import type { Operation } from "../../proto/gen/spokework/v1/report_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { read } from "../execute/execute.js";
import { requestsPerWork } from "../execute/gate.js";
import { runsToAnEnd } from "../kube/kinds.js";
import { liveObject } from "../live/live-object.js";
import type { DesiredObject } from "../model/desired-object.js";
import type { Item } from "../model/item.js";
import { holdsBack, isAt } from "../model/operation.js";
import { findListed, type Resolved } from "../model/resolve.js";
import type { Decision, Next, PlanInput } from "../plan/decision.js";
import { isRepair, wasReplaced } from "../plan/drift.js";
import { type HookPlan, planHooks, runsOf } from "../plan/hooks/plan-hooks.js";
import type { HookItem } from "../plan/hooks/run-state.js";
import { holdForHooks, waitingForHook } from "../plan/hooks/sequence.js";
import {
  isContainer,
  nextApplyStage,
  nextDeletionStage,
  type Presence,
  presenceOf,
  takesOver,
} from "../plan/hooks/stages.js";
import { adoptRestored } from "../plan/ownership/uid-changed.js";
import { plan } from "../plan/plan.js";
import type { Work } from "../state/work.js";
import type { Context } from "./context.js";
import { awaitDependencies } from "./dependencies.js";
import { newestResolved } from "./hook-items.js";
import { isHookItem } from "./observe-hooks.js";
import { refuserFor } from "./team-limits.js";

/** The part of a plan that a work has only with hooks or dependencies. */
export interface OperationPlan extends HookPlan {
  operation: Operation;
  /** The wait for a dependency, or for a dependent work's deletion. */
  awaited?: Next;
}

/** Plans the ordinary objects around the hooks, and the hooks around the objects. */
export function planOperation(
  context: Context,
  work: Work,
  operation: Operation,
  input: PlanInput,
  { forHooks, dependents }: { forHooks: readonly Item[]; dependents?: Next },
): { objects: Decision[]; hooks: OperationPlan } {
  const { desired, observed } = work;
  const listed = forHooks.filter(isHookItem);
  const runs = runsOf(listed, operation.type, input.appliedOnce);
  const heldByHooks = holdForHooks(operation.skipsHooks ? [] : runs, isAt(operation, "pre-apply"));
  const notYet = waitingForHook("the work's hooks go first");

  function holdWrite(item: Item): Next | undefined {
    if (input.deleting) return dependents ?? (isAt(operation, "new") ? notYet : undefined);
    // The generation before stays enforced, which means repairs and nothing new.
    if (desired.waits && (!(isRepair(item) || wasReplaced(item)) || item.entry?.orphaning)) return notYet;
    return heldByHooks(item);
  }

  function isOrdinaryToo({ key, address }: HookItem): boolean {
    if (isAt(operation, "post-delete")) return false;
    // A Job that becomes a hook in this generation could not run without being replaced.
    return Boolean(
      findListed(newestResolved(work), key) || (!runsToAnEnd(address) && findListed(observed.resolved, key)),
    );
  }

  const objects = plan({ ...input, holdWrite });
  const hooks = planHooks(runs, {
    input,
    operation,
    objects: desired.waits || input.deleting ? [] : objects,
    listed,
    prerequisites: forHooks.filter((item) => !isHookItem(item)),
    isOrdinaryToo,
  });
  const awaited = operation.awaitsDependencies ? awaitDependencies(context, work) : dependents;
  return { objects, hooks: { ...hooks, operation, awaited } };
}

/** A first generation is an upgrade if it takes a release over, or the objects of another work. */
export async function typeOf(
  context: Context,
  work: Work,
  { type }: Operation,
  { spec, objects, hooks }: Resolved,
): Promise<string> {
  if (type !== "install" || hooks.length === 0) return type;
  const send = context.gate.sender(spec, () => false);
  const refuse = refuserFor(context, work);

  async function presence(desired: DesiredObject): Promise<Presence> {
    const { key, address, options, error } = desired;
    if (refuse?.({ key, address, desired, forHooks: true })) return "absent";
    const sharers = context.works.sharers(work.name, key).filter(({ entry }) => entry.lastApply);
    if (sharers.length > 0) return sharers.some(({ wanted }) => wanted?.()) ? "present" : "handedOver";
    if (!options.adopt || error) return "absent";
    const result = await read(send, address);
    if (result.is === "failed" && result.error.cause.case === "unavailable")
      throw new SpokeworkError("Unavailable", result.error.message);
    return presenceOf(result.is === "seen" && result.response ? liveObject(result.response.body) : undefined);
  }

  const own = objects.filter((object) => !isContainer(object) && object.options.strategy !== "ReadOnly");
  return takesOver(await pLimit(requestsPerWork).map(own, presence)) ? "upgrade" : type;
}

/** Takes the operation to its next stage, if it may go on. Returns whether it did, so that the work is planned again. */
export async function advanceOperation(
  context: Context,
  work: Work,
  { input, objects, hooks }: { input: PlanInput; objects: readonly Decision[]; hooks?: OperationPlan },
): Promise<boolean> {
  const { desired, observed } = work;
  const resolved = newestResolved(work);
  if (!hooks || !resolved || hooks.awaited || input.hold) return false;
  const { operation } = hooks;
  const { version } = desired;
  let next: Operation;
  if (operation.awaitsDependencies) next = { ...operation, awaitsDependencies: false };
  else {
    const stage = input.deleting
      ? nextDeletionStage(operation, hooks, input)
      : nextApplyStage(operation, hooks, objects);
    if (!stage) return false;
    const type = stage === "pre-apply" ? await typeOf(context, work, operation, resolved) : operation.type;
    next = { ...operation, stage, type, installed: operation.installed || stage === "apply" };
  }
  if (desired.version !== version) return true;

  const takesEffect = desired.waits && !holdsBack(next);
  desired.advance(next);
  if (takesEffect && desired.spec?.adopt) adoptRestored(work.inventory);
  if (takesEffect) observed.expire();
  return true;
}
