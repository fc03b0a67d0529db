import type { WorkSetRevision } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { matchesSelector } from "../../../shared/work/selector.js";
import { type ClusterEntry, clusterRevisionOf, labelsOf } from "../../index/entries.js";
import { isNameTaken, lostWriteTime } from "../../index/work-state.js";
import { isOutdated } from "../generations/cluster-inputs.js";
import { revisionAt, rolloutOf } from "../generations/history.js";
import type { Snapshot } from "../generations/snapshot.js";
import { admits } from "../rollout/decide.js";
import {
  isPausePending,
  type Observation,
  obstacleTo,
  placementOf,
  type RenderFault,
} from "../status/cluster-progress.js";

/** The next write to one cluster's work. `release` lets the hub forget a work that its TTL removed. */
export type Action =
  { kind: "apply"; revision: WorkSetRevision } | { kind: "team" | "pause" | "delete" | "release" };

export interface Target {
  cluster: ClusterEntry;
  observed: Observation;
  faults: readonly RenderFault[];
  /** A function, because it decodes the work's record, which only a removal needs. */
  workUid(): string | undefined;
}

/** Whether `--allow-removal` was given for this very work. A selector that no longer matches is not enough. */
function mayRemove({ record, epoch }: Snapshot, { cluster, workUid }: Target): boolean {
  const byLabels = cluster.record?.policy?.specStamp?.epoch === epoch ? cluster.record.removableWorks : [];
  if (record.removableWorks.length + byLabels.length === 0) return false;
  const uid = workUid() ?? "";
  return record.removableWorks.includes(uid) || byLabels.includes(uid);
}

/** A change of team is one of access, so it waits for no pause and no stage. It must bring back no lost write. */
function isInFormerTeam({ record, epoch }: Snapshot, { work }: Observation): boolean {
  if (!work?.desired || work.desired.team === record.team) return false;
  return (
    record.epoch === epoch && work.desired.specStamp?.epoch === epoch && lostWriteTime(work, epoch) === 0
  );
}

export function nextAction(snapshot: Snapshot, target: Target): Action | undefined {
  const { record, epoch } = snapshot;
  const { cluster, observed } = target;
  const desired = cluster.works.get(record.name)?.desired;
  const last = desired?.placement;
  // Another replica wrote the work from newer records than this one has.
  if (last && (last.sequence > record.sequence || last.clusterRevision > clusterRevisionOf(cluster)))
    return undefined;
  const revived = revivedRevision(snapshot, target);
  if (revived) return { kind: "apply", revision: revived };
  if (isInFormerTeam(snapshot, observed)) return { kind: "team" };
  if (isPausePending(snapshot, observed)) return { kind: "pause" };
  if (record.pause || record.epoch !== epoch) return undefined;

  if (record.tombstone) {
    if (observed.work)
      return desired?.deleting && last?.sequence === record.sequence ? undefined : { kind: "delete" };
    return desired?.expired && placementOf(snapshot, cluster) ? { kind: "release" } : undefined;
  }
  if (!observed.selected)
    return observed.work && !desired?.deleting && mayRemove(snapshot, target)
      ? { kind: "delete" }
      : undefined;
  const revision = observed.finished ? undefined : dueRevision(snapshot, target);
  return revision && !obstacleTo(snapshot, cluster, revision, target.faults)
    ? { kind: "apply", revision }
    : undefined;
}

/**
 * Whether the deletion cannot have started on the cluster. If it may have, the old generation must not be
 * sent again.
 */
function hasNotBegunRemoval({ progress, work }: Observation): boolean {
  if (["Offline", "Silent", "Paused"].includes(progress) || work?.desired?.paused) return true;
  return !work?.cluster.presence?.replica || work.reported?.problem?.reason === "BlockedBySyncWindow";
}

/**
 * The revision that cancels a removal that the user has undone. It does not wait for a slot or a resume,
 * because the cluster would carry out the removal meanwhile.
 */
function revivedRevision(
  snapshot: Snapshot,
  { cluster, observed, faults }: Target,
): WorkSetRevision | undefined {
  const { record, newest, plan, epoch } = snapshot;
  const desired = observed.work?.desired;
  if (!desired?.deleting || desired.expired || !observed.selected) return undefined;
  if (record.tombstone || record.epoch !== epoch || !hasNotBegunRemoval(observed)) return undefined;
  const admitted = !record.pause && admits(plan, rolloutOf(record), observed);
  const held = placementOf(snapshot, cluster)?.generation;
  // Where the hub does not know what the cluster has, any generation but the newest could take it back.
  const earlier = held ? [revisionAt(record, held), revisionAt(record, record.stableGeneration)] : [];
  return [admitted ? newest : undefined, ...earlier, newest].find(
    (revision) => revision && !obstacleTo(snapshot, cluster, revision, faults),
  );
}

function dueRevision(snapshot: Snapshot, { cluster, observed }: Target): WorkSetRevision | undefined {
  const { record, newest, plan, epoch } = snapshot;
  const rollout = rolloutOf(record);
  if (!observed.current && admits(plan, rollout, observed)) return newest;

  const desired = cluster.works.get(record.name)?.desired;
  const placement = placementOf(snapshot, cluster);
  if (observed.work && !desired?.deleting) {
    const held =
      placement && desired?.specStamp?.epoch === epoch ? revisionAt(record, placement.generation) : undefined;
    if (!placement || !held) return undefined;
    // Writing the WorkSet's labels renders again, which would bring in a change that has not been admitted.
    return placement.sequence < record.metadataSequence && !isOutdated(placement, held, cluster)
      ? held
      : undefined;
  }
  // Until the rollout reaches it, a cluster without the work gets the stable generation.
  const unreached = rollout.phase === "Halted" || observed.stage > rollout.stage;
  const stable =
    unreached && !(desired?.expired && placement) ? revisionAt(record, record.stableGeneration) : undefined;
  // A directly applied work runs there, and is taken over only when the cluster is admitted.
  if (isNameTaken(cluster, record.name, epoch)) return undefined;
  return stable && matchesSelector(stable.clusterSelector, labelsOf(cluster)) ? stable : undefined;
}
