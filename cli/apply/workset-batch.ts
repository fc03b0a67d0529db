import { create } from "@bufbuild/protobuf";
import { storeWorkSet } from "../../client/worksets/methods.js";
import type {
  ApplyWorkSetRequest,
  PreviewWorkSetResponse,
  WorkSet,
} from "../../proto/gen/spokework/v1/fleet_pb.js";
import { WorkSetSchema } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { hasCode } from "../../shared/base/errors.js";
import { type Json, valueAt } from "../../shared/base/json.js";
import { workSetDocument } from "../../source/document/write.js";
import { color } from "../output/color.js";
import { plain } from "../output/plain.js";
import { print, printWarning } from "../output/print.js";
import { withProgress } from "../output/progress.js";
import { waiting } from "../runtime/waiting.js";
import { someNames } from "../views/rollout.js";
import { noteLagging } from "../views/workset.js";
import { type Batch, type BatchContext, type Difference, forEach, storeEach, throwAll } from "./batch.js";
import { formatDiff, previewDifference } from "./format-preview.js";
import { markGenerated } from "./mark-generated.js";

export function workSetDifference(
  name: string,
  clusters: string,
  { result }: PreviewWorkSetResponse,
): Difference {
  const title = `workset/${name} on ${clusters}`;
  if (result.case === "preview") return previewDifference(title, clusters, result.value);
  if (result.case !== "removed")
    return { text: "", summary: `${title}: ${result.value}`, errors: ["Unavailable"] };
  const text = color.red(
    plain(`# work ${name} on ${clusters}: no longer selected; --allow-removal removes it`),
  );
  return { text, summary: `${title}: to remove`, errors: [] };
}

/**
 * The parts of a WorkSet that say where and how it rolls out. Its content is compared by the agents, which
 * mask Secret values.
 */
function placement({ name, labels, annotations, spec }: WorkSet | ApplyWorkSetRequest): Json {
  const rest = spec && { ...spec, template: undefined, overrides: [], rendered: undefined };
  const document = workSetDocument(create(WorkSetSchema, { name, labels, annotations, spec: rest }));
  return { metadata: valueAt(document, "metadata") ?? null, spec: valueAt(document, "spec") ?? null };
}

export function workSetBatch({ client, requests, generated, flags, sign }: BatchContext): Batch {
  const { workSets, clusters: changedClusters } = requests;
  const options = { sign, expectedGeneration: flags.expectedGeneration, allowRemoval: flags.allowRemoval };
  const stored: { name: string; generation: number }[] = [];

  async function* diffOne(request: ApplyWorkSetRequest): AsyncIterable<Difference> {
    const { name, spec, variants, adopt } = request;
    const live = await client.workSets.get(name).catch((error: unknown) => {
      if (!hasCode(error, "NotFound")) throw error;
    });
    const text = formatDiff(`WorkSet ${name}`, live ? placement(live) : undefined, placement(request));
    if (text) yield { text, summary: `workset/${name}: ${live ? "to update" : "to create"}`, errors: [] };

    // Clusters with the same preview are shown once.
    const alike = new Map<string, { answer: PreviewWorkSetResponse; clusters: string[] }>();
    await withProgress(`asking the agents about workset/${name}`, async () => {
      for await (const answer of client.api.fleet.previewWorkSet({
        name,
        spec,
        variants,
        adopt,
        changedClusters,
      })) {
        if (answer.result.case === "preview")
          answer.result.value = markGenerated(
            answer.result.value,
            generated.get(request)?.get(answer.cluster),
          );
        const key = JSON.stringify(workSetDifference(name, "", answer));
        const group = alike.get(key) ?? { answer, clusters: [] };
        group.clusters.push(answer.cluster);
        alike.set(key, group);
      }
    });
    if (alike.size === 0) printWarning(`workset/${name}: its selector matches no cluster`);
    for (const { answer, clusters } of alike.values())
      yield workSetDifference(name, someNames(clusters, clusters.length), answer);
  }

  return {
    check: () =>
      forEach(workSets, (request) => storeWorkSet(client.api, { ...request, validateOnly: true }, options)),
    store: () =>
      storeEach(
        workSets,
        ({ name }) => `workset/${name}`,
        async (request) => {
          const { workSet, outcome, warnings, generation } = await storeWorkSet(client.api, request, options);
          stored.push({ name: workSet.name, generation });
          print(plain(`workset/${workSet.name} ${outcome} (generation ${workSet.generation})`));
          for (const warning of warnings) printWarning(`workset/${workSet.name}: ${warning}`);
        },
      ),
    wait: (timeout) =>
      waiting(stored.map(({ name }) => `workset/${name}`).join(", "), { timeout }, (limits) =>
        // Side by side and without a limit, so that all share the one timeout.
        Promise.allSettled(
          stored.map((workSet) => client.workSets.wait(workSet, { ...limits, failFast: true })),
        ),
      ).then((results) => {
        for (const result of results) {
          if (result.status === "rejected") continue;
          print(plain(`workset/${result.value.name} is Applied`));
          noteLagging(result.value);
        }
        throwAll(results.flatMap((result) => (result.status === "rejected" ? [result.reason] : [])));
      }),
    async *diff() {
      for (const request of workSets) yield* diffOne(request);
    },
  };
}
