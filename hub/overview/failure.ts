import type { Cause } from "../fleet/status/cluster-progress.js";
import type { Category, WorkEntry } from "../index/entries.js";
import { hasFailed, reportStateOf } from "../index/work-state.js";

export interface Failure extends Cause {
  /** It lasts until someone changes something. */
  final: boolean;
}

export interface Trouble {
  failure: Failure | undefined;
  /** The types of the work's errors, and the reasons why it or its pods fail. */
  errors: readonly string[];
}

const untroubled: Trouble = { failure: undefined, errors: [] };

/** A work whose pods fail counts as progressing until its deadline passes, but someone should look at it now. */
export function troubleOf(work: WorkEntry, category: Category, epoch: bigint): Trouble {
  if (!work.reported?.problem && !work.reported?.errorTypes.length) return untroubled;
  const { problem, errorTypes } = work.reported;
  const reportState = reportStateOf(work, epoch);
  // While it is Pending, the report is about an earlier generation.
  if (reportState === "Pending") return untroubled;
  const mayFail = reportState === "Current" && (category === "failed" || category === "progressing");
  const ofPods = mayFail ? problem?.ofPods : undefined;
  const cause = category === "failed" ? (problem ?? { reason: errorTypes[0] ?? "", message: "" }) : ofPods;
  return {
    failure: cause && { reason: cause.reason, message: cause.message, final: hasFailed(work) },
    errors: [...new Set([...errorTypes, cause?.reason ?? "", ofPods?.reason ?? ""])].filter(Boolean),
  };
}
