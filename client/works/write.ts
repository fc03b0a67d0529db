import { create, type MessageInitShape } from "@bufbuild/protobuf";
import type { Signature } from "../../proto/gen/spokework/v1/head_pb.js";
import { type WorkSpec, WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { Condition, Preview } from "../../proto/gen/spokework/v1/status_pb.js";
import {
  type ApplyWorkRequest,
  ApplyWorkRequestSchema,
  type Work,
} from "../../proto/gen/spokework/v1/work_pb.js";
import { hasCode } from "../../shared/base/errors.js";
import type { CallOptions } from "../../shared/grpc/connect.js";
import { specDigest } from "../../shared/work/bundle.js";
import { type Intent, signIntent } from "../../shared/work/signature.js";
import type { WorkloadSource } from "../../shared/workset/workload-source.js";
import type { Api } from "../calls/api.js";
import type { WaitOptions } from "../calls/deadline.js";
import { type ExpectedOptions, expectedOf } from "../calls/expected.js";
import { workloadOf } from "../calls/manifests.js";
import { retrying } from "../calls/retry.js";
import { privateKeyOf, type SigningKey } from "../calls/signing.js";
import { checkingCluster, type PauseOptions } from "../clusters/methods.js";
import { deletedGoal, pauseGoal, syncGoal } from "./goals.js";
import { getWork, type WorkRef } from "./read.js";
import { waitForGoal, waitForResult, waitForWork } from "./wait.js";

export interface WorkInput extends WorkRef {
  /** Kubernetes objects. Write an integer past 2^53 as a bigint. */
  manifests?: readonly object[];
  /** Rendered for the cluster, beside or in place of `manifests`. */
  from?: WorkloadSource;
  /** The options; it may hold the manifests too, as JSON bytes. */
  spec?: MessageInitShape<typeof WorkSpecSchema>;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface WriteOptions extends WaitOptions {
  /** Return only once the agent has carried it out, and throw a WorkError if it cannot. */
  wait?: boolean;
}

export interface SignedOptions extends WriteOptions {
  sign?: SigningKey;
}

export interface ApplyOptions extends SignedOptions {
  /** Fail with the code Aborted unless the work is at this generation; 0 means that it must not exist. */
  expectedGeneration?: number;
}

export interface ApplyResult {
  work: Work;
  outcome: "created" | "configured" | "unchanged";
}

/** The request is normalised, unless the input has `from`, which must be rendered first. */
export async function unrenderedWork(input: WorkInput): Promise<ApplyWorkRequest> {
  const { cluster, name, labels, annotations, manifests, from } = input;
  const given = create(WorkSpecSchema, input.spec);
  const spec = { ...given, workload: workloadOf(manifests, given.workload, "spec.workload") };
  const request = create(ApplyWorkRequestSchema, { cluster, name, labels, annotations, spec });
  if (from) return request;
  // Commands that only read should not pay for loading the checks.
  const { normalizeSpec } = await import("../../shared/validation/normalize-spec.js");
  return { ...request, spec: await normalizeSpec(spec) };
}

async function requestOf(
  api: Api,
  input: WorkInput,
  { sign, signal }: SignedOptions = {},
): Promise<ApplyWorkRequest> {
  const request = await unrenderedWork(input);
  if (!input.from) return request;
  const { renderWork } = await import("../render/render.js");
  return (await renderWork(api, request, input.from, { sign, signal })).request;
}

function signed(
  key: SigningKey | undefined,
  { name, cluster }: WorkRef,
  intent: () => Intent,
): Signature | undefined {
  return key === undefined ? undefined : signIntent(privateKeyOf(key), name, cluster, intent());
}

/** Signs and stores a request whose spec is normalised already. It does not wait. */
export async function storeWork(
  api: Api,
  request: ApplyWorkRequest,
  options: ApplyOptions,
): Promise<ApplyResult> {
  const { sign, signal, expectedGeneration = request.expectedGeneration } = options;
  const signature = signed(sign, request, () => ({
    action: "apply",
    digest: specDigest(request.spec as WorkSpec),
  }));
  const call = () =>
    api.works.applyWork({ ...request, expectedGeneration, signature }, { signal, timeoutMs: 300_000 });
  // No retry with an expected generation: if the first attempt was stored, the second would fail the check.
  const response = expectedGeneration === undefined ? retrying(call, signal) : call();
  const { work, outcome } = await checkingCluster(api, request.cluster, response);
  return { work, outcome } as ApplyResult;
}

export async function applyWork(
  api: Api,
  input: WorkInput,
  options: ApplyOptions = {},
): Promise<ApplyResult> {
  const { work, outcome } = await storeWork(api, await requestOf(api, input, options), options);
  return { work: await applied(api, work, options), outcome };
}

function applied(api: Api, work: Work, options: WriteOptions): Promise<Work> | Work {
  return options.wait ? waitForWork(api, work, { ...options, failFast: true }) : work;
}

/** Like `previewWork`, for a spec that is normalised already. Only with `changedOnly` may there be no preview. */
export async function previewSpec(
  api: Api,
  { cluster, name, spec, changedOnly }: WorkRef & { spec?: WorkSpec; changedOnly?: boolean },
  options?: CallOptions,
): Promise<Preview | undefined> {
  const call = api.works.previewWork(
    { cluster, name, spec, changedOnly },
    { timeoutMs: 300_000, ...options },
  );
  return (await checkingCluster(api, cluster, call)).preview;
}

export async function previewWork(api: Api, input: WorkInput, options?: CallOptions): Promise<Preview> {
  return (await previewSpec(api, await requestOf(api, input, options), options)) as Preview;
}

export interface DeleteResult {
  /** Objects that stay although they were to go, in groups: each message names them and says why. */
  leftBehind: Pick<Condition, "reason" | "message">[];
}

export interface DeleteOptions extends SignedOptions {
  /** Leave every object in place. */
  orphan?: boolean;
  /** Run no pre-delete or post-delete hook. */
  skipHooks?: boolean;
}

/** For a work that was gone before the wait began. Undefined if the hub cannot say any more. */
async function lastStatusOf(
  api: Api,
  { cluster, name }: WorkRef,
  resumeToken: string,
  { signal }: WaitOptions,
): Promise<Work | undefined> {
  const request = { filter: { cluster, name }, summary: true, resumeToken };
  try {
    for await (const { work, removed } of api.works.watchWorks(request, { signal }))
      return removed ? work : undefined;
  } catch (error) {
    if (!hasCode(error, "OutOfRange", "Unavailable")) throw error;
  }
  return undefined;
}

export async function deleteWork(api: Api, ref: WorkRef, options: DeleteOptions = {}): Promise<DeleteResult> {
  const { cluster, name } = ref;
  const { orphan = false, skipHooks = false, signal } = options;
  const signature = signed(options.sign, ref, () => ({ action: "delete", orphan, skipHooks }));
  const { work, resumeToken } = await checkingCluster(
    api,
    cluster,
    api.works.deleteWork({ cluster, name, orphan, skipHooks, signature }, { signal }),
  );
  const result = options.wait ? await waitForResult(api, deletedGoal(work as Work), options) : undefined;
  const removed = result && (result.removed ?? (await lastStatusOf(api, ref, resumeToken, options)));
  // Without the final status, the status from before the delete predicts which objects stay.
  const reported = removed?.status?.conditions.filter(({ type }) => type.startsWith("LeftBehind")) ?? [];
  const expected = work?.status?.conditions.filter(({ reason }) => reason === "UidChanged" && !orphan) ?? [];
  return {
    leftBehind: (reported.length > 0 ? reported : expected).map(({ reason, message }) => ({
      reason,
      message,
    })),
  };
}

export async function setWorkPaused(
  api: Api,
  { cluster, name }: WorkRef,
  paused: boolean,
  options: PauseOptions & ExpectedOptions & { reason?: string } = {},
): Promise<Work> {
  const { signal, reason } = options;
  const call = (): Promise<{ work?: Work }> =>
    paused
      ? api.works.pauseWork({ cluster, name, reason, ...expectedOf(options) }, { signal })
      : api.works.resumeWork({ cluster, name, ...expectedOf(options) }, { signal });
  const work = (await checkingCluster(api, cluster, retrying(call, signal))).work as Work;
  return (options.wait && (await waitForGoal(api, pauseGoal(work, paused), options))) || work;
}

export interface SyncOptions extends SignedOptions, ExpectedOptions {
  /** Take conflicting fields from their managers, this once. */
  forceConflicts?: boolean;
  /** Run failed hooks again or, if there are none, apply apply-once objects again. */
  rerun?: boolean;
  /** Go on without the generation's hooks that have not succeeded. */
  skipHooks?: boolean;
}

export async function syncWork(api: Api, ref: WorkRef, options: SyncOptions = {}): Promise<Work> {
  const { cluster, name } = ref;
  const { forceConflicts = false, rerun = false, skipHooks = false, sign, signal } = options;
  const current = sign && (await getWork(api, ref, { signal, showSecrets: true, withSpec: false }));
  const digest = current ? current.plainDigest : "";
  const signature = signed(sign, ref, () => ({ action: "sync", digest, forceConflicts, rerun, skipHooks }));
  const call = api.works.syncWork(
    { cluster, name, forceConflicts, rerun, skipHooks, signature, ...expectedOf(options) },
    { signal },
  );
  const { work, syncId } = await checkingCluster(api, cluster, call);
  const goal = syncGoal(work as Work, { id: syncId, forceConflicts, rerun, skipHooks });
  // A work whose delete hook was run again is gone by then.
  return (options.wait && (await waitForGoal(api, goal, options))) || (work as Work);
}

export async function rollbackWork(
  api: Api,
  { cluster, name }: WorkRef,
  options: WriteOptions & ExpectedOptions & { toGeneration?: number } = {},
): Promise<Work> {
  const { toGeneration, signal } = options;
  const { work } = await checkingCluster(
    api,
    cluster,
    api.works.rollbackWork({ cluster, name, toGeneration, ...expectedOf(options) }, { signal }),
  );
  return applied(api, work as Work, options);
}
