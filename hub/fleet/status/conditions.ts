import type { Condition } from "../../../proto/gen/spokework/v1/status_pb.js";
import { condition, findCondition, isTrue } from "../../../shared/work/condition.js";
import { shownConditions } from "../../index/conditions.js";
import type { Snapshot } from "../generations/snapshot.js";
import { isPausePending, type Observation } from "./cluster-progress.js";
import type { Tally } from "./tally.js";

/** So that every replica names the same cluster. */
function firstByName(members: readonly Observation[]): Observation | undefined {
  return members.reduce((first, each) => (first && first.cluster < each.cluster ? first : each), members[0]);
}

/**
 * Applied, Available or Ready, over the matching clusters that are neither offline nor paused. `members` leaves
 * out the healthy ones.
 */
export function fleetCondition(
  type: string,
  healthy: number,
  members: readonly Observation[],
  failed: (member: Observation) => boolean,
  stopped: { reason: string; message: string } | undefined,
): Condition {
  let met = healthy;
  let pending = 0;
  const failing: Observation[] = [];
  // Most clusters share one interned list of conditions, so it is checked only when it differs from the last.
  let checked: Observation["conditions"];
  let holds = false;
  for (const member of members) {
    const { progress, conditions, finished } = member;
    // An object that failed to apply can still be there, and healthy, from an earlier generation.
    if (conditions !== checked) holds = isTrue(conditions, "Applied") && isTrue(conditions, type);
    checked = conditions;
    if ((finished && progress === "Ready") || holds) met++;
    else if (failed(member)) failing.push(member);
    else if (progress !== "Offline" && progress !== "Paused") pending++;
  }
  const total = healthy + members.length;
  const counts = `${type} on ${met} of ${total} clusters`;
  if (met > 0 && pending + failing.length === 0) return condition(type, "True", type, counts);
  if (total === 0) return condition(type, "False", "NoClusters", "the selector matches no cluster");
  const first = firstByName(failing);
  const cause = first?.cause ? `; on ${first.cluster}, ${first.cause.reason}: ${first.cause.message}` : "";
  if (stopped) return condition(type, "False", stopped.reason, `${stopped.message}${cause}`);
  if (first && pending === 0)
    return condition(type, "False", first.cause?.reason ?? "DeadlineExceeded", counts + cause);
  return condition(type, "Unknown", pending > 0 ? "Progressing" : "NoClusterInReach", counts + cause);
}

/** True only once every agent that holds a work has acknowledged the pause, an offline one too. */
export function pausedCondition(snapshot: Snapshot, { all }: Tally): Condition {
  const { record, epoch } = snapshot;
  const waiting = (record.pauseStamp ? [...all.values()] : []).filter((one) => {
    if (!one.work?.cluster.presence) return false;
    if (!record.pause && one.progress === "Offline") return false;
    const shown = findCondition(shownConditions(one.work, epoch), "Paused");
    return (
      isPausePending(snapshot, one) ||
      (record.pause ? shown?.status !== "True" : shown?.reason === "ResumeRequested")
    );
  });
  const first = firstByName(waiting);
  if (!first)
    return record.pause ? condition("Paused", "True", "Paused") : condition("Paused", "False", "NotPaused");
  const others = waiting.length > 1 ? ` and ${waiting.length - 1} more` : "";
  const reason = record.pause ? "PauseRequested" : "ResumeRequested";
  return condition("Paused", "Unknown", reason, `not yet acknowledged by ${first.cluster}${others}`);
}
