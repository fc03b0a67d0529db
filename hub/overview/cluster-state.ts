import type { Liveness } from "../clusters/liveness.js";
import type { ClusterEntry } from "../index/entries.js";
import { isOutOfTouch } from "../index/work-state.js";

export const clusterStates = ["Connected", "OutOfTouch", "NotJoined", "Paused"];

/** An agent that cannot reach its API server is out of touch too. */
export function connectionOf(
  cluster: ClusterEntry,
  { connected }: Liveness,
): "Connected" | "OutOfTouch" | "NotJoined" {
  if (!cluster.presence) return "NotJoined";
  return connected(cluster) && !isOutOfTouch(cluster) ? "Connected" : "OutOfTouch";
}

/** A paused cluster has two. */
export function statesOf(cluster: ClusterEntry, liveness: Liveness): string[] {
  return [connectionOf(cluster, liveness), ...(cluster.record?.policy?.pause ? ["Paused"] : [])];
}
