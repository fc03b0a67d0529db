import { create } from "@bufbuild/protobuf";
import {
  type WatchClusterSearchRequest,
  type WatchClusterSearchResponse,
  WatchClusterSearchResponseSchema,
} from "../../proto/gen/spokework/v1/overview_pb.js";
import { parseSelector } from "../../shared/work/selector.js";
import { clusterView } from "../clusters/view.js";
import { type ClusterEntry, isSelected, labelsOf } from "../index/entries.js";
import { clusterStates, connectionOf, statesOf } from "./cluster-state.js";
import { countFacets, type FacetValues, labelValues } from "./facets.js";
import { onClusterChange, type Query, rankedPage, type Selection, type Watch } from "./query.js";
import { requireState, wordsOf } from "./search-terms.js";
import { emptyTally, type Tracking, trackWorks } from "./tracked-works.js";
import type { Traits } from "./traits.js";

export interface ClusterScope {
  /** All that the caller may see. */
  visible: Selection;
  /** If it is given, a cluster must have one of these works. */
  wanted: Selection | undefined;
  /** The team that the caller is limited to; empty for none. */
  team: string;
}

function union(works: readonly Traits[], listOf: (values: FacetValues) => readonly string[]): string[] {
  const values = new Set<string>();
  let last: readonly string[] | undefined;
  for (const { facets } of works) {
    const list = listOf(facets);
    // Most works share their list with the one before.
    if (list !== last) for (const value of list) values.add(value);
    last = list;
  }
  return [...values];
}

/** A cluster counts once under each value that any of its works has. */
function valuesOfWorks(works: readonly Traits[]): Omit<FacetValues, "state" | "label"> {
  return {
    condition: union(works, ({ condition }) => condition),
    error: union(works, ({ error }) => error),
    team: union(works, ({ team }) => team),
    image: union(works, ({ image }) => image),
  };
}

export function clusterSearch(
  watch: Watch,
  { visible, wanted, team }: ClusterScope,
  { search, page }: WatchClusterSearchRequest,
): Query<WatchClusterSearchResponse> {
  const { liveness } = watch;
  const { index, store } = watch.state;
  const { text = "", state = "", label = "" } = search ?? {};
  requireState(state, clusterStates);
  const words = wordsOf(text);
  const selector = parseSelector(label);

  const facets = countFacets();
  const matches = new Map<string, FacetValues>();
  const stale = new Set(index.clusters.keys());
  onClusterChange(watch, (name) => {
    stale.add(name);
    watch.changed();
  });

  const mayMatch = (cluster: ClusterEntry): boolean =>
    words.every((word) => cluster.name.includes(word)) &&
    isSelected(cluster, selector) &&
    visible.cluster(cluster);
  const faceted: Omit<Tracking, "selection"> = {
    withImages: true,
    onChange: (cluster) => stale.add(cluster),
  };
  const all = trackWorks(watch, { selection: { ...visible, cluster: mayMatch }, ...(!wanted && faceted) });
  const found = wanted && trackWorks(watch, { selection: { ...wanted, cluster: mayMatch }, ...faceted });

  function valuesIfMatching(cluster: ClusterEntry | undefined): FacetValues | undefined {
    if (!cluster || !mayMatch(cluster)) return undefined;
    const states = statesOf(cluster, liveness);
    const works = (found ?? all).clusters.get(cluster.name)?.works;
    if ((state && !states.includes(state)) || (found && !works)) return undefined;
    return {
      state: states,
      label: labelValues(labelsOf(cluster)),
      ...valuesOfWorks([...(works?.values() ?? [])]),
    };
  }

  const needsAttention = (cluster: ClusterEntry): boolean =>
    connectionOf(cluster, liveness) === "OutOfTouch" || Boolean(all.clusters.get(cluster.name)?.failing);

  return async () => {
    await all.refresh();
    await found?.refresh();
    for (const name of stale) {
      const [before, after] = [matches.get(name), valuesIfMatching(index.clusters.get(name))];
      if (before) facets.add(before, -1);
      if (after) facets.add(after, 1);
      if (after) matches.set(name, after);
      else matches.delete(name);
    }
    stale.clear();
    const matching = index.sortedClusters().filter(({ name }) => matches.has(name));
    const clusters = rankedPage(matching, (each) => (needsAttention(each) ? 0 : 1), page).map((cluster) => ({
      cluster: clusterView(cluster, liveness, store.epoch, team),
      works: { ...(all.clusters.get(cluster.name) ?? emptyTally()).counts },
    }));
    return create(WatchClusterSearchResponseSchema, { clusters, total: matches.size, facets: facets.list() });
  };
}
