import { create } from "@bufbuild/protobuf";
import {
  type FleetClusters,
  FleetClustersSchema,
  FleetWorksSchema,
  type GetFleetStatusResponse,
  GetFleetStatusResponseSchema,
} from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { ClusterEntry } from "../../index/entries.js";
import { failedWorksOf, summaryCountsOf, teamSummaryCountsOf } from "../../index/status-summary.js";
import { hasFailed, problemSince, teamOf } from "../../index/work-state.js";
import { causeGroups, namesShown } from "./cause-groups.js";

export function countClusters(
  clusters: readonly ClusterEntry[],
  connected: (cluster: ClusterEntry) => boolean,
): FleetClusters {
  const offline = clusters.filter((cluster) => !connected(cluster)).map(({ name }) => name);
  return create(FleetClustersSchema, {
    total: clusters.length,
    connected: clusters.length - offline.length,
    paused: clusters.filter(({ record }) => record?.policy?.pause).length,
    offline: offline.slice(0, namesShown),
  });
}

/** One pass over the clusters; no record is decoded. With a team, only that team's works count. */
export function fleetStatus(
  clusters: readonly ClusterEntry[],
  epoch: bigint,
  connected: (cluster: ClusterEntry) => boolean,
  team: string,
): GetFleetStatusResponse {
  const works = create(FleetWorksSchema);
  const failures = causeGroups();
  for (const cluster of clusters) {
    const counts = team ? teamSummaryCountsOf(cluster, team, epoch) : summaryCountsOf(cluster, epoch);
    for (const [{ category }, count] of counts) {
      works.total += count;
      works[category] += count;
    }
    for (const work of failedWorksOf(cluster, epoch)) {
      if (team && teamOf(work) !== team) continue;
      const problem = work.reported?.problem;
      if (problem) failures.add(cluster.name, problem, hasFailed(work), problemSince(work), work.name);
    }
  }
  return create(GetFleetStatusResponseSchema, {
    clusters: countClusters(clusters, connected),
    works,
    failures: failures.list(),
  });
}
