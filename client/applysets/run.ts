import { isDeepStrictEqual } from "node:util";
import type {
  ApplySet,
  ApplySetDocument,
  ApplySetInput,
  DocumentPlan,
  PlanApplySetResponse,
  Removal,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { backoffMs, sleep } from "../../shared/base/backoff.js";
import { hasCode, SpokeworkError } from "../../shared/base/errors.js";
import { type DocumentName, documentTitle, isToStore } from "../../shared/work/document-ref.js";
import { signIntent } from "../../shared/work/signature.js";
import type { Api } from "../calls/api.js";
import { forEach } from "../calls/for-each.js";
import { retrying } from "../calls/retry.js";
import { privateKeyOf } from "../calls/signing.js";
import { type ApplyRequest, isCluster, isWork, isWorkSet, nameOf, type SetDocument } from "./documents.js";
import { type ApplySetOptions, askForPlan, type History, planApplySet } from "./plan.js";
import { checkWrites, type LostObjects, prepareWrites, storeWrite, type Write } from "./writes.js";

export type { History };

export interface Change {
  document: DocumentName;
  /** created, configured, unchanged or pruned; or released, for a member that stays without a set. */
  outcome: string;
  /** 0 for a cluster, and for what left the set. */
  generation: number;
}

export interface RunOptions extends ApplySetOptions {
  /** Called as each is stored, so also for those of a run that then fails. */
  onChange?(change: Change): void;
  onWarning?(text: string): void;
  /** Called with each document that is about to be stored, once it is rendered. */
  onPrepared?(request: ApplyRequest, document: SetDocument): void;
}

export interface ApplySetResult {
  /** `held`: all else was applied, or nothing if the revision is `unrelated`. `older`: the set is further on. */
  outcome: "applied" | "unchanged" | "held" | "older";
  revision: string;
  changes: Change[];
  held: Removal[];
  unrelated: boolean;
  /** How many documents were not sent. */
  unchanged: number;
  /** Each document with its DocumentPlan.state. */
  documents: { document: DocumentName; state: string }[];
  applySet: ApplySet;
}

const attempts = 8;

function resultOf(
  documents: readonly SetDocument[],
  plan: PlanApplySetResponse,
  applySet: ApplySet | undefined,
  changes: Change[],
): ApplySetResult {
  const { revision, unrelated, older, idle } = plan;
  const held = plan.removals.filter(({ heldBecause }) => heldBecause || unrelated);
  const applied = idle && changes.length === 0 ? "unchanged" : "applied";
  return {
    ...{ revision, changes, held, unrelated },
    outcome: older ? "older" : unrelated || held.length > 0 ? "held" : applied,
    unchanged: plan.documents.filter(({ state }) => state !== "Held" && !isToStore(state)).length,
    documents: plan.documents.map(({ state }, index) => ({
      document: nameOf((documents[index] as SetDocument).request),
      state,
    })),
    applySet: applySet as ApplySet,
  };
}

/** The input with what only rendering shows: the objects that go, and the clusters that were left out. */
function renderedInput(input: ApplySetInput, writes: readonly Write[], lost: LostObjects): ApplySetInput {
  const documents = [...input.documents];
  for (const { index, member } of writes) {
    const lostObjects = lost.get(index) ?? [];
    documents[index] = {
      ...(documents[index] as ApplySetDocument),
      fingerprint: member.fingerprint,
      lostObjects,
    };
  }
  return { ...input, documents };
}

function prunesOf({ removals }: PlanApplySetResponse, { sign }: RunOptions) {
  const intent = { action: "delete", orphan: false } as const;
  return removals.flatMap(({ document, cause, heldBecause, clusterSelector }) => {
    if (!document || cause !== "Pruned" || heldBecause) return [];
    const target = document.cluster || clusterSelector;
    const signature =
      sign && target ? signIntent(privateKeyOf(sign), document.name, target, intent) : undefined;
    return [{ document, signature }];
  });
}

/** Makes the run start again from its plan. */
function outOfDate(what: string): SpokeworkError {
  return new SpokeworkError("Aborted", `${what} changed during the run`);
}

/** A run that has begun. */
interface Run {
  api: Api;
  run: bigint;
  plan: PlanApplySetResponse;
  options: RunOptions;
}

/** Side by side. After a failure, no more are started. */
async function storeAll({ api, run, plan, options }: Run, writes: readonly Write[]): Promise<void> {
  let failed = false;
  await forEach(writes, async (write) => {
    if (failed) return;
    const own = plan.documents[write.index] as DocumentPlan;
    const stored = await storeWrite(api, write, run, own, options).catch((error: unknown) => {
      failed = true;
      throw error;
    });
    const document = nameOf(write.request);
    options.onChange?.({ document, outcome: stored.outcome, generation: stored.generation });
    for (const warning of stored.warnings ?? [])
      options.onWarning?.(`${documentTitle(document)}: ${warning}`);
  });
}

async function storeDocuments(run: Run, prepared: readonly Write[], lost: LostObjects): Promise<void> {
  const { api, plan, options } = run;
  const writes = prepared.filter(({ index }) => isToStore(plan.documents[index]?.state));
  if (writes.length < plan.documents.filter(({ state }) => isToStore(state)).length)
    throw outOfDate("a member");
  const clusters = writes.filter(({ request }) => isCluster(request));
  const others = writes.filter(({ request }) => !isCluster(request));

  await storeAll(run, clusters);
  if (clusters.length > 0) {
    // What new values take out of a chart shows only once they are stored.
    const rendered = others.filter(({ request }) => isWorkSet(request) && request.variants);
    for (const [index, objects] of await checkWrites(api, rendered, options))
      if (objects.join() !== lost.get(index)?.join()) throw outOfDate("a cluster");
  }
  // If the run is killed, the next one must still find a release's passwords in the document that gives it up.
  const takesRelease = ({ index }: Write): boolean => Boolean(plan.documents[index]?.predecessors.length);
  const rest = others.filter((write) => !takesRelease(write));
  await storeAll(run, others.filter(takesRelease));
  await storeAll(
    run,
    rest.filter(({ request }) => isWork(request)),
  );
  await storeAll(
    run,
    rest.filter(({ request }) => isWorkSet(request)),
  );
}

/** Returns the plan that it has carried out, and the set as it then is. */
async function runOnce(
  api: Api,
  name: string,
  documents: readonly SetDocument[],
  options: RunOptions,
): Promise<{ plan: PlanApplySetResponse; applySet?: ApplySet }> {
  const { signal, onWarning, onChange } = options;
  const planned = await planApplySet(api, name, documents, options);
  if (planned.plan.idle) return planned;

  // A revision that is held as a whole is checked too, so that nobody approves one that is broken.
  const writes = await prepareWrites(api, name, documents, planned, options);
  const lost = await checkWrites(api, writes, options);
  const input = renderedInput(planned.input, writes, lost);
  for (const { index, request, place, warnings } of writes) {
    for (const warning of warnings) onWarning?.(`${place}: ${warning}`);
    options.onPrepared?.(request, documents[index] as SetDocument);
  }
  if (!isDeepStrictEqual(input.documents, planned.input.documents)) {
    const plan = await askForPlan(api, name, input, signal);
    if (plan.idle) return { plan, applySet: planned.applySet };
  }

  const call = { signal, timeoutMs: 300_000 };
  const begun = await retrying(() => api.applySets.beginApplySet({ name, input }, call), signal);
  const { run } = begun;
  const plan = begun.plan as PlanApplySetResponse;
  if (!run) return { plan, applySet: begun.applySet };
  await storeDocuments({ api, run, plan, options }, writes, lost);

  const finish = { name, input, run, prunes: prunesOf(plan, options) };
  const { pruned, released, applySet } = await retrying(
    () => api.applySets.finishApplySet(finish, call),
    signal,
  );
  for (const document of pruned) onChange?.({ document, outcome: "pruned", generation: 0 });
  for (const document of released) onChange?.({ document, outcome: "released", generation: 0 });
  return { plan, applySet };
}

function lostRace(error: unknown): boolean {
  return error instanceof AggregateError ? error.errors.every(lostRace) : hasCode(error, "Aborted");
}

/** Makes the documents the set's content. It starts again if another run gets in between. */
export async function applyDocuments(
  api: Api,
  name: string,
  documents: readonly SetDocument[],
  options: RunOptions = {},
): Promise<ApplySetResult> {
  const changes: Change[] = [];
  function onChange(change: Change): void {
    changes.push(change);
    options.onChange?.(change);
  }
  for (let attempt = 1; ; attempt++) {
    try {
      const { plan, applySet } = await runOnce(api, name, documents, { ...options, onChange });
      return resultOf(documents, plan, applySet, changes);
    } catch (error) {
      if (attempt === attempts || !lostRace(error)) throw error;
      await sleep(backoffMs(attempt, 2000), options.signal);
    }
  }
}
