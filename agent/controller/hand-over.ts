import { orphanedWithAll } from "../model/missed-generations.js";
import { claims } from "../model/resolve.js";
import { inheritanceFrom } from "../plan/ownership/inheritance.js";
import { isOwned } from "../plan/ownership/owner.js";
import type { ReleaseStep } from "../plan/steps.js";
import type { Work } from "../state/work.js";
import type { Works } from "../state/works.js";

/** Before a work releases an object, the works that share it store the right to delete it, or the duty to keep it. */
export async function handOver(
  works: Works,
  work: Work,
  { item, live, orphaned }: ReleaseStep,
): Promise<void> {
  const { key, address } = item;
  const owned = isOwned(item, live);
  if (!owned && !orphaned) return;
  for (const heir of works.holding(key)) {
    const theirs = heir.inventory.entries.get(key);
    if (heir === work || !theirs) continue;
    const lastApply = theirs.uid === live.uid ? theirs.lastApply : undefined;
    // Not the planned entry: a write may have orphaned the object while the heir before was stored.
    const ours = owned && work.inventory.entries.get(key);
    const inherited = ours && inheritanceFrom([ours], heir.desired.head.specStamp?.revision, address, live);
    // A work that has dropped the object too may have done so first, and then this one decides.
    if (orphaned && (heir.desired.head.tombstone || !claims(heir.observed.resolved, key)))
      heir.inventory.keep(key, theirs, orphanedWithAll);
    else if (inherited && !(theirs.owned && theirs.uid === live.uid))
      heir.inventory.set(key, { ...theirs, uid: live.uid, ...inherited, lastApply });
    await heir.saver.flush();
  }
}
