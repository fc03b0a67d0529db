import type {
  LabelSelector,
  PlannedDependencies,
  WorkSpec,
} from "../../../proto/gen/spokework/v1/spec_pb.js";
import { dependenciesIn, refuseCycle } from "../../../shared/work/dependencies.js";
import { type ClusterEntry, isSelected } from "../../index/entries.js";
import { presentTeamOf } from "../../index/work-state.js";
import { mayBeOn } from "../../teams/record.js";
import type { Fleet } from "../controller/controller.js";
import { newestOf } from "../generations/history.js";

/** What a work depends on once its cluster has all that is stored, however slowly a WorkSet rolls out. */
function storedDependencies({ workSets }: Fleet, cluster: ClusterEntry, name: string): readonly string[] {
  const record = workSets.get(name);
  const newest = record && !record.tombstone && !record.goneAt ? newestOf(record) : undefined;
  if (newest && isSelected(cluster, newest.clusterSelector)) return newest.dependsOn;
  const desired = cluster.works.get(name)?.desired;
  return desired && !desired.deleting ? desired.dependsOn : [];
}

/** Throws if the spec would close a cycle of dependencies on the cluster. The error names no work outside the team. */
export function refuseCycleOn(
  fleet: Fleet,
  cluster: ClusterEntry,
  name: string,
  spec: WorkSpec | undefined,
  planned: readonly PlannedDependencies[],
  team: string,
): void {
  const here = planned.filter((each) => each.cluster === "" || each.cluster === cluster.name);
  const given = new Map(here.map((each) => [each.name, each.dependsOn])).set(name, dependenciesIn(spec));
  const ownerOf = (work: string): string | undefined =>
    presentTeamOf(cluster.works.get(work), fleet.state.store.epoch) ?? fleet.workSets.get(work)?.team;
  refuseCycle(
    name,
    cluster.name,
    (work) => given.get(work) ?? storedDependencies(fleet, cluster, work),
    (work) => (!team || given.has(work) || ownerOf(work) === team ? work : "(a work outside the team)"),
  );
}

/** The same for a WorkSet, on every cluster that it selects. */
export function refuseCycles(
  fleet: Fleet,
  name: string,
  selector: LabelSelector | undefined,
  template: WorkSpec | undefined,
  planned: readonly PlannedDependencies[],
  team: string,
): void {
  if (!template?.dependsOn.length) return;
  refuseCycle(name, "", (work) => (work === name ? dependenciesIn(template) : []));
  for (const cluster of fleet.state.index.sortedClusters())
    if (isSelected(cluster, selector) && mayBeOn(fleet.state, team, cluster.name))
      refuseCycleOn(fleet, cluster, name, template, planned, team);
}
