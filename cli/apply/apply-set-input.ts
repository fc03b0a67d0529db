import { basename } from "node:path";
import type { SetDocument } from "../../client/applysets/documents.js";
import type { History } from "../../client/applysets/plan.js";
import { forEach } from "../../client/calls/for-each.js";
import { placed } from "../../shared/base/errors.js";
import { type Requests, toRequests } from "../../source/document/requests.js";
import { checkoutHistory } from "../../source/git/checkout-history.js";
import { EmptyFolderError } from "../../source/manifest/read.js";
import type { ApplyFlags } from "./batch.js";
import { type InputOptions, readRequests } from "./input.js";

export type ApplySetFlags = ApplyFlags & { applyset: string };

/** In a checkout, `--source-revision` names only the works' source. A tag or a short hash would lose the set its order. */
function historyWithFlags(checkout: History | undefined, flags: ApplyFlags): History | undefined {
  const { sourceUri: uri = checkout?.uri ?? "", sourceRevision: revision } = flags;
  if (checkout) return { ...checkout, uri };
  return revision ? { uri, revision } : undefined;
}

/**
 * Reads the set's input. `found` gets the revision as soon as it is known, so that a broken document's error can
 * name it. With `--prune`, a folder that has no documents asks to remove every member.
 */
export async function readSetInput(
  flags: ApplySetFlags,
  given: History | undefined,
  warn: InputOptions["warn"],
  found: (history: History | undefined) => void,
): Promise<Requests> {
  let hasSource = false;
  async function sourceOf(paths: readonly string[], wholeCheckout = false): Promise<History | undefined> {
    hasSource = true;
    const checkout = given ?? (await checkoutHistory(paths, wholeCheckout));
    found(historyWithFlags(checkout, flags));
    return checkout;
  }
  try {
    return await readRequests(flags, { warn, sourceOf });
  } catch (error) {
    const { filename = [], helm, kustomize, prune } = flags;
    if (!hasSource) await sourceOf(filename, false);
    if (error instanceof EmptyFolderError && prune && filename.length === 1 && !helm && !kustomize)
      return toRequests([]);
    throw error;
  }
}

/** Opens the documents' sources for as long as `use` runs. Nothing is rendered. */
export async function withSetDocuments<Result>(
  { clusters, works, workSets, unrendered }: Requests,
  flags: ApplyFlags,
  signal: AbortSignal | undefined,
  use: (documents: SetDocument[]) => Promise<Result>,
): Promise<Result> {
  const documents: SetDocument[] = [...clusters, ...works, ...workSets].map((request) => ({ request }));
  if (unrendered.size === 0) return use(documents);
  const opener = (await import("./source-flags.js")).openerFor(flags, signal);
  try {
    await forEach([...unrendered], async ([request, { entries, place, ...owner }]) => {
      const isWork = "cluster" in request;
      const namespace = (isWork ? request.spec : request.spec?.template)?.defaultNamespace;
      const where = `${place ?? request.name}: on ${isWork ? request.cluster : "every cluster"}`;
      const source = await opener
        .open(entries, { ...owner, name: request.name, namespace })
        .catch((error: unknown) => Promise.reject(placed(where, error)));
      const charts = entries.flatMap((entry) => ("helm" in entry ? basename(entry.helm.chart) : []));
      documents[documents.findIndex((each) => each.request === request)] = { request, source, charts, place };
    });
    return await use(documents);
  } finally {
    opener.close();
  }
}
