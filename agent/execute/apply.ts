import { hasCode } from "../../shared/base/errors.js";
import { type JsonObject, textAt } from "../../shared/base/json.js";
import { apiVersionOf } from "../../shared/work/api-version.js";
import { applyLocally } from "../fields/local-apply.js";
import { managedEntries } from "../fields/managed-fields.js";
import { collectionPath } from "../kube/address.js";
import { conflictsOf, invalid, isStale } from "../kube/api-error.js";
import { type KubeResponse, succeeded } from "../kube/response.js";
import { wholeObject } from "../live/live-object.js";
import { manifestOf, withMarks } from "../model/apply-patch.js";
import { marksFor, patchFor } from "../plan/apply/patch.js";
import { withDroppedVersions } from "../plan/apply/stored-versions.js";
import {
  convertManagedFields,
  isAdopting,
  isInvalid,
  isManifestAtFault,
  isRemediable,
  mayHideInvalidManifest,
  overridesOf,
  type Preparation,
  preparations,
  type RefusedUpdate,
  remedies,
  startUpdate,
  type Update,
  updateError,
} from "../plan/apply/update.js";
import { conflictError, findClaims, resolveConflicts } from "../plan/ownership/conflicts.js";
import type { ApplyStep } from "../plan/steps.js";
import { withoutExclusive } from "../plan/unique-ports-and-hosts.js";
import type { ClusterAccess } from "./cluster-access.js";
import { asRefusal, notApplied, refusal, type StepResult, unsuccessful } from "./result.js";
import { migrateStorage } from "./stored-versions.js";
import { type Writer, writerFor } from "./writer.js";

/** The step's result, or a refused apply that the planner's rules may find a way round. */
type Progress = StepResult | ({ is: "refused" } & RefusedUpdate);

/** Nothing if the manifest would be accepted as a new object. Validation comes before the check of the name. */
async function validateAsNew(cluster: ClusterAccess, step: ApplyStep): Promise<StepResult | undefined> {
  const { address, live } = step.item;
  const manifest = withoutExclusive(address, manifestOf(step.desired), live ? wholeObject(live) : undefined);
  const marked = withMarks(manifest, marksFor(step));
  const { resourceVersion: _version, ...metadata } = marked.metadata as JsonObject;
  const path = collectionPath(address);
  const query = { dryRun: "All", fieldValidation: "Strict" };
  const response = await cluster.send({ method: "POST", path, query, body: { ...marked, metadata } });
  if (succeeded(response) || textAt(response.body, "reason") === "AlreadyExists") return undefined;
  return asRefusal(notApplied(response, address, [marked]));
}

async function create(cluster: ClusterAccess, step: ApplyStep): Promise<StepResult> {
  const patch = withMarks(manifestOf(step.desired), marksFor(step));
  const response = await writerFor(cluster, step.desired).apply(patch);
  if (succeeded(response)) return { is: "applied", response, yielded: [], taken: [] };
  const otherError = mayHideInvalidManifest(response) ? await validateAsNew(cluster, step) : undefined;
  return otherError ?? notApplied(response, step.item.address, [patch]);
}

/** The object with managedFields. Where it has none, the server makes them up at the first apply. */
async function withManagers(writer: Writer, step: ApplyStep, live: JsonObject): Promise<JsonObject> {
  if (managedEntries(live).length > 0) return live;
  const { address } = step.item;
  const identity = {
    apiVersion: apiVersionOf(address),
    kind: address.kind,
    metadata: { name: address.name },
  };
  const { body } = await writer.apply(withMarks(identity, marksFor(step, live)), {
    force: true,
    dryRun: true,
  });
  return { ...live, metadata: { ...(live.metadata as JsonObject), managedFields: managedEntries(body) } };
}

/** Whether a failed dry run says nothing about the manifest: it lost a race, or got no proper answer. */
function isInconclusive(response: KubeResponse): boolean {
  return isStale(response) || response.code < 400 || response.code === 429 || response.code >= 500;
}

/** Applies without force. After conflicts, applies again as the conflict rules say. */
async function applyAmongManagers(
  writer: Writer,
  update: Update,
  sent: JsonObject,
): Promise<StepResult | KubeResponse> {
  const { step, live } = update;
  const first = await writer.apply(sent);
  if (succeeded(first)) return { is: "applied", response: first, yielded: [], taken: [] };
  if (conflictsOf(first).length === 0) return first;

  const conflicted = findClaims(conflictsOf(first), sent, live);
  const { claims, claiming } = conflicted;
  const trial = claims.length > 0 ? await writer.apply(claiming, { force: true, dryRun: true }) : undefined;
  if (trial && !succeeded(trial) && isInconclusive(trial)) return trial;
  const forced = trial && succeeded(trial) ? trial.body : claiming;
  const resolution = resolveConflicts(step, overridesOf(update), conflicted, live, forced);
  if ("error" in resolution) return refusal(resolution.error);

  const { patch, taken, yielded } = resolution;
  const response = await writer.apply(patch, { force: taken.length > 0 });
  if (succeeded(response)) return { is: "applied", response, yielded, taken };
  const error = conflictError(conflictsOf(response), [], step.item.sharers);
  return error ? refusal(error) : response;
}

