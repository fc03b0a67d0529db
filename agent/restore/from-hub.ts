import { create } from "@bufbuild/protobuf";
import type { RecallResponse } from "../../proto/gen/spokework/v1/agent_pb.js";
import type { ClusterPolicy, Stamp, WorkHead } from "../../proto/gen/spokework/v1/head_pb.js";
import { WorkMemorySchema } from "../../proto/gen/spokework/v1/report_pb.js";
import { sameStamp, stampTime, supersedes } from "../../shared/work/stamp.js";
import type { Context } from "../controller/context.js";
import { isAt } from "../model/operation.js";
import { asUncertain, isCompletion, isOtherCluster } from "../state/once-records.js";
import type { Work } from "../state/work.js";
import {
  completeInventory,
  inventoryOf,
  mergeInventories,
  moreCertainRecords,
  relistedSince,
} from "./merge.js";

/** The keys of the objects that any work on this cluster has given up without deleting them. */
export function releasedKeys({ works, ledger }: Context): Set<string> {
  const inventories = [...works.values()].map(({ inventory }) => inventory);
  return new Set([...inventories, ...ledger.gone.values()].flatMap(({ released }) => [...released]));
}

/** Merges the hub's memory into a work. Returns whether it shows that the agent's state is a restored copy. */
export function mergeHubMemory(
  { clusterUids }: Context,
  { desired, inventory }: Work,
  recalled: RecallResponse,
  released: ReadonlySet<string>,
  epoch: bigint,
): boolean {
  const memory = recalled.memory ?? create(WorkMemorySchema);
  const ourStamp = desired.head.specStamp;
  // A refused write is reported under its own stamp, but has changed nothing.
  const specStamp = memory.specStamp ?? recalled.specStamp;
  if (supersedes(ourStamp, specStamp, epoch)) return false;
  const hubIsAhead = !sameStamp(specStamp, ourStamp);
  const later = inventoryOf(memory.objects);
  const entries = hubIsAhead
    ? mergeInventories(inventory.entries, later, released, relistedSince(memory.relisted, ourStamp))
    : completeInventory(inventory.entries, later, new Set(memory.released));
  inventory.recover(entries, memory);
  const remembered = desired.head.tombstone ? memory.deletion : memory.operation;
  const { operation } = desired;
  if (hubIsAhead) desired.recallOperation(memory.operation);
  // The hub's records may be those of the type of operation that the agent settled on after the copy was made.
  else if (
    remembered &&
    remembered.id === operation?.id &&
    isAt(operation, "new") &&
    !isAt(remembered, "new")
  )
    desired.advance(remembered);

  const { once } = inventory;
  // If the hub has not heard of our last rerun, its records are the ones that the rerun has dropped.
  const records = supersedes(once.rerunStamp, memory.rerunStamp, epoch) ? [] : memory.appliedOnce;
  const foreign = isOtherCluster(memory.clusterUids, clusterUids);
  const learned = moreCertainRecords(foreign ? records.map(asUncertain) : records, once.records);
  // A missing run proves a restore, as its intent is stored first. A completion may be reported before it is stored.
  const missedRun = learned.some((record) => !once.records.has(record.digest) && !isCompletion(record));
  for (const record of learned) once.set(record);
  if (supersedes(memory.rerunStamp, once.rerunStamp, epoch)) once.finishRerun(memory.rerunStamp);
  const missedSync = desired.recoverSync(memory.syncStamp, recalled.syncId, epoch);
  desired.startOver();
  return (
    hubIsAhead || missedRun || missedSync || supersedes(recalled.pauseStamp, desired.head.pauseStamp, epoch)
  );
}

function pausedBefore({ pause, pauseStamp }: WorkHead | ClusterPolicy, stamp: Stamp | undefined): boolean {
  return pause !== undefined && stampTime(pauseStamp) < stampTime(stamp);
}

/**
 * The agent from before the restore may have run something after its last report. If it can have received the
 * current spec write, an apply-once object without a record is therefore uncertain, and a rerun is not repeated.
 */
export function assumeUnreportedRuns(
  { ledger }: Context,
  { desired, inventory, observed }: Work,
  formerEndedAt: number,
): void {
  const { specStamp, sync } = desired.head;
  const wasPaused = [desired.head, ledger.policy].some((gate) => gate && pausedBefore(gate, specStamp));
  if (wasPaused || stampTime(specStamp) > formerEndedAt) return;
  inventory.once.loseHistory();
  if (desired.operation && !observed.reinstalled) desired.advance({ ...desired.operation, uncertain: true });
  if (sync?.rerun && stampTime(sync.stamp) <= formerEndedAt) inventory.once.finishRerun(sync.stamp);
  desired.startOver();
}
