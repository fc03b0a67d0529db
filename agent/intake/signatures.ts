import type { Signature, SyncRequest, Tombstone } from "../../proto/gen/spokework/v1/head_pb.js";
import type { Intent } from "../../shared/work/signature.js";
import type { Context } from "../controller/context.js";
import { distrust } from "../model/trust.js";
import type { Work } from "../state/work.js";

// Which writes need a signature. Each `…Fault` says why the cluster refuses the write, if it does.

export function signatureFaultOf(
  { trust, ledger }: Context,
  { name, desired }: Work,
  intent: Intent,
  signature: Signature | undefined,
): string | undefined {
  return distrust(trust, {
    work: name,
    intent,
    signature,
    hubLabels: ledger.policy?.labels ?? {},
    lastSignedAt: desired.lastSignedAt,
    fromWorkSet: desired.head.signature?.clusterSelector !== undefined,
  });
}

export function tombstoneFault(
  context: Context,
  work: Work,
  { orphan, skipHooks, signature }: Tombstone,
): string | undefined {
  return signatureFaultOf(context, work, { action: "delete", orphan, skipHooks }, signature);
}

export function needsNoSignature({ desired, inventory }: Work, tombstone: Tombstone): boolean {
  const { specStamp, tombstone: accepted } = desired.head;
  const expired = tombstone.expired && !tombstone.orphan && !tombstone.skipHooks && desired.expirable;
  const holdsNothing = !specStamp && inventory.entries.size === 0;
  // The same delete comes again with a bundle that was lost.
  const repeated =
    accepted?.orphan === tombstone.orphan &&
    accepted.skipHooks === tombstone.skipHooks &&
    accepted.signature?.signedAt === tombstone.signature?.signedAt;
  return expired || holdsNothing || repeated;
}

/** A plain sync only does what the accepted generation allows. */
export function needsSignature({ forceConflicts, rerun, skipHooks }: SyncRequest): boolean {
  return forceConflicts || rerun || skipHooks;
}

export function syncFault(context: Context, work: Work, sync: SyncRequest): string | undefined {
  const { forceConflicts, rerun, skipHooks, signature } = sync;
  const intent = {
    action: "sync",
    digest: work.desired.head.digest,
    forceConflicts,
    rerun,
    skipHooks,
  } as const;
  return signatureFaultOf(context, work, intent, signature);
}

/** Notes the time of a signature that has passed its check. Without trusted keys, nothing was checked. */
export function noteSigned({ trust }: Context, { desired }: Work, signature: Signature | undefined): void {
  if (trust.keys.length > 0 && signature) desired.noteSignedAt(signature.signedAt);
}
