import { canonicalJson, isObject, type Json, type JsonObject, valueAt } from "../../shared/base/json.js";

/** The keys and indexes that lead to a field. */
export type FieldPath = (string | number)[];

/** The fields that a chart draws anew at each render, by the object's position in the output. */
export type GeneratedFields = Map<number, FieldPath[]>;

function differingPaths(first: Json | undefined, second: Json | undefined, path: FieldPath): FieldPath[] {
  if (Array.isArray(first) && Array.isArray(second) && first.length === second.length)
    return first.flatMap((item, index) => differingPaths(item, second[index], [...path, index]));
  if (isObject(first) && isObject(second)) {
    return [...new Set([...Object.keys(first), ...Object.keys(second)])].flatMap((key) =>
      differingPaths(valueAt(first, key), valueAt(second, key), [...path, key]),
    );
  }
  return canonicalJson(first ?? null) === canonicalJson(second ?? null) ? [] : [path];
}

/** Compares two renders of the same input. Objects are paired by position, as their names may be generated too. */
export function generatedFields(
  first: readonly JsonObject[],
  second: readonly JsonObject[],
): GeneratedFields {
  const fields: GeneratedFields = new Map();
  for (const [index, object] of first.entries()) {
    const paths = differingPaths(object, second[index], []);
    if (paths.length > 0) fields.set(index, paths);
  }
  return fields;
}
