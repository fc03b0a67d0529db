import { create } from "@bufbuild/protobuf";
import type { ApplySetDocument, DocumentPlan } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { type MemberWrite, MemberWriteSchema } from "../../proto/gen/spokework/v1/membership_pb.js";
import { placed } from "../../shared/base/errors.js";
import { isToStore } from "../../shared/work/document-ref.js";
import type { Api } from "../calls/api.js";
import { UnknownClusterError } from "../calls/errors.js";
import { forEach } from "../calls/for-each.js";
import { retrying } from "../calls/retry.js";
import { storeWork } from "../works/write.js";
import { storeWorkSet } from "../worksets/methods.js";
import {
  type ApplyRequest,
  isCluster,
  isWork,
  partialFingerprint,
  placeOf,
  type SetDocument,
  targetsOf,
} from "./documents.js";
import type { ApplySetOptions, PlannedRun } from "./plan.js";

/** A document that the run stores, rendered. */
export interface Write {
  /** In the input. */
  index: number;
  request: ApplyRequest;
  member: MemberWrite;
  place: string;
  warnings: string[];
}

export interface Stored {
  outcome: string;
  /** The one that has the document's content; 0 for a cluster. */
  generation: number;
  warnings?: string[];
  lostObjects?: string[];
}

/** By a document's index: the objects that its new variants would take from clusters. */
export type LostObjects = ReadonlyMap<number, string[]>;

/** Renders the documents that the plan stores, and no others. */
export async function prepareWrites(
  api: Api,
  applySet: string,
  documents: readonly SetDocument[],
  { input, plan, clusters }: PlannedRun,
  { takeOver = false, sign, signal }: ApplySetOptions,
): Promise<Write[]> {
  const writes = documents.flatMap((document, index): Write[] => {
    if (!isToStore(plan.documents[index]?.state)) return [];
    const { fingerprint } = input.documents[index] as ApplySetDocument;
    const member = create(MemberWriteSchema, { applySet, fingerprint });
    return [
      { index, member, request: { ...document.request, takeOver }, place: placeOf(document), warnings: [] },
    ];
  });
  const changedClusters = writes.map(({ request }) => request).filter(isCluster);

  await forEach(writes, async (write) => {
    const { request, member, index } = write;
    const document = documents[index] as SetDocument;
    if (!document.source || isCluster(request)) return;
    const { renderWork, renderWorkSet } = await import("../render/render.js");
    const { predecessors } = plan.documents[index] as DocumentPlan;
    const options = { sign, signal, predecessors, clusters: changedClusters };
    const rendered = await (isWork(request)
      ? renderWork(api, request, document.source, options)
      : renderWorkSet(api, request, document.source, options)
    ).catch((error: unknown) => Promise.reject(placed(write.place, error)));
    write.request = rendered.request;
    write.warnings = rendered.warnings;
    // A cluster was left out for a cause that may pass, as when its release could not be read.
    const served = rendered.request.variants?.assignments.map(({ cluster }) => cluster) ?? [];
    if (member.fingerprint && served.length < targetsOf(document, clusters).length)
      member.fingerprint = partialFingerprint(member.fingerprint, served);
  });
  return writes;
}

async function send(
  api: Api,
  request: ApplyRequest,
  allowRemoval: boolean,
  options: ApplySetOptions,
): Promise<Stored> {
  const { sign, signal } = options;
  if (isCluster(request)) {
    const call = () => api.clusters.applyCluster({ ...request, allowRemoval }, { signal });
    return { outcome: (await retrying(call, signal)).outcome, generation: 0 };
  }
  if (!isWork(request)) return storeWorkSet(api, request, { sign, signal, allowRemoval });
  const { work, outcome } = await storeWork(api, request, { sign, signal });
  return { outcome, generation: work.generation };
}

/** Has the hub make every check but those of removals, which the plan has made. */
export async function checkWrites(
  api: Api,
  writes: readonly Write[],
  options: ApplySetOptions,
): Promise<LostObjects> {
  const lost = new Map<number, string[]>();
  const registers = (cluster: string): boolean =>
    writes.some(({ request }) => isCluster(request) && request.name === cluster);
  await forEach(writes, async ({ index, request, member, place }) => {
    try {
      const { lostObjects } = await send(api, { ...request, member, validateOnly: true }, true, options);
      if (lostObjects?.length) lost.set(index, lostObjects);
    } catch (error) {
      if (!(error instanceof UnknownClusterError && registers(error.cluster))) throw placed(place, error);
    }
  });
  return lost;
}

export function storeWrite(
  api: Api,
  { request, member }: Write,
  run: bigint,
  { allowRemoval, adopts }: DocumentPlan,
  options: ApplySetOptions,
): Promise<Stored> {
  return send(api, { ...request, member: { ...member, run, adopts } }, allowRemoval, options);
}
