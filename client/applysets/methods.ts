import { create, type MessageInitShape } from "@bufbuild/protobuf";
import type {
  ApplySet,
  ApproveApplySetResponse,
  PlanApplySetResponse,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { ApplyClusterRequestSchema } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { CallOptions } from "../../shared/grpc/connect.js";
import { addPlannedDependencies, refuseCyclesWithin } from "../../shared/work/planned-dependencies.js";
import type { Api } from "../calls/api.js";
import { pages } from "../calls/pages.js";
import { retrying } from "../calls/retry.js";
import { unrenderedWork, type WorkInput } from "../works/write.js";
import { unrenderedWorkSet, type WorkSetInput } from "../worksets/methods.js";
import type { SetDocument } from "./documents.js";
import type { ApplySetOptions } from "./plan.js";
import type { ApplySetResult, RunOptions } from "./run.js";

/** Everything that belongs to the set. */
export interface ApplySetContent {
  name: string;
  clusters?: readonly MessageInitShape<typeof ApplyClusterRequestSchema>[];
  works?: readonly WorkInput[];
  workSets?: readonly WorkSetInput[];
}

export interface ApplySetMethods {
  /** Stores the documents that have changed. A held removal is an outcome, not an error. */
  apply(content: ApplySetContent, options?: RunOptions): Promise<ApplySetResult>;
  /** What `apply` would store, prune and hold. It lists the clusters, then the works, then the WorkSets. */
  plan(content: ApplySetContent, options?: ApplySetOptions): Promise<PlanApplySetResponse>;
  get(name: string, options?: CallOptions & { withMembers?: boolean }): Promise<ApplySet>;
  list(options?: CallOptions): AsyncIterable<ApplySet>;
  /** Releases what is held at the revision. What the hub cannot do at once takes another `apply`. */
  approve(name: string, revision: string, options?: CallOptions): Promise<ApproveApplySetResponse>;
  /** Records why a revision was not applied, and creates the set if it is new. A repeat writes nothing. */
  recordError(
    name: string,
    error: { revision?: string; message: string },
    options?: CallOptions,
  ): Promise<void>;
  /** Forgets the set. Its members stay. */
  delete(name: string, options?: CallOptions): Promise<void>;
}

async function documentsOf(content: ApplySetContent): Promise<SetDocument[]> {
  const works = await Promise.all((content.works ?? []).map(unrenderedWork));
  const workSets = await Promise.all((content.workSets ?? []).map(unrenderedWorkSet));
  refuseCyclesWithin(works, workSets);
  addPlannedDependencies(works, workSets);
  return [
    ...(content.clusters ?? []).map((cluster) => ({ request: create(ApplyClusterRequestSchema, cluster) })),
    ...works.map((request, index) => ({ request, source: content.works?.[index]?.from })),
    ...workSets.map((request, index) => ({ request, source: content.workSets?.[index]?.from })),
  ];
}

const messageCharacters = 2000;

// Commands that only read should not pay for loading a run, so it is imported late.
export function applySetMethods(api: Api): ApplySetMethods {
  const { applySets } = api;
  return {
    apply: async (content, options) =>
      (await import("./run.js")).applyDocuments(api, content.name, await documentsOf(content), options),
    async plan(content, options = {}) {
      const { planApplySet } = await import("./plan.js");
      return (await planApplySet(api, content.name, await documentsOf(content), options)).plan;
    },
    async get(name, options) {
      const call = () => applySets.getApplySet({ name, withMembers: options?.withMembers }, options);
      return (await retrying(call, options?.signal)).applySet as ApplySet;
    },
    async *list(options) {
      const fetchPage = (pageToken: string) => applySets.listApplySets({ pageToken }, options);
      for await (const page of pages(fetchPage, options?.signal)) yield* page.applySets;
    },
    approve: (name, revision, options) => applySets.approveApplySet({ name, revision }, options),
    async recordError(name, { revision = "", message: whole }, options) {
      const message = whole.slice(0, messageCharacters).toWellFormed();
      const read = () => applySets.getApplySet({ name, allowMissing: true }, options);
      const { lastError } = (await retrying(read, options?.signal)).applySet ?? {};
      // Even a call that changes nothing is audited, and a follower fails at every poll.
      if (lastError?.revision === revision && lastError.message === message) return;
      await retrying(
        () => applySets.recordApplySetError({ name, revision, message }, options),
        options?.signal,
      );
    },
    async delete(name, options) {
      await applySets.deleteApplySet({ name }, options);
    },
  };
}
