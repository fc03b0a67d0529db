import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { create } from "@bufbuild/protobuf";
import { type FleetWorks, FleetWorksSchema } from "../../proto/gen/spokework/v1/fleet_pb.js";
import type { WorkEntry } from "../index/entries.js";
import { teamOf } from "../index/work-state.js";
import { noValues } from "./facets.js";
import { type Selection, untilAborted, type Watch } from "./query.js";
import { type Traits, traitsReader } from "./traits.js";
import { imageReader } from "./work-images.js";

export interface Tally {
  counts: FleetWorks;
  /** The works that fail, or whose pods do. */
  failing: number;
}

export interface TrackedCluster extends Tally {
  works: Map<string, Traits>;
}

/** The selected works, as of the last `refresh`. */
export interface TrackedWorks {
  /** Only those with a selected work. */
  clusters: ReadonlyMap<string, TrackedCluster>;
  total: Tally;
  /** Reads every work the first time, and later those that have changed. */
  refresh(): Promise<void>;
}

export interface Tracking {
  selection: Selection;
  withImages?: boolean;
  /** Called by `refresh` for each work that is or was selected and has changed, even if its traits have not. */
  onChange?(cluster: string, name: string, before: Traits | undefined, after: Traits | undefined): void;
}

/** A scan lets other calls run after this long. */
const sliceMs = 5;
/** Past this many changed works, a cluster is read whole. That bounds what a stalled reader costs. */
const mostStaleNames = 64;

export const emptyTally = (): Tally => ({ counts: create(FleetWorksSchema), failing: 0 });

export function addTo(tally: Tally, { category, failure }: Traits, change: 1 | -1): void {
  tally.counts.total += change;
  tally.counts[category] += change;
  if (failure) tally.failing += change;
}

export function trackWorks(watch: Watch, { selection, withImages, onChange }: Tracking): TrackedWorks {
  const { state, signal } = watch;
  const { index, store } = state;
  const clusters = new Map<string, TrackedCluster>();
  const total = emptyTally();
  let stale = new Map<string, Set<string> | "all">(
    Array.from(index.clusters.keys(), (name) => [name, "all"]),
  );

  function invalidate({ cluster, name }: WorkEntry): void {
    const names = stale.get(cluster.name) ?? new Set();
    if (names === "all") return;
    stale.set(cluster.name, names.add(name).size > mostStaleNames ? "all" : names);
    watch.changed();
  }

  untilAborted(signal, index.onWork(invalidate));
  const imagesOf = withImages ? imageReader(watch, invalidate) : () => noValues;

  function put(cluster: string, tracked: TrackedCluster, name: string, after: Traits | undefined): void {
    const before = tracked.works.get(name);
    if (!before && !after) return;
    if (before) {
      addTo(tracked, before, -1);
      addTo(total, before, -1);
    }
    if (after) {
      addTo(tracked, after, 1);
      addTo(total, after, 1);
      tracked.works.set(name, after);
    } else tracked.works.delete(name);
    onChange?.(cluster, name, before, after);
  }

  async function refresh(): Promise<void> {
    const traitsOf = traitsReader(store.epoch, imagesOf);
    // What changes during the scan waits for the next one, so that a busy fleet cannot keep this one from ending.
    const taken = stale;
    stale = new Map();
    let sliceStart = performance.now();
    for (const [clusterName, names] of taken) {
      if (performance.now() - sliceStart > sliceMs) {
        await yieldToEventLoop(undefined, { signal });
        sliceStart = performance.now();
      }
      const cluster = index.clusters.get(clusterName);
      const works = cluster && selection.cluster(cluster) ? cluster.works : undefined;
      const tracked = clusters.get(clusterName) ?? { ...emptyTally(), works: new Map<string, Traits>() };
      for (const name of names === "all" ? tracked.works.keys() : names)
        if (!works?.has(name)) put(clusterName, tracked, name, undefined);
      const changed =
        names === "all" ? works?.values() : [...names].flatMap((name) => works?.get(name) ?? []);
      for (const work of changed ?? []) {
        let selected = selection.work(work);
        if (selected instanceof Promise) {
          const team = teamOf(work);
          // It may go to another team while its bundle is read.
          selected = (await selected) && teamOf(work) === team;
          signal.throwIfAborted();
        }
        put(clusterName, tracked, work.name, selected ? traitsOf(work) : undefined);
      }
      if (tracked.works.size > 0) clusters.set(clusterName, tracked);
      else clusters.delete(clusterName);
    }
  }

  return { clusters, total, refresh };
}
