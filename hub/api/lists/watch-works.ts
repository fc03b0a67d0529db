import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { create, type MessageInitShape } from "@bufbuild/protobuf";
import {
  type WatchWorksRequest,
  type WatchWorksResponseSchema,
  WorkFilterSchema,
} from "../../../proto/gen/spokework/v1/work_pb.js";
import { extended } from "../../../shared/base/extended.js";
import { type ClusterEntry, type WorkEntry, workKey } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { teamOf } from "../../index/work-state.js";
import { type CallContext, maySeeTeam } from "../../model/call-context.js";
import { workSummary, workView } from "../../works/view.js";
import { createBacklog } from "./backlog.js";
import { readResumeToken, resumeToken } from "./page-tokens.js";
import { createMatcher } from "./work-filter.js";

type Event = MessageInitShape<typeof WatchWorksResponseSchema>;

const worksPerYield = 500;

/** Sends states, not writes: a slow reader gets each changed work once, in its latest state. */
export async function* watchWorks(
  state: HubState,
  request: WatchWorksRequest,
  context: CallContext,
): AsyncIterable<Event> {
  const { store, index } = state;
  const { caller, mayAccess, signal } = context;
  const filter = request.filter ?? create(WorkFilterSchema);
  const matcher = createMatcher(state, filter, context);
  await store.catchUp();
  const since = request.resumeToken
    ? readResumeToken(store, request.resumeToken, index.horizon())
    : undefined;
  const start = store.position();
  const shown = new Set<string>();

  const onCluster = ({ name }: ClusterEntry): boolean => !filter.cluster || filter.cluster === name;
  const named = (work: WorkEntry): boolean =>
    onCluster(work.cluster) && (!filter.name || filter.name === work.name);
  const maySee = (work: WorkEntry): boolean =>
    mayAccess(work.cluster.name) && maySeeTeam(caller, teamOf(work));

  async function eventOf(work: WorkEntry): Promise<Event | undefined> {
    const key = workKey(work.cluster.name, work.name);
    if (matcher.cluster(work.cluster) && (await matcher.work(work))) {
      shown.add(key);
      const view = request.summary ? workSummary(state, work) : await workView(state, work);
      if (matcher.images) view.images = await matcher.images(work);
      return { work: view };
    }
    if (!shown.delete(key)) return undefined;
    const allowed = maySee(work);
    return {
      removed: true,
      work: allowed ? workSummary(state, work) : { cluster: work.cluster.name, name: work.name },
    };
  }

  const backlog = createBacklog<{ work: WorkEntry; position: number }>(signal);
  const stop = index.onWork((work) => {
    if (named(work)) backlog.add(workKey(work.cluster.name, work.name), { work, position: store.position() });
  });
  try {
    let looked = 0;
    for (const cluster of index.sortedClusters().filter(onCluster)) {
      for (const work of index.sortedWorks(cluster).filter(named)) {
        if (++looked % worksPerYield === 0) await yieldToEventLoop(undefined, { signal });
        const changed = since === undefined || Math.max(work.revision, cluster.revision) > since;
        // On a resume, assume that the reader has every work that matches or has changed, so that it learns
        // of removals.
        if (since !== undefined && maySee(work)) {
          const held = changed || (matcher.cluster(cluster) && (await matcher.work(work)));
          if (held || Math.max(work.revision, cluster.revision) > since)
            shown.add(workKey(cluster.name, work.name));
        }
        const event = changed ? await eventOf(work) : undefined;
        if (event) yield extended(event, { resumeToken: request.resumeToken });
      }
    }
    yield { synced: true, resumeToken: resumeToken(store, start) };

    for await (const { work } of backlog.drain()) {
      if (++looked % worksPerYield === 0) await yieldToEventLoop(undefined, { signal });
      // The entry is a new one if the work was cleared away and made again.
      const event = await eventOf(index.work(work.cluster.name, work.name) ?? work);
      const position = (backlog.peek()?.position ?? store.position() + 1) - 1;
      if (event) yield extended(event, { resumeToken: resumeToken(store, position) });
    }
  } finally {
    stop();
  }
}
