import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { create } from "@bufbuild/protobuf";
import {
  type ListWorksRequest,
  type ListWorksResponse,
  ListWorksResponseSchema,
  type Work,
  WorkFilterSchema,
} from "../../../proto/gen/spokework/v1/work_pb.js";
import { workKey } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import type { CallContext } from "../../model/call-context.js";
import { workSummary, workView } from "../../works/view.js";
import { pageLimit, pageToken, readPageToken, resumeToken } from "./page-tokens.js";
import { createMatcher } from "./work-filter.js";

/** A page ends early past about this many bytes, so that no answer grows with the works in it. */
const pageBytes = 4 * 1024 * 1024;
const objectBytes = 500;
/** A search that has to read many bundles ends its page after this long, even empty, or the call would time out. */
const pageMs = 10_000;
/** A long search yields to other calls after this many works. */
const worksPerYield = 20_000;

function weightOf({ status, annotations }: Work, stored: number): number {
  const objects = status?.resourceStatus?.manifests.length ?? 0;
  return Math.max(objects * objectBytes, stored) + Object.values(annotations).join("").length;
}

/** By cluster, then name. Each page shows its works as they are then; the resume token is the first page's. */
export async function listWorks(
  state: HubState,
  request: ListWorksRequest,
  context: CallContext,
): Promise<ListWorksResponse> {
  const { store, index } = state;
  const { signal } = context;
  const matcher = createMatcher(state, request.filter ?? create(WorkFilterSchema), context);
  const [afterCluster = "", afterName = "", firstToken] = readPageToken(request.pageToken);
  await store.catchUp();
  const page = create(ListWorksResponseSchema, {
    resumeToken: firstToken ?? resumeToken(store, store.position()),
  });
  const statuses = store.records.rows("statuses").present;
  const worksOn = matcher.candidates();
  const startedAt = performance.now();
  let bytes = 0;
  let looked = 0;
  for (const cluster of index.sortedClusters()) {
    if (cluster.name < afterCluster || !matcher.cluster(cluster)) continue;
    for (const work of worksOn(cluster)) {
      if (cluster.name === afterCluster && work.name <= afterName) continue;
      if (++looked % worksPerYield === 0) await yieldToEventLoop(undefined, { signal });
      const matches = matcher.work(work);
      if (!(matches instanceof Promise ? await matches : matches)) {
        if (!(matches instanceof Promise) || performance.now() - startedAt < pageMs) continue;
        return { ...page, nextPageToken: pageToken(cluster.name, work.name, page.resumeToken) };
      }
      const last = page.works.at(-1);
      if (last && (page.works.length >= pageLimit(request.pageSize) || bytes > pageBytes)) {
        return { ...page, nextPageToken: pageToken(last.cluster, last.name, page.resumeToken) };
      }
      const stored = request.summary ? 0 : (statuses.get(workKey(cluster.name, work.name))?.length ?? 0);
      const view = request.summary ? workSummary(state, work) : await workView(state, work);
      if (matcher.images) view.images = await matcher.images(work);
      page.works.push(view);
      bytes += weightOf(view, 10 * stored);
    }
  }
  return page;
}
