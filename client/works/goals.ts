import type { SyncRequest } from "../../proto/gen/spokework/v1/head_pb.js";
import type { Work } from "../../proto/gen/spokework/v1/work_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { findCondition, isTrue } from "../../shared/work/condition.js";
import { errorType, isFinal } from "../../shared/work/resource-error.js";
import { type Failure, failuresOf, SupersededError, workError } from "../calls/errors.js";
import type { WorkRef } from "./read.js";

/** A state of one work to wait for. */
export interface Goal extends WorkRef {
  /** Completes "waiting for it to be …". */
  what: string;
  /** The type of the condition that explains why the goal is not met yet. */
  condition: string;
  /** `work` is undefined when the hub has none. Throws once waiting is pointless. */
  isMet(work: Work | undefined): boolean;
}

/** A work. A `uid` pins one incarnation of it, and a `generation` pins one version. */
export interface WorkVersion extends WorkRef {
  uid?: string;
  generation?: number;
}

function superseded({ name, cluster }: WorkRef, how: string): SupersededError {
  return new SupersededError(`work ${name} on ${cluster} ${how}`);
}

/** Whether the status describes the work as it now is, on a cluster that is in touch. */
function isCurrent({ status, generation }: Work): boolean {
  return status?.observedGeneration === generation && !status.outOfTouch;
}

function failIfFinal(work: Work, failures: Failure[]): void {
  if (!work.status?.settled || work.status.outOfTouch) return;
  const final = failures.filter(({ error }) => isFinal(error));
  const conflict = final.find(({ error }) =>
    ["ApplyConflict", "OwnedByOtherWork"].includes(errorType(error)),
  );
  const worst = conflict ?? final[0];
  if (worst) throw workError(work, worst);
}

/** Returns the work, or throws if it has been deleted or a later write has replaced the target version. */
function stillWanted(target: WorkVersion, work: Work | undefined): Work {
  if (!work && !target.uid)
    throw new SpokeworkError("NotFound", `no work ${target.name} on ${target.cluster}`);
  if (!work || (target.uid && work.uid !== target.uid)) throw superseded(target, "has been deleted");
  if (work.tombstone) {
    throw superseded(
      target,
      work.tombstone.expired ? "has finished, and its TTL removed it" : "is being deleted",
    );
  }
  if (target.generation && work.generation > target.generation) {
    throw superseded(target, `was superseded: generation ${work.generation} replaced ${target.generation}`);
  }
  return work;
}

export function conditionGoal(target: WorkVersion, type: string, failFast: boolean): Goal {
  return {
    cluster: target.cluster,
    name: target.name,
    what: type,
    condition: type,
    isMet(found) {
      // Only a Complete work expires, and with a short TTL the watch may show nothing in between.
      const isTarget = found?.generation === (target.generation ?? found?.generation);
      if (type === "Complete" && found?.tombstone?.expired && isTarget) return true;
      const work = stillWanted(target, found);
      if (work.generation < (target.generation ?? 0)) return false;
      if (isCurrent(work) && isTrue(work.status?.conditions, type)) return true;
      // A refused signature leaves the cluster, and so perhaps the status, at an older generation.
      const failures = failuresOf(work).filter(({ object }) => !object || isCurrent(work));
      if (failFast) failIfFinal(work, failures);
      return false;
    },
  };
}

export type RequestedSync = Pick<SyncRequest, "id" | "forceConflicts" | "rerun"> & { skipHooks?: boolean };

/**
 * Whether the agent has carried out the sync. A later sync counts for it too, unless the later one lacks one
 * of its flags.
 */
function isAnswered(requested: RequestedSync, work: Work): boolean {
  const { sync: newest, status } = work;
  if (status?.observedSyncId === requested.id) return true;
  if (!newest) throw superseded(work, "was applied again before the sync was answered");
  if (status?.observedSyncId !== newest.id) return false;
  const flags = [
    ["rerun", "--rerun"],
    ["forceConflicts", "--force-conflicts"],
    ["skipHooks", "--skip-hooks"],
  ] as const;
  const dropped = flags.find(([flag]) => requested[flag] && !newest[flag])?.[1];
  if (dropped) throw superseded(work, `got a later sync without ${dropped}, so this one may not have run`);
  return true;
}

/** For a sync that runs a delete hook again. The hook's old failure shows until the sync is answered. */
function rerunDeletionGoal(target: WorkVersion, requested: RequestedSync): Goal {
  const deleted = deletedGoal(target);
  return {
    ...deleted,
    isMet: (work) => (!work?.tombstone || isAnswered(requested, work)) && deleted.isMet(work),
  };
}

export function syncGoal(target: WorkVersion & Pick<Work, "tombstone">, requested: RequestedSync): Goal {
  if (target.tombstone) return rerunDeletionGoal(target, requested);
  const applied = conditionGoal(target, "Applied", true);
  let answered = false;
  return {
    ...applied,
    what: "synced",
    isMet(work) {
      answered ||= isAnswered(requested, stillWanted(target, work));
      if (!answered) return false;
      // A refused sync leaves a work that was Applied as it is.
      if (work?.status?.error) failIfFinal(work, [{ error: work.status.error }]);
      const outcome = findCondition(work?.status?.conditions, "Applied");
      if (outcome?.reason === "BlockedBySyncWindow") {
        throw new SpokeworkError("FailedPrecondition", `the sync was not let through: ${outcome.message}`);
      }
      return !work?.status?.error && applied.isMet(work);
    },
  };
}

/** Waits until the work is gone. Pass a `uid` only if the delete is known to be stored. */
export function deletedGoal(target: WorkVersion): Goal {
  let uid = target.uid;
  return {
    cluster: target.cluster,
    name: target.name,
    what: "deleted",
    condition: "Applied",
    isMet(work) {
      if (!work || (uid && work.uid !== uid)) return true;
      uid = work.uid;
      if (!target.uid) return false;
      if (!work.tombstone && work.generation > (target.generation ?? 0)) {
        throw superseded(target, `was applied again, as generation ${work.generation}`);
      }
      // What was wrong with an object's manifest does not stand in the way of deleting it.
      if (work.tombstone && work.status?.error) failIfFinal(work, [{ error: work.status.error }]);
      return false;
    },
  };
}

export function pauseGoal(target: WorkRef, paused: boolean): Goal {
  return {
    cluster: target.cluster,
    name: target.name,
    what: paused ? "paused" : "resumed",
    condition: "Paused",
    isMet(work) {
      // Resuming lets a held delete through.
      if (!work && !paused) return true;
      if (!work) throw superseded(target, "has been deleted");
      if (Boolean(work.pause) !== paused) {
        throw superseded(target, `has since been ${paused ? "resumed" : "paused again"}`);
      }
      // A resumed work may stay Paused because its cluster is.
      const status = findCondition(work.status?.conditions, "Paused")?.status;
      return status === "True" || (!paused && status === "False");
    },
  };
}

/** Why the goal is not met yet, as readable text. */
export function obstacleOf(goal: Goal, work: Work): string {
  const found = findCondition(work.status?.conditions, goal.condition);
  if (!found) return `it has no condition ${goal.condition}`;
  if (found.status === "True")
    return goal.what === "deleted" ? "nobody has deleted it" : "the agent has not answered";
  return found.message ? `${found.reason}: ${found.message}` : found.reason;
}
