import type { TeamLimits } from "../../proto/gen/spokework/v1/head_pb.js";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { executorProblem, namespaceOf, objectProblem } from "../../shared/work/team-limits.js";
import { type Address, objectKey } from "../kube/address.js";
import { unavailable } from "../kube/api-error.js";
import type { DesiredObject } from "../model/desired-object.js";
import type { Item } from "../model/item.js";
import { findListed } from "../model/resolve.js";
import { teamRefusal } from "../model/team-refusal.js";
import type { Work } from "../state/work.js";
import type { Context } from "./context.js";

// Holds a work to its team's limits. Passes and previews give a refused object a fault in place of its live state,
// so no rule plans a request for it.

/** Why the work may neither read nor write one of its objects, if it may not. */
export type Refuser = (
  object: Pick<Item, "key" | "address" | "desired" | "forHooks">,
) => ResourceError | undefined;

/** From here on, every request for the work goes out as its team's service account, if that has one. */
export function useTeamExecutor({ ledger }: Context, { desired, observed }: Work): void {
  const { team } = desired.head;
  if (desired.runAs(team ? ledger.teams.get(team) : undefined)) observed.readable.clear();
}

export function reachProblem(
  { ownNamespace }: Context,
  team: TeamLimits,
  address: Address,
): string | undefined {
  if (team.deleted) return `team ${team.name} has been deleted`;
  if (namespaceOf(address) === ownNamespace)
    return `the namespace ${ownNamespace} is the agent's own, and no team's`;
  return objectProblem(team, address);
}

/** Why the address is outside the limits of the work's team, if it is. */
export function reachRefusal(
  context: Context,
  { desired }: Work,
  address: Address,
): ResourceError | undefined {
  const name = desired.head.team;
  if (!name) return undefined;
  const team = context.ledger.teams.get(name);
  if (!team) return unavailable(`the agent has yet to get the limits of team ${name} from the hub`);
  const problem = reachProblem(context, team, address);
  return problem === undefined ? undefined : teamRefusal(problem);
}

/** `createNamespace` without metadata only asks for the Namespace to exist, which any number of teams may. */
function isBareNamespace(object: DesiredObject | undefined, spec: WorkSpec | undefined): boolean {
  return object !== undefined && object.address.ordinal < 0 && !spec?.managedNamespaceMetadata;
}

/** Whether a work of another team, or of none, holds the object. */
export function isHeldOutside({ works }: Context, team: string, work: string, address: Address): boolean {
  const key = objectKey(address);
  return works.holding(key).some(({ name, desired, observed }) => {
    if (name === work || desired.head.team === team) return false;
    const resolved = observed.resolved ?? observed.waiting;
    return !isBareNamespace(findListed(resolved, key), resolved?.spec);
  });
}

/** For an object that the work does not list, such as one in a Namespace that it deletes. */
export function isOutsideTeam(context: Context, work: Work, address: Address): boolean {
  const { team } = work.desired.head;
  if (!team) return false;
  return (
    reachRefusal(context, work, address) !== undefined || isHeldOutside(context, team, work.name, address)
  );
}

/** Undefined for a work in no team, which is refused nothing. */
export function refuserFor(context: Context, work: Work): Refuser | undefined {
  const { head, enforced, newest } = work.desired;
  if (!head.team) return undefined;
  const team = context.ledger.teams.get(head.team);
  const [ofObjects, ofHooks] = [enforced, newest].map(
    (generation) => team && generation && executorProblem(team, generation.written ?? generation.spec),
  );
  return ({ address, desired, forHooks }) => {
    const outside = reachRefusal(context, work, address);
    // The work may always give up what it has held, or a bad generation could not be undone.
    if (outside || !desired) return outside;
    const executor = forHooks ? ofHooks : ofObjects;
    if (executor) return teamRefusal(executor);
    const isBare = isBareNamespace(desired, (forHooks ? newest : enforced)?.spec);
    const held = !isBare && isHeldOutside(context, head.team, work.name, address);
    return held ? teamRefusal(`a work outside team ${head.team} holds this object`) : undefined;
  };
}
