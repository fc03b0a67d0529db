import { isDeepStrictEqual } from "node:util";
import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  type OfflineCluster,
  OfflineClusterSchema,
  type WatchOverviewRequest,
  type WatchOverviewResponse,
  WatchOverviewResponseSchema,
} from "../../proto/gen/spokework/v1/overview_pb.js";
import type { Liveness } from "../clusters/liveness.js";
import { causeGroups, namesShown } from "../fleet/status/cause-groups.js";
import { countClusters } from "../fleet/status/fleet-status.js";
import { type ClusterEntry, lastSeenOf } from "../index/entries.js";
import { problemSince } from "../index/work-state.js";
import { connectionOf } from "./cluster-state.js";
import { gridOf } from "./grid.js";
import { onClusterChange, type Query, type Selection, type Watch } from "./query.js";
import type { Rollouts } from "./rollouts.js";
import { addTo, emptyTally, type Tally, trackWorks } from "./tracked-works.js";
import type { Traits } from "./traits.js";

/** Those that no agent has joined come last: they have not broken. */
function longestOffline(offline: readonly ClusterEntry[], liveness: Liveness): OfflineCluster[] {
  return offline
    .map((cluster) => ({
      name: cluster.name,
      at: Math.max(liveness.heardAt(cluster.name) ?? 0, lastSeenOf(cluster)),
    }))
    .sort((a, b) => Number(a.at === 0) - Number(b.at === 0) || a.at - b.at)
    .slice(0, namesShown)
    .map(({ name, at }) =>
      create(OfflineClusterSchema, { name, lastSeen: at ? timestampFromMs(at) : undefined }),
    );
}

export function overview(
  watch: Watch,
  visible: Selection,
  rollouts: () => Rollouts,
  request: WatchOverviewRequest,
): Query<WatchOverviewResponse> {
  const { liveness } = watch;
  const { index } = watch.state;
  const failures = causeGroups();
  const workSets = new Map<string, Tally>();

  function countInWorkSet(traits: Traits | undefined, change: 1 | -1): void {
    if (!traits?.workSet) return;
    const known = workSets.get(traits.workSet);
    const tally = known ?? emptyTally();
    addTo(tally, traits, change);
    if (tally.counts.total === 0) workSets.delete(traits.workSet);
    else if (!known) workSets.set(traits.workSet, tally);
  }

  const tracked = trackWorks(watch, {
    selection: visible,
    onChange(cluster, name, before, after) {
      countInWorkSet(after, 1);
      countInWorkSet(before, -1);
      // A group that is only updated keeps its place among those of its size.
      if (before?.failure && !isDeepStrictEqual(before.failure, after?.failure))
        failures.remove(cluster, before.failure, before.failure.final, name);
      const work = after?.failure && index.work(cluster, name);
      if (work && after.failure)
        failures.add(cluster, after.failure, after.failure.final, problemSince(work), name);
    },
  });
  onClusterChange(watch, watch.changed);

  return async () => {
    await tracked.refresh();
    const clusters = index.sortedClusters().filter(visible.cluster);
    const offline = clusters.filter((cluster) => connectionOf(cluster, liveness) !== "Connected");
    const names = clusters.map(({ name }) => name);
    return create(WatchOverviewResponseSchema, {
      clusters: countClusters(clusters, liveness.connected),
      works: { ...tracked.total.counts },
      failures: failures.list(),
      failureGroups: failures.size(),
      offline: longestOffline(offline, liveness),
      offlineCount: offline.length,
      ...rollouts(),
      grid: gridOf(names, tracked.clusters, workSets, request),
    });
  };
}
