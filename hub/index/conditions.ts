import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import { condition, findCondition, isTrue } from "../../shared/work/condition.js";
import { sameStamp, supersedes } from "../../shared/work/stamp.js";
import type { WorkEntry } from "./entries.js";
import {
  isOutOfTouch,
  isWithheld,
  pauseAcknowledged,
  type ReportState,
  reportStateOf,
  withheldCause,
} from "./work-state.js";

export const healthTypes = ["Applied", "Available", "Ready"];

function unknownCauseOf(
  work: WorkEntry,
  reportState: ReportState,
): [reason: string, message: string] | undefined {
  const { cluster } = work;
  if (isOutOfTouch(cluster)) {
    const cause =
      cluster.presence?.outOfTouch || cluster.presence?.fromBackup
        ? "the agent has not been heard from, or has yet to report since"
        : `the agent cannot see its API server: ${cluster.presence?.facts?.kubernetesError}`;
    return ["ClusterOutOfTouch", cause];
  }
  if (reportState === "HubBehind") {
    return [
      reportState,
      "the agent holds a newer version than the hub, and keeps it until the work is applied again",
    ];
  }
  if (reportState !== "Pending") return undefined;
  if (isWithheld(work, cluster.presence?.facts)) {
    const { reason, message } = withheldCause(work.desired?.team);
    return [reason, message];
  }
  return [reportState, cluster.presence ? "waiting for the agent" : "no agent has joined this cluster yet"];
}

function pauseCondition(
  work: WorkEntry,
  epoch: bigint,
  fromAgent: readonly Condition[],
): Condition | undefined {
  const { desired, reported, cluster } = work;
  // Since the backup, the agent may have been paused or resumed.
  if (cluster.presence?.fromBackup)
    return condition(
      "Paused",
      "Unknown",
      "ClusterOutOfTouch",
      "the agent has not reported since the store was restored",
    );
  const clusterPaused = cluster.record?.policy?.pause !== undefined;
  const workHeard = !supersedes(desired?.pauseStamp, reported?.pauseStamp, epoch);
  const clusterHeard = pauseAcknowledged(cluster, epoch);
  const waiting = "waiting for the agent to acknowledge it";
  if (desired?.paused || clusterPaused) {
    // A work's own pause needs its own acknowledgement, because it must outlast the cluster's pause and a
    // restore.
    const holds = desired?.paused ? workHeard : clusterHeard;
    // After a restore the agent may hold a resume that the hub has lost. Its report tells, unless the cluster's
    // pause hides that.
    const agentIsAhead = desired?.paused && workHeard && !sameStamp(desired.pauseStamp, reported?.pauseStamp);
    if (agentIsAhead && findCondition(fromAgent, "Paused")?.reason === "ClusterPaused")
      return condition(
        "Paused",
        "Unknown",
        "HubBehind",
        "the work may have been resumed since: pause it again",
      );
    if ((agentIsAhead && !clusterPaused) || (holds && isTrue(fromAgent, "Paused"))) return undefined;
    return condition("Paused", "Unknown", "PauseRequested", waiting);
  }
  if (!workHeard || !clusterHeard) return condition("Paused", "Unknown", "ResumeRequested", waiting);
  return findCondition(fromAgent, "Paused") ? undefined : condition("Paused", "False", "NotPaused");
}

/**
 * The work's conditions as the API shows them: the agent's, unless its report is outdated or a pause is
 * pending.
 */
export function shownConditions(
  work: WorkEntry,
  epoch: bigint,
  fromAgent: readonly Condition[] = work.reported?.conditions ?? [],
): readonly Condition[] {
  const reportState = reportStateOf(work, epoch);
  const unknownCause = unknownCauseOf(work, reportState);
  const paused = pauseCondition(work, epoch, fromAgent);
  if (reportState === "Current" && !unknownCause && !paused && !work.desired?.deleting) return fromAgent;
  const own = new Map<string, Condition>();
  if (unknownCause)
    for (const type of healthTypes) own.set(type, condition(type, "Unknown", ...unknownCause));

  const applied = findCondition(fromAgent, "Applied");
  if (reportState === "Unclaimed" && !unknownCause) {
    const message = "the agent holds this work and the hub does not know it: apply it or delete it";
    own.set("Applied", condition("Applied", "Unknown", "Unclaimed", message));
  } else if (
    work.desired?.deleting &&
    (unknownCause ? unknownCause[0] === "Pending" : applied?.status !== "False")
  ) {
    own.set("Applied", condition("Applied", "False", "Deleting", unknownCause?.[1] ?? applied?.message));
  }
  if (paused) own.set("Paused", paused);
  if (own.size === 0) return fromAgent;

  const types = new Set([...healthTypes, "Paused", ...fromAgent.map(({ type }) => type)]);
  return [...types].flatMap((type) => own.get(type) ?? findCondition(fromAgent, type) ?? []);
}
