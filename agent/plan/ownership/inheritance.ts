import type { InventoryEntry } from "../../../proto/gen/spokework/v1/agent_state_pb.js";
import { hookOf } from "../../../shared/work/hooks.js";
import type { Address } from "../../kube/address.js";
import { isTask } from "../../kube/kinds.js";
import { type LiveObject, wholeObject } from "../../live/live-object.js";

// A work that lists another work's object owns it too, unless that work had orphaned it first. The revisions of
// the two writes decide that, as they can reach the agent in either order, and before the orphan is released.

type Inheritance = Pick<InventoryEntry, "owned" | "inheritedAt">;

/** What a work whose spec write has this revision gets from the entries of the object's owners, if anything. */
export function inheritanceFrom(
  owners: readonly InventoryEntry[],
  revision: bigint | undefined,
  address: Address,
  live: LiveObject,
): Inheritance | undefined {
  if (owners.length === 0) return undefined;
  // A hook's next run replaces the Job of the last one, and could not start if that stayed.
  if (isTask(address) && hookOf(wholeObject(live))) return { owned: true, inheritedAt: undefined };
  const passesOn = ({ orphaning }: InventoryEntry): boolean =>
    !orphaning || (revision !== undefined && revision <= orphaning.revision);
  return owners.some(passesOn) ? { owned: true, inheritedAt: revision } : undefined;
}

/** Whether the entry inherited an object that had by then been orphaned, by a write that has only now arrived. */
export function inheritedTooLate({ inheritedAt }: InventoryEntry, orphanedAt: bigint): boolean {
  return inheritedAt !== undefined && inheritedAt > orphanedAt;
}
