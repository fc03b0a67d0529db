import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import { isTrue } from "../../shared/work/condition.js";
import { shownConditions } from "./conditions.js";
import type { Category, ClusterEntry, StatusSummary, WorkEntry } from "./entries.js";
import { bareConditions } from "./interning.js";
import { hasFailed, isListed, isOutOfTouch, isReady, reportStateOf, teamOf } from "./work-state.js";

const summaries = new WeakMap<readonly Condition[], StatusSummary[]>();

function categoryOf(work: WorkEntry, epoch: bigint): Category {
  const { desired, reported, cluster } = work;
  if (!cluster.presence || isOutOfTouch(cluster)) return "outOfTouch";
  const reportState = reportStateOf(work, epoch);
  if (reportState === "Unclaimed") return "unclaimed";
  if (reportState === "HubBehind") return "hubBehind";
  if (desired?.paused || cluster.record?.policy?.pause) return "paused";
  if (reportState === "Current" && (reported?.errorTypes.length || hasFailed(work))) return "failed";
  if (desired?.deleting) return "deleting";
  if (reportState !== "Current") return "progressing";
  return isTrue(reported?.conditions, "Paused") ? "paused" : isReady(work) ? "ready" : "progressing";
}

function summarize(work: WorkEntry, epoch: bigint): StatusSummary {
  const shown = shownConditions(work, epoch);
  const conditions = shown === work.reported?.conditions ? shown : bareConditions(shown);
  const category = categoryOf(work, epoch);
  const hasErrors = Boolean(work.reported?.errorTypes.length);
  const alike = summaries.get(conditions) ?? [];
  const known = alike.find((each) => each.category === category && each.hasErrors === hasErrors);
  if (known) return known;
  const summary = { category, conditions, hasErrors };
  summaries.set(conditions, [...alike, summary]);
  return summary;
}

/** Null for a work that the API does not list. The result is cached on the entry until the entry changes. */
export function statusSummaryOf(work: WorkEntry, epoch: bigint): StatusSummary | null {
  if (work.summary === undefined) work.summary = isListed(work, epoch) ? summarize(work, epoch) : null;
  return work.summary;
}

function countSummaries(works: Iterable<WorkEntry>, epoch: bigint): Map<StatusSummary, number> {
  const counts = new Map<StatusSummary, number>();
  for (const work of works) {
    const summary = statusSummaryOf(work, epoch);
    if (summary) counts.set(summary, (counts.get(summary) ?? 0) + 1);
  }
  return counts;
}

/** How many of the cluster's works have each summary. The result is cached likewise. */
export function summaryCountsOf(cluster: ClusterEntry, epoch: bigint): ReadonlyMap<StatusSummary, number> {
  cluster.summaryCounts ??= countSummaries(cluster.works.values(), epoch);
  return cluster.summaryCounts;
}

/** The same for one team's works. It is not cached. */
export function teamSummaryCountsOf(
  cluster: ClusterEntry,
  team: string,
  epoch: bigint,
): ReadonlyMap<StatusSummary, number> {
  return countSummaries(
    [...cluster.works.values()].filter((work) => teamOf(work) === team),
    epoch,
  );
}
