import type { AppliedOnce } from "../../../proto/gen/spokework/v1/report_pb.js";
import { isFinal } from "../../../shared/work/resource-error.js";
import { describeObject } from "../../kube/address.js";
import { awaitsReady } from "../../model/hook-runs.js";
import type { Item } from "../../model/item.js";
import { type Decision, isBusy, type Next } from "../decision.js";
import { isRepair } from "../drift.js";
import { countsAsReady, readyCondition } from "../readiness.js";
import { describeRun } from "./failure.js";
import type { HookItem, RunState } from "./run-state.js";

// The order among hooks, and between hooks and ordinary objects.

/** A run of the present operation. `next` is absent while there is nothing to do or to wait for. */
export interface Run {
  item: HookItem;
  record?: AppliedOnce;
  state: RunState;
  next?: Next;
}

const phaseOf = ({ item }: Run): string => item.desired.phase;
const waveOf = (item: Item): number => item.desired?.options.wave ?? 0;
const isApplied = ({ item, next }: Decision): boolean => !item.desired || next.is === "done";
const isReady = (decision: Decision): boolean =>
  !decision.item.desired || (isApplied(decision) && countsAsReady(decision));

export const hasSucceeded = ({ state }: Run): boolean => state === "succeeded";
export const isOnFailure = (run: Run): boolean => phaseOf(run) === "on-failure";

/** A `CreateOnly` hook whose object was there already has succeeded without a start. */
export function hasBegun({ record, state }: Run): boolean {
  return record !== undefined && (state !== "succeeded" || record.startedAt > 0n);
}

export function waitingForHook(message: string): Next {
  return { is: "waiting", reason: "WaitingForHook", message };
}

/** The runs that start on the same occasion as this one, with it. */
function sequenceOf(run: Run, runs: readonly Run[]): Run[] {
  const ready = awaitsReady(run.item.desired);
  return runs.filter((other) => phaseOf(other) === phaseOf(run) && awaitsReady(other.item.desired) === ready);
}

function isOver(sequence: readonly Run[]): boolean {
  const has = (wanted: RunState): boolean => sequence.some(({ state }) => state === wanted);
  return sequence.every(hasSucceeded) || (has("failed") && !has("running"));
}

/** Helm runs one hook at a time. Argo CD starts those of one wave together. */
function mayOverlap(earlier: Run, run: Run): boolean {
  const [a, b] = [earlier.item.desired.hook, run.item.desired.hook];
  return a.tool !== "Helm" && b.tool !== "Helm" && a.weight === b.weight && phaseOf(earlier) === phaseOf(run);
}

/** Whether the generation has failed for good. A failed drift repair is no failure of the generation. */
export function hasFailed(objects: readonly Decision[], runs: readonly Run[]): boolean {
  const isFatal = (next: Next | undefined): boolean => next?.is === "failed" && isFinal(next.error);
  return (
    runs.some((run) => !isOnFailure(run) && run.state !== "succeeded" && isFatal(run.next)) ||
    objects.some(
      (decision) =>
        decision.item.desired &&
        ((isFatal(decision.next) && !isRepair(decision.item)) ||
          readyCondition(decision).reason === "Failed"),
    )
  );
}

/** The object that keeps the run from starting, and what it has yet to become. */
function awaitedObject(run: Run, objects: readonly Decision[]): [Decision | undefined, string] {
  const { desired } = run.item;
  if (desired.phase === "apply") {
    const { weight } = desired.hook;
    const unready = objects.find((each) => waveOf(each.item) < weight && !isReady(each));
    if (unready) return [unready, "Ready"];
    return [
      objects.find((each) => each.item.desired && waveOf(each.item) === weight && isBusy(each)),
      "applied",
    ];
  }
  if (awaitsReady(desired)) return [objects.find((each) => !isReady(each)), "Ready"];
  if (desired.phase !== "post-apply") return [undefined, ""];
  const unapplied = objects.find((each) => !isApplied(each));
  return unapplied
    ? [unapplied, "applied"]
    : [objects.find((each) => !each.item.desired && isBusy(each)), "pruned"];
}

/** Why a pending run may not start yet, if it may not. `runs` is in order. */
export function awaitTurn(run: Run, runs: readonly Run[], objects: readonly Decision[]): Next | undefined {
  const earlier = runs
    .slice(0, runs.indexOf(run))
    .filter((other) => isOnFailure(other) === isOnFailure(run))
    .find((other) => !hasSucceeded(other) && !(other.state === "running" && mayOverlap(other, run)));
  if (earlier) return waitingForHook(`it runs after ${describeRun(earlier.item.desired)}`);
  // A sequence that has begun goes on, or a hook that restarts the pods would hold up the next one.
  if (phaseOf(run) !== "apply" && sequenceOf(run, runs).some(hasBegun)) return undefined;
  const [object, what] = awaitedObject(run, objects);
  return object && waitingForHook(`it runs once ${describeObject(object.item.address)} is ${what}`);
}

/** Gives the wait of an ordinary object's write: for a hook that uses the same object, or one of an earlier wave. */
export function holdForHooks(runs: readonly Run[], beforeApply: boolean): (item: Item) => Next | undefined {
  const usesObject = (run: Run): boolean => {
    if (phaseOf(run) === "apply") return run.state === "running";
    if (phaseOf(run) === "pre-apply") return beforeApply;
    return hasBegun(run) && !isOver(sequenceOf(run, runs));
  };
  const users = new Map(runs.filter(usesObject).map((run) => [run.item.key, run]));
  const unfinished = runs.find((run) => phaseOf(run) === "apply" && !hasSucceeded(run))?.item.desired;
  return (item) => {
    const user = users.get(item.key);
    if (user) return waitingForHook(`${describeRun(user.item.desired)} uses the same object`);
    if (!unfinished || !item.desired || waveOf(item) <= unfinished.hook.weight || isRepair(item))
      return undefined;
    const message = `wave ${waveOf(item)} starts when ${describeRun(unfinished)} has succeeded`;
    return { is: "waiting", reason: "WaitingForWave", message };
  };
}

/** Whether a delete policy asks for the run's object to go now. Later hooks may need one that has succeeded. */
export function isCleanUpDue(
  run: Run,
  runs: readonly Run[],
  objects: readonly Decision[],
  applying: boolean,
): boolean {
  const { hook, phase } = run.item.desired;
  if (run.state === "failed") return hook.deletePolicies.includes("hook-failed");
  if (!hasSucceeded(run) || !hook.deletePolicies.includes("hook-succeeded")) return false;
  if (hook.tool !== "Argo CD" || !phase.endsWith("apply")) return isOver(sequenceOf(run, runs));
  // Argo CD keeps it until the whole sync has succeeded.
  return (
    applying && objects.every(isApplied) && runs.every((other) => isOnFailure(other) || hasSucceeded(other))
  );
}
