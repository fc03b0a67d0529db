import type {
  ApplySet,
  ApplySetInput,
  DocumentPlan,
  PlanApplySetResponse,
  Removal,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { backoffMs, sleep } from "../../shared/base/backoff.js";
import { hasCode, SpokeworkError } from "../../shared/base/errors.js";
import { forEach } from "../../shared/base/for-each.js";
import { type DocumentName, documentTitle, isToStore } from "../../shared/work/document-ref.js";
import { signIntent } from "../../shared/work/signature.js";
import type { Api } from "../calls/api.js";
import { retrying } from "../calls/retry.js";
import { privateKeyOf } from "../calls/signing.js";
import { type ApplyRequest, isCluster, isWork, nameOf, type SetDocument } from "./documents.js";
import { type ApplySetOptions, askForPlan, type History, planApplySet } from "./plan.js";
import { checkWrites, prepareWrites, storeWrite, type Write } from "./writes.js";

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

const longCall = { timeoutMs: 300_000 };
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

function withLostObjects(input: ApplySetInput, lost: ReadonlyMap<number, string[]>): ApplySetInput {
  const documents = input.documents.map((each, index) => ({ ...each, lostObjects: lost.get(index) ?? [] }));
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

async function runOnce(
  api: Api,
  name: string,
  documents: readonly SetDocument[],
  options: RunOptions,
  changes: Change[],
): Promise<ApplySetResult> {
  const { signal, onWarning } = options;
  const planned = await planApplySet(api, name, documents, options);
  if (planned.plan.idle) return resultOf(documents, planned.plan, planned.applySet, changes);

  // A revision that is held as a whole is checked too, so that nobody approves one that is broken.
  const writes = await prepareWrites(api, name, documents, planned, options);
  const lost = await checkWrites(api, writes, options);
  const input = withLostObjects(planned.input, lost);
  const again = lost.size > 0 ? await askForPlan(api, name, input, signal) : undefined;
  if (again?.idle) return resultOf(documents, again, planned.applySet, changes);
  for (const { index, request, place, warnings } of writes) {
    for (const warning of warnings) onWarning?.(`${place}: ${warning}`);
    options.onPrepared?.(request, documents[index] as SetDocument);
  }

  const begun = await retrying(
    () => api.applySets.beginApplySet({ name, input }, { signal, ...longCall }),
    signal,
  );
  const { run } = begun;
  const plan = begun.plan as PlanApplySetResponse;
  if (!run) return resultOf(documents, plan, begun.applySet, changes);
  const toStore = writes.filter(({ index }) => isToStore(plan.documents[index]?.state));
  if (toStore.length < plan.documents.filter(({ state }) => isToStore(state)).length)
    throw outOfDate("a member");

  function record(change: Change): void {
    changes.push(change);
    options.onChange?.(change);
  }
  async function store(some: readonly Write[]): Promise<void> {
    let failed = false;
    await forEach(some, async (write) => {
      if (failed) return;
      const document = nameOf(write.request);
      const own = plan.documents[write.index] as DocumentPlan;
      const {
        outcome,
        generation,
        warnings = [],
      } = await storeWrite(api, write, run, own, options).catch((error: unknown) => {
        failed = true;
        throw error;
      });
      record({ document, outcome, generation });
      for (const warning of warnings) onWarning?.(`${documentTitle(document)}: ${warning}`);
    });
  }
  const clusters = toStore.filter(({ request }) => isCluster(request));
  const workSets = toStore.filter(({ request }) => !isCluster(request) && !isWork(request));
  await store(clusters);
  if (clusters.length > 0) {
    // What new values take out of a chart shows only once they are stored.
    const rendered = workSets.filter(({ index }) => documents[index]?.source);
    for (const [index, objects] of await checkWrites(api, rendered, options))
      if (objects.join() !== lost.get(index)?.join()) throw outOfDate("a cluster");
  }
  await store(toStore.filter(({ request }) => isWork(request)));
  await store(workSets);

  const finish = { name, input, run, prunes: prunesOf(plan, options) };
  const finished = await retrying(
    () => api.applySets.finishApplySet(finish, { signal, ...longCall }),
    signal,
  );
  for (const document of finished.pruned) record({ document, outcome: "pruned", generation: 0 });
  for (const document of finished.released) record({ document, outcome: "released", generation: 0 });
  return resultOf(documents, plan, finished.applySet, changes);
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
  for (let attempt = 1; ; attempt++) {
    try {
      return await runOnce(api, name, documents, options, changes);
    } catch (error) {
      if (attempt === attempts || !lostRace(error)) throw error;
      await sleep(backoffMs(attempt, 2000), options.signal);
    }
  }
}
