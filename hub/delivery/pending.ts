import type { ClusterFacts } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { Stamp } from "../../proto/gen/spokework/v1/head_pb.js";
import type { Held } from "../../shared/delivery/digests.js";
import { findCondition } from "../../shared/work/condition.js";
import { sameStamp, supersedes } from "../../shared/work/stamp.js";
import type { WorkEntry } from "../index/entries.js";
import { intern, internAlike, internStamp } from "../index/interning.js";
import { hasAdopted, isGone, isWithheld } from "../index/work-state.js";

/** What must be sent of a work: only its pause or resume, its head, or its head with the bundle. */
export type Pending = "nothing" | "pause" | "head" | "bundle";

/**
 * Whether a WorkSet's work would overwrite one that was applied directly, which a hub that has lost writes
 * may not know of.
 */
function isTaken(work: WorkEntry, held: Held | undefined, epoch: bigint): boolean {
  const { desired, reported } = work;
  if (!desired?.workSet || !held?.handMade || hasAdopted(work, held.specStamp)) return false;
  return !reported?.gone || supersedes(held.specStamp, reported.specStamp, epoch);
}

/** What an agent must be sent to hold the hub's writes to a work. */
export function pendingFor(
  work: WorkEntry,
  held: Held | undefined,
  epoch: bigint,
  facts?: ClusterFacts,
): Pending {
  const { desired, reported } = work;
  if (!desired || (isGone(work, epoch) && (!held || held.gone))) return "nothing";
  if (isTaken(work, held, epoch)) return "nothing";
  const newPause = supersedes(desired.pauseStamp, held?.pauseStamp, epoch);
  if (supersedes(desired.specStamp, held?.specStamp, epoch) && !isWithheld(work, facts)) {
    // Resend the bundle unless the agent has confirmed it: it may have rejected the signature.
    const refused = reported?.errorTypes.some(
      (type) => type === "SignatureInvalid" || type === "AgentTooOld",
    );
    // An agent that is deleting the work may drop the bundle before the head that cancels the deletion
    // arrives.
    const going =
      !desired.deleting &&
      (reported?.gone || findCondition(reported?.conditions, "Ready")?.reason === "Deleting");
    const confirmed = sameStamp(reported?.specStamp, held?.specStamp) && !refused && !going;
    return !desired.digest || (held?.digest === desired.digest && confirmed) ? "head" : "bundle";
  }
  if (!held || held.gone) return "nothing";
  const newSync =
    sameStamp(desired.specStamp, held.specStamp) && supersedes(desired.syncStamp, held.syncStamp, epoch);
  if (newSync) return held.digest === desired.digest ? "head" : "bundle";
  return newPause ? "pause" : "nothing";
}

/** An equal entry that other sessions can share, as most agents hold the same. */
export function sharedHeld({ name, specStamp, pauseStamp, syncStamp, digest, gone, handMade }: Held): Held {
  return internAlike(`held ${name}`, {
    name: intern(name),
    specStamp: internStamp(specStamp),
    pauseStamp: internStamp(pauseStamp),
    syncStamp,
    digest: intern(digest),
    gone,
    handMade,
  });
}

/** What the agent holds once it has received that delivery. */
export function heldAfter(
  { name, desired }: WorkEntry,
  held: Held | undefined,
  sent: Pending,
  epoch: bigint,
): Held {
  const newer = (register: "specStamp" | "pauseStamp" | "syncStamp"): Stamp | undefined =>
    supersedes(desired?.[register], held?.[register], epoch) ? desired?.[register] : held?.[register];
  if (sent === "pause" && held) return { ...held, pauseStamp: newer("pauseStamp") };
  return {
    name,
    specStamp: newer("specStamp"),
    pauseStamp: newer("pauseStamp"),
    syncStamp: newer("syncStamp"),
    digest: desired?.digest || (held?.digest ?? ""),
    gone: false,
    // The hub knows the work from here on, so its own records keep WorkSets off it.
    handMade: false,
  };
}
