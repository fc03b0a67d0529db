import { createHash } from "node:crypto";
import { create, toBinary } from "@bufbuild/protobuf";
import { forEach, throwAll } from "../../client/calls/for-each.js";
import { storeWorkSet } from "../../client/worksets/methods.js";
import type {
  ApplyWorkSetRequest,
  PreviewWorkSetResponse,
  WorkSet,
} from "../../proto/gen/spokework/v1/fleet_pb.js";
import { PreviewWorkSetResponseSchema, WorkSetSchema } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { hasCode } from "../../shared/base/errors.js";
import { type Json, valueAt } from "../../shared/base/json.js";
import { nameSome } from "../../shared/base/name-some.js";
import { workSetDocument } from "../../source/document/write.js";
import { color } from "../output/color.js";
import { plain } from "../output/plain.js";
import { print, printWarning } from "../output/print.js";
import { withProgress } from "../output/progress.js";
import { waiting } from "../runtime/waiting.js";
import { noteLagging } from "../views/workset.js";
import {
  awaitsTeam,
  type Batch,
  type BatchContext,
  type Difference,
  sideBySide,
  storeEach,
} from "./batch.js";
import { failureDifference, formatDiff, previewDifference } from "./format-preview.js";
import { markGenerated } from "./mark-generated.js";

export function workSetDifference(
  name: string,
  clusters: readonly string[],
  { result }: PreviewWorkSetResponse,
): Difference {
  const subject = `workset/${name}`;
  if (result.case === "preview") return previewDifference(subject, clusters, result.value);
  if (result.case !== "removed") return failureDifference(subject, clusters, result.value ?? "");
  const where = nameSome(clusters);
  const text = color.red(plain(`# work ${name} on ${where}: no longer selected; --allow-removal removes it`));
  const items = clusters.map((cluster) => `its work on ${cluster}`);
  const removal = { subject, items, heldBecause: "no longer selected" };
  return { text, summary: `${subject} on ${where}: to remove`, errors: [], removal };
}

/** Whether an apply set's plan already puts this answer into the comment, with its own word on whether it is held. */
export function isPlanned({ result }: PreviewWorkSetResponse, { applySet, flags }: BatchContext): boolean {
  return result.case === "removed" && applySet !== undefined && flags.output === "markdown";
}

/** The answers of a WorkSet's clusters, with those that would print alike as one. */
function answerGroups(name: string): { add(answer: PreviewWorkSetResponse): void; all(): Difference[] } {
  const groups = new Map<string, { answer: PreviewWorkSetResponse; clusters: string[] }>();
  // Printing a diff costs far more than a digest, and most of a fleet answers with the same bytes.
  const printedByDigest = new Map<string, string>();
  return {
    add(answer) {
      const bytes = toBinary(PreviewWorkSetResponseSchema, { ...answer, cluster: "" });
      const digest = createHash("sha256").update(bytes).digest("hex");
      if (!printedByDigest.has(digest)) {
        const { text, summary } = workSetDifference(name, [], answer);
        printedByDigest.set(digest, createHash("sha256").update(`${summary}\n${text}`).digest("hex"));
      }
      const key = printedByDigest.get(digest) as string;
      const group = groups.get(key) ?? { answer, clusters: [] };
      group.clusters.push(answer.cluster);
      groups.set(key, group);
    },
    all: () =>
      Array.from(groups.values(), ({ answer, clusters }) => workSetDifference(name, clusters, answer)),
  };
}

/**
 * The parts of a WorkSet that say where and how it rolls out. Its content is compared by the agents, which
 * mask Secret values.
 */
function placement(
  { name, labels, annotations, spec }: WorkSet | ApplyWorkSetRequest,
  presentTeam = "",
): Json {
  const rest = spec && {
    ...spec,
    team: (spec.team ?? presentTeam) || undefined,
    template: undefined,
    overrides: [],
    rendered: undefined,
  };
  const document = workSetDocument(create(WorkSetSchema, { name, labels, annotations, spec: rest }));
  return { metadata: valueAt(document, "metadata") ?? null, spec: valueAt(document, "spec") ?? null };
}

export function workSetBatch(context: BatchContext): Batch {
  const { client, requests, generated, flags, sign } = context;
  const { workSets, clusters: changedClusters } = requests;
  const options = { sign, expectedGeneration: flags.expectedGeneration, allowRemoval: flags.allowRemoval };
  const stored: { name: string; generation: number }[] = [];

  async function diffOne(request: ApplyWorkSetRequest): Promise<Difference[]> {
    const { name, spec, variants, adopt } = request;
    const live = await client.workSets.get(name).catch((error: unknown) => {
      if (!hasCode(error, "NotFound")) throw error;
    });
    const text = formatDiff(
      `WorkSet ${name}`,
      live ? placement(live) : undefined,
      placement(request, live?.team),
    );
    const summary = `workset/${name}: ${live ? "to update" : "to create"}`;

    const groups = answerGroups(name);
    const changedOnly = flags.output === "markdown";
    const question = { name, spec, variants, adopt, changedClusters, changedOnly };
    for await (const answer of client.api.fleet.previewWorkSet(question)) {
      const { result, cluster } = answer;
      if (result.case === "preview")
        result.value = markGenerated(result.value, generated.get(request)?.get(cluster));
      if (!isPlanned(answer, context)) groups.add(answer);
    }
    const answers = groups.all();
    if (answers.length === 0 && !changedOnly)
      printWarning(`workset/${name}: its selector matches no cluster`);
    return text ? [{ text, summary, errors: [] }, ...answers] : answers;
  }

  return {
    check: () =>
      forEach(workSets, (request) =>
        storeWorkSet(client.api, { ...request, validateOnly: true }, options).catch((error: unknown) => {
          if (!awaitsTeam(requests, request.spec?.team, error)) throw error;
        }),
      ),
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
      for (const [{ name }, differences] of sideBySide(workSets, diffOne))
        yield* await withProgress(`asking the agents about workset/${name}`, () => differences);
    },
  };
}
