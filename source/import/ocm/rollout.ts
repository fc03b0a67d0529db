import { type JsonObject, textAt } from "../../../shared/base/json.js";
import { dnsLabelProblem } from "../../../shared/work/names.js";
import type { Field } from "../field.js";
import { compact, readAmount } from "../output.js";
import { readSelector, writeSelector } from "../selector.js";

const settingsOfType = new Map([
  ["Progressive", "progressive"],
  ["ProgressivePerGroup", "progressivePerGroup"],
]);

function mandatoryGroup(reference: Field, groups: Field[]): Field {
  const name = reference.get("groupName").text();
  const found = name && groups.find(({ raw }) => textAt(raw, "groupName") === name);
  if (found) return found;
  throw reference.unsupported("does not name one of the Placement's decision groups by its groupName");
}

function stageOf(group: Field, index: number): JsonObject {
  const name = group.get("groupName").text();
  const selector = group.get("groupClusterSelector");
  const clusterSelector = writeSelector(readSelector(selector.get("labelSelector")));
  const [other] = selector.unused();
  if (other) throw other.unsupported("has no counterpart, so the stage would hold too many clusters");
  return { name: dnsLabelProblem(name) ? `group-${index + 1}` : name, clusterSelector };
}

/** A placementRef's `rolloutStrategy`, with its Placement's decision groups, as a WorkSet's `rollout`. */
export function readRollout(strategy: Field, placement: Field): JsonObject | undefined {
  const type = strategy.get("type").text() || "All";
  if (type === "All") return undefined;
  const key = settingsOfType.get(type);
  if (!key) throw strategy.get("type").invalid("expected All, Progressive or ProgressivePerGroup");
  const settings = strategy.get(key);
  const perGroup = type === "ProgressivePerGroup";
  const grouping = placement.get("spec", "decisionStrategy", "groupStrategy");
  const groups = grouping.get("decisionGroups").items();
  const mandatory = settings
    .get("mandatoryDecisionGroups")
    .items()
    .map((each) => mandatoryGroup(each, groups));
  const stages = [...new Set([...mandatory, ...(perGroup ? groups : [])])].map(stageOf);

  const failures = settings.get("maxFailures");
  const toleratesMore = mandatory.length > 0 || (perGroup && String(failures.raw).endsWith("%"));
  if (toleratesMore) failures.omit("failures are counted over all stages together, so none is tolerated");
  const deadline = settings.get("progressDeadline");
  const hasDeadline = !["", "None"].includes(deadline.text());
  if (!hasDeadline) deadline.note("is None, but a cluster that is not Ready after 10m counts as failed");
  const soak = settings.get("minSuccessTime").text().replace(/^0s?$/, "");
  if (soak && !perGroup)
    settings.get("minSuccessTime").note("is waited after each stage, not after each cluster");
  const concurrency = perGroup ? undefined : readAmount(settings.get("maxConcurrency"));
  return compact({
    stages,
    maxConcurrent: concurrency || readAmount(grouping.get("clustersPerDecisionGroup")),
    maxFailures: !toleratesMore && readAmount(failures),
    progressDeadline: hasDeadline && deadline.text(),
    soak,
  });
}
