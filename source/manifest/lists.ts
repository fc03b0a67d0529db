import { badInput } from "../../shared/base/errors.js";
import { isObject, type Json, type JsonObject, kindOfValue, textAt } from "../../shared/base/json.js";

export interface Document {
  value: JsonObject;
  /** Such as web.yaml:12. */
  place: string;
  /** The file that it was read from; absent for stdin. */
  file?: string;
  /** Where an object inside this one is, if the reader knows its line. */
  placeOf?(inner: Json): string | undefined;
}

/** The object itself or, for a List kind, the objects in it. */
export function* withoutLists(
  value: Json,
  place: string,
  placeOf?: Document["placeOf"],
): Generator<Document> {
  if (!isObject(value)) {
    const hint = Array.isArray(value) ? "; separate objects with ---, or make them the items of a List" : "";
    throw badInput(`${place}: expected an object with apiVersion and kind, not ${kindOfValue(value)}${hint}`);
  }
  const kind = textAt(value, "kind");
  if (kind !== "List" && !(kind.endsWith("List") && "items" in value)) {
    yield { value, place, placeOf };
    return;
  }
  // A List whose items are misspelt must not pass as an empty one: its objects would be pruned.
  const items = value.items === null ? [] : value.items;
  if (!Array.isArray(items)) throw badInput(`${place}: a ${kind} needs a list under items`);
  for (const [index, item] of items.entries()) {
    // The API server leaves the type out of the items of a PodList and its like.
    const untyped = isObject(item) && !item.kind && !item.apiVersion;
    const typed = untyped ? { ...item, apiVersion: value.apiVersion ?? null, kind: kind.slice(0, -4) } : item;
    yield* withoutLists(typed, placeOf?.(item) ?? `${place}: items[${index}]`, placeOf);
  }
}
