import type { ResourceError } from "../../../proto/gen/spokework/v1/status_pb.js";
import { type Json, type JsonObject, textAt } from "../../../shared/base/json.js";
import { apiVersionOf } from "../../../shared/work/api-version.js";
import { resourceError } from "../../../shared/work/resource-error.js";
import { deployersOf, takenOver, unknownManager } from "../../fields/adoption.js";
import { withoutInjected } from "../../fields/empty-values.js";
import { atVersion, claimUnowned, transferFields } from "../../fields/managed-fields.js";
import { isDefinition } from "../../kube/address.js";
import { isImmutable, isStale } from "../../kube/api-error.js";
import type { KubeResponse } from "../../kube/response.js";
import { manifestOf } from "../../model/apply-patch.js";
import { takesTheRoom } from "../order/quota.js";
import type { ApplyStep } from "../steps.js";
import { droppedVersions } from "./stored-versions.js";
import { emptyingPatch, failsOnVersions, suspectedDefaults } from "./workarounds.js";

// Some updates take more than one apply. These rules say which request follows the last answer.

/** An update in progress. */
export interface Update {
  step: ApplyStep;
  /** The object as the last request has left it. */
  live: JsonObject;
  /** The managers whose fields an adoption takes over. */
  deployers: string[];
}

/** An update whose last apply, of `patch`, was refused. */
export interface RefusedUpdate extends Update {
  patch: JsonObject;
  refusal: KubeResponse;
}

/** A write that clears the way for the apply. */
export type Preparation =
  /** Rewrites who owns what, which changes no value. */
  | { is: "reassign"; managedFields: Json[] }
  | { is: "patch"; operations: JsonObject[] }
  /** Stores a CRD's objects anew, so that these versions can go. */
  | { is: "migrate"; dropped: JsonObject[] };

export function isAdopting({ item, desired }: ApplyStep): boolean {
  return desired.options.adopt && !item.entry?.owned;
}

export function startUpdate(step: ApplyStep, live: JsonObject): Update {
  const managers = [step.desired.options.manager, ...step.item.sharers.map(({ entry }) => entry.manager)];
  return { step, live, deployers: isAdopting(step) ? deployersOf(live, managers) : [] };
}

/** Globs for the managers whose fields the update may take. */
export function overridesOf({ step, deployers }: Update): string[] {
  const { overrides, adopt } = step.desired.options;
  return [...overrides, ...deployers, ...(adopt ? [unknownManager] : [])];
}

function reassign(managedFields: Json[] | undefined): Preparation | undefined {
  return managedFields && { is: "reassign", managedFields };
}

function renameManager({ step: { item, desired }, live }: Update): Preparation | undefined {
  const { manager } = desired.options;
  const isOldName = (name: string): boolean => name !== manager && name === item.entry?.manager;
  return reassign(transferFields(live, isOldName, manager, apiVersionOf(item.address)));
}

function takeOverFromDeployers({ step, live, deployers }: Update): Preparation | undefined {
  if (!isAdopting(step)) return undefined;
  return reassign(takenOver(live, deployers, manifestOf(step.desired), step.desired.options.manager));
}

/** What precedes the first apply. */
export const preparations = [renameManager, takeOverFromDeployers];

/** For an apply that fails to convert the object to a version that its managedFields name. */
export function convertManagedFields({ step, live, refusal }: RefusedUpdate): Preparation | undefined {
  return failsOnVersions(refusal) ? reassign(atVersion(live, apiVersionOf(step.item.address))) : undefined;
}

function dropStoredVersions({ step, live, patch }: RefusedUpdate): Preparation | undefined {
  const dropped = isDefinition(step.item.address) ? droppedVersions(live, patch) : [];
  return dropped.length > 0 ? { is: "migrate", dropped } : undefined;
}

function emptyMaps({ live, refusal }: RefusedUpdate): Preparation | undefined {
  const operations = emptyingPatch(live, refusal);
  return operations.length > 0 ? { is: "patch", operations } : undefined;
}

function dropInjectedFields({ step: { desired }, live }: RefusedUpdate): Preparation | undefined {
  return reassign(withoutInjected(live, manifestOf(desired), desired.options.manager));
}

/** An apply cannot remove a default until it owns it. */
function claimDefaults({ step: { item, desired }, live, refusal }: RefusedUpdate): Preparation | undefined {
  const apiVersion = apiVersionOf(item.address);
  return reassign(claimUnowned(live, desired.options.manager, apiVersion, suspectedDefaults(refusal)));
}

/** For a valid manifest that the live object is in the way of. Each is tried once, while `isRemediable` holds. */
export const remedies = [dropStoredVersions, emptyMaps, dropInjectedFields, claimDefaults];

export function isInvalid(refusal: KubeResponse): boolean {
  return refusal.code === 422 && !isStale(refusal);
}

export function isRemediable(refusal: KubeResponse): boolean {
  return isInvalid(refusal) && !isImmutable(refusal);
}

/**
 * Whether the error that the manifest gets as a new object is the one to report for its invalid update.
 * A quota has no room for a second copy, but an update needs none, and a re-creation frees the first copy's.
 */
export function isManifestAtFault({ step, live, refusal }: RefusedUpdate, asNew: ResourceError): boolean {
  if (isImmutable(refusal)) return !takesTheRoom(asNew.message, step.item.address, live);
  return !(asNew.cause.case === "admissionDenied" && asNew.cause.value.refusedBy === "ResourceQuota");
}

/** Ports are allocated before validation, and no Service is to be pruned for one that is invalid anyway. */
export function mayHideInvalidManifest(refusal: KubeResponse): boolean {
  return textAt(refusal.body, "message").includes("already allocated");
}

/** The error of an invalid update, as `ImmutableField` where only a re-creation can help. */
export function updateError(error: ResourceError, refusal: KubeResponse): ResourceError {
  return error.cause.case === "invalid" && isImmutable(refusal)
    ? resourceError(error.message, { case: "immutableField", value: error.cause.value })
    : error;
}
