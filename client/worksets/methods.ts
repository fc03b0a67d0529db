import { create, type MessageInitShape } from "@bufbuild/protobuf";
import {
  type ApplyWorkSetRequest,
  ApplyWorkSetRequestSchema,
  type PreviewWorkSetResponse,
  type RenderWorkSetResponse,
  type WorkSet,
  type WorkSetSpec,
  WorkSetSpecSchema,
} from "../../proto/gen/spokework/v1/fleet_pb.js";
import type { Signature } from "../../proto/gen/spokework/v1/head_pb.js";
import { WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { Generation } from "../../proto/gen/spokework/v1/work_pb.js";
import { badInput } from "../../shared/base/errors.js";
import type { CallOptions } from "../../shared/grpc/connect.js";
import { specDigest } from "../../shared/work/bundle.js";
import { findCondition } from "../../shared/work/condition.js";
import { type Intent, signIntent } from "../../shared/work/signature.js";
import type { WorkloadSource } from "../../shared/workset/workload-source.js";
import type { Api } from "../calls/api.js";
import type { WaitOptions } from "../calls/deadline.js";
import { SupersededError } from "../calls/errors.js";
import { type ExpectedOptions, expectedOf } from "../calls/expected.js";
import { type WithManifests, withManifests, workloadOf } from "../calls/manifests.js";
import { pages } from "../calls/pages.js";
import { retrying } from "../calls/retry.js";
import { privateKeyOf, type SigningKey } from "../calls/signing.js";
import type { WatchEvent, WatchOptions } from "../calls/watch.js";
import { checkingCluster, type PauseOptions, type Selector } from "../clusters/methods.js";
import type { GetOptions } from "../works/read.js";
import type { ApplyOptions, DeleteOptions, SignedOptions, WriteOptions } from "../works/write.js";
import {
  expectWorkSet,
  type WorkSetQuery,
  type WorkSetWaitOptions,
  waitForWorkSet,
  watchWorkSets,
  watchWorkSetUntil,
} from "./wait.js";

export interface WorkSetInput {
  name: string;
  /** The template's objects, in place of spec.template.workload. Write an integer past 2^53 as a bigint. */
  manifests?: readonly object[];
  /** Rendered for each cluster, beside or in place of `manifests`. */
  from?: WorkloadSource;
  /** Take over the works of this name that were applied directly. */
  adopt?: boolean;
  spec?: MessageInitShape<typeof WorkSetSpecSchema>;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface RemovalOptions {
  /** Accept that clusters lose works through this change. */
  allowRemoval?: boolean;
}

export interface WorkSetResult {
  workSet: WorkSet;
  outcome: string;
  /** Such as a selector that matches no cluster. */
  warnings: string[];
  /** The generation that has the applied content. It is not the newest if the hub has rolled it back. */
  generation: number;
}

export interface WorkSetMethods {
  /** Stores a WorkSet and starts its rollout. With `wait`, a halt throws a RolloutError. */
  apply(input: WorkSetInput, options?: ApplyOptions & RemovalOptions): Promise<WorkSetResult>;
  /** What `apply` would change, cluster by cluster. */
  preview(
    input: WorkSetInput,
    options?: CallOptions & { cluster?: string },
  ): AsyncIterable<PreviewWorkSetResponse>;
  get(name: string, options?: GetOptions): Promise<WithManifests<WorkSet>>;
  list(labelSelector?: Selector, options?: CallOptions): AsyncIterable<WorkSet>;
  watch(query?: WorkSetQuery, options?: WatchOptions): AsyncIterable<WatchEvent<WorkSet>>;
  wait(workSet: { name: string; generation?: number }, options?: WorkSetWaitOptions): Promise<WorkSet>;
  waitUntilDeleted(name: string, options?: WaitOptions): Promise<void>;
  delete(name: string, options?: DeleteOptions): Promise<void>;
  /** Stops the rollout and pauses every work. */
  pause(name: string, options?: PauseOptions & ExpectedOptions & { reason?: string }): Promise<WorkSet>;
  /** Lifts the pause; where there is none, lets a halted rollout try again. */
  resume(name: string, options?: PauseOptions & ExpectedOptions): Promise<WorkSet>;
  /** Returns the name of the stage that was promoted. */
  promote(name: string, options?: CallOptions & ExpectedOptions & { stage?: string }): Promise<string>;
  /** The kept generations, oldest first. */
  history(name: string, options?: CallOptions): Promise<Generation[]>;
  rollback(
    name: string,
    options?: WriteOptions & RemovalOptions & ExpectedOptions & { toGeneration?: number },
  ): Promise<WorkSet>;
  /** What a cluster would get from the stored WorkSet, or from `spec`. */
  render(
    name: string,
    cluster: string,
    options?: CallOptions & {
      spec?: WorkSetSpec;
      variants?: ApplyWorkSetRequest["variants"];
      showSecrets?: boolean;
    },
  ): Promise<RenderWorkSetResponse>;
}

const longCallMs = 300_000;

/** The request is normalised, unless the input has `from`, which must be rendered first. */
export async function unrenderedWorkSet(input: WorkSetInput): Promise<ApplyWorkSetRequest> {
  const { name, labels, annotations, adopt, manifests, from } = input;
  const given = create(WorkSetSpecSchema, input.spec);
  const workload = workloadOf(manifests, given.template?.workload, "spec.template.workload");
  const spec = { ...given, template: { ...create(WorkSpecSchema, given.template), workload } };
  const request = create(ApplyWorkSetRequestSchema, { name, labels, annotations, adopt, spec });
  if (from) return request;
  // Commands that only read should not pay for loading the checks.
  const { normalizeWorkSetSpec } = await import("../../shared/workset/normalize.js");
  return { ...request, spec: await normalizeWorkSetSpec(spec) };
}

async function requestOf(
  api: Api,
  input: WorkSetInput,
  { sign, signal }: SignedOptions = {},
): Promise<{ request: ApplyWorkSetRequest; warnings: string[] }> {
  const request = await unrenderedWorkSet(input);
  if (!input.from) return { request, warnings: [] };
  return (await import("../render/render.js")).renderWorkSet(api, request, input.from, { sign, signal });
}

function signed(key: SigningKey, name: string, spec: WorkSetSpec | undefined, intent: Intent): Signature {
  if (!spec?.clusterSelector) throw badInput("a WorkSet without a clusterSelector cannot be signed");
  return signIntent(privateKeyOf(key), name, spec.clusterSelector, intent);
}

/** Signs and stores a request whose spec is normalised already. It does not wait. */
export async function storeWorkSet(
  api: Api,
  request: ApplyWorkSetRequest,
  options: ApplyOptions & RemovalOptions,
): Promise<WorkSetResult & { lostObjects?: string[] }> {
  const { sign, signal, allowRemoval, expectedGeneration = request.expectedGeneration } = options;
  const { name, spec } = request;
  // Each cluster of a rendered WorkSet has its own signature. The template alone is no work that anyone agreed to.
  const intent = (): Intent =>
    spec?.rendered
      ? { action: "render", digest: spec.rendered.digest }
      : { action: "apply", digest: specDigest(create(WorkSpecSchema, spec?.template)) };
  const signature = sign === undefined ? undefined : signed(sign, name, spec, intent());
  const complete = {
    ...request,
    allowRemoval: allowRemoval ?? request.allowRemoval,
    expectedGeneration,
    signature,
  };
  const call = () => api.fleet.applyWorkSet(complete, { signal, timeoutMs: longCallMs });
  // No retry with an expected generation: if the first attempt was stored, the second would fail the check.
  const {
    workSet: found,
    outcome,
    warnings,
    rolledBackGeneration,
    lostObjects,
  } = await (expectedGeneration === undefined ? retrying(call, signal) : call());
  const workSet = expectWorkSet(name, found);
  const result = { workSet, outcome, warnings, generation: rolledBackGeneration || workSet.generation };
  return lostObjects.length > 0 ? { ...result, lostObjects } : result;
}

export function workSetMethods(api: Api): WorkSetMethods {
  const { fleet } = api;

  async function get(name: string, options: GetOptions = {}): Promise<WithManifests<WorkSet>> {
    const { showSecrets, generation, withSpec = Boolean(showSecrets || generation) } = options;
    const call = () => fleet.getWorkSet({ name, withSpec, showSecrets, generation }, options);
    const workSet = expectWorkSet(name, (await retrying(call, options.signal)).workSet);
    return withManifests(workSet, workSet.spec?.template?.workload);
  }

  async function applied(
    workSet: WorkSet,
    options: WriteOptions,
    generation = workSet.generation,
  ): Promise<WorkSet> {
    return options.wait
      ? waitForWorkSet(api, { name: workSet.name, generation }, { ...options, failFast: true })
      : workSet;
  }

  async function setPaused(
    name: string,
    paused: boolean,
    options: PauseOptions & ExpectedOptions & { reason?: string } = {},
  ): Promise<WorkSet> {
    const { signal, reason } = options;
    const { workSet } = await (paused
      ? fleet.pauseWorkSet({ name, reason, ...expectedOf(options) }, { signal })
      : fleet.resumeWorkSet({ name, ...expectedOf(options) }, { signal }));
    const acknowledged = (found: WorkSet | undefined): boolean => {
      const { pause, status } = expectWorkSet(name, found);
      if (Boolean(pause) !== paused) {
        throw new SupersededError(`workset ${name} has since been ${paused ? "resumed" : "paused again"}`);
      }
      return findCondition(status?.conditions, "Paused")?.status === (paused ? "True" : "False");
    };
    return expectWorkSet(
      name,
      options.wait
        ? await watchWorkSetUntil(api, name, paused ? "Paused" : "resumed", acknowledged, options)
        : workSet,
    );
  }

  async function waitUntilDeleted(name: string, options: WaitOptions = {}): Promise<void> {
    await watchWorkSetUntil(api, name, "deleted", (workSet) => !workSet, options);
  }

  return {
    async apply(input, options = {}) {
      const { request, warnings } = await requestOf(api, input, options);
      const result = await storeWorkSet(api, request, options);
      return {
        ...result,
        warnings: [...warnings, ...result.warnings],
        workSet: await applied(result.workSet, options, result.generation),
      };
    },
    async *preview(input, options) {
      const { name, spec, variants, adopt } = (await requestOf(api, input, options)).request;
      yield* fleet.previewWorkSet({ name, spec, variants, adopt, cluster: options?.cluster }, options);
    },
    get,
    async *list(labelSelector, options) {
      const fetchPage = (pageToken: string) => fleet.listWorkSets({ labelSelector, pageToken }, options);
      for await (const page of pages(fetchPage, options?.signal)) yield* page.workSets;
    },
    watch: (query, options) => watchWorkSets(api, query, options),
    wait: (workSet, options) => waitForWorkSet(api, workSet, options),
    waitUntilDeleted,
    async delete(name, options = {}) {
      const { orphan = false, skipHooks = false, sign, signal } = options;
      const signature =
        sign === undefined
          ? undefined
          : signed(sign, name, (await get(name, { signal })).spec, { action: "delete", orphan, skipHooks });
      await fleet.deleteWorkSet({ name, orphan, skipHooks, signature }, { signal });
      if (options.wait) await waitUntilDeleted(name, options);
    },
    pause: (name, options) => setPaused(name, true, options),
    resume: (name, options) => setPaused(name, false, options),
    promote: async (name, options) =>
      (await fleet.promoteWorkSet({ name, stage: options?.stage, ...expectedOf(options) }, options)).stage,
    history: async (name, options) =>
      (await retrying(() => fleet.getWorkSetHistory({ name }, options), options?.signal)).generations,
    async rollback(name, options = {}) {
      const { toGeneration, allowRemoval, signal } = options;
      const { workSet } = await fleet.rollbackWorkSet(
        { name, toGeneration, allowRemoval, ...expectedOf(options) },
        { signal },
      );
      return applied(expectWorkSet(name, workSet), options);
    },
    render(name, cluster, options = {}) {
      const { spec, variants, showSecrets } = options;
      const request = { name, cluster, spec, variants, showSecrets };
      return checkingCluster(
        api,
        cluster,
        fleet.renderWorkSet(request, { timeoutMs: longCallMs, ...options }),
      );
    },
  };
}
