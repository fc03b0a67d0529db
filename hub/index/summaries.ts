import { timestampMs } from "@bufbuild/protobuf/wkt";
import type { Placement } from "../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { Stamp } from "../../proto/gen/spokework/v1/head_pb.js";
import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import type { StatusRecord, WorkRecord } from "../../proto/gen/spokework/v1/store_pb.js";
import { findCondition } from "../../shared/work/condition.js";
import { imagesKeyOf } from "./image-lists.js";
import { bareConditions, intern, internAlike, internStamp } from "./interning.js";
import { type Problem, problemOf } from "./problem.js";

/**
 * The desired state of a work: the fields of its WorkRecord that the index keeps in memory. Equal works of a
 * WorkSet share one object.
 */
export interface Desired {
  specStamp: Stamp | undefined;
  pauseStamp: Stamp | undefined;
  syncStamp: Stamp | undefined;
  digest: string;
  keptDigests: readonly string[];
  bundleBytes: number;
  imagesKey: string;
  labels: Readonly<Record<string, string>>;
  workSet: string;
  team: string;
  applySet: string;
  paused: boolean;
  deleting: boolean;
  expired: boolean;
  hasHooks: boolean;
  dependsOn: readonly string[];
  ttlSeconds: number | undefined;
  placement: Placement | undefined;
}

/** The reported state of a work: the fields of its StatusRecord that the index keeps in memory. */
export interface Reported {
  specStamp: Stamp | undefined;
  pauseStamp: Stamp | undefined;
  gone: boolean;
  workSet: string;
  team: string;
  /** As the agent gave them, without messages and times. */
  conditions: readonly Condition[];
  errorTypes: readonly string[];
  managers: readonly string[];
  objectsDigest: string;
  objectNames: string;
  reportDigest: string;
  blob: string | undefined;
  /** When the work became Complete, in milliseconds. */
  completeAt: number | undefined;
  settled: boolean;
  problem: Problem | undefined;
  /** When the problem began, in seconds; 0 if it is not known. */
  problemSince: number;
}

function sharedPlacement(placement: Placement): Placement {
  return internAlike(`placement ${placement.workSetUid}`, {
    ...placement,
    workSetUid: intern(placement.workSetUid),
    templateDigest: intern(placement.templateDigest),
    inputsDigest: intern(placement.inputsDigest),
    capabilitiesDigest: intern(placement.capabilitiesDigest),
  });
}

export function desiredOf(record: WorkRecord): Desired {
  const { head, placement } = record;
  return internAlike(head?.workSet, {
    specStamp: internStamp(head?.specStamp),
    pauseStamp: internStamp(head?.pauseStamp),
    syncStamp: head?.sync?.stamp,
    digest: intern(head?.digest ?? ""),
    keptDigests: intern(record.keptDigests),
    bundleBytes: record.bundleBytes,
    imagesKey: intern(imagesKeyOf(record)),
    labels: intern(record.labels),
    workSet: intern(head?.workSet ?? ""),
    team: intern(head?.team ?? ""),
    applySet: intern(record.membership?.applySet ?? ""),
    paused: head?.pause !== undefined,
    deleting: head?.tombstone !== undefined,
    expired: head?.tombstone?.expired ?? false,
    hasHooks: record.hasHooks,
    dependsOn: intern(record.dependsOn),
    ttlSeconds: record.ttlSeconds,
    placement: placement && sharedPlacement(placement),
  });
}

export function reportedOf(record: StatusRecord): Reported {
  const conditions = record.status?.conditions ?? [];
  const complete = findCondition(conditions, "Complete");
  const completeAt = complete?.status === "True" ? complete.lastTransitionTime : undefined;
  const problem = ["Applied", "Ready"]
    .map((type) => findCondition(conditions, type))
    .find((found) => found && found.status !== "True");
  return {
    settled: record.status?.settled ?? false,
    problem: problem && intern(problemOf(problem, conditions)),
    problemSince: Number(problem?.lastTransitionTime?.seconds ?? 0),
    specStamp: internStamp(record.specStamp),
    pauseStamp: internStamp(record.pauseStamp),
    gone: record.gone,
    workSet: intern(record.workSet),
    team: intern(record.team),
    conditions: bareConditions(conditions),
    errorTypes: intern(record.errorTypes),
    managers: intern(record.managers),
    objectsDigest: intern(record.objectsDigest),
    objectNames: intern(record.objectNames),
    reportDigest: record.reportDigest,
    blob: record.details.case === "blob" ? record.details.value : undefined,
    completeAt: completeAt && timestampMs(completeAt),
  };
}
