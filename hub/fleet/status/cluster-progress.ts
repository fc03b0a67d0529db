import type {
  Placement,
  WorkSetRecord,
  WorkSetRevision,
} from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { Condition } from "../../../proto/gen/spokework/v1/status_pb.js";
import { findCondition, isTrue } from "../../../shared/work/condition.js";
import { matchesSelector } from "../../../shared/work/selector.js";
import { sameStamp, stampTime } from "../../../shared/work/stamp.js";
import {
  type ClusterEntry,
  clusterRevisionOf,
  labelsOf,
  lastSeenOf,
  type WorkEntry,
} from "../../index/entries.js";
import {
  hasFailed,
  isListed,
  isNameTaken,
  isOutOfTouch,
  isOutsideTeam,
  isReady,
  isWithheld,
  lostWriteTime,
  reportStateOf,
  teamOf,
  withheldCause,
} from "../../index/work-state.js";
import { isOutdated } from "../generations/cluster-inputs.js";
import { entryOf, newestOf, replacesUntil, rolloutOf } from "../generations/history.js";
import { isWithinTeam, type Snapshot } from "../generations/snapshot.js";
import type { ClusterProgress, Member } from "../rollout/decide.js";
import { stageOf } from "../rollout/plan.js";
import { mayAdopt } from "./adoption.js";

export interface Cause {
  reason: string;
  message: string;
}

/** Why a generation cannot be rendered for a cluster. It holds while the `renderAttempt` is the same. */
export interface RenderFault extends Cause {
  attempt: string;
}

/** Changes with everything that can make a render fail or succeed. */
export function renderAttempt(revision: WorkSetRevision, cluster: ClusterEntry): string {
  const { generation, variantsDigest } = entryOf(revision);
  const capabilities = variantsDigest && cluster.presence?.capabilitiesDigest;
  return `${generation} ${variantsDigest} ${clusterRevisionOf(cluster)} ${capabilities}`;
}

/** The state of one cluster with respect to a WorkSet. */
export interface Observation extends Member {
  selected: boolean;
  /** The cluster's work, if the hub has stored it for this WorkSet and it is not gone. */
  work: WorkEntry | undefined;
  /** That work has the newest generation, with the cluster's present labels and values. */
  current: boolean;
  finished: boolean;
  /** The work's conditions, if they describe the newest generation and the cluster is in touch. */
  conditions: readonly Condition[] | undefined;
  cause: Cause | undefined;
}

/**
 * The WorkSet's work on the cluster. An unclaimed work does not count: the hub knows too little to remove it.
 */
export function ownedWork(cluster: ClusterEntry, name: string, epoch: bigint): WorkEntry | undefined {
  const work = cluster.works.get(name);
  return work?.desired?.specStamp && work.desired.workSet === name && isListed(work, epoch)
    ? work
    : undefined;
}

/**
 * What this WorkSet last wrote to the cluster, even if that work is gone. An earlier WorkSet of the same name
 * does not count.
 */
export function placementOf({ record }: Snapshot, cluster: ClusterEntry): Placement | undefined {
  const placement = cluster.works.get(record.name)?.desired?.placement;
  return placement?.workSetUid === record.uid ? placement : undefined;
}

/** Whether the work of the WorkSet's name is out of its team's reach. Its own works follow it to a new team. */
export function isOtherTeamsWork(
  cluster: ClusterEntry,
  { name, team }: Pick<WorkSetRecord, "name" | "team">,
  epoch: bigint,
): boolean {
  if (!isOutsideTeam(cluster, name, team, epoch)) return false;
  const work = cluster.works.get(name);
  return !work?.desired?.specStamp || work.desired.workSet !== name || work.desired.team !== teamOf(work);
}

/** Why the cluster cannot be given this revision. */
export function obstacleTo(
  { record, epoch }: Snapshot,
  cluster: ClusterEntry,
  revision: WorkSetRevision,
  faults: readonly RenderFault[],
): Cause | undefined {
  if (isOtherTeamsWork(cluster, record, epoch))
    return {
      reason: "NameTaken",
      message: `a work ${record.name} outside team ${record.team} is in the way`,
    };
  // An older generation may be no match for the directly applied work, so only the newest takes it over.
  const adopts = revision === newestOf(record) && mayAdopt(record, cluster, epoch);
  if (isNameTaken(cluster, record.name, epoch) && !adopts) {
    return {
      reason: "NameTaken",
      message: `a work ${record.name} was made there by hand; to take it over, apply the WorkSet with --adopt`,
    };
  }
  const work = cluster.works.get(record.name);
  if (work && isListed(work, epoch) && lostWriteTime(work, epoch) > replacesUntil(revision)) {
    return {
      reason: "HubBehind",
      message: "the agent holds something newer; applying the WorkSet again replaces that",
    };
  }
  const fault = faults.find(({ attempt }) => attempt === renderAttempt(revision, cluster));
  return fault && { reason: fault.reason, message: fault.message };
}

const notJoined: Cause = { reason: "Offline", message: "no agent has joined; it catches up when one does" };
const offline: Cause = { reason: "Offline", message: "out of touch; it catches up when it is back" };
const silent: Cause = { reason: "Silent", message: "out of touch since it was given this generation" };
const failedAndGone: Cause = { reason: "Failed", message: "the work failed, and its TTL has removed it" };
const paused: Cause = { reason: "Paused", message: "it catches up when the pause ends" };

