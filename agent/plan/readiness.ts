import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import { condition, findCondition } from "../../shared/work/condition.js";
import { runsToAnEnd } from "../kube/kinds.js";
import type { Item } from "../model/item.js";
import { isMarkOf } from "../model/once-mark.js";
import { type Decision, failsWith } from "./decision.js";
import { hasManifest } from "./drift.js";
import { lacksOutcome } from "./once/unseen-outcome.js";

/** The live Job or Pod is another manifest's run, as after a rollback, so its outcome says nothing of this one. */
export function isAnotherRun(item: Item): boolean {
  const { live, desired, address } = item;
  if (!live?.appliedOnce || desired?.options.strategy !== "Once") return false;
  return runsToAnEnd(address) && !isMarkOf(live.appliedOnce, item, desired);
}

/** An apply-once object that has run, or one that has completed, and that has been deleted or replaced since. */
export function ranAndIsGone({ item, next }: Decision): boolean {
  return (
    next.is === "done" &&
    (!item.live || item.live.terminating || isAnotherRun(item)) &&
    (next.reason === "AppliedOnce" || next.reason === "Completed")
  );
}

/** Ready is about the manifest that the work asks for, never about an older one that is still running. */
export function readyCondition(decision: Decision): Condition {
  const { live, desired, entry, fault, observed } = decision.item;
  const byRule = findCondition(observed?.outcome, "Ready");
  if (ranAndIsGone(decision)) {
    if (byRule && (byRule.status === "True" || byRule.reason === "Failed")) return byRule;
    return condition("Ready", "Unknown", "AppliedOnce", "it was deleted before it was seen to finish");
  }
  const { next } = decision;
  if (failsWith(decision, "applyOnceUncertain")) return condition("Ready", "Unknown", "ApplyOnceUncertain");
  if (fault || live === undefined) return condition("Ready", "Unknown", "NotObserved");
  if (live === null) return condition("Ready", "False", "NotFound");
  const current = next.is === "done" || (desired && entry?.uid === live.uid && hasManifest(entry, desired));
  if (!current)
    return condition(
      "Ready",
      "False",
      "NotApplied",
      "the live object is not the one that this generation asks for",
    );
  return byRule ?? live.ready;
}

/** An object that ran and is gone holds nothing up if it had no outcome to wait for, or was found Complete. */
export function countsAsReady(decision: Decision): boolean {
  const { status } = readyCondition(decision);
  const { item, next } = decision;
  if (status !== "Unknown" || !item.desired || !ranAndIsGone(decision)) return status === "True";
  return (next.is === "done" && next.reason === "Completed") || !lacksOutcome(item.desired, item.observed);
}
