import { backoffMs, sleep } from "../../shared/base/backoff.js";
import { mayInherit, nameShownTo } from "../../shared/work/team-limits.js";
import { possibleKeys } from "../model/generation.js";
import type { AwaitedWork, Item } from "../model/item.js";
import type { Work } from "../state/work.js";
import type { Context } from "./context.js";
import { deletedBefore } from "./dependencies.js";

/** How long an object stays, at most, after the successor that it waited for has been called off. */
const longestRecheckMs = 15_000;

/** By key: the work whose refused generation lists the object, and takes it over once it is accepted. */
function refusedListings(works: readonly Work[], team: string): Map<string, string> {
  return new Map(
    works.flatMap(({ name, desired }) => {
      const { head, bundle } = desired.refusedSpec?.write ?? {};
      if (!bundle || !head || head.tombstone || !mayInherit(head.team, team)) return [];
      return possibleKeys(bundle).map((key) => [key, nameShownTo(team, name, head.team)] as const);
    }),
  );
}

/** Asks until the hub answers, and then for as long as an object waits for its successor. */
async function keepAsking(context: Context, work: Work, items: readonly Item[]): Promise<void> {
  const { works } = context;
  const { name, desired, inventory, observed } = work;
  const { specStamp } = desired.head;
  const isCurrent = (): boolean => works.get(name) === work && desired.head.specStamp === specStamp;
  let dropped = items.flatMap(({ key, address, desired }) => (desired ? [] : { key, address }));
  for (let attempt = 1; ; attempt++) {
    const answer = await context.reporter.caughtUp({
      work: name,
      leaving: dropped.map(({ address }) => address),
      relatedWorks:
        desired.head.tombstone?.orphan === false ? deletedBefore(works, work).map((other) => other.name) : [],
    });
    if (answer && !answer.pruningHeld && answer.pendingDeletes.length === 0) {
      await Promise.all([...works.values()].map((other) => other.observed.indexed));
      // A pass that observed before those works were indexed must plan before it is cleared.
      await sleep(0);
      if (!isCurrent()) return;
      const refused = refusedListings(
        [...works.values()].filter((other) => other !== work),
        desired.head.team,
      );
      const successors = new Map<string, AwaitedWork>();
      for (const [index, { key }] of dropped.entries()) {
        const successor = refused.get(key) ?? answer.successors[index];
        const heldBy = answer.heldByApplySet;
        if (successor) successors.set(key, { name: successor, refused: refused.has(key), heldBy });
      }
      observed.clearance = { state: "allowed", successors };
      context.enqueue(name);
      if (successors.size === 0) return;
    }
    await sleep(backoffMs(attempt, observed.clearance.state === "allowed" ? longestRecheckMs : 1000));
    if (!isCurrent()) return;
    if (!context.gate.leading()) {
      observed.clearance.state = "unasked";
      context.enqueue(name);
      return;
    }
    const { state, successors } = observed.clearance;
    if (state !== "allowed") continue;
    dropped = dropped.filter(({ key }) => successors?.has(key) && inventory.entries.has(key));
    if (dropped.length === 0) return;
  }
}

/**
 * Asks the hub, in the background, before the work prunes. An object may be moving to another work: one that the hub
 * wrote first and delivers second, one that the same `apply` has yet to store, or that of a WorkSet on its way here.
 */
export function askToPrune(context: Context, work: Work, items: readonly Item[]): void {
  const { clearance } = work.observed;
  if (clearance.state !== "unasked" || work.desired.waits) return;
  const hasDeleteHooks = work.desired.operation?.type === "delete";
  if (!hasDeleteHooks && !items.some(({ desired, entry }) => !desired || entry?.orphaning)) return;
  clearance.state = "asked";
  void keepAsking(context, work, items);
}
