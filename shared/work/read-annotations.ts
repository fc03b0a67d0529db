import { isObject, type Json, textAt, valueAt } from "../base/json.js";
import { fluxPrune } from "./annotations.js";

/** An object's annotations with these keys. Flux's label counts as its annotation. */
export function annotationsNamed(object: Json, keys: readonly string[]): Record<string, string> {
  const all = valueAt(object, "metadata", "annotations");
  const found = isObject(all) ? keys.filter((key) => key in all).map((key) => [key, textAt(all, key)]) : [];
  if (textAt(object, "metadata", "labels", fluxPrune).toLowerCase() === "disabled")
    found.push([fluxPrune, "disabled"]);
  return Object.fromEntries(found);
}
