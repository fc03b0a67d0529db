import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import { isTrue } from "../../shared/work/condition.js";
import { addCount } from "../model/counts.js";
import { shownConditions } from "./conditions.js";
import type { Category, ClusterEntry, ClusterTally, StatusSummary, WorkEntry } from "./entries.js";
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

function count(
  { counts, failed }: ClusterTally,
  work: WorkEntry,
  summary: StatusSummary | null | undefined,
  change: 1 | -1,
): void {
  if (!summary) return;
  addCount(counts, summary, change);
  if (change < 0) failed.delete(work);
  else if (summary.category === "failed") failed.add(work);
}

function tallyOf(works: Iterable<WorkEntry>, epoch: bigint): ClusterTally {
  const tally: ClusterTally = { counts: new Map(), failed: new Set() };
  for (const work of works) count(tally, work, statusSummaryOf(work, epoch), 1);
  return tally;
}

function clusterTallyOf(cluster: ClusterEntry, epoch: bigint): ClusterTally {
  cluster.tally ??= tallyOf(cluster.works.values(), epoch);
  return cluster.tally;
}

/** Call after each change that may show on the work. */
export function updateSummary(work: WorkEntry, epoch: bigint): void {
  const { tally } = work.cluster;
  if (tally) count(tally, work, work.summary, -1);
  work.summary = undefined;
  if (tally) count(tally, work, statusSummaryOf(work, epoch), 1);
}

/** The cluster's works whose category is `failed`. */
export function failedWorksOf(cluster: ClusterEntry, epoch: bigint): ReadonlySet<WorkEntry> {
  return clusterTallyOf(cluster, epoch).failed;
}

/** How many of the cluster's works have each summary. The map changes with them. */
export function summaryCountsOf(cluster: ClusterEntry, epoch: bigint): ReadonlyMap<StatusSummary, number> {
  return clusterTallyOf(cluster, epoch).counts;
}

/** The same for one team's works. It is not cached. */
export function teamSummaryCountsOf(
  cluster: ClusterEntry,
  team: string,
  epoch: bigint,
): ReadonlyMap<StatusSummary, number> {
  return tallyOf(
    [...cluster.works.values()].filter((work) => teamOf(work) === team),
    epoch,
  ).counts;
}
