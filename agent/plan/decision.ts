import type { AppliedOnce } from "../../proto/gen/spokework/v1/report_pb.js";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { type Action, type AwaitedWork, type Item, writes } from "../model/item.js";

/** Why the whole work may not write now. */
export interface Hold {
  reason: "Paused" | "BlockedBySyncWindow" | "Starting";
  message: string;
  /** When it ends by itself, if it does. */
  until?: number;
}

/** All that the planner may know. */
export interface PlanInput {
  now: number;
  spec: WorkSpec | undefined;
  items: readonly Item[];
  appliedOnce: ReadonlyMap<string, AppliedOnce>;
  hold?: Hold;
  /** The apply-once records may be a restored copy, until the hub has been asked. */
  unconfirmed?: boolean;
  /** The work has a tombstone. */
  deleting?: { orphan: boolean };
  /** Every write that the hub made before this work's has arrived, so an object that moved has its new work. */
  mayPrune: boolean;
  /** By key: the work that is going to take a dropped object over. */
  successors?: ReadonlyMap<string, AwaitedWork>;
  /** The cluster refuses to store the agent's state, perhaps because of a webhook that the work shipped. */
  stateUnwritable?: boolean;
  /** Why an object's write waits for a hook or for another work, if it does. */
  holdWrite?(item: Item): Next | undefined;
}

/** What comes next for one object. `until` is the time at which to plan again. */
export type Next =
  | { is: "done"; reason: string; message?: string }
  /** `early`: it goes ahead of objects that have yet to be applied. */
  | { is: "step"; action: Action; early?: boolean }
  /** `busy`: the wait will end shortly, without anyone's help. */
  | { is: "waiting"; reason: string; message: string; busy?: boolean; until?: number }
  | { is: "failed"; error: ResourceError; reason?: string; until?: number };

export interface Decision {
  item: Item;
  next: Next;
}

/** A rule says what comes next for its subject, or leaves that to the rules after it. */
export type Rule<Subject> = (subject: Subject) => Next | undefined;

/** The answer of the first rule that has one. */
export function firstMatch<Subject>(rules: readonly Rule<Subject>[], subject: Subject): Next | undefined {
  for (const rule of rules) {
    const next = rule(subject);
    if (next) return next;
  }
  return undefined;
}

export function step(action: Action): Next {
  return { is: "step", action };
}

/** For a write that only waits for other steps of the same pass. */
export const waitingBriefly = {
  is: "waiting",
  reason: "Progressing",
  message: "",
  busy: true,
} as const satisfies Next;

export function isWrite({ next }: Decision): boolean {
  return next.is === "step" && writes(next.action);
}

export function isStep({ next }: Decision, ...actions: Action[]): boolean {
  return next.is === "step" && actions.includes(next.action);
}

export function waitsFor({ next }: Decision, reason: string): boolean {
  return next.is === "waiting" && next.reason === reason;
}

export function failsWith({ next }: Decision, cause: ResourceError["cause"]["case"]): boolean {
  return next.is === "failed" && next.error.cause.case === cause;
}

/**
 * The error of a write that is due again, and will probably fail again. A slow one, as behind a webhook that
 * hangs, is always due, so nothing may wait for it.
 */
function lastingError({ item: { failedWrite }, next }: Decision): ResourceError | undefined {
  if (next.is !== "step" || next.action !== failedWrite?.action) return undefined;
  return failedWrite.error?.cause.case === "unavailable" || failedWrite.failures > 3
    ? failedWrite.error
    : undefined;
}

/** Whether the object is making progress, so that it is worth waiting for. */
export function isBusy(decision: Decision): boolean {
  const { next } = decision;
  return next.is === "step" ? !lastingError(decision) : next.is === "waiting" && next.busy === true;
}

/** The decision as the status shows it: an object with a lasting error has failed until its retry succeeds. */
export function asReported(decision: Decision): Decision {
  const error = lastingError(decision);
  return error ? { ...decision, next: { is: "failed", error } } : decision;
}
