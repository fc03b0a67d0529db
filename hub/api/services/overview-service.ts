import { OverviewService } from "../../../proto/gen/spokework/v1/overview_pb.js";
import type { Work } from "../../../proto/gen/spokework/v1/work_pb.js";
import type { WorkEntry } from "../../index/entries.js";
import {
  type CallContext,
  maySeeWorkSet,
  type Service,
  service,
  teamOfCaller,
} from "../../model/call-context.js";
import { clusterSearch } from "../../overview/cluster-search.js";
import { overview } from "../../overview/overview.js";
import type { Query, Selection, Watch } from "../../overview/query.js";
import { trackRollouts } from "../../overview/rollouts.js";
import { filterOf, narrowed } from "../../overview/search-terms.js";
import { workSearch } from "../../overview/work-search.js";
import { workSummary } from "../../works/view.js";
import { createPacer, watchAnswers } from "../lists/watch-answers.js";
import { createMatcher } from "../lists/work-filter.js";
import type { ServiceDeps } from "./deps.js";

export function overviewService({
  state,
  liveness,
  fleet,
}: Pick<ServiceDeps, "state" | "liveness" | "fleet">): Service {
  const { store } = state;
  const pacer = createPacer();

  const visibleTo = (context: CallContext): Selection => createMatcher(state, filterOf({}), context);

  async function* live<Answer>(
    { signal }: CallContext,
    open: (watch: Watch) => Query<Answer>,
  ): AsyncIterable<Answer> {
    await store.catchUp();
    yield* watchAnswers((changed) => open({ state, liveness, signal, changed }), pacer, signal);
  }

  return service(OverviewService, {
    watchOverview: (request, context) =>
      live(context, (watch) => {
        const rollouts = trackRollouts(watch, fleet, ({ team }) => maySeeWorkSet(context.caller, team));
        return overview(watch, visibleTo(context), rollouts, request);
      }),

    watchWorkSearch: ({ search = {}, page }, context) =>
      live(context, (watch) => {
        const visible = visibleTo(context);
        const matcher = createMatcher(state, filterOf(search), context);
        async function view(work: WorkEntry): Promise<Work | undefined> {
          const images = (await matcher.images?.(work)) ?? [];
          // The work may have changed hands since the scan passed it.
          const maySee = visible.cluster(work.cluster) && visible.work(work) === true;
          return maySee ? { ...workSummary(state, work), images } : undefined;
        }
        return workSearch(watch, narrowed(matcher, search, store.epoch), page, view);
      }),

    watchClusterSearch: (request, context) =>
      live(context, (watch) => {
        const { condition, error, team, image } = request.search ?? {};
        const ofWorks = { condition, error, team, image };
        const wanted = Object.values(ofWorks).some(Boolean)
          ? narrowed(createMatcher(state, filterOf(ofWorks), context), ofWorks, store.epoch)
          : undefined;
        return clusterSearch(
          watch,
          { visible: visibleTo(context), wanted, team: teamOfCaller(context.caller) },
          request,
        );
      }),
  });
}
