import type { MessageInitShape as Init } from "@bufbuild/protobuf";
import { findCondition, type Work } from "../../../client/index.js";
import type { WorkRowSchema, WorksScreenSchema } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import type {
  WatchWorkSearchRequest,
  WatchWorkSearchResponse,
} from "../../../proto/gen/spokework/v1/overview_pb.js";
import { lackingCondition, workState } from "../../views/work.js";
import type { Screen, ScreenContext } from "./context.js";
import { stateOf } from "./parts.js";

export function workRow(work: Work): Init<typeof WorkRowSchema> {
  const { cluster, name, generation, workSet, team, status } = work;
  const lacking = lackingCondition(status?.conditions);
  const since = (lacking ?? findCondition(status?.conditions, "Ready"))?.lastTransitionTime;
  return {
    cluster,
    name,
    generation,
    state: stateOf(workState(work)),
    message: lacking?.message,
    since,
    workSet,
    team,
  };
}

export function worksPage({ works, total, facets }: WatchWorkSearchResponse): Init<typeof WorksScreenSchema> {
  return { works: works.map(workRow), total, facets };
}

export async function* worksScreens(
  request: WatchWorkSearchRequest,
  { client, signal }: ScreenContext,
): AsyncIterable<Screen> {
  for await (const page of client.api.overview.watchWorkSearch(request, { signal }))
    yield { case: "works", value: worksPage(page) };
}
