import type { KeyObject } from "node:crypto";
import { isCluster, nameOf } from "../../client/applysets/documents.js";
import { type History, planApplySet } from "../../client/applysets/plan.js";
import { checkWrites, prepareWrites } from "../../client/applysets/writes.js";
import type { Client } from "../../client/index.js";
import type { PlanApplySetResponse } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { documentTitle, isToStore } from "../../shared/work/document-ref.js";
import type { Requests } from "../../source/document/requests.js";
import { counted, shortHash } from "../output/cells.js";
import { color } from "../output/color.js";
import { plain } from "../output/plain.js";
import { printNote, printWarning } from "../output/print.js";
import { interruptible } from "../runtime/signals.js";
import { pinnedText, removalText, unrelatedText } from "../views/applyset.js";
import { type ApplySetFlags, readSetInput, withSetDocuments } from "./apply-set-input.js";
import type { Batch, Difference } from "./batch.js";

export interface SetPreview {
  /** The documents that a run would store, and those that it would hold. */
  requests: Requests;
  plan: PlanApplySetResponse;
  /** Its differences are what the set would prune and hold. It has no documents of its own. */
  batch: Batch;
}

/** Reads the input, and leaves out the documents that a run would not touch. Nothing is stored. */
export async function previewApplySet(
  client: Client,
  flags: ApplySetFlags,
  sign?: KeyObject,
): Promise<SetPreview> {
  const { applyset, prune, allowRemoval, takeOver } = flags;
  let history: History | undefined;
  const all = await readSetInput(flags, undefined, printWarning, (found) => {
    history = found;
  });
  const { plan } = await interruptible(
    (signal) =>
      withSetDocuments(all, flags, signal, async (documents) => {
        const options = { prune, allowRemoval, takeOver, history, sign, signal };
        const planned = await planApplySet(client.api, applyset, documents, options);
        if (flags.dryRun)
          await checkWrites(
            client.api,
            await prepareWrites(client.api, applyset, documents, planned, options),
            options,
          );
        return planned;
      }),
    () => "nothing was stored",
  );
  const requests: Requests = { ...all, unrendered: new Map() };
  const shown = new Set<object>();
  for (const [index, request] of [...all.clusters, ...all.works, ...all.workSets].entries()) {
    const { state = "", predecessors } = plan.documents[index] ?? {};
    if (pinnedText(state)) printNote(`${documentTitle(nameOf(request))} ${pinnedText(state)}`);
    if (!isToStore(state) && state !== "Held") continue;
    shown.add(request);
    const from = isCluster(request) ? undefined : all.unrendered.get(request);
    if (from && !isCluster(request)) requests.unrendered.set(request, { ...from, predecessors });
  }
  requests.clusters = all.clusters.filter((request) => shown.has(request));
  requests.works = all.works.filter((request) => shown.has(request));
  requests.workSets = all.workSets.filter((request) => shown.has(request));
  const nothing = async (): Promise<void> => undefined;
  return {
    requests,
    plan,
    batch: { check: nothing, store: nothing, diff: () => differencesOf(applyset, plan) },
  };
}

async function* differencesOf(name: string, plan: PlanApplySetResponse): AsyncIterable<Difference> {
  const title = `applyset/${name}`;
  if (plan.older) {
    yield {
      text: "",
      summary: `${title}: ${shortHash(plan.revision)} is older than its revision`,
      errors: [],
      isNote: true,
    };
    return;
  }
  if (plan.unrelated) {
    const text = color.red(plain(`# ${title}: held: ${unrelatedText(plan)}`));
    const removal = { subject: title, items: [], heldBecause: unrelatedText(plan) };
    yield { text, summary: `${title}: held`, errors: [], removal };
  }
  for (const removal of plan.removals) {
    const { document, cause, items, itemCount, heldBecause } = removal;
    yield {
      text: color.red(plain(`# ${heldBecause ? "held: " : ""}${removalText(removal)}`)),
      summary: `${documentTitle(document)}: ${heldBecause ? "held" : cause === "Pruned" ? "to prune" : "has removals"}`,
      removal: { subject: documentTitle(document), items, itemCount, heldBecause },
      errors: [],
    };
  }
  for (const document of plan.released)
    yield {
      text: "",
      summary: `${documentTitle(document)}: leaves the apply set, and stays`,
      errors: [],
      isNote: true,
    };
  const unchanged = plan.documents.filter(({ state }) => state === "Unchanged").length;
  yield { text: "", summary: `${title}: ${counted(unchanged, "document")} unchanged`, errors: [] };
}
