import { create } from "@bufbuild/protobuf";
import {
  type InventoryEntry,
  InventoryEntrySchema,
  type WorkState,
} from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { Stamp } from "../../proto/gen/spokework/v1/head_pb.js";
import type { AppliedOnce, RememberedObject } from "../../proto/gen/spokework/v1/report_pb.js";
import { findCondition } from "../../shared/work/condition.js";
import { objectKey } from "../kube/address.js";
import { orphanedWithAll, withKept } from "../model/missed-generations.js";
import { newNonce } from "../state/inventory.js";

// After a restore there are two copies of a work's state. The restored copy matches the objects on the cluster.
// The later copy, from the agent's memory or from the hub, has what the agent did after the snapshot.

export type Entries = ReadonlyMap<string, InventoryEntry>;

/** The inventory entries for the objects that the hub remembers of a work. */
export function inventoryOf(objects: readonly RememberedObject[]): Map<string, InventoryEntry> {
  return new Map(
    objects.flatMap(({ $typeName: _type, manifestDigest, ...remembered }) => {
      if (!remembered.resourceMeta) return [];
      const lastApply = manifestDigest ? { manifestDigest } : undefined;
      const entry = create(InventoryEntrySchema, { ...remembered, nonce: newNonce(), lastApply });
      return [[objectKey(remembered.resourceMeta), entry]];
    }),
  );
}

function mergeEntry(
  restored: InventoryEntry | undefined,
  later: InventoryEntry,
  relisted: boolean,
): InventoryEntry {
  const sameObject = restored?.uid === later.uid;
  const orphanedSince = (relisted || restored?.orphaning !== undefined) && !(sameObject && later.owned);
  // The work has since given up its right to delete the restored object.
  const disowned = orphanedSince || (sameObject && !later.owned && !later.uidChanged);
  const owned = restored?.owned === true && !disowned;
  // A changed UID may be the restored object's, seen before the restore was noticed. Its nonce can still prove it.
  const laterUid = restored && later.uidChanged ? "" : later.uid;
  return {
    ...later,
    uid: restored?.uid || laterUid,
    owned,
    uidChanged: restored?.uidChanged === true && !orphanedSince,
    otherUid: later.owned && !(owned && sameObject) ? later.uid : "",
    nonce: restored && !orphanedSince ? restored.nonce : later.nonce,
    orphanedNonce: restored && orphanedSince ? restored.nonce : restored?.orphanedNonce,
    manager: restored?.manager ?? later.manager,
    lastApply: restored?.lastApply,
  };
}

/** An object that was orphaned after the snapshot must not be pruned now that its entry is back. */
function orphaned(entry: InventoryEntry): InventoryEntry {
  return withKept(entry, orphanedWithAll);
}

/**
 * The keys that the work released and then listed again after the restored spec write. Listing an object again
 * does not make it the work's own, and the later entry may by now be about another object of that name.
 */
export function relistedSince(relisted: WorkState["relisted"], restored: Stamp | undefined): Set<string> {
  const since = restored?.revision ?? 0n;
  return new Set(Object.keys(relisted).filter((key) => (relisted[key] ?? 0n) > since));
}

/** `released` has the keys of the objects that any work has given up without deleting them. */
export function mergeInventories(
  restored: Entries,
  later: Entries,
  released: ReadonlySet<string>,
  relisted: ReadonlySet<string>,
): Entries {
  const merged = new Map<string, InventoryEntry>();
  for (const [key, entry] of restored) {
    const kept = released.has(key) || relisted.has(key);
    // A paused object keeps its entry. The later copy has none, so any pause must have ended.
    if (!later.has(key)) merged.set(key, { ...(kept ? orphaned(entry) : entry), paused: false });
  }
  for (const [key, entry] of later) merged.set(key, mergeEntry(restored.get(key), entry, relisted.has(key)));
  return merged;
}

/** Merges two copies of the same generation, of which either may be the later. Returns the entries that change. */
export function completeInventory(ours: Entries, theirs: Entries, released: ReadonlySet<string>): Entries {
  const changed = new Map<string, InventoryEntry>();
  for (const [key, entry] of ours) {
    const their = theirs.get(key);
    if (their?.owned && their.uid !== entry.uid) changed.set(key, { ...entry, otherUid: their.uid });
    else if (!their && released.has(key)) changed.set(key, orphaned(entry));
  }
  return changed;
}

/** From least to most: no record, an intent, a run, and a run with its outcome. */
function certainty(record: AppliedOnce | undefined): number {
  if (!record) return 0;
  if (record.unconfirmed) return 1;
  const ready = findCondition(record.outcome, "Ready");
  return ready?.status === "True" || ready?.reason === "Failed" ? 3 : 2;
}

/** Those of their apply-once records that say more about a run than ours do. */
export function moreCertainRecords(
  theirs: readonly AppliedOnce[],
  ours: ReadonlyMap<string, AppliedOnce>,
): AppliedOnce[] {
  return theirs.filter((record) => certainty(record) > certainty(ours.get(record.digest)));
}
