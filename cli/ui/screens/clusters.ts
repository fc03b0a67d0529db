import type { MessageInitShape as Init } from "@bufbuild/protobuf";
import type { Cluster, FleetWorksSchema } from "../../../client/index.js";
import type { ClusterRowSchema } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import type {
  WatchClusterSearchRequest,
  WatchWorkSearchResponse,
} from "../../../proto/gen/spokework/v1/overview_pb.js";
import { clusterFields, clusterFindings } from "../../describe/cluster.js";
import { clusterState } from "../../views/cluster.js";
import type { Screen, ScreenContext } from "./context.js";
import { latestOf, polled } from "./feeds.js";
import { fieldRows, findingRows, stateOf } from "./parts.js";
import { worksPage } from "./works.js";

type WorkCounts = Init<typeof FleetWorksSchema>;

function clusterRow(cluster: Cluster, works: WorkCounts | undefined): Init<typeof ClusterRowSchema> {
  const { name, labels, status } = cluster;
  return {
    name,
    state: stateOf(clusterState(cluster)),
    works,
    kubernetesVersion: status?.facts?.kubernetesVersion,
    lastSeen: status?.lastSeen,
    labels: Object.entries(labels)
      .map(([key, value]) => `${key}=${value}`)
      .sort(),
  };
}

export async function* clustersScreens(
  request: WatchClusterSearchRequest,
  { client, signal }: ScreenContext,
): AsyncIterable<Screen> {
  for await (const { clusters, total, facets } of client.api.overview.watchClusterSearch(request, {
    signal,
  })) {
    const rows = clusters.flatMap(({ cluster, works }) => (cluster ? [clusterRow(cluster, works)] : []));
    yield { case: "clusters", value: { clusters: rows, total, facets } };
  }
}

/** The values of the state facet are the names of the counts. */
function countsOf({ total, facets }: WatchWorkSearchResponse): WorkCounts {
  const states = facets.find(({ field }) => field === "state")?.values ?? [];
  return { ...Object.fromEntries(states.map(({ value, count }) => [value, count])), total };
}

export async function* clusterScreens(name: string, context: ScreenContext): AsyncIterable<Screen> {
  const { client, commands, signal } = context;
  const pages = client.api.overview.watchWorkSearch({ search: { cluster: name } }, { signal });
  // The fields and findings say how long ago the agent was heard, which changes without an event.
  const clusters = polled(signal, () => client.clusters.get(name, { signal }));
  for await (const [cluster, page] of latestOf(signal, clusters, pages)) {
    const value = {
      cluster: clusterRow(cluster, countsOf(page)),
      fields: fieldRows(clusterFields(cluster)),
      findings: findingRows(clusterFindings(cluster, commands)),
      works: worksPage(page),
    };
    yield { case: "cluster", value };
  }
}
