import { SpokeworkError } from "../../shared/base/errors.js";
import type { WorkEntry } from "../index/entries.js";
import { reportStateOf } from "../index/work-state.js";
import { type Expected, requireExpected } from "../model/expected.js";
import type { StepInput } from "./step-input.js";

/** An unclaimed work has no owner here, even if a WorkSet made it before the store was lost. */
export function requireUnowned({ name, record, listed }: StepInput): void {
  const owner = listed && record?.head?.specStamp && record.head.workSet;
  if (!owner) return;
  throw new SpokeworkError(
    "FailedPrecondition",
    `work ${name} belongs to the WorkSet ${owner}: change that instead`,
  );
}

export function requireExpectedWork({ name, record, reported, listed }: StepInput, expected: Expected): void {
  const head = record?.head;
  const generation = head?.specStamp ? head.generation : (reported?.status?.observedGeneration ?? 0);
  const uid = head?.uid ?? reported?.uid ?? "";
  requireExpected("work", name, listed ? { generation, uid } : undefined, expected);
}

function syncObstacle(work: WorkEntry, epoch: bigint, rerun: boolean): string | undefined {
  const reportState = reportStateOf(work, epoch);
  // A delete hook that has failed can be run again.
  if (work.desired?.deleting && !(rerun && work.desired.hasHooks)) return "it is being deleted";
  if (work.desired?.paused) return "it is paused: resume it first";
  if (work.cluster.record?.policy?.pause) return `cluster ${work.cluster.name} is paused: resume it first`;
  if (reportState === "Unclaimed" || reportState === "HubBehind")
    return `it is ${reportState}: apply it first`;
  return undefined;
}

export function requireSyncable(work: WorkEntry, epoch: bigint, rerun: boolean): void {
  const obstacle = syncObstacle(work, epoch, rerun);
  if (obstacle) throw new SpokeworkError("FailedPrecondition", `cannot sync work ${work.name}: ${obstacle}`);
}
