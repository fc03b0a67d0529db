import { type ClusterEntry, lastSeenOf } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import type { Changed, Source } from "../announced.js";
import { type Observation, trackAcrossClusters } from "./across-clusters.js";

function observeCluster(cluster: ClusterEntry | undefined): Observation {
  if (!cluster?.record || !cluster.presence) return { is: "gone" };
  const { outOfTouch, facts } = cluster.presence;
  const since = lastSeenOf(cluster);
  if (outOfTouch) return { is: "failed", reason: "Silent", message: "the agent is not heard from", since };
  if (!facts?.kubernetesError) return { is: "healthy", since };
  return { is: "failed", reason: "KubernetesUnreachable", message: facts.kubernetesError, since };
}

/** All clusters are one subject without a name, so an outage of a region is one event. */
export function clusterSource({ index }: HubState, changed: Changed): Source {
  const source = trackAcrossClusters(
    { failed: "ClusterOutOfTouch", healthy: "ClusterInTouch" },
    (_name, cluster) => observeCluster(index.clusters.get(cluster)),
    changed,
  );
  for (const cluster of index.clusters.keys()) source.note("", cluster);
  index.onCluster(({ name }) => source.note("", name));
  return source;
}
