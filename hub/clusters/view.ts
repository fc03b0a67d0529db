import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type Cluster, ClusterSchema } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { type ClusterEntry, lastSeenOf } from "../index/entries.js";
import { isListed, pauseAcknowledged, teamOf } from "../index/work-state.js";
import { memberOf } from "../model/membership.js";
import type { Liveness } from "./liveness.js";
import { clusterMember } from "./member.js";

/** For a member of a team, it counts only that team's works. */
export function clusterView(cluster: ClusterEntry, liveness: Liveness, epoch: bigint, team = ""): Cluster {
  const { name, record, presence } = cluster;
  const lastSeen = Math.max(liveness.heardAt(name) ?? 0, lastSeenOf(cluster));
  let works = 0;
  for (const work of cluster.works.values())
    if (isListed(work, epoch) && (!team || teamOf(work) === team)) works++;
  return create(ClusterSchema, {
    name,
    labels: record?.policy?.labels,
    spec: {
      values: record?.values,
      jsonValues: record?.jsonValues,
      syncWindows: record?.policy?.syncWindows,
    },
    pause: record?.policy?.pause,
    createdAt: record?.createdAt,
    memberOf: team ? undefined : memberOf(clusterMember(record)),
    status: {
      connected: liveness.connected(cluster),
      lastSeen: lastSeen ? timestampFromMs(lastSeen) : undefined,
      facts: presence?.facts,
      pauseAcknowledged: pauseAcknowledged(cluster, epoch),
      paused: presence?.held?.paused,
      works,
      clone: presence?.clone,
    },
  });
}
