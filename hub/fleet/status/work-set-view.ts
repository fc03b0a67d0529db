import { create } from "@bufbuild/protobuf";
import {
  type ClusterCounts,
  ClusterCountsSchema,
  type WorkSet,
  WorkSetSchema,
} from "../../../proto/gen/spokework/v1/fleet_pb.js";
import { healthTypes } from "../../index/conditions.js";
import { memberOf } from "../../model/membership.js";
import { entryOf, rolloutOf } from "../generations/history.js";
import { workSetMember } from "../generations/member.js";
import type { Snapshot } from "../generations/snapshot.js";
import type { Timing } from "../rollout/decide.js";
import { awaitsRound } from "../rollout/decide.js";
import { stageAt } from "../rollout/plan.js";
import { blocksDeletion, type Cause, type Observation } from "./cluster-progress.js";
import { fleetCondition, pausedCondition } from "./conditions.js";
import { type Failed, failedIn, groupsOf } from "./failures.js";
import { countHealthy, type Tally } from "./tally.js";

const countedAs = {
  Ready: "ready",
  Updating: "updating",
  Blocked: "updating",
  Waiting: "waiting",
  Failed: "failed",
  Skipped: "failed",
  Silent: "offline",
  Offline: "offline",
  Paused: "paused",
} as const;

function countsOf(healthy: number, members: readonly Observation[], failed: Failed): ClusterCounts {
  const counts = create(ClusterCountsSchema, { total: healthy + members.length, ready: healthy });
  for (const member of members) counts[failed(member) ? "failed" : countedAs[member.progress]]++;
  return counts;
}

function phaseOf(
  { record, plan, epoch }: Snapshot,
  observed: readonly Observation[],
  counts: ClusterCounts,
): Cause {
  const { phase, stage: index, since, message } = rolloutOf(record);
  const stage = stageAt(plan, index);
  if (record.epoch !== epoch) {
    return {
      reason: "Restored",
      message: `the store was restored; ${record.tombstone ? "delete" : "apply"} the WorkSet again`,
    };
  }
  if (record.tombstone) {
    const left = `the work is still on ${observed.filter(blocksDeletion).length} clusters`;
    return { reason: "Deleting", message: record.pause ? `${left}, and the WorkSet is paused` : left };
  }
  if (record.pause) return { reason: "Paused", message: `by ${record.pause.by}` };
  if (phase === "Halted") return { reason: phase, message };
  if (counts.total === 0) return { reason: phase, message: "the selector matches no cluster" };
  if (phase === "Complete" && observed.some((one) => one.selected && awaitsRound(one)))
    return { reason: "Progressing", message: "clusters have new labels or values" };
  if (phase === "Soaking") {
    return {
      reason: phase,
      message: `stage ${stage.name} soaks until ${new Date(Number(since) + stage.soakMs).toISOString()}`,
    };
  }
  if (phase === "AwaitingPromotion")
    return { reason: phase, message: `stage ${stage.name} is Ready and awaits \`spokework promote\`` };
  return { reason: phase, message: `${counts.ready} of ${counts.total} clusters are Ready` };
}

/** A WorkSet as the API shows it, but for its template and overrides. `brief` leaves out stages and groups. */
export function workSetView(snapshot: Snapshot, tally: Tally, timing: Timing, brief = false): WorkSet {
  const { record, newest, plan } = snapshot;
  const { name, uid, labels, annotations, createdAt, pause, tombstone, team } = record;
  const { generation, rollbackOf } = entryOf(newest);
  const rollout = rolloutOf(record);
  // Only a deletion has anything to say about a healthy cluster.
  const others = [...tally.others.values()];
  const observed = tombstone ? [...tally.all.values()] : others;
  const healthy = countHealthy(tally);
  const members = others.filter(({ selected }) => selected);
  const failed = failedIn(snapshot, timing);
  const counts = countsOf(healthy, members, failed);
  const { reason: phase, message } = phaseOf(snapshot, observed, counts);
  const stopped = ["Halted", "Restored", "Deleting"].includes(phase)
    ? { reason: phase, message: `${phase.toLowerCase()}: ${message}` }
    : undefined;
  const conditions = [
    ...healthTypes.map((type) => fleetCondition(type, healthy, members, failed, stopped)),
    pausedCondition(snapshot, tally),
  ];
  const complete = rollout.phase === "Complete";
  const stages = (brief ? [] : plan.stages).flatMap((stage, index) => {
    const own = countsOf(
      tally.healthy.get(index) ?? 0,
      members.filter((member) => member.stage === index),
      failed,
    );
    const reached = complete || index < rollout.stage ? "Passed" : index > rollout.stage ? "Pending" : phase;
    return stage.implicit && own.total === 0 ? [] : [{ name: stage.name, phase: reached, counts: own }];
  });
  return create(WorkSetSchema, {
    ...{ name, uid, generation, labels, annotations, createdAt, pause, tombstone, team },
    memberOf: memberOf(workSetMember(record)),
    spec: {
      clusterSelector: newest.clusterSelector,
      team: team || undefined,
      substitute: newest.substitute,
      rollout: newest.rollout,
      rendered: newest.sourceDigest ? { descriptions: newest.sourceDescriptions } : undefined,
    },
    status: {
      ...{ phase, message, counts, stages, rollbackOf },
      observedGeneration: generation,
      stage: complete ? "" : stageAt(plan, rollout.stage).name,
      conditions: conditions.map((each) => ({ ...each, observedGeneration: generation })),
      rollbackCause: newest.rollbackCause,
      rollbackFailures: newest.rollbackCause ? record.revisions.at(-2)?.generation?.failures : [],
      ...(!brief && groupsOf(snapshot, observed, failed)),
    },
  });
}
