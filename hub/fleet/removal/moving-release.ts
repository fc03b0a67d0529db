import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { mayInherit } from "../../../shared/work/team-limits.js";
import { workKey } from "../../index/entries.js";
import { isListed, teamOf } from "../../index/work-state.js";
import { hasRelease, releasesOf } from "../../model/membership.js";
import type { Fleet } from "../controller/controller.js";

/**
 * Throws if another work on one of the clusters still has a release of the WorkSet's. Only a run of the apply set
 * looks that work's passwords up, so any other render would replace them.
 */
export function refuseMovingRelease(
  { state, workSets }: Fleet,
  record: WorkSetRecord,
  clusters: readonly string[],
): void {
  const own = releasesOf(record.membership);
  for (const cluster of clusters) {
    for (const work of state.index.clusters.get(cluster)?.works.values() ?? []) {
      if (work.name === record.name || !isListed(work, state.store.epoch)) continue;
      if (!mayInherit(record.team, teamOf(work))) continue;
      const holder = work.desired?.workSet
        ? workSets.get(work.name)
        : state.works.get(workKey(cluster, work.name));
      const release = releasesOf(holder?.membership).find((each) => hasRelease(own, each));
      if (!release) continue;
      const message = `the work ${work.name} on ${cluster} has yet to hand the release ${release.name} over`;
      throw new SpokeworkError("FailedPrecondition", `${message}, which takes a run of the apply set`);
    }
  }
}
