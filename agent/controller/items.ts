import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { mayInherit, nameShownTo } from "../../shared/work/team-limits.js";
import { isPodDependency } from "../kube/kinds.js";
import type { LiveState } from "../live/live-cache.js";
import type { DesiredObject } from "../model/desired-object.js";
import type { Item } from "../model/item.js";
import { isAt } from "../model/operation.js";
import { claims, findListed } from "../model/resolve.js";
import { isLeftByRelease } from "../plan/hooks/start.js";
import { lastOutcome, observeOnce } from "../plan/once/evidence.js";
import { type Origin, observeEntry, showsLostState } from "../plan/ownership/inventory-entry.js";
import { withEarlierUses } from "../plan/prune/in-use.js";
import { isAnotherRun } from "../plan/readiness.js";
import { newNonce } from "../state/inventory.js";
import type { Work } from "../state/work.js";
import type { Context } from "./context.js";
import { retainedBy } from "./hook-items.js";
import { isHookItem } from "./observe-hooks.js";
import { refuserFor } from "./team-limits.js";

/** One of a work's objects with its live state, which a pass takes from the watches and a preview reads. */
export interface Seen extends Pick<Item, "key" | "address" | "desired" | "observed" | "forHooks"> {
  state: LiveState;
}

const recheckHoldersMs = 3000;

export function wantedBy({ desired, observed }: Work): readonly DesiredObject[] {
  return desired.head.tombstone ? [] : (observed.resolved?.objects ?? []);
}

/** The objects in the inventory that the work no longer wants. */
export function droppedBy(work: Work): Pick<Item, "key" | "address">[] {
  const { entries } = work.inventory;
  const wanted = wantedBy(work);
  if (wanted.filter(({ key }) => entries.has(key)).length === entries.size) return [];
  const keys = new Set(wanted.map(({ key }) => key));
  const isRetained = retainedBy(work);
  return [...entries].flatMap(([key, { resourceMeta: address }]) =>
    address && !keys.has(key) && !isRetained({ key, address }) ? { key, address } : [],
  );
}

/** What the planner may know of an object that is refused to the work's team: nothing. */
function withinLimits(context: Context, work: Work, seen: readonly Seen[]): readonly Seen[] {
  const refuse = refuserFor(context, work);
  work.observed.recheckHoldersAt = undefined;
  if (!refuse) return seen;
  return seen.map((each) => {
    const fault = refuse(each);
    if (!fault) return each;
    if (context.works.sharers(work.name, each.key).length > 0)
      work.observed.recheckHoldersAt = context.now() + recheckHoldersMs;
    return { ...each, state: { live: undefined, fault }, observed: undefined };
  });
}

function itemsOf({ works }: Context, work: Work, seen: readonly Seen[]): Item[] {
  const { name, attempts } = work;
  const { team } = work.desired.head;
  let incomplete: Work[] | undefined;
  const listedBy = (key: string): string | undefined => {
    incomplete ??= [...works.values()].filter(
      ({ name: other, observed, desired }) =>
        other !== name &&
        (!observed.holdsAll || observed.waiting) &&
        !desired.head.tombstone &&
        mayInherit(desired.head.team, team),
    );
    const heir = incomplete.find(
      ({ observed }) => claims(observed.resolved, key) || claims(observed.waiting, key),
    );
    return heir && nameShownTo(team, heir.name, heir.desired.head.team);
  };
  return seen.map(({ key, address, desired, state, observed, forHooks }) => ({
    key,
    address,
    desired,
    forHooks,
    live: state.live,
    last: state.last,
    fault: state.fault,
    observed,
    entry: work.inventory.entries.get(key),
    markKey: work.desired.head.markKey,
    sharers: works.sharers(name, key),
    listedBy: desired ? undefined : listedBy(key),
    failedRead: desired?.error ? work.observed.resolved?.unresolved?.attempt : attempts.failedReads.get(key),
    failedWrite: attempts.failedWrites.get(key),
    repairStreak: attempts.repairStreaks.get(key),
  }));
}

function setEntry({ inventory }: Work, item: Item, entry: Item["entry"]): void {
  if (entry && entry !== item.entry) inventory.set(item.key, entry);
  item.entry = entry;
}

function originOf({ desired: { head, newest, refusedSpec } }: Work, spec: WorkSpec | undefined): Origin {
  return {
    revision: head.specStamp?.revision,
    superseded: spec !== newest?.spec || refusedSpec !== undefined,
  };
}

/** Several runs and an ordinary manifest may name one object. Its entry follows the first of them. */
function updateEntriesForHooks(work: Work, items: readonly Item[], ordinary: readonly Item[]): void {
  const { operation, head, newest } = work.desired;
  const origin = originOf(work, newest?.spec);
  const described = new Set(ordinary.map(({ key }) => key));
  for (const item of items) {
    item.entry = work.inventory.entries.get(item.key);
    // In a deletion, an entry for a later phase would count as one more object to delete.
    if (head.tombstone && !(isHookItem(item) && isAt(operation, item.desired.phase))) continue;
    const first = !item.entry || (!described.has(item.key) && !head.tombstone);
    described.add(item.key);
    setEntry(work, item, observeEntry(item, first ? item.desired : undefined, newNonce, origin));
    if (item.entry && isHookItem(item) && isLeftByRelease(item))
      setEntry(work, item, { ...item.entry, owned: true, uidChanged: false });
  }
}

/** Records what the items show: which objects are the work's own, and which manifests have run. */
function updateInventory({ cache, clusterUids }: Context, work: Work, items: readonly Item[]): void {
  const { once } = work.inventory;
  const { resolved } = work.observed;
  // This comes first, as the entries are about to learn the live UIDs.
  once.bindToCluster(clusterUids, () =>
    items.some(({ entry, address }) => entry !== undefined && entry.uid === cache.get(address).live?.uid),
  );
  if (!once.historyLost && items.some(showsLostState)) once.loseHistory();
  // An object can be listed and not wanted: its work is being deleted, or its kind is unresolved.
  const mayBeListed = work.desired.head.tombstone || resolved?.unresolved;
  const origin = originOf(work, resolved?.spec);
  for (const item of items) {
    const listed = item.desired ?? (mayBeListed && findListed(resolved, item.key));
    setEntry(work, item, observeEntry(item, listed, newNonce, origin));
    for (const record of observeOnce(item, once.records, once.historyLost)) once.set(record);
    if (!item.live) item.observed = lastOutcome(item, once.records);
    else if (isAnotherRun(item)) item.observed = lastOutcome(item, once.records) ?? item.observed;
  }
  if (resolved && !resolved.unresolved && !work.desired.waits) once.regainHistory();

  let names: Set<string> | undefined;
  const podDependencies = (): Set<string> => {
    names ??= new Set(items.flatMap(({ address }) => (isPodDependency(address) ? address.name : [])));
    return names;
  };
  for (const item of items) setEntry(work, item, withEarlierUses(item, podDependencies));
}

/** Joins the live objects with the work's three parts, and brings the inventory up to date with them. */
export function gatherItems(context: Context, work: Work, seen: readonly Seen[]): Item[] {
  const items = itemsOf(context, work, withinLimits(context, work, seen));
  const forHooks = items.filter((item) => item.forHooks);
  const ordinary = forHooks.length > 0 ? items.filter((item) => !item.forHooks) : items;
  updateInventory(context, work, ordinary);
  if (forHooks.length > 0) updateEntriesForHooks(work, forHooks, ordinary);
  work.observed.holdsAll = ordinary.every(
    ({ desired, entry }) => entry || desired?.options.strategy === "ReadOnly",
  );
  return items;
}
