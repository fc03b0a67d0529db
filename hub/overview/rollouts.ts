import type { WorkSet } from "../../proto/gen/spokework/v1/fleet_pb.js";
import type { WorkSetRecord } from "../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { Fleet } from "../fleet/controller/controller.js";
import { rolloutOf } from "../fleet/generations/history.js";
import { namesShown } from "../fleet/status/cause-groups.js";
import { untilAborted, type Watch } from "./query.js";

export interface Rollouts {
  rollouts: WorkSet[];
  rolloutCount: number;
}

const isHalted = (record: WorkSetRecord): boolean => rolloutOf(record).phase === "Halted";

/** By the record alone, because a view takes a pass over the clusters. */
function isUnfinished(record: WorkSetRecord, epoch: bigint): boolean {
  if (record.goneAt) return false;
  return (
    rolloutOf(record).phase !== "Complete" ||
    record.epoch !== epoch ||
    Boolean(record.pause ?? record.tombstone)
  );
}

function withoutGroups(view: WorkSet): WorkSet {
  return {
    ...view,
    status: view.status && { ...view.status, failures: [], lagging: [], rollbackFailures: [] },
  };
}

export function trackRollouts(
  watch: Watch,
  fleet: Fleet,
  maySee: (record: WorkSetRecord) => boolean,
): () => Rollouts {
  /** The views of the last answer that have not changed since. */
  let shown = new Map<string, WorkSet>();
  function invalidate(name: string): void {
    shown.delete(name);
    watch.changed();
  }
  untilAborted(watch.signal, fleet.onChange(invalidate), fleet.workSets.onChange(invalidate));

  return () => {
    const unfinished = fleet.workSets
      .values()
      .filter((record) => maySee(record) && isUnfinished(record, watch.state.store.epoch))
      .sort((a, b) => Number(isHalted(b)) - Number(isHalted(a)) || (a.name < b.name ? -1 : 1));
    const rollouts = unfinished
      .slice(0, namesShown)
      .flatMap(({ name }) => shown.get(name) ?? fleet.view(name) ?? [])
      .map(withoutGroups);
    shown = new Map(rollouts.map((view) => [view.name, view]));
    return { rollouts, rolloutCount: unfinished.length };
  };
}
