import { create } from "@bufbuild/protobuf";
import {
  type Grid,
  GridCell,
  GridSchema,
  type WatchOverviewRequest,
} from "../../proto/gen/spokework/v1/overview_pb.js";
import type { Category } from "../index/entries.js";
import { rankedPage } from "./query.js";
import { emptyTally, type Tally, type TrackedCluster } from "./tracked-works.js";

const cellOf: Record<Category, GridCell> = {
  ready: GridCell.READY,
  progressing: GridCell.PROGRESSING,
  failed: GridCell.FAILED,
  paused: GridCell.PAUSED,
  outOfTouch: GridCell.OUT_OF_TOUCH,
  deleting: GridCell.DELETING,
  unclaimed: GridCell.UNCLAIMED,
  hubBehind: GridCell.HUB_BEHIND,
};

const none = emptyTally();

function rankOf({ counts, failing }: Tally = none): number {
  if (failing > 0) return 0;
  return counts.ready < counts.total ? 1 : 2;
}

/** `clusterNames` are sorted, and include the clusters without works. */
export function gridOf(
  clusterNames: readonly string[],
  clusters: ReadonlyMap<string, TrackedCluster>,
  workSets: ReadonlyMap<string, Tally>,
  { gridRows, gridColumns }: WatchOverviewRequest,
): Grid {
  const columns = rankedPage([...workSets.keys()].sort(), (name) => rankOf(workSets.get(name)), gridColumns);
  const rows = rankedPage(clusterNames, (name) => rankOf(clusters.get(name)), gridRows);
  const line = (name: string, tally = none) => ({ name, works: { ...tally.counts } });
  return create(GridSchema, {
    columnCount: workSets.size,
    rowCount: clusterNames.length,
    columns: columns.map((name) => line(name, workSets.get(name))),
    rows: rows.map((name) => {
      const cluster = clusters.get(name);
      const cells = columns.map((workSet) => {
        const traits = cluster?.works.get(workSet);
        return traits?.workSet === workSet ? cellOf[traits.category] : GridCell.UNSPECIFIED;
      });
      return { ...line(name, cluster), cells };
    }),
  });
}
