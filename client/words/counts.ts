import type { ClusterCounts } from "../../proto/gen/spokework/v1/fleet_pb.js";

/** What each count of FleetWorks is called, in the order in which they are listed. */
export const workStateWords = {
  ready: "ready",
  failed: "failed",
  progressing: "progressing",
  paused: "paused",
  outOfTouch: "out of touch",
  deleting: "deleting",
  unclaimed: "unclaimed",
  hubBehind: "newer than the hub",
} as const;

export type WorkStateName = keyof typeof workStateWords;

export const workStateNames = Object.keys(workStateWords) as WorkStateName[];

/** The counts of a rollout's clusters, in the order of its progress bar. */
export const rolloutParts = ["ready", "failed", "updating", "offline", "paused", "waiting"] as const;

export type RolloutPart = (typeof rolloutParts)[number];

/** Such as "3/5 ready, 1 failed, 1 waiting". */
export function rolloutCountsText(counts: ClusterCounts | undefined): string {
  if (!counts?.total) return "no cluster";
  const others = rolloutParts.slice(1).flatMap((part) => (counts[part] ? [`${counts[part]} ${part}`] : []));
  return [`${counts.ready}/${counts.total} ready`, ...others].join(", ");
}
