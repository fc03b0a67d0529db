import type { ClusterFacts } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { Stamp } from "../../proto/gen/spokework/v1/head_pb.js";
import { isTrue } from "../../shared/work/condition.js";
import { isFinalType } from "../../shared/work/resource-error.js";
import { sameStamp, stampTime, supersedes } from "../../shared/work/stamp.js";
import type { ClusterEntry, WorkEntry } from "./entries.js";

/**
 * How the agent's last report compares with the hub's record. Only a Current one describes the desired state.
 */
export type ReportState = "Current" | "Pending" | "HubBehind" | "Unclaimed";

export function reportStateOf({ desired, reported }: WorkEntry, epoch: bigint): ReportState {
  if (!desired?.specStamp) return "Unclaimed";
  if (sameStamp(desired.specStamp, reported?.specStamp)) return "Current";
  return supersedes(desired.specStamp, reported?.specStamp, epoch) ? "Pending" : "HubBehind";
}

/** How long the store keeps the record of a finished deletion. */
export const goneForMs = 24 * 3_600_000;

/** The agent has carried out the deletion, or one that came after it. */
export function isGone({ desired, reported }: WorkEntry, epoch: bigint): boolean {
  if (!reported?.gone) return false;
  return (
    !desired?.specStamp || (desired.deleting && !supersedes(desired.specStamp, reported.specStamp, epoch))
  );
}

/** Whether the API knows the work. */
export function isListed(work: WorkEntry, epoch: bigint): boolean {
  return Boolean(work.cluster.record && (work.desired?.specStamp || work.reported)) && !isGone(work, epoch);
}

/** Whether the cluster's statuses are stale, as they are a backup's, or its agent is not heard or cannot reach its API server. */
export function isOutOfTouch({ presence }: ClusterEntry): boolean {
  return Boolean(presence?.outOfTouch || presence?.fromBackup || presence?.facts?.kubernetesError);
}

/**
 * Whether the hub holds the write back, because the agent would ignore its team's limits, run its uninstall Job at
 * once, or not wait.
 */
export function isWithheld({ desired, reported }: WorkEntry, facts: ClusterFacts | undefined): boolean {
  if (!desired || !facts) return false;
  // The deletion of a work that the agent has never held touches nothing, and must be able to finish.
  if (desired.team && !facts.enforcesTeams) return !desired.deleting || reported?.gone === false;
  if (desired.deleting || facts.runsHooks) return false;
  return desired.hasHooks || desired.dependsOn.length > 0;
}

/** The first version whose agent knows hooks, dependencies and teams. */
export const hooksVersion = "0.2.0";

export function withheldCause(team: string | undefined): { reason: string; message: string } {
  const cause = team ? "the work belongs to a team" : "this generation has hooks or dependencies";
  return {
    reason: "AgentTooOld",
    message: `${cause}, so the agent gets it once it is upgraded to ${hooksVersion} or later`,
  };
}

export function ownerOf({ desired, reported }: WorkEntry): string {
  return (desired?.specStamp ? desired.workSet : reported?.workSet) ?? "";
}

export function pauseAcknowledged({ record, presence }: ClusterEntry, epoch: bigint): boolean {
  return !supersedes(record?.policy?.pauseStamp, presence?.held?.acknowledgedPauseStamp, epoch);
}

export function hasFailed({ reported }: WorkEntry): boolean {
  return Boolean(
    reported?.settled && (reported.problem?.reason === "Failed" || reported.errorTypes.some(isFinalType)),
  );
}

export function isReady({ reported }: WorkEntry): boolean {
  return isTrue(reported?.conditions, "Applied") && isTrue(reported?.conditions, "Ready");
}

/** The time of the write that the agent holds, if the store has lost it; else 0. */
export function lostWriteTime(work: WorkEntry, epoch: bigint): number {
  return ["HubBehind", "Unclaimed"].includes(reportStateOf(work, epoch))
    ? stampTime(work.reported?.specStamp)
    : 0;
}

/** Since when the work has not been Applied or Ready, at the generation that its agent reports on. */
export function problemSince({ reported }: WorkEntry): number {
  return Math.max((reported?.problemSince ?? 0) * 1000, stampTime(reported?.specStamp));
}

/** Whether the cluster has a work of the WorkSet's name that does not belong to that WorkSet. */
export function isNameTaken(cluster: ClusterEntry, workSet: string, epoch: bigint): boolean {
  const work = cluster.works.get(workSet);
  return work !== undefined && isListed(work, epoch) && ownerOf(work) !== workSet;
}

/** The revision of the newest write to a directly applied work that the hub or the agent has. */
export function newestRevision({ desired, reported }: WorkEntry): bigint {
  const stored = desired?.specStamp?.revision ?? 0n;
  return reported?.specStamp && reported.specStamp.revision > stored ? reported.specStamp.revision : stored;
}

/** Whether the WorkSet's work has taken over the directly applied work that the agent holds at this stamp. */
export function hasAdopted({ desired }: WorkEntry, held: Stamp | undefined): boolean {
  return held !== undefined && held.revision <= (desired?.placement?.adoptedRevision ?? -1n);
}

/** The team of a work, or "" for none. Where the store has lost the newest write, the agent says which. */
export function teamOf({ desired, reported }: Pick<WorkEntry, "desired" | "reported">): string {
  if (!desired?.specStamp) return reported?.team ?? "";
  if (!reported || reported.gone || reported.team === desired.team) return desired.team;
  // No epoch is preferred, so the later one wins.
  return supersedes(reported.specStamp, desired.specStamp, -1n) ? reported.team : desired.team;
}

/** The same, or undefined if the name is free. A work that its TTL removed keeps its name, and may run again. */
export function presentTeamOf(work: WorkEntry | undefined, epoch: bigint): string | undefined {
  return work && (isListed(work, epoch) || work.desired?.expired) ? teamOf(work) : undefined;
}

/** Whether the cluster has a work of this name that the team may neither see nor take over. */
export function isOutsideTeam(cluster: ClusterEntry, name: string, team: string, epoch: bigint): boolean {
  return team !== "" && (presentTeamOf(cluster.works.get(name), epoch) ?? team) !== team;
}
