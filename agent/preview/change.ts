import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { canonicalJson, isObject, type JsonObject } from "../../shared/base/json.js";
import { marks } from "../../shared/work/annotations.js";
import { applyLocally } from "../fields/local-apply.js";
import { wholeObject } from "../live/live-object.js";
import { manifestOf } from "../model/apply-patch.js";
import type { DesiredObject } from "../model/desired-object.js";
import type { Item } from "../model/item.js";
import type { Decision } from "../plan/decision.js";
import type { Inventory } from "../state/inventory.js";

/** What an apply would do to one object. */
export interface Change {
  action: "create" | "update" | "recreate" | "prune" | "release" | "keep" | "unchanged" | "run";
  before?: JsonObject;
  after?: JsonObject;
  error?: ResourceError;
  note?: string;
  valuesNotCompared?: boolean;
}

/** A decision with the change that its dry run has shown. */
export interface Previewed extends Decision {
  change: Change;
  /** It is in another object's way, and so waits for none. */
  first?: boolean;
}

const serverMetadata = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "managedFields",
  "selfLink",
];

/** The object without what the server and the agent add, which would only be noise in a diff. */
export function comparable(object: JsonObject | undefined): JsonObject | undefined {
  if (!object) return undefined;
  const without = (map: JsonObject, keys: string[]): JsonObject =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
  const metadata = without(object.metadata as JsonObject, serverMetadata);
  for (const part of ["labels", "annotations"]) {
    const kept = without(isObject(metadata[part]) ? metadata[part] : {}, Object.values(marks));
    if (Object.keys(kept).length > 0) metadata[part] = kept;
    else delete metadata[part];
  }
  return { ...without(object, ["status"]), metadata };
}

/** The two versions of an object, or nothing where a diff would show no difference. */
export function differing(
  before: JsonObject,
  after: JsonObject,
): Pick<Change, "before" | "after"> | undefined {
  const shown = (object: JsonObject): string => canonicalJson(comparable(object) ?? null);
  return shown(before) === shown(after) ? undefined : { before, after };
}

/** The change that the manifest spells, for an object whose dry run shows nothing. */
export function asWritten({ live }: Item, desired: DesiredObject, why: string): Change {
  const note = `not checked by the cluster: ${why}`;
  if (!live) return { action: "create", after: manifestOf(desired), note };
  const before = wholeObject(live);
  const pair = differing(before, applyLocally(before, manifestOf(desired), desired.options.manager).merged);
  return pair ? { action: "update", ...pair, note } : { action: "unchanged" };
}

/** An option of the work, such as an orphaning rule, can decide whether an object is kept, and change nothing in it. */
export function withKeepChange(
  change: Change,
  { key, entry, live }: Item,
  stored?: Inventory["entries"],
): Change {
  const before = stored?.get(key);
  if (change.action !== "unchanged" || !live || !entry || !before?.owned) return change;
  const occasions = [
    ["keepOnPrune", "it is dropped"],
    ["keepOnDelete", "the work is deleted"],
  ] as const;
  const effects = occasions
    .filter(([keep]) => before[keep] !== entry[keep])
    .map(([keep, when]) => `${entry[keep] ? "kept" : "deleted"} when ${when}`);
  return effects.length > 0
    ? { action: "update", note: `from now on it is ${effects.join(", and ")}` }
    : change;
}
