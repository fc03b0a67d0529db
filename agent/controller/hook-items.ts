import type { Operation } from "../../proto/gen/spokework/v1/report_pb.js";
import { contains } from "../kube/address.js";
import type { DesiredObject } from "../model/desired-object.js";
import { type HookRun, hookRuns } from "../model/hook-runs.js";
import type { Item } from "../model/item.js";
import { isAt } from "../model/operation.js";
import { findListed, isSkipped, type Resolved } from "../model/resolve.js";
import { isContainer } from "../plan/hooks/stages.js";
import type { Work } from "../state/work.js";

// Which objects a work looks after for the sake of its hooks.

const none: readonly never[] = [];

/** The generation whose hooks count. */
export function newestResolved({ desired, observed }: Work): Resolved | undefined {
  return desired.waits ? observed.waiting : observed.resolved;
}

function runsIn(resolved: Resolved | undefined, operation: Operation | undefined): readonly HookRun[] {
  return resolved?.hooks.length ? hookRuns(resolved.hooks, operation?.id ?? "") : none;
}

/**
 * The runs whose objects the work holds. Those of other types of operation count too: what an install hook made
 * stays through upgrades, and moves with the work's other objects. A deletion has only its own.
 */
export function hookRunsOf(work: Work): readonly HookRun[] {
  const { operation, head } = work.desired;
  const runs = runsIn(newestResolved(work), operation);
  if (runs.length === 0) return none;
  const applies = ({ on }: HookRun): boolean => on.some((type) => type === operation?.type);
  if (!head.tombstone) return runs.filter((run) => !run.generateName || applies(run));
  return !operation || operation.skipsHooks || isAt(operation, "done") ? none : runs.filter(applies);
}

/** The Namespaces and CRDs that a waiting generation needs before its first hook. */
export function prerequisitesOf(work: Work, runs: readonly HookRun[]): readonly DesiredObject[] {
  const { operation } = work.desired;
  if (!isAt(operation, "pre-apply") || operation?.awaitsDependencies || operation?.skipsHooks) return none;
  if (!runs.some(({ phase, on }) => phase === "pre-apply" && on.some((type) => type === operation?.type)))
    return none;
  return (
    work.observed.waiting?.objects.filter(
      (each) => isContainer(each) && each.options.strategy !== "ReadOnly",
    ) ?? none
  );
}

/** While the ordinary objects are deleted, those of hooks stay for the post-delete hooks, with their containers. */
function staysForPostDelete(
  { observed: { resolved }, inventory }: Work,
  runs: readonly HookRun[],
): (object: Pick<Item, "key" | "address">) => boolean {
  const ofHooks = new Set(
    runsIn(resolved, undefined).flatMap(({ key }) => (findListed(resolved, key) ? [] : key)),
  );
  const contents = [
    ...runs.flatMap(({ phase, address }) => (phase === "post-delete" ? address : [])),
    ...[...ofHooks].flatMap((key) => inventory.entries.get(key)?.resourceMeta ?? []),
  ];
  return ({ key, address }) => ofHooks.has(key) || contents.some((content) => contains(address, content));
}

/** Whether an object in the inventory that no ordinary manifest wants is still not dropped. */
export function retainedBy(work: Work): (object: Pick<Item, "key" | "address">) => boolean {
  const { operation, head } = work.desired;
  const runs = hookRunsOf(work);
  if (head.tombstone) {
    if (runs.length === 0 || isAt(operation, "new")) return () => false;
    return isAt(operation, "delete") ? staysForPostDelete(work, runs) : () => true;
  }
  // Nothing is pruned while a generation waits.
  if (work.desired.waits) return () => true;
  const keys = new Set(runs.map(({ key }) => key));
  return ({ key, address }) => keys.has(key) || isSkipped(work.observed.resolved, address);
}
