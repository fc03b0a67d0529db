import { create } from "@bufbuild/protobuf";
import { WorkStateSchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { SyncRequest, WorkHead } from "../../proto/gen/spokework/v1/head_pb.js";
import type { Operation, WorkMemory } from "../../proto/gen/spokework/v1/report_pb.js";
import { sameStamp, supersedes } from "../../shared/work/stamp.js";
import type { Context } from "../controller/context.js";
import { wakeDependencies } from "../controller/dependencies.js";
import type { DeliveredWork } from "../link/local-cluster.js";
import { possibleKeys, readGeneration } from "../model/generation.js";
import { signatureInvalid } from "../model/trust.js";
import { adoptRestored } from "../plan/ownership/uid-changed.js";
import { unknownCluster } from "../restore/cluster-uids.js";
import { inventoryOf } from "../restore/merge.js";
import type { SpecWrite } from "../state/desired.js";
import type { Work } from "../state/work.js";
import { tooOldFor } from "./agent-too-old.js";
import {
  needsNoSignature,
  needsSignature,
  noteSigned,
  signatureFaultOf,
  syncFault,
  tombstoneFault,
} from "./signatures.js";
import { takeTransition } from "./transitions.js";

/** Starts a work that the agent does not hold: a new one, one that is back after its deletion, or one whose state was lost. */
function addWork({ works, ledger }: Context, head: WorkHead, memory: WorkMemory | undefined): Work {
  const { name } = head;
  const gone = ledger.gone.get(name);
  const createdAt = (head.createdAt?.seconds ?? 0n) * 1000n;
  const predatesLedger = ledger.lostAt > 0n && createdAt < ledger.lostAt;
  const historyLost = memory !== undefined || (!gone && (ledger.onceWorks.has(name) || predatesLedger));
  // The sync request may have been carried out before the state was lost.
  const doneSync = historyLost ? head.sync : undefined;
  // The write that the hub's memory describes is no new generation, and starts no operation.
  const repeated = !head.tombstone && sameStamp(memory?.specStamp, head.specStamp);
  const resumed = (operation: Operation | undefined): Operation | undefined =>
    operation && { ...operation, uncertain: true };
  const state = create(WorkStateSchema, {
    head: { name, pauseStamp: gone?.pauseStamp, digest: repeated ? head.digest : "" },
    operation: resumed(memory?.operation),
    deletion: resumed(memory?.deletion),
    syncStamp: doneSync ? doneSync.stamp : (memory?.syncStamp ?? gone?.syncStamp),
    syncId: doneSync?.id,
    lastSignedAt: gone?.lastSignedAt,
    inventory: [...inventoryOf(memory?.objects ?? []).values()],
    released: [...(gone?.released ?? []), ...(memory?.released ?? [])],
    relisted: { ...gone?.relisted, ...memory?.relisted },
    appliedOnce: memory?.appliedOnce,
    rerunStamp: memory?.rerunStamp,
    clusterUids: memory?.clusterUids.length ? memory.clusterUids : [unknownCluster],
    historyLost,
  });
  return works.add(name, state);
}

/** The hub sends a transition once, so that of a refused apply also counts for what the next write leaves out. */
function takeRefusedTransitions({ works }: Context, work: Work, next: SpecWrite): void {
  const refused = work.desired.refusedSpec?.write;
  if (!refused || refused === next || refused.head.tombstone) return;
  const own = refused.transitions.filter(({ stamp }) => sameStamp(stamp, refused.head.specStamp));
  const bundle = next.head.tombstone ? undefined : (next.bundle ?? work.desired.newest?.bundle);
  const listed = new Set(own.length > 0 && bundle ? possibleKeys(bundle) : []);
  for (const transition of own)
    takeTransition(works, work, transition, { team: next.head.team, except: listed });
}

/** Accepts or refuses an apply, a rollback or a delete that is newer than the one held. */
export function takeSpec(context: Context, work: Work, write: SpecWrite): void {
  const { desired, inventory, observed } = work;
  const { head } = write;
  const { tombstone } = head;
  const held = desired.head.digest === head.digest ? desired.newest : undefined;
  const generation = held ?? readGeneration(head, write.bundle, context.log);
  const unreadable = !generation && !tombstone;
  const tooOld = unreadable ? tooOldFor(write) : undefined;
  if (unreadable && !tooOld) return;

  const applyFault =
    generation && signatureFaultOf(context, work, { action: "apply", digest: head.digest }, head.signature);
  const deleteFault =
    tombstone && !needsNoSignature(work, tombstone) ? tombstoneFault(context, work, tombstone) : undefined;
  const fault = tombstone ? deleteFault : applyFault;
  const error = fault ? signatureInvalid(fault, head, generation?.spec.source?.revision) : tooOld;

  takeRefusedTransitions(context, work, write);
  // A refused write orphans nothing, but the missed ones before it may have been sound.
  for (const transition of write.transitions)
    if (!error || !sameStamp(transition.stamp, head.specStamp))
      takeTransition(context.works, work, transition, { team: head.team });
  if (error) {
    desired.refuse(write, error);
    return;
  }

  // A delete goes by the last content that was accepted.
  wakeDependencies(context, work);
  desired.accept(head, applyFault ? undefined : generation, {
    hasObjects: inventory.hasWritten(),
    stateLost: !desired.head.specStamp && inventory.once.historyLost,
  });
  inventory.once.forgetHooksBut(Object.values(desired.operations).flatMap((each) => each?.id ?? []));
  noteSigned(context, work, desired.head.signature);
  // A tombstone may be accepted without a valid signature, whose time must then count for nothing.
  if (tombstone && !tombstoneFault(context, work, tombstone)) noteSigned(context, work, tombstone.signature);
  if (desired.spec?.adopt && !tombstone && !desired.waits) adoptRestored(inventory);
  observed.expire();
  observed.startIndexing();
  if (context.ledger.gone.delete(work.name)) context.ledger.saver.touch();
}

function takeSync(context: Context, work: Work, head: WorkHead, sync: SyncRequest): void {
  const { desired } = work;
  const fault = needsSignature(sync) ? syncFault(context, work, sync) : undefined;
  if (fault) {
    desired.refuseSync(sync, signatureInvalid(fault, head, desired.spec?.source?.revision));
    return;
  }
  desired.acceptSync(sync, head.specStamp);
  if (needsSignature(sync)) noteSigned(context, work, sync.signature);
}

/** Takes whatever a delivery has that is newer than what the agent holds: its pause, its spec and its sync request. */
export function receiveWork(context: Context, delivered: DeliveredWork, hubEpoch: bigint): void {
  const { head, bundle, hubVersion } = delivered;
  let work = context.works.get(head.name);
  const gone = context.ledger.gone.get(head.name);
  // After a restore, the hub may remember a later life of a work that the ledger has as gone.
  const memory =
    !gone || supersedes(delivered.memory?.specStamp, gone.specStamp, hubEpoch) ? delivered.memory : undefined;
  const known = (work?.desired.newestHead ?? memory ?? gone)?.specStamp;
  const transitions = delivered.transitions.filter(({ stamp }) => supersedes(stamp, known, hubEpoch));
  if (!work) {
    if (!supersedes(head.specStamp, gone?.specStamp, hubEpoch)) return;
    if (!bundle && !head.tombstone) return;
    work = addWork(context, head, memory);
  }
  const { desired } = work;
  if (supersedes(head.pauseStamp, desired.head.pauseStamp, hubEpoch)) desired.acceptPause(head);
  const bringsLostBundle = !desired.newest && bundle && sameStamp(head.specStamp, desired.head.specStamp);
  if (bringsLostBundle || supersedes(head.specStamp, desired.newestHead.specStamp, hubEpoch))
    takeSpec(context, work, { head, bundle, transitions, hubVersion });
  if (head.sync && supersedes(head.sync.stamp, desired.newestSyncStamp, hubEpoch))
    takeSync(context, work, head, head.sync);
  context.enqueue(head.name);
}
