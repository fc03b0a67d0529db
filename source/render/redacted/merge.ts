import {
  canonicalJson,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  textAt,
  valueAt,
} from "../../../shared/base/json.js";

type Value = Json | undefined;

/** An entry of a list such as `env` is found by its name, and any other by its position. */
function counterpart(item: Json, index: number, previous: Value): Value {
  const name = textAt(item, "name");
  const named = name ? listAt(previous).find((other) => textAt(other, "name") === name) : undefined;
  return named ?? listAt(previous)[index];
}

function mergeValue(first: Value, second: Value, previous: Value): Value {
  if (canonicalJson([first ?? null]) === canonicalJson([second ?? null])) return first;
  if (Array.isArray(first) && Array.isArray(second) && first.length === second.length)
    return first.map(
      (item, index) => mergeValue(item, second[index], counterpart(item, index, previous)) ?? null,
    );
  if (!isObject(first) || !isObject(second)) {
    const isOptional = first === undefined || second === undefined;
    return isOptional ? previous : (previous ?? first);
  }
  return Object.fromEntries(
    Object.keys({ ...first, ...second }).flatMap((key) => {
      const value = mergeValue(valueAt(first, key), valueAt(second, key), valueAt(previous, key));
      return value === undefined ? [] : [[key, value]];
    }),
  );
}

const nameOf = (object: Value): string => textAt(object, "metadata", "name");

/** All that identifies a manifest but its name. A hook may have the name of an ordinary object. */
function placeOf(object: JsonObject): string {
  const hook = textAt(object, "metadata", "annotations", "helm.sh/hook");
  const generateName = textAt(object, "metadata", "generateName");
  return JSON.stringify([object.kind, textAt(object, "metadata", "namespace"), generateName, hook]);
}

const idOf = (object: JsonObject): string => `${placeOf(object)} ${nameOf(object)}`;

/** A name without the hash or random text that ends it, as `db` for Kustomize's `db-5t4f8k2m9h`. */
const stemOf = (object: JsonObject): string => `${placeOf(object)} ${nameOf(object).replace(/-[^-]*$/, "")}`;

/**
 * Merges two renders of one input with different dummy values. Whatever differs between them is not known, be it a
 * field, a name or a whole object, and is taken to stay as in the previous generation. A new field is as in `first`.
 */
export function mergeRenders(
  first: readonly JsonObject[],
  second: readonly JsonObject[],
  previous: readonly JsonObject[],
): { merged: JsonObject; other: JsonObject }[] {
  const by = (key: typeof idOf, objects: readonly JsonObject[]): Map<string, JsonObject> =>
    new Map(objects.map((object) => [key(object), object]));
  const [firstById, secondById, previousById] = [by(idOf, first), by(idOf, second), by(idOf, previous)];
  const notInFirst = (object: JsonObject): boolean => !firstById.has(idOf(object));
  const secondOnly = second.filter(notInFirst);
  const [renamed, previousByStem] = [by(stemOf, secondOnly), by(stemOf, previous.filter(notInFirst))];
  const ifKnown = (object: JsonObject): { merged: JsonObject; other: JsonObject }[] => {
    const known = previousById.get(idOf(object));
    return known ? [{ merged: known, other: known }] : [];
  };

  const paired = new Set<JsonObject>();
  const results = first.flatMap((object) => {
    const same = secondById.get(idOf(object));
    const partner = same ?? renamed.get(stemOf(object));
    if (!partner) return ifKnown(object);
    paired.add(partner);
    const before = previousById.get(idOf(object)) ?? (same ? undefined : previousByStem.get(stemOf(object)));
    const [merged, other] = [mergeValue(object, partner, before), mergeValue(partner, object, before)];
    return { merged: merged as JsonObject, other: other as JsonObject };
  });
  return [...results, ...secondOnly.filter((object) => !paired.has(object)).flatMap(ifKnown)];
}
