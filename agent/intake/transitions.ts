import { create } from "@bufbuild/protobuf";
import type { Transition } from "../../proto/gen/spokework/v1/agent_pb.js";
import { InventoryEntrySchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { ResourceMeta } from "../../proto/gen/spokework/v1/status_pb.js";
import { mayInherit } from "../../shared/work/team-limits.js";
import { managerName } from "../model/desired-object.js";
import { type Kept, keptBy, orphanedWithAll } from "../model/missed-generations.js";
import { inheritedTooLate } from "../plan/ownership/inheritance.js";
import { newNonce } from "../state/inventory.js";
import type { Work } from "../state/work.js";
import type { Works } from "../state/works.js";

function disownLateHeirs(works: Works, key: string, orphanedAt: bigint): void {
  for (const { inventory } of works.holding(key)) {
    const entry = inventory.entries.get(key);
    if (entry && inheritedTooLate(entry, orphanedAt)) inventory.disown(key, entry);
  }
}

/** Notes in the inventory which objects a write has orphaned or paused, whichever generation is enforced next. */
export function takeTransition(
  works: Works,
  { name, inventory }: Work,
  transition: Transition,
  { team = "", except }: { team?: string; except?: ReadonlySet<string> } = {},
): void {
  const findHeld = (key: string): ResourceMeta | undefined =>
    works
      .holding(key)
      .find((holder) => holder.name === name || mayInherit(team, holder.desired.head.team))
      ?.inventory.entries.get(key)?.resourceMeta;
  const all = transition.orphansAll ? [...inventory.entries.keys()] : [];
  const kept = new Map<string, Kept>([
    ...all.map((key) => [key, orphanedWithAll] as const),
    ...keptBy(transition, findHeld, inventory.entries),
  ]);
  const revision = transition.stamp?.revision ?? 0n;
  for (const [key, why] of kept) {
    if (except?.has(key)) continue;
    // A missed generation may have taken the object over from another work, which must not prune it now.
    const entry =
      inventory.entries.get(key) ??
      create(InventoryEntrySchema, {
        resourceMeta: findHeld(key),
        nonce: newNonce(),
        manager: managerName(name),
      });
    inventory.keep(key, entry, { ...why, revision });
    if (why.orphaned) disownLateHeirs(works, key, revision);
  }
}
