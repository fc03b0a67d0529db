import { hash } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import type { Timestamp } from "@bufbuild/protobuf/wkt";
import type { WorkReport } from "../../proto/gen/spokework/v1/report_pb.js";
import {
  type Condition,
  type ManifestStatus,
  type ResourceError,
  type WorkStatus,
  WorkStatusSchema,
} from "../../proto/gen/spokework/v1/status_pb.js";
import { type StatusRecord, StatusRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import { findCondition } from "../../shared/work/condition.js";
import { errorType } from "../../shared/work/resource-error.js";
import { objectNames } from "./object-names.js";

const messageCharacters = 8192;

export function managersOf(error: ResourceError | undefined): string[] {
  return error?.cause.case === "applyConflict"
    ? error.cause.value.conflicts.map(({ manager }) => manager)
    : [];
}

function objectKey({ resourceMeta: meta }: ManifestStatus): string {
  return `${meta?.group}/${meta?.kind}/${meta?.resource}/${meta?.namespace}/${meta?.name}`;
}

/** Gives each condition its generation, and the time since which it has had its status. */
export function dateConditions(status: WorkStatus, before: WorkStatus | undefined, now: Timestamp): void {
  function date(conditions: Condition[], earlier: readonly Condition[] | undefined): void {
    for (const condition of conditions) {
      const old = findCondition(earlier, condition.type);
      // A TTL runs from the time of Complete, and each generation completes for itself.
      const again = condition.type === "Complete" && old?.observedGeneration !== status.observedGeneration;
      condition.observedGeneration = status.observedGeneration;
      condition.lastTransitionTime =
        old?.status === condition.status && !again ? old.lastTransitionTime : now;
    }
  }
  date(status.conditions, before?.conditions);
  const earlier = new Map(
    before?.resourceStatus?.manifests.map((each) => [objectKey(each), each.conditions]),
  );
  for (const each of status.resourceStatus?.manifests ?? [])
    date(each.conditions, earlier.get(objectKey(each)));
}

/** The record of a report, but for its details, digest and session. */
export function statusRecordOf(report: WorkReport): StatusRecord {
  const { uid, specStamp, pauseStamp, gone, workSet, team, status = create(WorkStatusSchema) } = report;
  const objects = status.resourceStatus?.manifests ?? [];
  const errors = [status.error, ...objects.map(({ error }) => error)].filter((error) => error !== undefined);
  const facts = objects.map((each) => [
    objectKey(each),
    each.conditions.map(({ type, status: truth }) => [type, truth]),
    each.error && [errorType(each.error), managersOf(each.error)],
  ]);
  const conditions = status.conditions.map((each) => ({
    ...each,
    message: each.message.slice(0, messageCharacters).toWellFormed(),
  }));
  return create(StatusRecordSchema, {
    uid,
    specStamp,
    pauseStamp,
    gone,
    workSet,
    team,
    status: { ...status, conditions, resourceStatus: undefined },
    errorTypes: [...new Set(errors.map(errorType))],
    managers: [...new Set(errors.flatMap(managersOf))],
    objectsDigest: hash("sha256", JSON.stringify(facts), "base64url").slice(0, 22),
    objectNames: objectNames(objects.map(({ resourceMeta }) => resourceMeta)),
  });
}
