import type { Operation } from "../../../proto/gen/spokework/v1/report_pb.js";
import { textAt } from "../../../shared/base/json.js";
import { isDefinition, isNamespace } from "../../kube/address.js";
import { type LiveObject, wholeObject } from "../../live/live-object.js";
import type { Item } from "../../model/item.js";
import { isAt, type Stage } from "../../model/operation.js";
import { type Decision, isBusy, type PlanInput } from "../decision.js";
import { countsAsReady } from "../readiness.js";
import type { HookPlan } from "./plan-hooks.js";
import { hasSucceeded, isOnFailure } from "./sequence.js";

/** What is known of an ordinary object before the work's first generation is enforced. */
export type Presence = "absent" | "present" | "handedOver";

const releaseMarks = ["meta.helm.sh/release-name", "argocd.argoproj.io/tracking-id"];

/** Many works list the same Namespace or CRD, so one says nothing about where an application comes from or goes. */
export function isContainer({ address }: Pick<Item, "address">): boolean {
  return isNamespace(address) || isDefinition(address);
}

/** For an object that the work adopts. */
export function presenceOf(live: LiveObject | undefined): Presence {
  if (!live) return "absent";
  const object = wholeObject(live);
  return releaseMarks.some((mark) => textAt(object, "metadata", "annotations", mark))
    ? "handedOver"
    : "present";
}

/** Whether a first generation takes over an application that runs. Sharing a few objects with one does not. */
export function takesOver(objects: readonly Presence[]): boolean {
  return (
    objects.includes("handedOver") || objects.filter((each) => each === "present").length > objects.length / 2
  );
}

/** Whether another work goes on with objects of the one that is being deleted. */
function handsOver({ items, successors }: PlanInput): boolean {
  return items.some(
    (item) =>
      !isContainer(item) &&
      item.entry?.lastApply &&
      (item.listedBy || successors?.has(item.key) || item.sharers.some(({ wanted }) => wanted?.())),
  );
}

function hasFinished({ runs, decisions }: HookPlan, phase: string): boolean {
  return (
    runs.every((run) => run.item.desired.phase !== phase || hasSucceeded(run)) && !decisions.some(isBusy)
  );
}

/** The stage that a deletion goes on to, if it may. */
export function nextDeletionStage(deletion: Operation, hooks: HookPlan, input: PlanInput): Stage | undefined {
  if (isAt(deletion, "done")) return undefined;
  if (isAt(deletion, "new") && !input.mayPrune) return undefined;
  if (deletion.skipsHooks) return "done";
  if (isAt(deletion, "new")) return !deletion.installed || handsOver(input) ? "done" : "pre-delete";
  if (isAt(deletion, "delete")) return input.items.length === 0 ? "post-delete" : undefined;
  if (!hasFinished(hooks, deletion.stage)) return undefined;
  const hasPostDelete = hooks.runs.some(({ item }) => item.desired.phase === "post-delete");
  return isAt(deletion, "pre-delete") && hasPostDelete ? "delete" : "done";
}

/** The stage that an install, an upgrade or a rollback goes on to, if it may. */
export function nextApplyStage(
  operation: Operation,
  hooks: HookPlan,
  objects: readonly Decision[],
): Stage | undefined {
  if (isAt(operation, "new")) return "pre-apply";
  if (isAt(operation, "pre-apply"))
    return operation.skipsHooks || hasFinished(hooks, "pre-apply") ? "apply" : undefined;
  // Only on-failure hooks tell the last two stages apart.
  if (isAt(operation, "done") || !hooks.runs.some(isOnFailure)) return undefined;
  const ready = objects.every(
    (each) => !each.item.desired || (each.next.is === "done" && countsAsReady(each)),
  );
  return ready && hooks.runs.every((run) => isOnFailure(run) || hasSucceeded(run)) ? "done" : undefined;
}
