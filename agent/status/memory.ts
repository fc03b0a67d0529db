import type { InventoryEntry } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { RememberedObject, WorkMemory } from "../../proto/gen/spokework/v1/report_pb.js";
import type { Work } from "../state/work.js";

function remembered(entry: InventoryEntry): RememberedObject | [] {
  const { resourceMeta, uid } = entry;
  if (!uid || !resourceMeta) return [];
  return {
    $typeName: "spokework.v1.RememberedObject",
    // The ordinal changes with the order of the file, and is not worth a write of the state.
    resourceMeta: { ...resourceMeta, ordinal: 0 },
    uid,
    owned: entry.owned,
    keepOnPrune: entry.keepOnPrune,
    keepOnDelete: entry.keepOnDelete,
    manager: entry.manager,
    paused: entry.paused,
    wave: entry.wave,
    orphaning: entry.orphaning,
    uidChanged: entry.uidChanged,
    manifestDigest: entry.lastApply?.manifestDigest ?? "",
  };
}

/** The copy of a work's inventory that each report takes to the hub, in case the agent's own is lost or restored. */
export function memoryOf({ desired, inventory }: Work): WorkMemory {
  const { records, rerunStamp, clusterUids } = inventory.once;
  return {
    $typeName: "spokework.v1.WorkMemory",
    specStamp: desired.head.specStamp,
    syncStamp: desired.syncStamp,
    rerunStamp,
    objects: [...inventory.entries.values()].flatMap(remembered),
    appliedOnce: [...records.values()],
    released: [...inventory.released],
    relisted: { ...inventory.relisted },
    clusterUids: records.size > 0 || desired.operations.operation ? clusterUids : [],
    ...desired.operations,
  };
}
