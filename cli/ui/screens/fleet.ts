import type { WatchOverviewRequest } from "../../../proto/gen/spokework/v1/overview_pb.js";
import { applySetRow, listApplySets } from "./apply-sets.js";
import type { Screen, ScreenContext } from "./context.js";
import { latestOf, polled } from "./feeds.js";
import { rolloutRow } from "./rollout.js";

export async function* fleetScreens(
  request: WatchOverviewRequest,
  context: ScreenContext,
): AsyncIterable<Screen> {
  const { client, caller, commands, signal } = context;
  const overviews = client.api.overview.watchOverview(request, { signal });
  // Someone who is limited to some clusters may not read apply sets.
  const lists = polled(signal, async () => (caller.clusters ? [] : listApplySets(context)));
  for await (const [overview, applySets] of latestOf(signal, overviews, lists)) {
    const value = {
      overview: { ...overview, rollouts: [] },
      rollouts: overview.rollouts.map(rolloutRow),
      applySets: applySets
        .filter(({ lastError, held }) => lastError || held)
        .map((each) => applySetRow(each, commands)),
    };
    yield { case: "fleet", value };
  }
}
