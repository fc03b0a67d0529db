import type { InventoryEntry } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { canonicalJson, type JsonObject } from "../../shared/base/json.js";
import { valueAtField } from "../fields/field-path.js";
import { applyLocally } from "../fields/local-apply.js";
import { ownersOf } from "../fields/managed-fields.js";
import { ownedValuesDigest } from "../fields/owned-values.js";
import { shortDigest } from "../kube/digest.js";
import { fieldsDigest, type LiveObject, valuesDigest, wholeObject } from "../live/live-object.js";
import { manifestOf, withMarks } from "../model/apply-patch.js";
import type { DesiredObject } from "../model/desired-object.js";
import type { Item } from "../model/item.js";

/** The digest of the values in the fields that an apply left to other managers. */
export function yieldedDigest(object: JsonObject, fields: readonly string[]): string {
  if (fields.length === 0) return "";
  return shortDigest(canonicalJson(fields.map((field) => valueAtField(object, field) ?? null)));
}

/** Whether this very manifest was the last to be applied to the object, whatever happened to it since. */
export function hasManifest(entry: InventoryEntry | undefined, desired: DesiredObject): boolean {
  return entry?.lastApply?.manifestDigest === desired.digest;
}

/** Whether a write of the object would only repair drift, and so bring nothing new. */
export function isRepair({ entry, desired }: Item): boolean {
  return desired !== undefined && hasManifest(entry, desired);
}

/** Whether someone has replaced the object to which this very manifest was last applied. */
export function wasReplaced({ entry, desired }: Item): boolean {
  return desired !== undefined && !entry?.lastApply && entry?.replacedDigest === desired.digest;
}

/** Whether the work's manager owns the fields that it owned after applying this manifest under these rules. */
export function ownsAsApplied(
  entry: InventoryEntry | undefined,
  desired: DesiredObject,
  live: LiveObject,
): boolean {
  const last = entry?.lastApply;
  if (!last || entry.uid !== live.uid || !hasManifest(entry, desired)) return false;
  return (
    last.rulesDigest === desired.options.rulesDigest &&
    last.ownedFields === fieldsDigest(live, desired.options.manager)
  );
}

/**
 * Compares the live object with the answer to the last apply, so defaults and normalisation are never drift.
 * `unverified`: the fields are as they were, and only a dry run can tell whether their values are right.
 */
export function driftOf(
  entry: InventoryEntry | undefined,
  desired: DesiredObject,
  live: LiveObject,
): "none" | "drifted" | "unverified" {
  const last = entry?.lastApply;
  if (!last || !ownsAsApplied(entry, desired, live)) return "drifted";
  const { yieldedFields, yieldedValues, ownedValues } = last;
  if (yieldedFields.length > 0 && yieldedValues !== yieldedDigest(wholeObject(live), yieldedFields))
    return "drifted";
  // Both are empty where the server keeps no managedFields, and then a dry run could tell no more.
  if (ownedValues === valuesDigest(live, desired.options.manager)) return "none";
  return ownedValues ? "drifted" : "unverified";
}

/** Whether the fields have the very values that the manifest spells, whoever owns them. No dry run is needed then. */
export function equalsManifest(desired: DesiredObject, live: LiveObject): boolean {
  const { manager } = desired.options;
  const object = wholeObject(live);
  const { ours, others } = ownersOf(object, manager);
  const { nonce, appliedOnce } = live;
  const manifest = withMarks(manifestOf(desired), { key: desired.key, nonce, appliedOnce });
  return (
    ownedValuesDigest(manifest, ours, others) === valuesDigest(live, manager) &&
    applyLocally(object, manifest, manager).conflicts.length === 0
  );
}

/** Equals no digest, so the object counts as drifted, and its apply reports the conflict. */
export const conflictingValues = "conflicting";

/** The values to expect in the work's fields, where the dry run that was to verify them has failed with this error. */
export function valuesDespite({ cause }: ResourceError, current: string): string | undefined {
  if (cause.case === "applyConflict" || cause.case === "ownedByOtherWork") return conflictingValues;
  // An immutable value is the one that the object was created with.
  return cause.case === "immutableField" ? current : undefined;
}
