import { isTrue } from "../../../shared/work/condition.js";
import { healthTypes } from "../../index/conditions.js";
import { addCount } from "../../model/counts.js";
import type { Observation } from "./cluster-progress.js";

/** A WorkSet's clusters. Most are selected and healthy, and its status needs only the number of those. */
export interface Tally {
  /** By name. */
  all: ReadonlyMap<string, Observation>;
  /** How many are healthy in each stage. */
  healthy: ReadonlyMap<number, number>;
  others: ReadonlyMap<string, Observation>;
}

export interface KeptTally extends Tally {
  /** Undefined removes the cluster. */
  set(cluster: string, observation: Observation | undefined): void;
  clear(): void;
}

function isHealthy({ selected, progress, finished, conditions }: Observation): boolean {
  return (
    selected && progress === "Ready" && (finished || healthTypes.every((type) => isTrue(conditions, type)))
  );
}

export function countHealthy({ all, others }: Tally): number {
  return all.size - others.size;
}

export function createTally(): KeptTally {
  const all = new Map<string, Observation>();
  const healthy = new Map<number, number>();
  const others = new Map<string, Observation>();
  return {
    all,
    healthy,
    others,
    set(cluster, observation) {
      const before = all.get(cluster);
      if (before && !others.has(cluster)) addCount(healthy, before.stage, -1);
      if (observation) all.set(cluster, observation);
      else all.delete(cluster);
      if (observation && !isHealthy(observation)) others.set(cluster, observation);
      else {
        others.delete(cluster);
        if (observation) addCount(healthy, observation.stage, 1);
      }
    },
    clear() {
      for (const map of [all, healthy, others]) map.clear();
    },
  };
}
