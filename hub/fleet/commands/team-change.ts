import type { ApplyWorkSetRequest } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { formatSelector } from "../../../shared/work/selector.js";
import { isSelected } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { isListed, lostWriteTime, ownerOf, teamOf } from "../../index/work-state.js";
import { mayBeOn } from "../../teams/record.js";
import { newestOf } from "../generations/history.js";
import { someOf } from "../removal/work-removal.js";
import { ownedWork } from "../status/cluster-progress.js";

/** A document without `spec.team` must not free the works that it adopts, or that the store has lost, from their team. */
function refuseFreeingWorks({ index, store: { epoch } }: HubState, request: ApplyWorkSetRequest): void {
  const { name, spec, adopt, member } = request;
  for (const cluster of index.sortedClusters()) {
    const work = cluster.works.get(name);
    if (!work || !teamOf(work) || !isListed(work, epoch)) continue;
    const adopts =
      (adopt || member?.adopts.includes(cluster.name)) && isSelected(cluster, spec?.clusterSelector);
    if (ownerOf(work) === name ? lostWriteTime(work, epoch) === 0 : !adopts) continue;
    throw new SpokeworkError(
      "FailedPrecondition",
      `work ${name} on ${cluster.name} belongs to team ${teamOf(work)}: set spec.team to that team, or to ""`,
    );
  }
}

/** A team's selector often says "all", which means far more outside the team. */
function refuseSpreading(
  state: HubState,
  live: WorkSetRecord,
  { spec }: ApplyWorkSetRequest,
  team: string,
): void {
  const { clusterSelector } = newestOf(live);
  if (formatSelector(clusterSelector) !== formatSelector(spec?.clusterSelector)) return;
  const added = state.index
    .sortedClusters()
    .filter(
      (cluster) => isSelected(cluster, clusterSelector) && !ownedWork(cluster, live.name, state.store.epoch),
    )
    .map(({ name }) => name)
    .filter((cluster) => mayBeOn(state, team, cluster) && !mayBeOn(state, live.team, cluster));
  if (added.length === 0) return;
  throw new SpokeworkError(
    "FailedPrecondition",
    `outside team ${live.team}, the selector would add ${someOf(added, "cluster")}: change it in the same apply`,
  );
}

/** Throws if giving the WorkSet this team would have an effect that its document does not show. */
export function checkTeamChange(
  state: HubState,
  stored: WorkSetRecord | undefined,
  request: ApplyWorkSetRequest,
  team: string,
): void {
  if (team === "" && request.spec?.team === undefined) refuseFreeingWorks(state, request);
  if (stored?.team && !stored.goneAt && stored.team !== team) refuseSpreading(state, stored, request, team);
}
