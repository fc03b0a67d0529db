import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import { findCondition } from "../../shared/work/condition.js";

/** Why a work is not Applied, or else not Ready. */
export interface Problem {
  reason: string;
  message: string;
  /** Why its pods do not start, if the agent says. That is often what keeps a later wave from being applied. */
  ofPods?: { reason: string; message: string };
}

/** What agents append to the message of a workload that is not Ready, as in `0 of 1 pods are available; FailedMount: …`. */
const podReasons = [
  "CrashLoopBackOff",
  "ImagePullBackOff",
  "ErrImageNeverPull",
  "InvalidImageName",
  "CreateContainerConfigError",
  "CreateContainerError",
  "RunContainerError",
  "Unschedulable",
  "FailedCreate",
  "FailedMount",
  "FailedAttachVolume",
  "FailedCreatePodSandBox",
];
const podReason = new RegExp(`[:;] (${podReasons.join("|")}): `);

const shortened = (message: string): string => message.slice(0, 300).toWellFormed();

/** `unmet` is the first of Applied and Ready that is not True. */
export function problemOf(unmet: Condition, conditions: readonly Condition[]): Problem {
  const problem = { reason: unmet.reason, message: shortened(unmet.message) };
  const { message = "" } = findCondition(conditions, "Ready") ?? {};
  const reason = podReason.exec(message)?.[1];
  return reason ? { ...problem, ofPods: { reason, message: shortened(message) } } : problem;
}
