import type {
  LabelSelector,
  PlannedDependencies,
  WorkSpec,
} from "../../../proto/gen/spokework/v1/spec_pb.js";
import { dependenciesIn, refuseCycle } from "../../../shared/work/dependencies.js";
import { type ClusterEntry, isSelected } from "../../index/entries.js";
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

/** Throws if the spec would close a cycle of dependencies on the cluster. */
export function refuseCycleOn(
  fleet: Fleet,
  cluster: ClusterEntry,
  name: string,
  spec: WorkSpec | undefined,
  planned: readonly PlannedDependencies[],
): void {
  const here = planned.filter((each) => each.cluster === "" || each.cluster === cluster.name);
  const given = new Map(here.map((each) => [each.name, each.dependsOn])).set(name, dependenciesIn(spec));
  refuseCycle(name, cluster.name, (work) => given.get(work) ?? storedDependencies(fleet, cluster, work));
}

/** The same for a WorkSet, on every cluster that it selects. */
export function refuseCycles(
  fleet: Fleet,
  name: string,
  selector: LabelSelector | undefined,
  template: WorkSpec | undefined,
  planned: readonly PlannedDependencies[],
): void {
  if (!template?.dependsOn.length) return;
  refuseCycle(name, "", (work) => (work === name ? dependenciesIn(template) : []));
  for (const cluster of fleet.state.index.sortedClusters())
    if (isSelected(cluster, selector)) refuseCycleOn(fleet, cluster, name, template, planned);
}
