import type { CauseGroup } from "../../../proto/gen/spokework/v1/cause_pb.js";
import type { WorkSetStatus } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import { lastSeenOf } from "../../index/entries.js";
import { problemSince } from "../../index/work-state.js";
import { rolloutOf } from "../generations/history.js";
import { isWithinTeam, type Snapshot } from "../generations/snapshot.js";
import { isOverdue, type Timing } from "../rollout/decide.js";
import { causeGroups } from "./cause-groups.js";
import type { Cause, Observation } from "./cluster-progress.js";

export type Failed = (member: Observation) => boolean;

/** Few, because the WorkSet's record keeps the groups of ten generations and must fit in one NATS message. */
const groupsKept = 5;

const unmatched: Cause = {
  reason: "Unmatched",
  message: "no longer selected; apply with --allow-removal to remove the work",
};
const outsideTeam: Cause = {
  reason: "OutsideTeam",
  message: "the cluster is no longer the team's; the work stays as it is",
};
const removing: Cause = { reason: "Removing", message: "the work is being deleted" };

export function failedIn({ record, plan }: Snapshot, timing: Timing): Failed {
  const rollout = rolloutOf(record);
  return (member) =>
    member.progress === "Failed" ||
    member.progress === "Skipped" ||
    (!record.pause && isOverdue(plan, rollout, member, timing));
}

/** When the cluster's problem began. Stored times come first, because this replica may have started later. */
function sinceOf({ work, progress, conditions, since }: Observation): number {
  if (work?.cluster.presence?.outOfTouch) return lastSeenOf(work.cluster);
  return work && conditions && progress !== "Ready" && work.reported?.problem ? problemSince(work) : since;
}

export function groupsOf(
  snapshot: Snapshot,
  observed: readonly Observation[],
  failed: Failed,
): Pick<WorkSetStatus, "failures" | "lagging"> {
  const failures = causeGroups();
  const lagging = causeGroups();
  for (const one of observed) {
    const { cluster, progress, cause, work } = one;
    const fails = (found: Cause, final: boolean): void => failures.add(cluster, found, final, sinceOf(one));
    const lags = (found: Cause): void => lagging.add(cluster, found, false, sinceOf(one));
    if (!one.selected || snapshot.record.tombstone) {
      if (!work) continue;
      const problem = work.reported?.errorTypes.length ? work.reported.problem : undefined;
      if (work.desired?.deleting && problem) fails(problem, false);
      else if (work.desired?.deleting || snapshot.record.tombstone) lags(removing);
      else lags(isWithinTeam(snapshot, work.cluster) ? unmatched : outsideTeam);
    } else if (progress === "Updating" && failed(one)) {
      const last = cause ? `: ${cause.reason}: ${cause.message}` : "";
      fails({ reason: "DeadlineExceeded", message: `not Ready by the deadline${last}` }, true);
    } else if (failed(one)) fails(cause ?? { reason: "Failed", message: "" }, true);
    // A Silent cluster, or an error that may clear up such as Forbidden, is shown before the deadline makes
    // it final.
    else if (
      cause &&
      (progress === "Silent" || (progress === "Updating" && work?.reported?.errorTypes.length))
    )
      fails(cause, false);
    else if (cause && progress !== "Updating") lags(cause);
  }
  return { failures: failures.list(), lagging: lagging.list() };
}

/** What a halt records. A stage can also halt with no failure, when all of its clusters are offline or paused. */
export function haltFailures(
  snapshot: Snapshot,
  observed: readonly Observation[],
  timing: Timing,
): CauseGroup[] {
  const { failures, lagging } = groupsOf(snapshot, observed, failedIn(snapshot, timing));
  const finalFirst = failures.toSorted((a, b) => Number(b.final) - Number(a.final));
  return (failures.length > 0 ? finalFirst : lagging).slice(0, groupsKept);
}
