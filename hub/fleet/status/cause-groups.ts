import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type CauseGroup, CauseGroupSchema } from "../../../proto/gen/spokework/v1/cause_pb.js";
import type { Cause } from "./cluster-progress.js";

export interface CauseGroups {
  add(cluster: string, cause: Cause, final: boolean, since: number, work?: string): void;
  remove(cluster: string, cause: Cause, final: boolean, work?: string): void;
  /** The number of groups, of which `list` gives only the first. */
  size(): number;
  /** The largest first. Ties are in the order of their text, so every replica gives the same list. */
  list(): CauseGroup[];
}

export const namesShown = 20;
const groupsShown = 20;

interface Group extends Cause {
  work: string;
  final: boolean;
  /** Since when each cluster has had the cause. */
  clusters: Map<string, number>;
}

const keyOf = ({ reason, message }: Cause, final: boolean, work: string): string =>
  `${work} ${reason} ${final} ${message}`;

/** Groups the clusters that have the same reason and message. */
export function causeGroups(): CauseGroups {
  const groups = new Map<string, Group>();
  return {
    add(cluster, cause, final, since, work = "") {
      const { reason, message } = cause;
      const key = keyOf(cause, final, work);
      const group = groups.get(key);
      if (group) group.clusters.set(cluster, since);
      else groups.set(key, { reason, message, work, final, clusters: new Map([[cluster, since]]) });
    },
    remove(cluster, cause, final, work = "") {
      const key = keyOf(cause, final, work);
      const clusters = groups.get(key)?.clusters;
      if (clusters?.delete(cluster) && clusters.size === 0) groups.delete(key);
    },
    size: () => groups.size,
    list: () =>
      [...groups]
        .sort(
          ([keyA, a], [keyB, b]) =>
            b.clusters.size - a.clusters.size || Number(b.final) - Number(a.final) || (keyA < keyB ? -1 : 1),
        )
        .slice(0, groupsShown)
        .map(([, { clusters, ...group }]) =>
          create(CauseGroupSchema, {
            ...group,
            since: timestampFromMs([...clusters.values()].reduce((a, b) => Math.min(a, b))),
            count: clusters.size,
            clusters: [...clusters.keys()].sort().slice(0, namesShown),
          }),
        ),
  };
}
