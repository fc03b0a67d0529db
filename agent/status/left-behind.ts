import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import { nameSome } from "../../shared/base/name-some.js";
import { condition } from "../../shared/work/condition.js";
import { type Address, describeObject, objectKey } from "../kube/address.js";
import type { Decision } from "../plan/decision.js";
import { hasChangedUid, uidChangedCause } from "../plan/ownership/uid-changed.js";
import type { Inventory, LeftBehindReason } from "../state/inventory.js";

// How the status names the objects that stay although the work was to delete them.

const mostNamed = 20;
const causes: Record<LeftBehindReason, string> = {
  UidChanged: uidChangedCause,
  NeededByAgent: "the agent needs it to run",
  OutsideTeam: "it is outside the limits of the work's team",
};

function nameObjects(addresses: readonly Address[]): string {
  return nameSome(addresses.map(describeObject), mostNamed);
}

function leftBehindFor({ leftBehind }: Readonly<Inventory>, reason: LeftBehindReason): Address[] {
  return leftBehind.flatMap((each) => (each.reason === reason ? each.address : []));
}

const notes: [LeftBehindReason, string][] = [
  ["NeededByAgent", "the agent needs them to run"],
  ["OutsideTeam", "they are outside the team's limits"],
];

/** Has a work's Applied condition name the dropped objects that were left in place. */
export function withLeftInPlace(applied: Condition, inventory: Readonly<Inventory>): Condition {
  if (applied.status !== "True" || inventory.leftBehind.length === 0) return applied;
  const added = notes.flatMap(([reason, why]) => {
    const left = leftBehindFor(inventory, reason).filter((each) => !inventory.entries.has(objectKey(each)));
    return left.length > 0 ? `left in place, as ${why}: ${nameObjects(left)}` : [];
  });
  return { ...applied, message: [applied.message, ...added].filter(Boolean).join("; ") };
}

/** For the report of a finished deletion. */
export function leftBehindConditions(inventory: Readonly<Inventory>): Condition[] {
  return [...new Set(inventory.leftBehind.map(({ reason }) => reason))].map((reason) => {
    const message = `${nameObjects(leftBehindFor(inventory, reason))}: ${causes[reason]}`;
    return condition(`LeftBehind${reason}`, "True", reason, message);
  });
}

/** Present only while the work has objects that it cannot prove to be its own. */
export function ownedCondition(decisions: readonly Decision[]): Condition[] {
  const unproved = decisions.filter(({ item }) => hasChangedUid(item));
  if (unproved.length === 0) return [];
  const named = nameObjects(unproved.map(({ item }) => item.address));
  const remedy = 'to take it back, run "spokework apply" for the work with --adopt';
  return [condition("Owned", "False", "UidChanged", `${named}: ${uidChangedCause}; ${remedy}`)];
}