/**
 * Whether the cluster counts as Paused. The WorkSet's own pause does not count, nor one that is being lifted:
 * otherwise the rollout would skip every cluster right after `resume`. A paused object counts only if it was
 * reported for the newest generation, because that generation may unpause it.
 */
function isPaused(cluster: ClusterEntry, work: WorkEntry | undefined, hasReport: boolean): boolean {
  const { desired, reported } = work ?? {};
  if (cluster.record?.policy?.pause) return true;
  if (desired?.paused) return !desired.placement?.pause;
  const heard = !desired?.pauseStamp || sameStamp(desired.pauseStamp, reported?.pauseStamp);
  return hasReport && heard && isTrue(reported?.conditions, "Paused");
}

/** For a cluster that can be given the newest generation. The first rule that applies decides. */
function progressOf(
  snapshot: Snapshot,
  cluster: ClusterEntry,
  work: WorkEntry | undefined,
  current: boolean,
  hasReport: boolean,
): [ClusterProgress, Cause?] {
  if (work && current && wentSilent(snapshot, cluster, work)) return ["Silent", silent];
  if (!cluster.presence) return ["Offline", notJoined];
  if (isOutOfTouch(cluster)) return ["Offline", offline];
  if (work && hasReport && isReady(work)) return ["Ready"];
  if (isPaused(cluster, work, hasReport)) return ["Paused", paused];
  if (!work || !current) return ["Waiting"];
  if (!hasReport)
    return isWithheld(work, cluster.presence.facts)
      ? ["Failed", withheldCause(work.desired?.team)]
      : ["Updating"];
  const { reported } = work;
  if (hasFailed(work)) return ["Failed", reported?.problem];
  const reason = findCondition(reported?.conditions, "Applied")?.reason;
  const blocked = reason === "BlockedBySyncWindow" || reason === "WaitingForDependency";
  return [blocked ? "Blocked" : "Updating", reported?.problem];
}

/** Nobody waits for such a cluster, so its lack of a variant is no failure. */
function isAway(cluster: ClusterEntry): boolean {
  return !cluster.presence || isOutOfTouch(cluster);
}

/** For a work that its TTL has removed. */
function outcomeOf(placement: Placement | undefined): [ClusterProgress, Cause?] {
  return placement?.failed ? ["Failed", failedAndGone] : ["Ready"];
}

/** Whether a cluster that has been given the newest generation may be out of touch because of it. */
function wentSilent(snapshot: Snapshot, cluster: ClusterEntry, work: WorkEntry): boolean {
  if (!snapshot.plan.halts || rolloutOf(snapshot.record).phase === "Complete") return false;
  if (!isOutOfTouch(cluster) || isPaused(cluster, work, false)) return false;
  if (work.desired?.placement?.round !== rolloutOf(snapshot.record).round) return false;
  return lastSeenOf(cluster) > Number(work.desired?.placement?.disconnectedAt ?? 0);
}

/** Sets `since` to `now`. The caller restores the earlier time if the progress has not changed. */
export function observe(
  snapshot: Snapshot,
  cluster: ClusterEntry,
  faults: readonly RenderFault[],
  now: number,
): Observation {
  const { record, newest, plan, epoch } = snapshot;
  const labels = labelsOf(cluster);
  const work = ownedWork(cluster, record.name, epoch);
  const placement = placementOf(snapshot, cluster);
  const expired = cluster.works.get(record.name)?.desired?.expired;
  const outlived = work !== undefined && reportStateOf(work, epoch) === "HubBehind";
  const finished = Boolean(expired) && !outlived && placement?.templateDigest === newest.templateDigest;
  const hasNewest = work?.desired?.deleting === false && placement?.generation === entryOf(newest).generation;
  const outdated = hasNewest && isOutdated(placement, newest, cluster);
  const current = hasNewest && !outdated;
  const obstacle = finished ? undefined : obstacleTo(snapshot, cluster, newest, faults);
  const hasReport = current && reportStateOf(work, epoch) === "Current";
  const [progress, cause]: [ClusterProgress, Cause?] = finished
    ? outcomeOf(placement)
    : obstacle
      ? [obstacle.reason === "RenderPending" && isAway(cluster) ? "Offline" : "Skipped", obstacle]
      : progressOf(snapshot, cluster, work, current, hasReport);
  return {
    cluster: cluster.name,
    selected: matchesSelector(newest.clusterSelector, labels) && isWithinTeam(snapshot, cluster),
    stage: stageOf(plan, labels),
    progress,
    since: now,
    healthy: work !== undefined && isReady(work),
    work,
    current,
    finished,
    outdatedAt: outdated ? stampTime(cluster.record?.policy?.specStamp) : undefined,
    untouched: (current || finished) && placement?.round !== rolloutOf(record).round,
    conditions:
      hasReport && !["Offline", "Silent", "Skipped"].includes(progress)
        ? work.reported?.conditions
        : undefined,
    cause,
  };
}

/** The WorkSet's last pause or resume has yet to reach the work. */
export function isPausePending({ record, epoch }: Snapshot, { work }: Observation): boolean {
  const { pauseStamp } = record;
  const reached = work?.desired?.placement?.pauseRevision ?? 0n;
  return work !== undefined && pauseStamp?.epoch === epoch && pauseStamp.revision > reached;
}

/**
 * Whether the WorkSet's deletion must wait for this cluster. It need not if no agent has ever joined there.
 */
export function blocksDeletion({ work }: Observation): boolean {
  return work !== undefined && !(work.desired?.deleting && !work.cluster.presence && !work.reported);
}
