import type { MessageInitShape as Init } from "@bufbuild/protobuf";
import type { WorkSet } from "../../../client/index.js";
import type { RolloutRowSchema } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { nextSteps, workSetFields } from "../../describe/workset.js";
import { causeLists, phaseCell, rollbackCauseText } from "../../views/rollout.js";
import { byAdvisedCommand, workSetOffers } from "../actions/offers.js";
import type { Screen, ScreenContext } from "./context.js";
import { failFast, latestOf, reread } from "./feeds.js";
import { fieldRows, historyRows, remedyRows, stateOf } from "./parts.js";
import { worksPage } from "./works.js";

export function rolloutRow(workSet: WorkSet): Init<typeof RolloutRowSchema> {
  const { name, generation, status } = workSet;
  return {
    name,
    generation,
    phase: stateOf(phaseCell(status?.phase)),
    stage: status?.stage,
    message: [status?.message, rollbackCauseText(workSet)].filter(Boolean).join("; "),
    counts: status?.counts,
  };
}

export async function* rolloutScreens(
  name: string,
  { client, caller, commands, signal }: ScreenContext,
): AsyncIterable<Screen> {
  const { workSets } = client;
  const states = reread(signal, workSets.watch({ name }, failFast(signal)), () =>
    Promise.all([workSets.get(name, { signal }), workSets.history(name, { signal })]),
  );
  const pages = client.api.overview.watchWorkSearch({ search: { workSet: name } }, { signal });
  for await (const [[workSet, history], page] of latestOf(signal, states, pages)) {
    const offers = workSetOffers(caller, workSet, history);
    const stages = workSet.status?.stages ?? [];
    const value = {
      rollout: rolloutRow(workSet),
      fields: fieldRows(workSetFields(workSet)),
      stages: stages.map((stage) => ({
        name: stage.name,
        phase: stateOf(phaseCell(stage.phase)),
        counts: stage.counts,
      })),
      failures: causeLists(workSet).filter(({ groups }) => groups.length > 0),
      nextSteps: remedyRows(nextSteps(workSet, commands), byAdvisedCommand(offers, commands)),
      works: worksPage(page),
      history: historyRows(history, offers.rollbacks),
      actions: offers.buttons,
    };
    yield { case: "rollout", value };
  }
}
