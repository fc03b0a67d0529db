import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import { backoffMs, sleep } from "../../shared/base/backoff.js";
import { nameSome } from "../../shared/base/name-some.js";
import { isTrue } from "../../shared/work/condition.js";
import { dependenciesIn, dependencyPath } from "../../shared/work/dependencies.js";
import { isFinalType } from "../../shared/work/resource-error.js";
import { sameStamp } from "../../shared/work/stamp.js";
import { mayInherit, nameShownTo } from "../../shared/work/team-limits.js";
import type { Next } from "../plan/decision.js";
import type { Work } from "../state/work.js";
import type { Works } from "../state/works.js";
import type { Context } from "./context.js";

/** How long a generation waits, at most, after the hub has stopped expecting a newer dependency. */
const longestRecheckMs = 5000;

function dependenciesOf(work: Work | undefined): string[] {
  return dependenciesIn(work?.desired.newest?.spec);
}

function dependentsOf(works: Works, name: string): Work[] {
  return [...works.values()].filter(({ desired }) =>
    desired.newest?.spec.dependsOn.some((each) => each.name === name),
  );
}

/** The dependents that a deletion may wait for. A team must not be able to hold up anyone else's. */
export function deletedBefore(works: Works, { name, desired }: Work): Work[] {
  return dependentsOf(works, name).filter((other) => mayInherit(other.desired.head.team, desired.head.team));
}

function whyNotReady(work: Work | undefined): string | undefined {
  if (!work) return "is not on this cluster";
  const { desired, observed } = work;
  if (desired.head.tombstone) return "is being deleted";
  return observed.readyAt && sameStamp(observed.readyAt, desired.newestHead.specStamp)
    ? undefined
    : "is not Ready";
}

/** Which of the newest generation's dependencies are not Ready, and why. Empty if all are. */
export function unreadyDependencies(works: Works, work: Work): string {
  return nameSome(
    dependenciesOf(work).flatMap((name) => {
      const why = whyNotReady(works.get(name));
      return why ? `the work ${name} ${why}` : [];
    }),
  );
}

/** Notes whether the newest generation is Ready or has failed, and tells the works that wait for it. */
export function noteOutcome(
  context: Context,
  { name, desired, observed }: Work,
  conditions: readonly Condition[] = [],
): void {
  observed.hasFailed =
    !desired.refusedSpec && conditions.some(({ reason }) => reason === "Failed" || isFinalType(reason));
  const readyAt = isTrue(conditions, "Ready") ? desired.newestHead.specStamp : undefined;
  if (readyAt === observed.readyAt) return;
  observed.readyAt = readyAt;
  for (const other of context.works.values())
    if (other.desired.waits && dependenciesOf(other).includes(name)) context.enqueue(other.name);
}

/** Tells the works whose deletion may have waited for this one. */
export function wakeDependencies(context: Context, work: Work): void {
  for (const name of dependenciesOf(work))
    if (context.works.get(name)?.desired.head.tombstone) context.enqueue(name);
}

/**
 * A dependency that is Ready here may have a newer generation on its way: from the same `apply`, or from its WorkSet.
 * If the hub cannot be reached and has announced none, the agent goes by what it has.
 */
async function askForNewer(context: Context, work: Work): Promise<void> {
  const { name, desired, observed } = work;
  const check = observed.dependencyCheck;
  const isCurrent = (): boolean => context.works.get(name) === work && observed.dependencyCheck === check;
  for (let attempt = 1; isCurrent(); attempt++) {
    if (!context.gate.leading()) {
      check.state = "unasked";
      return;
    }
    const answer = await context.reporter.caughtUp({
      work: name,
      leaving: [],
      relatedWorks: dependenciesIn(desired.newest?.spec),
    });
    if (answer) check.pending = answer.pendingUpdates;
    if (!answer?.pruningHeld && check.pending.length === 0) check.state = "answered";
    context.enqueue(name);
    if (check.state === "answered") return;
    await sleep(backoffMs(attempt, longestRecheckMs));
  }
}

/** What a new generation waits for among its dependencies. Nothing once it may start. */
export function awaitDependencies(context: Context, work: Work): Next | undefined {
  const reason = "WaitingForDependency";
  const unready = unreadyDependencies(context.works, work);
  if (unready) return { is: "waiting", reason, message: unready };

  const check = work.observed.dependencyCheck;
  if (check.state === "answered") return undefined;
  if (check.state === "unasked" && context.gate.leading()) {
    check.state = "asked";
    void askForNewer(context, work);
  }
  const coming = check.pending.map(
    (name) => `the work ${name} has yet to get its WorkSet's newest generation`,
  );
  const message = nameSome(coming) || `asking the hub whether ${nameSome(dependenciesOf(work))} has changed`;
  return {
    is: "waiting",
    reason,
    message,
    busy: coming.length === 0,
    until: context.now() + longestRecheckMs,
  };
}

/** What a deletion waits for: the works that depend on this one, and are being deleted too. */
export function awaitDependents({ works }: Context, work: Work): Next | undefined {
  const { name, desired } = work;
  if (!desired.head.tombstone || desired.head.tombstone.orphan) return undefined;
  const first = deletedBefore(works, work).find(
    (other) =>
      other.desired.head.tombstone &&
      // Rollbacks and racing applies can make a cycle, which must not hold its works for ever.
      !dependencyPath(name, other.name, (each) => dependenciesOf(works.get(each))),
  );
  if (!first) return undefined;
  const title = `the work ${nameShownTo(desired.head.team, first.name, first.desired.head.team)}`;
  return {
    is: "waiting",
    reason: "WaitingForDependent",
    message: `${title} depends on this one, and is deleted first`,
  };
}
