import { describeObject } from "../kube/address.js";
import type { Item } from "../model/item.js";
import { decideApply } from "./apply/rules.js";
import { type Decision, isWrite, type Next, type PlanInput, waitingBriefly, waitsFor } from "./decision.js";
import { onceHold, runsOnce } from "./once/apply-once.js";
import { awaitAgentRollout } from "./order/agent-rollout.js";
import { pickFirst, putFirst } from "./order/blockers-first.js";
import { awaitDefinitions } from "./order/definitions.js";
import { orderApplies, orderRemovals } from "./order/waves.js";
import { isAwaitedElsewhere, sharedResourceHold } from "./ownership/sharing.js";
import { holdOfObject } from "./pause-and-windows.js";
import { holdsPrunes } from "./prune/after-apply.js";
import { prunesInUse } from "./prune/in-use.js";
import { decidePrune } from "./prune/rules.js";
import { tryRead } from "./retry.js";

/** The decisions of one work while they are being put in order. */
interface Schedule {
  input: PlanInput;
  all: readonly Decision[];
  wanted: readonly Decision[];
  dropped: readonly Decision[];
  /** The writes that wait for no wave and no other object. */
  first: Set<Decision>;
}

/** Replaces the writes among the decisions by the wait that `held` gives, where it gives one. */
function holdWrites(decisions: readonly Decision[], held: (item: Item) => Next | undefined): void {
  for (const decision of decisions) {
    if (isWrite(decision)) decision.next = held(decision.item) ?? decision.next;
  }
}

function except(decisions: readonly Decision[], excepted: ReadonlySet<Decision>): readonly Decision[] {
  return excepted.size > 0 ? decisions.filter((decision) => !excepted.has(decision)) : decisions;
}

function pausedMeansNoWrites({ all, input: { hold } }: Schedule): void {
  holdWrites(all, (item) => holdOfObject(item, hold));
}

function hooksAndDependenciesGoFirst({ all, input: { holdWrite } }: Schedule): void {
  if (holdWrite) holdWrites(all, holdWrite);
}

function onceWaitsForHub({ wanted, input }: Schedule): void {
  holdWrites(wanted, (item) => onceHold(item, input));
}

function sharedResourceHoldsGeneration({ all, wanted, dropped, first, input }: Schedule): void {
  for (const decision of dropped) if (isAwaitedElsewhere(decision, input)) first.add(decision);
  holdWrites(except(all, first), sharedResourceHold(wanted, input));
}

function blockersGoFirst({ all, first, input }: Schedule): void {
  for (const decision of pickFirst(all, input)) first.add(decision);
}

function prunesWaitForApplies({ wanted, dropped, first }: Schedule): void {
  const unapplied = wanted.find(holdsPrunes)?.item;
  if (!unapplied) return;
  const message = `it is pruned once ${describeObject(unapplied.address)} has applied`;
  holdWrites(except(dropped, first), () => ({ is: "waiting", reason: "WaitingForApply", message }));
}

function prunesWaitForPods({ all, first }: Schedule): void {
  for (const [decision, wait] of prunesInUse(all)) if (!first.has(decision)) decision.next = wait;
}

/** An orphan that is listed again is released first, so it too waits to learn which works share it. */
function prunesWaitForHub({ all, input }: Schedule): void {
  if (input.mayPrune) return;
  holdWrites(all, ({ desired, entry }) => (!desired || entry?.orphaning ? waitingBriefly : undefined));
}

function removalsGoInReverse({ dropped, first }: Schedule): void {
  const isDue = (decision: Decision): boolean =>
    decision.next.is !== "done" && !waitsFor(decision, "WaitingForReady");
  orderRemovals(except(dropped, first).filter(isDue));
}

/** So that its status can say whether it exists. */
function waitingObjectsAreRead({ wanted, input }: Schedule): void {
  for (const decision of wanted) {
    const { item, next } = decision;
    const unseen = item.live === undefined && !item.desired?.error && !item.fault;
    if (unseen && next.is === "waiting" && !next.busy) decision.next = tryRead(item, input.now);
  }
}

/** The reasons why a write waits. Each rule sees what the rules before it have left. */
const orderRules: readonly ((schedule: Schedule) => void)[] = [
  pausedMeansNoWrites,
  hooksAndDependenciesGoFirst,
  onceWaitsForHub,
  sharedResourceHoldsGeneration,
  ({ wanted }) => awaitDefinitions(wanted),
  blockersGoFirst,
  ({ wanted }) => awaitAgentRollout(wanted),
  ({ wanted, first }) => orderApplies(wanted, first),
  prunesWaitForApplies,
  prunesWaitForPods,
  prunesWaitForHub,
  removalsGoInReverse,
  ({ all, first }) => putFirst(all, first),
  waitingObjectsAreRead,
];

/** What each object needs, taken by itself. */
export function decide(input: PlanInput): Decision[] {
  // Other objects may show that the state was lost, so all are read before one runs once.
  const readAll = input.items.some(
    ({ desired }) => desired && runsOnce(desired) && !input.appliedOnce.has(desired.digest),
  );
  return input.items.flatMap((item) => {
    const { desired, entry } = item;
    if (desired && !entry?.orphaning)
      return { item, next: decideApply({ item, desired, input, mustRead: readAll || runsOnce(desired) }) };
    return entry ? { item, next: decidePrune(item, entry, input) } : [];
  });
}

/** Makes the writes wait that may not happen yet. It changes the decisions in place. */
export function schedule(all: Decision[], input: PlanInput): Decision[] {
  const wanted = all.filter(({ item }) => item.desired);
  const dropped = all.filter(({ item }) => !item.desired);
  const state: Schedule = { input, all, wanted, dropped, first: new Set() };
  for (const rule of orderRules) rule(state);
  return all;
}

/** A pure function from all that is known to what comes next for each object, and why. */
export function plan(input: PlanInput): Decision[] {
  return schedule(decide(input), input);
}
