import type { SyncRequest } from "../../proto/gen/spokework/v1/head_pb.js";
import { isNamespace } from "../kube/address.js";
import type { Item } from "../model/item.js";
import type { Decision, Hold, PlanInput } from "../plan/decision.js";
import { holdOf } from "../plan/pause-and-windows.js";
import { plan } from "../plan/plan.js";
import type { SyncProgress } from "../state/attempts.js";
import type { Work } from "../state/work.js";
import { askToPrune } from "./ask-before-prune.js";
import type { Context } from "./context.js";
import { awaitDependents } from "./dependencies.js";
import { type OperationPlan, planOperation } from "./operation.js";

/** A work's decisions, with what they were made on. */
export interface WorkPlan {
  input: PlanInput;
  /** Those for the ordinary objects, and then those for the hooks. */
  decisions: readonly Decision[];
  objects: readonly Decision[];
  hooks?: OperationPlan;
  /** The plan holds while the desired state has this version, and until a sync window opens or closes. */
  version: number;
  windowChangesAt?: number;
  sync?: { request: SyncRequest; progress: SyncProgress };
}

const starting: Hold = { reason: "Starting", message: "the agent is asking the hub what has changed" };

function namespacesOf(items: readonly Pick<Item, "address">[]): string[] {
  const names = items.map(({ address }) => (isNamespace(address) ? address.name : address.namespace));
  return [...new Set(names)].filter(Boolean);
}

/** Gathers all that the planner may know of the work. */
export function planInput(
  context: Context,
  { desired, inventory, observed, saver }: Work,
  items: readonly Item[],
): { input: PlanInput; windowChangesAt?: number } {
  const { head, spec } = desired;
  const now = context.now();
  const { hold, changesAt } = holdOf(
    {
      head,
      policy: context.ledger.policy,
      windows: (desired.newest?.spec ?? spec)?.syncWindows ?? [],
      namespaces: () => namespacesOf([...items, ...(observed.waiting?.objects ?? [])]),
      manual: desired.pendingSync !== undefined,
    },
    now,
  );
  const input: PlanInput = {
    now,
    spec,
    items: items.some(({ forHooks }) => forHooks) ? items.filter(({ forHooks }) => !forHooks) : items,
    appliedOnce: inventory.once.records,
    deleting: head.tombstone && { orphan: head.tombstone.orphan },
    hold: hold ?? (context.started ? undefined : starting),
    unconfirmed: !context.confirmed,
    stateUnwritable: Boolean(saver.refusal()),
    mayPrune: observed.clearance.state === "allowed",
    successors: observed.clearance.successors,
  };
  return { input, windowChangesAt: changesAt };
}

export function planWork(context: Context, work: Work, items: readonly Item[]): WorkPlan {
  const { desired, attempts } = work;
  const { operation } = desired;
  const { input, windowChangesAt } = planInput(context, work, items);
  askToPrune(context, work, input.items);
  const dependents = awaitDependents(context, work);
  const { objects, hooks } = operation
    ? planOperation(context, work, operation, input, {
        forHooks: items.filter(({ forHooks }) => forHooks),
        dependents,
      })
    : { objects: plan({ ...input, holdWrite: dependents && (() => dependents) }), hooks: undefined };
  const decisions = hooks ? [...objects, ...hooks.decisions] : objects;
  const ofHooks = new Set(hooks?.decisions.map(({ item }) => item.key));
  const request = desired.pendingSync;
  const progress = attempts.syncProgress(request?.id, input.now);
  for (const { item, next } of objects) {
    // The attempts on this object are those of a hook.
    if (ofHooks.has(item.key)) continue;
    attempts.expire(item, next.is === "done", input.now);
    // Forcing is for the conflicts that were there: not for one that arises while a later wave waits.
    if (next.is === "done") progress?.done.add(item.key);
  }
  const sync = request && progress && { request, progress };
  return { input, decisions, objects, hooks, version: desired.version, windowChangesAt, sync };
}
