import type { MessageInitShape as Init } from "@bufbuild/protobuf";
import type { Cluster, Generation, Work, WorkRef } from "../../../client/index.js";
import type { WorkScreenSchema } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { ignoring } from "../../../shared/base/errors.js";
import { lagText, outOfTouchText, workFields } from "../../describe/work.js";
import { findingsOf } from "../../describe/work-findings.js";
import { isoTime } from "../../output/time.js";
import { byAdvisedCommand, workOffers } from "../actions/offers.js";
import type { Screen, ScreenContext } from "./context.js";
import { failFast, latestOf, reread } from "./feeds.js";
import { objectGroups, type Waves, wavesOf } from "./object-groups.js";
import { fieldRows, findingRows, historyRows } from "./parts.js";
import { workRow } from "./works.js";

interface WorkData {
  work: Work;
  history: Generation[];
  waves?: Waves;
}

const findingsShown = 50;

export function workScreen(
  { work, history, waves }: WorkData,
  cluster: Cluster,
  { caller, commands }: Pick<ScreenContext, "caller" | "commands">,
): Init<typeof WorkScreenSchema> {
  const offers = workOffers(caller, work, cluster, history);
  const findings = findingRows(findingsOf(work, cluster, commands), byAdvisedCommand(offers, commands));
  return {
    work: workRow(work),
    // An age would go stale on the screen, or have every object sent again each second.
    fields: fieldRows(workFields(work, cluster, isoTime)),
    conditions: work.status?.conditions,
    findings: findings.slice(0, findingsShown),
    moreFindings: Math.max(0, findings.length - findingsShown),
    groups: objectGroups(work.status?.resourceStatus, waves),
    objectsNote: [outOfTouchText(work), lagText(work)].filter(Boolean).join("; "),
    history: historyRows(history, offers.rollbacks),
    actions: offers.buttons,
  };
}

function workReader(ref: WorkRef, { client, signal }: ScreenContext): () => Promise<WorkData> {
  // The status names no waves, so the spec is fetched, once for each content.
  let known: { digest: string; waves?: Waves } | undefined;
  return async () => {
    const [work, history] = await Promise.all([client.get(ref, { signal }), client.history(ref, { signal })]);
    const observed = history.find(({ generation }) => generation === work.status?.observedGeneration);
    if (!observed) return { work, history };
    const { digest, generation } = observed;
    if (known?.digest !== digest) {
      // The status is still worth showing if the store has lost the content.
      const spec = await client
        .get(ref, { generation, signal })
        .then((kept) => kept.spec, ignoring("DataLoss"));
      known = { digest, waves: spec && wavesOf(spec) };
    }
    return { work, history, waves: known.waves };
  };
}

export async function* workScreens(
  { cluster, name }: WorkRef,
  context: ScreenContext,
): AsyncIterable<Screen> {
  const { client, signal } = context;
  const ref = { cluster, name };
  const works = reread(
    signal,
    client.watch(ref, { ...failFast(signal), summary: true }),
    workReader(ref, context),
  );
  const clusters = reread(signal, client.clusters.watch({ name: cluster }, failFast(signal)), () =>
    client.clusters.get(cluster, { signal }),
  );
  for await (const [data, found] of latestOf(signal, works, clusters))
    yield { case: "work", value: workScreen(data, found, context) };
}
