import type { PageRange } from "../../proto/gen/spokework/v1/overview_pb.js";
import type { Liveness } from "../clusters/liveness.js";
import type { ClusterEntry, WorkEntry } from "../index/entries.js";
import type { HubState } from "../index/hub-state.js";

/** What one watch runs on. All that it keeps in memory goes when the signal aborts. */
export interface Watch {
  state: HubState;
  liveness: Liveness;
  signal: AbortSignal;
  /** Says that the answer may have changed. */
  changed(): void;
}

/** Gives the present answer. After the first call, it reads only what has changed. Calls must not overlap. */
export type Query<Answer> = () => Promise<Answer>;

/** Which works count. It must leave out all that the caller may not see. */
export interface Selection {
  cluster(cluster: ClusterEntry): boolean;
  work(work: WorkEntry): boolean | Promise<boolean>;
}

export function untilAborted(signal: AbortSignal, ...unsubscribes: (() => void)[]): void {
  const stop = (): void => {
    for (const unsubscribe of unsubscribes) unsubscribe();
  };
  if (signal.aborted) stop();
  else signal.addEventListener("abort", stop, { once: true });
}

/** Calls the listener when a cluster's record, presence or connection changes. */
export function onClusterChange({ state, liveness, signal }: Watch, listener: (name: string) => void): void {
  untilAborted(
    signal,
    state.index.onCluster(({ name }) => listener(name)),
    liveness.onFirstHeard(listener),
  );
}

export function boundsOf(range: PageRange | undefined): [start: number, end: number] {
  const start = range?.offset ?? 0;
  return [start, start + Math.min(range?.limit || 50, 200)];
}

/** One page of the items, lowest rank first. Items of one rank keep their order. */
export function rankedPage<Item>(
  items: Iterable<Item>,
  rankOf: (item: Item) => number,
  range: PageRange | undefined,
): Item[] {
  const byRank: Item[][] = [];
  for (const item of items) {
    const rank = rankOf(item);
    byRank[rank] ??= [];
    byRank[rank].push(item);
  }
  return byRank.flat().slice(...boundsOf(range));
}
