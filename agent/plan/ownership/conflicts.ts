import type { ResourceError } from "../../../proto/gen/spokework/v1/status_pb.js";
import { matchesGlob } from "../../../shared/base/glob.js";
import { canonicalJson, type JsonObject } from "../../../shared/base/json.js";
import { nameSome } from "../../../shared/base/name-some.js";
import { resourceError } from "../../../shared/work/resource-error.js";
import { isPlaceholder } from "../../fields/empty-values.js";
import { valueAtField, withoutField } from "../../fields/field-path.js";
import type { Conflict } from "../../kube/api-error.js";
import { manifestOf } from "../../model/apply-patch.js";
import type { DesiredObject } from "../../model/desired-object.js";
import type { Sharer } from "../../model/item.js";
import { hasManifest, ownsAsApplied } from "../drift.js";
import type { ApplyStep } from "../steps.js";

/** Whether the manifest makes no claim on the field, although it names it. */
function claimsNothing({ field, manager }: Conflict, manifest: JsonObject, live: JsonObject): boolean {
  // A null list or map is an empty one. A null in place of a single value only leaves it unset.
  const unset = valueAtField(manifest, field) === null && typeof valueAtField(live, field) !== "object";
  return unset || isPlaceholder(manifest, field, manager);
}

/** Whether the server stores neither the manifest's value nor the other manager's, as with `""` and `false`. */
function isOmitted(field: string, manifest: JsonObject, live: JsonObject, forced: JsonObject): boolean {
  const stored = valueAtField(live, field) ?? valueAtField(forced, field) ?? null;
  return stored === null && valueAtField(manifest, field) !== undefined;
}

/** Whether forcing would change the field. One that cannot be found counts as changed. */
export function wouldChange(field: string, live: JsonObject, forced: JsonObject): boolean {
  const [before, after] = [valueAtField(live, field), valueAtField(forced, field)];
  return before === undefined || after === undefined || canonicalJson(before) !== canonicalJson(after);
}

function workOf(manager: string, sharers: readonly Sharer[]): string | undefined {
  return (
    sharers.find(({ entry }) => entry.manager === manager)?.work ?? /^spokework\/(.+)$/.exec(manager)?.[1]
  );
}

/**
 * The conflicts without those over a value that the other work now asks for too.
 * Otherwise works that share a field could never change it: each would wait for the other to go first.
 */
function disputed(
  conflicts: readonly Conflict[],
  desired: DesiredObject,
  sharers: readonly Sharer[],
): readonly Conflict[] {
  return sharers.reduce((rest, { entry, wanted }) => {
    const theirs = wanted?.();
    if (!theirs) return rest;
    const [mine, other] = [manifestOf(desired), manifestOf(theirs)];
    const differs = (field: string): boolean =>
      theirs.digest !== desired.digest && wouldChange(field, other, mine);
    return rest.filter(({ field, manager }) => manager !== entry.manager || differs(field));
  }, conflicts);
}

/** The error for the conflicts whose fields the work may not take, or undefined if it may take them all. */
export function conflictError(
  conflicts: readonly Conflict[],
  overrides: readonly string[],
  sharers: readonly Sharer[],
): ResourceError | undefined {
  // Two works that forced would fight for ever.
  const work = conflicts.map(({ manager }) => workOf(manager, sharers)).find(Boolean);
  if (work) {
    const fields = conflicts
      .filter(({ manager }) => workOf(manager, sharers) === work)
      .map(({ field }) => field);
    const message = `the work ${work} sets ${nameSome(fields)} differently`;
    return resourceError(message, { case: "ownedByOtherWork", value: { work, fields } });
  }
  const refused = conflicts.filter(
    ({ manager }) => !overrides.some((pattern) => matchesGlob(pattern, manager)),
  );
  if (refused.length === 0) return undefined;
  const message = `conflict over ${nameSome(refused.map(({ field, manager }) => `${field} with ${manager}`))}`;
  return resourceError(message, { case: "applyConflict", value: { conflicts: refused } });
}

function without(patch: JsonObject, conflicts: readonly Conflict[]): JsonObject {
  return conflicts.reduce((rest, { field }) => withoutField(rest, field), patch);
}

/** An apply that has met other managers. */
export interface Conflicted {
  /** The patch as it was sent, and without the fields that it names but makes no claim on. */
  sent: JsonObject;
  claiming: JsonObject;
  /** The conflicts over fields that it does claim. A forced dry run shows which of those would change. */
  claims: Conflict[];
}

export function findClaims(conflicts: readonly Conflict[], sent: JsonObject, live: JsonObject): Conflicted {
  // A field may have several managers, and is left out as a whole.
  const unclaimed = conflicts.filter((conflict) => claimsNothing(conflict, sent, live));
  const fields = new Set(unclaimed.map(({ field }) => field));
  const leftOut = conflicts.filter(({ field }) => fields.has(field));
  const claims = conflicts.filter(({ field }) => !fields.has(field));
  return { sent, claiming: without(sent, leftOut), claims };
}

/** The apply that follows conflicts. It is forced if it takes fields, and leaves out those that it yields. */
export interface Resolution {
  patch: JsonObject;
  taken: Conflict[];
  /** The fields in which the other manager already has the manifest's value. */
  yielded: string[];
}

/** Which conflicts to take. `forced` is the object as a forced apply would leave it. */
export function resolveConflicts(
  { item, desired, forceOnce }: ApplyStep,
  overrides: readonly string[],
  { sent, claiming, claims }: Conflicted,
  live: JsonObject,
  forced: JsonObject,
): Resolution | { error: ResourceError } {
  const taken = claims.filter(
    ({ field }) => wouldChange(field, live, forced) && !isOmitted(field, sent, live, forced),
  );
  // A field that another work took from us is never won back, or the two could take it from each other for ever.
  const lostFields =
    hasManifest(item.entry, desired) && item.live && !ownsAsApplied(item.entry, desired, item.live);
  const open = lostFields ? taken : disputed(taken, desired, item.sharers);
  const error = forceOnce ? undefined : conflictError(open, overrides, item.sharers);
  if (error) return { error };
  const agreed = claims.filter((conflict) => !taken.includes(conflict));
  return { patch: without(claiming, agreed), taken, yielded: [...new Set(agreed.map(({ field }) => field))] };
}