async function update(cluster: ClusterAccess, step: ApplyStep, planned: JsonObject): Promise<StepResult> {
  const { address } = step.item;
  const writer = writerFor(cluster, step.desired);
  const state = startUpdate(step, isAdopting(step) ? await withManagers(writer, step, planned) : planned);
  let rehearsed = cluster.dryRun;

  async function attempt(adapt = (patch: JsonObject) => patch): Promise<Progress> {
    const kept: string[] = [];
    let patch: JsonObject;
    try {
      patch = await patchFor(cluster.work, step, state.live, (field) => kept.push(field));
    } catch (error) {
      if (hasCode(error, "InvalidArgument")) return refusal(invalid("", error.message));
      throw error;
    }
    const answer = await applyAmongManagers(writer, state, adapt(patch));
    if (!("is" in answer)) return { is: "refused", ...state, patch, refusal: answer };
    return answer.is === "applied" ? { ...answer, yielded: [...answer.yielded, ...kept] } : answer;
  }

  /** Takes the answer to a preparatory write. Nothing if the update can go on. */
  function prepared(answer: StepResult | KubeResponse, patch?: JsonObject): StepResult | undefined {
    if ("is" in answer) return asRefusal(answer);
    if (!succeeded(answer)) return asRefusal(unsuccessful(answer, address, [patch, state.live]));
    state.live = answer.body;
    return undefined;
  }

  async function migrate(dropped: JsonObject[], patch: JsonObject): Promise<Progress | undefined> {
    const interim = await attempt((whole) => withDroppedVersions(whole, state.live));
    if (interim.is !== "applied") return interim;
    const { response } = interim;
    if (cluster.dryRun) {
      // The server refuses the last apply for as long as the objects have not really been stored anew.
      const { merged } = applyLocally(response.body, patch, step.desired.options.manager);
      return { ...interim, response: { ...response, body: merged } };
    }
    rehearsed = true;
    return prepared(await migrateStorage(cluster, address, response.body, dropped), patch);
  }

  /** Nothing if the way is now clear for the apply. */
  async function prepare(preparation: Preparation, patch?: JsonObject): Promise<Progress | undefined> {
    if (preparation.is === "migrate") return patch && migrate(preparation.dropped, patch);
    // A dry run of the whole update comes first, so that one which fails leaves nothing half done.
    const rehearsal = rehearsed ? undefined : await update({ ...cluster, dryRun: true }, step, planned);
    rehearsed = true;
    if (rehearsal && rehearsal.is !== "applied") return asRefusal(rehearsal);
    const answer =
      preparation.is === "reassign"
        ? await writer.reassign(state.live, preparation.managedFields)
        : await writer.patch(state.live, preparation.operations);
    return prepared(answer, patch);
  }

  async function retryAfter(rule: typeof convertManagedFields, last: Progress): Promise<Progress> {
    if (last.is !== "refused") return last;
    const preparation = rule(last);
    return preparation ? ((await prepare(preparation, last.patch)) ?? attempt()) : last;
  }

  for (const rule of preparations) {
    const preparation = rule(state);
    const failure = preparation && (await prepare(preparation));
    if (failure && failure.is !== "refused") return failure;
  }
  let last = await retryAfter(convertManagedFields, await attempt());
  if (last.is !== "refused") return last;
  if (!isInvalid(last.refusal)) return notApplied(last.refusal, address, [last.patch, last.live]);

  const asNew = await validateAsNew(cluster, step);
  if (asNew && (asNew.is !== "failed" || isManifestAtFault(last, asNew.error))) return asNew;
  for (const rule of remedies) {
    if (last.is === "refused" && isRemediable(last.refusal)) last = await retryAfter(rule, last);
  }
  if (last.is !== "refused") return last;
  const result = notApplied(last.refusal, address, [last.patch, last.live]);
  return result.is === "failed" ? { ...result, error: updateError(result.error, last.refusal) } : result;
}

export function apply(cluster: ClusterAccess, step: ApplyStep): Promise<StepResult> {
  return step.item.live ? update(cluster, step, wholeObject(step.item.live)) : create(cluster, step);
}
