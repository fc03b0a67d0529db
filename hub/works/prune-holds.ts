import { create, toBinary } from "@bufbuild/protobuf";
import { PruneHoldRecordSchema } from "../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { HoldPruningRequest } from "../../proto/gen/spokework/v1/work_pb.js";
import { type CallContext, teamOfCaller } from "../model/call-context.js";
import type { Store } from "../store/store.js";

/**
 * Delays pruning while an apply stores several documents: an object that the first drops may be listed by the
 * last.
 */
export interface PruneHolds {
  /** Sets, renews or releases a hold. */
  set(request: HoldPruningRequest, context: CallContext): Promise<void>;
  /** For a work of this team. */
  covers(cluster: string, team: string): boolean;
}

/** A hold whose caller has gone ends after this long. */
const holdMs = 60_000;

export function openPruneHolds(store: Store): PruneHolds {
  const holds = store.table("holds", PruneHoldRecordSchema);
  const isOver = ({ until }: { until: bigint }): boolean => until <= Date.now();

  return {
    async set({ id: given, clusters, allClusters, release }, { caller, mayAccess }) {
      const team = teamOfCaller(caller);
      // So that a member cannot replace or release anyone else's hold.
      const id = team ? `${team}/${given}` : given;
      const hold = create(PruneHoldRecordSchema, {
        team,
        clusters: clusters.filter((cluster) => mayAccess(cluster)),
        allClusters: allClusters && !caller.claims?.clusters,
        until: BigInt(Date.now() + holdMs),
      });
      const bytes = toBinary(PruneHoldRecordSchema, hold).length;
      if (release) await holds.update(id, () => null);
      else await store.reserve.admit("reference", bytes, () => holds.update(id, () => hold));
      for (const key of holds.keys()) {
        const other = holds.get(key);
        if (other && isOver(other)) await holds.update(key, (now) => (now && isOver(now) ? null : undefined));
      }
    },
    covers: (cluster, team) =>
      holds
        .values()
        .some(
          (hold) =>
            !isOver(hold) &&
            (!hold.team || hold.team === team) &&
            (hold.allClusters || hold.clusters.includes(cluster)),
        ),
  };
}
