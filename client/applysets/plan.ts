import { create } from "@bufbuild/protobuf";
import {
  type ApplySet,
  type ApplySetInput,
  ApplySetInputSchema,
  type PlanApplySetResponse,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import type { ApplyClusterRequest } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { RenderCluster } from "../../proto/gen/spokework/v1/render_pb.js";
import { isToStore } from "../../shared/work/document-ref.js";
import { withoutCredentials } from "../../shared/work/source-uri.js";
import { decodeValues } from "../../shared/workset/cluster-values.js";
import type { RenderedCluster } from "../../shared/workset/render.js";
import type { Api } from "../calls/api.js";
import { retrying } from "../calls/retry.js";
import { privateKeyOf, type SigningKey } from "../calls/signing.js";
import { isCluster, type SetDocument, summarize } from "./documents.js";

/** The revision that an input comes from. */
export interface History {
  uri: string;
  revision: string;
  /** What this revision is to the set's, which is another. Absent where revisions have no order. */
  relationTo?(setRevision: string): Promise<"descendant" | "ancestor" | "unrelated">;
}

export interface ApplySetOptions {
  /** Delete the members that the input no longer has. */
  prune?: boolean;
  /** Hold nothing. */
  allowRemoval?: boolean;
  /** Take documents that belong to another set. */
  takeOver?: boolean;
  history?: History;
  /** The caller has seen a run of this set. If the hub knows of none, its store was wiped, and the run is held. */
  ranBefore?: boolean;
  sign?: SigningKey;
  signal?: AbortSignal;
}

export interface PlannedRun {
  /** Absent before its first run. */
  applySet: ApplySet | undefined;
  input: ApplySetInput;
  plan: PlanApplySetResponse;
  /** With the labels and values that they have once the run has stored its Cluster documents. */
  clusters: RenderedCluster[];
}

/** A run that has begun counts, or an older revision could undo the part that it has stored. */
export function newestRevision(applySet: ApplySet | undefined): string {
  return applySet?.unfinishedRevision || applySet?.revision || "";
}

export function askForPlan(
  api: Api,
  name: string,
  input: ApplySetInput,
  signal?: AbortSignal,
): Promise<PlanApplySetResponse> {
  return retrying(() => api.applySets.planApplySet({ name, input }, { signal, timeoutMs: 300_000 }), signal);
}

function clustersAfter(
  stored: readonly RenderCluster[],
  changed: readonly ApplyClusterRequest[],
): RenderedCluster[] {
  const capabilities = new Map(stored.map(({ name, capabilitiesDigest }) => [name, capabilitiesDigest]));
  const byName = new Map([...stored, ...changed].map((cluster) => [cluster.name, cluster]));
  return [...byName.values()]
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, labels, spec }) => ({
      ...{ name, labels, values: decodeValues(spec) },
      capabilitiesDigest: capabilities.get(name),
    }));
}

/** Asks the hub what a run would do, in at most three calls whatever the number of documents. */
export async function planApplySet(
  api: Api,
  name: string,
  documents: readonly SetDocument[],
  { prune, allowRemoval, takeOver, history, ranBefore, sign, signal }: ApplySetOptions,
): Promise<PlannedRun> {
  const key = sign === undefined ? undefined : privateKeyOf(sign);
  const withClusters = documents.some(({ source }) => source);
  const { applySet, clusters: stored } = await retrying(
    () => api.applySets.getApplySet({ name, allowMissing: true, withClusters }, { signal }),
    signal,
  );
  const comparedWith = newestRevision(applySet);
  const base = create(ApplySetInputSchema, {
    ...{ allowRemoval, takeOver, ranBefore, comparedWith },
    uri: withoutCredentials(history?.uri ?? ""),
    revision: history?.revision,
    hasHistory: history?.relationTo !== undefined,
    relation:
      comparedWith && comparedWith !== history?.revision ? await history?.relationTo?.(comparedWith) : "",
  });
  const inputOf = async (
    some: readonly SetDocument[],
    clusters: RenderedCluster[],
  ): Promise<ApplySetInput> => ({
    ...base,
    documents: await Promise.all(some.map((document) => summarize(document, clusters, key))),
  });

  // What a chart is rendered from depends on which Cluster documents are stored, and which are held.
  const ofClusters = withClusters ? documents.filter(({ request }) => isCluster(request)) : [];
  const first =
    ofClusters.length > 0 ? await askForPlan(api, name, await inputOf(ofClusters, []), signal) : undefined;
  const changed = ofClusters.filter((_document, index) => isToStore(first?.documents[index]?.state));
  const clusters = clustersAfter(stored, changed.map(({ request }) => request).filter(isCluster));

  const input = { ...(await inputOf(documents, clusters)), prune: prune ?? false };
  return { applySet, input, clusters, plan: await askForPlan(api, name, input, signal) };
}
