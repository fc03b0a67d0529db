import type { Logger } from "../../../shared/process/log.js";
import { type WorkEntry, workKey } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { hasAdopted } from "../../index/work-state.js";
import { every } from "../../model/every.js";

/** A WorkSet wrote the record, and the agent has since reported a hand-made work of that name. */
function isDisplaced(work: WorkEntry): boolean {
  const { desired, reported } = work;
  if (hasAdopted(work, reported?.specStamp)) return false;
  return Boolean(desired?.workSet && reported?.specStamp && !reported.gone && !reported.workSet);
}

/**
 * Removes the record of a WorkSet's work whose name turns out to be taken on the cluster. That record was never
 * delivered. Without it, the agent's work shows Unclaimed, and the WorkSet shows NameTaken.
 */
export function withdrawDisplacedWorks(state: HubState, log: Logger): void {
  const { store, index } = state;
  const displaced = new Set<WorkEntry>();
  index.followWorks((work) => (isDisplaced(work) ? displaced.add(work) : displaced.delete(work)));

  every(500, store.signal, log, "withdraw a WorkSet's work", async () => {
    for (const work of [...displaced]) {
      await state.works.update(workKey(work.cluster.name, work.name), () =>
        isDisplaced(work) ? null : undefined,
      );
    }
  });
}
