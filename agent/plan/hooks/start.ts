import { hookOf } from "../../../shared/work/hooks.js";
import { isFinal } from "../../../shared/work/resource-error.js";
import { isCustom, isTask, runsToAnEnd } from "../../kube/kinds.js";
import { type LiveObject, wholeObject } from "../../live/live-object.js";
import { holdsData } from "../../model/hook-runs.js";
import { firstMatch, type Next, type Rule } from "../decision.js";
import { isKept } from "../ownership/orphaning.js";
import { isOwned } from "../ownership/owner.js";
import { tryRead, tryWrite } from "../retry.js";
import { hookFailed } from "./failure.js";
import type { HookItem } from "./run-state.js";

/** A hook whose turn has come. */
export interface Due {
  item: HookItem;
  now: number;
  /** An ordinary manifest names the same object. */
  isOrdinaryToo: boolean;
}

interface Existing extends Due {
  live: LiveObject;
}

/** For this many failures, a custom resource may only be invalid because the API server has yet to learn its CRD. */
const failuresWhileLearning = 3;

/** Whether `--adopt` makes the object the work's own: it is a hook that a release has left behind. */
export function isLeftByRelease({ desired, live, entry }: HookItem): boolean {
  if (!live || !desired.options.adopt || entry?.owned) return false;
  return hookOf(wholeObject(live)) !== undefined;
}

/** Whether a delete policy may delete the object. */
function mayDelete({ item, isOrdinaryToo }: Due, live: LiveObject): boolean {
  const neededElsewhere = item.neededByAgent || item.sharers.some(({ wanted }) => wanted?.());
  return isOwned(item, live) && !isOrdinaryToo && !holdsData(item.address) && !neededElsewhere;
}

function terminating({ live }: Existing): Next | undefined {
  return live.terminating
    ? { is: "waiting", reason: "Terminating", message: "an earlier one is being deleted" }
    : undefined;
}

/** Writing to somebody else's Job would run nothing, and would pass its outcome off as the hook's. */
function foreignTask({ item, live, isOrdinaryToo }: Existing): Next | undefined {
  if (!isTask(item.address) || isOrdinaryToo || isOwned(item, live)) return undefined;
  const message = "an object of its name exists and is not this work's: delete it, or apply with --adopt";
  return { is: "failed", error: hookFailed(item.desired, "AlreadyExists", message) };
}

function runningForOtherWork({ item, live }: Existing): Next | undefined {
  const starter = item.sharers.find(({ entry }) => entry.uid === live.uid && entry.lastApply);
  if (!starter || !runsToAnEnd(item.address) || live.ready.reason !== "InProgress") return undefined;
  return {
    is: "waiting",
    reason: "WaitingForOtherWork",
    message: `it is running for the work ${starter.work}`,
  };
}

/** A Job or Pod runs only when it is created, so it is replaced whatever its policy says. */
function replaced(existing: Existing): Next | undefined {
  const { item, live, now } = existing;
  const byPolicy =
    item.desired.hook.deletePolicies.includes("before-hook-creation") && !isKept(item, live, "keepOnPrune");
  return (byPolicy || runsToAnEnd(item.address)) && mayDelete(existing, live)
    ? tryWrite(item, now, "delete")
    : undefined;
}

const reasonsNotToUpdate: readonly Rule<Existing>[] = [
  terminating,
  foreignTask,
  runningForOtherWork,
  replaced,
];

/** An error that waiting cannot end fails the hook. It has not run, so the write is still retried. */
function asHookFailure({ item }: Due, next: Next): Next {
  if (next.is !== "failed" || !isFinal(next.error) || next.error.cause.case === "hookFailed") return next;
  const { until, error } = next;
  if (
    error.cause.case === "invalid" &&
    isCustom(item.address) &&
    (item.failedWrite?.failures ?? 0) <= failuresWhileLearning
  )
    return { is: "waiting", reason: "WaitingForDefinition", message: error.message, busy: true, until };
  return { is: "failed", error: hookFailed(item.desired, "NotApplied", error.message), until };
}

/** The next step towards starting a hook. */
export function decideStart(due: Due): Next {
  const { item, now } = due;
  const { live } = item;
  const error = item.desired.error ?? item.fault;
  if (error) return { is: "failed", error };
  if (live === undefined) return tryRead(item, now);
  const exception = live && firstMatch(reasonsNotToUpdate, { ...due, live });
  return asHookFailure(due, exception ?? tryWrite(item, now, live ? "update" : "create"));
}

/** The next step towards deleting what a run has left, if there is one. */
export function decideCleanUp(due: Due, isOfRun: (live: LiveObject) => boolean): Next | undefined {
  const { item, now } = due;
  const { live } = item;
  if (live === undefined) return item.fault || item.desired.error ? undefined : tryRead(item, now);
  return live && !live.terminating && isOfRun(live) && mayDelete(due, live)
    ? tryWrite(item, now, "delete")
    : undefined;
}
