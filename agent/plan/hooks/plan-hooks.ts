import type { Operation } from "../../../proto/gen/spokework/v1/report_pb.js";
import { findCondition } from "../../../shared/work/condition.js";
import { resourceError } from "../../../shared/work/resource-error.js";
import { describeObject } from "../../kube/address.js";
import { isTask } from "../../kube/kinds.js";
import { type Item, writes } from "../../model/item.js";
import { isMarkOf } from "../../model/once-mark.js";
import { holdsBack, isAt } from "../../model/operation.js";
import type { Decision, Next, PlanInput } from "../decision.js";
import { onceHold } from "../once/apply-once.js";
import { holdOfObject } from "../pause-and-windows.js";
import { tryRead, tryWrite } from "../retry.js";
import { describeRun } from "./failure.js";
import { deadlineOf, type HookItem, stateOf } from "./run-state.js";
import {
  awaitTurn,
  hasBegun,
  hasFailed,
  isCleanUpDue,
  isOnFailure,
  type Run,
  waitingForHook,
} from "./sequence.js";
import { type Due, decideCleanUp, decideStart } from "./start.js";

/** All that the planning of hooks may know. */
export interface HookInput {
  input: PlanInput;
  operation: Operation;
  /** The decisions for the generation's ordinary objects. None while it waits, or is being deleted. */
  objects: readonly Decision[];
  /** Every hook of the generation, also those that this type of operation does not run. */
  listed: readonly HookItem[];
  /** The Namespaces and CRDs of a generation that waits for its pre-apply hooks. */
  prerequisites: readonly Item[];
  /** Whether an ordinary manifest names the hook's object. */
  isOrdinaryToo(item: HookItem): boolean;
}

export interface HookPlan {
  runs: readonly Run[];
  prerequisites: Decision[];
  /** The reads and writes that are due or failing, and the waits that end at a time. */
  decisions: Decision[];
}

/** The runs that an operation of this type has, in order. */
export function runsOf(items: readonly HookItem[], type: string, records: PlanInput["appliedOnce"]): Run[] {
  return items
    .filter(({ desired }) => desired.on.some((each) => each === type))
    .map((item) => {
      const record = records.get(item.desired.digest);
      return { item, record, state: stateOf(item, record) };
    });
}

/** It is created if it is missing. An existing one changes with the other ordinary objects. */
function decidePrerequisite(item: Item, now: number): Next {
  const { desired, live, fault } = item;
  const error = desired?.error ?? fault;
  if (error) return { is: "failed", error };
  if (live === undefined) return tryRead(item, now);
  if (!live) return tryWrite(item, now, "create");
  return live.ready.status === "True"
    ? { is: "done", reason: "Applied" }
    : waitingForHook(live.ready.message);
}

function uncertain({ item }: Run, now: number): Next {
  if (item.live === undefined && !item.fault && !item.desired.error) return tryRead(item, now);
  const cause = `nothing on the cluster shows whether ${describeRun(item.desired)} has run`;
  return { is: "failed", error: resourceError(cause, { case: "applyOnceUncertain", value: { cause } }) };
}

function running({ item, record }: Run, now: number): Next {
  if (item.fault) return { is: "failed", error: item.fault };
  if (item.live === undefined) return tryRead(item, now);
  const { message = "" } = findCondition(item.observed?.outcome, "Ready") ?? item.live?.ready ?? {};
  return {
    is: "waiting",
    reason: "WaitingForHook",
    message,
    until: record && deadlineOf(item.desired, record),
  };
}

function dueOf({ item }: Run, { input, isOrdinaryToo }: HookInput): Due {
  return { item, now: input.now, isOrdinaryToo: isOrdinaryToo(item) };
}

/** Why no hook of the run's phase may start yet, if none may. */
function awaitPhase(
  run: Run,
  runs: readonly Run[],
  hooks: HookInput,
  missing: Item | undefined,
): Next | undefined {
  const { operation, objects } = hooks;
  const { phase } = run.item.desired;
  if (operation.awaitsDependencies) return waitingForHook("it runs once the dependencies are Ready");
  if (isAt(operation, "new")) return waitingForHook("it has yet to start");
  if (phase === "on-failure") {
    const begun = runs.some((other) => isOnFailure(other) && hasBegun(other));
    const due = begun || (!isAt(operation, "done") && hasFailed(objects, runs));
    return due ? undefined : waitingForHook("it runs if a hook or an object fails");
  }
  if (missing) return waitingForHook(`it runs once ${describeObject(missing.address)} is Ready`);
  const inStage =
    operation.type === "delete" ? isAt(operation, phase) : phase === "pre-apply" || !holdsBack(operation);
  return inStage ? undefined : waitingForHook("its phase has yet to start");
}

