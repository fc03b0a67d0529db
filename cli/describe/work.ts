import { objectName } from "../../client/calls/errors.js";
import { age } from "../../client/words/age.js";
import type { Cluster } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { HookStatus, ManifestStatus } from "../../proto/gen/spokework/v1/status_pb.js";
import type { Work } from "../../proto/gen/spokework/v1/work_pb.js";
import { findCondition, isTrue } from "../../shared/work/condition.js";
import { dependenciesIn } from "../../shared/work/dependencies.js";
import { labelsText, truthCell } from "../output/cells.js";
import type { Commands } from "../output/command-lines.js";
import type { Cell } from "../output/table.js";
import { isoTime, timeAndAge } from "../output/time.js";
import { memberText } from "../views/applyset.js";
import { type Field, formatFields, formatFindings, joinSections, section, tableSection } from "./finding.js";
import { pauseText } from "./wait-advice.js";
import { findingsOf } from "./work-findings.js";

function objectRow({ resourceMeta: meta, conditions, leaving }: ManifestStatus): Cell[] {
  return [
    ...[meta?.kind ?? "", meta?.namespace || "-", meta?.name ?? ""],
    ...["Applied", "Available", "Ready"].map((type) => truthCell(conditions, type)),
    noted(findCondition(conditions, "Applied")?.reason ?? "-", leaving ? leavingText : undefined),
  ];
}

function hookRow({ resourceMeta: meta, phase, state, startedAt, message }: HookStatus): Cell[] {
  // A failure's message is in the diagnosis.
  return [
    phase,
    meta ? objectName(meta) : "-",
    state,
    startedAt ? `${age(startedAt)} ago` : "-",
    state === "Failed" && phase !== "on-failure" ? "" : message,
  ];
}

export function feedbackFields({ statusFeedback }: ManifestStatus): [name: string, value: string][] {
  return (statusFeedback?.values ?? []).map(({ name, value }) => {
    const text = String(value.value);
    return [name, text.length > 200 ? `${text.slice(0, 200)}…` : text];
  });
}

function feedbackRows(object: ManifestStatus): Cell[][] {
  const name = object.resourceMeta ? objectName(object.resourceMeta) : "-";
  return feedbackFields(object).map((field) => [name, ...field]);
}

export const leavingText = "no longer in the work";

/** Says so where the status does not describe the newest generation. */
export function lagText({ status, generation }: Work): string | undefined {
  const observed = status?.observedGeneration ?? 0;
  if (observed === generation) return undefined;
  return observed === 0 ? "the agent has not reported" : `the objects below are as of ${observed}`;
}

export function outOfTouchText({ status }: Work): string | undefined {
  if (!status?.outOfTouch) return undefined;
  return `out of touch; last seen ${status.lastSeen ? isoTime(status.lastSeen) : "never"}`;
}

function noted(value: string, note: string | undefined): string {
  return note ? `${value} (${note})` : value;
}

export function workFields(work: Work, cluster: Cluster, timeText = timeAndAge): Field[] {
  const { status, tombstone, source, generation } = work;
  const deleter = tombstone?.expired ? "by its TTL" : `by ${tombstone?.by}`;
  return [
    ["Name", work.name],
    ["Cluster", noted(work.cluster, outOfTouchText(work))],
    ["Generation", noted(String(generation), lagText(work))],
    ["Created", work.createdAt && timeText(work.createdAt)],
    ["Labels", Object.keys(work.labels).length > 0 ? labelsText(work.labels) : undefined],
    ["Team", work.team],
    ["WorkSet", work.workSet],
    ["Apply set", memberText(work.memberOf, work.pause !== undefined)],
    ["Depends on", dependenciesIn(work.spec).join(", ")],
    ["Source", [source?.uri, source?.revision].filter(Boolean).join(" at ")],
    [isTrue(status?.conditions, "Paused") ? "Paused" : "Pause requested", pauseText(work.pause)],
    ["Cluster pause", pauseText(cluster.pause)],
    [
      "Deleting",
      tombstone && `${deleter} at ${isoTime(tombstone.at)}${tombstone.orphan ? ", leaving the objects" : ""}`,
    ],
  ];
}

export function describeWork(work: Work, cluster: Cluster, commands: Commands): string {
  const { status } = work;
  const objects = status?.resourceStatus?.manifests ?? [];
  return joinSections(
    formatFields(workFields(work, cluster)),
    tableSection(
      "Conditions",
      ["TYPE", "STATUS", "REASON", "SINCE", "MESSAGE"],
      (status?.conditions ?? []).map((found) => [
        found.type,
        truthCell([found], found.type),
        found.reason,
        age(found.lastTransitionTime),
        found.message,
      ]),
    ),
    tableSection(
      "Objects",
      ["KIND", "NAMESPACE", "NAME", "APPLIED", "AVAILABLE", "READY", "REASON"],
      objects.map(objectRow),
    ),
    tableSection(
      "Hooks",
      ["PHASE", "HOOK", "STATE", "STARTED", "MESSAGE"],
      (status?.resourceStatus?.hooks ?? []).map(hookRow),
    ),
    tableSection("Feedback", ["OBJECT", "NAME", "VALUE"], objects.flatMap(feedbackRows)),
    // Last, so that it is what stays on the screen.
    section("Diagnosis", formatFindings(findingsOf(work, cluster, commands))),
  );
}
