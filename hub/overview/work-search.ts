import { create } from "@bufbuild/protobuf";
import {
  type PageRange,
  type WatchWorkSearchResponse,
  WatchWorkSearchResponseSchema,
} from "../../proto/gen/spokework/v1/overview_pb.js";
import type { Work } from "../../proto/gen/spokework/v1/work_pb.js";
import { type WorkEntry, workKey } from "../index/entries.js";
import type { WorkIndex } from "../index/work-index.js";
import { countFacets } from "./facets.js";
import { boundsOf, type Query, type Selection, type Watch } from "./query.js";
import { type TrackedWorks, trackWorks } from "./tracked-works.js";

/** Failing works first. It passes over whole clusters by their counts, so a late page costs no more than the first. */
function pageOf(index: WorkIndex, { clusters }: TrackedWorks, range: PageRange | undefined): WorkEntry[] {
  const [start, end] = boundsOf(range);
  const page: WorkEntry[] = [];
  let passed = 0;
  for (const failing of [true, false]) {
    for (const cluster of index.sortedClusters()) {
      if (passed >= end) return page;
      const tracked = clusters.get(cluster.name);
      if (!tracked) continue;
      const count = failing ? tracked.failing : tracked.counts.total - tracked.failing;
      if (count > 0 && passed + count > start) {
        const works = index.sortedWorks(cluster).filter(({ name }) => {
          const traits = tracked.works.get(name);
          return traits !== undefined && Boolean(traits.failure) === failing;
        });
        page.push(...works.slice(Math.max(0, start - passed), end - passed));
      }
      passed += count;
    }
  }
  return page;
}

/** `view` gives undefined for a work that the caller may no longer see. */
export function workSearch(
  watch: Watch,
  selection: Selection,
  range: PageRange | undefined,
  view: (work: WorkEntry) => Promise<Work | undefined>,
): Query<WatchWorkSearchResponse> {
  const facets = countFacets();
  /** The works of the last page that have not changed since. A view takes decoding two records. */
  let shown = new Map<string, Work>();
  const tracked = trackWorks(watch, {
    selection,
    withImages: true,
    onChange(cluster, name, before, after) {
      if (after) facets.add(after.facets, 1);
      if (!before) return;
      facets.add(before.facets, -1);
      shown.delete(workKey(cluster, name));
    },
  });

  return async () => {
    await tracked.refresh();
    const page = new Map<string, Work>();
    for (const work of pageOf(watch.state.index, tracked, range)) {
      const key = workKey(work.cluster.name, work.name);
      const found = shown.get(key) ?? (await view(work));
      if (found) page.set(key, found);
    }
    shown = page;
    return create(WatchWorkSearchResponseSchema, {
      works: [...page.values()],
      total: tracked.total.counts.total,
      facets: facets.list(),
    });
  };
}