function decideRun(
  run: Run,
  runs: readonly Run[],
  hooks: HookInput,
  missing: Item | undefined,
): Next | undefined {
  const { input, operation, objects } = hooks;
  switch (run.state) {
    case "succeeded":
      return undefined;
    case "failed":
      return run.record?.failure && { is: "failed", error: run.record.failure };
    case "uncertain":
      return uncertain(run, input.now);
    case "running":
      return running(run, input.now);
    case "pending": {
      const wait = awaitPhase(run, runs, hooks, missing) ?? awaitTurn(run, runs, objects);
      if (wait) return wait;
      const mayHaveRun = operation.uncertain && !run.record && isTask(run.item.address);
      return mayHaveRun ? uncertain(run, input.now) : decideStart(dueOf(run, hooks));
    }
  }
}

/** Pauses, sync windows and unconfirmed records hold a hook like any write. */
function unlessHeld(item: Item, next: Next, input: PlanInput): Next {
  if (next.is !== "step" || !writes(next.action)) return next;
  return holdOfObject(item, input.hold) ?? onceHold(item, input) ?? next;
}

/** The watches miss what a release has left behind, so a work that adopts must read it. */
function readLeftovers({ listed, input }: HookInput, taken: ReadonlySet<string>): Decision[] {
  const unseen = listed.filter(
    ({ key, desired, live, entry, fault }) =>
      desired.options.adopt &&
      live === undefined &&
      entry &&
      !entry.owned &&
      !desired.error &&
      !fault &&
      !taken.has(key),
  );
  return [...new Map(unseen.map((item) => [item.key, item])).values()].map((item) => ({
    item,
    next: tryRead(item, input.now),
  }));
}

/** A pure function from the operation's runs to what comes next for each. It sets their `next`. */
export function planHooks(runs: readonly Run[], hooks: HookInput): HookPlan {
  const { input, operation, objects } = hooks;
  if (operation.skipsHooks) return { runs, prerequisites: [], decisions: readLeftovers(hooks, new Set()) };
  const prerequisites = hooks.prerequisites.map((item) => ({
    item,
    next: unlessHeld(item, decidePrerequisite(item, input.now), input),
  }));
  const missing = prerequisites.find(({ next }) => next.is !== "done")?.item;
  const decisions: Decision[] = prerequisites.filter(({ next }) => next.is !== "done");

  for (const run of runs) {
    const { item } = run;
    const next = decideRun(run, runs, hooks, missing);
    run.next = next && unlessHeld(item, next, input);
    const awaitsTurn = run.state === "pending" && next?.is === "waiting" && next.reason === "WaitingForHook";
    if (run.next && !awaitsTurn && run.state !== "failed") decisions.push({ item, next: run.next });
  }

  // One object may serve several runs, and gets one step at a time.
  const taken = new Set(decisions.map(({ item }) => item.key));
  for (const run of runs) {
    const { item } = run;
    if (taken.has(item.key) || !isCleanUpDue(run, runs, objects, !holdsBack(operation))) continue;
    const next = decideCleanUp(dueOf(run, hooks), (live) => isMarkOf(live.appliedOnce, item, item.desired));
    if (!next) continue;
    taken.add(item.key);
    decisions.push({ item, next: unlessHeld(item, next, input) });
  }
  return { runs, prerequisites, decisions: [...decisions, ...readLeftovers(hooks, taken)] };
}

/** What `--rerun` forgets: failed and uncertain runs, and what those need that a delete policy has removed. */
export function runsToRetry(runs: readonly Run[]): Run[] {
  const failed = runs.filter(
    ({ state, next }) =>
      state === "failed" || state === "uncertain" || (state === "pending" && next?.is === "failed"),
  );
  const phases = new Set(failed.map(({ item }) => item.desired.phase));
  const supporting = runs.filter(
    ({ item, state }) =>
      state === "succeeded" && phases.has(item.desired.phase) && !isTask(item.address) && !item.live,
  );
  return [...failed, ...supporting];
}
