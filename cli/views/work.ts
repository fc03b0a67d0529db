import { objectName } from "../../client/calls/errors.js";
import { age } from "../../client/words/age.js";
import type { Condition, ManifestStatus } from "../../proto/gen/spokework/v1/status_pb.js";
import type { Work, WorkFilter } from "../../proto/gen/spokework/v1/work_pb.js";
import { findCondition, isTrue } from "../../shared/work/condition.js";
import { errorType } from "../../shared/work/resource-error.js";
import { workDocument } from "../../source/document/write.js";
import { labelsText, shortHash, truthCell } from "../output/cells.js";
import type { View } from "../output/listing.js";
import type { Cell } from "../output/table.js";

const healthTypes = ["Applied", "Available", "Ready"];

/** The first of Applied, Available and Ready that is not True. */
export function lackingCondition(conditions: readonly Condition[] | undefined): Condition | undefined {
  return healthTypes.map((type) => findCondition(conditions, type)).find((found) => found?.status !== "True");
}

/** One word for a work, as in the STATUS column of a Pod. */
export function workState(work: Work): Cell {
  const conditions = work.status?.conditions;
  const lacking = lackingCondition(conditions);
  const reason = lacking?.reason ?? "Ready";
  // Paused only once the agent has acknowledged it.
  const pause = isTrue(conditions, "Paused") ? "Paused" : work.pause && "PauseRequested";
  const notes = [work.tombstone && "Deleting", pause].filter((note) => note !== reason);
  const failed =
    lacking?.status === "False" && (lacking.type === "Applied" ? reason !== "Deleting" : reason === "Failed");
  const text = [reason, ...notes].filter(Boolean).join(",");
  return { text, tone: failed ? "red" : text === "Ready" ? "green" : "yellow" };
}

/** The same word for one of its objects, which is red only where `describe` lists a failure. */
export function objectState({ conditions, error }: ManifestStatus): Cell {
  if (error) return { text: errorType(error), tone: "red" };
  const lacking = conditions.find(({ type, status }) => healthTypes.includes(type) && status !== "True");
  const text = lacking?.reason ?? (isTrue(conditions, "Ready") ? "Ready" : "Unknown");
  return { text, tone: text === "Failed" ? "red" : text === "Ready" ? "green" : "yellow" };
}

function appliedCount({ status }: Work): string {
  const objects = status?.resourceStatus?.manifests.filter(({ leaving }) => !leaving) ?? [];
  return `${objects.filter(({ conditions }) => isTrue(conditions, "Applied")).length}/${objects.length}`;
}

export const workView: View<Work> = {
  header: (wide) => [
    ...["CLUSTER", "NAME", "GENERATION", "APPLIED", "AVAILABLE", "READY", "STATUS", "AGE"],
    ...(wide ? ["OBJECTS", "WORKSET", "REVISION", "LABELS"] : []),
  ],
  rows: (work, wide) => [
    [
      work.cluster,
      work.name,
      String(work.generation),
      ...healthTypes.map((type) => truthCell(work.status?.conditions, type)),
      workState(work),
      age(work.createdAt),
      ...(wide
        ? [appliedCount(work), work.workSet || "-", shortHash(work.source?.revision), labelsText(work.labels)]
        : []),
    ],
  ],
  document: workDocument,
  name: ({ name }) => `work/${name}`,
  title: ({ name, cluster }) => `work ${name} on ${cluster}`,
};

/** For a search by image: a row for each image that matches. */
export const imageView: View<Work> = {
  ...workView,
  header: (wide) => [
    "CLUSTER",
    "NAME",
    "IMAGE",
    "GENERATION",
    "READY",
    "STATUS",
    ...(wide ? ["WORKSET"] : []),
  ],
  rows: (work, wide) =>
    work.images.map(({ image, earlierGeneration }) => [
      work.cluster,
      work.name,
      image || { text: "(content lost)", tone: "red" },
      earlierGeneration ? `${earlierGeneration} (may still run)` : String(work.generation),
      truthCell(work.status?.conditions, "Ready"),
      workState(work),
      ...(wide ? [work.workSet || "-"] : []),
    ]),
};

export function objectDetail({ error, conditions }: ManifestStatus): string {
  if (error?.cause.case === "applyConflict") {
    return error.cause.value.conflicts.map(({ field, manager }) => `${field} (${manager})`).join(", ");
  }
  if (error) return `${errorType(error)}: ${error.message}`;
  const lacking = conditions.find(({ type, status }) => healthTypes.includes(type) && status !== "True");
  return lacking ? lacking.message || lacking.reason : "-";
}

function isAskedFor(
  { resourceMeta: meta, error }: ManifestStatus,
  { resource, manager, errorTypes }: WorkFilter,
): boolean {
  const fits = (wanted: string | undefined, actual: string | undefined): boolean =>
    !wanted || wanted === actual;
  const kind = resource?.kind.toLowerCase();
  const conflicts = error?.cause.case === "applyConflict" ? error.cause.value.conflicts : [];
  return (
    (fits(kind, meta?.kind.toLowerCase()) || fits(kind, meta?.resource)) &&
    (["group", "namespace", "name"] as const).every((part) => fits(resource?.[part], meta?.[part])) &&
    (!manager || conflicts.some((conflict) => conflict.manager === manager)) &&
    (errorTypes.length === 0 || (error !== undefined && errorTypes.includes(errorType(error))))
  );
}

/** For a query about objects: a row for each one that was asked about. */
export function objectView(filter: WorkFilter): View<Work> {
  return {
    ...workView,
    header: () => ["CLUSTER", "WORK", "OBJECT", "APPLIED", "AVAILABLE", "READY", "DETAIL"],
    rows(work) {
      const { status } = work;
      const objects = status?.resourceStatus?.manifests.filter((object) => isAskedFor(object, filter)) ?? [];
      const stale = status?.outOfTouch || status?.observedGeneration !== work.generation;
      return objects.map((object) => [
        work.cluster,
        work.name,
        object.resourceMeta ? objectName(object.resourceMeta) : "-",
        ...healthTypes.map((type) => truthCell(object.conditions, type)),
        stale ? `(last heard) ${objectDetail(object)}` : objectDetail(object),
      ]);
    },
  };
}
