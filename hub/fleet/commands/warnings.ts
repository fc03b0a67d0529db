import type { WorkSetSpec } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { formatSelector, matchesSelector } from "../../../shared/work/selector.js";
import { type Renderer, templateOf } from "../../../shared/workset/render.js";
import { inputsOf, isSelected, labelsOf } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { isNameTaken } from "../../index/work-state.js";
import { mayBeOn } from "../../teams/record.js";
import { someOf } from "../removal/work-removal.js";
import { planOf, stageOf } from "../rollout/plan.js";
import { mayAdopt } from "../status/adoption.js";
import { isOtherTeamsWork } from "../status/cluster-progress.js";

/** Warnings about a valid spec that is probably a mistake, given the clusters that exist now. */
export function warningsOf(
  state: HubState,
  record: WorkSetRecord,
  spec: WorkSetSpec,
  renderer: Renderer,
): string[] {
  const { index, store } = state;
  const { name, team } = record;
  const warnings: string[] = [];
  const placeholder = (bytes: Uint8Array): boolean =>
    Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).includes("{{ cluster.");
  if (!spec.substitute && templateOf(spec).workload?.manifests.some(placeholder)) {
    warnings.push("the template seems to have placeholders, which stay as they are without substitute: true");
  }
  const clusters = index
    .sortedClusters()
    .filter((each) => isSelected(each, spec.clusterSelector) && mayBeOn(state, team, each.name));
  if (clusters.length === 0) {
    const selector = formatSelector(spec.clusterSelector) || "{}";
    return [`the selector ${selector} matches no cluster${team && ` of team ${team}`}`, ...warnings];
  }

  const plan = planOf(spec.rollout, false);
  const withClusters = new Set(clusters.map((cluster) => stageOf(plan, labelsOf(cluster))));
  for (const [position, stage] of plan.stages.entries()) {
    if (stage.implicit || withClusters.has(position)) continue;
    warnings.push(`stage ${stage.name} matches no cluster, so the rollout will halt there at its deadline`);
  }
  for (const [position, { clusterSelector }] of spec.overrides.entries()) {
    if (clusters.some((cluster) => matchesSelector(clusterSelector, labelsOf(cluster)))) continue;
    warnings.push(`spec.overrides[${position}] matches no cluster`);
  }

  const affected = new Map<string, string[]>();
  for (const cluster of clusters) {
    const problems = renderer.missing(inputsOf(cluster, name)).map((reference) => `${reference} is not set`);
    if (isOtherTeamsWork(cluster, record, store.epoch))
      problems.push(`a work ${name} outside team ${team} is in the way`);
    else if (isNameTaken(cluster, name, store.epoch) && !mayAdopt(record, cluster, store.epoch))
      problems.push(`a work ${name} that was made by hand is in the way`);
    for (const problem of problems) affected.set(problem, [...(affected.get(problem) ?? []), cluster.name]);
  }
  for (const [problem, names] of [...affected].slice(0, 20))
    warnings.push(`${problem} on ${someOf(names, "cluster")}`);
  return warnings;
}
