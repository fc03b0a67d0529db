import { textAt } from "../../../shared/base/json.js";
import { hookOf } from "../../../shared/work/hooks.js";
import { oneOf } from "../../kube/kinds.js";
import type { LiveObject } from "../../live/live-object.js";
import type { Item } from "../../model/item.js";
import { type Keep, keptByAnnotation, orphanedBy } from "../../model/keep.js";
import { optionsOf } from "../../model/manifests.js";
import type { PlanInput } from "../decision.js";
import { perVersion } from "../per-version.js";

const keptLive = perVersion((object) => keptByAnnotation(optionsOf(object)));
const occasionOf = ({ deleting }: PlanInput): keyof Keep => (deleting ? "keepOnDelete" : "keepOnPrune");

/** Whether the manifest, or an annotation that someone put on the live object, asks for the object to stay. */
export function isKept(item: Item, live: LiveObject, occasion: keyof Keep): boolean {
  return item.entry?.[occasion] === true || keptLive(live)[occasion];
}

function orphanedByWork({ address }: Item, { deleting, spec }: PlanInput): boolean {
  return deleting?.orphan === true || orphanedBy(spec, address);
}

const holdsValues = oneOf("/Secret", "/ConfigMap");
const isLastingHelmHook = perVersion((object) => {
  const hook = hookOf(object);
  const passing =
    hook?.deletePolicies.includes("hook-succeeded") || textAt(object, "metadata", "generateName");
  return hook?.tool === "Helm" && !passing;
});

/** Helm never prunes a hook, and charts rely on that: they render a generated password only while it is missing. */
function outlivesItsHook({ address }: Item, live: LiveObject, { deleting }: PlanInput): boolean {
  return !deleting && holdsValues(address) && isLastingHelmHook(live);
}

/** Whether the work leaves a dropped object as it is, rather than wanting it, or its own fields on it, gone. */
export function isOrphaned(item: Item, live: LiveObject, input: PlanInput): boolean {
  return (
    orphanedByWork(item, input) || isKept(item, live, occasionOf(input)) || outlivesItsHook(item, live, input)
  );
}

/** The same for an object that is gone, which a restore may bring back. */
export function wasOrphaned(item: Item, input: PlanInput): boolean {
  return Boolean(item.entry?.orphaning || item.entry?.[occasionOf(input)]) || orphanedByWork(item, input);
}

/**
 * Whether a release must write the keep annotation onto the object. A mark that only the inventory has goes with the
 * entry, and then another work or `cascadeForeign` could delete the object.
 */
export function needsKeepMark(item: Item, live: LiveObject, input: PlanInput): boolean {
  if (item.entry?.orphaning?.marked) return !Object.values(keptLive(live)).includes(true);
  if (!input.spec?.deleteOption?.cascadeForeign || orphanedByWork(item, input)) return false;
  const occasion = occasionOf(input);
  return item.entry?.[occasion] === true && !keptLive(live)[occasion];
}
