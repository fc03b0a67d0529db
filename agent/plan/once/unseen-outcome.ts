import type { AppliedOnce } from "../../../proto/gen/spokework/v1/report_pb.js";
import { findCondition } from "../../../shared/work/condition.js";
import { resourceError } from "../../../shared/work/resource-error.js";
import { isCustom, runsToAnEnd } from "../../kube/kinds.js";
import type { DesiredObject } from "../../model/desired-object.js";
import type { Item } from "../../model/item.js";
import { isMarkOf } from "../../model/once-mark.js";
import type { Next } from "../decision.js";

/** Whether an apply-once object had neither succeeded nor failed when it was last seen. */
export function lacksOutcome(
  { address, options }: DesiredObject,
  record: Partial<Pick<AppliedOnce, "outcome" | "awaitsOutcome">> | undefined,
): boolean {
  if (record?.awaitsOutcome === false) return false;
  const ready = findCondition(record?.outcome, "Ready");
  if (ready) return ready.status !== "True" && ready.reason !== "Failed";
  // A ConfigMap that was never observed has no outcome to miss.
  return runsToAnEnd(address) || options.conditionRules.some((rule) => rule.condition === "Ready");
}

const cause = "it was applied, and was gone before it was seen to succeed or fail";
const message = `${cause}: run it again with "spokework sync work --rerun", or drop it from the work if it succeeded`;

/** The error of an object that was applied once and has vanished, where nothing shows how that ended. */
export function unseenOutcome(
  item: Item,
  desired: DesiredObject,
  record: AppliedOnce | undefined,
): Next | undefined {
  // A custom resource may be a run too, such as a Workflow.
  if (!runsToAnEnd(item.address) && !isCustom(item.address)) return undefined;
  const replaced =
    runsToAnEnd(item.address) && item.live?.appliedOnce && !isMarkOf(item.live.appliedOnce, item, desired);
  if (desired.options.strategy !== "Once" || (item.live && !replaced) || !lacksOutcome(desired, record))
    return undefined;
  return { is: "failed", error: resourceError(message, { case: "applyOnceUncertain", value: { cause } }) };
}
